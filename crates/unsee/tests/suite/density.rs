//! Scores, p-values and samples.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use unsee::arrow::array::RecordBatch;
use unsee::stats::mean;
use unsee::{Density, Model, Result, Run};

use crate::tables::*;

static JETS: LazyLock<Density> = LazyLock::new(|| density(&jets("training", 20_000), &["mass", "kind"]));

fn scores(density: &Density, table: &RecordBatch) -> Vec<f64> {
    column(&density.score(table).unwrap(), "score")
}

fn log_densities(density: &Density, table: &RecordBatch) -> Vec<f64> {
    column(&density.score(table).unwrap(), "log_density")
}

#[test]
fn the_log_density_is_the_true_one_in_the_tables_units() -> Result<()> {
    let [mass, a, b] = ["testmass", "testa", "testb"].map(|name| normal(name, 5000));
    let exact: Vec<_> =
        (0..5000).map(|i| -(a[i].powi(2) + b[i].powi(2) + mass[i]) / 2. - (TAU * 0.1).ln()).collect();
    let found = column(&JETS.score(&jets("test", 5000))?, "log_density");
    assert!((mean(&exact) - mean(&found)).abs() < 0.03, "{} against {}", mean(&found), mean(&exact));
    Ok(())
}

#[test]
fn p_values_are_uniform_at_every_mass() -> Result<()> {
    let test = jets("test", 40_000);
    let (p, mass) = (column(&JETS.score(&test)?, "p_value"), column(&test, "mass"));
    for (cut, flatness) in [(0.01, 0.006), (0.1, 0.02), (0.5, 0.04)] {
        // The overall share carries the noise of the 3,000 rows that were held out.
        let overall = share(&p, |p| p < cut);
        assert!((overall - cut).abs() < 3. * (cut * (1. - cut) / 3000.).sqrt(), "{overall} below {cut}");
        for range in [-9.0..-1., -1.0..0., 0.0..1., 1.0..9.] {
            let within: Vec<_> =
                p.iter().zip(&mass).filter(|(_, mass)| range.contains(*mass)).map(|(p, _)| *p).collect();
            let passing = share(&within, |p| p < cut);
            assert!((passing - overall).abs() < flatness, "{passing} below {cut} in {range:?}");
        }
    }
    Ok(())
}

#[test]
fn an_unseen_level_or_missing_factor_is_unknown_and_no_anomaly() -> Result<()> {
    let test = jets("test", 5000);
    for changed in [with(&test, "kind", texts(["new"; 5000])), with(&test, "mass", each(5000, |_| f64::NAN))]
    {
        let p = column(&JETS.score(&changed)?, "p_value");
        assert!((0.02..0.1).contains(&share(&p, |p| p < 0.05)) && share(&p, f64::is_finite) == 1.);
    }
    Ok(())
}

#[test]
fn samples_follow_the_given_factors() -> Result<()> {
    let given = table([("mass", floats(&[1.])), ("kind", texts(["odd"]))]);
    let rows = sample(&JETS, 20_000, Some(&given))?;
    for (name, centre, deviation) in [("a", 1030., 10. * 0.5f64.exp()), ("b", 0.03, 0.01)] {
        let standard: Vec<_> = column(&rows, name).iter().map(|x| (x - centre) / deviation).collect();
        assert!(
            mean(&standard).abs() < 0.08 && (rms_difference(&standard, &[0.; 20_000]) - 1.).abs() < 0.08,
            "{name}"
        );
    }
    assert_eq!(column(&rows, "mass"), [1.; 20_000]);
    let p = column(&JETS.score(&sample(&JETS, 20_000, None)?)?, "p_value");
    assert!((share(&p, |p| p < 0.1) - 0.1).abs() < 0.02);
    Ok(())
}

#[test]
fn a_row_scores_the_same_in_any_batch_on_any_threads() -> Result<()> {
    let test = jets("test", 3000);
    let all = on_threads(3, || JETS.score(&test))?;
    for (start, rows) in [(0, 1), (2500, 1), (77, 130)] {
        assert_eq!(on_threads(1, || JETS.score(&test.slice(start, rows)))?, all.slice(start, rows));
    }
    assert_eq!(
        on_threads(1, || sample(&JETS, 40_000, None))?,
        on_threads(3, || sample(&JETS, 40_000, None))?
    );
    Ok(())
}

#[test]
fn the_seed_alone_decides_the_model() {
    let fit = |seed, threads| {
        let fitted = on_threads(threads, || {
            Density::fit(&jets("", 2000), &settings(&["mass"], Some(60)), &Run::seeded(seed))
        });
        Model::from(fitted.unwrap().0).to_bytes().unwrap()
    };
    assert!(fit(1, 1) == fit(1, 4));
    assert!(fit(1, 2) != fit(2, 2));
}

