//! The UNet behind a velocity field of images: that of TorchCFM, with its tensor names.

use serde::{Deserialize, Serialize};
use unsee_kernels::{Graph, Image, ImageNet, Real, Silu, Value, formula};

use crate::Result;
use crate::error::fail;
use crate::nn::{Layout, Pictures, Residual};

/// The architecture of a [`Field`](super::Field) of images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UNetShape {
    /// The height, width and channels of a row.
    pub image: [usize; 3],
    /// The width of its context. A linear map of it is added to the time's embedding.
    pub context: usize,
    /// The channels of each level. Each level after the first has half the sides of the last.
    pub channels: Vec<usize>,
    /// The levels that have attention, from 0. The middle always has.
    pub attention: Vec<usize>,
    /// GroupNorm's groups. Without them a change to the image stays local, but for attention.
    pub groups: Option<usize>,
}

impl UNetShape {
    /// That of "What We Don't C", which has 6,083,780 weights for four channels and ten classes.
    pub fn paper(image: [usize; 3], context: usize) -> Self {
        Self { image, context, channels: vec![64, 128, 128, 128], attention: vec![1], groups: Some(32) }
    }

    /// One that suits a laptop.
    pub fn small(image: [usize; 3], context: usize) -> Self {
        Self { image, context, channels: vec![32, 64, 64], attention: Vec::new(), groups: Some(8) }
    }
}

/// How many rows go through together, since the low levels have many weights and few pixels.
const GROUP: usize = 4;

/// A Taylor series in `x²`, by Horner's rule.
#[inline(always)]
fn alternating<R: Real>(x: R, first_power: usize) -> R {
    let mut sum = x.constant(1.);
    for term in (1..=5).rev() {
        let power = (first_power + 2 * term) as f64;
        sum = sum * x * x * -(power * (power - 1.)).recip() + 1.;
    }
    sum
}

formula! {
    /// The cosine and sine of the time times a frequency. Both are at most 1, where the series are right to 1e-8.
    Waves: 2 -> 2 = |t, frequency| [alternating(t * frequency, 0), alternating(t * frequency, 1) * t * frequency]
}

pub(super) struct UNet {
    net: ImageNet,
    frequencies: Vec<f64>,
}

struct Builder<'a> {
    net: Pictures<'a>,
    shape: &'a UNetShape,
    embedding: Image,
}

impl Builder<'_> {
    fn residual(&mut self, name: &str, x: Image, outputs: usize) -> Image {
        let names = ["in_layers.0", "in_layers.2", "out_layers.0", "out_layers.3", "skip_connection"];
        let shift = self.net.linear(&format!("{name}.emb_layers.1"), self.embedding, outputs).after(Silu);
        self.net.residual(name, &Residual { names, norm: self.norm(), zeroed: true }, x, outputs, Some(shift))
    }

    fn norm(&self) -> Option<(usize, f64)> {
        self.shape.groups.map(|groups| (groups, 1e-5))
    }

    fn attention(&mut self, name: &str, x: Image) -> Image {
        let norm = self.norm();
        let all = self
            .net
            .linear(&format!("{name}.qkv"), x, 3 * x.channels())
            .norm(&format!("{name}.norm"), norm)
            .plain();
        let inputs = self.net.graph.chunks(all);
        let attended = self.net.graph.attention(inputs);
        self.net.linear(&format!("{name}.proj_out"), attended, x.channels()).zeroed().skip(Some(x)).plain()
    }

    /// A residual block, and attention if the level has it. It also gives how many parts that was.
    fn block(&mut self, name: &str, x: Image, level: usize) -> (Image, usize) {
        let x = self.residual(&format!("{name}.0"), x, self.shape.channels[level]);
        if self.shape.attention.contains(&level) {
            (self.attention(&format!("{name}.1"), x), 2)
        } else {
            (x, 1)
        }
    }

    /// Every image on the way down.
    fn descend(&mut self, x: Image) -> Vec<Image> {
        let mut path = vec![self.net.conv("input_blocks.0.0", x, self.shape.channels[0]).plain()];
        for level in 0..self.shape.channels.len() {
            let (x, _) = self.block(&format!("input_blocks.{}", path.len()), path[path.len() - 1], level);
            path.push(x);
            if level + 1 < self.shape.channels.len() {
                path.push(
                    self.net
                        .conv(&format!("input_blocks.{}.0.op", path.len()), x, x.channels())
                        .halving([1, 1])
                        .plain(),
                );
            }
        }
        path
    }

    fn ascend(&mut self, mut x: Image, path: &[Image]) -> Image {
        for (index, step) in (0..path.len()).rev().enumerate() {
            let (name, both) = (format!("output_blocks.{index}"), self.net.graph.concat(&[x, path[step]]));
            let parts;
            (x, parts) = self.block(&name, both, step / 2);
            if step > 0 && step % 2 == 0 {
                let [height, width, _] = path[step - 1].shape();
                x = self.net.upsample(&format!("{name}.{parts}.conv"), x, [height, width]);
            }
        }
        x
    }
}

impl UNet {
    pub fn new(layout: &mut Layout, shape: &UNetShape) -> Result<Self> {
        let fits = |&own: &usize| {
            (2..=4096).contains(&own)
                && own.is_multiple_of(2)
                && own.is_multiple_of(shape.groups.unwrap_or(1))
        };
        if shape.image.contains(&0)
            || !(1..=8).contains(&shape.channels.len())
            || !shape.channels.iter().all(fits)
        {
            fail!(
                Setting,
                "a UNet needs an image, and one to eight levels of even widths up to 4096 that its groups divide"
            );
        }
        let width = shape.channels[0];
        let (mut net, [x, given]) =
            Pictures::new(layout, GROUP, [shape.image, [1, 1, width + shape.context]]);
        let time = net.graph.rearrange(&[given], [1, 1, width], |cell| cell);
        let context = (shape.context > 0).then(|| {
            let context =
                net.graph.rearrange(&[given], [1, 1, shape.context], |[.., channel]| [0, 0, width + channel]);
            net.linear("label_emb", context, 4 * width).gain((shape.context as f64).sqrt()).plain()
        });
        let hidden = net.linear("time_embed.0", time, 4 * width).plain();
        let embedding = net.linear("time_embed.2", hidden, 4 * width).skip(context).after(Silu);

        let mut builder = Builder { net, shape, embedding };
        let path = builder.descend(x);
        let mut x = path[path.len() - 1];
        x = builder.residual("middle_block.0", x, x.channels());
        x = builder.attention("middle_block.1", x);
        x = builder.residual("middle_block.2", x, x.channels());
        let (x, norm) = (builder.ascend(x, &path), builder.norm());
        let y = builder.net.conv("out.2", x, shape.image[2]).norm("out.0", norm).zeroed().after(Silu);
        let frequencies =
            (0..width / 2).map(|index| 1e4f64.powf(-2. * index as f64 / width as f64)).collect();
        Ok(Self { net: builder.net.graph.finish(&[y]), frequencies })
    }

    pub fn apply(&self, graph: &mut Graph, x: Value, context: Value, t: Value) -> Value {
        let frequencies = graph.constant(&self.frequencies);
        let [cosines, sines] = graph.map(Waves, [t, frequencies]);
        let input = graph.concat(&[x, cosines, sines, context]);
        graph.convolve(&self.net, input)
    }
}
