//! The description of a flow.

use serde::{Deserialize, Serialize};

/// The architecture of a [`Flow`](super::Flow).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlowShape {
    /// The width of a row.
    pub features: usize,
    /// The width of its context, which every layer sees.
    pub context: usize,
    /// The layers, from the data side. A standard normal distribution follows the last.
    pub layers: Vec<LayerShape>,
}

/// An invertible map of one number, whose parameters a network computes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Map {
    /// A shift and a scale.
    Affine,
    /// A rational-quadratic spline.
    Spline {
        /// Its pieces.
        #[serde(default = "bins")]
        bins: usize,
        /// It is the identity beyond `±bound`.
        #[serde(default = "bound")]
        bound: f64,
    },
}

impl Default for Map {
    fn default() -> Self {
        Self::spline(bins())
    }
}

impl Map {
    /// A spline on `[-5, 5]`.
    pub fn spline(bins: usize) -> Self {
        Self::Spline { bins, bound: bound() }
    }
}

/// One layer of a flow, or a few that belong together.
///
/// After [`Image`](Self::Image), a row is an image, "columns" are the channels of each pixel, and networks
/// are convolutional. A *decoder* is a flow of dropped columns, given the kept ones and the outer context.
/// An *encoder* is an exact flow of added columns, given the row and the outer context; without layers it is
/// the standard normal distribution. `hidden` lists the widths of a network's hidden layers.
///
/// A coupling leaves its first `passive` columns as they are, and maps each of the others given those and
/// the context. The mapped columns come out first, so that couplings in a row take turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum LayerShape {
    /// A coupling by rational-quadratic splines of `bins` pieces, which are the identity beyond `±bound`.
    Spline {
        passive: usize,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
        #[serde(default = "bins")]
        bins: usize,
        #[serde(default = "bound")]
        bound: f64,
    },
    /// A coupling by a shift and a scale.
    Affine {
        passive: usize,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
    },
    /// `count` couplings that take turns on halves of the columns, which are dealt anew after each two.
    Couplings {
        count: usize,
        #[serde(default)]
        map: Map,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
    },
    /// Maps each column given those before it.
    Autoregressive {
        #[serde(default)]
        map: Map,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
    },
    /// One spline for all columns.
    Activation {
        #[serde(default = "bins")]
        bins: usize,
        #[serde(default = "bound")]
        bound: f64,
    },
    /// A shift and a scale for each column, which start by standardising it.
    ActNorm,
    /// An invertible matrix, as a lower and an upper triangle. On an image it is a 1×1 convolution.
    Lu,
    /// [`Shuffle`](Self::Shuffle), then [`Lu`](Self::Lu).
    Plu,
    /// Stretches the unit interval over the line.
    Logit,

    /// Column `i` comes from column `order[i]`.
    Permutation(Vec<usize>),
    /// The columns backwards.
    Reverse,
    /// A fixed permutation that looks random.
    Shuffle,
    /// Takes the row as an image, stored as `height × width × channels`.
    Image { height: usize, width: usize },
    /// Takes an image as a plain row.
    Flatten,
    /// Turns each 2×2 pixels into one: channel `c` becomes `4c + 2 × row + column`.
    Squeeze,
    /// The inverse of [`Squeeze`](Self::Squeeze).
    Unsqueeze,
    /// Makes odd sides even with standard normal noise, whose density is accounted for. A bound, if it pads.
    Pad,

    /// Keeps the first `kept` columns, and leaves the rest to the decoder: SurVAE's slice.
    #[serde(alias = "slice")]
    Funnel {
        kept: usize,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },
    /// Maps the last `kept` columns given the others, and drops those.
    CouplingFunnel {
        kept: usize,
        #[serde(default)]
        map: Map,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },
    /// As [`CouplingFunnel`](Self::CouplingFunnel), and each kept column also sees the kept ones before it.
    AutoregressiveFunnel {
        kept: usize,
        #[serde(default)]
        map: Map,
        #[serde(default = "hidden")]
        hidden: Vec<usize>,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },
    /// A wide matrix whose square part is in PLU form: the layer of an F-MLP.
    LinearFunnel {
        kept: usize,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },
    /// A 2×2 convolution of stride 2, which halves both sides. The decoder gives three pixels of each four.
    ConvolutionalFunnel {
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },

    /// Puts `added` random columns before the others. A bound.
    Augment {
        added: usize,
        #[serde(default)]
        encoder: Vec<LayerShape>,
    },
    /// The dimension-increasing funnel: [`Augment`](Self::Augment), then [`Plu`](Self::Plu). A bound.
    WideningFunnel {
        added: usize,
        #[serde(default = "gaussian")]
        encoder: Vec<LayerShape>,
    },
    /// Replaces the row by `latent` columns from the encoder, and leaves it to the decoder. A bound.
    Vae {
        latent: usize,
        #[serde(default = "gaussian")]
        encoder: Vec<LayerShape>,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },
    /// Spreads whole numbers below `levels` over the unit interval: evenly, or as the encoder learns. A bound
    /// on their probability. Only [`Image`](Self::Image) may come before it.
    #[serde(alias = "dequantize")]
    Dequantise {
        levels: usize,
        #[serde(default)]
        encoder: Vec<LayerShape>,
    },
    /// Forgets each column's sign.
    Abs,
    /// Forgets the order of the columns.
    Sort,
    /// Keeps the greatest of each `size` columns in a row. The decoder gives the gaps down to the others.
    Max {
        size: usize,
        #[serde(default = "gaussian")]
        decoder: Vec<LayerShape>,
    },

    /// The layers `times` over, each time with weights of their own.
    Repeat { times: usize, layers: Vec<LayerShape> },
    /// Layers that do not see the context.
    Unconditional(Vec<LayerShape>),
    /// The layers of a fitted flow, which training leaves alone. [`Flow::with_base`](super::Flow::with_base)
    /// makes it.
    Base(Vec<LayerShape>),
}

