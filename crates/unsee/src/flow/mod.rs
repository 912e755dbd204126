//! Conditional normalizing flows whose layers may change the dimension, on tensors.
//!
//! Each layer maps the data side to the latent side and adds a term to the log-density. Sampling runs the
//! layers backwards. Rows should be of about unit scale: splines are the identity beyond their bound.
//!
//! ```
//! use unsee::Run;
//! use unsee::candle::{Device, Tensor};
//! use unsee::flow::{Flow, FlowShape, LayerShape, Map};
//!
//! let layers = vec![
//!     LayerShape::Couplings { count: 4, map: Map::spline(8), hidden: vec![64, 64] },
//!     LayerShape::LinearFunnel { kept: 2, decoder: vec![LayerShape::gaussian(&[64])] },
//!     LayerShape::Autoregressive { map: Map::Affine, hidden: vec![32] },
//! ];
//! let flow = Flow::new(FlowShape { features: 6, context: 0, layers }, &mut Run::seeded(0).rng("weights"))?;
//! assert!(flow.is_exact() && flow.latent_width() == 2);
//! let nats = flow.log_density(&Tensor::randn(0f32, 1., (100, 6), &Device::Cpu)?)?;
//! # Ok::<(), unsee::Error>(())
//! ```

mod build;
mod chain;
mod description;
mod extent;
mod importance;
mod layer;
mod layers;
mod networks;
mod shape;
mod two_way;

use candle_core::{Tensor, Var};
use unsee_kernels::Network;

use self::build::Plan;
pub use self::description::{Coordinates, Description};
use self::importance::{combine, with_draws};
use self::layers::ActNorm;
use self::networks::Networks;
pub use self::shape::{FlowShape, LayerShape, Map};
pub(crate) use self::two_way::Tie;
use crate::error::fail;
use crate::matrix::repeat_rows;
use crate::nn::{Examples, Layout, Loss, Schedule, Training, Weights, stored_as_shape_and_weights, train};
use crate::run::normal;
use crate::{Result, Rng, Run};

/// How many training rows an ActNorm starts from.
const ACT_NORM_ROWS: usize = 128;

/// A density of rows given a context, which can be sampled.
///
/// In the matrices that it takes, each row is followed by its context.
pub struct Flow {
    shape: FlowShape,
    weights: Weights,
    /// How many of the weights training changes. The rest are the base's.
    free: usize,
    networks: Networks,
}

impl Flow {
    /// An untrained flow. Its couplings and linear layers are the identity, and its decoders standard normal.
    pub fn new(shape: FlowShape, rng: &mut Rng) -> Result<Self> {
        if Plan::of(&shape)?.0.has_base() {
            fail!(
                Setting,
                "`base` is not a layer: give a fitted model beside the layers, as `base: FILE` or to `Flow::with_base`"
            );
        }
        Self::build(shape, |layout| layout.initialise(rng))
    }

    /// An untrained flow that ends in `base` instead of the standard normal distribution. Training leaves the
    /// base as it is. The base has the same context, or none.
    pub fn with_base(mut shape: FlowShape, base: &Self, rng: &mut Rng) -> Result<Self> {
        let (latent, FlowShape { features, context, layers }) =
            (Plan::of(&shape)?.1.latent.size(), base.shape.clone());
        if latent != features {
            fail!(
                Setting,
                "the layers end in {latent} columns, and the base has {features}; add or change a funnel"
            );
        }
        if ![0, shape.context].contains(&context) {
            fail!(
                Setting,
                "the base has a context of {context} columns; it needs none, or the flow's {}",
                shape.context
            );
        }
        let layers = if context < shape.context { vec![LayerShape::Unconditional(layers)] } else { layers };
        shape.layers.push(LayerShape::Base(layers));
        let flow = Self::build(shape, |layout| layout.initialise(rng))?;
        flow.weights.overwrite(flow.free, &base.weights.flat)?;
        Ok(flow)
    }

    fn build(shape: FlowShape, weights: impl FnOnce(Layout) -> Result<Weights>) -> Result<Self> {
        let (plan, chain) = Plan::of(&shape)?;
        let networks = Networks::new(chain, [shape.features, shape.context]);
        Ok(Self { free: plan.free_weights(), weights: weights(plan.layout)?, networks, shape })
    }

    /// Its architecture.
    pub fn shape(&self) -> &FlowShape {
        &self.shape
    }

    /// Whether its log-density is exact. It is a lower bound if a layer draws noise towards the latent.
    pub fn is_exact(&self) -> bool {
        self.draws() == 0
    }

    /// How many numbers reach the standard normal distribution at its end.
    pub fn latent_width(&self) -> usize {
        self.networks.chain.latent.size()
    }

    /// How many levels its rows' cells are whole numbers below, if it dequantises them.
    pub fn levels(&self) -> Option<usize> {
        self.shape.layers.iter().find_map(|layer| match layer {
            LayerShape::Dequantise { levels, .. } => Some(*levels),
            _ => None,
        })
    }

    fn draws(&self) -> usize {
        self.networks.chain.draws()
    }

    /// Maximises the likelihood of the examples, or its bound.
    pub fn fit(&mut self, examples: &Examples, schedule: Schedule, run: &Run) -> Result<Training> {
        self.minimize_loss(self.networks.loss().clone(), examples, schedule, run)
    }

