//! Augmentation (Huang et al. 2020): a layer that raises the dimension, and makes the likelihood a bound.

use unsee_kernels::Value;

use crate::flow::chain::{Chain, Negative};
use crate::flow::extent::Extent;
use crate::flow::layer::{Layer, Pass, Site};

/// Puts `added` channels `e`, drawn from the encoder, before the row, and adds `-log q(e | x)`.
pub(in crate::flow) struct Augment {
    pub site: Site,
    pub added: usize,
    pub encoder: Chain,
}

impl Augment {
    /// Draws `e` given `x`, and adds its term.
    pub(super) fn draw(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let given = self.site.with_context(&mut pass.graph, x, context);
        let drawn = self.encoder.generate(pass, given);
        let log_density = self.encoder.encode(pass, drawn, given).log_density;
        let [term] = pass.graph.map(Negative, [log_density]);
        pass.add_term(term);
        drawn
    }
}

impl Layer for Augment {
    fn latent(&self, data: Extent) -> Extent {
        data.with(self.added + data.channels)
    }

    fn draws(&self) -> usize {
        self.encoder.noise()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let drawn = self.draw(pass, x, context);
        self.site.data.join(&mut pass.graph, &[drawn, x])
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        self.latent(self.site.data).split(&mut pass.graph, latent, self.added).1
    }
}
