//! Scoring the rows of a fit, and scores as results.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use candle_core::Tensor;
use faer::Mat;
use rayon::prelude::*;

use super::DensitySummary;
use super::calibration::{Calibration, Lesson, Reference};
use super::drivers::{TERMS, drivers};
use super::ensemble::ScoreEnsemble;
use super::intake::Prepared;
use super::likelihood::Likelihood;
use crate::columns::{Columns, NamedColumns, doubles, named};
use crate::matrix::take_rows;
use crate::nn::Training;
use crate::run::random;
use crate::{Result, Run};

/// The rows that one task takes.
pub(super) const CHUNK: usize = 2048;

/// The columns of a matrix of results. A [`Scorer`] evaluates the first few.
pub(super) const SCORE: usize = 0;
pub(super) const LOG_DENSITY: usize = 1;
pub(super) const DECODER: usize = 2;
pub(super) const EVALUATED: usize = 3;
pub(super) const P_VALUE: usize = 3;
/// The score with its dependence on the known factors removed. The p-value is its rank.
pub(super) const NORMALIZED_SCORE: usize = 4;
/// These hold indices, of a term and of features, or -1 for none.
pub(super) const DRIVEN_TERM: usize = 5;
pub(super) const DRIVERS: Range<usize> = 6..9;
pub(super) const RESULTS: usize = DRIVERS.end;

/// What scores rows. Without an ensemble, the score is the likelihood's own.
#[derive(Clone, Copy)]
pub(super) struct Scorer<'a> {
    pub likelihood: &'a Likelihood,
    pub ensemble: Option<&'a ScoreEnsemble>,
}

impl Scorer<'_> {
    pub fn evaluate(&self, x: &Mat<f64>, context: &Tensor) -> Result<Mat<f64>> {
        let mut values = self.likelihood.evaluate(x, context, self.likelihood.samples())?;
        self.ensemble
            .map(|ensemble| ensemble.combine_scores(x, context, values.col_as_slice_mut(SCORE)))
            .transpose()?;
        Ok(values)
    }

    /// Evaluates these rows with these codes, and gives their context too.
    pub fn evaluate_rows(
        &self,
        data: &Prepared,
        which: &[usize],
        codes: &Mat<f64>,
    ) -> Result<(Mat<f64>, Tensor)> {
        let context = data.columns.known.context(codes)?;
        let chunks = which.par_chunks(CHUNK).enumerate().map(|(chunk, which)| {
            self.evaluate(
                &take_rows(&data.rows.features, which),
                &context.narrow(0, chunk * CHUNK, which.len())?,
            )
        });
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        Ok((Mat::from_fn(which.len(), EVALUATED, |i, j| chunks[i / CHUNK][(i % CHUNK, j)]), context))
    }

    /// These rows by weight, and a few of them again with some factors unknown. Without factors there is
    /// nothing to learn.
    pub fn lesson(
        &self,
        data: &Prepared,
        which: &[usize],
        trained_on: bool,
        run: &Run,
    ) -> Result<Option<Lesson>> {
        if data.columns.known.factors.is_empty() {
            return Ok(None);
        }
        let rng = &mut run.rng(random::CALIBRATION_SAMPLE);
        let (which, codes) =
            data.columns.known.with_unknowns(&data.rows.known, &data.rows.drawn(which, rng)?, rng);
        let (values, context) = self.evaluate_rows(data, &which, &codes)?;
        // The calibration does not see which values are missing, so those rows are ranked among all rows.
        let context = context.narrow(1, 0, data.columns.known.factor_width())?;
        // Without a factor, ordinary rows have higher scores, which the calibration must learn.
        let factor_codes = codes.subcols(0, data.columns.known.factors.len());
        let is_trimmable = factor_codes.row_iter().map(|codes| codes.is_all_finite()).collect();
        Ok(Some(Lesson { scores: values.col_as_slice(SCORE).into(), context, trained_on, is_trimmable }))
    }

    /// These rows as a reference, and what they evaluate to.
    pub fn reference(&self, data: &Prepared, which: &[usize]) -> Result<(Reference, Mat<f64>)> {
        let (values, context) = self.evaluate_rows(data, which, &take_rows(&data.rows.known, which))?;
        let weights = which.iter().map(|&row| data.rows.weight(row)).collect();
        Ok((Reference { scores: values.col_as_slice(SCORE).into(), context, weights }, values))
    }
}

/// The results of evaluated rows, with no drivers yet.
pub(super) fn with_p_values(
    values: &Mat<f64>,
    calibration: &Calibration,
    context: &Tensor,
    are_reference: bool,
) -> Result<Mat<f64>> {
    let normalized_scores = calibration.normalize_scores(values.col_as_slice(SCORE), context)?;
    let p_values = calibration.compute_p_values(&normalized_scores, are_reference);
    let mut results = Mat::full(values.nrows(), RESULTS, -1.);
    results.subcols_mut(0, EVALUATED).copy_from(values);
    results.col_as_slice_mut(P_VALUE).copy_from_slice(&p_values);
    results.col_as_slice_mut(NORMALIZED_SCORE).copy_from_slice(&normalized_scores);
    Ok(results)
}

/// A row's p-value and score, which it is ranked by.
pub(super) fn rank_of(values: &Mat<f64>, row: usize) -> [f64; 2] {
    [values[(row, P_VALUE)], values[(row, SCORE)]]
}

pub(super) fn score_columns(columns: &Columns, values: &Mat<f64>) -> NamedColumns {
    let column = |index| values.col_as_slice(index).iter().copied();
    let term = |row: usize| {
        Some(values[(row, DRIVEN_TERM)]).filter(|&term| term >= 0.).map(|term| TERMS[term as usize])
    };
    let names = |row| drivers(values, row).filter_map(|j| columns.name(j)).collect::<Vec<_>>().join(", ");
    let rows = || 0..values.nrows();
    let all: [(_, ArrayRef); _] = [
        ("score", doubles(column(SCORE))),
        ("log_density", doubles(column(LOG_DENSITY))),
        ("p_value", doubles(column(P_VALUE))),
        (
            "latent_term",
            doubles(column(LOG_DENSITY).zip(column(DECODER)).map(|(all, decoder)| all - decoder)),
        ),
        ("decoder_term", doubles(column(DECODER))),
        ("drivers", Arc::new(rows().map(|row| term(row).map(|_| names(row))).collect::<StringArray>())),
        ("driven_term", Arc::new(rows().map(term).collect::<StringArray>())),
    ];
    all.map(|(name, column)| named(name, column)).into()
}

impl DensitySummary {
    pub(super) fn new(
        log_densities: &[f64],
        weights: &[f64],
        exact: bool,
        calibration_rows: usize,
        training: Vec<Training>,
    ) -> Self {
        let rows = || log_densities.iter().zip(weights).filter(|(log_density, _)| log_density.is_finite());
        let total: f64 = rows().map(|(log_density, weight)| log_density * weight).sum();
        Self {
            held_out_nll: -total / rows().map(|(_, weight)| weight).sum::<f64>(),
            exact,
            calibration_rows,
            training,
            comparison: None,
        }
    }
}
