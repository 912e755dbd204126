//! The monotone rational-quadratic spline of Durkan et al. (2019), "Neural Spline Flows".

use crate::real::pull_back;
use crate::{Formula, Real};

/// The smallest share of the range that a bin can have, and the smallest slope at a knot.
const FLOOR: f64 = 1e-3;
/// `FLOOR + softplus(UNIT_SLOPE) = 1`, so that all-zero parameters give the identity.
const UNIT_SLOPE: f64 = 0.539_742_417_236_952;

/// Which way to go through an invertible map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The map itself.
    Forward,
    /// Its inverse.
    Inverse,
}

/// One piece of a spline: it rises from `(x, y)` to `(x + width, y + height)`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Bin<R> {
    pub x: R,
    pub width: R,
    pub y: R,
    pub height: R,
    /// The slopes at its two ends.
    pub slopes: [R; 2],
}

impl<R: Real> Bin<R> {
    /// The image of `value`, and the slope of the forward map there.
    #[inline(always)]
    pub fn apply(&self, value: R, direction: Direction) -> (R, R) {
        let [left, right] = self.slopes;
        let mean = self.height / self.width;
        let bend = left + right - mean * 2.;
        let along = match direction {
            Direction::Forward => (value - self.x) / self.width,
            Direction::Inverse => {
                // The discriminant as a sum of squares: rounding cannot make it negative.
                let up = ((value - self.y) / self.height).within(0., 1.);
                let down = -up + 1.;
                let b = left * down - right * up;
                let root = (b * b + mean * mean * up * down * 4.).sqrt();
                // Two forms of one ratio, each free of cancellation on its side.
                let zero = b.constant(0.);
                let ahead = b.if_below(zero, root - b, mean * up * 2.);
                ahead / (ahead + b.if_below(zero, mean * down * 2., root + b))
            }
        }
        .within(0., 1.);
        let rest = -along + 1.;
        let mixed = along * rest;
        let scale = mean.constant(1.) / (mean + bend * mixed);
        let image = match direction {
            Direction::Forward => self.y + self.height * (mean * along * along + left * mixed) * scale,
            Direction::Inverse => self.x + self.width * along,
        };
        let ratio = mean * scale;
        (image, ratio * ratio * (right * along * along + mean * mixed * 2. + left * rest * rest))
    }
}

/// A family of splines on `[-bound, bound]` that are the identity outside it.
///
/// A member is given by raw parameters: `bins` widths, `bins` heights, then the `bins - 1` inner slopes.
#[derive(Clone, Copy, Debug)]
pub struct Spline {
    /// The number of pieces, below 1,000.
    pub bins: usize,
    /// Where the tails start.
    pub bound: f64,
    /// Which way to apply it.
    pub direction: Direction,
}

/// The raw parameters of one spline, wherever they are kept.
pub trait Parameters<R> {
    /// The one at `index`.
    fn get(&self, index: usize) -> R;
}

impl<R: Copy> Parameters<R> for &[R] {
    fn get(&self, index: usize) -> R {
        self[index]
    }
}

/// The bin that holds a value.
struct Located<R> {
    /// The inputs of [`Formula::eval`].
    inputs: [R; 7],
    index: R,
    /// What turns the exponential of a raw width, and of a raw height, into its part of the range.
    scales: [R; 2],
}

impl Spline {
    /// The number of raw parameters.
    pub fn parameters(&self) -> usize {
        3 * self.bins - 1
    }

    /// The image of `value` and the log-slope in this direction. `scratch` has room for the parameters.
    #[inline(always)]
    pub fn apply<R: Real>(&self, value: R, raw: impl Parameters<R>, scratch: &mut [R]) -> [R; 2] {
        self.eval(self.locate(value, raw, scratch).inputs)
    }

    /// The gradients by `value` and by the parameters, given that by the two outputs.
    #[inline(always)]
    pub(crate) fn pull_back<R: Real>(
        &self,
        value: R,
        raw: impl Parameters<R>,
        by_outputs: [R; 2],
        by_raw: &mut [R],
    ) -> R {
        let Located { inputs, index, scales } = self.locate(value, raw, by_raw);
        let [by_value, by_x, by_width, by_y, by_height, by_left, by_right] =
            pull_back(self, inputs, by_outputs);
        let (widths, rest) = by_raw.split_at_mut(self.bins);
        let (heights, slopes) = rest.split_at_mut(self.bins);
        self.pull_back_sizes(widths, scales[0], index, [by_x, by_width]);
        self.pull_back_sizes(heights, scales[1], index, [by_y, by_height]);
        // Inner knot `k` ends bin `k` and starts bin `k + 1`.
        let zero = value.constant(0.);
        for (k, slope) in slopes.iter_mut().enumerate() {
            let before = by_position(index, k + 1, [zero, by_left, zero]);
            *slope = by_position(index, k, [before, by_right, zero]);
        }
        by_value
    }

