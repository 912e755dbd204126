//! Matrices that are views of other numbers.

use std::ops::{Deref, Range};

use super::{CACHED, prefetch};

/// Where the rows, or the columns, of a matrix lie.
pub(crate) trait Axis: Copy {
    fn count(self) -> usize;

    fn offset(self, index: usize) -> usize;
}

#[derive(Clone, Copy)]
pub(crate) struct Even {
    count: usize,
    stride: usize,
}

impl Axis for Even {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn offset(self, index: usize) -> usize {
        index * self.stride
    }
}

/// Any offsets.
pub(crate) struct Table {
    offsets: Vec<usize>,
    greatest: usize,
}

impl FromIterator<usize> for Table {
    fn from_iter<I: IntoIterator<Item = usize>>(offsets: I) -> Self {
        let offsets = Vec::from_iter(offsets);
        Self { greatest: offsets.iter().copied().max().unwrap_or(0), offsets }
    }
}

impl Deref for Table {
    type Target = [usize];

    #[inline(always)]
    fn deref(&self) -> &[usize] {
        &self.offsets
    }
}

impl Axis for &[usize] {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn offset(self, index: usize) -> usize {
        self[index]
    }
}

/// An element lies at its row's offset plus its column's, and that is always within `data`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, A = Even> {
    data: &'a [f32],
    axes: [A; 2],
    /// Whether its rows are unbroken, and worth loading ahead of their use.
    is_streamed: bool,
}

impl<'a> Matrix<'a> {
    /// The matrix that is stored by rows at the start of `data`.
    pub fn new(data: &'a [f32], rows: usize, columns: usize) -> Self {
        Self::strided(data, [rows, columns], columns)
    }

    /// As `new`, with rows that lie `stride` apart.
    pub fn strided(data: &'a [f32], [rows, columns]: [usize; 2], stride: usize) -> Self {
        let axes = [Even { count: rows, stride }, Even { count: columns, stride: 1 }];
        Self {
            data: &data[..rows.checked_sub(1).map_or(0, |last| last * stride + columns)],
            axes,
            is_streamed: false,
        }
    }

    /// As `new`, for a matrix at `offset` among all of a network's weights, which may not fit in cache.
    pub fn among(weights: &'a [f32], offset: usize, rows: usize, columns: usize) -> Self {
        Self { is_streamed: weights.len() > CACHED, ..Self::new(&weights[offset..], rows, columns) }
    }

    /// Some of its rows and columns.
    pub fn part(self, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        let [down, across] = self.axes;
        assert!(rows.end <= down.count && columns.end <= across.count);
        let first = (down.offset(rows.start) + across.offset(columns.start)).min(self.data.len());
        let axes = [Even { count: rows.len(), ..down }, Even { count: columns.len(), ..across }];
        Self { data: &self.data[first..], axes, ..self }
    }
}

impl<'a> Matrix<'a, &'a [usize]> {
    /// The matrix with these offsets. Its rows may overlap, as the patches of an image do.
    pub fn indexed(data: &'a [f32], rows: &'a Table, columns: &'a Table) -> Self {
        assert!(rows.greatest + columns.greatest < data.len());
        Self { data, axes: [&**rows, &**columns], is_streamed: false }
    }

    /// Some of its columns.
    pub fn columns(self, columns: Range<usize>) -> Self {
        Self { axes: [self.axes[0], &self.axes[1][columns]], ..self }
    }
}

impl<'a, A: Axis> Matrix<'a, A> {
    pub fn transposed(mut self) -> Self {
        self.axes.reverse();
        Self { is_streamed: false, ..self }
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        [self.axes[0].count(), self.axes[1].count()]
    }

    /// The data from the start of a row on.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [f32] {
        &self.data[self.axes[0].offset(index)..]
    }

    /// Starts loading these rows, which may lie beyond this part of a larger matrix.
    #[inline(always)]
    pub fn prefetch(&self, rows: Range<usize>) {
        for row in rows.take_while(|_| self.is_streamed) {
            let first = self.axes[0].offset(row);
            prefetch(self.data, first..first + self.axes[1].count());
        }
    }

    /// Where a column lies within any row.
    #[inline(always)]
    pub fn column(&self, index: usize) -> usize {
        self.axes[1].offset(index)
    }
}
