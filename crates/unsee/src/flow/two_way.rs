//! Training a flow as a stochastic map in both directions, between two spaces that each have a fitted density.
//!
//! The flow augments a row `x` with noise, transforms both, and ends in a funnel whose latent is `z`. Its loss is
//! the divergence between the two joint distributions that this gives, taken both ways. That fixes only the
//! marginals, so a [`Tie`] says which `z` goes with which `x`.

use candle_core::Tensor;
use unsee_kernels::{Formula, Graph, Real, Value, formula};

use super::Flow;
use super::build::Plan;
use super::chain::{Chain, LogNormal, Negative};
use super::layer::{Layer, Pass, Site};
use crate::nn::{Examples, Loss, Schedule, Training, train};
use crate::run::normal;
use crate::{Result, Rng, Run};

/// The weight of the tie against the divergences, which are in nats.
const TIE_WEIGHT: f64 = 10.;

pub(crate) enum Tie {
    /// Each example's `x` and `z` belong together. The energy score of two draws keeps their spread.
    Pairs,
    /// They do not, but these columns of `x` and of `z` measure the same.
    Anchors(Vec<[usize; 2]>),
}

formula!(SquaredDifference: 2 -> 1 = |a, b| [(a - b) * (a - b)]);

/// A multiple of a square root, whose slope stays finite.
struct Root(f64);

impl Formula<1, 1> for Root {
    #[inline(always)]
    fn eval<R: Real>(&self, [square]: [R; 1]) -> [R; 1] {
        [(square + 1e-6).sqrt() * self.0]
    }
}

fn distance(graph: &mut Graph, points: [Value; 2], weight: f64) -> Value {
    let squares = graph.map(SquaredDifference, points);
    let square = graph.sum(&squares);
    graph.map(Root(weight * TIE_WEIGHT), [square])[0]
}

fn energy_score(graph: &mut Graph, [first, second]: [Value; 2], truth: Value) -> [Value; 3] {
    [([first, truth], 0.5), ([second, truth], 0.5), ([first, second], -0.5)]
        .map(|(points, weight)| distance(graph, points, weight))
}

/// The loss under construction.
struct Builder<'a> {
    pass: Pass,
    /// Those after the augmentation.
    layers: &'a [Box<dyn Layer>],
    added: usize,
    context: Value,
}

impl Builder<'_> {
    /// The latent of an augmented row, and the Jacobians and decoders' terms on the way.
    fn forward(&mut self, augmented: Value) -> [Value; 2] {
        let z =
            self.layers.iter().fold(augmented, |x, layer| layer.to_latent(&mut self.pass, x, self.context));
        let terms = std::mem::take(&mut self.pass.ledger).terms;
        [z, self.pass.graph.sum(&terms)]
    }

    fn unfold(&mut self, x: Value) -> [Value; 2] {
        let noise = self.pass.draw(self.added);
        let augmented = self.pass.graph.concat(&[noise, x]);
        self.forward(augmented)
    }

    /// An augmented row.
    fn fold(&mut self, z: Value) -> Value {
        self.layers.iter().rev().fold(z, |z, layer| {
            let digest = layer.digest(&mut self.pass.graph, self.context);
            layer.to_data(&mut self.pass, z, digest)
        })
    }

    fn finish(mut self, [x, z]: [Value; 2], [of_x, of_z]: &[Chain; 2], tie: &Tie) -> unsee_kernels::Network {
        let ([unfolded, terms], augmented) = (self.unfold(x), self.fold(z));
        let ((noise, folded), [_, terms_back]) = (augmented.split(self.added), self.forward(augmented));
        let gains = [
            terms,
            of_z.encode(&mut self.pass, unfolded, self.context).log_density,
            of_x.encode(&mut self.pass, folded, self.context).log_density,
            self.pass.graph.map(LogNormal, [noise])[0],
        ];
        let gain = self.pass.graph.sum(&gains);
        let mut losses = vec![self.pass.graph.map(Negative, [gain])[0], terms_back];
        match tie {
            Tie::Pairs => {
                let again = [self.unfold(x)[0], self.fold(z).split(self.added).1];
                losses.extend(energy_score(&mut self.pass.graph, [unfolded, again[0]], z));
                losses.extend(energy_score(&mut self.pass.graph, [folded, again[1]], x));
            }
            Tie::Anchors(anchors) => {
                for (&[i, j], [x, z]) in
                    anchors.iter().flat_map(|own| [(own, [x, unfolded]), (own, [folded, z])])
                {
                    losses.push(distance(&mut self.pass.graph, [x.part(i..i + 1), z.part(j..j + 1)], 0.1));
                }
            }
        }
        let loss = self.pass.graph.sum(&losses);
        self.pass.graph.finish(loss)
    }
}

impl Flow {
    /// Trains a flow without a context whose first layer is a plain augmentation, and whose others are exact.
    /// Each example is an `x` and then a `z`, and `bases` are their densities.
    pub(crate) fn fit_two_way(
        &mut self,
        bases: [&Self; 2],
        tie: &Tie,
        examples: &Examples,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        let (mut plan, chain) = Plan::of(&self.shape)?;
        let mut base = |name, base: &Self| plan.chain(name, Site::of(&base.shape), &base.shape.layers);
        let densities = [base("x", bases[0])?, base("z", bases[1])?];
        let (added, latent) = (chain.draws(), chain.latent.size());
        let draws = 2 * (added + chain.noise() - latent);
        let (graph, [x, z, context, noise]) = Graph::new([self.shape.features, latent, 0, draws]);
        let pass = Pass::new(graph, noise);
        let network =
            Builder { pass, layers: &chain.layers[1..], added, context }.finish([x, z], &densities, tie);
        let loss = Loss {
            frozen: Some(Tensor::cat(&bases.map(|base| base.weights.flat.detach()), 0)?),
            ..Loss::with_normal_noise(network, draws)
        };
        train(&loss, &self.weights.flat, examples, schedule, run)
    }

    /// The latent of each row, with fresh noise.
    pub(crate) fn draw_latent(&self, rows: &Tensor, rng: &mut Rng) -> Result<Tensor> {
        let input = Tensor::cat(&[rows, &normal(rng, rows.dim(0)?, self.draws())?], 1)?;
        Ok(self.networks.encoder().apply(&self.weights.flat.detach(), &input)?.narrow(
            1,
            0,
            self.latent_width(),
        )?)
    }

    /// A row for each latent.
    pub(crate) fn draw_data(&self, latents: &Tensor, rng: &mut Rng) -> Result<Tensor> {
        let dropped = self.networks.chain.noise() - self.latent_width();
        self.to_data(&Tensor::cat(&[latents, &normal(rng, latents.dim(0)?, dropped)?], 1)?)
    }
}
