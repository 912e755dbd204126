//! The kernel of a convolution, and what a way of applying it does.

use std::ops::Range;

use fearless_simd::Level;

use super::Image;
use super::window::Window;
use crate::fused::{TILE, chunks};

/// Packed, it has a row for each channel of each tap, and is cut into *panels* of up to [`TILE`] columns. Flipped,
/// it leads from the output to the input, and its taps are backwards.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub x: Image,
    pub y: Image,
    pub taps: usize,
}

/// Where each panel of a matrix with so many rows lies, and its columns.
pub(super) fn panels(rows: usize, columns: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    chunks(0..columns, TILE).map(move |own| (own.start * rows..own.end * rows, own))
}

impl Kernel {
    /// The images whose channels are its rows, and its columns.
    pub fn axes(self, flipped: bool) -> [Image; 2] {
        if flipped { [self.y, self.x] } else { [self.x, self.y] }
    }

    /// The numbers in it when it is packed.
    pub fn size(self, flipped: bool) -> usize {
        let [down, across] = self.axes(flipped);
        self.taps * down.channels() * across.stride()
    }

    /// Calls `visit` with the index of each weight in PyTorch's order, and its index when packed.
    pub fn each_weight(self, flipped: bool, mut visit: impl FnMut(usize, usize)) {
        let ([down, across], taps) = (self.axes(flipped), self.taps);
        let steps = if flipped { [self.x.channels() * taps, taps] } else { [taps, self.x.channels() * taps] };
        for (panel, columns) in panels(taps * down.channels(), across.stride()) {
            for (channel, tap) in
                (0..down.channels()).flat_map(|channel| (0..taps).map(move |tap| (channel, tap)))
            {
                let row = if flipped { taps - 1 - tap } else { tap } * down.channels() + channel;
                let (from, to) = (channel * steps[0] + tap, panel.start + row * columns.len());
                for column in columns.start..columns.end.min(across.channels()) {
                    visit(from + column * steps[1], to + column - columns.start);
                }
            }
        }
    }
}

pub(super) trait Method: Send + Sync {
    /// Where it wants the input painted.
    fn window(&self) -> &Window;

    /// The numbers that it needs to work in.
    fn room(&self) -> usize;

    /// The numbers in its form of the kernel, and of the flipped one.
    fn packed(&self) -> [usize; 2];

    fn pack(&self, weights: &[f32], flipped: bool, packed: &mut [f32]);

    fn unpack(&self, by_packed: &[f32], by_weights: &mut [f32]);

    /// Adds to the output. It takes the canvas and the kernel; and the output and its room.
    fn forward(&self, level: Level, given: [&[f32]; 2], changed: [&mut [f32]; 2]);

    /// Adds to the gradients. It takes the canvas, the flipped kernel and the gradient by the output; and the
    /// gradients by the kernel and by the input, and its room.
    fn backward(&self, level: Level, given: [&[f32]; 3], changed: [&mut [f32]; 3]);
}
