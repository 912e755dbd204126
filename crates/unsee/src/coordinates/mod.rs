//! Fixed changes of coordinates between the user's units and the networks'.
//!
//! They work in double precision, and their Jacobians count in every density.

mod channels;
mod directions;
mod encoding;
mod frame;
mod imputer;
mod mixture;
mod posterior;
mod relaxation;
mod support;
mod warp;
mod whitening;

pub(crate) use channels::Channels;
pub(crate) use directions::Directions;
pub(crate) use encoding::{Correction, Encoding};
pub(crate) use frame::Frame;
pub(crate) use imputer::Imputer;
pub(crate) use mixture::Mixture;
pub(crate) use posterior::{Posteriors, samples};
pub(crate) use relaxation::Relaxation;
pub(crate) use support::Support;
pub(crate) use warp::{Warp, Warps, standardised};
pub(crate) use whitening::Whitening;
