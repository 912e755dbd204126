//! The description of a VAE.

use serde::{Deserialize, Serialize};
use unsee_kernels::Image;

use super::{KlShape, mlp, vgg};
use crate::Result;
use crate::error::fail;
use crate::nn::Pictures;

/// The widest layer.
const MAX_WIDTH: usize = 4096;

/// The architecture of a [`Vae`](super::Vae).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VaeShape {
    /// The height, width and channels of a row. A vector has one pixel.
    pub image: [usize; 3],
    /// Its encoder and decoder.
    pub network: VaeNetwork,
}

/// An encoder and a decoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum VaeNetwork {
    /// Residual convolutions to a small image, as in diffusers' `AutoencoderKL`.
    Kl(KlShape),
    /// Plain convolutions and max pooling to a vector, for images whose sides are at least 8.
    Vgg {
        /// The channels of the first level. Each of the next three has twice those of the last.
        width: usize,
        /// The length of the latent.
        latent: usize,
        /// Whether the last level is pooled too, as in the paper. The latent then says more of what an image shows, and
        /// less of exactly where.
        #[serde(default)]
        pools_last: bool,
    },
    /// Dense layers to a vector.
    Mlp {
        /// The widths of the encoder's hidden layers, and backwards of the decoder's.
        hidden: Vec<usize>,
        /// The length of the latent.
        latent: usize,
    },
}

impl VaeNetwork {
    /// The one that users call `small`, `kl`, `vgg` or `mlp`. By default a `latent` has 4 channels, or 64 numbers.
    pub fn named(name: &str, latent: Option<usize>) -> Result<Self> {
        let (channels, latent) = (latent.unwrap_or(4), latent.unwrap_or(64));
        Ok(match name {
            "small" => Self::Kl(KlShape { latent: channels, ..KlShape::small() }),
            "kl" => Self::Kl(KlShape { latent: channels, ..KlShape::paper() }),
            "vgg" => Self::Vgg { width: 16, latent, pools_last: true },
            "mlp" => Self::Mlp { hidden: vec![256; 2], latent },
            _ => fail!(Setting, "'{name}' is not an architecture; choose from small, kl, vgg, mlp"),
        })
    }
}

impl VaeShape {
    pub(super) fn check(&self) -> Result<()> {
        let are_widths = |widths: &[usize]| {
            widths.len() <= 64 && widths.iter().all(|width| (1..=MAX_WIDTH).contains(width))
        };
        let (fits, needs) = match &self.network {
            VaeNetwork::Kl(kl) => (
                are_widths(&kl.channels) && are_widths(&[kl.latent]) && kl.is_valid(),
                "one to eight levels of up to 16 layers, a patch of 1 to 16, and groups that divide all channels",
            ),
            VaeNetwork::Vgg { width, latent, .. } => (
                are_widths(&[width.saturating_mul(8), *latent]) && self.image[0].min(self.image[1]) >= 8,
                "images whose sides are at least 8",
            ),
            VaeNetwork::Mlp { hidden, latent } => {
                (are_widths(hidden) && are_widths(&[*latent]), "at most 64 layers")
            }
        };
        if !fits || self.image.contains(&0) {
            fail!(
                Setting,
                "this autoencoder needs {needs}, and a latent and layers of 1 to {MAX_WIDTH} channels"
            );
        }
        Ok(())
    }

    /// How many rows go through together: more where the weights are many and the pixels few.
    pub(super) fn group(&self) -> usize {
        match self.network {
            VaeNetwork::Kl(ref kl) => ((kl.patch.pow(2) << 14) / (self.image[0] * self.image[1])).clamp(1, 4),
            VaeNetwork::Vgg { .. } => 8,
            VaeNetwork::Mlp { .. } => 64,
        }
    }

    /// The latent's means, and then its log-variances, as the channels of one image.
    pub(super) fn encode(&self, net: &mut Pictures, x: Image) -> Image {
        match &self.network {
            VaeNetwork::Kl(kl) => kl.encode(net, x),
            &VaeNetwork::Vgg { width, latent, pools_last } => {
                vgg::encode(net, x, [width, latent], pools_last)
            }
            VaeNetwork::Mlp { hidden, latent } => mlp(net, "encoder", x, hidden.iter(), [1, 1, 2 * latent]),
        }
    }

    pub(super) fn decode(&self, net: &mut Pictures, z: Image) -> Image {
        match &self.network {
            VaeNetwork::Kl(kl) => kl.decode(net, z, self.image),
            &VaeNetwork::Vgg { width, pools_last, .. } => {
                vgg::decode(net, z, (width, pools_last), self.image)
            }
            VaeNetwork::Mlp { hidden, .. } => mlp(net, "decoder", z, hidden.iter().rev(), self.image),
        }
    }
}
