//! The encoder and decoder of diffusers' `AutoencoderKL`, with its tensor names.

use serde::{Deserialize, Serialize};
use unsee_kernels::{Image, Silu};

use crate::nn::{Norm, Pictures, Residual};

/// The architecture of an `AutoencoderKL`, or of a lighter relative.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KlShape {
    /// The channels of each level. Each level after the first has half the sides of the last.
    pub channels: Vec<usize>,
    /// The residual blocks of a level of the encoder. The decoder's have one more.
    pub layers: usize,
    /// The channels of the latent.
    pub latent: usize,
    /// GroupNorm's groups. Without them a change to the latent stays local.
    pub groups: Option<usize>,
    /// Whether there is attention between the middle blocks.
    pub attention: bool,
    /// The side of the squares of pixels that the first level takes as one. In diffusers it is 1.
    pub patch: usize,
}

impl KlShape {
    /// That of "What We Don't C", which has 20,270,343 weights for colour images.
    pub fn paper() -> Self {
        Self {
            channels: vec![32, 64, 128, 256],
            layers: 4,
            latent: 4,
            groups: Some(4),
            attention: true,
            patch: 1,
        }
    }

    /// One that suits a laptop. It too divides the sides by eight.
    pub fn small() -> Self {
        Self { channels: vec![48, 64], layers: 1, latent: 4, groups: None, attention: false, patch: 4 }
    }

    pub(super) fn is_valid(&self) -> bool {
        (1..=8).contains(&self.channels.len())
            && self.layers <= 16
            && (1..=16).contains(&self.patch)
            && self.groups.is_none_or(|groups| self.channels.iter().all(|own| own.is_multiple_of(groups)))
    }

    fn norm(&self) -> Option<Norm> {
        self.groups.map(|groups| (groups, 1e-6))
    }

    fn residual(&self, net: &mut Pictures, name: &str, x: Image, outputs: usize) -> Image {
        let names = ["norm1", "conv1", "norm2", "conv2", "conv_shortcut"];
        net.residual(
            name,
            &Residual { names, norm: self.norm(), zeroed: self.groups.is_none() },
            x,
            outputs,
            None,
        )
    }

    fn middle(&self, net: &mut Pictures, side: &str, x: Image) -> Image {
        let (name, channels) = (format!("{side}.mid_block"), x.channels());
        let mut x = self.residual(net, &format!("{name}.resnets.0"), x, channels);
        if self.attention {
            let part = |part| format!("{name}.attentions.0.{part}");
            let inputs = ["to_q", "to_k", "to_v"].map(|own| {
                net.linear(&part(own), x, channels).norm(&part("group_norm"), self.norm()).plain()
            });
            let attended = net.graph.attention(inputs);
            x = net.linear(&part("to_out.0"), attended, channels).skip(Some(x)).plain();
        }
        self.residual(net, &format!("{name}.resnets.1"), x, channels)
    }

    fn last(&self, net: &mut Pictures, side: &str, x: Image, outputs: usize) -> Image {
        net.conv(&format!("{side}.conv_out"), x, outputs)
            .norm(&format!("{side}.conv_norm_out"), self.norm())
            .after(Silu)
    }

    /// Sides that the levels cannot halve are first filled up with the last pixel.
    pub(super) fn encode(&self, net: &mut Pictures, x: Image) -> Image {
        let ([height, width, channels], patch) = (x.shape(), self.patch);
        let [down, across] =
            [height, width].map(|side| side.div_ceil(patch).next_multiple_of(1 << (self.channels.len() - 1)));
        let x =
            net.graph.rearrange(&[x], [down, across, patch * patch * channels], |[row, column, channel]| {
                let (row, column) =
                    (row * patch + channel / channels / patch, column * patch + channel / channels % patch);
                [row.min(height - 1), column.min(width - 1), channel % channels]
            });
        let mut x = net.conv("encoder.conv_in", x, self.channels[0]).plain();
        for (level, &channels) in self.channels.iter().enumerate() {
            let name = format!("encoder.down_blocks.{level}");
            for index in 0..self.layers {
                x = self.residual(net, &format!("{name}.resnets.{index}"), x, channels);
            }
            if level + 1 < self.channels.len() {
                x = net.conv(&format!("{name}.downsamplers.0.conv"), x, channels).halving([0, 1]).plain();
            }
        }
        x = self.middle(net, "encoder", x);
        x = self.last(net, "encoder", x, 2 * self.latent);
        net.conv("quant_conv", x, 2 * self.latent).side(1).plain()
    }

    pub(super) fn decode(&self, net: &mut Pictures, z: Image, image: [usize; 3]) -> Image {
        let z = net.conv("post_quant_conv", z, self.latent).side(1).plain();
        let mut x = net.conv("decoder.conv_in", z, self.channels[self.channels.len() - 1]).plain();
        x = self.middle(net, "decoder", x);
        for (level, &channels) in self.channels.iter().rev().enumerate() {
            let name = format!("decoder.up_blocks.{level}");
            for index in 0..=self.layers {
                x = self.residual(net, &format!("{name}.resnets.{index}"), x, channels);
            }
            if level + 1 < self.channels.len() {
                x = net.upsample(
                    &format!("{name}.upsamplers.0.conv"),
                    x,
                    [2 * x.shape()[0], 2 * x.shape()[1]],
                );
            }
        }
        let (patch, x) = (self.patch, self.last(net, "decoder", x, self.patch.pow(2) * image[2]));
        net.graph.rearrange(&[x], image, |[row, column, channel]| {
            [row / patch, column / patch, (row % patch * patch + column % patch) * image[2] + channel]
        })
    }
}
