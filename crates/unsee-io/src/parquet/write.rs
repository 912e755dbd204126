//! Writing Parquet.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::AtomicFile;
use crate::error::Attempt;
use crate::writer::Sink;

/// About the size of a row group, which is kept in memory until it is full.
const GROUP_BYTES: usize = 64 << 20;

pub(crate) fn sink(file: AtomicFile, schema: SchemaRef) -> Attempt<Box<dyn Sink>> {
    // Results are mostly distinct floats, for which a dictionary only costs time.
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_max_row_group_bytes(Some(GROUP_BYTES));
    Ok(Box::new(ArrowWriter::try_new(file, schema, Some(properties.build()))?))
}

impl Sink for ArrowWriter<AtomicFile> {
    fn write(&mut self, batch: &RecordBatch) -> Attempt<()> {
        Ok(self.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Attempt<AtomicFile> {
        Ok(self.into_inner()?)
    }
}
