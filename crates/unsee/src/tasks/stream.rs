//! Applying a model to a file, a batch at a time.

use std::path::Path;

use arrow::array::RecordBatch;
use unsee_io::{AtomicFile, Writer};

use super::domain_monitor::DomainMonitor;
use super::trial::Trial;
use super::{Autoencoder, Comparison, Density, Input, Marks, Shard};
use crate::columns::{Columns, alike};
use crate::error::fail;
use crate::run::random;
use crate::{Result, Run};

/// What happened to the rows of a file.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// How many there were.
    pub rows: usize,
    /// How many got nulls and a reason.
    pub failed: usize,
    /// How many of the others had a known factor that was missing, or a level that the model has not seen.
    pub with_unknown_factors: usize,
}

/// Writes `task` of each batch of one shard of `input` to `output`, which appears only if all goes well.
/// Only the `columns` that the task needs are read.
pub fn map_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    columns: &Columns,
    task: impl Fn(&RecordBatch) -> Result<RecordBatch> + Send + Sync,
    run: &Run,
) -> Result<Tally> {
    tally_file(input, shard, output, (columns, &[]), |_, batch| task(batch), run)
}

/// As [`map_file`], where `task` is also told at which row of the file its batch starts.
pub fn map_placed_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    columns: &Columns,
    task: impl Fn(usize, &RecordBatch) -> Result<RecordBatch> + Send + Sync,
    run: &Run,
) -> Result<Tally> {
    tally_file(input, shard, output, (columns, &[]), task, run)
}

/// As [`map_placed_file`], with the results in memory: at least one batch. Without `columns`, all are read.
pub fn map_input(
    input: &Input,
    shard: Shard,
    columns: Option<&Columns>,
    task: impl Fn(usize, &RecordBatch) -> Result<RecordBatch> + Sync,
    run: &Run,
) -> Result<Vec<RecordBatch>> {
    let rows = shard.of(input.rows());
    let wanted = columns.map(Columns::wanted);
    let mut monitor = columns.map(|columns| DomainMonitor::new(columns, rows.clone()));
    let results =
        input.batches(rows.clone(), |name| wanted.as_ref().is_none_or(|wanted| wanted(name)))?.map(|batch| {
            let (first, batch) = batch?;
            run.advance(first - rows.start, rows.len())?;
            let numbered = columns.map_or(Ok(batch.clone()), |own| own.numbered(&batch, first..))?;
            // With all columns and no rows, a missing column gets the closest of all names as a hint.
            let result = task(first, &numbered).or_else(|error| task(0, &input.header()?).and(Err(error)));
            let result = result.map_err(|error| error.renumbered(|row| first + row).in_file(input.path()))?;
            if let Some(monitor) = &mut monitor {
                monitor.observe(first, &batch, &result)?;
            }
            Ok(result)
        });
    let results = results.collect::<Result<_>>()?;
    if let Some(monitor) = monitor {
        monitor.report(run)?;
    }
    Ok(results)
}

/// As [`map_file`] with a density's scores, which are also compared with the baselines by the `marks`.
pub fn score_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    density: &Density,
    marks: Marks,
    run: &Run,
) -> Result<(Tally, Option<Comparison>)> {
    let columns = density.columns();
    if columns.features().chain(columns.known()).any(|name| alike(name, marks.truth)) {
        fail!(Setting, "the model was fitted with '{}' as an input; fit it again with --truth", marks.truth);
    }
    let rows_run = &run.stage(random::ROWS, "rows");
    let mut trial = Trial::new(columns, marks, rows_run);
    let task = |_, batch: &RecordBatch| {
        let scores = density.score(batch)?;
        trial.add_scored(batch, &scores)?;
        Ok(scores)
    };
    let also: Vec<_> = marks.weight.into_iter().chain([marks.truth]).collect();
    let tally = tally_file(input, shard, output, (columns, &also), task, run)?;
    Ok((tally, trial.finish(true, rows_run)))
}

/// As [`map_file`], with what an autoencoder decodes each row's `latent` to.
pub fn decode_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    autoencoder: &Autoencoder,
    run: &Run,
) -> Result<Tally> {
    let header = input.header()?;
    let all: Vec<_> = header.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    tally_file(input, shard, output, (autoencoder.columns(), &all), |_, batch| autoencoder.decode(batch), run)
}

fn tally_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    (columns, also): (&Columns, &[&str]),
    mut task: impl FnMut(usize, &RecordBatch) -> Result<RecordBatch> + Send,
    run: &Run,
) -> Result<Tally> {
    let (mut tally, mut monitor) = (Tally::default(), DomainMonitor::new(columns, shard.of(input.rows())));
    let counted = |first, batch: &RecordBatch| {
        let (result, codes) = (task(first, batch)?, columns.known.read(batch)?);
        monitor.observe(first, batch, &result)?;
        let reasons = result.column_by_name("reason");
        for (row, codes) in codes.row_iter().enumerate() {
            let has_failed = reasons.is_some_and(|reasons| reasons.is_valid(row));
            tally.failed += usize::from(has_failed);
            tally.with_unknown_factors += usize::from(!has_failed && codes.iter().any(|code| code.is_nan()));
        }
        tally.rows += batch.num_rows();
        Ok(result)
    };
    stage_file(input, shard, output, (columns, also), counted, &run.stage(random::ROWS, "rows"))?.commit()?;
    monitor.report(run)?;
    Ok(tally)
}

/// As [`map_file`], up to the commit. `task` is also given the index of the batch's first row, and
/// the columns named in `also`.
pub(super) fn stage_file(
    input: &Input,
    shard: Shard,
    output: &Path,
    (columns, also): (&Columns, &[&str]),
    mut task: impl FnMut(usize, &RecordBatch) -> Result<RecordBatch> + Send,
    run: &Run,
) -> Result<AtomicFile> {
    let mut apply = |first: usize, batch: &RecordBatch| {
        task(first, &columns.numbered(batch, first..)?)
            .map_err(|error| error.renumbered(|row| first + row).in_file(input.path()))
    };
    // With all columns and no rows, a missing column gets the closest of all names as a hint.
    let mut writer = Writer::create(output, apply(0, &input.header()?)?.schema())?;
    let rows = shard.of(input.rows());
    let wanted = columns.wanted();
    let mut batches =
        input.batches(rows.clone(), |name| wanted(name) || also.iter().any(|other| alike(other, name)))?;
    let (mut next, mut finished) = (batches.next(), None);
    while let Some((first, batch)) = next.transpose()? {
        // Writing the last batch and reading the next overlap with the work on this one.
        let (written, result);
        ((written, next), result) = rayon::join(
            || (finished.as_ref().map(|finished| writer.write(finished)), batches.next()),
            || apply(first, &batch),
        );
        written.transpose()?;
        finished = Some(result?);
        run.advance(first + batch.num_rows() - rows.start, rows.len())?;
    }
    finished.map(|finished| writer.write(&finished)).transpose()?;
    Ok(writer.finish()?)
}
