//! A 3×3 convolution by Winograd's F(4×4, 3×3), which takes a quarter of the multiplications (Lavin and Gray 2016).
//!
//! Each 4×4 tile of the output comes from 6×6 pixels of the input. Those and the kernel are taken to 36 *points*,
//! at each of which the convolution is a plain matrix product over the channels.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::Image;
use super::kernel::{Kernel, Method, panels};
use super::window::Window;
use crate::fused::{Matrix, Panel, Start, TILE, chunks, multiply};
use crate::real::Lanes;

const POINTS: usize = 36;

/// The polynomials are evaluated at 0, ±A, ±B and infinity. These two round less than the usual 1 and 2.
const A: f32 = 0.625;
const B: f32 = 1.5;
const AA: f32 = A * A;
const BB: f32 = B * B;

const INPUT: [[f32; 6]; 6] = [
    [AA * BB, 0., -(AA + BB), 0., 1., 0.],
    [0., -A * BB, -BB, A, 1., 0.],
    [0., A * BB, -BB, -A, 1., 0.],
    [0., -B * AA, -AA, B, 1., 0.],
    [0., B * AA, -AA, -B, 1., 0.],
    [0., AA * BB, 0., -(AA + BB), 0., 1.],
];
const OUTPUT: [[f32; 6]; 4] = [
    [1., 1., 1., 1., 1., 0.],
    [0., A, -A, B, -B, 0.],
    [0., AA, AA, BB, BB, 0.],
    [0., A * AA, -A * AA, B * BB, -B * BB, 1.],
];
const KERNEL: [[f32; 3]; 6] = {
    let [a, b] = [0.5 / (AA * (AA - BB)), 0.5 / (BB * (BB - AA))];
    [
        [1. / (AA * BB), 0., 0.],
        [a, a * A, a * AA],
        [a, -a * A, a * AA],
        [b, b * B, b * BB],
        [b, -b * B, b * BB],
        [0., 0., 1.],
    ]
};

const fn transposed<const R: usize, const C: usize>(matrix: [[f32; C]; R]) -> [[f32; R]; C] {
    let (mut turned, mut cell) = ([[0.; R]; C], 0);
    while cell < R * C {
        turned[cell % C][cell / C] = matrix[cell / C][cell % C];
        cell += 1;
    }
    turned
}

/// `matrix × x`. The matrix is a constant, so once this is inlined its zeros and ones cost nothing.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn times<S: Simd, const R: usize, const C: usize>(
    simd: S,
    matrix: &[[f32; C]; R],
    x: &[Lanes<S>; C],
) -> [Lanes<S>; R] {
    let mut y = [x[0]; R];
    for r in 0..R {
        let mut is_first = true;
        for c in 0..C {
            if matrix[r][c] != 0. {
                let factor = Lanes::splat(simd, matrix[r][c]);
                y[r] = if is_first { x[c] * factor } else { x[c].mul_add(factor, y[r]) };
                is_first = false;
            }
        }
    }
    y
}

/// Adds or stores `matrix × square × matrixᵀ`, where the square's cells are at `from` and the result's at `to`.
/// A cell without a place reads as zero, and is not written.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn sandwich<S: Simd, const R: usize, const C: usize, const ADDS: bool>(
    simd: S,
    matrix: &[[f32; C]; R],
    (source, from): (&[f32], &impl Places),
    (target, to): (&mut [f32], &impl Places),
    width: usize,
) {
    for at in (0..width).step_by(Lanes::<S>::COUNT) {
        let mut half = [[Lanes::splat(simd, 0.); C]; R];
        for row in 0..C {
            let mut line = [Lanes::splat(simd, 0.); C];
            for column in 0..C {
                if let Some(place) = from.of(row, column) {
                    line[column] = Lanes::load(simd, source, place + at);
                }
            }
            let line = times(simd, matrix, &line);
            for column in 0..R {
                half[column][row] = line[column];
            }
        }
        for column in 0..R {
            let line = times(simd, matrix, &half[column]);
            for row in 0..R {
                match to.of(row, column) {
                    Some(place) if ADDS => line[row].add_to(target, place + at),
                    Some(place) => line[row].store(target, place + at),
                    None => {}
                }
            }
        }
    }
}

/// Where the cells of a square lie.
trait Places {
    fn of(&self, row: usize, column: usize) -> Option<usize>;
}

/// Every cell has a place.
struct Even {
    first: isize,
    steps: [isize; 2],
}

impl Even {
    #[inline(always)]
    fn new(first: usize, side: usize, step: usize) -> Self {
        Self { first: first as isize, steps: [(side * step) as isize, step as isize] }
    }
}

