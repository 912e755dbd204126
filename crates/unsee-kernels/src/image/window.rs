//! Images on a canvas of zeros, as a matrix of their patches.

use super::{Conv, Image};
use crate::fused::{Matrix, Table, WIDEST};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    group: usize,
    canvas: [usize; 2],
    channels: usize,
    /// Of a patch.
    side: usize,
    /// Where the pixels go, and where patches start.
    placed: Grid,
    read: Grid,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Grid {
    count: [usize; 2],
    step: usize,
    first: usize,
}

impl Layout {
    /// Of a convolution's input, and of the gradient by its output, whose pixels are spread out by its stride.
    pub fn both(x: Image, Conv { side, stride, padding: [before, after], .. }: Conv, y: Image) -> [Self; 2] {
        let grid = |image: Image, step, first| Grid { count: [image.shape[0], image.shape[1]], step, first };
        let layout = |border: usize, channels, placed, read| Self {
            group: x.group,
            canvas: [x.shape[0] + border, x.shape[1] + border],
            channels,
            side,
            placed,
            read,
        };
        [
            layout(before + after, x.channels(), grid(x, 1, before), grid(y, stride, 0)),
            layout(side - 1, y.channels(), grid(y, stride, side - 1 - before), grid(x, 1, 0)),
        ]
    }
}

pub(super) struct Window {
    /// The numbers on the canvas.
    pub size: usize,
    /// Where each pixel of each image goes.
    pub insides: Vec<usize>,
    /// The other pixels of the canvas.
    blanks: Vec<usize>,
    stride: usize,
    corners: Table,
    /// Where each channel of each pixel of a patch lies, from its corner.
    taps: Table,
}

impl Window {
    pub fn new(Layout { group, canvas: [height, width], channels, side, placed, read }: Layout) -> Self {
        let stride = channels.next_multiple_of(WIDEST);
        let at = move |row: usize, column: usize| (row * width + column) * stride;
        let offsets = |Grid { count: [down, across], step, first }| {
            (0..group * down * across).map(move |pixel| {
                let (member, row, column) = (pixel / (down * across), pixel / across % down, pixel % across);
                at(member * height + first + row * step, first + column * step)
            })
        };
        let (size, insides): (_, Vec<_>) = (at(group * height, 0), offsets(placed).collect());
        let blanks =
            (0..size).step_by(stride).filter(|pixel| insides.binary_search(pixel).is_err()).collect();
        let taps =
            (0..side * side * channels).map(|k| at(k / channels / side, k / channels % side) + k % channels);
        Self { size, insides, blanks, stride, corners: offsets(read).collect(), taps: taps.collect() }
    }

    /// The numbers in a patch.
    pub fn patch(&self) -> usize {
        self.taps.len()
    }

    pub fn clear_blanks(&self, canvas: &mut [f32]) {
        self.blanks.iter().for_each(|&pixel| canvas[pixel..][..self.stride].fill(0.));
    }

    /// A row for each patch.
    pub fn patches<'a>(&'a self, canvas: &'a [f32]) -> Matrix<'a, &'a [usize]> {
        Matrix::indexed(canvas, &self.corners, &self.taps)
    }
}
