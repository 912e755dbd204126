//! A probe for a known factor that changes the spread of the features, and not their mean.
//!
//! It is least squares on the absolute deviations of the features. A spread that is symmetric in a continuous factor,
//! as a resolution is in pseudorapidity, says nothing about the factor's mean, so the factor's distance from its
//! median is a target too.

use faer::Mat;

use crate::coordinates::standardised;
use crate::matrix::{change_columns, from_columns, take_rows};
use crate::stats::{ProbeRows, Target, quantile, regress, sorted};

/// Returns the probe's R², or its balanced accuracy for a category, on the test rows.
pub(super) fn probe_spread(features: &Mat<f64>, target: &Target, rows: &ProbeRows) -> f64 {
    let deviations = change_columns(features.as_ref(), &[()], |(), column| {
        column.copy_from_slice(&compute_absolute_deviations(column));
    });
    let evaluate = |target: &Target, answers: &Mat<f64>| {
        target.judge(&take_rows(&regress(&deviations, answers, &rows.training), &rows.test), &rows.test)
    };
    match target {
        Target::Class(classes, level_count) => {
            let mut counts = vec![0f64; *level_count];
            rows.training.iter().for_each(|&row| counts[classes[row]] += 1.);
            // Dividing by the class sizes gives the decision rule of a uniform prior.
            let indicator =
                |row: usize, level: usize| f64::from(classes[row] == level) / counts[level].max(1.);
            evaluate(target, &Mat::from_fn(classes.len(), *level_count, indicator))
        }
        Target::Number(values) => [values.clone(), compute_absolute_deviations(values)]
            .map(|values| evaluate(&Target::Number(values.clone()), &from_columns(values.len(), &[values])))
            .into_iter()
            .fold(f64::NEG_INFINITY, f64::max),
    }
}

/// Returns the standardized distances of `values` from their median.
fn compute_absolute_deviations(values: &[f64]) -> Vec<f64> {
    let median = quantile(&sorted(values.iter().copied()), 0.5);
    standardised(&Vec::from_iter(values.iter().map(|value| (value - median).abs())))
}
