//! Layers in a row, ending in the standard normal distribution.

use unsee_kernels::{Graph, Value, formula};

use super::extent::Extent;
use super::layer::{Layer, Ledger, Pass};

pub(super) struct Chain {
    pub layers: Vec<Box<dyn Layer>>,
    pub latent: Extent,
}

/// A row under a chain.
pub(super) struct Encoded {
    pub log_density: Value,
    /// The decoders' terms of it.
    pub decoded: Vec<Value>,
    /// The parts of the noise that generates the row, in the order in which `to_data` draws them.
    pub noise: Vec<Value>,
}

formula!(pub(super) LogNormal: 1 -> 1 = |z| [z * z * -0.5 + -0.5 * std::f64::consts::TAU.ln()]);
formula!(pub(super) Negative: 1 -> 1 = |x| [-x]);
formula!(pub(super) Difference: 2 -> 1 = |a, b| [a - b]);

impl Chain {
    /// How many random numbers `encode` takes.
    pub fn draws(&self) -> usize {
        self.layers.iter().map(|layer| layer.draws()).sum()
    }

    /// How many `generate` takes.
    pub fn noise(&self) -> usize {
        self.latent.size() + self.layers.iter().map(|layer| layer.drops()).sum::<usize>()
    }

    pub fn encode(&self, pass: &mut Pass, x: Value, context: Value) -> Encoded {
        let outer = std::mem::take(&mut pass.ledger);
        let latent = self.layers.iter().fold(x, |x, layer| layer.to_latent(pass, x, context));
        let Ledger { mut terms, decoded, dropped } = std::mem::replace(&mut pass.ledger, outer);
        terms.extend(pass.graph.map(LogNormal, [latent]));
        let noise = std::iter::once(latent).chain(dropped.into_iter().rev()).collect();
        Encoded { log_density: pass.graph.sum(&terms), decoded, noise }
    }

    pub fn generate(&self, pass: &mut Pass, context: Value) -> Value {
        let digests = self.digests(&mut pass.graph, context);
        self.generate_from(pass, &digests)
    }

    pub fn digests(&self, graph: &mut Graph, context: Value) -> Vec<Value> {
        self.layers.iter().map(|layer| layer.digest(graph, context)).collect()
    }

    pub fn generate_from(&self, pass: &mut Pass, digests: &[Value]) -> Value {
        let latent = pass.draw(self.latent.size());
        self.layers
            .iter()
            .zip(digests)
            .rev()
            .fold(latent, |latent, (layer, &own)| layer.to_data(pass, latent, own))
    }
}
