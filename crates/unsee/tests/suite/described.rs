//! Densities with the user's own flow.

use unsee::arrow::array::RecordBatch;
use unsee::stats::{mean, two_sample_auc};
use unsee::{Density, DensitySummary, Model, Result, Run, Settings};

use crate::tables::*;

fn described(table: &RecordBatch, known: &[&str], flow: &str) -> Result<(Density, DensitySummary)> {
    let settings = Settings { flow: Some(flow.parse()?), ..settings(known, Some(400)) };
    Density::fit(table, &settings, &Run::default()).map(|(density, _, summary)| (density, summary))
}

fn pairs(seed: &str, rows: usize, scale: f64) -> RecordBatch {
    let [a, b] = ["a", "b"].map(|name| normal(&format!("{seed}{name}"), rows));
    table([("a", each(rows, |i| scale * a[i])), ("b", each(rows, |i| scale * b[i]))])
}

/// The negative log-density of `pairs`, on average.
fn entropy(scale: f64) -> f64 {
    (std::f64::consts::TAU * std::f64::consts::E * scale * scale).ln()
}

#[test]
fn the_density_is_in_the_users_units_in_either_coordinates() -> Result<()> {
    for flow in [
        "layers: [plu, autoregressive_funnel: {kept: 1}]",
        "{coordinates: raw, layers: [act_norm, sort, act_norm, couplings: {count: 2}]}",
    ] {
        let (density, summary) = described(&pairs("", 4000, 30.), &[], flow)?;
        let loss = -mean(&column(&density.score(&pairs("new", 20_000, 30.))?, "log_density"));
        assert!(summary.exact && (loss - entropy(30.)).abs() < 0.06, "{flow}: {loss}");
        let spread =
            mean(&column(&sample(&density, 5000, None)?, "b").iter().map(|b| b * b).collect::<Vec<_>>());
        assert!((spread.sqrt() / 30. - 1.).abs() < 0.1, "{flow}: {spread}");
    }
    Ok(())
}

#[test]
fn a_bound_says_so_and_tightens_without_moving_the_p_values() -> Result<()> {
    let flow = "{layers: [widening_funnel: {added: 2}, couplings: {count: 4}], learning_rate: 0.02}";
    let (density, summary) = described(&jets("", 2000), &[], flow)?;
    assert!(!density.is_exact() && summary.to_string().contains("an upper bound"));
    let rows = jets("new", 4000);
    let (tight, loose) = (density.score(&rows)?, density.with_importance_samples(1).score(&rows)?);
    assert!(mean(&column(&tight, "log_density")) > mean(&column(&loose, "log_density")));
    assert_eq!(column(&tight, "p_value"), column(&loose, "p_value"));
    Ok(())
}

#[test]
fn a_stored_model_can_be_the_base() -> Result<()> {
    let (folder, rows) = (tempfile::tempdir().unwrap(), pairs("", 3000, 1.));
    let over = |base: Density, layers: &str| {
        let path = folder.path().join("base.safetensors");
        Model::from(base).save(&path)?;
        described(&pairs("", 3000, 5.), &[], &format!("{{base: {path:?}, layers: [{layers}]}}"))
    };
    let loss = over(density(&rows, &[]), "lu")?.1.held_out_nll;
    assert!((loss - entropy(5.)).abs() < 0.15, "{loss}");
    let error = over(density(&rows, &["b"]), "funnel: {kept: 1}").err().unwrap().to_string();
    assert!(error.contains("base.safetensors: a base has no known factors"), "{error}");
    Ok(())
}

#[test]
fn a_flow_that_does_not_suit_the_table_is_refused() {
    for (flow, complaint) in [
        ("{coordinates: raw, layers: []}", "leave categories"),
        ("layers: [dequantise: {levels: 9}]", "`coordinates: raw`"),
        ("layers: [funnel: {kept: 3}]", "not a valid layer for 3 columns"),
        ("layers: [logit]", "does not reach these rows"),
        ("layers: [base: [lu]]", "`base` is not a layer"),
        ("{layers: [lu], batch: 0}", "batch must be"),
        ("{layers: [lu], base: nowhere}", "nowhere: "),
    ] {
        let error = described(&jets("", 200), &[], flow).err().unwrap().to_string();
        assert!(error.contains(complaint), "{flow}: {error}");
    }
}

#[test]
fn raw_columns_of_any_scale_are_reached_through_act_norm() -> Result<()> {
    for (centre, scale) in [(2_459_000., 0.01), (0., 1e-17), (3e4, 1e4)] {
        let draws = normal("x", 3000);
        let rows = table([("x", each(3000, |row| centre + scale * draws[row]))]);
        let loss = described(&rows, &[], "{coordinates: raw, layers: [act_norm]}")?.1.held_out_nll;
        assert!((loss - entropy(scale) / 2.).abs() < 0.1, "{centre} ± {scale}: {loss}");
    }
    Ok(())
}

#[test]
fn the_probabilities_of_repeated_levels_sum_to_about_one_and_other_numbers_are_refused() -> Result<()> {
    let flow = "{coordinates: raw, layers: [dequantise: {levels: 4}, logit, act_norm, activation: {}]}";
    let density = described(&table([("n", each(2000, |row| (row % 4) as f64))]), &[], flow)?.0;
    let scores = density.score(&table([("n", floats(&[0., 1., 2., 3.]))]))?;
    let total: f64 = column(&scores, "log_density").iter().map(|log| log.exp()).sum();
    assert!((total - 1.).abs() < 0.03, "{total}");
    let error = density.score(&table([("n", floats(&[0., 1.5]))])).unwrap_err().to_string();
    assert!(
        error.contains("row 2, column 'n': the flow takes whole numbers from 0 to 3, not 1.5"),
        "{error}"
    );
    Ok(())
}

/// The best possible AUC between unit normals a distance `d` apart is `Φ(d / √2)`.
#[test]
fn two_samples_are_told_apart_as_well_as_they_can_be() -> Result<()> {
    for (shift, best) in [(0., 0.5), (1., 0.760)] {
        let first = [normal("a", 5000), normal("b", 5000)];
        let second = [normal("c", 4000), normal("d", 4000).iter().map(|x| x + shift).collect()];
        let found = two_sample_auc(&first, &second, &Run::default())?;
        assert!((found - best).abs() < 0.025, "{found} against {best}");
    }
    Ok(())
}
