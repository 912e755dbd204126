//! The main job: both models, the audit and the candidates.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use faer::Mat;
use unsee_io::{AtomicFile, Reader};

use super::architecture::Architecture;
use super::cross_fit::cross_fit;
use super::domain_monitor::DomainMonitor;
use super::exploration::{self, Exploration, Shown, with_rows};
use super::input::within;
use super::intake::Prepared;
use super::picker::{Picker, pick};
use super::ranking::{RowRanks, RowRanksBuilder};
use super::scored_rows::{ScoredRows, merge_candidates, read_truth};
use super::scoring::{RESULTS, rank_of, score_columns};
use super::stream::stage_file;
use super::trial::Trial;
use super::{Candidate, Density, Eraser, Findings, Input, Model, Removal, Sample, Settings, Shard, Summary};
use crate::columns::{Columns, Rows, named};
use crate::error::fail;
use crate::run::random;
use crate::{Result, Run};

/// The results of [`discover`].
pub struct Discovery {
    /// The eraser, and one of the densities.
    pub model: Model,
    /// The residual of each row.
    pub residuals: RecordBatch,
    /// The score of each row, from a density that did not train on it.
    pub scores: RecordBatch,
    /// What was found.
    pub summary: Summary,
}

/// Removes the known factors from a table, audits that, and ranks every row by how strange it is given them.
pub fn discover(table: &RecordBatch, settings: &Settings, run: &Run) -> Result<Discovery> {
    let mut data = Prepared::new(table, &settings.roles, run)?;
    let Analysis { eraser, density, values, mut summary } = analyse(&mut data, settings, run)?;
    let numbered = data.columns.numbered(table, 0..)?;
    summary.candidates = ScoredRows::new(&numbered, &data.columns, &data.rows, &values).candidates()?;
    let input = Input::from(Reader::of_batches("table", vec![table.clone()])?);
    let mut builder = RowRanksBuilder::default();
    builder.add_results(&values);
    let ranking = builder.finish(&input, &density, run)?;
    let scores = build_scores(&data.columns, &ranking, (0, &numbered), &data.rows, values)?;
    summary.findings = ranking.findings;
    let residuals = eraser.residual(table, Removal::default())?;
    let candidates = candidate_rows(&summary.candidates);
    let rows = with_rows(exploration::sample(&input, &eraser, run), candidates.clone());
    let shown = Shown {
        scores: pick(&scores, 0, &rows)?,
        residuals: pick(&residuals, 0, &rows)?,
        rows,
        candidates: &candidates,
        labelled: &[],
    };
    summary.exploration = Some(Exploration::new(&input, (&eraser, &density), &shown, run)?);
    Ok(Discovery { model: Model { eraser: Some(eraser), ..density.into() }, residuals, scores, summary })
}

/// As [`discover`], for a file of any size: the models are fitted to `sample`, and then every row goes
/// through them. Gives the files of residuals and of scores, ready to commit.
pub fn discover_file(
    input: &Input,
    sample: &Sample,
    settings: &Settings,
    [residuals, scores]: [&Path; 2],
    run: &Run,
) -> Result<(Model, Summary, [AtomicFile; 2])> {
    let analysis = Prepared::new(&sample.table, &settings.roles, run)
        .and_then(|mut data| analyse(&mut data, settings, run));
    let Analysis { eraser, density, values: of_sample, mut summary } =
        analysis.map_err(|error| input.blame(sample, error))?;
    let indices = sample.indices.clone().unwrap_or_else(|| (0..input.rows()).collect());
    let (columns, mut candidates) = (density.columns(), Vec::new());
    let (mapped, mut shown) = (exploration::sample(input, &eraser, run), [(); 2].map(|()| Picker::default()));
    // Rows of the sample keep their cross-fitted results.
    let evaluate = |first: usize, rows: &Rows| {
        let row_count = rows.reasons.len();
        let sampled = within(&indices, first..first + row_count);
        let mut values = if sampled.len() == row_count {
            Mat::zeros(row_count, RESULTS)
        } else {
            density.evaluate(rows)?
        };
        sampled.for_each(|row| values.row_mut(indices[row] - first).copy_from(of_sample.row(row)));
        (0..row_count)
            .filter(|&row| rows.reasons[row].is_some())
            .for_each(|row| values.row_mut(row).fill(f64::NAN));
        Ok::<_, crate::Error>(values)
    };
    // A rank depends on all rows, so a table beyond the sample is scored in one pass and written in a second.
    let (mut builder, ranking_run) = (RowRanksBuilder::default(), run.stage(random::SCORES, "ranks"));
    if sample.indices.is_none() {
        builder.add_results(&of_sample);
    } else {
        for batch in input.batches(0..input.rows(), columns.wanted())? {
            let (first, batch) = batch?;
            let values = columns.read(&batch).and_then(|rows| evaluate(first, &rows));
            builder.add_results(
                &values.map_err(|error| error.renumbered(|row| first + row).in_file(input.path()))?,
            );
            ranking_run.advance(first + batch.num_rows(), input.rows())?;
        }
    }
    let ranking = builder.finish(input, &density, &ranking_run)?;
    let mut monitor = DomainMonitor::new(columns, 0..input.rows());
    let score = |first: usize, batch: &RecordBatch| {
        let rows = columns.read(batch)?;
        let values = evaluate(first, &rows)?;
        merge_candidates(
            &mut candidates,
            ScoredRows::new(batch, columns, &rows, &values).candidates()?,
            first,
        );
        let scores = build_scores(columns, &ranking, (first, batch), &rows, values)?;
        monitor.observe(first, batch, &scores)?;
        let own = mapped[within(&mapped, first..first + batch.num_rows())].into();
        shown[0].keep(&scores, first, &with_rows(own, candidate_rows(&candidates)))?;
        Ok(scores)
    };
    let scores =
        stage_file(input, Shard::ALL, scores, (columns, &[]), score, &run.stage(random::SCORES, "scores"))?;
    monitor.report(run)?;
    let strangest = candidate_rows(&candidates);
    let rows = with_rows(mapped, strangest.clone());
    let remove = |first, batch: &RecordBatch| {
        let residuals = eraser.residual(batch, Removal::default())?;
        shown[1].keep(&residuals, first, &rows).map(|()| residuals)
    };
    let residuals = stage_file(
        input,
        Shard::ALL,
        residuals,
        (columns, &[]),
        remove,
        &run.stage(random::RESIDUALS, "residuals"),
    )?;
    let [of_scores, of_residuals] = shown.map(|picker| picker.finish(&rows));
    let shown =
        Shown { rows, candidates: &strangest, labelled: &[], scores: of_scores?, residuals: of_residuals? };
    summary.exploration = Some(Exploration::new(input, (&eraser, &density), &shown, run)?);
    (summary.candidates, summary.findings) = (candidates, ranking.findings);
    summary.intake.sampled_from = sample.indices.is_some().then(|| input.rows());
    Ok((Model { eraser: Some(eraser), ..density.into() }, summary, [residuals, scores]))
}