#[test]
fn the_density_integrates_to_one_in_the_tables_units() {
    let [x, y] = ["x", "y"].map(|name| normal(name, 3000));
    // The second is close enough to a line to be whitened first.
    for spread in [1., 0.15] {
        let rows =
            table([("x", each(3000, |i| 5. * x[i])), ("y", each(3000, |i| x[i] + spread * y[i].abs()))]);
        let at = |index: usize| (index as f64 / 1000. - 0.5) * 14.;
        let grid = table([
            ("x", each(1_000_000, |i| 5. * at(i / 1000))),
            ("y", each(1_000_000, |i| at(i / 1000) + spread * at(i % 1000))),
        ]);
        let total: f64 = log_densities(&density(&rows, &[]), &grid).iter().map(|x| x.exp()).sum();
        let integral = total * 5. * spread * 0.014f64.powi(2);
        assert!((integral - 1.).abs() < 0.01, "{integral}");
    }
}

#[test]
fn scores_stay_finite_and_rise_far_beyond_the_training_range() {
    let ordinary = jets("test", 1).slice(0, 1);
    for name in ["a", "b"] {
        for sign in [-1., 1.] {
            let far = [1e4, 1e8, 1e30, 1e150, f64::MAX]
                .map(|x| scores(&JETS, &with(&ordinary, name, floats(&[sign * x])))[0]);
            assert!(far[0] > 10. && far.is_sorted_by(|a, b| a < b) && far[4].is_finite(), "{name}: {far:?}");
        }
    }
    let out_of_domain = JETS.score(&with(&ordinary, "mass", floats(&[1e300]))).unwrap();
    assert_eq!([out_of_domain["score"].null_count(), out_of_domain["reason"].null_count()], [1, 0]);
}

#[test]
fn constant_duplicated_and_whole_columns_are_modelled_as_such() -> Result<()> {
    let [x, y] = ["x", "y"].map(|name| normal(name, 3000));
    let rows = table([
        ("x", floats(&x)),
        ("twice_x", each(3000, |i| 2. * x[i])),
        ("count", each(3000, |i| y[i].abs().floor())),
        ("constant", each(3000, |_| 7.)),
        ("fixed_factor", each(3000, |_| 0.5)),
    ]);
    let model = density(&rows, &["fixed_factor"]);
    let ordinary = scores(&model, &rows);
    assert!(ordinary.iter().all(|score| score.is_finite()));
    for (name, value) in [("twice_x", 2. * x[0] + 0.5), ("constant", 8.)] {
        let broken = model.score(&with(&rows.slice(0, 1), name, floats(&[value])))?;
        assert!(column(&broken, "score")[0].is_finite() && column(&broken, "p_value")[0] < 0.01, "{name}");
    }
    let new = sample(&model, 5000, None)?;
    let halved: Vec<_> = column(&new, "twice_x").iter().map(|x| x / 2.).collect();
    assert!(rms_difference(&halved, &column(&new, "x")) < 0.01);
    assert_eq!(column(&new, "constant"), [7.; 5000]);
    assert!((share(&column(&new, "count"), |count| count == 0.) - 0.683).abs() < 0.04);
    Ok(())
}

#[test]
fn heavy_tails_and_extreme_units_train() {
    let [x, y] = ["x", "y"].map(|name| normal(name, 5000));
    for unit in [1e-150, 1., 1e150] {
        let rows = table([("cauchy", each(5000, |i| unit * x[i] / y[i]))]);
        let entropy = (2. * TAU * unit).ln();
        let found = -mean(&log_densities(&density(&rows, &[]), &rows));
        assert!((found - entropy).abs() < 0.07, "{found} against {entropy}");
    }
}

#[test]
fn an_anomaly_in_a_nearly_null_direction_is_found() -> Result<()> {
    let columns: Vec<_> = (0..40).map(|j| normal(&format!("column {j}"), 4000)).collect();
    let names: Vec<_> = (0..40).map(|j| format!("z{j}")).collect();
    let mixed = |i: usize, j: usize| {
        (0..4).map(|k| columns[k][i] * ((j * (k + 1)) as f64).cos()).sum::<f64>()
            + 0.02 * columns[j][3999 - i]
    };
    let rows = table(names.iter().enumerate().map(|(j, name)| (name.as_str(), each(4000, |i| mixed(i, j)))));
    let nudged = with(&rows.slice(0, 1), "z7", floats(&[mixed(0, 7) + 0.3]));
    assert!(column(&density(&rows, &[]).score(&nudged)?, "p_value")[0] < 0.005);
    Ok(())
}
