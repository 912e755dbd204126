//! Running a graph on the CPU, one tile of rows at a time.
//!
//! A tile is feature-major: each number that the graph computes has one [`Line`], which holds it for all
//! of the tile's rows. Every row therefore meets the same instructions, whatever rows are beside it.

mod columns;
mod matmul;
mod matrix;
mod run;
mod tile;
mod transpose;

pub use columns::{RUN, columns_of_rows, rows_from_columns};
pub(crate) use matmul::{BLOCK_ROWS, Panel, Start, WIDEST, multiply};
pub(crate) use matrix::{Matrix, Table};
pub(crate) use run::{Fused, with_scratch};
pub(crate) use tile::{Aligned, Backward, CACHED, Forward, Line, TILE, chunks, load, prefetch, vectors};
pub(crate) use transpose::{read_rows, transpose, write_rows};
