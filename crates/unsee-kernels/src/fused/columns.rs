//! Between the rows that networks take, and the columns that tables have.
//!
//! A run of a column is handed over while it is in cache. A closure that is marked `#[inline(always)]` is compiled for the
//! processor's widest vectors.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::transpose::{read_strip, write_strip};
use super::{Line, TILE, chunks};

/// The most rows in a run.
pub const RUN: usize = TILE;
/// Columns that are turned together. Few are read at once, so the processor can fetch ahead in each.
const STRIP: usize = 16;

/// The rows and the columns of each block.
fn blocks(rows: usize, width: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
    chunks(0..width, STRIP).flat_map(move |strip| chunks(0..rows, RUN).map(move |run| [run, strip.clone()]))
}

/// A matrix by rows, for which `fill` is given a column and a run of rows at a time.
pub fn rows_from_columns(
    (rows, width): (usize, usize),
    mut fill: impl FnMut(usize, Range<usize>, &mut [f32]),
) -> Vec<f32> {
    let (level, mut numbers, mut lines) = (Level::new(), vec![0.; rows * width], [Line::ZERO; STRIP]);
    for [run, strip] in blocks(rows, width) {
        dispatch!(level, _ => for (column, line) in strip.clone().zip(&mut lines) {
            fill(column, run.clone(), &mut line[..run.len()]);
        });
        let block = &mut numbers[run.start * width + strip.start..run.end * width];
        write_strip(level, &lines[..strip.len()], block, width);
    }
    numbers
}

/// Hands `take` each column of a matrix by rows, a run of rows at a time.
pub fn columns_of_rows(numbers: &[f32], width: usize, mut take: impl FnMut(usize, Range<usize>, &[f32])) {
    let (level, mut lines) = (Level::new(), [Line::ZERO; STRIP]);
    for [run, strip] in blocks(numbers.len() / width.max(1), width) {
        let block = &numbers[run.start * width + strip.start..run.end * width];
        read_strip(level, block, width, &mut lines[..strip.len()]);
        dispatch!(level, _ => for (column, line) in strip.clone().zip(&lines) {
            take(column, run.clone(), &line[..run.len()]);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_reaches_its_place_in_any_shape() {
        for (rows, width) in
            [0, 1, 17, 64, 130].into_iter().flat_map(|rows| [0, 1, 15, 16, 37].map(|w| (rows, w)))
        {
            let place = |row: usize, column: usize| (row * width + column) as f32;
            let numbers = rows_from_columns((rows, width), |column, run, cells| {
                run.zip(cells).for_each(|(row, cell)| *cell = place(row, column));
            });
            assert!(numbers.iter().copied().eq((0..rows * width).map(|place| place as f32)));
            let mut seen = 0;
            columns_of_rows(&numbers, width, |column, run, cells| {
                assert!(run.map(|row| place(row, column)).eq(cells.iter().copied()));
                seen += cells.len();
            });
            assert_eq!(seen, rows * width);
        }
    }
}
