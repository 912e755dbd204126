//! Remove what you already know from your data, and find what is left.
//!
//! An [`Eraser`] takes known factors out of a table by conditional flow matching. A [`Density`] is a funnel
//! flow with exact likelihoods, which ranks the odd rows and generates new ones. [`discover`] does both.
//!
//! ```no_run
//! use unsee::{Roles, Run, Settings};
//!
//! let table = unsee::io::Reader::open("examples/data/dijets.parquet")?.read_all()?;
//! let roles = Roles { features: vec!["j*".into()], known: vec!["j1_mass".into()], ..Roles::default() };
//! let found = unsee::discover(&table, &Settings { roles, ..Settings::default() }, &Run::seeded(0))?;
//! println!("the strangest row is {}", found.summary.candidates[0].row);
//! found.model.save("model.safetensors")?;
//! # Ok::<(), unsee::Error>(())
//! ```
//!
//! Tables are Arrow batches. The model families underneath, [`flow`] and [`matching`], work on candle tensors.

mod archive;
mod array;
mod columns;
mod coordinates;
mod discrete;
mod error;
pub mod flow;
pub mod matching;
mod matrix;
mod neighborhoods;
pub mod nn;
mod run;
pub mod stats;
mod tasks;
pub mod vae;

pub use columns::{ColumnSummary, Columns, MIN_ROWS, Role, Roles, WeightSummary};
pub use error::{Error, Result};
pub use run::{Progress, Rng, Run, random};
pub use tasks::*;
pub use unsee_kernels::Device;
pub use {arrow, candle_core as candle, unsee_io as io};
