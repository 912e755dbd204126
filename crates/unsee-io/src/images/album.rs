//! Writing a table's images as PNG files in a zip archive, to look at.

use std::io::Write;

use arrow::array::{Array, RecordBatch};
use rayon::prelude::*;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, ZipWriter};

use super::{GENERATED, decode, is_image, png};
use crate::error::{Attempt, fail};
use crate::writer::Sink;
use crate::{AtomicFile, text};

/// The other columns, with a line for each row.
const INDEX: &str = "rows.csv";

struct Album {
    zip: ZipWriter<StreamWriter<AtomicFile>>,
    rows: usize,
    index: Vec<u8>,
}

pub(crate) fn sink(file: AtomicFile, schema: &arrow::datatypes::Schema) -> Attempt<Box<dyn Sink>> {
    if !schema.fields().iter().any(|field| is_image(field)) {
        fail!("a zip file is for images, and there are none; write .parquet instead");
    }
    Ok(Box::new(Album { zip: ZipWriter::new_stream(file), rows: 0, index: Vec::new() }))
}

impl Album {
    fn add(&mut self, name: &str, bytes: &[u8]) -> Attempt<()> {
        self.zip
            .start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        Ok(self.zip.write_all(bytes)?)
    }
}

impl Sink for Album {
    fn write(&mut self, batch: &RecordBatch) -> Attempt<()> {
        let (pictures, others): (Vec<_>, Vec<_>) =
            (0..batch.num_columns()).partition(|&i| is_image(batch.schema_ref().field(i)));
        for column in pictures.into_iter().filter(|&i| batch.column(i).null_count() < batch.num_rows()) {
            let (field, images) = (batch.schema_ref().field(column), decode(batch, column, None)?);
            let name = field.name().replace(|letter: char| !letter.is_alphanumeric(), "_");
            let mark = if field.metadata().contains_key(GENERATED) { "_generated" } else { "" };
            let rows =
                (0..batch.num_rows()).into_par_iter().filter(|&row| batch.column(column).is_valid(row));
            for (row, file) in rows.map(|row| (row, png(&images, row))).collect::<Vec<_>>() {
                self.add(&format!("{:06}_{name}{mark}.png", self.rows + row), &file?)?;
            }
        }
        if !others.is_empty() {
            self.index.extend(text::format(&batch.project(&others)?, b',', self.index.is_empty())?);
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Attempt<AtomicFile> {
        let index = std::mem::take(&mut self.index);
        self.add(INDEX, &index)?;
        Ok(self.zip.finish()?.into_inner())
    }
}