fn hidden() -> Vec<usize> {
    vec![64, 64]
}

fn bins() -> usize {
    8
}

fn bound() -> f64 {
    5.
}

fn gaussian() -> Vec<LayerShape> {
    vec![LayerShape::gaussian(&hidden())]
}

impl LayerShape {
    /// What [`Couplings`](Self::Couplings) of splines on `[-5, 5]` stands for, with `width` columns.
    pub fn spline_couplings(count: usize, width: usize, hidden: &[usize], bins: usize) -> Vec<Self> {
        Self::couplings(count, width, Map::spline(bins), hidden)
    }

    /// Before each two couplings, a perfect shuffle deals the columns into new halves.
    pub(super) fn couplings(count: usize, width: usize, map: Map, hidden: &[usize]) -> Vec<Self> {
        let half = width / 2;
        let shuffle = (1..width).step_by(2).chain((0..width).step_by(2));
        let coupling = |passive| Self::coupling(passive, map, hidden);
        let layers = (0..count).flat_map(|layer| match layer % 2 {
            0 => vec![Self::Permutation(shuffle.clone().collect()), coupling(half)],
            _ => vec![coupling((width - half).min(width.saturating_sub(1)))],
        });
        layers.collect()
    }

    /// Its name in a description.
    pub(super) fn kind(&self) -> &'static str {
        serde_variant::to_variant_name(self).unwrap_or_default()
    }

    /// A coupling by `map`.
    pub fn coupling(passive: usize, map: Map, hidden: &[usize]) -> Self {
        match map {
            Map::Affine => Self::Affine { passive, hidden: hidden.into() },
            Map::Spline { bins, bound } => Self::Spline { passive, hidden: hidden.into(), bins, bound },
        }
    }

    /// A coupling by splines on `[-5, 5]`.
    pub fn spline(passive: usize, hidden: &[usize], bins: usize) -> Self {
        Self::coupling(passive, Map::spline(bins), hidden)
    }

    /// A shift and a scale for every column, computed from the context alone: a Gaussian decoder or encoder.
    pub fn gaussian(hidden: &[usize]) -> Self {
        Self::coupling(0, Map::Affine, hidden)
    }
}
