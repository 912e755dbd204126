//! A small convolutional classifier, to judge edited images by.

use anyhow::Result;
use rand::RngExt;
use unsee::Rng;
use unsee::candle::{Device, Tensor, Var};
use unsee::io::images::{ImageShape, Images, turn};
use unsee_kernels::{AdamW, Conv, Dense, Graph, HardSwish, Identity, ImageGraph, Network};

const BATCH: usize = 32;

pub struct Classifier {
    logits: Network,
    weights: Var,
}

/// Each image comes with how it is [turned](turn).
fn rows(images: &Images, which: impl Iterator<Item = (usize, u8)>) -> Result<Tensor> {
    let (size, mut pixels) = (images.shape.values(), Vec::new());
    for (row, (index, how)) in which.enumerate() {
        pixels.extend(images.pixels[index * size..][..size].iter().map(|byte| byte / 64. - 1.));
        turn(&mut pixels[row * size..], images.shape, how);
    }
    Ok(Tensor::from_vec(pixels, ((), size), &Device::Cpu)?)
}

impl Classifier {
    /// Convolutions of stride 2 go down to at most 4×4, and two dense layers follow. Images without an up are
    /// `turned` at random.
    pub fn fit(
        images: &Images,
        labels: &[usize],
        (steps, turned): (usize, bool),
        rng: &mut Rng,
    ) -> Result<Self> {
        let (ImageShape { height, width, channels }, classes) =
            (images.shape, labels.iter().max().map_or(1, |last| last + 1));
        let ((mut net, [mut x]), mut start) = (ImageGraph::new(4, [[height, width, channels]]), Vec::new());
        let mut kernel = |inputs: usize, outputs| {
            let layer = Dense { offset: start.len(), inputs, outputs };
            start.extend((0..layer.weights()).map(|_| rng.random_range(-2.5..2.5) / (inputs as f32).sqrt()));
            layer
        };
        let halving = |kernel| Conv { stride: 2, ..Conv::same(kernel, 3) };
        x = net.conv(x, (None, Identity), halving(kernel(9 * channels, 16)), None);
        while x.shape()[0].max(x.shape()[1]) > 4 {
            x = net.conv(
                x,
                (None, HardSwish),
                halving(kernel(9 * x.channels(), 64.min(2 * x.channels()))),
                None,
            );
        }
        x = net.reshape(x, [1, 1, x.shape().iter().product()]);
        for outputs in [64, classes] {
            x = net.conv(x, (None, HardSwish), Conv::same(kernel(x.channels(), outputs), 1), None);
        }
        let net = net.finish(&[x]);
        let (mut graph, [image, answer]) = Graph::new([images.shape.values(), classes]);
        let logits = graph.convolve(&net, image);
        let loss = unsee::nn::cross_entropy(&mut graph, logits, answer);
        let (loss, weights) = (graph.finish(loss), Var::new(start, &Device::Cpu)?);

        let mut optimiser = AdamW::new(&weights, 0.1, 1.)?;
        for step in 0..steps {
            let batch: Vec<_> = (0..BATCH).map(|_| rng.random_range(0..labels.len())).collect();
            let answers =
                batch.iter().flat_map(|&row| (0..classes).map(move |class| f32::from(labels[row] == class)));
            let answers = Tensor::from_vec(answers.collect(), (BATCH, classes), &Device::Cpu)?;
            let batch = batch.into_iter().map(|row| (row, if turned { rng.random() } else { 0 }));
            let input = Tensor::cat(&[rows(images, batch)?, answers], 1)?;
            optimiser.step(
                &weights,
                &loss.mean_and_gradient(&weights, &input)?.1,
                2e-3 * (1. - step as f64 / steps as f64),
            )?;
        }
        Ok(Self { logits: net.into(), weights })
    }

    /// The share of the images that it gives the `wanted` class.
    pub fn agreement(&self, images: &Images, wanted: impl Fn(usize) -> usize) -> Result<f64> {
        let count = images.pixels.len() / images.shape.values();
        let found = self
            .logits
            .apply(&self.weights.detach(), &rows(images, (0..count).map(|row| (row, 0)))?)?
            .argmax(1)?
            .to_vec1::<u32>()?;
        Ok((0..count).filter(|&row| found[row] as usize == wanted(row)).count() as f64 / count as f64)
    }
}
