//! Monotone maps of one column.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use unsee_kernels::{Bin, Direction};

use crate::matrix::change_columns;
use crate::stats::{deviation, mean, quantile, sorted_sample};

/// A rational-quadratic spline through fixed knots, with logarithmic tails. The tails bring any finite
/// number within ±720 or so, and give a density built on it tails that are heavy but always falling.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Warp {
    x: Vec<f64>,
    y: Vec<f64>,
    slopes: Vec<f64>,
}

/// How many deviations from the centre a standardising warp is linear for.
const LINEAR_RANGE: f64 = 6.;

impl Warp {
    pub fn linear(centre: f64, scale: f64) -> Self {
        let y = vec![-LINEAR_RANGE, LINEAR_RANGE];
        // A scale below the spacing of floats would put both knots in one place.
        let scale = scale.max(centre.abs() * f64::EPSILON).clamp(1e-300, 1e300);
        Self { x: y.iter().map(|y| centre + y * scale).collect(), y, slopes: vec![scale.recip(); 2] }
    }

    /// Moves the two knots of a [`linear`](Self::linear) warp to `linear_range` deviations from its centre.
    pub fn extend_linear_range(self, linear_range: f64) -> Self {
        let (center, y) = (self.x[0].midpoint(self.x[1]), vec![-linear_range, linear_range]);
        Self { x: y.iter().map(|y| center + y / self.slopes[0]).collect(), y, ..self }
    }

    /// Gives the bulk of `values` mean 0 and deviation 1, however far a few outliers lie.
    pub fn standardising(values: &[f64]) -> Self {
        let values = sorted_sample(values);
        let Some(&least) = values.first() else { return Self::linear(0., 1.) };
        let span = |share: f64| quantile(&values, 1. - share) - quantile(&values, share);
        let Some(span) = [0.1, 0.01, 0.].into_iter().map(span).find(|&span| span > 0.) else {
            return Self::linear(least, 1.);
        };
        let median = quantile(&values, 0.5);
        let bulk: Vec<_> = values.iter().map(|value| (value - median).clamp(-4. * span, 4. * span)).collect();
        Self::linear(median + mean(&bulk), deviation(&bulk))
    }

    /// Makes `values` about standard normal, with more knots for more values.
    pub fn normalising(values: &[f64]) -> Self {
        let values = sorted_sample(values);
        if values.len() < 3 {
            return Self::standardising(&values);
        }
        let (count, normal) = (values.len() as f64, Normal::standard());
        // The outer knots stay a few values inside the range, where the spacing is not down to chance.
        let reach = -normal.inverse_cdf(count.powf(0.2) / count);
        let bins = (2. * count.powf(0.25)) as usize;
        let knots = (0..=bins).map(|k| reach * (2. * k as f64 / bins as f64 - 1.));
        let knots: Vec<_> = knots.map(|y| (quantile(&values, normal.cdf(y)), y)).collect();
        // Knots on one repeated value become one.
        let closest = 1e-9 * (knots[bins].0 - knots[0].0);
        let merged = knots
            .chunk_by(|a, b| b.0 - a.0 <= closest)
            .map(|run| (run[0].0, run[0].1.midpoint(run[run.len() - 1].1)));
        let merged: Vec<_> = merged.collect();
        let mut knots = vec![merged[0]];
        merged.windows(2).for_each(|ends| refine(&values, [ends[0], ends[1]], 0, &mut knots));
        let (x, y): (Vec<_>, Vec<_>) = knots.into_iter().unzip();
        if x.len() < 3 || reach <= 0. {
            return Self::standardising(&values);
        }
        let secant = |bin: usize| (y[bin + 1] - y[bin]) / (x[bin + 1] - x[bin]);
        let slopes =
            (0..x.len()).map(|k| secant(k.saturating_sub(1)).sqrt() * secant(k.min(x.len() - 2)).sqrt());
        Self { slopes: slopes.collect(), x, y }
    }

    /// Composes the knots with `y / sqrt(1 + (y / limit)²)`. A warp with two knots stays linear.
    pub fn compress_tails(&mut self, limit: f64) {
        if self.x.len() > 2 {
            for (y, slope) in self.y.iter_mut().zip(&mut self.slopes) {
                let factor = (*y / limit).hypot(1.).recip();
                (*y, *slope) = (*y * factor, *slope * factor.powi(3));
            }
        }
    }

    pub fn central_slope(&self) -> f64 {
        self.slopes[self.slopes.len() / 2]
    }

