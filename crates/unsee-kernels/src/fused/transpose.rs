//! Between rows, as tensors hold them, and the lines of a tile.

use fearless_simd::{Level, Simd, dispatch};

use super::{Line, TILE, WIDEST, vectors};
use crate::real::Lanes;

/// Turns rows into a line for each column. A short tile is filled up with its last row, which is as safe to
/// compute on as the real ones.
pub(crate) fn read_rows(level: Level, rows: &[f32], lines: &mut [Line]) {
    read_strip(level, rows, lines.len(), lines);
}

/// The inverse of [`read_rows`].
pub(crate) fn write_rows(level: Level, lines: &[Line], rows: &mut [f32]) {
    write_strip(level, lines, rows, lines.len());
}

/// As [`read_rows`], of the first columns of rows that start `stride` apart.
pub(super) fn read_strip(level: Level, rows: &[f32], stride: usize, lines: &mut [Line]) {
    if lines.len() >= WIDEST {
        return dispatch!(level, simd => read_squares(simd, rows, stride, lines));
    }
    let count = rows.len().div_ceil(stride);
    for (column, line) in lines.iter_mut().enumerate() {
        line.iter_mut().zip(rows.chunks(stride)).for_each(|(cell, row)| *cell = row[column]);
        line[count..].fill(rows[(count - 1) * stride + column]);
    }
}

/// The inverse of [`read_strip`].
pub(super) fn write_strip(level: Level, lines: &[Line], rows: &mut [f32], stride: usize) {
    if lines.len() >= WIDEST {
        return dispatch!(level, simd => write_squares(simd, lines, rows, stride));
    }
    for (index, row) in rows.chunks_mut(stride).enumerate() {
        row.iter_mut().zip(lines).for_each(|(cell, line)| *cell = line[index]);
    }
}

/// Turns up to [`TILE`] lines of features into a line for each row. Later columns hold no meaning.
pub(crate) fn transpose(level: Level, features: &[Line], rows: &mut [Line; TILE]) {
    dispatch!(level, simd => write_squares(simd, features, bytemuck::cast_slice_mut(rows), TILE));
}

/// The first columns of squares that cover `width` columns. The last overlaps, where it would not fit.
#[inline(always)]
fn squares<S: Simd>(width: usize) -> impl Iterator<Item = usize> {
    (0..width)
        .step_by(Lanes::<S>::COUNT)
        .map(move |column| column.min(width.saturating_sub(Lanes::<S>::COUNT)))
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn read_squares<S: Simd>(simd: S, rows: &[f32], stride: usize, lines: &mut [Line]) {
    let last = rows.len().div_ceil(stride) - 1;
    for column in squares::<S>(lines.len()) {
        for row in vectors::<S>() {
            let mut square = [Lanes::splat(simd, 0.); WIDEST];
            for i in 0..Lanes::<S>::COUNT {
                square[i] = Lanes::load(simd, rows, (row + i).min(last) * stride + column);
            }
            turn(&mut square);
            for i in 0..Lanes::<S>::COUNT {
                square[i].store(&mut lines[column + i], row);
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn write_squares<S: Simd>(simd: S, lines: &[Line], rows: &mut [f32], stride: usize) {
    let count = rows.len().div_ceil(stride);
    for column in squares::<S>(lines.len()) {
        for row in vectors::<S>().take_while(|&row| row < count) {
            let mut square = [Lanes::splat(simd, 0.); WIDEST];
            for i in 0..Lanes::<S>::COUNT {
                square[i] = Lanes::load(simd, &lines[(column + i).min(lines.len() - 1)], row);
            }
            turn(&mut square);
            for i in 0..Lanes::<S>::COUNT {
                if row + i < count {
                    square[i].store(rows, (row + i) * stride + column);
                }
            }
        }
    }
}

/// Transposes a square of vectors by as many perfect shuffles as its side has bits.
#[inline(always)]
fn turn<S: Simd>(square: &mut [Lanes<S>; WIDEST]) {
    let side = Lanes::<S>::COUNT;
    for _ in 0..side.ilog2() {
        let before = *square;
        for i in 0..side / 2 {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + side / 2]);
        }
    }
}
