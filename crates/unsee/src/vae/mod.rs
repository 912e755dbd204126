//! β-VAEs of images and of vectors, on tensors.
//!
//! A row is an image, stored as `height × width × channels`, with values of about unit scale. A NaN is a gap:
//! the encoder sees zero there, and the loss nothing.

mod diffusers;
mod kl;
mod shape;
mod vgg;

use candle_core::Tensor;
use unsee_kernels::{Formula, Graph, HardSwish, Image, Network, Real, formula};

pub use self::kl::KlShape;
pub use self::shape::{VaeNetwork, VaeShape};
use crate::nn::{
    Draw, Examples, Layout, Loss, Mlp, Pictures, Schedule, Training, Weights, stored_as_shape_and_weights,
    train,
};
use crate::run::normal;
use crate::{Result, Rng, Run};

/// Keeps the variance through a stack of layers without a norm.
const GAIN: f64 = 2.8;

/// An encoder to a Gaussian posterior, and a decoder.
pub struct Vae {
    shape: VaeShape,
    weights: Weights,
    latent: [usize; 3],
    encoder: Network,
    decoder: Network,
}

formula!(Filled: 1 -> 1 = |x| [x.if_below(x.constant(f32::MAX.into()), x, x.constant(0.))]);
formula!(Limited: 1 -> 1 = |log_variance| [log_variance.within(-30., 20.)]);
formula!(SquaredError: 2 -> 1 = |x, decoded| {
    let error = x.if_below(x.constant(f32::MAX.into()), x, decoded) - decoded;
    [error * error]
});

/// A draw from the posterior, and β times its divergence from the standard normal distribution.
struct Posterior(f64);

impl Formula<3, 2> for Posterior {
    #[inline(always)]
    fn eval<R: Real>(&self, [mean, log_variance, noise]: [R; 3]) -> [R; 2] {
        let deviation = (log_variance * 0.5).exp();
        [mean + deviation * noise, (mean * mean + deviation * deviation - log_variance + -1.) * (self.0 / 2.)]
    }
}

/// Dense layers from all of `x` to an image of `shape`.
fn mlp<'w>(
    net: &mut Pictures,
    name: &str,
    x: Image,
    hidden: impl Iterator<Item = &'w usize>,
    shape: [usize; 3],
) -> Image {
    let mut x = net.graph.reshape(x, [1, 1, x.shape().iter().product()]);
    let mut widths = hidden.copied().chain([shape.iter().product()]).enumerate().peekable();
    while let Some((index, width)) = widths.next() {
        let layer = net.linear(&format!("{name}.{index}"), x, width).gain(if widths.peek().is_some() {
            GAIN
        } else {
            1.
        });
        x = if index == 0 { layer.plain() } else { layer.after(HardSwish) };
    }
    net.graph.reshape(x, shape)
}

fn posterior(shape: &VaeShape, net: &mut Pictures, x: Image) -> [Image; 2] {
    let [filled] = net.graph.map(Filled, [x]);
    let both = shape.encode(net, filled);
    let [mean, log_variance] = net.graph.chunks(both);
    [mean, net.graph.map(Limited, [log_variance])[0]]
}

/// The encoder and the decoder that [`mlp`] has laid out, as graphs of vectors, which are faster on many rows.
fn of_vectors(layout: &mut Layout, hidden: &[usize], shapes: [[usize; 3]; 2]) -> [Network; 2] {
    let [size, latent] = shapes.map(|shape| shape.iter().product());
    let ((mut encoder, [x]), (mut decoder, [z])) = (Graph::new([size]), Graph::new([latent]));
    let [filled] = encoder.map(Filled, [x]);
    let (mean, log_variance) =
        Mlp::new(layout, "encoder", size, hidden, 2 * latent).apply(&mut encoder, filled).split(latent);
    let [limited] = encoder.map(Limited, [log_variance]);
    let (both, backwards) = (encoder.concat(&[mean, limited]), Vec::from_iter(hidden.iter().copied().rev()));
    let row = Mlp::new(layout, "decoder", latent, &backwards, size).apply(&mut decoder, z);
    [encoder.finish(both), decoder.finish(row)]
}

impl Vae {
    /// An untrained VAE.
    pub fn new(shape: VaeShape, rng: &mut Rng) -> Result<Self> {
        Self::build(shape, |layout| layout.initialise(rng))
    }

    fn build(shape: VaeShape, weights: impl FnOnce(Layout) -> Result<Weights>) -> Result<Self> {
        shape.check()?;
        let mut layout = Layout::default();
        let (mut net, [x]) = Pictures::new(&mut layout, shape.group(), [shape.image]);
        let outputs = posterior(&shape, &mut net, x);
        let (encoder, latent) = (net.graph.finish(&outputs).into(), outputs[0].shape());
        let (mut net, [z]) = Pictures::new(&mut layout, shape.group(), [latent]);
        let output = shape.decode(&mut net, z);
        let decoder = net.graph.finish(&[output]).into();
        let [encoder, decoder] = match &shape.network {
            VaeNetwork::Mlp { hidden, .. } => of_vectors(&mut layout, hidden, [shape.image, latent]),
            _ => [encoder, decoder],
        };
        Ok(Self { weights: weights(layout)?, shape, latent, encoder, decoder })
    }

    /// Its architecture.
    pub fn shape(&self) -> &VaeShape {
        &self.shape
    }

    /// The height, width and channels of its latent.
    pub fn latent(&self) -> [usize; 3] {
        self.latent
    }

    /// How many weights it has.
    pub fn parameters(&self) -> usize {
        self.weights.count()
    }

    /// Minimises a row's summed squared error plus `beta` times its KL divergence. `draw` turns each batch of
    /// the examples into rows, so the examples may be mere indices of images that are read and augmented then.
    pub fn fit(
        &mut self,
        examples: &Examples,
        draw: impl Draw,
        beta: f64,
        schedule: Schedule,
        run: &Run,
    ) -> Result<Training> {
        let (mut layout, latent) = (self.weights.layout().clone(), self.latent.iter().product());
        let (mut net, [x, noise]) =
            Pictures::new(&mut layout, self.shape.group(), [self.shape.image, self.latent]);
        let [mean, log_variance] = posterior(&self.shape, &mut net, x);
        let [z, divergence] = net.graph.map(Posterior(beta), [mean, log_variance, noise]);
        let decoded = self.shape.decode(&mut net, z);
        let [error] = net.graph.map(SquaredError, [x, decoded]);
        let noise = |batch: &Tensor, rng: &mut Rng| {
            Ok(Tensor::cat(&[draw(batch, rng)?, normal(rng, batch.dim(0)?, latent)?], 1)?)
        };
        let loss =
            Loss { noise: Some(Box::new(noise)), ..Loss::new(net.graph.finish(&[error, divergence]).into()) };
        train(&loss, &self.weights.flat, examples, schedule, run)
    }

    /// The mean and the log-variance of each row's posterior.
    pub fn encode(&self, rows: &Tensor) -> Result<[Tensor; 2]> {
        let (both, size) =
            (self.encoder.apply(&self.weights.flat.detach(), rows)?, self.latent.iter().product());
        Ok([both.narrow(1, 0, size)?.force_contiguous()?, both.narrow(1, size, size)?.force_contiguous()?])
    }

    /// The row that each latent stands for.
    pub fn decode(&self, latents: &Tensor) -> Result<Tensor> {
        Ok(self.decoder.apply(&self.weights.flat.detach(), latents)?)
    }
}

stored_as_shape_and_weights!(Vae, VaeShape);