    /// The image of `x`, and the slope there.
    #[inline(always)]
    pub fn forward(&self, x: f64) -> (f64, f64) {
        match along_straight(&self.x, x) {
            Some(along) => (self.y[0] + along * self.slopes[0], self.slopes[0]),
            None => self.forward_bent(x),
        }
    }

    fn forward_bent(&self, x: f64) -> (f64, f64) {
        self.forward_before(next_knot(&self.x, x), x)
    }

    #[inline(always)]
    fn forward_before(&self, next: usize, x: f64) -> (f64, f64) {
        match self.bin_before(next) {
            Ok(bin) => bin.apply(x, Direction::Forward),
            Err(end) => {
                let (beyond, slope) = (x - self.x[end], self.slopes[end]);
                let stretch = (beyond.abs() * slope).clamp(0., f64::MAX);
                (
                    self.y[end] + stretch.ln_1p().copysign(beyond),
                    (slope / (1. + stretch)).max(f64::MIN_POSITIVE),
                )
            }
        }
    }

    #[inline(always)]
    pub fn inverse(&self, y: f64) -> f64 {
        along_straight(&self.y, y)
            .map_or_else(|| self.inverse_bent(y), |along| self.x[0] + along / self.slopes[0])
    }

    /// The image of each cell. A gap stays one.
    #[inline(always)]
    pub fn forward_each(&self, cells: &mut [f64]) {
        if are_straight(&self.x, cells) {
            let (x, y, slope) = (self.x[0], self.y[0], self.slopes[0]);
            cells.iter_mut().for_each(|cell| *cell = y + (*cell - x) * slope);
        } else {
            cells.iter_mut().for_each(|cell| *cell = self.forward(*cell).0);
        }
    }

    #[inline(always)]
    pub fn inverse_each(&self, cells: &mut [f64]) {
        if are_straight(&self.y, cells) {
            let (x, y, slope) = (self.x[0], self.y[0], self.slopes[0]);
            cells.iter_mut().for_each(|cell| *cell = x + (*cell - y) / slope);
        } else {
            cells.iter_mut().for_each(|cell| *cell = self.inverse(*cell));
        }
    }

    fn inverse_bent(&self, y: f64) -> f64 {
        match self.bin_before(next_knot(&self.y, y)) {
            Ok(bin) => bin.apply(y, Direction::Inverse).0,
            Err(end) => {
                self.x[end] + (y - self.y[end]).abs().exp_m1().copysign(y - self.y[end]) / self.slopes[end]
            }
        }
    }

    /// The bin that ends at the knot `next`, or else the end knot that is there instead.
    #[inline(always)]
    fn bin_before(&self, next: usize) -> Result<Bin<f64>, usize> {
        match next {
            0 => Err(0),
            next if next == self.x.len() => Err(next - 1),
            next => {
                let (x, y, slopes) =
                    (self.x[next - 1], self.y[next - 1], [self.slopes[next - 1], self.slopes[next]]);
                Ok(Bin { x, width: self.x[next] - x, y, height: self.y[next] - y, slopes })
            }
        }
    }
}

/// A warp with two knots is straight between them. There, this is the distance from the first.
#[inline(always)]
fn along_straight(knots: &[f64], value: f64) -> Option<f64> {
    match *knots {
        [low, high] if (low..high).contains(&value) => Some(value - low),
        _ => None,
    }
}

/// Whether all `values` lie there. They can then be mapped many at a time.
#[inline(always)]
fn are_straight(knots: &[f64], values: &[f64]) -> bool {
    matches!(*knots, [low, high] if values.iter().fold(true, |all, &value| all & (low <= value) & (value < high)))
}

fn next_knot(knots: &[f64], value: f64) -> usize {
    knots.partition_point(|&knot| knot <= value)
}

/// Adds the knots of a bin after its first. The bin is halved while its halves hold clearly other shares of
/// the `sorted` values than a straight line gives them, as where it spans the valley between two peaks.
fn refine(sorted: &[f64], [low, high]: [(f64, f64); 2], depth: usize, knots: &mut Vec<(f64, f64)>) {
    let (normal, middle) = (Normal::standard(), low.0.midpoint(high.0));
    let rank = |x: f64| sorted.partition_point(|&value| value < x) as f64;
    let inside = sorted.partition_point(|&value| value <= low.0) as f64;
    let (count, [from, to]) = (rank(high.0) - inside, [low.1, high.1].map(|y| normal.cdf(y)));
    let share = (rank(middle) - inside + 1.) / (count + 2.);
    let straight = (normal.cdf(low.1.midpoint(high.1)) - from) / (to - from);
    if depth < 6
        && (share - straight).abs() > (2. / count.sqrt()).max(0.15)
        && low.0 < middle
        && middle < high.0
    {
        let knot = (middle, normal.inverse_cdf(from + share * (to - from)));
        refine(sorted, [low, knot], depth + 1, knots);
        refine(sorted, [knot, high], depth + 1, knots);
    } else {
        knots.push(high);
    }
}

