//! How a column of measurements is read: its sentinels and its period.

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::period::Period;
use super::shift::TrainingQuantiles;
use super::{Roles, names, sentinels};
use crate::stats::figure;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quantity {
    sentinels: Vec<f64>,
    period: Option<Period>,
    /// Absent before format 4, and for columns of few values.
    #[serde(default)]
    pub(super) training_quantiles: Option<TrainingQuantiles>,
}

/// Why a cell holds no measurement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gap {
    Blank,
    Infinite,
    Sentinel(f64),
}

impl std::fmt::Display for Gap {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Blank => write!(out, "missing"),
            Self::Infinite => write!(out, "infinite"),
            Self::Sentinel(value) => write!(out, "the sentinel {value}"),
        }
    }
}

impl Quantity {
    /// Takes every finite number as it is.
    pub const PLAIN: Self = Self { sentinels: Vec::new(), period: None, training_quantiles: None };

    /// `values` are one column of `table`, or one element of a list column.
    pub fn without_period(table: &RecordBatch, values: &[f64], roles: &Roles) -> Self {
        let sentinels = roles.sentinels.clone().unwrap_or_else(|| sentinels::find_fill_values(values, table));
        Self { sentinels, ..Self::PLAIN }
    }

    /// The distance between a category's codes has no meaning, so only conventional fill values are recognized.
    pub fn for_category(codes: &[f64], roles: &Roles) -> Self {
        let sentinels = roles.sentinels.clone().unwrap_or_else(|| sentinels::find_conventional_codes(codes));
        Self { sentinels, ..Self::PLAIN }
    }

    pub fn fit(table: &RecordBatch, name: &str, values: &[f64], roles: &Roles) -> Self {
        let quantity = Self::without_period(table, values, roles);
        let measured = quantity.measured(values);
        let period = match roles.periodic.iter().find(|(column, _)| names::alike(column, name)) {
            Some(&(_, length)) if !measured.is_empty() => Some(Period::fit(length, &measured)),
            _ => Period::detect(name, &measured),
        };
        let measured = match period {
            Some(period) => measured.into_iter().map(|value| period.cut_open(value)).collect(),
            None => measured,
        };
        Self { period, training_quantiles: TrainingQuantiles::fit(&measured), ..quantity }
    }

    /// The number that models see.
    pub fn read(&self, value: f64) -> Result<f64, Gap> {
        if !value.is_finite() {
            Err(if value.is_nan() { Gap::Blank } else { Gap::Infinite })
        } else if let Some(&sentinel) =
            self.sentinels.iter().find(|&&sentinel| sentinels::is_same(value, sentinel))
        {
            Err(Gap::Sentinel(sentinel))
        } else {
            Ok(self.period.map_or(value, |period| period.cut_open(value)))
        }
    }

    /// Whether models surely see all `values` as they are. It is much quicker than reading each.
    pub fn leaves_alone(&self, values: &[f64]) -> bool {
        let limit = self.sentinels.iter().fold(f64::MAX, |least, sentinel| least.min(sentinel.abs())) * 0.999;
        self.period.is_none() && values.iter().fold(true, |all, value| all & (value.abs() < limit))
    }

    /// The cells that hold a measurement, as models see them.
    pub fn measured(&self, values: &[f64]) -> Vec<f64> {
        values.iter().filter_map(|&value| self.read(value).ok()).collect()
    }

    /// The number that the user sees.
    pub fn write(&self, value: f64) -> f64 {
        self.period.map_or(value, |period| period.close(value))
    }

    pub fn write_each(&self, values: &mut [f64]) {
        if let Some(period) = self.period {
            values.iter_mut().for_each(|value| *value = period.close(*value));
        }
    }

    /// Each kind of gap in `values` with its count, the commonest first.
    pub fn gaps(&self, values: impl Iterator<Item = f64>) -> Vec<(Gap, usize)> {
        let mut counts: Vec<(Gap, usize)> = Vec::new();
        for gap in values.filter_map(|value| self.read(value).err()) {
            match counts.iter_mut().find(|(other, _)| *other == gap) {
                Some((_, count)) => *count += 1,
                None => counts.push((gap, 1)),
            }
        }
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }

    pub fn period_note(&self) -> Option<String> {
        self.period.map(|period| format!("periodic in {}", figure(period.length)))
    }
}
