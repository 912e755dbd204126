//! Conditional flow matching, on tensors.
//!
//! A velocity field carries standard normal noise at time 0 to the data at time 1, along the straight
//! (CondOT) paths `t x + (1 - t) noise`. Run backwards with a row's context, it arrives at a point that is
//! distributed alike for every context: the context has been removed.

mod gated;
mod solver;
mod unet;
mod velocity;

use candle_core::Tensor;
use rand::RngExt;
use unsee_kernels::{Graph, Network, formula};

pub use self::gated::FieldShape;
pub use self::solver::{Accuracy, Journey};
pub use self::unet::UNetShape;
pub use self::velocity::Architecture;
use self::velocity::Velocity;
use crate::nn::{
    Draw, Examples, Layout, Loss, Schedule, Training, Weights, stored_as_shape_and_weights, train, unchanged,
};
use crate::run::normal;
use crate::{Result, Rng, Run};

/// A velocity field for rows given a context. A context of zeros gives the unconditional field.
pub struct Field {
    shape: Architecture,
    weights: Weights,
    /// Of a row, its context and the time.
    velocity: Network,
    /// Of a row, its context, noise, the time, and whether the context is kept.
    error: Network,
}

/// Training times are a uniform number to this power. That favours the data's end of the path, where the
/// fine differences between contexts are.
const TIME_POWER: f32 = 0.6;

formula!(Path: 3 -> 1 = |x, noise, t| [noise + t * (x - noise)]);
formula!(Product: 2 -> 1 = |a, b| [a * b]);
formula!(SquaredError: 3 -> 1 = |velocity, x, noise| [(velocity - x + noise) * (velocity - x + noise)]);

impl Field {
    /// An untrained field, which is the exact one between two standard normal distributions.
    pub fn new(shape: impl Into<Architecture>, rng: &mut Rng) -> Result<Self> {
        Self::build(shape.into(), |layout| layout.initialise(rng))
    }

    fn build(shape: Architecture, weights: impl FnOnce(Layout) -> Result<Weights>) -> Result<Self> {
        let mut layout = Layout::default();
        let (net, [features, context_width]) = (Velocity::new(&mut layout, &shape)?, shape.widths());

        let (mut graph, [x, context, t]) = Graph::new([features, context_width, 1]);
        let output = net.apply(&mut graph, x, context, t);
        let velocity = graph.finish(output);

        let (mut graph, [x, context, noise, t, keep]) = Graph::new([features, context_width, features, 1, 1]);
        let [on_path] = graph.map(Path, [x, noise, t]);
        let [context] = graph.map(Product, [context, keep]);
        let output = net.apply(&mut graph, on_path, context, t);
        let [error] = graph.map(SquaredError, [output, x, noise]);
        Ok(Self { weights: weights(layout)?, velocity, error: graph.finish(error), shape })
    }

    /// Its architecture.
    pub fn shape(&self) -> &Architecture {
        &self.shape
    }

    /// How many weights it has.
    pub fn parameters(&self) -> usize {
        self.weights.count()
    }

    /// Trains on examples that are each a row and then its context. With probability `label_dropout` a
    /// context is replaced by zeros, which teaches the unconditional field.
    pub fn fit(
        &mut self,
        examples: &Examples,
        label_dropout: f32,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        self.fit_drawn(examples, unchanged, label_dropout, schedule, run)
    }

    /// As [`fit`](Self::fit), on what `draw` makes of each batch, such as fresh samples of a VAE's posteriors.
    pub fn fit_drawn(
        &mut self,
        examples: &Examples,
        draw: impl Draw,
        label_dropout: f32,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        let [features, _] = self.shape.widths();
        let noise = |batch: &Tensor, rng: &mut Rng| {
            let (rows, batch) = (batch.dim(0)?, &draw(batch, rng)?);
            // One draw from each of `rows` equal intervals, for less noise in the gradient.
            let draws = (0..rows).flat_map(|row| {
                let uniform = (row as f32 + rng.random::<f32>()) / rows as f32;
                [uniform.powf(TIME_POWER), f32::from(rng.random::<f32>() >= label_dropout)]
            });
            let draws = Tensor::from_vec(draws.collect(), (rows, 2), batch.device())?;
            Ok(Tensor::cat(&[batch, &normal(rng, rows, features)?, &draws], 1)?)
        };
        let loss = Loss { noise: Some(Box::new(noise)), ..Loss::new(self.error.clone()) };
        train(&loss, &self.weights.flat, examples, schedule, run)
    }

    /// The velocity at time `t`: `guidance` times the conditional one, plus `1 - guidance` times the
    /// unconditional one.
    pub fn velocity(&self, x: &Tensor, context: &Tensor, t: f64, guidance: f64) -> Result<Tensor> {
        let time = Tensor::from_vec(vec![t as f32; x.dim(0)?], (x.dim(0)?, 1), x.device())?;
        let given = |context| {
            self.velocity.apply(&self.weights.flat.detach(), &Tensor::cat(&[x, context, &time], 1)?)
        };
        Ok(match guidance {
            1. => given(context)?,
            0. => given(&context.zeros_like()?)?,
            _ => ((given(context)? * guidance)? + (given(&context.zeros_like()?)? * (1. - guidance))?)?,
        })
    }
}

stored_as_shape_and_weights!(Field, Architecture);
