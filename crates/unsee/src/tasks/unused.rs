//! How well an eraser's residual predicts the columns that it never saw.

use faer::Mat;
use rayon::prelude::*;
use serde::Serialize;

use super::audit::{FEWEST_TEST_ROWS, Split, recovered, target};
use super::intake::Prepared;
use super::verdict::judge;
use crate::columns::{Factor, Role};
use crate::matrix::{centred, column_means, from_columns};
use crate::stats::{Regression, Target, probe};
use crate::{Result, Run};

/// As many columns are looked at as take about so many multiplications, or else so many. So many get an MLP too.
const WORK: usize = 20_000_000_000;
const COLUMNS: usize = 64;
const PROBED: usize = 16;

/// A column that the eraser never saw.
#[derive(Clone, Debug, Serialize)]
pub struct UnusedColumn {
    /// The column.
    pub name: String,
    /// The R² of a linear probe of the features. For a category it is that of its levels' indicators.
    pub before: f64,
    /// The same of the residual.
    pub after: f64,
    /// The better of a linear probe and an MLP of the residual: R², or for a category the share of the way from chance
    /// to a perfect balanced accuracy. Beyond 16 columns, only those with the highest `before` get the MLP.
    pub predicted: f64,
}

/// The best predicted comes first. The features and the residual are those of the `chosen` rows.
pub(super) fn unused_columns(
    data: &Prepared,
    (chosen, split): (&[usize], &Split),
    [before, after]: [&Mat<f64>; 2],
    run: &Run,
) -> Result<Vec<UnusedColumn>> {
    let unused = data.intake.columns.iter().filter(|each| matches!(each.role, Role::Unused | Role::Kept));
    let read = unused.filter_map(|each| {
        let factor = Factor::by_content(data.table, &each.name).ok()?;
        let codes = factor.read(data.table).ok()?;
        let codes: Vec<_> = chosen.iter().map(|&row| codes[row]).collect();
        let rows = Some(split.rows(&codes)).filter(|rows| rows.are_enough(FEWEST_TEST_ROWS))?;
        let target = target(&factor, &codes);
        Some((UnusedColumn { name: factor.name, before: 0., after: 0., predicted: 0. }, target, rows))
    });
    let mut columns: Vec<_> =
        read.take(COLUMNS.max(WORK / (chosen.len() * (before.ncols() + 30).pow(2)))).collect();
    // Columns with the same gaps share the costly part of their regressions.
    columns.sort_by(|a, b| a.2.training.cmp(&b.2.training));
    for alike in columns.chunk_by_mut(|a, b| a.2.training == b.2.training) {
        let training = alike[0].2.training.clone();
        let regressions = [before, after].map(|x| Regression::new(x, &training));
        for (column, target, rows) in alike {
            let y = as_numbers(target);
            [column.before, column.after] = regressions.each_ref().map(|of| recovered(of, &y, &rows.test));
            column.predicted = column.after;
        }
    }
    columns.sort_by(|a, b| b.0.before.total_cmp(&a.0.before));
    columns.par_iter_mut().take(PROBED).try_for_each(|(column, target, rows)| {
        let chance = judge(&column.name, target, rows, after.ncols(), None).chance;
        let lead = probe(after, target, rows, &run.silent())?.best() - chance;
        column.predicted = if chance < 1. { lead / (1. - chance) } else { 0. };
        Ok::<_, crate::Error>(())
    })?;
    columns.sort_by(|a, b| b.0.predicted.total_cmp(&a.0.predicted));
    Ok(columns.into_iter().map(|(column, ..)| column).collect())
}

/// A quantity itself, or the centred indicators of a category's levels.
fn as_numbers(target: &Target) -> Mat<f64> {
    match target {
        Target::Number(values) => from_columns(values.len(), &[values]),
        Target::Class(classes, levels) => {
            let indicators = Mat::from_fn(classes.len(), *levels, |i, level| f64::from(classes[i] == level));
            centred(indicators.as_ref(), &column_means(indicators.as_ref()))
        }
    }
}
