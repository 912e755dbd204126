//! The kernels of a flow, each built when it is first needed.

use std::sync::OnceLock;

use unsee_kernels::{Dense, Graph, Network, Value, formula};

use super::chain::{Chain, Encoded, Negative};
use super::layer::Pass;

// The negative log-density of Student's t with 3 degrees of freedom, minus that of the standard normal distribution.
formula!(StudentCorrection: 1 -> 1 = |z| [(z * z * (1. / 3.) + 1.).ln() * 2. + z * z * -0.5]);

/// Towards the latent, they take a row, its context and the chain's draws; towards the data, noise and a context.
pub(super) struct Networks {
    pub chain: Chain,
    /// The widths of a row and of its context.
    widths: [usize; 2],
    built: [OnceLock<Network>; 5],
    in_two_parts: OnceLock<Option<[Network; 2]>>,
}

impl Networks {
    pub fn new(chain: Chain, widths: [usize; 2]) -> Self {
        Self { chain, widths, built: Default::default(), in_two_parts: OnceLock::new() }
    }

    fn encoding(&self, output: impl FnOnce(&mut Pass, Encoded) -> Value) -> Network {
        let (graph, [x, context, noise]) = Graph::new([self.widths[0], self.widths[1], self.chain.draws()]);
        let mut pass = Pass::new(graph, noise);
        let encoded = self.chain.encode(&mut pass, x, context);
        let output = output(&mut pass, encoded);
        pass.graph.finish(output)
    }

    pub fn loss(&self) -> &Network {
        self.built[0]
            .get_or_init(|| self.encoding(|pass, row| pass.graph.map(Negative, [row.log_density])[0]))
    }

    /// The loss with Student's t distribution in place of the standard normal one, up to a constant.
    pub fn build_robust_loss(&self) -> Network {
        self.encoding(|Pass { graph, .. }, row| {
            let noise = graph.concat(&row.noise);
            let terms = [graph.map(Negative, [row.log_density])[0], graph.map(StudentCorrection, [noise])[0]];
            graph.sum(&terms)
        })
    }

    pub fn log_density(&self) -> &Network {
        self.built[1].get_or_init(|| self.encoding(|_, row| row.log_density))
    }

    /// The log-density, and the decoders' part of it.
    pub fn terms(&self) -> &Network {
        self.built[2].get_or_init(|| {
            self.encoding(|Pass { graph, .. }, row| {
                let decoded = graph.sum(&row.decoded);
                graph.concat(&[row.log_density, decoded])
            })
        })
    }

    pub fn encoder(&self) -> &Network {
        self.built[3].get_or_init(|| self.encoding(|pass, row| pass.graph.concat(&row.noise)))
    }

    pub fn generator(&self) -> &Network {
        self.built[4].get_or_init(|| {
            let (graph, [noise, context]) = Graph::new([self.chain.noise(), self.widths[1]]);
            let mut pass = Pass::new(graph, noise);
            let x = self.chain.generate(&mut pass, context);
            pass.graph.finish(x)
        })
    }

    /// From a context to its digests, and from noise and those to a row, if they are fewer numbers than it.
    pub fn generator_in_two_parts(&self) -> Option<&[Network; 2]> {
        let build = || {
            let (mut first, [context]) = Graph::new([self.widths[1]]);
            let parts = self.chain.digests(&mut first, context);
            let width = parts.iter().map(|part| part.width()).sum();
            if !(1..context.width()).contains(&width) {
                return None;
            }
            let (graph, [noise, mut rest]) = Graph::new([self.chain.noise(), width]);
            let digests = Vec::from_iter(parts.iter().map(|part| {
                let own;
                (own, rest) = rest.split(part.width());
                own
            }));
            let mut pass = Pass::new(graph, noise);
            let (x, all) = (self.chain.generate_from(&mut pass, &digests), first.concat(&parts));
            Some([first.finish(all), pass.graph.finish(x)])
        };
        self.in_two_parts.get_or_init(build).as_ref()
    }

    /// The layer of each ActNorm with the width of what it gets, and a network that gives all that and more.
    pub fn act_norms(&self) -> (Vec<(Dense, usize)>, Network) {
        let mut layers = Vec::new();
        let network = self.encoding(|pass, row| {
            layers.extend(pass.act_norms.iter().map(|(layer, x)| (*layer, x.width())));
            let inputs: Vec<_> = pass.act_norms.iter().map(|(_, x)| *x).chain([row.log_density]).collect();
            pass.graph.concat(&inputs)
        });
        (layers, network)
    }
}
