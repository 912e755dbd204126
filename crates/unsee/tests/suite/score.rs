//! How well the score ranks, and its comparison with the baselines.

use statrs::distribution::{ContinuousCDF, Normal};
use unsee::arrow::array::RecordBatch;
use unsee::stats::{auc, mean};
use unsee::{Density, Result, Run, discover};

use crate::tables::*;

/// 20 columns about six centres, of which the rows that `is_odd` picks lie half way between two.
fn clusters(seed: &str, rows: usize, unit: f64, is_odd: impl Fn(usize) -> bool) -> RecordBatch {
    let names: Vec<_> = (0..20).map(|j| format!("x{j}")).collect();
    table(names.iter().enumerate().map(|(j, name)| {
        let (centres, noise) = (normal(name, 6), normal(&format!("{seed} {name}"), rows));
        let centre = |i: usize| centres[i % 6].midpoint(centres[(i + usize::from(is_odd(i))) % 6]);
        (name.as_str(), each(rows, |i| (2. * centre(i) + noise[i]) * unit.powi(j as i32 % 3)))
    }))
}

#[test]
fn with_few_rows_the_score_ranks_better_than_the_likelihood() -> Result<()> {
    let model = density(&clusters("training", 200, 1., |_| false), &[]);
    let scores = model.score(&clusters("test", 2000, 1., |row| row < 1000))?;
    let [score, log_density] = ["score", "log_density"].map(|name| column(&scores, name));
    let found = [auc(&score[..1000], &score[1000..]), auc(&log_density[1000..], &log_density[..1000])];
    assert!(found[0] > 0.9 && found[0] > found[1] + 0.1, "{found:?}");
    Ok(())
}

#[test]
fn the_score_is_the_same_in_any_units() {
    let [plain, scaled] = [1., 1e6].map(|unit| {
        let model = density(&clusters("training", 500, unit, |_| false), &[]);
        column(&model.score(&clusters("test", 500, unit, |row| row < 100)).unwrap(), "score")
    });
    assert!(rms_difference(&plain, &scaled) < 0.02, "{}", rms_difference(&plain, &scaled));
}

#[test]
fn a_rare_known_factor_is_not_strange_but_breaking_with_it_is() -> Result<()> {
    let model = density(&jets("training", 1500), &["mass", "kind"]);
    let rows = table([
        ("a", floats(&[1000., 1000. - 30. * 2.5, 1000.])),
        ("b", floats(&[0.; 3])),
        ("mass", floats(&[0., -2.5, -2.5])),
        ("kind", texts(["even"; 3])),
    ]);
    let score = column(&model.score(&rows)?, "score");
    assert!(score[1] < 0.1 && score[0] < 0. && score[2] > 2., "{score:?}");
    Ok(())
}

#[test]
fn a_table_does_not_hide_its_own_anomalies() -> Result<()> {
    let is_odd = |row: usize| row.is_multiple_of(49);
    let rows = with(&clusters("all", 1000, 1., is_odd), "odd", each(1000, |row| f64::from(is_odd(row))));
    let mut settings = settings(&[], Some(200));
    settings.roles.truth = Some("odd".into());
    let found = discover(&rows, &settings, &Run::default())?;
    let comparison = found.summary.density.comparison.unwrap();
    let methods: Vec<_> = comparison.rankings.iter().map(|ranking| ranking.method).collect();
    assert_eq!(methods, ["unsee", "Mahalanobis", "kNN", "isolation forest"]);
    assert_eq!((comparison.rows, comparison.marked, comparison.k), (1000, 21, 21));
    let [ours, knn] = [0, 2].map(|method| comparison.rankings[method].auroc);
    assert!(ours > 0.85 && ours > knn - 0.02, "{ours} against {knn}");
    assert!((ours - found.summary.truth.unwrap().auc).abs() < 1e-9);
    Ok(())
}

/// The marked rows that count lie at 2, and so beat the share of a standard normal within ±2.
#[test]
fn a_comparison_is_of_held_out_rows_and_by_weight() -> Result<()> {
    let (x, jitter) = (normal("x", 20_000), normal("jitter", 20_000));
    let rows = table([
        ("x", each(20_000, |i| if i < 400 { 2. * (i % 2) as f64 + 0.01 * jitter[i] } else { x[i] })),
        ("w", each(20_000, |i| if i < 400 { [1e-5, 1e-2][i % 2] } else { 1. })),
        ("odd", each(20_000, |i| f64::from(i < 400))),
    ]);
    let mut settings = settings(&[], Some(200));
    (settings.roles.truth, settings.roles.weight) = (Some("odd".into()), Some("w".into()));
    let comparison = Density::fit(&rows, &settings, &Run::default())?.2.comparison.unwrap();
    assert!(comparison.rows == 3000 && !comparison.cross_fitted);
    let exact = 2. * Normal::standard().cdf(2.) - 1.;
    let found = mean(&[0, 1].map(|method| comparison.rankings[method].auroc));
    assert!((found - exact).abs() < 0.015, "{found} against {exact}");
    Ok(())
}
