//! The functions that train.

use std::path::PathBuf;

use arrow_pyarrow::{PyArrowType, Table};
use pyo3::prelude::*;
use serde_json::{Value, json};
use unsee::{
    Autoencoder, Calibrator, CalibratorSettings, Error, Input, Latents, Material, Result, Run, Shard,
    Unfolder,
};
use unsee_cli::print;
use unsee_report::Hints;

use crate::call::Call;
use crate::model::Model;
use crate::options::{Options, parse};
use crate::source::{Data, Tables, open, table};

/// A summary as JSON, the text that the command line prints, and any report.
type Account = (String, String, Option<String>);

fn account(summary: Value, text: String) -> Account {
    (summary.to_string(), text, None)
}

/// Joined tables give the model its id.
fn input(data: Data, options: &mut Options, run: &Run) -> Result<Input> {
    let id = options.roles.id.clone();
    let input = data.open(id.as_deref(), id.as_deref().as_slice(), run)?;
    options.roles.id = id.or(input.join_id().map(str::to_owned));
    Ok(input)
}

fn material(
    input: Input,
    options: &Options,
    autoencoder: Option<&Model>,
    otherwise: Latents,
    run: &Run,
) -> Result<Material> {
    let latents = autoencoder
        .map_or(Ok(otherwise), |model| Ok::<_, Error>(Latents::Of(model.0.autoencoder()?.clone())));
    Material::new(input, options.settings()?, latents?, options.max_rows, run)
}

/// Fits one `kind` of model. `other` is an unfolder's unpaired truth.
#[pyfunction]
pub fn fit(
    py: Python,
    kind: &str,
    data: Data,
    other: Option<Tables>,
    options: &str,
    autoencoder: Option<&Model>,
    call: &Call,
) -> PyResult<(Model, Account)> {
    let mut options: Options = parse(options)?;
    let (model, account) = call.run(py, |run| {
        let input = input(data, &mut options, run)?;
        Ok(match kind {
            "eraser" => {
                let (model, intake, summary) =
                    material(input, &options, autoencoder, Latents::OfImages, run)?.eraser(run)?;
                (
                    model,
                    account(
                        json!({"intake": intake, "eraser": summary}),
                        print::fit(&intake, &print::eraser(&summary)),
                    ),
                )
            }
            "density" => {
                let (model, intake, summary) =
                    material(input, &options, autoencoder, Latents::None, run)?.density(run)?;
                (
                    model,
                    account(
                        json!({"intake": intake, "density": summary}),
                        print::fit(&intake, &print::density(&summary)),
                    ),
                )
            }
            "autoencoder" => {
                let (model, intake, summary) = Autoencoder::fit_file(&input, &options.autoencoder()?, run)?;
                (
                    model.into(),
                    account(json!({"intake": intake, "autoencoder": summary}), print::fit(&intake, &summary)),
                )
            }
            _ => {
                let truth = other.map(|tables| open(tables, "truth", &[], run)).transpose()?;
                let (model, summary) =
                    Unfolder::fit_file(&input, truth.as_ref(), &options.unfolder()?, options.max_rows, run)?;
                let page = unsee_report::render_closure(input.path(), &summary);
                (model.into(), (json!(summary).to_string(), print::closure(&summary), Some(page)))
            }
        })
    })?;
    Ok((Model(model), account))
}

/// Writes the files of `unsee discover` into `folder`, and gives its text.
#[pyfunction]
pub fn discover(
    py: Python,
    data: Data,
    options: &str,
    autoencoder: Option<&Model>,
    folder: PathBuf,
    call: &Call,
) -> PyResult<String> {
    let mut options: Options = parse(options)?;
    call.run(py, |run| {
        let files = unsee_cli::Discovery::within(&folder)?;
        files.paths().into_iter().try_for_each(|output| unsee::io::check_output(output, &data.paths()))?;
        let input = input(data, &mut options, run)?;
        let removal = |column: &str| {
            format!(
                "unsee.discover(data, known={}, ...)",
                json!([&options.roles.known[..], &[column.into()]].concat())
            )
        };
        let hints =
            Hints { removal: &removal, rerank: r#"found.rerank("labels.csv", report="next.html")"#.into() };
        files.write(&material(input, &options, autoencoder, Latents::OfImages, run)?, &hints, run)
    })
}

/// The p-values of a table's scores.
#[pyfunction]
pub fn calibrate(
    py: Python,
    data: Data,
    reference: Option<Tables>,
    options: &str,
    call: &Call,
) -> PyResult<(PyArrowType<Table>, Account)> {
    let mut options: Options = parse(options)?;
    call.run(py, |run| {
        let (input, reference) = (
            input(data, &mut options, run)?,
            reference.map(|own| open(own, "reference", &[], run)).transpose()?,
        );
        let Options { roles, score, low_is_strange, max_rows, .. } = options;
        let settings = CalibratorSettings { roles, score, low_is_strange };
        let (calibrator, summary) =
            Calibrator::fit_file(&input, reference.as_ref(), &settings, max_rows, run)?;
        let p_values = |first, batch: &_| calibrator.p_values(batch, first);
        let batches = unsee::map_input(&input, Shard::ALL, Some(calibrator.columns()), p_values, run)?;
        let page = unsee_report::render_sculpting(input.path(), &summary);
        Ok((table(batches)?, (json!(summary).to_string(), print::calibration(&summary), Some(page))))
    })
}
