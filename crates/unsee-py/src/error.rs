//! Rust's errors as Python's exceptions.

use std::io;

use pyo3::exceptions::{PyFloatingPointError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use unsee::Error;

pub fn exception(error: &Error) -> PyErr {
    let (mut cause, message) = (error, error.to_string());
    while let Error::InFile { cause: inner, .. } = cause {
        cause = inner;
    }
    match cause {
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        Error::Numerical(_) => PyFloatingPointError::new_err(message),
        Error::Tensor(_) => PyRuntimeError::new_err(message),
        // The system's own errors keep their kind. Any other is about what the file holds.
        Error::File(file) => {
            match file.cause.downcast_ref::<io::Error>().filter(|own| own.raw_os_error().is_some()) {
                Some(own) => io::Error::new(own.kind(), message).into(),
                None => PyValueError::new_err(message),
            }
        }
        _ => PyValueError::new_err(message),
    }
}
