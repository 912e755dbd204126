//! Residuals, edits and the audit.

use std::sync::LazyLock;

use unsee::stats::{mean, r_squared};
use unsee::{Eraser, EraserSummary, Model, Removal, Result, Run, Verdict};

use crate::tables::*;

static JETS: LazyLock<(Eraser, EraserSummary)> = LazyLock::new(|| {
    let (eraser, _, summary) =
        Eraser::fit(&jets("training", 8000), &settings(&["mass", "kind"], None), &Run::default()).unwrap();
    (eraser, summary)
});

/// The R² of `target` on the two residual columns, which are standard normal and independent.
fn explained(residual: &unsee::arrow::array::RecordBatch, target: &[f64]) -> f64 {
    let axes = [column(residual, "residual_0"), column(residual, "residual_1")];
    let slopes =
        axes.each_ref().map(|axis| mean(&axis.iter().zip(target).map(|(x, y)| x * y).collect::<Vec<_>>()));
    let fitted: Vec<_> =
        (0..target.len()).map(|i| mean(target) + slopes[0] * axes[0][i] + slopes[1] * axes[1][i]).collect();
    r_squared(target, &fitted)
}

#[test]
fn the_known_goes_and_the_rest_stays() -> Result<()> {
    let test = jets("test", 4000);
    let removed = JETS.0.residual(&test, Removal::default())?;
    assert!(explained(&removed, &column(&test, "mass")) < 0.01);
    assert!(
        explained(&removed, &normal("testa", 4000)) > 0.95
            && explained(&removed, &normal("testb", 4000)) > 0.95
    );
    for removal in [Removal { guidance: 0., time: 0. }, Removal { guidance: 1., time: 1. }] {
        assert!(explained(&JETS.0.residual(&test, removal)?, &column(&test, "mass")) > 0.7, "{removal:?}");
    }
    Ok(())
}

#[test]
fn the_audit_shows_what_a_linear_residual_leaves() {
    let EraserSummary { audit, solver, .. } = &JETS.1;
    assert_eq!(audit.verdict, Verdict::Removed);
    let kind = &audit.factors[1];
    assert_eq!((kind.name.as_str(), kind.chance), ("kind", 0.5));
    // Means 3 deviations apart allow an accuracy of 0.933.
    assert!((kind.probes.unwrap().before.linear - 0.933).abs() < 0.03);
    let mass = audit.factors[0].probes.unwrap();
    assert!(
        mass.linear_residual.linear < 0.01 && mass.linear_residual.mlp > 0.1 && mass.after.mlp < 0.02,
        "{mass:?}"
    );
    assert!(solver.ode_error <= 0.02 && solver.round_trip_error <= 0.02);
}

#[test]
fn the_verdict_is_not_always_good() -> Result<()> {
    let verdict = |rows, known, steps| {
        let table = with(&jets("", rows), "noise", floats(&normal("noise", rows)));
        let mut settings = settings(&[known], Some(steps));
        settings.roles.features = vec!["a".into(), "b".into()];
        Eraser::fit(&table, &settings, &Run::default()).map(|(.., summary)| summary.audit.verdict)
    };
    assert_eq!(verdict(3000, "kind", 1)?, Verdict::NotRemoved);
    assert_eq!(verdict(3000, "noise", 100)?, Verdict::NothingToRemove);
    assert_eq!(verdict(40, "kind", 100)?, Verdict::TooFewRows);
    Ok(())
}

#[test]
fn an_edit_is_the_same_row_with_other_factors() -> Result<()> {
    let edited = JETS.0.edit(&jets("test", 2000), &[("mass", "1"), ("kind", "odd")])?;
    let exact_a: Vec<_> = normal("testa", 2000).iter().map(|e| 1030. + 10. * 0.5f64.exp() * e).collect();
    let exact_b: Vec<_> = normal("testb", 2000).iter().map(|e| (3. + e) / 100.).collect();
    assert!(
        r_squared(&exact_a, &column(&edited, "a")) > 0.95
            && r_squared(&exact_b, &column(&edited, "b")) > 0.95
    );
    assert_eq!(&edited["kind"], &texts(["odd"; 2000]));
    Ok(())
}

#[test]
fn null_directions_stay_out_of_the_residual_and_in_the_edit() -> Result<()> {
    let rows = jets("", 2000);
    let rows = with(&with(&rows, "copy", rows["a"].clone()), "constant", each(2000, |_| 4.));
    let model = eraser(&rows, &["mass", "kind"]);
    assert_eq!(model.directions(), 2);
    let a = column(&rows, "a")[0];
    let odd_one = with(&with(&rows.slice(0, 1), "copy", floats(&[a + 5.])), "constant", floats(&[6.]));
    let edited = model.edit(&odd_one, &[("kind", "even")])?;
    for (name, expected) in [("a", a), ("copy", a + 5.), ("constant", 6.)] {
        assert!((column(&edited, name)[0] - expected).abs() < 0.5, "{name}");
    }
    Ok(())
}

#[test]
fn the_units_of_a_column_change_nothing() -> Result<()> {
    let rows = jets("", 1000);
    let b = column(&rows, "b");
    let scaled = |unit: f64| with(&rows, "b", each(1000, |i| b[i] * unit));
    let residual = |rows| {
        let model = Eraser::fit(&rows, &settings(&["mass", "kind"], Some(50)), &Run::default())?.0;
        model.residual(&rows, Removal::default()).map(|residual| column(&residual, "residual_0"))
    };
    assert!(rms_difference(&residual(scaled(1.))?, &residual(scaled(2f64.powi(-40)))?) < 1e-3);
    Ok(())
}

#[test]
fn an_edit_keeps_an_outlier_as_far_out() -> Result<()> {
    let odd = with(&with(&jets("test", 2), "b", floats(&[0.5, 10.])), "kind", texts(["odd"; 2]));
    let edited = column(&JETS.0.edit(&odd, &[("kind", "even")])?, "b");
    assert!(rms_difference(&edited, &[0.47, 9.97]) < 0.01, "{edited:?}");
    Ok(())
}

#[test]
fn far_outliers_have_finite_residuals() -> Result<()> {
    let rows = with(&jets("test", 4), "a", floats(&[1e5, -1e9, 1e300, f64::MIN]));
    let residual = JETS.0.residual(&rows, Removal::default())?;
    assert_eq!(residual["reason"].null_count(), 4);
    Ok(())
}

#[test]
fn results_do_not_depend_on_the_batch_or_the_threads() -> Result<()> {
    let test = jets("test", 2500);
    let all = on_threads(3, || JETS.0.residual(&test, Removal::default()))?;
    assert_eq!(
        on_threads(1, || JETS.0.residual(&test.slice(2100, 1), Removal::default()))?,
        all.slice(2100, 1)
    );
    let fit =
        || Model::from(Eraser::fit(&test, &settings(&["mass"], Some(40)), &Run::default())?.0).to_bytes();
    assert!(on_threads(1, fit)? == on_threads(4, fit)?);
    Ok(())
}
