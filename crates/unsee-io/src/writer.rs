//! Writing a table of any format.

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::error::{Attempt, InFile, Result};
use crate::format::Format;
use crate::{AtomicFile, fits, images, parquet, text};

/// A file of one format that is being written.
pub(crate) trait Sink: Send {
    fn write(&mut self, batch: &RecordBatch) -> Attempt<()>;

    fn finish(self: Box<Self>) -> Attempt<AtomicFile>;
}

/// A table that is written a batch at a time.
pub struct Writer {
    path: PathBuf,
    sink: Box<dyn Sink>,
}

impl Writer {
    /// Starts a table with these columns.
    pub fn create(path: impl AsRef<Path>, schema: SchemaRef) -> Result<Self> {
        let path = path.as_ref();
        let file = || AtomicFile::create(path);
        let sink = match Format::of(path) {
            Some((Format::Parquet, false)) => parquet::sink(file()?, schema),
            Some((Format::Fits, false)) => fits::sink(file()?, &schema),
            Some((Format::Text(separator), gzip)) => text::sink(file()?, schema, separator, gzip),
            _ if path.extension().is_some_and(|own| own.eq_ignore_ascii_case("zip")) => {
                images::album::sink(file()?, &schema)
            }
            _ => Err("the name does not tell a format that is written; \
                      end it in .parquet, .fits, .csv, .tsv or .csv.gz, or for images .zip"
                .into()),
        };
        Ok(Self { path: path.to_owned(), sink: sink.in_file(path)? })
    }

    /// Adds rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.sink.write(batch).in_file(&self.path)
    }

    /// Ends the table. It appears when the result is committed.
    pub fn finish(self) -> Result<AtomicFile> {
        self.sink.finish().in_file(&self.path)
    }

    /// A file that holds `table`, ready to commit.
    pub fn stage(path: impl AsRef<Path>, table: &RecordBatch) -> Result<AtomicFile> {
        let mut writer = Self::create(path, table.schema())?;
        writer.write(table)?;
        writer.finish()
    }
}

/// Writes a whole table.
pub fn write(path: impl AsRef<Path>, table: &RecordBatch) -> Result<()> {
    Writer::stage(path, table)?.commit()
}
