//! Writing delimited text.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt64Array};
use arrow::compute::{cast, take};
use arrow::csv::WriterBuilder;
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;

use crate::AtomicFile;
use crate::error::{Attempt, fail};
use crate::spool::{self, Spooled};
use crate::writer::Sink;

/// Rows that one task formats.
const CHUNK: usize = 2048;

struct Text {
    file: AtomicFile,
    separator: u8,
    gzip: Option<GzEncoder<Vec<u8>>>,
}

pub(crate) fn sink(file: AtomicFile, schema: SchemaRef, separator: u8, gzip: bool) -> Attempt<Box<dyn Sink>> {
    if let Some(field) = schema.fields().iter().find(|field| matches!(field.data_type(), DataType::Struct(_)))
    {
        fail!("text cannot hold the column {}, of images or records; write .parquet instead", field.name());
    }
    let varies = |field: &FieldRef| matches!(field.data_type(), DataType::List(_) | DataType::LargeList(_));
    if !schema.fields().iter().any(varies) {
        return Ok(Text::start(file, &RecordBatch::new_empty(schema), separator, gzip)?);
    }
    // The header needs the length of the longest list.
    let finish = move |file, mut spooled: Spooled| {
        let mut batches = spooled.batches()?;
        let mut text = Text::start(file, &batches.next().ok_or("the columns are lost")??, separator, gzip)?;
        batches.try_for_each(|batch| text.write(&batch?))?;
        text.finish()
    };
    spool::sink(file, &schema, Box::new(finish))
}

impl Text {
    fn start(file: AtomicFile, empty: &RecordBatch, separator: u8, gzip: bool) -> Attempt<Box<Self>> {
        let gzip = gzip.then(|| GzEncoder::new(Vec::new(), Compression::new(3)));
        let mut text = Self { file, separator, gzip };
        text.put(&format(empty, separator, true)?)?;
        Ok(Box::new(text))
    }

    fn put(&mut self, bytes: &[u8]) -> Attempt<()> {
        let Some(gzip) = &mut self.gzip else { return Ok(self.file.write_all(bytes)?) };
        gzip.write_all(bytes)?;
        Ok(self.file.write_all(&std::mem::take(gzip.get_mut()))?)
    }
}

pub(crate) fn format(batch: &RecordBatch, separator: u8, header: bool) -> Attempt<Vec<u8>> {
    let mut columns = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        spread(as_text(field.name()).into(), column, &mut columns)?;
    }
    let mut writer = WriterBuilder::new().with_header(header).with_delimiter(separator).build(Vec::new());
    writer.write(&RecordBatch::try_from_iter(columns)?)?;
    Ok(writer.into_inner())
}

/// Adds a column, or one for each place in its lists.
fn spread(name: String, column: &ArrayRef, columns: &mut Vec<(String, ArrayRef)>) -> Attempt<()> {
    let Some(lists) = column.as_fixed_size_list_opt() else {
        columns.push((name, column_as_text(column)?));
        return Ok(());
    };
    let length = lists.value_length() as u64;
    (0..length).try_for_each(|place| {
        let at = (0..lists.len()).map(|row| lists.is_valid(row).then_some(row as u64 * length + place));
        spread(format!("{name}_{place}"), &take(lists.values(), &UInt64Array::from_iter(at), None)?, columns)
    })
}

impl Sink for Text {
    fn write(&mut self, batch: &RecordBatch) -> Attempt<()> {
        let starts = (0..batch.num_rows()).into_par_iter().step_by(CHUNK);
        let chunks = starts.map(|start| {
            format(&batch.slice(start, CHUNK.min(batch.num_rows() - start)), self.separator, false)
        });
        chunks.collect::<Attempt<Vec<_>>>()?.iter().try_for_each(|bytes| self.put(bytes))
    }

    fn finish(mut self: Box<Self>) -> Attempt<AtomicFile> {
        if let Some(gzip) = self.gzip {
            self.file.write_all(&gzip.finish()?)?;
        }
        Ok(self.file)
    }
}

fn column_as_text(column: &ArrayRef) -> Attempt<ArrayRef> {
    if !column.data_type().is_string() && !matches!(column.data_type(), DataType::Dictionary(..)) {
        return Ok(column.clone());
    }
    let cells = cast(column, &DataType::Utf8)?;
    Ok(Arc::new(cells.as_string::<i32>().iter().map(|cell| cell.map(as_text)).collect::<StringArray>()))
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. A signed number or coordinate
/// such as `-12:30:45.1` is left as it is.
fn as_text(cell: &str) -> Cow<'_, str> {
    let start = cell.trim_start();
    let is_signed_figure = || start[1..].chars().all(|c| c.is_ascii_digit() || " .,:_".contains(c));
    let is_formula = start.starts_with(['=', '@'])
        || (start.starts_with(['+', '-']) && !is_signed_figure() && start.parse::<f64>().is_err());
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}
