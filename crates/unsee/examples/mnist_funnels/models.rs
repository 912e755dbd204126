//! The models of the talk's table 4.

use unsee::flow::LayerShape::{self, *};
use unsee::flow::Map;
use unsee::nn::Schedule;

use crate::common::Options;

pub struct Model {
    pub name: &'static str,
    pub layers: Vec<LayerShape>,
    pub schedule: Schedule,
    /// The talk's bits per dimension on MNIST and on Fashion-MNIST.
    pub talk: [f64; 2],
}

/// The parts of the convolutional models at one size.
struct Glow {
    map: Map,
    hidden: Vec<usize>,
    /// The steps at each level.
    depth: usize,
    decoder: Vec<LayerShape>,
}

impl Glow {
    /// Squeezes an image of `channels`, and takes it through ActNorm, a 1×1 convolution and a coupling `times` over.
    fn level(&self, channels: usize, times: usize) -> Vec<LayerShape> {
        vec![Squeeze, self.steps(4 * channels, times)]
    }

    fn steps(&self, channels: usize, times: usize) -> LayerShape {
        Repeat {
            times,
            layers: vec![ActNorm, Lu, LayerShape::coupling(channels / 2, self.map, &self.hidden)],
        }
    }

    fn nsf(&self) -> Vec<LayerShape> {
        [self.level(1, self.depth), self.level(4, self.depth), vec![self.steps(16, self.depth)]].concat()
    }

    /// The sides go 28, 14, 7, 4, 2. Odd ones are padded with noise that is accounted for, not with zeros.
    fn funnel_nsf(&self, funnels: usize) -> Vec<LayerShape> {
        let funnel = [Unsqueeze, ActNorm, ConvolutionalFunnel { decoder: self.decoder.clone() }, Pad];
        let layers = [self.level(1, 1), funnel.into(), self.level(1, self.depth), vec![Unsqueeze]].concat();
        vec![Repeat { times: funnels, layers }]
    }
}

fn funnel_mlp(latent: usize) -> Vec<LayerShape> {
    let decoder = vec![LayerShape::gaussian(&[256; 3])];
    let layer = |kept| [Activation { bins: 10, bound: 4. }, LinearFunnel { kept, decoder: decoder.clone() }];
    [Flatten].into_iter().chain([512, 256, 128, 64, latent].into_iter().flat_map(layer)).collect()
}

fn vae(latent: usize) -> Vec<LayerShape> {
    let network = vec![LayerShape::gaussian(&[512; 3])];
    vec![Flatten, Vae { latent, encoder: network.clone(), decoder: network }]
}

pub fn all(options: &Options) -> Vec<Model> {
    let map = options.pick(Map::Spline { bins: 4, bound: 4. }, Map::Spline { bins: 2, bound: 3. });
    let decoder = options.pick(
        vec![LayerShape::gaussian(&[32]), Couplings { count: 2, map, hidden: vec![32; 3] }],
        vec![Repeat {
            times: 7,
            layers: vec![
                Autoregressive { map: Map::Spline { bins: 8, bound: 4. }, hidden: vec![64; 2] },
                Reverse,
            ],
        }],
    );
    let glow =
        Glow { map, decoder, hidden: options.pick(vec![32; 3], vec![64; 7]), depth: options.pick(4, 7) };
    let pixels =
        vec![Image { height: 28, width: 28 }, Dequantise { levels: 256, encoder: vec![] }, Logit, ActNorm];
    let model = |name, layers, cpu_steps, cpu_rate, talk| {
        let (steps, batch, learning_rate) = options.pick((cpu_steps, 64, cpu_rate), (200_000, 512, 5e-4));
        let schedule =
            Schedule { steps: options.steps.unwrap_or(steps), batch, learning_rate, weight_decay: 0.01 };
        Model { name, layers: [pixels.clone(), layers].concat(), schedule, talk }
    };
    vec![
        model("VAE", vae(4), 3000, 1e-3, [7.30, 10.40]),
        model("VAE", vae(16), 3000, 1e-3, [6.95, 12.66]),
        model("F-NSF", glow.funnel_nsf(4), 2500, 8e-3, [1.21, 23.42]),
        model("F-NSF", glow.funnel_nsf(3), 2500, 8e-3, [1.28, 11.32]),
        model("F-MLP", funnel_mlp(4), 3000, 2e-3, [2.86, 30.98]),
        model("F-MLP", funnel_mlp(16), 3000, 2e-3, [2.84, 28.59]),
        model("NSF", glow.nsf(), 12_000, 8e-3, [1.10, 4.80]),
    ]
}
