//! Rows as points between which distances mean something, in any units.

use std::f64::consts::SQRT_2;

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Imputer, Warp};
use crate::Rng;
use crate::stats::range;

/// Two levels of a category lie as far apart as the values of a standardised fair coin.
const INDICATOR: f64 = SQRT_2;
/// Distances grow linearly up to this many standard deviations, and logarithmically beyond.
const LINEAR_RANGE: f64 = 30.;

/// A replacement for one value of a row.
#[derive(Clone, Copy)]
pub(crate) struct Correction {
    pub value: f64,
    /// The square of the change, in standard deviations.
    pub gain: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    columns: Vec<Column>,
    /// Fills gaps in numbers. A category with a gap has no indicator.
    imputer: Option<Imputer>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Column {
    /// It has no scale, and so no coordinate.
    Constant(f64),
    Number(Warp),
    /// An indicator for each of so many levels.
    Category(usize),
}

impl Column {
    fn width(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Number(_) => 1,
            Self::Category(levels) => *levels,
        }
    }
}

impl Encoding {
    /// The rows of `x` are in random order, with NaN for gaps. `levels` says which columns are categories.
    pub fn fit(x: &Mat<f64>, levels: &[Option<usize>], may_have_gaps: bool, rng: &mut Rng) -> Self {
        let column = |(j, levels): (usize, &Option<usize>)| {
            let [low, high] = range(x.col_as_slice(j)).unwrap_or_default();
            match *levels {
                _ if low == high => Column::Constant(low),
                Some(levels) => Column::Category(levels),
                None => {
                    Column::Number(Warp::standardising(x.col_as_slice(j)).extend_linear_range(LINEAR_RANGE))
                }
            }
        };
        let columns = levels.par_iter().enumerate().map(column).collect();
        let mut encoding = Self { columns, imputer: None };
        encoding.imputer =
            (may_have_gaps && encoding.width() > 0).then(|| Imputer::fit(&encoding.with_gaps(x), rng));
        encoding
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(Column::width).sum()
    }

    /// Returns the index of the column that each coordinate encodes, and for an indicator its category's code.
    pub fn list_coordinates(&self) -> Vec<(usize, Option<usize>)> {
        let coordinates = self.columns.iter().enumerate().flat_map(|(index, column)| {
            (0..column.width())
                .map(move |code| (index, matches!(column, Column::Category(_)).then_some(code)))
        });
        coordinates.collect()
    }

    /// The point of each row. Missing values get their most likely values.
    pub fn points(&self, x: &Mat<f64>) -> Mat<f64> {
        let mut points = self.with_gaps(x);
        if let Some(imputer) = &self.imputer {
            (0..x.nrows()).for_each(|row| _ = imputer.centre_row(&mut points, row));
        }
        points
    }

    fn with_gaps(&self, x: &Mat<f64>) -> Mat<f64> {
        let (mut points, mut first) = (Mat::zeros(x.nrows(), self.width()), 0);
        for (j, column) in self.columns.iter().enumerate() {
            let values = x.col_as_slice(j);
            match column {
                Column::Constant(_) => {}
                Column::Number(warp) => {
                    for (cell, &value) in points.col_as_slice_mut(first).iter_mut().zip(values) {
                        *cell = if value.is_nan() { value } else { warp.forward(value).0 };
                    }
                }
                Column::Category(levels) => {
                    for (row, &code) in values.iter().enumerate() {
                        if code < *levels as f64 {
                            points[(row, first + code as usize)] = INDICATOR;
                        } else if !code.is_nan() {
                            // A new level lies well away from all that were seen.
                            points
                                .row_mut(row)
                                .subcols_mut(first, *levels)
                                .fill(-2. * INDICATOR / (*levels as f64).sqrt());
                        }
                    }
                }
            }
            first += column.width();
        }
        points
    }

    /// Corrections of the coordinates of `row`, as corrections of those of its columns that have a value.
    pub fn decode(&self, row: faer::RowRef<f64>, mut corrections: &[Correction]) -> Vec<(usize, Correction)> {
        let decode = |(j, (column, &value)): (usize, (&Column, &f64))| {
            let own;
            (own, corrections) = corrections.split_at(column.width());
            let gain = own.iter().fold(0., |most, correction| correction.gain.max(most));
            let correction = match column {
                _ if value.is_nan() => None,
                Column::Constant(usual) => {
                    (value != *usual).then_some(Correction { value: *usual, gain: f64::INFINITY })
                }
                Column::Number(warp) => Some(Correction { value: warp.inverse(own[0].value), gain }),
                Column::Category(levels) => (0..*levels)
                    .filter(|&level| level as f64 != value)
                    .max_by(|&a, &b| own[a].value.total_cmp(&own[b].value))
                    .map(|level| Correction { value: level as f64, gain }),
            };
            Some((j, correction?))
        };
        self.columns.iter().zip(row.iter()).enumerate().filter_map(decode).collect()
    }
}
