//! Sharing the groups of a batch between threads.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{Result, Tensor};
use fearless_simd::Level;
use rayon::prelude::*;

use super::{Backward, ByImages, Forward, Image, ImageGraph, Lowering, Portable};
use crate::fused::{Aligned, TILE, with_scratch};
use crate::gpu::{Plan, View};
use crate::network::{Gradients, Kernel, Upstream};

/// A batch is cut into at most this many shards, whatever the number of threads.
const SHARDS: usize = 8;
/// Each has a gradient of its own, so a large network gets fewer: as many as have this many numbers.
const GRADIENT_NUMBERS: usize = 1 << 25;

/// A finished [`ImageGraph`]. It runs [in a graph of vectors](crate::Graph::convolve), or alone as a
/// [`Network`](crate::Network).
#[derive(Clone)]
pub struct ImageNet {
    graph: Arc<ImageGraph>,
    outputs: Vec<Image>,
    room: usize,
}

/// What a later backward pass needs.
pub(crate) struct Trace {
    /// The values of each group of the batch.
    groups: Vec<Aligned>,
    packed: Vec<Aligned>,
}

/// Where a backward pass gets a group's values.
#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    Kept(&'a Trace),
    /// It goes forward from these rows first.
    From(&'a [f32]),
}

fn width(images: &[Image]) -> usize {
    images.iter().map(|image| image.size()).sum()
}

/// Calls `visit` with each pixel of `count` rows: its image, and where it lies in those rows and within the image.
fn each_pixel(images: &[Image], count: usize, mut visit: impl FnMut(Image, usize, usize)) {
    let mut in_rows = 0;
    for (member, &image) in (0..count).flat_map(|member| images.iter().map(move |image| (member, image))) {
        for place in image.within(member).step_by(image.stride()) {
            visit(image, in_rows, place);
            in_rows += image.channels();
        }
    }
}

/// `numbers` gives those of an image's whole group.
fn write_rows<'a>(images: &[Image], numbers: impl Fn(Image) -> &'a [f32], rows: &mut [f32]) {
    each_pixel(images, rows.len() / width(images), |image, to, from| {
        rows[to..][..image.channels()].copy_from_slice(&numbers(image)[from..][..image.channels()])
    });
}

impl ImageNet {
    pub(super) fn new(graph: ImageGraph, outputs: &[Image]) -> Self {
        assert!(!graph.inputs.is_empty() && !outputs.is_empty(), "a network needs an input and an output");
        let room = graph.ops.iter().map(|op| op.room()).max().unwrap_or(0);
        Self { graph: Arc::new(graph), outputs: outputs.into(), room }
    }

    fn packed(&self, weights: &[f32], backward_follows: bool) -> Vec<Aligned> {
        let packed = self.graph.ops.par_iter().map(|op| {
            let mut packed =
                Aligned::zeros(op.packed()[0] + if backward_follows { op.packed()[1] } else { 0 });
            op.pack(weights, &mut packed);
            packed
        });
        packed.collect()
    }

    /// The rows of each shard.
    fn shard_rows(&self, rows: usize) -> usize {
        let packed: usize = self.graph.ops.iter().map(|op| op.packed()[0]).sum();
        rows.div_ceil((GRADIENT_NUMBERS / packed.max(1)).clamp(2, SHARDS))
            .max(1)
            .next_multiple_of(self.graph.group)
    }

    /// Gives `work` memory for so many sets of values, and the operations' room.
    fn with_memory<T>(&self, sets: usize, work: impl FnOnce(&mut [f32], &mut [f32]) -> T) -> T {
        with_scratch((sets * self.graph.places + self.room).div_ceil(TILE), |lines| {
            let (values, room) = bytemuck::cast_slice_mut(lines).split_at_mut(sets * self.graph.places);
            work(values, room)
        })
    }

    /// A short group starts over with its first rows, which are as safe to compute on as any.
    fn forward_group(
        &self,
        level: Level,
        packed: &[Aligned],
        input: &[f32],
        values: &mut [f32],
        room: &mut [f32],
    ) {
        each_pixel(&self.graph.inputs, self.graph.group, |image, from, to| {
            let length = image.channels();
            values[image.start + to..][..length].copy_from_slice(&input[from % input.len()..][..length]);
        });
        for (op, packed) in self.graph.ops.iter().zip(packed) {
            op.forward(Forward { level, packed, values, room });
        }
    }

    /// The outputs, and a trace that is empty unless it is to be `kept`.
    pub(crate) fn traced(
        &self,
        level: Level,
        weights: &[f32],
        input: &[f32],
        kept: bool,
    ) -> (Vec<f32>, Trace) {
        let ([_, inputs, outputs], packed, group) =
            (self.sizes(), self.packed(weights, kept), self.graph.group);
        let mut output = vec![0.; input.len() / inputs * outputs];
        let groups = input.par_chunks(group * inputs).zip(output.par_chunks_mut(group * outputs));
        let trace = groups.map(|(input, output)| {
            let mut own = Aligned::zeros(if kept { self.graph.places } else { 0 });
            self.with_memory(usize::from(!kept), |borrowed, room| {
                let values = if kept { &mut own } else { borrowed };
                self.forward_group(level, &packed, input, values, room);
                write_rows(&self.outputs, |image| &values[image.places()], output);
            });
            own
        });
        let groups = trace.collect();
        (output, Trace { groups, packed: if kept { packed } else { Vec::new() } })
    }