/// Returns the table of scores for `batch`, which starts at the index `row_offset`.
fn build_scores(
    columns: &Columns,
    ranking: &RowRanks,
    (row_offset, batch): (usize, &RecordBatch),
    rows: &Rows,
    values: Mat<f64>,
) -> Result<RecordBatch> {
    let row_indices = columns.id().is_none().then(|| {
        let indices = (row_offset as i64..).take(batch.num_rows());
        named("row", Arc::new(Int64Array::from_iter_values(indices)))
    });
    columns.finish(batch, rows, values, |values| {
        let ranks = ranking.build_columns(row_offset, batch.num_rows());
        Ok(row_indices.into_iter().chain(score_columns(columns, &values)).chain(ranks).collect())
    })
}

fn candidate_rows(candidates: &[Candidate]) -> Vec<usize> {
    candidates.iter().map(|candidate| candidate.row).collect()
}

struct Analysis {
    eraser: Eraser,
    /// The first fold's model, with the calibration of all folds.
    density: Density,
    /// Each row's results, or NaN if it is not usable.
    values: Mat<f64>,
    /// Without the candidates and the findings, which come from all rows and not just those of the fit.
    summary: Summary,
}

fn analyse(data: &mut Prepared, settings: &Settings, run: &Run) -> Result<Analysis> {
    let truth = settings.roles.truth.as_deref().map(|name| read_truth(data.table, name)).transpose()?;
    // Whatever would refuse the settings comes before any long training.
    if settings.leave_out.is_some() {
        fail!(Setting, "`discover` takes every row; leave a window out with `fit eraser` or `fit density`");
    }
    Eraser::check_width(data)?;
    let eraser_known = data.columns.known.clone();
    data.columns.known.limit_normal_scores();
    let (density, values, mut density_summary) =
        cross_fit(data, &Architecture::new(settings, &data.columns)?, run)?;
    data.columns.known = eraser_known;
    let (eraser, eraser_summary) = Eraser::fit_prepared(data, settings, run)?;
    if let Some(marks) = settings.marks() {
        let (mut trial, usable) = (Trial::new(&data.columns, marks, run), || data.usable.iter().copied());
        trial.add(data.table, &data.rows, usable().map(|row| (row, rank_of(&values, row))), usable())?;
        density_summary.comparison = trial.finish(true, run);
    }
    let scored_rows = ScoredRows::new(data.table, &data.columns, &data.rows, &values);
    let summary = Summary {
        version: env!("CARGO_PKG_VERSION"),
        seed: run.seed(),
        findings: Findings::from_scores(&[]),
        intake: data.intake.clone(),
        eraser: eraser_summary,
        density: density_summary,
        flatness: scored_rows.flatness(),
        truth: settings
            .roles
            .truth
            .as_ref()
            .zip(truth)
            .and_then(|(name, marks)| scored_rows.truth(name, &marks)),
        candidates: Vec::new(),
        exploration: None,
    };
    Ok(Analysis { eraser, density, values, summary })
}
