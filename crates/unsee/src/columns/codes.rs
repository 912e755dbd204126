//! Deciding whether a known factor of integers holds category codes or a quantity.
//!
//! The features' means vary smoothly along a quantity such as a track count. Along codes such as field numbers,
//! the mean at one value says nothing about the mean at the next.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;

use super::cells::read_leading_elements;
use super::levels::MOST_LEVELS;
use super::numbers;
use crate::Result;
use crate::coordinates::standardised;
use crate::stats::{mean, sorted};

/// The most rows and feature columns that are examined.
const MAX_ROWS: usize = 20_000;
const MAX_COLUMNS: usize = 32;
/// The fewest rows from which a value's mean is estimated.
const MIN_VALUE_ROWS: usize = 5;
/// Codes explain at least this fraction of a feature's variance beyond a smooth trend, at this significance.
const MIN_VARIANCE_FRACTION: f64 = 0.02;
const MIN_Z_SCORE: f64 = 8.;
/// The most irregular codes are ignored, because a quantity may have a threshold or a steep end.
const IGNORED_CODES: usize = 3;

/// Returns whether the column `name` holds integers on which one of the `features` depends irregularly.
pub(super) fn holds_category_codes(table: &RecordBatch, name: &str, features: &[&str]) -> Result<bool> {
    let mut rows_by_code = BTreeMap::<i64, Vec<usize>>::new();
    let row_count = table.num_rows().min(MAX_ROWS);
    for (row, code) in numbers(table, name)?.into_iter().enumerate().filter(|(_, code)| code.is_finite()) {
        if code.fract() != 0. || rows_by_code.len() > MOST_LEVELS.min(table.num_rows() / MIN_VALUE_ROWS) {
            return Ok(false);
        }
        rows_by_code.entry(code as i64).or_default().extend((row < row_count).then_some(row));
    }
    rows_by_code.retain(|_, rows| rows.len() >= MIN_VALUE_ROWS);
    let sample = table.slice(0, row_count);
    let columns = features.iter().flat_map(|feature| read_leading_elements(&sample, feature, MAX_COLUMNS));
    Ok(columns.take(MAX_COLUMNS).any(|values| is_irregular(&standardised(&values), &rows_by_code)))
}

/// Compares the mean of the standardized `values` at each code with the interpolation between the adjacent codes.
fn is_irregular(values: &[f64], rows_by_code: &BTreeMap<i64, Vec<usize>>) -> bool {
    let means = Vec::from_iter(rows_by_code.iter().map(|(&code, rows)| {
        let values = Vec::from_iter(rows.iter().map(|&row| values[row]));
        let (center, row_count) = (mean(&values), rows.len() as f64);
        let variance = values.iter().map(|value| (value - center).powi(2)).sum::<f64>() / (row_count - 1.);
        CodeMean { code: code as f64, center, squared_error: variance / row_count, row_count }
    }));
    let (mut excesses, mut excess_variance, mut total_rows) = (Vec::new(), 0., 0.);
    for [left, middle, right] in means.array_windows() {
        let weight = (right.code - middle.code) / (right.code - left.code);
        let residual = middle.center - weight * left.center - (1. - weight) * right.center;
        let noise = middle.squared_error
            + weight.powi(2) * left.squared_error
            + (1. - weight).powi(2) * right.squared_error;
        let row_count = left.row_count.min(middle.row_count).min(right.row_count);
        excesses.push(row_count * (residual.powi(2) - noise));
        excess_variance += 2. * (row_count * noise).powi(2);
        total_rows += row_count;
    }
    let excess: f64 = sorted(excesses).iter().rev().skip(IGNORED_CODES).sum();
    excess > MIN_VARIANCE_FRACTION * total_rows && excess > MIN_Z_SCORE * excess_variance.sqrt()
}

/// The mean of one feature over the rows that have one code.
struct CodeMean {
    code: f64,
    center: f64,
    squared_error: f64,
    row_count: f64,
}
