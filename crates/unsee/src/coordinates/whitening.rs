//! Principal axes of standardised columns.

use faer::{Mat, Side};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::array::Array;
use crate::error::fail;
use crate::matrix::{centred, column_means, map_columns};
use crate::stats::FIT_ROWS;
use crate::{Result, Rng};

/// A direction is nearly null if it holds less than this share of the variance, ...
const NULL_SHARE: f64 = 1e-3;
/// ... it and all smaller ones together hold less than this, ...
const ALL_NULL_SHARE: f64 = 1e-2;
/// ... and it is not among this many largest. In a narrow table the small directions are often the
/// physics (the colours of magnitudes), and the networks have room for them.
const ALWAYS_KEPT: usize = 16;
/// Below this variance a direction is rounding error in any table.
const ROUNDING: f64 = 1e-8;

/// Turns columns to their principal axes, largest first, and scales each axis to unit variance.
/// The columns are standardised, so nothing here depends on a table's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Whitening {
    means: Array<f64>,
    /// One axis in each column.
    axes: Array<f64>,
    /// The variance along each axis.
    variances: Array<f64>,
    /// See [`variance_floor`].
    floor: f64,
}

/// What to add to each variance of standardised columns: few rows underestimate the small ones, down to zero.
pub(super) fn variance_floor((rows, columns): (usize, usize)) -> f64 {
    ROUNDING + (columns as f64 / rows as f64).powi(2).min(1.)
}

impl Whitening {
    pub fn fit(x: &Mat<f64>) -> Result<Self> {
        let x = x.subrows(0, x.nrows().min(FIT_ROWS));
        let rows = x.nrows();
        let means = column_means(x);
        let x = centred(x, &means);
        let Ok(eigen) = (x.transpose() * &x / rows as f64).self_adjoint_eigen(Side::Lower) else {
            fail!(Numerical, "the principal axes of the features cannot be computed");
        };
        let variances: Vec<_> =
            eigen.S().column_vector().iter().rev().map(|variance| variance.max(0.)).collect();
        Ok(Self {
            means: means.into(),
            axes: Array::from_matrix(eigen.U().reverse_cols()),
            variances: variances.into(),
            floor: variance_floor(x.shape()),
        })
    }

    pub fn variances(&self) -> &[f64] {
        &self.variances.values
    }

    /// How many directions are not nearly null.
    pub fn kept(&self) -> usize {
        let variances = self.variances();
        let total: f64 = variances.iter().sum();
        let is_null = |&axis: &usize| {
            let is_small = variances[axis] < NULL_SHARE * total
                && variances[axis..].iter().sum::<f64>() < ALL_NULL_SHARE * total;
            variances[axis] < ROUNDING || (axis >= ALWAYS_KEPT && is_small)
        };
        (1..variances.len()).find(is_null).unwrap_or(variances.len())
    }

    fn deviations(&self) -> Vec<f64> {
        self.variances().iter().map(|variance| (variance + self.floor).sqrt()).collect()
    }

    pub fn log_jacobian(&self) -> f64 {
        -self.deviations().iter().map(|deviation| deviation.ln()).sum::<f64>()
    }

    pub fn forward(&self, x: &Mat<f64>) -> Mat<f64> {
        let turned = centred(x.as_ref(), &self.means.values) * self.axes.matrix();
        map_columns(turned.as_ref(), &self.deviations(), |deviation, value| value / deviation)
    }

    /// As `forward`, for training: noise of the floor's variance fills the directions that have no width.
    pub fn forward_spread(&self, x: &Mat<f64>, rng: &mut Rng) -> Mat<f64> {
        let mut noise = || rng.sample::<f64, _>(StandardNormal) * self.floor.sqrt();
        self.forward(&Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] + noise()))
    }

    pub fn inverse(&self, white: &Mat<f64>) -> Mat<f64> {
        let turned = map_columns(white.as_ref(), &self.deviations(), |deviation, value| value * deviation);
        map_columns((turned * self.axes.matrix().transpose()).as_ref(), &self.means.values, |mean, value| {
            value + mean
        })
    }
}
