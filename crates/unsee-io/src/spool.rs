//! Holding an output back until all of it is known, for formats that state sizes before the first row.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, RecordBatch, UInt64Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::AtomicFile;
use crate::error::Attempt;
use crate::writer::Sink;

/// Writes the real file from the batches that were held back.
type Finish = Box<dyn FnOnce(AtomicFile, Spooled) -> Attempt<AtomicFile> + Send>;

struct Spool {
    file: AtomicFile,
    scratch: StreamWriter<BufWriter<File>>,
    /// The longest list in each column.
    lengths: Vec<usize>,
    finish: Finish,
}

pub(crate) fn sink(file: AtomicFile, schema: &Schema, finish: Finish) -> Attempt<Box<dyn Sink>> {
    let scratch = StreamWriter::try_new_buffered(file.scratch()?, schema)?;
    Ok(Box::new(Spool { file, scratch, lengths: vec![1; schema.fields().len()], finish }))
}

/// The field of a list's elements.
pub(crate) fn item(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

impl Sink for Spool {
    fn write(&mut self, batch: &RecordBatch) -> Attempt<()> {
        for (column, longest) in batch.columns().iter().zip(&mut self.lengths) {
            if let Some(item) = item(column.data_type()) {
                let lists = cast(column, &DataType::LargeList(item.clone()))?;
                *longest = lists.as_list::<i64>().offsets().lengths().fold(*longest, usize::max);
            }
        }
        Ok(self.scratch.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Attempt<AtomicFile> {
        let scratch = self.scratch.into_inner()?.into_inner().map_err(|error| error.into_error())?;
        (self.finish)(self.file, Spooled { scratch, lengths: self.lengths })
    }
}

pub(crate) struct Spooled {
    scratch: File,
    lengths: Vec<usize>,
}

impl Spooled {
    /// An empty batch and then all that were written, with every list of its column's greatest length.
    pub fn batches(&mut self) -> Attempt<impl Iterator<Item = Attempt<RecordBatch>>> {
        self.scratch.rewind()?;
        let (reader, lengths) = (StreamReader::try_new_buffered(&self.scratch, None)?, &self.lengths);
        let schema: SchemaRef = reader.schema();
        Ok(std::iter::once(Ok(RecordBatch::new_empty(schema.clone()))).chain(reader).map(move |batch| {
            let batch = batch?;
            let columns = schema.fields().iter().zip(batch.columns()).zip(lengths);
            let columns =
                columns.map(|((field, column), &length)| Ok((field.name(), padded(column, length)?)));
            Ok(RecordBatch::try_from_iter(columns.collect::<Attempt<Vec<_>>>()?)?)
        }))
    }
}

/// Fills short and null lists with null elements, to `length` unless their type has one.
fn padded(column: &ArrayRef, length: usize) -> Attempt<ArrayRef> {
    let Some(item) = item(column.data_type()) else { return Ok(column.clone()) };
    let length = column.as_fixed_size_list_opt().map_or(length as i32, |lists| lists.value_length());
    let lists = cast(column, &DataType::LargeList(item.clone()))?;
    let lists = lists.as_list::<i64>();
    let places = lists.offsets().windows(2).enumerate().flat_map(|(row, ends)| {
        (ends[0]..)
            .take(length as usize)
            .map(move |at| (at < ends[1] && lists.is_valid(row)).then_some(at as u64))
    });
    let values = take(lists.values(), &UInt64Array::from_iter(places), None)?;
    let item = Arc::new(item.as_ref().clone().with_nullable(true));
    Ok(Arc::new(FixedSizeListArray::try_new(item, length, values, None)?))
}
