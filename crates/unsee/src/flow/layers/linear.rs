//! The linear layer in LU form, which on an image is a 1×1 convolution.

use unsee_kernels::{Add, Dense, Graph, Mask, Value};

use super::scalar::{Standardise, Unstandardise};
use crate::flow::chain::Difference;
use crate::flow::layer::{Layer, Pass, Site};
use crate::nn::Layout;

/// Maps the first channels `a` to `L (U a + W b + c)`, and leaves the rest, `b`, as they are. `L` has ones on
/// its diagonal, `U` positive numbers, and `c` depends on the context. It starts as the identity.
pub(in crate::flow) struct Linear {
    site: Site,
    diagonal: Dense,
    /// Minus `[U | W | c]`, with each row divided by its diagonal element, which is then left out.
    upper: Dense,
    /// `L`, without its diagonal.
    lower: Dense,
}

impl Linear {
    pub fn new(layout: &mut Layout, name: &str, site: Site, mapped: usize) -> Self {
        let mut part = |part, inputs| layout.dense(format!("{name}.{part}"), inputs, mapped, 0.);
        let inputs = site.data.channels + site.context.channels;
        Self {
            site,
            diagonal: part("diagonal", 0),
            upper: part("upper", inputs),
            lower: part("lower", mapped),
        }
    }

    /// Two triangular solves, a row at a time.
    fn invert_pixel(&self, graph: &mut Graph, [z, rest]: [Value; 2], raw_scales: Value) -> Value {
        let (count, inputs) = (z.width(), self.upper.inputs);
        let (middle, x) = (graph.reserve(count), graph.reserve(inputs));
        graph.fill(x.part(count..inputs), rest);
        for row in (0..count).map(|row| row..row + 1) {
            let sum = graph.dense_part(self.lower, [row.clone(), 0..row.start], middle.part(0..row.start));
            let [solved] = graph.map(Difference, [z.part(row.clone()), sum]);
            graph.fill(middle.part(row), solved);
        }
        for row in (0..count).rev().map(|row| row..row + 1) {
            let shift = graph.dense_part(self.upper, [row.clone(), row.end..inputs], x.part(row.end..inputs));
            let [solved, _] =
                graph.map(Unstandardise, [middle.part(row.clone()), shift, raw_scales.part(row.clone())]);
            graph.fill(x.part(row), solved);
        }
        x.part(0..self.site.data.channels)
    }
}

impl Layer for Linear {
    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let (graph, data, rows) = (&mut pass.graph, self.site.data, 0..self.lower.outputs);
        graph.mask(&Mask::new(self.upper, rows.clone().map(|row| row + 1..self.upper.inputs)));
        graph.mask(&Mask::new(self.lower, rows.clone().map(|row| 0..row)));
        let (mapped, rest) = data.split(graph, x, rows.len());
        let all = self.site.with_context(graph, x, context);
        let (shift, raw_scales) = (graph.dense(self.upper, all), graph.dense(self.diagonal, x.part(0..0)));
        let [middle, log_slopes] = graph.map(Standardise, [mapped, shift, raw_scales]);
        let sums = graph.dense(self.lower, middle);
        let [z] = graph.map(Add, [middle, sums]);
        pass.add_term(log_slopes);
        data.join(&mut pass.graph, &[z, rest])
    }

    fn to_data(&self, Pass { graph, .. }: &mut Pass, latent: Value, context: Value) -> Value {
        let (z, rest) = self.site.data.split(graph, latent, self.lower.outputs);
        let rest = self.site.with_context(graph, rest, context);
        let raw_scales = graph.dense(self.diagonal, z.part(0..0));
        self.site
            .data
            .each_pixel(graph, [z, rest], |graph, pixel| self.invert_pixel(graph, pixel, raw_scales))
    }
}
