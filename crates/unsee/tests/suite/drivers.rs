//! Why a row is strange: the terms of its log-density, and the columns that drive its score.

use std::f64::consts::TAU;

use unsee::arrow::array::{Array, AsArray, RecordBatch};
use unsee::stats::mean;
use unsee::{Density, Result};

use crate::tables::*;

/// Standard normal `x0` to `x9`, of which `x1` follows `x0` closely; a flag that tells the sign of `x2`; a
/// category; and a constant.
fn rows(seed: &str, count: usize) -> RecordBatch {
    let names: Vec<_> = (0..10).map(|j| format!("x{j}")).collect();
    let x: Vec<_> = names.iter().map(|name| normal(&format!("{seed}{name}"), count)).collect();
    let others = [
        ("flag", each(count, |i| f64::from(x[2][i] > 0.))),
        ("colour", texts((0..count).map(|i| ["red", "green", "blue"][i % 3]))),
        ("constant", each(count, |_| 7.)),
    ];
    let rows = table(names.iter().zip(&x).map(|(name, x)| (name.as_str(), floats(x))).chain(others));
    with(&rows, "x1", each(count, |i| x[0][i] + 0.1 * x[1][i]))
}

/// The share of the rows whose first driver is one of `names`.
fn share_named(model: &Density, rows: &RecordBatch, names: &[&str]) -> f64 {
    let scores = model.score(rows).unwrap();
    let first = scores["drivers"].as_string::<i32>().iter().map(|drivers| drivers?.split(", ").next());
    mean(&first.map(|name| f64::from(name.is_some_and(|name| names.contains(&name)))).collect::<Vec<_>>())
}

#[test]
fn a_column_shifted_by_eight_deviations_is_named() {
    let test = rows("test", 100);
    // The smaller model's least p-value is 0.06.
    for model in [100, 4000].map(|count| density(&rows("training", count), &[])) {
        for name in ["x0", "x1", "x2", "x7"] {
            let x = column(&test, name);
            let named = share_named(&model, &with(&test, name, each(100, |i| x[i] + 8.)), &[name]);
            assert!(named > 0.95, "{name}: {named}");
        }
    }
}

#[test]
fn a_cell_that_is_odd_given_the_others_or_discrete_is_named() {
    let (model, test) = (density(&rows("training", 4000), &[]), rows("test", 100));
    let x0 = column(&test, "x0");
    let flipped = with(&with(&test, "x2", each(100, |_| 2.5)), "flag", each(100, |_| 0.));
    for (changed, names) in [
        (with(&test, "x1", each(100, |i| x0[i] - 1.5 * x0[i].signum())), &["x0", "x1"][..]),
        (flipped, &["x2", "flag"]),
        (with(&test, "flag", each(100, |_| 5.)), &["flag"]),
        (with(&test, "colour", texts(["mauve"; 100])), &["colour"]),
        (with(&test, "constant", each(100, |_| 700.)), &["constant"]),
    ] {
        let named = share_named(&model, &changed, names);
        assert!(named > 0.9, "{names:?}: {named}");
    }
    let scores = model.score(&rows("test", 3000)).unwrap();
    let p = column(&scores, "p_value");
    assert!((0..3000).all(|row| scores["drivers"].is_valid(row) == (p[row] <= 0.01)));
}

/// Of four independent columns the funnel drops two. A sum of two columns leaves through the linear funnel.
#[test]
fn the_decoder_term_is_that_of_the_dropped_directions() -> Result<()> {
    let x = ["a", "b", "c", "d"].map(|name| normal(name, 4000));
    let rows = table(["a", "b", "c", "d"].into_iter().zip(&x).map(|(name, x)| (name, floats(x))));
    let scores = density(&rows, &[]).score(&rows)?;
    let [all, latent, decoder] =
        ["log_density", "latent_term", "decoder_term"].map(|name| column(&scores, name));
    assert!((0..4000).all(|row| (latent[row] + decoder[row] - all[row]).abs() < 1e-12));
    assert!((mean(&decoder) + TAU.ln() + 1.).abs() < 0.3, "{}", mean(&decoder));

    let rows =
        table([("a", floats(&x[0])), ("b", floats(&x[1])), ("sum", each(4000, |i| x[0][i] + x[1][i]))]);
    let odd = table([("a", floats(&[0.])), ("b", floats(&[0.])), ("sum", floats(&[1.]))]);
    let scores = density(&rows, &[]).score(&odd)?;
    assert_eq!(scores["driven_term"].as_string::<i32>().value(0), "decoder");
    Ok(())
}
