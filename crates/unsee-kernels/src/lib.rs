//! Fused network kernels, as candle operations.
//!
//! A model describes what happens to one row as a [`Graph`], and the finished [`Network`] runs as a
//! single candle operation. On the CPU, rows go through all of it in tiles that stay in cache, with one
//! row to a SIMD lane. For CUDA it is lowered to a [`gpu`] program. Anywhere else it runs as plain candle tensors: that
//! *portable definition* is also what the other two are tested against.
//!
//! ```
//! use candle_core::{Device, Tensor};
//! use unsee_kernels::{Dense, Graph, HardSwish};
//!
//! let layer = Dense { offset: 0, inputs: 2, outputs: 1 };
//! let (mut graph, [x]) = Graph::new([2]);
//! let sum = graph.dense(layer, x);
//! let [y] = graph.map(HardSwish, [sum]);
//! let network = graph.finish(y);
//!
//! let weights = Tensor::new(&[1f32, 1., -3.], &Device::Cpu)?;
//! let rows = Tensor::new(&[[1f32, 2.]], &Device::Cpu)?;
//! assert_eq!(network.apply(&weights, &rows)?.to_vec2::<f32>()?, [[0.]]);
//! # Ok::<(), candle_core::Error>(())
//! ```

mod adamw;
mod descent;
mod device;
#[cfg(test)]
#[path = "../tests/emulator/mod.rs"]
mod emulator;
mod formula;
mod fused;
pub mod gpu;
mod graph;
mod image;
mod lowered;
mod mask;
mod network;
mod ops;
mod portable;
mod real;
mod spline;
mod storage;

#[cfg(test)]
extern crate self as unsee_kernels;

pub use adamw::AdamW;
pub use descent::{Descent, with_frozen};
pub use device::Device;
pub use formula::{Add, FilmGate, Formula, HardSwish, Identity, Silu};
pub use fused::{RUN, columns_of_rows, rows_from_columns};
pub use graph::{Graph, Value};
pub use image::{Conv, GroupNorm, Image, ImageGraph, ImageNet};
pub use mask::Mask;
pub use network::Network;
pub use ops::Dense;
pub use real::Real;
pub use spline::{Bin, Direction, Parameters, Spline};
pub use storage::read;
