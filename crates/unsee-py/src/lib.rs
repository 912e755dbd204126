//! `unsee._native`: tables cross as Arrow, and options and summaries as JSON.

mod call;
mod error;
mod fit;
mod model;
mod options;
mod source;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| unsee_cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        call::Call, fit::calibrate, fit::discover, fit::fit, main, model::Model, source::count_rows,
        source::read,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