impl Places for Even {
    #[inline(always)]
    fn of(&self, row: usize, column: usize) -> Option<usize> {
        Some((self.first + row as isize * self.steps[0] + column as isize * self.steps[1]) as usize)
    }
}

/// The pixels of a tile, which may overhang the image.
struct Clipped(Even, [Range<usize>; 2]);

impl Places for Clipped {
    #[inline(always)]
    fn of(&self, row: usize, column: usize) -> Option<usize> {
        if self.1[0].contains(&row) && self.1[1].contains(&column) { self.0.of(row, column) } else { None }
    }
}

pub(super) struct Winograd {
    pub kernel: Kernel,
    /// With no border.
    pub window: Arc<Window>,
}

fn tiles(image: Image) -> usize {
    image.group * image.shape[0].div_ceil(4) * image.shape[1].div_ceil(4)
}

/// The pixels of one tile, with so many more on each side.
#[inline(always)]
fn pixels(image: Image, tile: usize, border: usize) -> Clipped {
    let ([height, width, _], stride) = (image.shape, image.stride());
    let [down, across] = [height.div_ceil(4), width.div_ceil(4)];
    let (member, top, left) = (tile / (down * across), tile / across % down * 4, tile % across * 4);
    let first = ((member * height + top) * width + left) as isize - (border * (width + 1)) as isize;
    let inside = |start: usize, side: usize| border.saturating_sub(start)..side + border - start;
    Clipped(
        Even { first: first * stride as isize, ..Even::new(0, width, stride) },
        [inside(top, height), inside(left, width)],
    )
}

/// The numbers in one tile at all points. The odd extra keeps tiles from sharing cache sets.
fn tile_size(image: Image) -> usize {
    POINTS * image.stride() + TILE
}

impl Winograd {
    /// Whether it is faster: transforms need channels to pay for them, and the larger kernel needs pixels.
    pub fn pays(Kernel { x, y, .. }: Kernel) -> bool {
        let pixels = x.group * x.pixels();
        x.channels().min(y.channels()) >= 16
            && 2 * pixels >= 16 * tiles(x)
            && pixels >= 128.max(x.channels() * y.channels() / 128)
    }

    /// How many tiles go through together.
    fn block(&self) -> usize {
        let all = tiles(self.kernel.x);
        all.div_ceil(all.div_ceil(48))
    }

    /// At each point, sets the block `to` to the block `from` times the kernel.
    fn products(
        &self,
        level: Level,
        flipped: bool,
        count: usize,
        [from, kernel]: [&[f32]; 2],
        to: &mut [f32],
    ) {
        let [down, across] = self.kernel.axes(flipped);
        for (panel, columns) in panels(POINTS * down.channels(), across.stride()) {
            for (point, data) in kernel[panel].chunks_exact(down.channels() * columns.len()).enumerate() {
                let left = Matrix::strided(
                    &from[point * down.stride()..],
                    [count, down.channels()],
                    tile_size(down),
                );
                let (right, to) = (
                    Panel { data, stride: columns.len() },
                    &mut to[point * across.stride() + columns.start..],
                );
                multiply(level, left, right, columns.len(), Start::Bias(&[0.; TILE]), to, tile_size(across));
            }
        }
    }

    #[inline(always)]
    fn transform_input<S: Simd>(&self, simd: S, block: Range<usize>, canvas: &[f32], to: &mut [f32]) {
        let x = self.kernel.x;
        for (index, tile) in block.enumerate() {
            let points = Even::new(index * tile_size(x), 6, x.stride());
            sandwich::<S, 6, 6, false>(
                simd,
                &INPUT,
                (canvas, &pixels(x, tile, 1)),
                (to, &points),
                x.stride(),
            );
        }
    }

    #[inline(always)]
    fn forward_lanes<S: Simd>(&self, simd: S, [canvas, packed]: [&[f32]; 2], [out, room]: [&mut [f32]; 2]) {
        let (Kernel { x, y, .. }, level) = (self.kernel, simd.level());
        let (inputs, outputs) = room.split_at_mut(self.block() * tile_size(x));
        for block in chunks(0..tiles(x), self.block()) {
            self.transform_input(simd, block.clone(), canvas, inputs);
            self.products(level, false, block.len(), [inputs, packed], outputs);
            for (index, tile) in block.enumerate() {
                let points = Even::new(index * tile_size(y), 6, y.stride());
                sandwich::<S, 4, 6, true>(
                    simd,
                    &OUTPUT,
                    (outputs, &points),
                    (out, &pixels(y, tile, 0)),
                    y.stride(),
                );
            }
        }
    }

