//! A file to read rows from: all of them, one shard of them, or a uniform sample.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use rand::seq::index;
use unsee_io::Reader;

use super::Autoencoder;
use super::join::Join;
use super::picker::pick;
use crate::columns::{Columns, Roles, alike, is_surely_id};
use crate::error::fail;
use crate::run::random;
use crate::{Error, Result, Run};

/// By default a fit takes at most this many rows, in about this much memory.
const MOST_ROWS: usize = 2_000_000;
const MOST_BYTES: usize = 256 << 20;
/// ... and no more rows than come to this many numbers, once every level has an indicator.
const MOST_NUMBERS: usize = 64 << 20;

/// The most numbers that a task should give for one batch.
const MOST_RESULTS: usize = 4 << 20;

/// A table in a file, perhaps with further columns from a second one.
pub struct Input {
    reader: Reader,
    join: Option<Join>,
    /// What gives each row its latents, and whether its features stay beside them.
    encoder: Option<(Arc<Autoencoder>, bool)>,
    /// The most rows in a batch.
    batch_rows: usize,
}

/// The rows of a file that a fit uses.
pub struct Sample {
    /// The rows, in the file's order.
    pub table: RecordBatch,
    /// Their indices in the file, unless they are all of it.
    pub indices: Option<Vec<usize>>,
}

/// One of several equal runs of a file's rows, written `i/n` with `i` from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard(Part);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Share { index: usize, count: usize },
    Rows { start: usize, end: usize },
}

impl Shard {
    /// The whole file.
    pub const ALL: Self = Self(Part::Share { index: 0, count: 1 });

    /// These rows instead, as far as the file has them.
    pub fn rows(Range { start, end }: Range<usize>) -> Self {
        Self(Part::Rows { start, end })
    }

    pub(super) fn of(self, rows: usize) -> Range<usize> {
        match self.0 {
            Part::Share { index, count } => {
                let edge = |index: usize| (rows as u128 * index as u128 / count as u128) as usize;
                edge(index)..edge(index + 1)
            }
            Part::Rows { start, end } => start.min(rows)..end.min(rows),
        }
    }
}

impl From<Reader> for Input {
    fn from(reader: Reader) -> Self {
        Self { reader, join: None, encoder: None, batch_rows: usize::MAX }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self(Part::Share { index, count })),
            _ => fail!(Setting, "a shard is i/n with i from 0 to n - 1, such as 0/4 or 3/4"),
        }
    }
}

impl Input {
    /// Opens a table, and notes anything else that its file holds. In a text file, ids and the columns
    /// named in `labels` are never read as floats, which would change them.
    pub fn open(path: impl AsRef<Path>, labels: &[&str], run: &Run) -> Result<Self> {
        let mut reader = Reader::open(path)?;
        // Booleans are also what a column of nothing but words such as `None` is taken for.
        reader.keep_text(|field| {
            matches!(field.data_type(), DataType::Float64 | DataType::Boolean)
                && (is_surely_id(field.name()) || labels.iter().any(|label| alike(label, field.name())))
        })?;
        if let left_out @ [_, ..] = reader.left_out() {
            run.note(&format!("{}: not read: {}", reader.path().display(), left_out.join(", ")));
        }
        Ok(reader.into())
    }

    /// Adds the columns of a second table, which is held in memory. Rows are matched by the column `id` or
    /// by obvious ids, and by position if either table has none.
    pub fn joined(self, other: &Self, id: Option<&str>, run: &Run) -> Result<Self> {
        let join = Join::new(&self.reader, other.read_all()?, id, run);
        Ok(Self { join: Some(join.map_err(|error| error.in_file(other.path()))?), ..self })
    }

    /// Gives each row its `latent` and `latent_log_variance`, unless the table holds those instead of the
    /// autoencoder's features. The features are dropped unless they are `kept`.
    pub fn encoded(self, autoencoder: Arc<Autoencoder>, kept: bool) -> Self {
        Self { encoder: Some((autoencoder, kept)), ..self }
    }

    /// Takes fewer rows at a time, for a task that gives each so many `draws` of these features.
    pub fn for_draws(self, draws: usize, columns: &Columns) -> Self {
        let numbers = draws.saturating_mul(columns.features().count());
        Self { batch_rows: MOST_RESULTS.div_ceil(numbers.max(1)), ..self }
    }

    /// Whether its one feature is a column of images, other than an autoencoder's latents.
    pub fn has_images(&self, roles: &Roles) -> Result<bool> {
        let Some((_, start)) = self.batches(0..self.rows(), |_| true)?.next().transpose()? else {
            return Ok(false);
        };
        roles.has_images(&start).map_err(|error| error.in_file(self.path()))
    }

    /// The column by which a second table's rows are matched. A model should have it as its id.
    pub fn join_id(&self) -> Option<&str> {
        self.join.as_ref()?.id()
    }

    /// The file.
    pub fn path(&self) -> &Path {
        self.reader.path()
    }

    /// Whether the file has a column of this name.
    pub fn has_column(&self, name: &str) -> bool {
        self.reader.schema().fields().iter().any(|field| alike(field.name(), name))
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.reader.rows()
    }

    /// All columns and no rows.
    pub(super) fn header(&self) -> Result<RecordBatch> {
        self.completed(RecordBatch::new_empty(self.reader.schema()), 0)
    }

