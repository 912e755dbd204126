//! The steps of a graph. Each is written as fused forward and backward passes, as plain tensors, and for a GPU.

mod constant;
mod convolve;
mod dense;
mod gather;
mod map;
mod splines;
mod sum;
#[cfg(test)]
pub(crate) mod tests;

use candle_core::Result;

pub(crate) use constant::Constant;
pub(crate) use convolve::Convolve;
pub use dense::Dense;
pub(crate) use dense::{Activated, Affine};
pub(crate) use gather::Gather;
pub(crate) use map::Map;
pub(crate) use splines::{Conditioned, Splines};
pub(crate) use sum::Sum;

use crate::fused::{Backward, Forward};
use crate::lowered::Lowering;
use crate::portable::Portable;

pub(crate) trait Op: Send + Sync {
    /// Computes the outputs for one tile.
    fn forward(&self, pass: &mut Forward);

    /// Adds to the gradients by its inputs and weights, from those by its outputs.
    fn backward(&self, pass: &mut Backward);

    /// Computes the outputs with plain tensors.
    fn portable(&self, pass: &mut Portable) -> Result<()>;

    /// Adds its steps, forward and back, to a GPU's program.
    fn lower(&self, pass: &mut Lowering);
}