    /// Finds the bin that holds `value`, and leaves the exponentials of the raw widths and heights in `scratch`.
    #[inline(always)]
    fn locate<R: Real>(&self, value: R, raw: impl Parameters<R>, scratch: &mut [R]) -> Located<R> {
        let (widths, heights) = scratch[..2 * self.bins].split_at_mut(self.bins);
        let (zero, start) = (value.constant(0.), value.constant(-self.bound));
        // `exp` cannot overflow, so the softmax need not subtract the largest value.
        let mut totals = [zero; 2];
        for k in 0..self.bins {
            (widths[k], heights[k]) = (raw.get(k).exp(), raw.get(self.bins + k).exp());
            totals = [totals[0] + widths[k], totals[1] + heights[k]];
        }
        let free = value.constant(self.free_range());
        let scales = [free / totals[0], free / totals[1]];

        let least = 2. * self.bound * FLOOR;
        let mut bin = [start, zero, start, zero, zero, zero, value.constant(-1.)];
        let mut found = bin;
        for k in 0..self.bins {
            let [x, width, y, height, _, slope, index] = bin;
            let sizes = [widths[k] * scales[0] + least, heights[k] * scales[1] + least];
            let next_slope = if k + 1 < self.bins { raw.get(2 * self.bins + k) } else { zero };
            bin = [x + width, sizes[0], y + height, sizes[1], slope, next_slope, index + 1.];
            let edge = if self.direction == Direction::Forward { bin[0] } else { bin[2] };
            for part in 0..bin.len() {
                found[part] = if k == 0 { bin[part] } else { value.if_below(edge, found[part], bin[part]) };
            }
        }
        let [x, width, y, height, left, right, index] = found;
        Located { inputs: [value, x, width, y, height, left, right], index, scales }
    }

    /// The part of the range that softmax shares out.
    #[inline(always)]
    fn free_range(&self) -> f64 {
        2. * self.bound * (1. - self.bins as f64 * FLOOR)
    }

    /// Replaces exponentials by the gradient by their raw values, given that by one bin's start and size.
    #[inline(always)]
    fn pull_back_sizes<R: Real>(
        &self,
        exponentials: &mut [R],
        scale: R,
        index: R,
        [by_start, by_size]: [R; 2],
    ) {
        let by_sizes = [by_start, by_size, index.constant(0.)];
        let mut total = by_sizes[2];
        for (k, &exponential) in exponentials.iter().enumerate() {
            total = total + exponential * scale * by_position(index, k, by_sizes);
        }
        let mean = total * self.free_range().recip();
        for (k, exponential) in exponentials.iter_mut().enumerate() {
            *exponential = *exponential * scale * (by_position(index, k, by_sizes) - mean);
        }
    }
}

/// The spline within a located bin, whose slopes are still raw.
impl Formula<7, 2> for Spline {
    #[inline(always)]
    fn eval<R: Real>(&self, [value, x, width, y, height, left, right]: [R; 7]) -> [R; 2] {
        let slopes = [(left + UNIT_SLOPE).softplus() + FLOOR, (right + UNIT_SLOPE).softplus() + FLOOR];
        let inside = value.within(-self.bound, self.bound);
        let (image, slope) = Bin { x, width, y, height, slopes }.apply(inside, self.direction);
        let log_slope = if self.direction == Direction::Forward { slope.ln() } else { -slope.ln() };
        let (distance, bound) = (value.at_least(-value), value.constant(self.bound));
        [distance.if_below(bound, image, value), distance.if_below(bound, log_slope, value.constant(0.))]
    }
}

/// One of `choices`, as bin `k` lies before, at or after bin `index`.
#[inline(always)]
fn by_position<R: Real>(index: R, k: usize, [before, at, after]: [R; 3]) -> R {
    let k = index.constant(k as f64);
    k.if_below(index, before, index.if_below(k, after, at))
}
