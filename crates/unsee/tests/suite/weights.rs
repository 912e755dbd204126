//! Row weights.

use unsee::arrow::array::RecordBatch;
use unsee::stats::mean;
use unsee::{Density, Eraser, Intake, Result, Run, Settings, discover};

use crate::tables::*;

const ROWS: usize = 12_000;

fn weighted(known: &[&str], steps: Option<usize>) -> Settings {
    let mut settings = settings(known, steps);
    settings.roles.weight = Some("w".into());
    settings
}

fn fit(rows: &RecordBatch) -> Result<(Density, Intake)> {
    Density::fit(rows, &weighted(&[], None), &Run::default()).map(|(model, intake, _)| (model, intake))
}

/// A third each of unit Gaussians at 0, 8 and 16, with these weights.
fn blobs(weights: [f64; 3]) -> RecordBatch {
    let x = normal("x", ROWS);
    table([("x", each(ROWS, |i| x[i] + 8. * (i % 3) as f64)), ("w", each(ROWS, |i| weights[i % 3]))])
}

#[test]
fn a_weight_of_two_is_two_rows_and_zero_is_none() -> Result<()> {
    let rows = blobs([1., 2., 0.]);
    let (model, intake) = fit(&rows)?;
    assert!((intake.weights.unwrap().effective_rows - 0.6 * ROWS as f64).abs() < 1e-6);
    let new = sample(&model, 20_000, None)?;
    let x = column(&new, "x");
    assert!((share(&x, |x| x < 4.) - 1. / 3.).abs() < 0.02 && share(&x, |x| x > 13.) < 0.001);
    assert!((share(&column(&model.score(&new)?, "p_value"), |p| p < 0.2) - 0.2).abs() < 0.04);
    assert!(column(&model.score(&rows)?, "p_value").iter().skip(2).step_by(3).all(|&p| p < 0.002));
    Ok(())
}

#[test]
fn negative_weights_cancel_where_they_lie() -> Result<()> {
    // The second blob's rows have weights 1, 1, 1, -1 in turn, so it is worth half of the first.
    let rows = blobs([1., 1., 0.]);
    let w = column(&rows, "w");
    let (model, intake) = fit(&with(&rows, "w", each(ROWS, |i| if i % 12 == 1 { -1. } else { w[i] })))?;
    assert!((intake.weights.unwrap().negative_share - 1. / 12.).abs() < 1e-9);
    let first = share(&column(&sample(&model, 20_000, None)?, "x"), |x| x < 4.);
    assert!((first - 2. / 3.).abs() < 0.03, "{first}");
    Ok(())
}

#[test]
fn the_eraser_and_discover_follow_the_weights() -> Result<()> {
    let rows = with(&blobs([1., 0., 0.]), "kind", texts((0..ROWS).map(|i| ["even", "odd"][i % 2])));
    let model = Eraser::fit(&rows, &weighted(&["kind"], Some(300)), &Run::default())?.0;
    let residual = column(&model.residual(&rows, Default::default())?, "residual_0");
    let counted: Vec<_> = residual.iter().step_by(3).map(|z| z * z).collect();
    assert!((mean(&counted) - 1.).abs() < 0.1);
    let found = discover(&rows.slice(0, 3000), &weighted(&["kind"], Some(100)), &Run::default())?;
    assert!(found.summary.candidates.iter().all(|candidate| candidate.row % 3 > 0));
    assert_eq!(share(&column(&found.scores, "p_value"), |p| p > 0. && p <= 1.), 1.);
    Ok(())
}

#[test]
fn gaps_that_only_weightless_rows_have_are_scored() -> Result<()> {
    let rows = with(&jets("", 600), "w", each(600, |i| f64::from(i >= 50)));
    let b = column(&rows, "b");
    let rows = with(&rows, "b", each(600, |i| if i < 50 { f64::NAN } else { b[i] }));
    let found = discover(&rows, &weighted(&["kind"], Some(30)), &Run::default())?;
    assert_eq!([found.scores["reason"].null_count(), found.residuals["reason"].null_count()], [600; 2]);
    Ok(())
}

#[test]
fn weights_that_describe_nothing_are_refused() {
    let error = |weights| fit(&blobs(weights)).err().unwrap().to_string();
    assert!(error([1., -2., 0.]).contains("do not add up to more than zero"));
    assert!(error([1., f64::NAN, 0.]).contains("row 2, column 'w'"));
}

#[test]
fn a_dominant_weight_is_refused() {
    let rows = with(&blobs([1.; 3]), "w", each(ROWS, |row| if row == 5 { 2e7 } else { 1. }));
    let error = fit(&rows).err().unwrap().to_string();
    assert!(error.contains("'w' give an effective sample size of 1.0") && error.contains("row 6"), "{error}");
}
