//! The funnel of Klein et al. (2021): a layer that reduces the dimension and keeps the likelihood exact.
//!
//! It drops channels `b` and keeps `z`, adding `log p(b | z)` to the log-density. Alone, this is SurVAE's
//! slice; the paper's funnels are this after a layer that maps the kept channels given the dropped ones.

use unsee_kernels::Value;

use crate::flow::chain::Chain;
use crate::flow::extent::Extent;
use crate::flow::layer::{Layer, Pass, Site};

pub(in crate::flow) struct Funnel {
    pub site: Site,
    pub kept: usize,
    pub decoder: Chain,
}

impl Layer for Funnel {
    fn latent(&self, data: Extent) -> Extent {
        data.with(self.kept)
    }

    fn draws(&self) -> usize {
        self.decoder.draws()
    }

    fn drops(&self) -> usize {
        self.decoder.noise()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let (latent, dropped) = self.site.data.split(&mut pass.graph, x, self.kept);
        let given = self.site.with_context(&mut pass.graph, latent, context);
        let encoded = self.decoder.encode(pass, dropped, given);
        pass.add_term(encoded.log_density);
        pass.ledger.decoded.push(encoded.log_density);
        pass.ledger.dropped.extend(encoded.noise.into_iter().rev());
        latent
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, context: Value) -> Value {
        let given = self.site.with_context(&mut pass.graph, latent, context);
        let dropped = self.decoder.generate(pass, given);
        self.site.data.join(&mut pass.graph, &[latent, dropped])
    }
}
