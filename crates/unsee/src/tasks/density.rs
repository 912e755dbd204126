//! The density: exact likelihoods, p-values and samples.

use std::sync::Arc;

use arrow::array::{Array as _, RecordBatch, StringArray, UInt64Array};
use arrow::compute::take_record_batch;
use faer::Mat;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::calibration::{Calibration, UpperTail};
use super::continuous::{not_a_level, off_level};
use super::domain_monitor::DomainMonitor;
use super::drivers::STRANGE;
use super::ensemble::{ScoreEnsemble, deserialize_ensemble};
use super::intake::Prepared;
use super::likelihood::Likelihood;
use super::scored_rows::read_truth;
use super::scoring::{CHUNK, DECODER, LOG_DENSITY, SCORE, Scorer, rank_of, score_columns, with_p_values};
use super::trial::Trial;
use super::window::Gap;
use super::{DensitySummary, Intake, Settings};
use crate::array::Array;
use crate::columns::{Columns, Rows, assemble, named};
use crate::error::fail;
use crate::flow::Flow;
use crate::matrix::take_rows;
use crate::neighborhoods::DetectionMode;
use crate::run::random;
use crate::stats::Shuffle;
use crate::{Error, Result, Run};

/// The most rows that are held out to calibrate on, and the most training rows that help.
const CALIBRATION_ROWS: usize = 200_000;
/// About the most numbers that one task samples.
const SAMPLED_CELLS: usize = 1 << 21;
/// How many rows' known factors a model keeps, to sample with when it is given none.
const TYPICAL_ROWS: usize = 4096;

/// A conditional funnel flow of the features, given the known factors.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Density {
    seed: u64,
    columns: Columns,
    likelihood: Likelihood,
    /// Without one, the score is the likelihood's own.
    #[serde(default, alias = "panel", deserialize_with = "deserialize_ensemble")]
    pub(super) ensemble: Option<ScoreEnsemble>,
    calibration: Calibration,
    /// The codes of the known factors of some training rows.
    typical: Array<f64>,
    #[serde(skip)]
    importance_samples: Option<usize>,
}

impl Density {
    /// Fits the density of a table's features. Some rows are held out to stop training and calibrate on.
    pub fn fit(
        table: &RecordBatch,
        settings: &Settings,
        run: &Run,
    ) -> Result<(Self, Intake, DensitySummary)> {
        let (mut data, run) =
            (Prepared::new(table, &settings.roles, run)?, &run.stage(random::DENSITY, "density"));
        data.columns.known.limit_normal_scores();
        settings.leave_out.as_ref().map(|window| Gap::open(window, &mut data)).transpose()?;
        settings.marks().map(|marks| read_truth(table, marks.truth)).transpose()?;
        let counting = data.rows.counting(&data.usable);
        let held_out = (counting.len() * 15 / 100).min(CALIBRATION_ROWS);
        let (held_out, training) =
            Shuffle::new(&data.rows.features, &counting, &mut run.rng(random::SPLIT)).part(0, held_out);
        let architecture = &Architecture::new(settings, &data.columns)?;
        let mixture = Likelihood::mixture(&data, architecture)?;
        let (likelihood, curve) = Likelihood::fit(&data, mixture, [&training, &held_out], architecture, run)?;
        let ensemble =
            ScoreEnsemble::fit(&data, &likelihood, [&training, &held_out], DetectionMode::Novelty, run)?;
        let scorer = Scorer { likelihood: &likelihood, ensemble: ensemble.as_ref() };

        let helping = &training[..training.len().min(CALIBRATION_ROWS)];
        let mut lessons = Vec::new();
        lessons.extend(scorer.lesson(&data, &held_out, false, run)?);
        lessons.extend(scorer.lesson(&data, helping, true, run)?);
        let (reference, values) = scorer.reference(&data, &held_out)?;
        let calibration = Calibration::fit(
            &lessons,
            std::slice::from_ref(&reference),
            UpperTail::Shifted,
            &run.stage(random::CALIBRATION, "calibration"),
        )?;
        let mut summary = DensitySummary::new(
            values.col_as_slice(LOG_DENSITY),
            &reference.weights,
            likelihood.is_exact(),
            calibration.rows(),
            vec![curve],
        );
        if let Some(marks) = settings.marks() {
            let values = with_p_values(&values, &calibration, &reference.context, true)?;
            let judged = held_out.iter().enumerate().map(|(i, &row)| (row, rank_of(&values, i)));
            let mut trial = Trial::new(&data.columns, marks, run);
            trial.add(table, &data.rows, judged, training.into_iter())?;
            summary.comparison = trial.finish(false, run);
        }
        Ok((Self::new(&data, likelihood, ensemble, calibration, run)?, data.intake, summary))
    }

    pub(super) fn new(
        data: &Prepared,
        likelihood: Likelihood,
        ensemble: Option<ScoreEnsemble>,
        calibration: Calibration,
        run: &Run,
    ) -> Result<Self> {
        let rng = &mut run.rng(random::FACTOR_SAMPLES);
        let mut rows = data.rows.drawn(&data.usable, rng)?;
        let typical = data.codes_without_gaps(rows.partial_shuffle(rng, TYPICAL_ROWS).0);
        let typical = Array::from_matrix(typical.as_ref());
        Ok(Self {
            seed: run.seed(),
            columns: data.columns.clone(),
            likelihood,
            ensemble,
            calibration,
            typical,
            importance_samples: None,
        })
    }

