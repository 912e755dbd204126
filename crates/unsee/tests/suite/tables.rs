//! Making and reading small tables.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use unsee::arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, StringArray};
use unsee::arrow::compute::{cast, concat_batches};
use unsee::arrow::datatypes::{DataType, Float64Type};
use unsee::{Density, Eraser, Result, Roles, Run, Settings};

/// Standard normal numbers, the same for the same name.
pub fn normal(name: &str, rows: usize) -> Vec<f64> {
    Run::default().rng(name).sample_iter(StandardNormal).take(rows).collect()
}

pub fn each(rows: usize, value: impl Fn(usize) -> f64) -> ArrayRef {
    Arc::new((0..rows).map(value).collect::<Float64Array>())
}

pub fn floats(values: &[f64]) -> ArrayRef {
    each(values.len(), |row| values[row])
}

pub fn texts<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// `table` with a column replaced or added.
pub fn with(original: &RecordBatch, name: &str, column: ArrayRef) -> RecordBatch {
    let names = original.schema_ref().fields().iter().map(|field| field.name().as_str());
    table(
        names.zip(original.columns().iter().cloned()).filter(|(own, _)| *own != name).chain([(name, column)]),
    )
}

/// With NaN for null.
pub fn column(table: &RecordBatch, name: &str) -> Vec<f64> {
    let column = cast(&table[name], &DataType::Float64).unwrap();
    column.as_primitive::<Float64Type>().iter().map(|cell| cell.unwrap_or(f64::NAN)).collect()
}

pub fn settings(known: &[&str], steps: Option<usize>) -> Settings {
    Settings {
        roles: Roles { known: known.iter().map(|name| name.to_string()).collect(), ..Roles::default() },
        steps,
        ..Settings::default()
    }
}

pub fn density(table: &RecordBatch, known: &[&str]) -> Density {
    Density::fit(table, &settings(known, None), &Run::default()).unwrap().0
}

pub fn sample(density: &Density, count: usize, given: Option<&RecordBatch>) -> Result<RecordBatch> {
    let batches = density.sample(count, given, &Run::default())?.collect::<Result<Vec<_>>>()?;
    Ok(concat_batches(batches[0].schema_ref(), &batches)?)
}

pub fn eraser(table: &RecordBatch, known: &[&str]) -> Eraser {
    Eraser::fit(table, &settings(known, Some(600)), &Run::default()).unwrap().0
}

/// `a` and `b` depend on `mass` and `kind` through the standard normal `normal("{seed}a")` and
/// `normal("{seed}b")`, so that every density is known: `a = 1000 + 30 mass + 10 exp(mass / 2) e_a` and
/// `b = (3 [kind is odd] + e_b) / 100`.
pub fn jets(seed: &str, rows: usize) -> RecordBatch {
    let [mass, a, b] = ["mass", "a", "b"].map(|name| normal(&format!("{seed}{name}"), rows));
    table([
        ("a", each(rows, |i| 1000. + 30. * mass[i] + 10. * (mass[i] / 2.).exp() * a[i])),
        ("b", each(rows, |i| (3. * (i % 2) as f64 + b[i]) / 100.)),
        ("mass", floats(&mass)),
        ("kind", texts((0..rows).map(|i| ["even", "odd"][i % 2]))),
    ])
}

pub fn share(values: &[f64], test: impl Fn(f64) -> bool) -> f64 {
    values.iter().filter(|&&value| test(value)).count() as f64 / values.len() as f64
}

pub fn rms_difference(a: &[f64], b: &[f64]) -> f64 {
    unsee::stats::mean(&a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).collect::<Vec<_>>()).sqrt()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// Returns `column_count` independent standard normal columns.
pub fn draw_normal_columns(seed: &str, row_count: usize, column_count: usize) -> Vec<Vec<f64>> {
    (0..column_count).map(|j| normal(&format!("{seed} column {j}"), row_count)).collect()
}

/// Returns uniform numbers in (0, 1), the same for the same name.
pub fn draw_uniform(name: &str, row_count: usize) -> Vec<f64> {
    Run::default().rng(name).random_iter().take(row_count).collect()
}

/// Returns a table of `columns`, named `x0`, `x1`, ...
pub fn build_table(columns: &[Vec<f64>]) -> RecordBatch {
    let columns = columns.iter().enumerate().map(|(j, values)| (format!("x{j}"), floats(values)));
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Runs `discover` with short training.
pub fn run_discover(table: &RecordBatch, known: &[&str]) -> unsee::Discovery {
    unsee::discover(table, &settings(known, Some(100)), &Run::default()).unwrap()
}
