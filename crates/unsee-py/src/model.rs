//! A fitted model, and what it does to tables.

use std::path::PathBuf;

use arrow_pyarrow::{PyArrowType, Table};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Deserialize;
use unsee::arrow::array::RecordBatch;
use unsee::io::{AtomicFile, check_output};
use unsee::{Columns, Draws, Input, Removal, Result, Run, Shard, Spectra, SpectraSettings, Way};

use crate::call::Call;
use crate::error::exception;
use crate::options::parse;
use crate::source::{Data, Tables, open, table};

#[pyclass(frozen, module = "unsee._native")]
pub struct Model(pub unsee::Model);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Task {
    Residual { guidance: f64, time: f64 },
    Restore {},
    Edit { changes: Vec<(String, String)> },
    Score {},
    Encode {},
    Decode {},
    Unfold { draws: usize, spectra: Option<SpectraSettings> },
    Fold { draws: usize },
}

impl Model {
    fn columns_of(&self, kind: &str) -> Result<&Columns> {
        Ok(match kind {
            "eraser" => self.0.eraser()?.columns(),
            "density" => self.0.density()?.columns(),
            "autoencoder" => self.0.autoencoder()?.columns(),
            "unfolder" => self.0.unfolder()?.columns(Way::Unfold),
            _ => self.0.unfolder()?.columns(Way::Fold),
        })
    }

    fn open(&self, task: &Task, data: Data, run: &Run) -> Result<(Input, Option<&Columns>)> {
        let columns = self.columns_of(match task {
            Task::Residual { .. } | Task::Restore {} | Task::Edit { .. } => "eraser",
            Task::Score {} => "density",
            Task::Encode {} | Task::Decode {} => "autoencoder",
            Task::Unfold { .. } => "unfolder",
            Task::Fold { .. } => "folder",
        })?;
        let input = data.open(columns.id(), &columns.labels(), run)?;
        Ok(match task {
            Task::Residual { .. } | Task::Edit { .. } | Task::Score {} => {
                (self.0.reading(input), Some(columns))
            }
            Task::Restore {} | Task::Decode {} => (input, None),
            Task::Encode {} => (input, Some(columns)),
            Task::Unfold { draws, .. } | Task::Fold { draws } => {
                (input.for_draws(*draws, columns), Some(columns))
            }
        })
    }

    fn work(
        &self,
        task: &Task,
        spectra: Option<&Spectra>,
        (first_row, batch): (usize, &RecordBatch),
        run: &Run,
    ) -> Result<RecordBatch> {
        let (model, prior) = (&self.0, spectra.map(|spectra| &spectra.prior));
        match *task {
            Task::Residual { guidance, time } => model.eraser()?.residual(batch, Removal { guidance, time }),
            Task::Restore {} => model.restore(batch),
            Task::Edit { ref changes } => model.edit(batch, changes, run),
            Task::Score {} => model.density()?.score(batch),
            Task::Encode {} => model.autoencoder()?.encode(batch),
            Task::Decode {} => model.autoencoder()?.decode(batch),
            Task::Unfold { draws, .. } => {
                model.unfolder()?.unfold(batch, Draws { count: draws, first_row, prior }, run)
            }
            Task::Fold { draws } => {
                model.unfolder()?.fold(batch, Draws { count: draws, first_row, prior }, run)
            }
        }
    }
}

#[pymethods]
impl Model {
    /// From the contents of its file.
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| unsee::Model::from_bytes(bytes)).map(Self).map_err(|error| exception(&error))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &py.detach(|| self.0.to_bytes()).map_err(|error| exception(&error))?),))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(|error| exception(&error))
    }

    /// The names of the features, and of the known factors, of one `kind` of part.
    fn columns(&self, kind: &str) -> PyResult<(Vec<&str>, Vec<&str>)> {
        let columns = self.columns_of(kind).map_err(|error| exception(&error))?;
        Ok((columns.features().collect(), columns.known().collect()))
    }

    /// How many columns its residual has.
    fn directions(&self) -> PyResult<usize> {
        Ok(self.0.eraser().map_err(|error| exception(&error))?.directions())
    }

    /// The height, width and channels of its autoencoder's latent, if it has one.
    fn latent(&self) -> Option<[usize; 3]> {
        Some(self.0.autoencoder().ok()?.vae().latent())
    }

    /// The result of a task for these rows of the data, or else for all.
    fn apply(
        &self,
        py: Python,
        task: &str,
        data: Data,
        rows: Option<(usize, usize)>,
        call: &Call,
    ) -> PyResult<PyArrowType<Table>> {
        let task: Task = parse(task)?;
        call.run(py, |run| {
            let (input, columns) = self.open(&task, data, run)?;
            if let Task::Edit { changes } = &task {
                self.0.eraser()?.warn_of_extrapolation(changes, run);
            }
            let spectra = match &task {
                Task::Unfold { spectra: Some(settings), .. } => {
                    Some(self.0.unfolder()?.spectra_of_file(&input, settings, run)?)
                }
                _ => None,
            };
            let work = |first, batch: &_| self.work(&task, spectra.as_ref(), (first, batch), run);
            let rows = rows.map_or(Shard::ALL, |(start, end)| Shard::rows(start..end));
            table(unsee::map_input(&input, rows, columns, work, &run.stage(unsee::random::ROWS, "rows"))?)
        })
    }

    fn sample(
        &self,
        py: Python,
        count: Option<usize>,
        given: Option<Tables>,
        call: &Call,
    ) -> PyResult<PyArrowType<Table>> {
        call.run(py, |run| {
            let (labels, run) =
                (self.0.density()?.columns().labels(), &run.stage(unsee::random::ROWS, "rows"));
            let given = given.map(|given| open(given, "given", &labels, run)?.read_all()).transpose()?;
            let count = count.or(given.as_ref().map(RecordBatch::num_rows)).unwrap_or(1);
            table(self.0.sample(count, given.as_ref(), run)?.collect::<Result<_>>()?)
        })
    }

    /// All rows ranked anew, given the scores and the residuals of `discover`. It writes any `report`.
    fn rerank(
        &self,
        py: Python,
        data: Data,
        results: [Tables; 2],
        labels: Tables,
        report: Option<PathBuf>,
        call: &Call,
    ) -> PyResult<PyArrowType<Table>> {
        call.run(py, |run| {
            report.iter().try_for_each(|path| check_output(path, &data.paths()))?;
            let ((input, columns), [scores, residuals]) =
                (self.open(&Task::Score {}, data, run)?, results.map(|own| open(own, "results", &[], run)));
            let (scores, labels) = (
                scores?,
                open(labels, "labels", &["id", columns.and_then(Columns::id).unwrap_or_default()], run)?,
            );
            let results = [&scores, &residuals?];
            let ranking = unsee::rerank(&self.0, &input, results, &labels, run)?;
            if let Some(path) = report {
                let exploration = ranking.explore(&self.0, &input, results, run)?;
                AtomicFile::with(
                    path,
                    unsee_report::render_reranking(input.path(), &exploration).as_bytes(),
                )?
                .commit()?;
            }
            table(vec![ranking.table])
        })
    }

    fn spectra(&self, py: Python, data: Data, settings: &str, call: &Call) -> PyResult<PyArrowType<Table>> {
        let settings: SpectraSettings = parse(settings)?;
        call.run(py, |run| {
            let (input, _) = self.open(&Task::Unfold { draws: 1, spectra: None }, data, run)?;
            table(vec![self.0.unfolder()?.spectra_of_file(&input, &settings, run)?.table()?])
        })
    }
}
