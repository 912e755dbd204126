//! Scoring every row of a table with a density that did not train on it.

use faer::Mat;

use super::architecture::Architecture;
use super::calibration::{Calibration, UpperTail};
use super::drivers::STRANGE;
use super::ensemble::ScoreEnsemble;
use super::intake::Prepared;
use super::likelihood::Likelihood;
use super::scored_rows::CANDIDATES;
use super::scoring::{LOG_DENSITY, NORMALIZED_SCORE, P_VALUE, RESULTS, Scorer, with_p_values};
use super::{Density, DensitySummary};
use crate::matrix::take_rows;
use crate::neighborhoods::DetectionMode;
use crate::run::random;
use crate::stats::{Shuffle, TailTest, sorted};
use crate::{Result, Run};

/// Scores each fold with a density of the others, and calibrates on all of those scores together.
pub(super) fn cross_fit(
    data: &Prepared,
    architecture: &Architecture,
    run: &Run,
) -> Result<(Density, Mat<f64>, DensitySummary)> {
    let (features, usable) = (&data.rows.features, &data.usable);
    // More folds leave more rows to train on, which a large table does not need.
    let fold_count = if usable.len() < 200_000 { 5 } else { 2 };
    let mixture = Likelihood::mixture(data, architecture)?;
    let shuffle = Shuffle::new(features, usable, &mut run.rng(random::FOLDS));
    let (mut folds, mut curves) = (vec![], vec![]);
    for fold in 0..fold_count {
        let label = format!("density {}/{fold_count}", fold + 1);
        let run = run.stage(&random::format_fold_key(fold, fold_count), &label);
        let (held_out, other_rows) =
            shuffle.part(usable.len() * fold / fold_count, usable.len() * (fold + 1) / fold_count);
        let other_rows = data.rows.counting(&other_rows);
        let (stopping, training) = Shuffle::new(features, &other_rows, &mut run.rng(random::SPLIT))
            .part(0, other_rows.len().div_ceil(10).min(4096));
        let (likelihood, curve) =
            Likelihood::fit(data, mixture.clone(), [&training, &stopping], architecture, &run)?;
        let ensemble =
            ScoreEnsemble::fit(data, &likelihood, [&other_rows, &held_out], DetectionMode::Outlier, &run)?;
        folds.push(Fold { held_out, likelihood, ensemble, run });
        curves.push(curve);
    }
    // Scores with and without an ensemble do not compare.
    if folds.iter().any(|fold| fold.ensemble.is_none()) {
        folds.iter_mut().for_each(|fold| fold.ensemble = None);
    }
    ScoreEnsemble::share_spreads(folds.iter_mut().filter_map(|fold| fold.ensemble.as_mut()));

    let (mut lessons, mut references, mut results) = (vec![], vec![], vec![]);
    for fold in &folds {
        let (reference, values) = fold.scorer().reference(data, &fold.held_out)?;
        lessons.extend(fold.scorer().lesson(data, &fold.held_out, false, &fold.run)?);
        references.push(reference);
        results.push(values);
    }
    let calibration = Calibration::fit(
        &lessons,
        &references,
        UpperTail::Shifted,
        &run.stage(random::CALIBRATION, "calibration"),
    )?;
    for (values, reference) in results.iter_mut().zip(&references) {
        *values = with_p_values(values, &calibration, &reference.context, true)?;
    }

    // Every candidate and every outlier is explained, however small the table.
    let collect_sorted = |column| {
        sorted(
            results.iter().flat_map(|values| values.col_as_slice(column)).copied().filter(|x| x.is_finite()),
        )
    };
    let outlier_count = TailTest::run(&collect_sorted(NORMALIZED_SCORE)).map_or(0, |test| test.outlier_count);
    let max_p_value =
        collect_sorted(P_VALUE).get(CANDIDATES.max(outlier_count) - 1).map_or(1., |p| p.max(STRANGE));
    let mut all_results = Mat::full(features.nrows(), RESULTS, f64::NAN);
    for ((fold, mut values), reference) in folds.iter().zip(results).zip(&references) {
        fold.scorer().explain(
            &take_rows(features, &fold.held_out),
            &reference.context,
            max_p_value,
            &mut values,
        )?;
        fold.held_out
            .iter()
            .zip(values.row_iter())
            .for_each(|(&row, values)| all_results.row_mut(row).copy_from(values));
    }
    let weights: Vec<_> = (0..all_results.nrows()).map(|row| data.rows.weight(row)).collect();
    let summary = DensitySummary::new(
        all_results.col_as_slice(LOG_DENSITY),
        &weights,
        folds[0].likelihood.is_exact(),
        calibration.rows(),
        curves,
    );
    let Fold { likelihood, ensemble, .. } = folds.swap_remove(0);
    Ok((Density::new(data, likelihood, ensemble, calibration, run)?, all_results, summary))
}

/// Some rows, and the models of the others.
struct Fold {
    held_out: Vec<usize>,
    likelihood: Likelihood,
    ensemble: Option<ScoreEnsemble>,
    run: Run,
}

impl Fold {
    fn scorer(&self) -> Scorer<'_> {
        Scorer { likelihood: &self.likelihood, ensemble: self.ensemble.as_ref() }
    }
}
