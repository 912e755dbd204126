//! A convolution as one matrix product, whose left factor is the padded image itself, seen as its patches.

use std::sync::Arc;

use fearless_simd::Level;

use super::kernel::{Kernel, Method, panels};
use super::window::Window;
use crate::fused::{Panel, Start, chunks, multiply};

/// How many numbers of a patch, and how many pixels, one product takes. Its right factor then stays in cache.
const TERMS: usize = 1152;
const PIXELS: usize = 256;

pub(super) struct Direct {
    pub kernel: Kernel,
    /// Of the input, and of the gradient by the output.
    pub windows: [Arc<Window>; 2],
}

/// Adds the product of the canvas's patches and a packed kernel to `out`.
fn add_product(
    level: Level,
    (window, canvas): (&Window, &[f32]),
    kernel: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    let patches = window.patches(canvas);
    for (panel, columns) in panels(window.patch(), stride) {
        for terms in chunks(0..window.patch(), TERMS) {
            let right =
                Panel { data: &kernel[panel.start + terms.start * columns.len()..], stride: columns.len() };
            multiply(
                level,
                patches.columns(terms),
                right,
                columns.len(),
                Start::Output,
                &mut out[columns.start..],
                stride,
            );
        }
    }
}

impl Method for Direct {
    fn window(&self) -> &Window {
        &self.windows[0]
    }

    fn room(&self) -> usize {
        self.windows[1].size
    }

    fn packed(&self) -> [usize; 2] {
        [false, true].map(|flipped| self.kernel.size(flipped))
    }

    fn pack(&self, weights: &[f32], flipped: bool, packed: &mut [f32]) {
        self.kernel.each_weight(flipped, |from, to| packed[to] = weights[from]);
    }

    fn unpack(&self, by_packed: &[f32], by_weights: &mut [f32]) {
        self.kernel.each_weight(false, |to, from| by_weights[to] = by_packed[from]);
    }

    fn forward(&self, level: Level, [canvas, packed]: [&[f32]; 2], [y, _]: [&mut [f32]; 2]) {
        add_product(level, (&self.windows[0], canvas), packed, y, self.kernel.y.stride());
    }

    fn backward(
        &self,
        level: Level,
        [canvas, flipped, by_y]: [&[f32]; 3],
        [by_packed, by_input, room]: [&mut [f32]; 3],
    ) {
        let (patches, stride) = (self.windows[0].patches(canvas).transposed(), self.kernel.y.stride());
        for pixels in chunks(0..by_y.len() / stride, PIXELS) {
            for (panel, columns) in panels(self.windows[0].patch(), stride) {
                let right = Panel { data: &by_y[pixels.start * stride + columns.start..], stride };
                let (left, width) = (patches.columns(pixels.clone()), columns.len());
                multiply(level, left, right, width, Start::Output, &mut by_packed[panel], width);
            }
        }
        self.windows[1].clear_blanks(room);
        for (pixel, &inside) in by_y.chunks_exact(stride).zip(&self.windows[1].insides) {
            room[inside..][..stride].copy_from_slice(pixel);
        }
        add_product(level, (&self.windows[1], room), flipped, by_input, self.kernel.x.stride());
    }
}
