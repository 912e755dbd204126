//! Detecting a column that is shifted or scaled as a whole, relative to the training data.

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::{Columns, FactorKind, Rows};
use crate::Result;
use crate::stats::{figure, quantile, sorted};

/// The most training values that the quantiles are estimated from.
const MAX_TRAINING_VALUES: usize = 4096;
/// The fewest values from which the spread of a column is estimated.
const MIN_SPREAD_VALUES: usize = 100;
/// The fewest new values that count as a whole column.
pub(crate) const MIN_SHIFT_ROWS: usize = 20;
/// A column is shifted if more than this fraction lies outside the central 99% of the training values.
const MAX_FAR_FRACTION: f64 = 0.3;
/// So is one with more than this fraction outside the training deciles, or with a smaller ratio of interdecile ranges.
const MAX_OUTER_FRACTION: f64 = 0.45;
const MIN_SPREAD_RATIO: f64 = 0.55;

/// Where the training values of one column lie.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TrainingQuantiles {
    /// The 0.5% and 99.5% quantiles.
    central_range: [f64; 2],
    /// The 10% and 90% quantiles.
    deciles: [f64; 2],
}

impl TrainingQuantiles {
    /// `values` must be finite.
    pub fn fit(values: &[f64]) -> Option<Self> {
        let values =
            sorted(values.iter().copied().step_by(values.len().div_ceil(MAX_TRAINING_VALUES).max(1)));
        let compute_range = |tail: f64| [quantile(&values, tail), quantile(&values, 1. - tail)];
        (values.len() >= MIN_SPREAD_VALUES)
            .then(|| Self { central_range: compute_range(0.005), deciles: compute_range(0.1) })
    }

    /// Returns a warning if `values`, in which NaN is missing, lie elsewhere or have a much smaller spread.
    fn check_shift(&self, name: impl FnOnce() -> String, values: &[f64]) -> Option<String> {
        let values = sorted(values.iter().copied().filter(|value| !value.is_nan()));
        let (&minimum, &maximum, [low, high]) = (values.first()?, values.last()?, self.central_range);
        // A change between single and double precision is no shift.
        let tolerance = f64::from(f32::EPSILON) * low.abs().max(high.abs());
        let compute_outside_fraction = |[low, high]: [f64; 2]| {
            values.iter().filter(|&&x| x < low - tolerance || x > high + tolerance).count() as f64
                / values.len() as f64
        };
        let is_far =
            values.len() >= MIN_SHIFT_ROWS && compute_outside_fraction(self.central_range) > MAX_FAR_FRACTION;
        // The deciles of a column with many ties move in steps.
        let is_compressed = 2 * values.chunk_by(|a, b| a == b).count() > values.len()
            && quantile(&values, 0.9) - quantile(&values, 0.1)
                < MIN_SPREAD_RATIO * (self.deciles[1] - self.deciles[0]);
        let has_other_deciles = values.len() >= MIN_SPREAD_VALUES
            && (is_compressed || compute_outside_fraction(self.deciles) > MAX_OUTER_FRACTION);
        (is_far || has_other_deciles).then(|| {
            let [minimum, maximum, low, high] = [minimum, maximum, low, high].map(figure);
            format!(
                "column '{}' is shifted or scaled as a whole: it spans about {minimum} to {maximum}, but 99% of the \
                 training values lie in {low} to {high}; unless these rows were selected that way, convert it to the \
                 unit and convention of the training data",
                name()
            )
        })
    }
}

impl Columns {
    /// Returns a warning for each numeric feature or known factor of `table` that is shifted or scaled as a whole,
    /// relative to the training data. A list column gets at most one. `table` may lack the features.
    pub fn find_shifted_columns(&self, table: &RecordBatch) -> Result<Vec<String>> {
        let (mut warnings, mut warned_feature) = (Vec::new(), None);
        if self.image().is_none()
            && let Ok(Rows { features, .. }) = self.read(table)
        {
            for (column, (feature, index, element)) in self.elements().enumerate() {
                if warned_feature != Some(&feature.name)
                    && let Some(quantiles) = element.quantity.training_quantiles
                    && let Some(warning) =
                        quantiles.check_shift(|| feature.element_name(index), features.col_as_slice(column))
                {
                    warnings.push(warning);
                    warned_feature = Some(&feature.name);
                }
            }
        }
        for factor in &self.known.factors {
            if let FactorKind::Continuous { quantity, .. } = &factor.kind
                && let Some(quantiles) = quantity.training_quantiles
            {
                warnings.extend(quantiles.check_shift(|| factor.name.clone(), &factor.read(table)?));
            }
        }
        Ok(warnings)
    }
}