    /// These rows in batches, each after the index of its first row, with at least the `wanted` columns.
    pub(super) fn batches(
        &self,
        rows: Range<usize>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<impl Iterator<Item = Result<(usize, RecordBatch)>> + Send> {
        let mut next = rows.start;
        let encoded = self.encoder.as_ref().map(|(own, _)| own.columns().wanted());
        let batches = self.reader.batches(rows, move |name| {
            wanted(name)
                || encoded.as_ref().is_some_and(|wanted| wanted(name))
                || self.join_id().is_some_and(|id| alike(id, name))
        })?;
        let batches = batches.flat_map(|batch| match batch {
            Ok(batch) => {
                let (rows, each) = (batch.num_rows(), self.batch_rows);
                (0..rows.max(1))
                    .step_by(each)
                    .map(|start| Ok(batch.slice(start, each.min(rows - start))))
                    .collect()
            }
            failure => vec![failure],
        });
        Ok(batches.map(move |batch| {
            let (first, batch) = (next, batch?);
            next += batch.num_rows();
            Ok((first, self.completed(batch, first)?))
        }))
    }

    fn completed(&self, batch: RecordBatch, first: usize) -> Result<RecordBatch> {
        let batch = self.join.as_ref().map_or(Ok(batch.clone()), |join| join.extend(&batch, first));
        let encoded = batch.and_then(|batch| match &self.encoder {
            Some((own, kept)) => {
                own.with_latents(&batch, *kept).map_err(|error| error.renumbered(|row| first + row))
            }
            None => Ok(batch),
        });
        encoded.map_err(|error| error.in_file(self.path()))
    }

    /// What gives its rows their latents.
    pub(super) fn autoencoder(&self) -> Option<&Autoencoder> {
        self.encoder.as_ref().map(|(autoencoder, _)| &**autoencoder)
    }

    /// These rising rows. If they are to be `encoded`, only they are, and their latents replace the features.
    pub(super) fn rows_at(&self, rows: &[usize], encoded: bool, run: &Run) -> Result<RecordBatch> {
        let span = rows.first().zip(rows.last()).map_or(0..0, |(&first, &last)| first..last + 1);
        let (mut first, mut parts) = (span.start, Vec::new());
        for batch in self.reader.batches(span, |_| true)? {
            let batch = batch?;
            run.advance(first, self.rows())?;
            let part = pick(
                &self.join.as_ref().map_or(Ok(batch.clone()), |join| join.extend(&batch, first))?,
                first,
                rows,
            )?;
            parts.push(
                self.autoencoder()
                    .filter(|_| encoded)
                    .map_or(Ok(part.clone()), |own| own.with_latents(&part, false))?,
            );
            first += batch.num_rows();
        }
        Ok(unsee_io::join(&parts)?)
    }

    /// All rows of the `wanted` columns.
    pub(super) fn read(&self, wanted: impl Fn(&str) -> bool) -> Result<RecordBatch> {
        let parts =
            self.batches(0..self.rows(), wanted)?.map(|batch| Ok(batch?.1)).collect::<Result<Vec<_>>>()?;
        Ok(unsee_io::join(&parts)?)
    }

    /// The whole table.
    pub fn read_all(&self) -> Result<RecordBatch> {
        self.completed(self.reader.read_all()?, 0)
    }

    /// All rows, or a uniform sample of `most` if there are more. By default that is as many as a fit with
    /// these roles can hold in a few GiB.
    pub fn sample(&self, most: Option<usize>, roles: &Roles, run: &Run) -> Result<Sample> {
        let mut sample = self.draw(most, run)?;
        let width = || roles.width(&sample.table).map_err(|error| self.blame(&sample, error));
        let fitting = most.map_or_else(|| width().map(|width| MOST_NUMBERS / width.max(1)), Ok)?;
        if sample.table.num_rows() > fitting {
            sample = self.draw(Some(fitting), run)?;
        }
        if let Some(indices) = &sample.indices {
            run.note(&format!(
                "using a uniform sample of {} of the {} rows; --max-rows changes that",
                indices.len(),
                self.rows()
            ));
        }
        Ok(sample)
    }

    fn draw(&self, most: Option<usize>, run: &Run) -> Result<Sample> {
        let (rows, run) = (self.rows(), &run.stage(random::READING, "reading"));
        let mut batches = self.batches(0..rows, |_| true)?.peekable();
        let most = most.unwrap_or_else(|| match batches.peek() {
            Some(Ok((_, batch))) => (MOST_BYTES / row_bytes(batch)).clamp(1000, MOST_ROWS),
            _ => MOST_ROWS,
        });
        let indices = (rows > most).then(|| {
            let mut indices = index::sample(&mut run.rng(random::SAMPLE), rows, most).into_vec();
            indices.sort_unstable();
            indices
        });
        let parts = batches.map(|batch| {
            let (first, batch) = batch?;
            run.advance(first, rows)?;
            indices.as_ref().map_or(Ok(batch.clone()), |indices| pick(&batch, first, indices))
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok(Sample { table: concat_batches(self.header()?.schema_ref(), &parts)?, indices })
    }

    /// An error about a sample, as one about this file.
    pub fn blame(&self, sample: &Sample, error: Error) -> Error {
        error
            .renumbered(|row| sample.indices.as_ref().map_or(row, |indices| indices[row]))
            .in_file(self.path())
    }
}

fn row_bytes(batch: &RecordBatch) -> usize {
    let bytes: usize =
        batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum();
    (bytes / batch.num_rows().max(1)).max(1)
}

/// Where rising `indices` lie within `rows`.
pub(super) fn within(indices: &[usize], rows: Range<usize>) -> Range<usize> {
    indices.partition_point(|&row| row < rows.start)..indices.partition_point(|&row| row < rows.end)
}
