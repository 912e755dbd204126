//! A row as the eraser sees it: all continuous, and of unit scale.
//!
//! A flow cannot smooth away separate values, whose positions would give the known factors away. So a
//! rounded value is spread over its interval, a spike at a bound is spread out beyond it, a category
//! becomes noisy indicators, and a gap is filled at random.

use faer::Mat;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::support::Kind;
use super::{Imputer, Support, Warp, Warps};
use crate::matrix::hash_rows_with;
use crate::stats::range;
use crate::{Result, Rng};

/// The deviation of the noise on a category's indicators.
const INDICATOR_NOISE: f64 = 0.22;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Relaxation {
    supports: Vec<Support>,
    /// How far each column's spikes are spread.
    spreads: Vec<f64>,
    /// The range of each column in training.
    ranges: Vec<[f64; 2]>,
    imputer: Option<Imputer>,
    standardising: Warps,
    /// Whether a row's noise is seeded by its values in single precision, which a text file preserves. Before
    /// format 4 the seed depends on every bit.
    #[serde(default)]
    seeds_in_single_precision: bool,
}

impl Relaxation {
    /// The supports are those of `distinct`, and the scales those of `drawn`, where rows repeat by weight.
    pub fn fit(
        distinct: &Mat<f64>,
        drawn: &Mat<f64>,
        levels: &[Option<usize>],
        may_have_gaps: bool,
        rng: &mut Rng,
    ) -> Result<Self> {
        let supports = Support::of_columns(distinct, levels)?;
        let spread = |j: usize| {
            if supports[j].atoms.is_empty() {
                0.
            } else {
                0.5 / Warp::standardising(drawn.col_as_slice(j)).central_slope()
            }
        };
        let spreads = (0..supports.len()).map(spread).collect();
        let ranges =
            (0..supports.len()).map(|j| range(distinct.col_as_slice(j)).unwrap_or_default()).collect();
        let mut relaxation = Self {
            supports,
            spreads,
            ranges,
            imputer: None,
            standardising: Warps::default(),
            seeds_in_single_precision: true,
        };
        relaxation.imputer =
            may_have_gaps.then(|| Imputer::fit(&relaxation.spread(drawn, |_| rng.random()), rng));
        relaxation.standardising =
            Warps::fit(&relaxation.spread(drawn, |_| rng.random()), Warp::standardising);
        Ok(relaxation)
    }

    /// The noise comes from each row's own cells, so a row always has the same image.
    pub fn forward(&self, x: &Mat<f64>) -> Mat<f64> {
        let round =
            |value: f64| if self.seeds_in_single_precision { f64::from(value as f32) + 0. } else { value };
        let hashes = hash_rows_with(x, &Vec::from_iter(0..x.nrows()), round);
        self.standardising.images(self.spread(x, |row| hashes[row]).as_ref())
    }

    /// As `forward`, for training: equal rows get different noise.
    pub fn forward_spread(&self, x: &Mat<f64>, rng: &mut Rng) -> Mat<f64> {
        self.standardising.images(self.spread(x, |_| rng.random()).as_ref())
    }

    fn spread(&self, x: &Mat<f64>, mut seed: impl FnMut(usize) -> u64) -> Mat<f64> {
        let mut rngs: Vec<_> = (0..x.nrows()).map(|row| Rng::seed_from_u64(seed(row))).collect();
        let mut spread = Mat::zeros(x.nrows(), self.supports.iter().map(width).sum());
        let parts = self
            .supports
            .iter()
            .enumerate()
            .flat_map(|(j, support)| (0..width(support)).map(move |part| (j, part)));
        for ((j, part), column) in parts.zip(spread.col_iter_mut()) {
            let (support, step) = (&self.supports[j], self.supports[j].step());
            for ((cell, &value), rng) in column.iter_mut().zip(x.col_as_slice(j)).zip(&mut rngs) {
                let mut normal = || rng.sample::<f64, _>(StandardNormal);
                *cell = match support.kind {
                    _ if value.is_nan() => value,
                    Kind::Category => f64::from(value == part as f64) + INDICATOR_NOISE * normal(),
                    Kind::Continuous { bounds, .. }
                        if bounds.contains(&value) && support.atom(value).is_some() =>
                    {
                        value
                            + normal().abs()
                                * if value == bounds[0] { -self.spreads[j] } else { self.spreads[j] }
                    }
                    _ if step > 0. => value + step * rng.random_range(-0.5..0.5),
                    _ => value,
                };
            }
        }
        if let Some(imputer) = &self.imputer {
            rngs.iter_mut().enumerate().for_each(|(row, rng)| imputer.draw_row(&mut spread, row, rng));
        }
        spread
    }

    /// Each cell limited to its column's range in training.
    pub fn within_range(&self, x: &Mat<f64>) -> Mat<f64> {
        Mat::from_fn(x.nrows(), x.ncols(), |i, j| match (self.supports[j].kind, self.ranges[j]) {
            (Kind::Category, _) => x[(i, j)],
            (_, [low, high]) => x[(i, j)].clamp(low, high),
        })
    }

    /// Back to values that the columns can take.
    pub fn inverse(&self, relaxed: &Mat<f64>) -> Mat<f64> {
        let spread = self.standardising.inverse(relaxed.as_ref());
        let (mut x, mut first) = (Mat::zeros(relaxed.nrows(), self.supports.len()), 0);
        for (support, column) in self.supports.iter().zip(x.col_iter_mut()) {
            let parts = spread.subcols(first, width(support));
            first += parts.ncols();
            for (cell, parts) in column.iter_mut().zip(parts.row_iter()) {
                *cell = match support.kind {
                    _ if support.is_constant() => support.nearest(0.),
                    Kind::Category => {
                        (0..parts.ncols()).max_by(|&a, &b| parts[a].total_cmp(&parts[b])).unwrap_or(0) as f64
                    }
                    _ => support.nearest(parts[0]),
                };
            }
        }
        x
    }
}

/// How many columns a column becomes.
fn width(support: &Support) -> usize {
    match support.kind {
        _ if support.is_constant() => 0,
        Kind::Category => support.atoms.len(),
        _ => 1,
    }
}
