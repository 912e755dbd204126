//! The matrix product behind dense layers and convolutions.
//!
//! Its right factor is already laid out as a GEMM library would pack it, so this packs nothing. Each result
//! is one chain of multiply-adds in a fixed order, which keeps a row's bits independent of its neighbours.

use fearless_simd::{Level, Simd, dispatch};

use super::matrix::{Axis, Matrix};
use super::{Line, TILE};
use crate::real::Lanes;
use crate::{Formula, HardSwish};

/// The rows of a block of results that stays in registers.
pub(crate) const BLOCK_ROWS: usize = 6;
/// The most numbers in a SIMD vector.
pub(crate) const WIDEST: usize = 16;

/// A right factor. Its rows lie `stride` apart, which is a multiple of [`WIDEST`].
#[derive(Clone, Copy)]
pub(crate) struct Panel<'a> {
    pub data: &'a [f32],
    pub stride: usize,
}

impl<'a> Panel<'a> {
    pub fn of(lines: &'a [Line]) -> Self {
        Self { data: bytemuck::cast_slice(lines), stride: TILE }
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    /// One number for each row. The product must be a whole number of vectors wide.
    Bias(&'a [f32]),
    /// As `Bias`, and hard swish is applied to the sum.
    BiasThenActivate(&'a [f32]),
    /// What the output holds already.
    Output,
}

/// Sets `out` to `start + left × right`, in the first `columns` columns. Rows of `out` lie `stride` apart.
pub(crate) fn multiply<A: Axis>(
    level: Level,
    left: Matrix<A>,
    right: Panel,
    columns: usize,
    start: Start,
    out: &mut [f32],
    stride: usize,
) {
    let (terms, reach) = (left.shape()[1], columns.next_multiple_of(WIDEST));
    assert!(terms == 0 || (terms - 1) * right.stride + reach <= right.data.len());
    let mut product = Product { left, right, columns, start, out, stride };
    if terms == 0 {
        product.only_start();
    } else {
        dispatch!(level, simd => product.compute(simd));
    }
}

struct Product<'a, A> {
    left: Matrix<'a, A>,
    right: Panel<'a>,
    columns: usize,
    start: Start<'a>,
    out: &'a mut [f32],
    stride: usize,
}

impl<A: Axis> Product<'_, A> {
    /// The result where there are no terms. Sums that have some never need a place in memory.
    fn only_start(&mut self) {
        for row in 0..self.left.shape()[0] {
            let value = match self.start {
                Start::Bias(bias) => bias[row],
                Start::BiasThenActivate(bias) => HardSwish.eval([f64::from(bias[row])])[0] as f32,
                Start::Output => return,
            };
            self.out[row * self.stride..][..self.columns].fill(value);
        }
    }

    #[inline(always)]
    fn compute<S: Simd>(&mut self, simd: S) {
        let rows = self.left.shape()[0];
        for row in (0..rows).step_by(BLOCK_ROWS) {
            self.left.prefetch(row + 2 * BLOCK_ROWS..row + 3 * BLOCK_ROWS);
            match rows - row {
                ..=2 => self.strip::<S, 2>(simd, row),
                3..=4 => self.strip::<S, 4>(simd, row),
                _ => self.strip::<S, BLOCK_ROWS>(simd, row),
            }
        }
    }

    #[inline(always)]
    fn strip<S: Simd, const ROWS: usize>(&mut self, simd: S, row: usize) {
        // Blocks over two vectors wide need 32 registers.
        let many_registers = const { Lanes::<S>::COUNT == 16 || cfg!(target_arch = "aarch64") };
        let mut column = 0;
        while column < self.columns {
            column += match (self.columns - column).div_ceil(Lanes::<S>::COUNT) {
                1 => self.block::<S, ROWS, 1>(simd, row, column),
                3 if many_registers => self.block::<S, ROWS, 3>(simd, row, column),
                4.. if many_registers => self.block::<S, ROWS, 4>(simd, row, column),
                _ => self.block::<S, ROWS, 2>(simd, row, column),
            };
        }
    }

    /// Computes the block that starts here, and returns its width. Short loops of constant length unroll,
    /// which keeps the sums in registers.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, unsafe_code)]
    fn block<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (lanes, [rows, terms]) = (Lanes::<S>::COUNT, self.left.shape());
        let (width, stride) = (VECTORS * lanes, self.stride);
        assert!(column + width <= self.columns.next_multiple_of(WIDEST) && terms > 0);
        let (mut sums, mut starts) = ([[Lanes::splat(simd, 0.); VECTORS]; ROWS], [&[][..]; ROWS]);
        for r in 0..ROWS {
            // A block that overhangs the matrix repeats the last row.
            let row = (row + r).min(rows - 1);
            starts[r] = self.left.row(row);
            if let Start::Bias(bias) | Start::BiasThenActivate(bias) = self.start {
                sums[r] = [Lanes::splat(simd, bias[row]); VECTORS];
            }
        }
        for k in 0..terms {
            let first = k * self.right.stride + column;
            // SAFETY: `multiply` checked that the panel has `terms` rows, and the columns are checked above.
            let (right, offset) =
                (unsafe { self.right.data.get_unchecked(first..first + width) }, self.left.column(k));
            for r in 0..ROWS {
                // SAFETY: a matrix holds every element within its shape.
                let factor = Lanes::splat(simd, unsafe { *starts[r].get_unchecked(offset) });
                for (v, sum) in sums[r].iter_mut().enumerate() {
                    *sum = factor.mul_add(Lanes::load(simd, right, v * lanes), *sum);
                }
            }
        }
        macro_rules! finish {
            (|$sum:ident, $out:ident, $at:ident| $store:expr) => {
                for r in 0..ROWS {
                    if r + 1 < ROWS || row + r < rows {
                        let $out = &mut self.out[(row + r) * stride + column..][..width];
                        for v in 0..VECTORS {
                            let ($sum, $at) = (sums[r][v], v * lanes);
                            $store;
                        }
                    }
                }
            };
        }
        match self.start {
            Start::Bias(_) => finish!(|sum, out, at| sum.store(out, at)),
            Start::BiasThenActivate(_) => finish!(|sum, out, at| HardSwish.eval([sum])[0].store(out, at)),
            Start::Output if column + width <= self.columns => finish!(|sum, out, at| sum.add_to(out, at)),
            Start::Output => {
                let mut spilled = [Line::ZERO; ROWS];
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v].store(&mut spilled[r], v * lanes);
                    }
                }
                for (row, sums) in (row..rows).zip(&spilled) {
                    let out = &mut self.out[row * stride..][column..self.columns];
                    out.iter_mut().zip(sums.iter()).for_each(|(cell, sum)| *cell += sum);
                }
            }
        }
        width
    }
}
