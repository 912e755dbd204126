//! Stored models reproduce the outputs that were recorded when they were saved.
//!
//! In `fixtures/format-N/`, `NAME.safetensors` is a model and `NAME.json` holds its outputs by operation and
//! column. The Parquet files are the inputs. Never regenerate these files.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use unsee::arrow::array::{Array, AsArray, RecordBatch};
use unsee::arrow::compute::cast;
use unsee::arrow::datatypes::{DataType, Float64Type};
use unsee::io::{Reader, images};
use unsee::{Draws, Model, Removal, Result, Run, SpectraSettings};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-3");
/// These allow for differences between CPUs: `f32` rounding, and one level of an 8-bit pixel.
const ABSOLUTE_TOLERANCE: f64 = 5e-3;
const RELATIVE_TOLERANCE: f64 = 1e-4;

/// Output tables by operation name.
type Outputs = Vec<(&'static str, RecordBatch)>;

fn read_input(name: &str) -> Result<RecordBatch> {
    Ok(Reader::open(format!("{DIRECTORY}/{name}.parquet"))?.read_all()?)
}

fn flatten_array(array: &dyn Array) -> Vec<Value> {
    match array.data_type() {
        DataType::FixedSizeList(..) => flatten_array(array.as_fixed_size_list().values()),
        DataType::List(_) => flatten_array(array.as_list::<i32>().values()),
        data_type if data_type.is_numeric() => {
            let numbers = cast(array, &DataType::Float64).unwrap();
            numbers.as_primitive::<Float64Type>().iter().map(Value::from).collect()
        }
        _ => cast(array, &DataType::Utf8).unwrap().as_string::<i32>().iter().map(Value::from).collect(),
    }
}

/// Returns the scalars of a column in row order. Integer pixels are scaled to [0, 1).
fn flatten_column(table: &RecordBatch, name: &str) -> Vec<Value> {
    let index = table.schema_ref().index_of(name).unwrap();
    if !images::is_image(table.schema_ref().field(index)) {
        return flatten_array(table.column(index));
    }
    let decoded = images::decode(table, index, None).unwrap();
    decoded.pixels.iter().map(|&pixel| json!(pixel / decoded.levels.unwrap_or(1) as f32)).collect()
}

/// Loads the model `name`, and compares the result of `compute_outputs` with every recorded column.
fn assert_outputs(name: &str, compute_outputs: impl Fn(&Model) -> Result<Outputs>) -> Result<()> {
    let model = Model::load(format!("{DIRECTORY}/{name}.safetensors"))?;
    let outputs = BTreeMap::from_iter(compute_outputs(&model)?);
    let saved_again = Model::from_bytes(&model.to_bytes()?)?;
    assert!(
        outputs == BTreeMap::from_iter(compute_outputs(&saved_again)?),
        "{name} changes when it is saved"
    );
    let recorded: BTreeMap<String, BTreeMap<String, Vec<Value>>> =
        serde_json::from_slice(&std::fs::read(format!("{DIRECTORY}/{name}.json")).unwrap()).unwrap();
    assert!(recorded.keys().eq(outputs.keys()), "{name}: the recorded operations differ");
    for (operation, columns) in &recorded {
        for (column, expected_values) in columns {
            let actual_values = flatten_column(&outputs[operation.as_str()], column);
            assert_eq!(actual_values.len(), expected_values.len(), "{name}: {operation}: {column}");
            for (index, (actual, expected)) in actual_values.iter().zip(expected_values).enumerate() {
                let is_close = match (actual.as_f64(), expected.as_f64()) {
                    (Some(actual), Some(expected)) => {
                        (actual - expected).abs() <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * expected.abs()
                    }
                    _ => actual == expected,
                };
                assert!(is_close, "{name}: {operation}: {column}[{index}] is {actual}, expected {expected}");
            }
        }
    }
    Ok(())
}

fn run_density(model: &Model, input: &RecordBatch) -> Result<Outputs> {
    let samples = model.sample(3, None, &Run::default())?.next().unwrap()?;
    Ok(vec![("score", model.density()?.score(input)?), ("sample", samples)])
}

fn run_eraser(model: &Model, input: &RecordBatch) -> Result<Outputs> {
    let edited = model.edit(input, &[("kind".into(), "odd".into())], &Run::default())?;
    Ok(vec![("residual", model.eraser()?.residual(input, Removal::default())?), ("edit", edited)])
}

#[test]
fn each_autoencoder_architecture_reproduces_its_outputs() -> Result<()> {
    let input = read_input("images")?;
    for architecture in ["small", "kl", "vgg", "mlp"] {
        assert_outputs(&format!("autoencoder-{architecture}"), |model| {
            let latents = model.autoencoder()?.encode(&input)?;
            Ok(vec![("decode", model.autoencoder()?.decode(&latents)?), ("encode", latents)])
        })?;
    }
    Ok(())
}

/// Covers the key `usual`.
#[test]
fn an_image_density_reproduces_its_outputs() -> Result<()> {
    assert_outputs("image-density", |model| run_density(model, &read_input("images")?))
}

#[test]
fn an_image_eraser_reproduces_its_outputs() -> Result<()> {
    assert_outputs("image-eraser", |model| run_eraser(model, &read_input("images")?))
}

/// Covers the key `takes_posteriors`. The latents are stored, because their bits seed the posterior samples.
#[test]
fn a_latent_eraser_reproduces_its_outputs() -> Result<()> {
    assert_outputs("latent-eraser", |model| run_eraser(model, &read_input("latents")?))
}

/// Covers the key `pools_gaps`.
#[test]
fn a_density_with_rare_missing_values_reproduces_its_outputs() -> Result<()> {
    assert_outputs("rare-missing-density", |model| run_density(model, &read_input("rare-missing")?))
}

/// Covers the key `fakes`, which only the spectra depend on.
#[test]
fn an_unfolder_with_fakes_reproduces_its_outputs() -> Result<()> {
    let (input, run) = (read_input("events")?, Run::default());
    let settings = SpectraSettings { bins: Some(3), replicas: 4, ..SpectraSettings::default() };
    assert_outputs("fakes-unfolder", |model| {
        let unfolder = model.unfolder()?;
        Ok(vec![
            ("unfold", unfolder.unfold(&input, Draws::of(1), &run)?),
            ("fold", unfolder.fold(&input, Draws::of(1), &run)?),
            ("spectra", unfolder.spectra(&input, &settings, &run)?.table()?),
        ])
    })
}

/// The model has a continuous and a categorical known factor, a categorical feature and a sentinel.
#[test]
fn a_discovery_model_reproduces_its_outputs() -> Result<()> {
    let input = read_input("table")?;
    assert_outputs(
        "discovery",
        |model| Ok([run_density(model, &input)?, run_eraser(model, &input)?].concat()),
    )
}

/// The model has units, a spike and distance members. One input row is an outlier, and one is outside the domain.
#[test]
fn a_format_4_discovery_model_reproduces_its_outputs() -> Result<()> {
    let input = read_input("../format-4/table")?;
    assert_outputs("../format-4/discovery", |model| {
        let residuals = model.eraser()?.residual(&input, Removal::default())?;
        Ok(vec![("score", model.density()?.score(&input)?), ("residual", residuals)])
    })
}
