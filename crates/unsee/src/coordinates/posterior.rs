//! Rows that are a VAE's Gaussian posteriors.

use faer::{Mat, MatRef};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::Rng;
use crate::matrix::{row_hashes, take_rows};
use crate::stats::{deviation, mean, sorted_sample};

/// A unit is idle if its means vary by less than this share of its posterior's deviation.
const IDLE: f64 = 0.5;

pub(crate) struct Posteriors {
    pub means: Mat<f64>,
    pub deviations: Mat<f64>,
}

impl Posteriors {
    pub fn new(means: &Mat<f64>, log_variances: &Mat<f64>) -> Self {
        let deviations =
            Mat::from_fn(means.nrows(), means.ncols(), |i, j| (log_variances[(i, j)] / 2.).exp());
        Self { means: means.clone(), deviations }
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        Self { means: take_rows(&self.means, rows), deviations: take_rows(&self.deviations, rows) }
    }

    /// Makes constants of the units that the VAE does not use. Their samples are only noise, and their means
    /// are faint copies of the other units.
    pub fn fix_idle_units(&mut self) {
        let is_idle = |&j: &usize| {
            let [means, deviations] =
                [&self.means, &self.deviations].map(|x| sorted_sample(x.col_as_slice(j)));
            deviation(&means) < IDLE * mean(&deviations)
        };
        let idle: Vec<_> = (0..self.means.ncols()).filter(is_idle).collect();
        // A VAE that has learned nothing yet keeps them all.
        let count = if idle.len() < self.means.ncols() { idle.len() } else { 0 };
        for &j in &idle[..count] {
            self.means.col_mut(j).fill(0.);
            self.deviations.col_mut(j).fill(0.);
        }
    }

    /// One sample of each, which follows from its own mean.
    pub fn own_samples(&self) -> Mat<f64> {
        let hashes = row_hashes(&self.means, &(0..self.means.nrows()).collect::<Vec<_>>());
        samples(self.means.as_ref(), self.deviations.as_ref(), |row| hashes[row])
    }
}

pub(crate) fn samples(
    means: MatRef<f64>,
    deviations: MatRef<f64>,
    mut seed: impl FnMut(usize) -> u64,
) -> Mat<f64> {
    let mut rngs: Vec<_> = (0..means.nrows()).map(|row| Rng::seed_from_u64(seed(row))).collect();
    Mat::from_fn(means.nrows(), means.ncols(), |i, j| {
        means[(i, j)] + deviations[(i, j)] * rngs[i].sample::<f64, _>(StandardNormal)
    })
}
