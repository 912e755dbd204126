//! What comes before a convolution: GroupNorm and the activation, forward and backward.

use candle_core::{Result, Tensor};
use fearless_simd::Simd;

use super::Image;
use crate::Formula;
use crate::real::{Lanes, pull_back};

/// Standardises groups of an image's channels, then scales and shifts each channel.
#[derive(Clone, Copy, Debug)]
pub struct GroupNorm {
    /// Where its scales lie among the weights. The shifts follow.
    pub offset: usize,
    /// How many groups there are.
    pub groups: usize,
    /// What is added to each variance.
    pub epsilon: f64,
}

impl GroupNorm {
    /// Of `rows × channels × height × width`.
    pub(super) fn portable(self, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let (groups, channels) = (x.reshape((x.dim(0)?, self.groups, ()))?, x.dim(1)?);
        let part = |index: usize| {
            weights.narrow(0, self.offset + index * channels, channels)?.reshape((channels, 1, 1))
        };
        let centred = groups.broadcast_sub(&groups.mean_keepdim(2)?)?;
        let standard = centred.broadcast_div(&(centred.sqr()?.mean_keepdim(2)? + self.epsilon)?.sqrt()?)?;
        standard.reshape(x.shape())?.broadcast_mul(&part(0)?)?.broadcast_add(&part(1)?)
    }
}

/// The way of one image to a convolution. Without a norm the mean is 0 and the precision and scale are 1.
pub(super) struct Prelude<'a, F> {
    image: Image,
    norm: Option<GroupNorm>,
    activation: &'a F,
    x: &'a [f32],
    /// The scale of each channel, then the shift of each.
    affine: &'a [f32],
    means: Vec<f32>,
    /// One over each channel's deviation.
    precisions: Vec<f32>,
}

/// Runs `$body` for each vector of each pixel, with the pixel's index, its start, and the vector's first channel.
macro_rules! each_vector {
    ($self:ident, |$index:pat_param, $pixel:ident, $at:ident| $body:block) => {
        let stride = $self.image.stride();
        for ($index, $pixel) in (0..$self.x.len()).step_by(stride).enumerate() {
            for $at in (0..stride / Lanes::<S>::COUNT).map(|vector| vector * Lanes::<S>::COUNT) $body
        }
    };
}

impl<'a, F: Formula<1, 1>> Prelude<'a, F> {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        (image, x): (Image, &'a [f32]),
        (norm, affine): (Option<GroupNorm>, &'a [f32]),
        activation: &'a F,
    ) -> Self {
        let (means, precisions) = (vec![0.; image.stride()], vec![1.; image.stride()]);
        let mut this = Self { image, norm, activation, x, affine, means, precisions };
        if let Some(norm) = norm {
            this.means = this.pooled(this.moments(simd, false));
            let variances = this.pooled(this.moments(simd, true));
            this.precisions =
                variances.iter().map(|variance| (variance + norm.epsilon as f32).sqrt().recip()).collect();
        }
        this
    }

    /// Each channel's sum of distances from the mean, or of their squares.
    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, squared: bool) -> Vec<f32> {
        let mut sums = vec![0.; self.image.stride()];
        each_vector!(self, |_, pixel, at| {
            let distance = Lanes::load(simd, self.x, pixel + at) - Lanes::load(simd, &self.means, at);
            if squared { distance * distance } else { distance }.add_to(&mut sums, at);
        });
        sums
    }

    /// Sums over pixels as means over each channel's group, or zeros without a norm.
    fn pooled(&self, mut sums: Vec<f32>) -> Vec<f32> {
        let Some(norm) = self.norm else { return vec![0.; sums.len()] };
        let size = self.image.channels() / norm.groups;
        for group in sums[..self.image.channels()].chunks_exact_mut(size) {
            group.fill(group.iter().sum::<f32>() / (size * self.image.pixels()) as f32);
        }
        sums
    }

    #[inline(always)]
    fn standard<S: Simd>(&self, simd: S, pixel: usize, at: usize) -> Lanes<S> {
        (Lanes::load(simd, self.x, pixel + at) - Lanes::load(simd, &self.means, at))
            * Lanes::load(simd, &self.precisions, at)
    }

    #[inline(always)]
    fn scale_and_shift<S: Simd>(&self, simd: S, at: usize) -> [Lanes<S>; 2] {
        [Lanes::load(simd, self.affine, at), Lanes::load(simd, self.affine, self.means.len() + at)]
    }

    /// Writes each pixel of the convolution's input to its place on the canvas.
    #[inline(always)]
    pub fn forward<S: Simd>(&self, simd: S, canvas: &mut [f32], insides: &[usize]) {
        each_vector!(self, |index, pixel, at| {
            let [scale, shift] = self.scale_and_shift(simd, at);
            let [y] = self.activation.eval([self.standard(simd, pixel, at).mul_add(scale, shift)]);
            y.store(canvas, insides[index] + at);
        });
    }

    /// Adds to the gradients by `x` and by the scales and shifts, and uses up that by the convolution's input.
    #[inline(always)]
    pub fn backward<S: Simd>(&self, simd: S, by_y: &mut [f32], by_x: &mut [f32], by_affine: &mut [f32]) {
        let (mut by_scales, mut by_shifts) = (vec![0.; self.means.len()], vec![0.; self.means.len()]);
        each_vector!(self, |_, pixel, at| {
            let (standard, [scale, shift]) = (self.standard(simd, pixel, at), self.scale_and_shift(simd, at));
            let [by] = pull_back(
                self.activation,
                [standard.mul_add(scale, shift)],
                [Lanes::load(simd, by_y, pixel + at)],
            );
            by.add_to(&mut by_shifts, at);
            (by * standard).add_to(&mut by_scales, at);
            (by * scale).store(by_y, pixel + at);
        });
        by_affine.iter_mut().zip(by_scales.iter().chain(&by_shifts)).for_each(|(total, own)| *total += own);
        // What of the gradient would only move a group's mean, or its deviation.
        let [slopes, levels] = [by_scales, by_shifts]
            .map(|by| self.pooled(by.iter().zip(self.affine).map(|(by, scale)| by * scale).collect()));
        each_vector!(self, |_, pixel, at| {
            let idle = self
                .standard(simd, pixel, at)
                .mul_add(Lanes::load(simd, &slopes, at), Lanes::load(simd, &levels, at));
            ((Lanes::load(simd, by_y, pixel + at) - idle) * Lanes::load(simd, &self.precisions, at))
                .add_to(by_x, pixel + at);
        });
    }
}
