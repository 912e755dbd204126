//! The layers that every [`LayerShape`](super::LayerShape) is made of.

mod augment;
mod autoregressive;
mod conditioner;
mod coupling;
mod dequantise;
mod funnel;
mod linear;
mod rearrangement;
mod scalar;
mod symmetry;

pub(super) use augment::Augment;
pub(super) use autoregressive::Autoregressive;
pub(super) use conditioner::Conditioner;
pub(super) use coupling::{ActNorm, Coupling};
pub(super) use dequantise::{Dequantise, Logit};
pub(super) use funnel::Funnel;
pub(super) use linear::Linear;
pub(super) use rearrangement::Rearrangement;
pub(super) use scalar::Scalar;
pub(super) use symmetry::{Abs, Max, Sort};
