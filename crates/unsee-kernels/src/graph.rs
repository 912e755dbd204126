//! Describing a network: what happens to one row.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::fused::Fused;
use crate::network::Kernel;
use crate::ops::{self, Op};
use crate::{Dense, Formula, HardSwish, ImageNet, Mask, Network, Spline};

/// A vector that a [`Graph`] computes for each row.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Every number that the graph computes has a place in one long vector; this is the first one's.
    pub(crate) start: usize,
    width: usize,
    /// Whether it depends on the weights.
    pub(crate) learned: bool,
}

impl Value {
    /// How many numbers it has.
    pub fn width(self) -> usize {
        self.width
    }

    /// The first `width` numbers, and the rest. Nothing is copied.
    pub fn split(self, width: usize) -> (Self, Self) {
        (self.part(0..width), self.part(width..self.width))
    }

    /// Some of its numbers. Nothing is copied.
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.width, "cannot take {range:?} of {} numbers", self.width);
        Self { start: self.start + range.start, width: range.len(), ..self }
    }

    pub(crate) fn places(self) -> Range<usize> {
        self.start..self.start + self.width
    }
}

/// A network under construction. Its methods panic on widths that do not fit together.
pub struct Graph {
    pub(crate) ops: Vec<Box<dyn Op>>,
    pub(crate) input_width: usize,
    /// How many numbers it computes for each row, the inputs included.
    pub(crate) places: usize,
    /// How many weights it reads.
    pub(crate) weights: usize,
    /// By the offset of their layer.
    pub(crate) masks: BTreeMap<usize, Mask>,
}

impl Graph {
    /// A graph whose input rows are vectors of these widths, end to end.
    pub fn new<const N: usize>(widths: [usize; N]) -> (Self, [Value; N]) {
        let input_width = widths.iter().sum();
        let mut graph = Self { ops: Vec::new(), input_width, places: 0, weights: 0, masks: BTreeMap::new() };
        let inputs = widths.map(|width| graph.allocate(width, false));
        (graph, inputs)
    }

    /// From now on, the weights that `mask` hides count as zero.
    pub fn mask(&mut self, mask: &Mask) {
        self.masks.insert(mask.layer.offset, mask.clone());
    }

    /// `W x + b`, of each of the vectors that lie end to end in `x`.
    pub fn dense(&mut self, layer: Dense, x: Value) -> Value {
        self.dense_part(layer, [0..layer.outputs, 0..layer.inputs], x)
    }

    /// As [`dense`](Self::dense), with only some outputs and some inputs of the layer.
    pub fn dense_part(&mut self, layer: Dense, part: [Range<usize>; 2], x: Value) -> Value {
        let affine = self.affine(layer, part, x);
        let y = affine.y;
        self.ops.push(Box::new(affine));
        y
    }

    /// `hard_swish(W x + b)`.
    pub fn activated(&mut self, layer: Dense, x: Value) -> Value {
        let affine = self.affine(layer, [0..layer.outputs, 0..layer.inputs], x);
        let y = self.allocate(affine.y.width, true);
        let activation = ops::Map { formula: HardSwish, inputs: [affine.y], outputs: [y] };
        self.ops.push(Box::new(ops::Activated(affine, activation)));
        y
    }

    /// The output of `net` for the image `x`.
    pub fn convolve(&mut self, net: &ImageNet, x: Value) -> Value {
        let [weights, inputs, outputs] = net.sizes();
        assert_eq!(x.width, inputs, "the size of the image");
        self.weights = self.weights.max(weights);
        let y = self.allocate(outputs, true);
        self.ops.push(Box::new(ops::Convolve { net: net.clone(), x, y }));
        y
    }

    /// Applies `formula` to each element. A narrower input is used over and over.
    pub fn map<const N: usize, const M: usize>(
        &mut self,
        formula: impl Formula<N, M>,
        inputs: [Value; N],
    ) -> [Value; M] {
        let width = inputs.iter().map(|input| input.width).filter(|&width| width != 1).max().unwrap_or(1);
        assert!(inputs.iter().all(|input| width.is_multiple_of(input.width)), "unequal widths: {inputs:?}");
        let outputs = std::array::from_fn(|_| self.allocate(width, any_learned(&inputs)));
        self.ops.push(Box::new(ops::Map { formula, inputs, outputs }));
        outputs
    }

    /// Sends each element of `x` through a spline, and gives the images and the log-slopes. `raw` holds the
    /// first spline's parameters, then the second's, and so on. If they are fewer than the elements, each
    /// serves several in a row.
    pub fn spline(&mut self, spline: Spline, x: Value, raw: Value) -> [Value; 2] {
        let splines = self.splines(spline, x, raw);
        let outputs = splines.outputs;
        self.ops.push(Box::new(splines));
        outputs
    }

