//! The network behind a velocity field of vectors.
//!
//! It is a narrow residual stream with gated blocks. The products in the gates fit the differences in
//! covariance between contexts, which plain layers of the same cost leave in the residual.

use serde::{Deserialize, Serialize};
use unsee_kernels::{Add, Dense, FilmGate, Graph, Value, formula};

use crate::Result;
use crate::error::fail;
use crate::nn::Layout;

/// The architecture of a [`Field`](super::Field) of vectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldShape {
    /// The width of a row.
    pub features: usize,
    /// The width of its context.
    pub context: usize,
    /// The width of the residual stream.
    pub width: usize,
    /// How many blocks add to it.
    pub blocks: usize,
    /// The gates in each block.
    pub gates: usize,
    /// The width of the embedding of context and time, from which each block's FiLM is computed.
    pub embedding: usize,
}

const TIME_FEATURES: usize = 4;

formula! {
    /// The first Chebyshev polynomials of the time.
    TimeFeatures: 1 -> 4 = |t| {
        let first = t * 2. + -1.;
        let second = first * first * 2. + -1.;
        [first, second, first * second * 2. - first, second * second * 2. + -1.]
    }
}

struct Block {
    film: Dense,
    up: Dense,
    down: Dense,
}

pub(super) struct Gated {
    embedding: Dense,
    input: Dense,
    blocks: Vec<Block>,
    output: Dense,
}

impl Gated {
    pub fn new(layout: &mut Layout, shape: &FieldShape) -> Result<Self> {
        let &FieldShape { features, context, width, blocks, gates, embedding } = shape;
        if [features, width, gates, embedding].contains(&0) {
            fail!(Setting, "a velocity field needs at least one feature and one unit in each layer");
        }
        let block = |layout: &mut Layout, index| Block {
            film: layout.dense(format!("blocks.{index}.film"), embedding, 2 * gates, 0.5),
            up: layout.dense(format!("blocks.{index}.up"), width, 2 * gates, 1.),
            down: layout.dense(format!("blocks.{index}.down"), gates, width, 0.5),
        };
        Ok(Self {
            embedding: layout.dense("embedding".into(), context + TIME_FEATURES, embedding, 2.),
            input: layout.dense("input".into(), features, width, 1.),
            blocks: (0..blocks).map(|index| block(layout, index)).collect(),
            output: layout.dense("output".into(), width, features, 0.),
        })
    }

    pub fn apply(&self, graph: &mut Graph, x: Value, context: Value, t: Value) -> Value {
        let time = graph.map(TimeFeatures, [t]);
        let given = graph.concat(&[&[context], &time[..]].concat());
        let embedding = graph.activated(self.embedding, given);
        let mut stream = graph.dense(self.input, x);
        for block in &self.blocks {
            let (gain, shift) = graph.dense(block.film, embedding).split(block.down.inputs);
            let (gate, value) = graph.dense(block.up, stream).split(block.down.inputs);
            let [gated] = graph.map(FilmGate, [gate, value, gain, shift]);
            let update = graph.dense(block.down, gated);
            [stream] = graph.map(Add, [stream, update]);
        }
        graph.dense(self.output, stream)
    }
}
