//! Sharing the tiles of a batch between threads.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Mutex;

use candle_core::{Result, Tensor};
use fearless_simd::Level;
use rayon::prelude::*;

use super::{Backward, Forward, Line, TILE, read_rows, write_rows};
use crate::gpu::{Plan, View};
use crate::image::Trace;
use crate::network::{Gradients, Kernel, Upstream};
use crate::{Graph, Value, lowered, portable};

/// A batch's gradient is summed in at most this many shards. They depend on sizes alone, so
/// the sum has the same bits on any number of threads.
const SHARDS: usize = 16;
/// A gradient of more weights than this is too costly to clear and sum for each tile of a large batch.
const MANY_WEIGHTS: usize = 150_000;
/// Weights that one task sums over the shards.
const SUM_CHUNK: usize = 8192;

thread_local! {
    /// Memory for a tile's values, then their gradients. A thread that waits for a convolution may take up
    /// another tile, and so need a second.
    static SCRATCH: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// A graph that runs on matrices stored by rows.
pub(crate) struct Fused {
    graph: Graph,
    output: Value,
    /// Gradient buffers, kept from one step to the next.
    shards: Mutex<Vec<Vec<f32>>>,
}

impl Kernel for Fused {
    fn sizes(&self) -> [usize; 3] {
        [self.graph.weights, self.graph.input_width, self.output.width()]
    }

    fn forward(&self, level: Level, weights: &[f32], input: &[f32]) -> Vec<f32> {
        let ([_, inputs, outputs], weights) = (self.sizes(), &self.masked(weights));
        let mut output = vec![0.; input.len() / inputs * outputs];
        input.par_chunks(TILE * inputs).zip(output.par_chunks_mut(TILE * outputs)).for_each(
            |(input, output)| {
                with_scratch(self.graph.places, |values| {
                    self.forward_tile(level, weights, input, values, output, false);
                });
            },
        );
        output
    }

    fn backward(&self, level: Level, weights: &[f32], input: &[f32], upstream: Upstream) -> Gradients {
        let ([_, inputs, outputs], weights) = (self.sizes(), &*self.masked(weights));
        let rows = input.len() / inputs;
        let least_rows = if weights.len() > MANY_WEIGHTS && rows > 2 * TILE { 2 * TILE } else { TILE };
        let shard_rows = rows.div_ceil(SHARDS).max(least_rows).next_multiple_of(TILE);
        let (mut output, mut by_input) = (vec![0.; rows * outputs], vec![0.; input.len()]);
        let mut shards = self.shards.lock().map(|mut kept| std::mem::take(&mut *kept)).unwrap_or_default();
        shards.resize(rows.div_ceil(shard_rows), Vec::new());

        let parts =
            output.par_chunks_mut(shard_rows * outputs).zip(by_input.par_chunks_mut(shard_rows * inputs));
        parts.zip(&mut shards).enumerate().for_each(|(shard, ((output, by_input), by_weights))| {
            by_weights.clear();
            by_weights.resize(weights.len(), 0.);
            let tiles = output.chunks_mut(TILE * outputs).zip(by_input.chunks_mut(TILE * inputs));
            for (first, (output, by_input)) in (shard * shard_rows..).step_by(TILE).zip(tiles) {
                with_scratch(2 * self.graph.places, |lines| {
                    let (values, by_values) = lines.split_at_mut(self.graph.places);
                    let (rows, input) = (output.len() / outputs, &input[first * inputs..][..by_input.len()]);
                    let traces = self.forward_tile(level, weights, input, values, output, true);
                    self.seed_gradient(level, upstream, first, rows, by_values);
                    let wants_input = matches!(upstream, Upstream::Each(_));
                    let mut pass =
                        Backward { level, rows, weights, values, traces, by_weights, by_values, wants_input };
                    self.graph.ops.iter().rev().for_each(|op| op.backward(&mut pass));
                    if wants_input {
                        write_rows(level, &by_values[..inputs], by_input);
                    }
                });
            }
        });

        let mut by_weights = sum_in_order(&mut shards, weights.len());
        self.graph.hide(&mut by_weights);
        if let Ok(mut kept) = self.shards.lock() {
            *kept = shards;
        }
        Gradients { output, by_weights, by_input }
    }

    fn portable(&self, weights: &Tensor, input: &Tensor) -> Result<Tensor> {
        portable::run(&self.graph, self.output, weights, input)
    }

    fn lower(&self, plan: &mut Plan, rows: [View; 2]) {
        lowered::lower(&self.graph, self.output, plan, rows);
    }
}

impl Fused {
    pub fn new(graph: Graph, output: Value) -> Self {
        assert!(graph.input_width > 0 && output.width() > 0, "a network needs an input and an output");
        Self { graph, output, shards: Mutex::default() }
    }

    fn masked<'a>(&self, weights: &'a [f32]) -> Cow<'a, [f32]> {
        let mut weights = Cow::from(weights);
        if !self.graph.masks.is_empty() {
            self.graph.hide(weights.to_mut());
        }
        weights
    }

    fn forward_tile(
        &self,
        level: Level,
        weights: &[f32],
        input: &[f32],
        values: &mut [Line],
        output: &mut [f32],
        backward_follows: bool,
    ) -> Vec<Trace> {
        read_rows(level, input, &mut values[..self.graph.input_width]);
        let rows = input.len() / self.graph.input_width;
        let mut pass = Forward { level, rows, weights, values, traces: Vec::new(), backward_follows };
        self.graph.ops.iter().for_each(|op| op.forward(&mut pass));
        write_rows(level, &pass.values[self.output.places()], output);
        pass.traces
    }

    /// Starts the backward pass of the tile with `rows` rows from row `first`.
    fn seed_gradient(
        &self,
        level: Level,
        upstream: Upstream,
        first: usize,
        rows: usize,
        by_values: &mut [Line],
    ) {
        bytemuck::fill_zeroes(by_values);
        let by_output = &mut by_values[self.output.places()];
        match upstream {
            Upstream::Each(all) => {
                read_rows(level, &all[first * by_output.len()..][..rows * by_output.len()], by_output)
            }
            Upstream::Uniform(each) => by_output.iter_mut().for_each(|line| line[..rows].fill(each)),
        }
        by_output.iter_mut().for_each(|line| line[rows..].fill(0.));
    }
}

/// Lends `work` lines that hold anything.
pub(crate) fn with_scratch<T>(lines: usize, work: impl FnOnce(&mut [Line]) -> T) -> T {
    let mut scratch = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    if scratch.len() < lines {
        scratch = bytemuck::zeroed_vec(lines);
    }
    let result = work(&mut scratch[..lines]);
    SCRATCH.with_borrow_mut(|spare| spare.push(scratch));
    result
}

/// The first shard's memory becomes the sum's, which saves a pass over it.
fn sum_in_order(shards: &mut [Vec<f32>], length: usize) -> Vec<f32> {
    let Some((first, others)) = shards.split_first_mut() else { return vec![0.; length] };
    first.par_chunks_mut(SUM_CHUNK).enumerate().for_each(|(chunk, total)| {
        for shard in &*others {
            total.iter_mut().zip(&shard[chunk * SUM_CHUNK..]).for_each(|(sum, term)| *sum += term);
        }
    });
    std::mem::take(first)
}
