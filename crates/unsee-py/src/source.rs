//! Tables on their way in and out.

use std::path::{Path, PathBuf};

use arrow_pyarrow::{PyArrowType, Table};
use pyo3::prelude::*;
use unsee::arrow::array::RecordBatch;
use unsee::io::Reader;
use unsee::{Input, Result, Run, Shard};

use crate::call::Call;

#[derive(FromPyObject)]
pub enum Source {
    Batch(PyArrowType<RecordBatch>),
    Path(PathBuf),
}

/// A table, and another whose columns are joined to it.
#[derive(FromPyObject)]
pub struct Data(Tables, Option<Tables>);

/// A path, or the parts of a table.
pub type Tables = Vec<Source>;

/// The `labels` of a text file stay text.
pub fn open(tables: Tables, name: &str, labels: &[&str], run: &Run) -> Result<Input> {
    let mut parts = Vec::new();
    for source in tables {
        match source {
            Source::Path(path) => return Input::open(path, labels, run),
            Source::Batch(batch) => parts.push(batch.0),
        }
    }
    Ok(Reader::of_batches(name, parts)?.into())
}

impl Data {
    pub fn paths(&self) -> Vec<&Path> {
        let sources = self.0.iter().chain(self.1.iter().flatten());
        sources
            .filter_map(|source| if let Source::Path(path) = source { Some(&**path) } else { None })
            .collect()
    }

    pub fn open(self, id: Option<&str>, labels: &[&str], run: &Run) -> Result<Input> {
        let input = open(self.0, "data", labels, run)?;
        match self.1 {
            Some(other) => input.joined(&open(other, "join", labels, run)?, id, run),
            None => Ok(input),
        }
    }
}

/// The batches, of which there is at least one, as a pyarrow table.
pub fn table(batches: Vec<RecordBatch>) -> Result<PyArrowType<Table>> {
    let schema = batches[0].schema();
    Ok(PyArrowType(Table::try_new(batches, schema)?))
}

/// How many rows a file has.
#[pyfunction]
pub fn count_rows(py: Python, path: PathBuf, call: &Call) -> PyResult<usize> {
    call.run(py, |_| Ok(Reader::open(path)?.rows()))
}

/// These rows of a file, or else all.
#[pyfunction]
pub fn read(
    py: Python,
    path: PathBuf,
    rows: Option<(usize, usize)>,
    call: &Call,
) -> PyResult<PyArrowType<Table>> {
    call.run(py, |run| {
        let rows = rows.map_or(Shard::ALL, |(start, end)| Shard::rows(start..end));
        table(unsee::map_input(&Input::open(path, &[], run)?, rows, None, |_, batch| Ok(batch.clone()), run)?)
    })
}