    /// Each step of the forward pass is linear, and this is their transposes.
    #[inline(always)]
    fn backward_lanes<S: Simd>(
        &self,
        simd: S,
        [canvas, flipped, by_y]: [&[f32]; 3],
        [by_packed, by_input, room]: [&mut [f32]; 3],
    ) {
        let (Kernel { x, y, .. }, level) = (self.kernel, simd.level());
        let (inputs, outputs) = room.split_at_mut(self.block() * tile_size(x));
        for block in chunks(0..tiles(x), self.block()) {
            self.transform_input(simd, block.clone(), canvas, inputs);
            for (index, tile) in block.clone().enumerate() {
                let points = Even::new(index * tile_size(y), 6, y.stride());
                sandwich::<S, 6, 4, false>(
                    simd,
                    &const { transposed(OUTPUT) },
                    (by_y, &pixels(y, tile, 0)),
                    (outputs, &points),
                    y.stride(),
                );
            }
            for (panel, columns) in panels(POINTS * x.channels(), y.stride()) {
                for (point, by) in by_packed[panel].chunks_exact_mut(x.channels() * columns.len()).enumerate()
                {
                    let left = Matrix::strided(
                        &inputs[point * x.stride()..],
                        [block.len(), x.channels()],
                        tile_size(x),
                    );
                    let right =
                        Panel { data: &outputs[point * y.stride() + columns.start..], stride: tile_size(y) };
                    multiply(
                        level,
                        left.transposed(),
                        right,
                        columns.len(),
                        Start::Output,
                        by,
                        columns.len(),
                    );
                }
            }
            self.products(level, true, block.len(), [outputs, flipped], inputs);
            for (index, tile) in block.enumerate() {
                let points = Even::new(index * tile_size(x), 6, x.stride());
                sandwich::<S, 6, 6, true>(
                    simd,
                    &const { transposed(INPUT) },
                    (inputs, &points),
                    (by_input, &pixels(x, tile, 1)),
                    x.stride(),
                );
            }
        }
    }

    /// For each panel: where its taps lie in the packed kernel, where its points lie, and the numbers at each.
    fn kernel_parts(&self, flipped: bool) -> impl Iterator<Item = (Even, Even, usize)> {
        let [down, across] = self.kernel.axes(flipped);
        panels(down.channels(), across.stride()).map(move |(panel, _)| {
            let taps = Even::new(9 * panel.start, 3, panel.len());
            // The flipped kernel's taps are backwards.
            let backwards =
                Even { first: taps.first + 8 * taps.steps[1], steps: taps.steps.map(|step| -step) };
            (
                if flipped { backwards } else { taps },
                Even::new(POINTS * panel.start, 6, panel.len()),
                panel.len(),
            )
        })
    }
}

impl Method for Winograd {
    fn window(&self) -> &Window {
        &self.window
    }

    fn room(&self) -> usize {
        self.block() * (tile_size(self.kernel.x) + tile_size(self.kernel.y))
    }

    fn packed(&self) -> [usize; 2] {
        [false, true].map(|flipped| self.kernel.size(flipped) / 9 * POINTS)
    }

    fn pack(&self, weights: &[f32], flipped: bool, packed: &mut [f32]) {
        let mut plain = vec![0.; self.kernel.size(flipped)];
        self.kernel.each_weight(flipped, |from, to| plain[to] = weights[from]);
        for (taps, points, width) in self.kernel_parts(flipped) {
            dispatch!(Level::new(), simd => sandwich::<_, 6, 3, false>(simd, &KERNEL, (&plain, &taps), (packed, &points), width));
        }
    }

    fn unpack(&self, by_packed: &[f32], by_weights: &mut [f32]) {
        let mut plain = vec![0.; self.kernel.size(false)];
        for (taps, points, width) in self.kernel_parts(false) {
            dispatch!(Level::new(), simd => {
                sandwich::<_, 3, 6, false>(simd, &const { transposed(KERNEL) }, (by_packed, &points), (&mut plain, &taps), width)
            });
        }
        self.kernel.each_weight(false, |to, from| by_weights[to] = plain[from]);
    }

    fn forward(&self, level: Level, given: [&[f32]; 2], changed: [&mut [f32]; 2]) {
        dispatch!(level, simd => self.forward_lanes(simd, given, changed));
    }

    fn backward(&self, level: Level, given: [&[f32]; 3], changed: [&mut [f32]; 3]) {
        dispatch!(level, simd => self.backward_lanes(simd, given, changed));
    }
}