    /// As [`fit`](Self::fit), with a heavy-tailed latent distribution that bounds the influence of outliers. Only
    /// [`to_noise`](Self::to_noise) and its inverse are meaningful afterwards.
    pub(crate) fn fit_robust(
        &mut self,
        examples: &Examples,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        self.minimize_loss(self.networks.build_robust_loss(), examples, schedule, run)
    }

    fn minimize_loss(
        &mut self,
        network: Network,
        examples: &Examples,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        if self.free == 0 {
            return Ok(Training::default());
        }
        self.start_act_norms(&examples.training)?;
        let (all, draws) = (self.weights.flat.detach(), self.draws());
        let mut loss = Loss::with_normal_noise(network, draws);
        loss.frozen = (self.free < all.dim(0)?)
            .then(|| all.narrow(0, self.free, all.dim(0)? - self.free))
            .transpose()?;
        let free = Var::new(all.narrow(0, 0, self.free)?.to_vec1::<f32>()?, all.device())?;
        let training = train(&loss, &free, examples, schedule, run)?;
        self.weights.overwrite(0, &free)?;
        Ok(training)
    }

    /// Lets each ActNorm that is still the identity standardise what it gets, from the data side on.
    fn start_act_norms(&self, training: &Tensor) -> Result<()> {
        let ((layers, network), count) = (self.networks.act_norms(), training.dim(0)?);
        let spaced: Vec<_> = (0..count as u32).step_by(count.div_ceil(ACT_NORM_ROWS).max(1)).collect();
        let rows = with_draws(
            &training.index_select(&Tensor::new(spaced, training.device())?, 0)?,
            self.draws(),
            0,
        )?;
        let (mut weights, mut first) = (self.weights.flat.to_vec1::<f32>()?, 0);
        for (layer, width) in layers {
            if layer.offset < self.free
                && weights[layer.offset..][..layer.weights()].iter().all(|&weight| weight == 0.)
            {
                let inputs = network.apply(&self.weights.flat.detach(), &rows)?.narrow(1, first, width)?;
                ActNorm::start(layer, &inputs.flatten_all()?.to_vec1()?, &mut weights);
                self.weights.overwrite(0, &Tensor::new(&weights[..], rows.device())?)?;
            }
            first += width;
        }
        Ok(())
    }

    /// The log-density of each row in nats, as one column. Unless the flow [is exact](Self::is_exact), it is
    /// the lower bound from one importance sample.
    pub fn log_density(&self, rows: &Tensor) -> Result<Tensor> {
        Ok(self
            .networks
            .log_density()
            .apply(&self.weights.flat.detach(), &with_draws(rows, self.draws(), 0)?)?)
    }

    /// Two columns: the log-density of each row, and the part of it that the decoders give. The rest is the
    /// latent's density and the Jacobians.
    ///
    /// A bound holds on average over its noise, and tightens with the importance `samples`. The noise follows
    /// from the row, so the result does not vary. An exact flow takes no samples.
    pub fn terms(&self, rows: &Tensor, samples: usize) -> Result<Tensor> {
        let (network, weights) = (self.networks.terms(), self.weights.flat.detach());
        let terms = |sample| Ok(network.apply(&weights, &with_draws(rows, self.draws(), sample)?)?);
        if self.is_exact() || samples <= 1 { terms(0) } else { combine(samples, terms) }
    }

    /// One new row for each row of `context`.
    pub fn sample(&self, context: &Tensor, rng: &mut Rng) -> Result<Tensor> {
        let noise = normal(rng, context.dim(0)?, self.networks.chain.noise())?;
        self.to_data(&if self.shape.context == 0 { noise } else { Tensor::cat(&[&noise, context], 1)? })
    }

    /// So many new rows for each row of `context`, one under the other. A wide context is read once for them all.
    pub fn sample_each(&self, context: &Tensor, count: usize, rng: &mut Rng) -> Result<Tensor> {
        let Some([digest, generator]) = (count > 1).then(|| self.networks.generator_in_two_parts()).flatten()
        else {
            return self.sample(&repeat_rows(context, count)?, rng);
        };
        let weights = self.weights.flat.detach();
        let digests = repeat_rows(&digest.apply(&weights, context)?, count)?;
        let noise = normal(rng, digests.dim(0)?, self.networks.chain.noise())?;
        Ok(generator.apply(&weights, &Tensor::cat(&[noise, digests], 1)?)?)
    }

    /// The noise that would generate each row: the latent, then what each layer dropped, from the last layer
    /// to the first. It is standard normal, except for the keys that stand for a sign, an order or a place.
    pub fn to_noise(&self, rows: &Tensor) -> Result<Tensor> {
        Ok(self.networks.encoder().apply(&self.weights.flat.detach(), &with_draws(rows, self.draws(), 0)?)?)
    }

    /// The row that each row of noise generates, which undoes [`to_noise`](Self::to_noise).
    pub fn to_data(&self, noise: &Tensor) -> Result<Tensor> {
        Ok(self.networks.generator().apply(&self.weights.flat.detach(), noise)?)
    }
}

stored_as_shape_and_weights!(Flow, FlowShape);