    /// As [`spline`](Self::spline), with the parameters `dense(layer, given)`. This is faster than the two.
    pub fn conditioned_spline(&mut self, spline: Spline, x: Value, layer: Dense, given: Value) -> [Value; 2] {
        if layer.outputs != x.width * spline.parameters() {
            let raw = self.dense(layer, given);
            return self.spline(spline, x, raw);
        }
        let affine = self.affine(layer, [0..layer.outputs, 0..layer.inputs], given);
        let splines = self.splines(spline, x, affine.y);
        let outputs = splines.outputs;
        self.ops.push(Box::new(ops::Conditioned(affine, splines)));
        outputs
    }

    /// Numbers that are the same for every row.
    pub fn constant(&mut self, numbers: &[f64]) -> Value {
        let y = self.allocate(numbers.len(), false);
        self.ops.push(Box::new(ops::Constant { numbers: numbers.to_vec(), y }));
        y
    }

    /// A vector to be computed a part at a time. [`fill`](Self::fill) each part once, before it is used.
    pub fn reserve(&mut self, width: usize) -> Value {
        self.allocate(width, true)
    }

    /// Makes `x` a part of a reserved vector.
    pub fn fill(&mut self, part: Value, x: Value) {
        assert_eq!(part.width, x.width, "the width of the part");
        self.ops.push(Box::new(ops::Gather { sources: x.places().collect(), y: part }));
    }

    /// The first of `pieces` equal pieces of every part, then the second of every part, and so on.
    pub fn interleave(&mut self, parts: &[Value], pieces: usize) -> Value {
        assert!(parts.iter().all(|part| part.width.is_multiple_of(pieces)), "unequal pieces: {parts:?}");
        let mut filled = parts.iter().filter(|part| part.width > 0);
        if let (Some(&only), None) = (filled.next(), filled.next()) {
            return only;
        }
        let places = (0..pieces).flat_map(|piece| {
            parts.iter().flat_map(move |part| {
                part.places().skip(piece * part.width / pieces).take(part.width / pieces)
            })
        });
        self.gather(places.collect(), any_learned(parts))
    }

    /// The parts, end to end.
    pub fn concat(&mut self, parts: &[Value]) -> Value {
        self.interleave(parts, 1)
    }

    /// The elements of `x` at `indices`.
    pub fn select(&mut self, x: Value, indices: &[usize]) -> Value {
        assert!(indices.iter().all(|&index| index < x.width), "an index beyond {}", x.width);
        if let Some(&first) = indices.first()
            && indices.iter().copied().eq(first..first + indices.len())
        {
            return x.part(first..first + indices.len());
        }
        self.gather(indices.iter().map(|index| x.start + index).collect(), x.learned)
    }

    /// The sum of every element of every term.
    pub fn sum(&mut self, terms: &[Value]) -> Value {
        let total = self.allocate(1, any_learned(terms));
        self.ops.push(Box::new(ops::Sum { terms: terms.to_vec(), total }));
        total
    }

    /// The network that computes `output`.
    pub fn finish(self, output: Value) -> Network {
        Network::new(Fused::new(self, output))
    }

    /// Zeroes what the masks hide, in the weights or in their gradient.
    pub(crate) fn hide(&self, weights: &mut [f32]) {
        self.masks.values().for_each(|mask| mask.hide(weights));
    }

    fn affine(&mut self, layer: Dense, [rows, columns]: [Range<usize>; 2], x: Value) -> ops::Affine {
        assert!(!rows.is_empty() && rows.end <= layer.outputs && columns.end <= layer.inputs, "{layer:?}");
        assert!(x.width.is_multiple_of(columns.len()), "the layer's input width");
        self.weights = self.weights.max(layer.offset + layer.weights());
        let y = self.allocate(x.width.checked_div(columns.len()).unwrap_or(1) * rows.len(), true);
        ops::Affine { layer, mask: self.masks.get(&layer.offset).cloned(), rows, columns, x, y }
    }

    fn splines(&mut self, spline: Spline, x: Value, raw: Value) -> ops::Splines {
        let count = raw.width / spline.parameters();
        assert!(
            count * spline.parameters() == raw.width && x.width.is_multiple_of(count),
            "spline parameters"
        );
        let outputs = [(); 2].map(|()| self.allocate(x.width, any_learned(&[x, raw])));
        ops::Splines { spline, x, raw, outputs }
    }

    fn gather(&mut self, sources: Vec<usize>, learned: bool) -> Value {
        let y = self.allocate(sources.len(), learned);
        self.ops.push(Box::new(ops::Gather { sources, y }));
        y
    }

    fn allocate(&mut self, width: usize, learned: bool) -> Value {
        self.places += width;
        Value { start: self.places - width, width, learned }
    }
}

fn any_learned(values: &[Value]) -> bool {
    values.iter().any(|value| value.learned)
}
