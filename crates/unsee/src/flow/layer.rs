//! What every layer of a flow does.

use unsee_kernels::{Dense, Graph, Value};

use super::FlowShape;
use super::extent::Extent;

/// A map from the data side to the latent side, with its term of the log-density, and the way back.
///
/// A row and the numbers that the layer draws stand one to one for the latent and what the layer drops.
pub(super) trait Layer: Send + Sync {
    /// The latent side, for this data side.
    fn latent(&self, data: Extent) -> Extent {
        data
    }

    /// How many random numbers it takes towards the latent. With any, the log-density is only a bound.
    fn draws(&self) -> usize {
        0
    }

    /// How many numbers it drops towards the latent, and so takes towards the data.
    fn drops(&self) -> usize {
        0
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value;

    /// All that `to_data` needs of the context. Rows that share a context can share this work.
    fn digest(&self, _: &mut Graph, context: Value) -> Value {
        context
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, digest: Value) -> Value;
}

/// A walk through the layers, in either direction.
pub(super) struct Pass {
    pub graph: Graph,
    /// The standard normal numbers that no layer has taken yet.
    pub noise: Value,
    pub ledger: Ledger,
    /// The layer of each ActNorm, and the image that it gets.
    pub act_norms: Vec<(Dense, Value)>,
}

/// What the layers of one chain leave on the way to the latent.
#[derive(Default)]
pub(super) struct Ledger {
    /// Terms of the log-density; every element counts.
    pub terms: Vec<Value>,
    /// Those of the terms that come from decoders.
    pub decoded: Vec<Value>,
    /// The numbers from which `to_data` would restore what was dropped.
    pub dropped: Vec<Value>,
}

impl Pass {
    pub fn new(graph: Graph, noise: Value) -> Self {
        Self { graph, noise, ledger: Ledger::default(), act_norms: Vec::new() }
    }

    pub fn draw(&mut self, count: usize) -> Value {
        let drawn;
        (drawn, self.noise) = self.noise.split(count);
        drawn
    }

    pub fn add_term(&mut self, term: Value) {
        self.ledger.terms.push(term);
    }

    pub fn add_constant(&mut self, term: f64) {
        let term = self.graph.constant(&[term]);
        self.add_term(term);
    }
}

/// Where a layer stands: the rows that it gets, and their context.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub data: Extent,
    /// One vector for the whole row or, within the decoder or encoder of an image, one for each pixel.
    pub context: Extent,
}

impl Site {
    /// That of a flow's first layer.
    pub fn of(shape: &FlowShape) -> Self {
        Self { data: Extent::vector(shape.features), context: Extent::vector(shape.context) }
    }

    /// Whether a layer with so many `passive` channels is given nothing but a context.
    pub fn gives_only_context(self, passive: usize) -> bool {
        passive == 0 && self.data.pixels() == 1 && self.context.size() > 0
    }

    /// The channels of the parts and then the context, in each pixel.
    pub fn with_context(self, graph: &mut Graph, part: Value, context: Value) -> Value {
        // A layer that has no context is handed the flow's context too.
        let context = context.part(0..self.context.size());
        let context = self.data.with(self.context.channels).spread(graph, context);
        self.data.join(graph, &[part, context])
    }

    /// The site of a flow of `channels`, whose context is `given` channels and then this context.
    pub fn inner(self, channels: usize, given: usize) -> Self {
        Self { data: self.data.with(channels), context: self.data.with(given + self.context.channels) }
    }
}
