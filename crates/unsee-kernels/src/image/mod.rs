//! Networks of images: convolutions with their norm, activation and skip fused, and what goes between them.
//!
//! Images are stored by pixels, so a SIMD lane is a channel and a small batch is as fast as a large one. A few
//! images at a time go through all layers while they are in cache.

mod attention;
mod conv;
mod direct;
mod gradients;
mod graph;
mod kernel;
mod lowered;
mod map;
mod norm;
mod rearrange;
mod run;
#[cfg(test)]
mod tests;
mod window;
mod winograd;

use std::collections::BTreeMap;
use std::ops::Range;

use candle_core::{Result, Tensor};
use fearless_simd::Level;

pub use self::conv::Conv;
use self::gradients::ByImages;
pub use self::graph::ImageGraph;
use self::lowered::Lowering;
pub use self::norm::GroupNorm;
pub use self::run::ImageNet;
pub(crate) use self::run::{Trace, Values};
use crate::fused::WIDEST;

/// An image that an [`ImageGraph`] computes for each row. A vector is an image of one pixel.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Where the images of one group lie among its values, one after the other.
    start: usize,
    group: usize,
    shape: [usize; 3],
}

impl Image {
    /// Its height, width and channels.
    pub fn shape(self) -> [usize; 3] {
        self.shape
    }

    /// The last of those.
    pub fn channels(self) -> usize {
        self.shape[2]
    }

    fn pixels(self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn size(self) -> usize {
        self.pixels() * self.channels()
    }

    /// The numbers in a pixel: its channels, then meaningless ones up to a whole vector.
    fn stride(self) -> usize {
        self.channels().next_multiple_of(WIDEST)
    }

    /// The index of the number at a place within one image.
    fn unpadded(self, place: usize) -> usize {
        place / self.stride() * self.channels() + place % self.stride()
    }

    fn places(self) -> Range<usize> {
        self.start..self.start + self.group * self.pixels() * self.stride()
    }

    /// The places of one image of the group, from the first one's start.
    fn within(self, member: usize) -> Range<usize> {
        let each = self.pixels() * self.stride();
        member * each..(member + 1) * each
    }

    /// The places of one image of the group.
    fn places_of(self, member: usize) -> Range<usize> {
        self.start + self.within(member).start..self.start + self.within(member).end
    }
}

/// What an operation works on for one group, going forward.
struct Forward<'a> {
    level: Level,
    /// Its own weights, as it packed them.
    packed: &'a [f32],
    values: &'a mut [f32],
    room: &'a mut [f32],
}

struct Backward<'a> {
    level: Level,
    packed: &'a [f32],
    values: &'a [f32],
    by_packed: &'a mut [f32],
    by_images: &'a mut ByImages,
    room: &'a mut [f32],
}

/// Each image as `rows × height × width × channels`, by its start.
type Portable = BTreeMap<usize, Tensor>;

trait Op: Send + Sync {
    /// The numbers that it needs to work in.
    fn room(&self) -> usize {
        0
    }

    /// How many numbers its packed weights, and their gradient, take; and how many more the backward pass needs.
    fn packed(&self) -> [usize; 2] {
        [0; 2]
    }

    /// Lays its weights out as it reads them. There is room for what the backward pass needs if one follows.
    fn pack(&self, _weights: &[f32], _packed: &mut [f32]) {}

    /// A packed gradient as runs of the weights' gradient, each with its offset.
    fn unpack(&self, _by_packed: &[f32]) -> Vec<(usize, Vec<f32>)> {
        Vec::new()
    }

    fn forward(&self, pass: Forward);

    /// Adds to the gradients by its inputs and weights, from those by its outputs.
    fn backward(&self, pass: Backward);

    fn portable(&self, weights: &Tensor, images: &mut Portable) -> Result<()>;

    /// Adds its steps, forward and back, to a GPU's program.
    fn lower(&self, pass: &mut Lowering);
}