    /// The columns that it reads.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Whether `log_density` is exact. It is a lower bound if the flow draws noise, as it does for whole pixels.
    pub fn is_exact(&self) -> bool {
        self.likelihood.is_exact()
    }

    /// Tightens a bound with so many importance samples. `score` and `p_value` stay as they were calibrated.
    pub fn with_importance_samples(self, samples: usize) -> Self {
        Self { importance_samples: Some(samples), ..self }
    }

    /// The importance samples behind `log_density`, if it is a bound.
    pub fn importance_samples(&self) -> Option<usize> {
        (!self.is_exact()).then(|| self.importance_samples.unwrap_or(self.likelihood.samples()))
    }

    pub(super) fn as_base(&self) -> Result<&Flow> {
        self.likelihood.as_base()
    }

    /// The `score` (higher is stranger), `log_density` (nats, in the table's units) and `p_value` of each row;
    /// the `latent_term` and `decoder_term` of that density; and for a strange row its `drivers` and `driven_term`.
    pub fn score(&self, table: &RecordBatch) -> Result<RecordBatch> {
        self.columns.map(
            table,
            |rows| self.evaluate(rows),
            |_, values| Ok(score_columns(&self.columns, &values)),
        )
    }

    /// The score alone.
    pub(super) fn raw_scores(&self, features: &Mat<f64>, codes: &Mat<f64>) -> Result<Vec<f64>> {
        let scorer = Scorer { likelihood: &self.likelihood, ensemble: self.ensemble.as_ref() };
        Ok(scorer.evaluate(features, &self.columns.known.context(codes)?)?.col_as_slice(SCORE).into())
    }

    /// Each row's results.
    pub(super) fn evaluate(&self, rows: &Rows) -> Result<Mat<f64>> {
        if let Some(levels) = self.likelihood.levels()
            && let Some((row, column, value)) = off_level(&rows.features, levels)
        {
            let problem = format!("{}; correct the cell, or leave it empty", not_a_level(value, levels));
            return Err(Error::Cell { row, column: self.columns.name(column).unwrap_or_default(), problem });
        }
        let context = self.columns.known.context(&rows.known)?;
        let scorer = Scorer { likelihood: &self.likelihood, ensemble: self.ensemble.as_ref() };
        let mut values =
            with_p_values(&scorer.evaluate(&rows.features, &context)?, &self.calibration, &context, false)?;
        scorer.explain(
            &rows.features,
            &context,
            STRANGE.max(self.calibration.least_p_value()),
            &mut values,
        )?;
        if let Some(samples) =
            self.importance_samples().filter(|&samples| samples != self.likelihood.samples())
        {
            let tighter = self.likelihood.evaluate(&rows.features, &context, samples)?;
            [LOG_DENSITY, DECODER]
                .into_iter()
                .for_each(|term| values.col_mut(term).copy_from(tighter.col(term)));
        }
        Ok(values)
    }

    /// `count` new rows, in batches. Their known factors are those of the rows of `given`, in order and
    /// starting over if need be, or else those of training rows. If a factor of `given` is outside the training range,
    /// the row has null features, and the batches have a `reason` column.
    pub fn sample<'a>(
        &'a self,
        count: usize,
        given: Option<&'a RecordBatch>,
        run: &'a Run,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + 'a> {
        let codes = given
            .map_or_else(|| Ok(self.typical.matrix().to_owned()), |given| self.columns.known.read(given))?;
        if codes.nrows() == 0 && count > 0 {
            fail!(Table, "the table of known factors has no rows");
        }
        let mut has_excluded_rows = false;
        if let Some(given) = given {
            let reasons = StringArray::from(self.columns.known.explain_out_of_domain(&codes));
            has_excluded_rows = reasons.null_count() < reasons.len();
            let mut monitor = DomainMonitor::new(&self.columns, 0..given.num_rows());
            monitor.observe(0, given, &assemble(vec![named("reason", Arc::new(reasons))])?)?;
            monitor.report(run)?;
        }
        let chunk = (SAMPLED_CELLS / self.columns.levels().len()).clamp(64, CHUNK);
        // Each chunk has its own random stream, so threads change nothing.
        let draw = move |start: usize| {
            run.advance(start, count)?;
            let rows: Vec<_> = (start..count.min(start + chunk)).map(|row| row % codes.nrows()).collect();
            let codes = take_rows(&codes, &rows);
            let context = self.columns.known.context(&codes)?;
            let mut values =
                self.likelihood.sample(&context, 1, &mut run.indexed_rng(random::SAMPLE_CHUNK, start))?;
            let Some(given) = given else {
                return self.columns.table(None, self.columns.write(values, &codes, &[])?);
            };
            let reasons = self.columns.known.explain_out_of_domain(&codes);
            for row in (0..rows.len()).filter(|&row| reasons[row].is_some()) {
                values.row_mut(row).fill(f64::NAN);
            }
            let mut columns = self.columns.write(values, &codes, &[])?;
            columns.extend(has_excluded_rows.then(|| named("reason", Arc::new(StringArray::from(reasons)))));
            let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
            let source = self.columns.numbered(&take_record_batch(given, &indices)?, rows.into_iter())?;
            self.columns.table(Some(&source), columns)
        };
        let stride = chunk * 8 * rayon::current_num_threads();
        Ok((0..count.max(1)).step_by(stride).flat_map(move |first| {
            let starts = (first..count.max(1).min(first + stride)).into_par_iter().step_by(chunk);
            starts.map(&draw).collect::<Vec<_>>()
        }))
    }
}
