//! Reading a table of any format.

use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, SchemaRef};
use rayon::prelude::*;

use crate::error::{Attempt, InFile, Result, fail};
use crate::format::Format;
use crate::{batch, choice, fits, hdf5, idx, images, memory, numpy, parquet, text};

/// About how many cells a batch holds.
const BATCH_CELLS: usize = 1 << 20;
/// The same for a table that is read whole, where larger parts save copying.
const WHOLE_CELLS: usize = 1 << 28;

pub(crate) type Batches<'a> = Box<dyn Iterator<Item = Attempt<RecordBatch>> + Send + 'a>;

/// The part of a table that is to be read.
#[derive(Clone)]
pub(crate) struct Request {
    /// Within the table, and not empty.
    pub rows: Range<usize>,
    /// Rising indices, of which there is at least one.
    pub columns: Vec<usize>,
    /// About the most cells that a batch may hold.
    pub cells: usize,
}

impl Request {
    /// Given the lengths of a table's parts, each part that holds requested rows, and those rows within it.
    pub fn across(&self, lengths: impl IntoIterator<Item = usize>) -> Vec<(usize, Range<usize>)> {
        let mut start = 0;
        let within = lengths.into_iter().map(|length| {
            let [from, to] =
                [self.rows.start, self.rows.end].map(|row| row.saturating_sub(start).min(length));
            start += length;
            from..to
        });
        within.enumerate().filter(|(_, rows)| !rows.is_empty()).collect()
    }
}

/// An opened file of one format.
pub(crate) trait Source: Send + Sync {
    fn schema(&self) -> SchemaRef;

    fn rows(&self) -> usize;

    fn left_out(&self) -> &[String] {
        &[]
    }

    /// Undoes any guess at these columns' types.
    fn keep_text(&mut self, _columns: &[usize]) -> Attempt<()> {
        Ok(())
    }

    /// The first rows of ranges that are worth reading side by side, when the table is read whole.
    fn seams(&self) -> Vec<usize> {
        vec![0]
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>>;
}

/// An opened table.
pub struct Reader {
    path: PathBuf,
    source: Box<dyn Source>,
}

impl Reader {
    /// Opens a table, and finds its columns and their types. A colon picks one of several tables in a file:
    /// `stars.fits:2`, `jets.h5:/train` or `jets.npz:x,y`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (file, table) = choice::split(path.as_ref());
        Ok(Self { path: path.as_ref().to_owned(), source: open(file, table).in_file(file)? })
    }

    /// A table that is in memory, as parts with the same columns. Errors call it `name`.
    pub fn of_batches(name: impl AsRef<Path>, parts: Vec<RecordBatch>) -> Result<Self> {
        let (path, schema) = (name.as_ref().to_owned(), parts.first().map(RecordBatch::schema));
        match schema.filter(|schema| !schema.fields().is_empty()) {
            Some(schema) if parts.iter().all(|part| part.schema_ref().fields() == schema.fields()) => {
                Ok(Self { path, source: Box::new(memory::Table { schema, parts }) })
            }
            _ => Err("the table has no columns, or its parts have different ones").in_file(&path),
        }
    }

    /// Reads the columns that `test` accepts as the text that they are, where a format has no types of its
    /// own. That keeps labels such as `2401.00010` whole.
    pub fn keep_text(&mut self, test: impl Fn(&Field) -> bool) -> Result<()> {
        let schema = self.schema();
        let columns: Vec<_> = (0..schema.fields().len()).filter(|&i| test(schema.field(i))).collect();
        self.source.keep_text(&columns).in_file(&self.path)
    }

