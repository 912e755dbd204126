//! Layers that only move numbers: permutations, reshaping, squeezing and padding.

use unsee_kernels::{Graph, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::flow::chain::{LogNormal, Negative};
use crate::flow::extent::Extent;
use crate::flow::layer::{Layer, Pass};

pub(in crate::flow) struct Rearrangement {
    latent: Extent,
    /// Where each number comes from, in the row followed by `padding` standard normal numbers.
    sources: Vec<usize>,
    padding: usize,
}

impl Rearrangement {
    /// `source` gives the cell of `data` that each cell of `latent` comes from. One outside it is padding.
    fn new(data: Extent, latent: Extent, source: impl Fn([usize; 3]) -> [usize; 3]) -> Self {
        let mut padding = data.size()..;
        let sources = latent.cells().filter_map(|cell| data.index(source(cell)).or_else(|| padding.next()));
        Self { latent, sources: sources.collect(), padding: latent.size() - data.size() }
    }

    pub fn reshape(latent: Extent) -> Self {
        Self::new(latent, latent, |cell| cell)
    }

    /// Channel `i` comes from channel `order[i]`.
    pub fn permute(data: Extent, order: &[usize]) -> Self {
        Self::new(data, data, |[row, column, channel]| [row, column, order[channel]])
    }

    /// A permutation that looks random, and follows from `seed`. Stored models depend on which it is.
    pub fn shuffle(data: Extent, seed: usize) -> Self {
        let mut order: Vec<_> = (0..data.channels).collect();
        order.sort_by_cached_key(|&channel| xxh3_64_with_seed(&(channel as u64).to_le_bytes(), seed as u64));
        Self::permute(data, &order)
    }

    pub fn squeeze(data: Extent) -> Self {
        let latent = Extent { height: data.height / 2, width: data.width / 2, channels: 4 * data.channels };
        Self::new(data, latent, |[row, column, channel]| {
            [2 * row + channel / 2 % 2, 2 * column + channel % 2, channel / 4]
        })
    }

    pub fn unsqueeze(data: Extent) -> Self {
        let latent = Extent { height: 2 * data.height, width: 2 * data.width, channels: data.channels / 4 };
        Self::new(data, latent, |[row, column, channel]| {
            [row / 2, column / 2, 4 * channel + 2 * (row % 2) + column % 2]
        })
    }

    /// Makes both sides even.
    pub fn pad(data: Extent) -> Self {
        let [height, width] = [data.height, data.width].map(|side| side.next_multiple_of(2));
        Self::new(data, Extent { height, width, ..data }, |cell| cell)
    }
}

impl Layer for Rearrangement {
    fn latent(&self, _: Extent) -> Extent {
        self.latent
    }

    fn draws(&self) -> usize {
        self.padding
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, _: Value) -> Value {
        let padding = pass.draw(self.padding);
        if self.padding > 0 {
            let [log_densities] = pass.graph.map(LogNormal, [padding]);
            let [terms] = pass.graph.map(Negative, [log_densities]);
            pass.add_term(terms);
        }
        let all = pass.graph.concat(&[x, padding]);
        pass.graph.select(all, &self.sources)
    }

    fn digest(&self, _: &mut Graph, context: Value) -> Value {
        context.part(0..0)
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        let mut inverse: Vec<_> = (0..self.sources.len()).collect();
        inverse.sort_by_key(|&cell| self.sources[cell]);
        pass.graph.select(latent, &inverse[..inverse.len() - self.padding])
    }
}
