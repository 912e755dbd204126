//! How the numbers of a row are arranged.

use std::fmt::{self, Display, Formatter};

use unsee_kernels::{Graph, Value};

/// A row as an image, stored as `height × width × channels`. A plain vector has one pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Extent {
    pub fn vector(channels: usize) -> Self {
        Self { height: 1, width: 1, channels }
    }

    pub fn with(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    pub fn size(self) -> usize {
        self.pixels() * self.channels
    }

    /// The row, column and channel of each number.
    pub fn cells(self) -> impl Iterator<Item = [usize; 3]> {
        let Self { width, channels, .. } = self;
        (0..self.size()).map(move |cell| [cell / channels / width, cell / channels % width, cell % channels])
    }

    /// Where a number lies, if it is within the image.
    pub fn index(self, [row, column, channel]: [usize; 3]) -> Option<usize> {
        (row < self.height && column < self.width)
            .then(|| (row * self.width + column) * self.channels + channel)
    }

    /// These channels of each pixel of `x`.
    pub fn pick(self, graph: &mut Graph, x: Value, channels: impl IntoIterator<Item = usize>) -> Value {
        let channels: Vec<_> = channels.into_iter().collect();
        let firsts = (0..x.width()).step_by(self.channels);
        let indices: Vec<_> = firsts.flat_map(|first| channels.iter().map(move |own| first + own)).collect();
        graph.select(x, &indices)
    }

    /// The first `channels` of each pixel, and the rest.
    pub fn split(self, graph: &mut Graph, x: Value, channels: usize) -> (Value, Value) {
        if x.width() == self.channels || channels.is_multiple_of(self.channels) {
            return x.split(x.width() / self.channels * channels);
        }
        (self.pick(graph, x, 0..channels), self.pick(graph, x, channels..self.channels))
    }

    /// The channels of the parts, one after the other in each pixel.
    pub fn join(self, graph: &mut Graph, parts: &[Value]) -> Value {
        graph.interleave(parts, self.pixels())
    }

    /// `x` if it is an image already, or else that vector at each pixel.
    pub fn spread(self, graph: &mut Graph, x: Value) -> Value {
        if x.width() == self.size() { x } else { graph.concat(&vec![x; self.pixels()]) }
    }

    /// The 3×3 pixels around each pixel as its channels, with zeros beyond the edge.
    pub fn surroundings(self, graph: &mut Graph, x: Value) -> Value {
        let zero = graph.constant(&[0.]);
        let x = graph.concat(&[x, zero]);
        let sources = self.with(9 * self.channels).cells().map(|[row, column, channel]| {
            let (tap, channel) = (channel / self.channels, channel % self.channels);
            let [row, column] = [row + tap / 3, column + tap % 3].map(|at| at.wrapping_sub(1));
            self.index([row, column, channel]).unwrap_or(self.size())
        });
        graph.select(x, &sources.collect::<Vec<_>>())
    }

    /// `work` on the pixels of two images, one at a time.
    pub fn each_pixel(
        self,
        graph: &mut Graph,
        images: [Value; 2],
        work: impl Fn(&mut Graph, [Value; 2]) -> Value,
    ) -> Value {
        let pixels = self.pixels();
        let results = (0..pixels).map(|pixel| {
            work(graph, images.map(|x| x.part(pixel * x.width() / pixels..(pixel + 1) * x.width() / pixels)))
        });
        let results: Vec<_> = results.collect();
        graph.concat(&results)
    }
}

impl Display for Extent {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match *self {
            Self { height: 1, width: 1, channels } => write!(out, "{channels} columns"),
            Self { height, width, channels } => write!(out, "a {height}×{width}×{channels} image"),
        }
    }
}
