//! Filling the holes in rows.
//!
//! A network needs a number in every column. A hole is filled from a Gaussian copula, given the rest of its
//! row, which keeps the dependences between columns. A model that is told where the holes are learns that
//! same distribution for them, so dividing it out again leaves the density of what was measured.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::whitening::variance_floor;
use super::{Warp, Warps};
use crate::Rng;
use crate::array::Array;

/// The rounds of filling and refitting that estimate the correlations, and the rows that they use.
const ROUNDS: usize = 8;
const ROWS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Imputer {
    normalising: Warps,
    /// The inverse of the covariance of the normalised columns.
    precision: Array<f64>,
}

impl Imputer {
    /// The rows of `x` are in random order, with NaN for holes.
    pub fn fit(x: &Mat<f64>, rng: &mut Rng) -> Self {
        let identity = Mat::<f64>::identity(x.ncols(), x.ncols());
        let normalising = Warps::fit(x, Warp::normalising);
        let mut imputer = Self { normalising, precision: Array::from_matrix(identity.as_ref()) };
        let x = x.subrows(0, x.nrows().min(ROWS));
        for _ in 0..ROUNDS {
            let mut filled = x.to_owned();
            imputer.draw(&mut filled, rng);
            let z = imputer.normalising.images(filled.as_ref());
            let covariance = z.transpose() * &z / z.nrows() as f64 + &identity * variance_floor(z.shape());
            imputer.precision = Array::from_matrix(covariance.lblt(Side::Lower).inverse().as_ref());
        }
        imputer
    }

    /// Fills each hole at random.
    pub fn draw(&self, x: &mut Mat<f64>, rng: &mut Rng) {
        (0..x.nrows()).for_each(|row| self.draw_row(x, row, rng));
    }

    pub fn draw_row(&self, x: &mut Mat<f64>, row: usize, rng: &mut Rng) {
        self.fill(x, row, || rng.sample(StandardNormal));
    }

    /// Fills a row's holes with their middle values. Gives their number, and their log-density there.
    pub fn centre_row(&self, x: &mut Mat<f64>, row: usize) -> (usize, f64) {
        self.fill(x, row, || 0.)
    }

    fn fill(&self, x: &mut Mat<f64>, row: usize, mut noise: impl FnMut() -> f64) -> (usize, f64) {
        let holes: Vec<_> = (0..x.ncols()).filter(|&j| x[(row, j)].is_nan()).collect();
        if holes.is_empty() {
            return (0, 0.);
        }
        let (precision, warps, count) = (self.precision.matrix(), self.normalising.each(), holes.len());
        let Ok(factor) = Mat::from_fn(count, count, |a, b| precision[(holes[a], holes[b])]).llt(Side::Lower)
        else {
            return (count, f64::NAN);
        };
        let z: Vec<_> = (0..x.ncols())
            .map(|j| if x[(row, j)].is_nan() { 0. } else { warps[j].forward(x[(row, j)]).0 })
            .collect();
        let pull = Mat::from_fn(count, 1, |a, _| {
            -precision.row(holes[a]).iter().zip(&z).map(|(p, z)| p * z).sum::<f64>()
        });
        // With L Lᵀ as the precision, (L Lᵀ)⁻¹ L noise has the inverse as its covariance.
        let filled = factor.solve(pull + factor.L() * Mat::from_fn(count, 1, |_, _| noise()));
        let mut log_density = -0.5 * count as f64 * std::f64::consts::TAU.ln();
        for (a, &j) in holes.iter().enumerate() {
            x[(row, j)] = warps[j].inverse(filled[(a, 0)].clamp(-FAR, FAR));
            log_density += factor.L()[(a, a)].ln() + warps[j].forward(x[(row, j)]).1.ln();
        }
        (count, log_density)
    }
}

/// No hole is filled from further out than this many deviations, whatever lies beside it.
const FAR: f64 = 8.;
