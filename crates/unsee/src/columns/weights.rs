//! Row weights.
//!
//! A fit draws rows in proportion to their weights, so a weight of 2 acts as two rows in every part of it.
//! Negative weights would let a likelihood run away. They are cancelled first: each weight becomes its size
//! times the mean sign of the rows around it, which leaves the distribution as it was wherever that is
//! positive.

use arrow::array::RecordBatch;
use faer::Mat;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::{Known, Rows, numbers};
use crate::coordinates::standardised;
use crate::error::fail;
use crate::matrix::{beside, from_columns, from_tensor};
use crate::run::random;
use crate::stats::{Shuffle, effective_rows, mean, predict};
use crate::{Error, Result, Rng, Run};

/// How many rows are drawn for each one, so that little is lost to rounding.
pub(super) const DRAWS: usize = 3;

/// The least effective sample size of a fit.
const MIN_EFFECTIVE_ROWS: f64 = 10.;

/// The weights of a table.
#[derive(Clone, Debug, Serialize)]
pub struct WeightSummary {
    /// The share of rows whose weight is negative.
    pub negative_share: f64,
    /// `(Σw)² / Σw²`: how many unweighted rows would tell as much.
    pub effective_rows: f64,
}

/// The weights in the column `name`, as they stand.
pub(crate) fn signed_weights(table: &RecordBatch, name: &str) -> Result<Vec<f64>> {
    let weights = numbers(table, name)?;
    if let Some(row) = weights.iter().position(|weight| !weight.is_finite()) {
        let problem = "the weight is not a finite number; give 0 to leave a row out".into();
        return Err(Error::Cell { row, column: name.to_owned(), problem });
    }
    Ok(weights)
}

impl Rows {
    /// Takes the weights from the column `name`.
    pub fn weigh(
        &mut self,
        table: &RecordBatch,
        name: &str,
        known: &Known,
        run: &Run,
    ) -> Result<WeightSummary> {
        let signed = signed_weights(table, name)?;
        let largest = signed.iter().fold(f64::MIN_POSITIVE, |largest, weight| largest.max(weight.abs()));
        let signed: Vec<_> = signed.iter().map(|weight| weight / largest).collect();
        if mean(&signed) <= 0. {
            fail!(
                Table,
                "the weights in '{name}' do not add up to more than zero, so they describe no distribution"
            );
        }
        let effective_rows = effective_rows(&signed);
        let weighted_row_count = signed.iter().filter(|&&weight| weight != 0.).count();
        if effective_rows < MIN_EFFECTIVE_ROWS.min(weighted_row_count as f64 / 4.) {
            let largest_row = signed.iter().position(|weight| weight.abs() == 1.).unwrap_or_default();
            fail!(
                Table,
                "the weights in '{name}' give an effective sample size of {effective_rows:.1}, but a fit needs at \
                 least {MIN_EFFECTIVE_ROWS}; correct or cap the largest weights, starting with row {}",
                largest_row + 1
            );
        }
        self.weights = Some(signed.iter().map(|weight| weight.abs()).collect());
        let negative = signed.iter().filter(|&&weight| weight < 0.).count();
        if negative > 0 {
            let signs =
                self.mean_signs(&signed, known, &run.stage(random::NEGATIVE_WEIGHTS, "negative weights"))?;
            self.weights = Some(
                signed.iter().zip(signs).map(|(weight, sign)| weight.abs() * sign.clamp(0., 1.)).collect(),
            );
        }
        Ok(WeightSummary { negative_share: negative as f64 / signed.len() as f64, effective_rows })
    }

    fn mean_signs(&self, signed: &[f64], known: &Known, run: &Run) -> Result<Vec<f64>> {
        // Rows that cannot be used have signs of their own: an unfolder's fakes are such.
        let (rng, all) =
            (&mut run.rng(random::ROWS), self.usable().map(|_| Vec::from_iter(0..signed.len()))?);
        let mut features: Vec<_> =
            (0..self.features.ncols()).map(|j| standardised(self.features.col_as_slice(j))).collect();
        features.push(self.reasons.iter().map(|reason| f64::from(reason.is_some())).collect());
        let context: Mat<f64> = from_tensor(&known.context(&self.known)?)?;
        let x = beside(from_columns(signed.len(), &features).as_ref(), context.as_ref());
        let (stopping, training) = Shuffle::new(&x, &all, rng).part(0, all.len() / 5);
        let signs: Vec<_> = signed.iter().map(|weight| weight.signum()).collect();
        predict(&x, &signs, [&self.drawn(&training, rng)?, &self.drawn(&stopping, rng)?], run)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1., |weights| weights[row])
    }

    /// Those of `rows` that have any weight.
    pub fn counting(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().filter(|&row| self.weight(row) > 0.).collect()
    }

    /// `rows`, each repeated in proportion to its weight, in random order. Without weights, just `rows`.
    pub fn drawn(&self, rows: &[usize], rng: &mut Rng) -> Result<Vec<usize>> {
        let Some(weights) = &self.weights else { return Ok(rows.to_vec()) };
        let total: f64 = rows.iter().map(|&row| weights[row]).sum();
        if total <= 0. {
            fail!(Table, "too few rows have any weight to hold some out; give more rows a weight above zero");
        }
        let (mut drawn, mut due) = (Vec::new(), rng.random::<f64>());
        for &row in rows {
            due += weights[row] / total * (DRAWS * rows.len()) as f64;
            drawn.resize(due as usize, row);
        }
        drawn.shuffle(rng);
        Ok(drawn)
    }
}