    /// The path that it was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The names and types of its columns.
    pub fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.source.rows()
    }

    /// The names of what the file holds beside the schema's columns: types that cannot be read, such as
    /// complex numbers and pickles, arrays of another length, and shorter tables.
    pub fn left_out(&self) -> &[String] {
        self.source.left_out()
    }

    /// These `rows` in order, a batch at a time, with the columns whose names `wanted` accepts (or the first
    /// column, if it accepts none). No rows give one empty batch.
    pub fn batches(
        &self,
        rows: Range<usize>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let batches = self.parts(rows, wanted, BATCH_CELLS).in_file(&self.path)?;
        let batches = batch::split_images(batches, BATCH_CELLS / 2);
        Ok(batch::gather(batches, BATCH_CELLS / 2).map(|batch| batch.in_file(&self.path)))
    }

    /// The whole table.
    pub fn read_all(&self) -> Result<RecordBatch> {
        let seams = [self.source.seams(), vec![self.rows()]].concat();
        let lanes = seams
            .par_windows(2)
            .map(|ends| self.parts(ends[0]..ends[1], |_| true, WHOLE_CELLS)?.collect::<Attempt<Vec<_>>>());
        lanes
            .collect::<Attempt<Vec<_>>>()
            .and_then(|lanes| Ok(batch::join(&lanes.concat())?))
            .in_file(&self.path)
    }

    fn parts(&self, rows: Range<usize>, wanted: impl Fn(&str) -> bool, cells: usize) -> Attempt<Batches<'_>> {
        let schema = self.schema();
        let mut columns: Vec<_> =
            (0..schema.fields().len()).filter(|&i| wanted(schema.field(i).name())).collect();
        if columns.is_empty() {
            columns.push(0);
        }
        let rows = rows.start..rows.end.min(self.rows());
        if rows.is_empty() {
            return Ok(Box::new(std::iter::once(Ok(RecordBatch::new_empty(schema).project(&columns)?))));
        }
        self.source.batches(Request { rows, columns, cells })
    }
}

fn open(path: &Path, table: Option<&str>) -> Attempt<Box<dyn Source>> {
    let kind = std::fs::metadata(path)?.file_type();
    if !kind.is_dir() && !kind.is_file() {
        fail!("this is not an ordinary file, and an input is read more than once; save it to a file first");
    }
    let format = if kind.is_dir() { Format::Parquet } else { Format::to_read(path)? };
    let source: Box<dyn Source> = match (format, table) {
        (Format::Root, _) => fail!("ROOT files are not read; convert it with\n{}", conversion(path, table)),
        (Format::Fits, _) => Box::new(fits::open(path, table)?),
        (Format::Hdf5, _) => Box::new(hdf5::open(path, table)?),
        (Format::Npz, _) => Box::new(numpy::open_npz(path, table)?),
        (_, Some(table)) => fail!("the file holds one table; leave out :{table}"),
        (Format::Npy, None) => Box::new(numpy::open_npy(path)?),
        (Format::Idx, None) => Box::new(idx::open(path)?),
        (Format::Parquet, None) if kind.is_dir() => match parquet::files(path)? {
            files if files.is_empty() => Box::new(images::Folder::open(path)?),
            files => Box::new(parquet::Table::open(path, files)?),
        },
        (Format::Parquet, None) => Box::new(parquet::Table::open(path, vec![path.to_owned()])?),
        (Format::Text(_) | Format::Ecsv, None) => Box::new(text::Table::open(path)?),
    };
    match source.left_out().first() {
        _ if !source.schema().fields().is_empty() => Ok(source),
        Some(name) => fail!("no column, such as {name}, is of a type that can be read; save numbers or text"),
        None => fail!("the table has no columns"),
    }
}

/// A shell command that turns a ROOT file's tree into Parquet.
fn conversion(path: &Path, tree: Option<&str>) -> String {
    let quoted = |word: String| format!("'{}'", word.replace('\'', r"'\''"));
    let tree = tree.map(|tree| format!(":{tree}")).unwrap_or_default();
    format!(
        "python -c \"import sys, uproot, awkward; \
         awkward.to_parquet(uproot.concatenate(sys.argv[1]), sys.argv[2], extensionarray=False)\" {} {}",
        quoted(format!("{}{tree}", path.display())),
        quoted(path.with_extension("parquet").display().to_string())
    )
}