    /// Adds to the gradient by the weights, and gives the output of so many `rows` and the gradient by their input.
    pub(crate) fn pull_back(
        &self,
        level: Level,
        weights: &[f32],
        (rows, source): (usize, Values),
        upstream: Upstream,
        by_weights: &mut [f32],
    ) -> [Vec<f32>; 2] {
        let [_, inputs, outputs] = self.sizes();
        let packed = match source {
            Values::Kept(trace) => &trace.packed,
            Values::From(_) => &self.packed(weights, true),
        };
        let (&ImageGraph { group, ref ops, .. }, each) = (&*self.graph, self.shard_rows(rows));
        let (mut output, mut by_input) = (vec![0.; rows * outputs], vec![0.; rows * inputs]);
        let shards = output.par_chunks_mut(each * outputs).zip(by_input.par_chunks_mut(each * inputs));
        let shards = shards.enumerate().map(|(shard, (output, by_input))| {
            let mut by_packed: Vec<_> = ops.iter().map(|op| Aligned::zeros(op.packed()[0])).collect();
            let groups = output.chunks_mut(group * outputs).zip(by_input.chunks_mut(group * inputs));
            for (first, (output, by_input)) in (shard * each..).step_by(group).zip(groups) {
                self.with_memory(usize::from(matches!(source, Values::From(_))), |values, room| {
                    let values = match source {
                        Values::Kept(trace) => &*trace.groups[first / group],
                        Values::From(input) => {
                            self.forward_group(
                                level,
                                packed,
                                &input[first * inputs..][..by_input.len()],
                                values,
                                room,
                            );
                            &*values
                        }
                    };
                    write_rows(&self.outputs, |image| &values[image.places()], output);
                    let by_images = &mut ByImages::default();
                    each_pixel(&self.outputs, output.len() / outputs, |image, from, to| {
                        let by = &mut by_images.of(image)[to..][..image.channels()];
                        match upstream {
                            Upstream::Each(all) => {
                                by.copy_from_slice(&all[first * outputs + from..][..by.len()])
                            }
                            Upstream::Uniform(each) => by.fill(each),
                        }
                    });
                    for ((op, packed), by_packed) in ops.iter().zip(packed).zip(&mut by_packed).rev() {
                        op.backward(Backward { level, packed, values, by_packed, by_images, room });
                    }
                    let by: HashMap<_, _> =
                        self.graph.inputs.iter().map(|&x| (x.start, by_images.take(x))).collect();
                    write_rows(&self.graph.inputs, |image| &by[&image.start], by_input);
                });
            }
            by_packed
        });
        self.gather(shards.collect(), by_weights);
        [output, by_input]
    }

    /// Adds the shards' packed gradients to `by_weights`, in order.
    fn gather(&self, mut shards: Vec<Vec<Aligned>>, by_weights: &mut [f32]) {
        let add = |total: &mut [f32], terms: &[f32]| {
            total.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term)
        };
        let Some((first, others)) = shards.split_first_mut() else { return };
        let runs = first.par_iter_mut().enumerate().flat_map_iter(|(index, total)| {
            others.iter().for_each(|shard| add(total, &shard[index]));
            self.graph.ops[index].unpack(total)
        });
        runs.collect::<Vec<_>>().iter().for_each(|(offset, run)| add(&mut by_weights[*offset..], run));
    }
}

impl Kernel for ImageNet {
    fn sizes(&self) -> [usize; 3] {
        [self.graph.weights, width(&self.graph.inputs), width(&self.outputs)]
    }

    fn forward(&self, level: Level, weights: &[f32], input: &[f32]) -> Vec<f32> {
        self.traced(level, weights, input, false).0
    }

    fn backward(&self, level: Level, weights: &[f32], input: &[f32], upstream: Upstream) -> Gradients {
        let (mut by_weights, source) =
            (vec![0.; weights.len()], (input.len() / self.sizes()[1], Values::From(input)));
        let [output, by_input] = self.pull_back(level, weights, source, upstream, &mut by_weights);
        Gradients { output, by_weights, by_input }
    }

    fn portable(&self, weights: &Tensor, input: &Tensor) -> Result<Tensor> {
        let (mut images, mut first) = (Portable::new(), 0);
        for &Image { start, shape: [height, width, channels], .. } in &self.graph.inputs {
            let size = height * width * channels;
            images.insert(
                start,
                input.narrow(1, first, size)?.reshape((input.dim(0)?, height, width, channels))?,
            );
            first += size;
        }
        self.graph.ops.iter().try_for_each(|op| op.portable(weights, &mut images))?;
        let outputs = self.outputs.iter().map(|output| images[&output.start].flatten_from(1));
        Tensor::cat(&outputs.collect::<Result<Vec<_>>>()?, 1)
    }

    fn lower(&self, plan: &mut Plan, [mut input, mut output]: [View; 2]) {
        let mut pass = Lowering { plan, images: HashMap::new() };
        for &image in &self.graph.inputs {
            let own = pass.view(image);
            pass.plan.copy(own, input, image.size());
            input = input.skip(image.size());
        }
        for op in &self.graph.ops {
            pass.plan.operation();
            op.lower(&mut pass);
        }
        for &image in &self.outputs {
            let own = pass.view(image);
            pass.plan.copy(output, own, image.size());
            output = output.skip(image.size());
        }
    }
}
