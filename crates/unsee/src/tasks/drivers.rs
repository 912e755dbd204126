//! Which columns make a row strange: those whose repair lowers its score the most.
//!
//! Trying every column would cost a score for each. The distance model proposes a few repairs instead.

use candle_core::Tensor;
use faer::Mat;

use super::scoring::{DECODER, DRIVEN_TERM, DRIVERS, LOG_DENSITY, P_VALUE, SCORE, Scorer};
use crate::Result;
use crate::matrix::{take_rows, take_tensor_rows};

/// Rows are explained up to this p-value.
pub(super) const STRANGE: f64 = 0.01;
/// How many cells are tried at the value that fits the rest of their row, and how many at their column's
/// mean. The second kind finds what a whole cluster of odd rows has in common.
const REPAIRS: [usize; 2] = [3, 1];
/// A driver lowers the score by at least this share of what the first one does, ...
const LEAST_SHARE: f64 = 0.25;
/// ... or by this share, if the first repair alone brings the score down to that of an ordinary row.
const RIVAL_SHARE: f64 = 0.75;
const ORDINARY: f64 = 0.5;

/// The names of the terms of the log-density, by their code in [`DRIVEN_TERM`].
pub(super) const TERMS: [&str; 2] = ["latent", "decoder"];

impl Scorer<'_> {
    /// Fills in the drivers of those rows of `values` whose p-value is at most `cut`.
    pub fn explain(&self, x: &Mat<f64>, context: &Tensor, cut: f64, values: &mut Mat<f64>) -> Result<()> {
        let strange: Vec<_> = (0..x.nrows()).filter(|&row| values[(row, P_VALUE)] <= cut).collect();
        // A few at a time, as a table may hold nothing but strange rows.
        for rows in strange.chunks(256) {
            let repairs = self.repairs(&take_rows(x, rows), &take_tensor_rows(context, rows)?)?;
            if repairs.is_empty() {
                continue;
            }
            let sources: Vec<_> = repairs.iter().map(|repair| rows[repair.row]).collect();
            let mut repaired = take_rows(x, &sources);
            repairs.iter().enumerate().for_each(|(i, repair)| repaired[(i, repair.column)] = repair.value);
            let after = self.evaluate(&repaired, &take_tensor_rows(context, &sources)?)?;

            let trials: Vec<_> = (0..repairs.len()).collect();
            for trials in trials.chunk_by(|&a, &b| sources[a] == sources[b]) {
                let row = sources[trials[0]];
                let rise = |trial: usize, column: usize| after[(trial, column)] - values[(row, column)];
                let mut trials: Vec<_> =
                    trials.iter().copied().filter(|&trial| rise(trial, SCORE) < 0.).collect();
                trials.sort_by(|&a, &b| rise(a, SCORE).total_cmp(&rise(b, SCORE)));
                let Some(&best) = trials.first() else { continue };
                let share = if after[(best, SCORE)] <= ORDINARY { RIVAL_SHARE } else { LEAST_SHARE };
                trials.retain(|&trial| rise(trial, SCORE) <= share * rise(best, SCORE));
                values[(row, DRIVEN_TERM)] =
                    f64::from(2. * rise(best, DECODER) > rise(best, LOG_DENSITY).max(0.));
                let mut columns = Vec::new();
                for column in trials.into_iter().map(|trial| repairs[trial].column) {
                    if !columns.contains(&column) {
                        columns.push(column);
                    }
                }
                DRIVERS.zip(columns).for_each(|(place, column)| values[(row, place)] = column as f64);
            }
        }
        Ok(())
    }

    /// What is worth trying, row by row. Without an ensemble, nothing is.
    fn repairs(&self, x: &Mat<f64>, context: &Tensor) -> Result<Vec<Repair>> {
        let Some(ensemble) = self.ensemble else { return Ok(Vec::new()) };
        let (kinds, mut repairs) = (ensemble.compute_corrections(x, context)?, Vec::new());
        for row in 0..x.nrows() {
            for (kind, most) in kinds.iter().zip(REPAIRS) {
                let mut corrections = ensemble.encoding.decode(x.row(row), &kind[row]);
                corrections.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
                repairs.extend(corrections.into_iter().take(most).map(|(column, correction)| Repair {
                    row,
                    column,
                    value: self.likelihood.nearest(column, correction.value),
                }));
            }
        }
        Ok(repairs)
    }
}

struct Repair {
    row: usize,
    column: usize,
    value: f64,
}

/// The features that drive one row of results, the strongest first.
pub(super) fn drivers(values: &Mat<f64>, row: usize) -> impl Iterator<Item = usize> {
    DRIVERS
        .map(move |place| values[(row, place)])
        .filter(|&column| column >= 0.)
        .map(|column| column as usize)
}
