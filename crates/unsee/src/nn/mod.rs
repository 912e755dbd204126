//! Networks, and the one loop that trains them.

mod batches;
mod checkpoint;
pub(crate) mod classes;
mod course;
mod mlp;
mod pictures;
mod train;
mod weights;

pub use checkpoint::discard_checkpoints;
pub use classes::cross_entropy;
pub use course::{Losses, Training};
pub(crate) use mlp::Mlp;
pub(crate) use pictures::{Norm, Pictures, Residual};
pub use train::{Draw, Examples, Schedule, unchanged};
pub(crate) use train::{Loss, train};
pub(crate) use weights::{Layout, Stored, Weights, stored_as_shape_and_weights};