/// `values` robustly standardised, with zero for those that are not finite.
pub(crate) fn standardised(values: &[f64]) -> Vec<f64> {
    let warp = Warp::standardising(values);
    values.iter().map(|&value| if value.is_finite() { warp.forward(value).0 } else { 0. }).collect()
}

/// A warp for each column of a matrix.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Warps(Vec<Warp>);

impl Warps {
    pub fn fit(matrix: &Mat<f64>, fit: impl Fn(&[f64]) -> Warp + Sync) -> Self {
        Self((0..matrix.ncols()).into_par_iter().map(|j| fit(matrix.col_as_slice(j))).collect())
    }

    pub fn each(&self) -> &[Warp] {
        &self.0
    }

    /// Warps each column, and adds each row's log-Jacobian to `log_density`.
    pub fn forward(&self, matrix: MatRef<f64>, log_density: &mut [f64]) -> Mat<f64> {
        // Slopes are multiplied up for as long as that is safe: the logarithm is the slow part.
        let mut products = vec![1.; matrix.nrows()];
        let mut warped = matrix.to_owned();
        for (j, warp) in self.0.iter().enumerate() {
            let cells = warped.col_as_slice_mut(j);
            // In a loop of their own, the searches overlap in the processor.
            let is_bent = warp.x.len() > 2;
            let nexts: Vec<_> =
                cells.iter().map(|&x| if is_bent { next_knot(&warp.x, x) } else { 0 }).collect();
            for ((cell, next), (product, sum)) in
                cells.iter_mut().zip(nexts).zip(products.iter_mut().zip(&mut *log_density))
            {
                let slope;
                (*cell, slope) = if is_bent { warp.forward_before(next, *cell) } else { warp.forward(*cell) };
                if (1e-200..1e200).contains(&(*product * slope)) {
                    *product *= slope;
                } else {
                    *sum += std::mem::replace(product, slope).ln();
                }
            }
        }
        log_density.iter_mut().zip(products).for_each(|(sum, product)| *sum += product.ln());
        warped
    }

    /// As `forward`, without the Jacobian.
    pub fn images(&self, matrix: MatRef<f64>) -> Mat<f64> {
        change_columns(matrix, &self.0, Warp::forward_each)
    }

    pub fn inverse(&self, matrix: MatRef<f64>) -> Mat<f64> {
        change_columns(matrix, &self.0, Warp::inverse_each)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn warps_invert_and_have_the_slope_they_report(
            logarithms in prop::collection::vec(-5f64..5., 3..200),
            x in -300f64..300.,
        ) {
            let values: Vec<_> = logarithms.iter().map(|value| value.exp().round()).collect();
            for warp in [Warp::standardising(&values), Warp::normalising(&values)] {
                let (y, slope) = warp.forward(x);
                let numeric = (warp.forward(x + 1e-6).0 - warp.forward(x - 1e-6).0) / 2e-6;
                prop_assert!((warp.inverse(y) - x).abs() < 1e-7 && (numeric / slope - 1.).abs() < 1e-3);
                for mut cells in [vec![x], vec![x, f64::NAN]] {
                    warp.forward_each(&mut cells);
                    prop_assert_eq!(cells[0], y);
                    warp.inverse_each(&mut cells);
                    prop_assert!(cells[0] == warp.inverse(y) && cells[1..].iter().all(|gap| gap.is_nan()));
                }
                let (far, far_slope) = warp.forward(f64::MAX.copysign(x));
                prop_assert!(far.abs() < 720. && far_slope > 0.);
            }
        }
    }

    #[test]
    fn a_few_outliers_do_not_squash_the_rest() {
        let values: Vec<_> = (0..200).map(|i| if i < 3 { 1e9 } else { f64::from(i % 11) }).collect();
        let warp = Warp::standardising(&values);
        assert!(warp.forward(10.).0 - warp.forward(0.).0 > 1.5);
    }
}
