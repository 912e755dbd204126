//! Any score as a p-value, and templates from sidebands.

use unsee::arrow::array::{Array, RecordBatch};
use unsee::stats::mean;
use unsee::{Calibrator, CalibratorSettings, Eraser, Model, Result, Roles, Run, Settings};

use crate::tables::*;

/// `score` is `cell` of a normal number that grows with `a`, and whose width grows with `b`.
fn scored(seed: &str, cell: fn(f64) -> f64) -> RecordBatch {
    let [a, b, noise] = ["a", "b", "noise"].map(|name| normal(&format!("{seed}{name}"), 20_000));
    let score = each(20_000, |i| cell(a[i] + (b[i] / 2.).exp() * noise[i]));
    table([("a", floats(&a)), ("b", floats(&b)), ("noise", floats(&noise)), ("score", score)])
}

fn calibrator(table: &RecordBatch, low_is_strange: bool) -> Result<Calibrator> {
    let roles = Roles { known: vec!["a".into(), "b".into()], ..Roles::default() };
    Ok(Calibrator::fit(
        table,
        &CalibratorSettings { roles, score: "score".into(), low_is_strange },
        &Run::default(),
    )?
    .0)
}

#[test]
fn the_p_value_is_the_conditional_tail() -> Result<()> {
    use statrs::distribution::{ContinuousCDF, Normal};
    let (calibrator, test) = (calibrator(&scored("", |x| -x.exp()), true)?, scored("test", |x| -x.exp()));
    let right: Vec<_> = column(&test, "noise").iter().map(|&noise| Normal::standard().sf(noise)).collect();
    let error = rms_difference(&column(&calibrator.p_values(&test, 0)?, "p_value"), &right);
    assert!(error < 0.02, "{error}");
    let sculpting = calibrator.sculpting(&test, &Run::default())?;
    for own in sculpting.factors.iter().map(|factor| &factor.selections[0]) {
        // By chance, 1/JSD is about 8 / ((bins - 1) (1 / passing + 1 / failing)).
        assert!((own.inverse_jsd_at_random / 758. - 1.).abs() < 0.25, "{own:?}");
        assert!(
            own.inverse_jsd > own.inverse_jsd_at_random / 3. && own.inverse_jsd_by_score < 30.,
            "{own:?}"
        );
    }
    Ok(())
}

#[test]
fn a_sentinel_is_no_score() -> Result<()> {
    let scores = scored("", |x| if x < -3. { -999. } else { x });
    let p_values = column(&calibrator(&scores, true)?.p_values(&scores, 0)?, "p_value");
    assert!(column(&scores, "score").iter().zip(p_values).all(|(&score, p)| (score == -999.) == p.is_nan()));
    Ok(())
}

#[test]
fn a_score_with_ties_or_infinities_is_flat_too() -> Result<()> {
    let cells: [fn(f64) -> f64; 3] = [|x| x.min(1.), f64::round, |x| if x > 1. { f64::INFINITY } else { x }];
    for cell in cells {
        let (calibrator, test) = (calibrator(&scored("", cell), false)?, scored("test", cell));
        let whole = calibrator.p_values(&test, 0)?;
        assert_eq!(calibrator.p_values(&test.slice(5000, 10), 5000)?, whole.slice(5000, 10));
        for side in [-1., 1.] {
            let rows =
                column(&whole, "p_value").into_iter().zip(column(&test, "a")).filter(|(_, a)| a * side > 0.7);
            let rate = share(&Vec::from_iter(rows.map(|(p, _)| p)), |p| p < 0.1);
            assert!((rate - 0.1).abs() < 0.02, "{rate}");
        }
    }
    Ok(())
}

/// `mass` falls exponentially, and `x` follows it. Within 0.5 to 1, `x` is moved by `signal`.
fn spectrum(signal: f64) -> RecordBatch {
    let [a, b, noise] = ["a", "b", "noise"].map(|name| normal(name, 10_000));
    let mass: Vec<_> = a.iter().zip(b).map(|(a, b)| (a * a + b * b) / 2.).collect();
    let x =
        each(10_000, |i| 2. * mass[i] + noise[i] + if (0.5..=1.).contains(&mass[i]) { signal } else { 0. });
    table([("mass", floats(&mass)), ("x", x)])
}

#[test]
fn a_template_has_the_windows_background_and_nothing_of_its_signal() -> Result<()> {
    let settings = Settings { leave_out: Some("mass=0.5:1".parse()?), ..settings(&["mass"], Some(800)) };
    let (eraser, _, summary) = Eraser::fit(&spectrum(3.), &settings, &Run::default())?;
    let inside = (-0.5f64).exp() - (-1f64).exp();
    assert!((summary.window_share.unwrap() / (inside / (1. - inside)) - 1.).abs() < 0.08, "{summary:?}");
    let model = Model::from_bytes(&Model::from(eraser).to_bytes()?)?;
    let template = model.eraser()?.template(&spectrum(3.), "mass", &Run::default())?;
    assert!((template["x"].null_count() as f64 / 1e4 - inside).abs() < 0.02);
    let rows = column(&template, "mass").into_iter().zip(column(&template, "x")).filter(|(_, x)| !x.is_nan());
    let (mass, offsets): (Vec<_>, Vec<_>) = rows.map(|(mass, x)| (mass, x - 2. * mass)).unzip();
    let right = (1.5 * (-0.5f64).exp() - 2. * (-1f64).exp()) / inside;
    assert!(mass.iter().all(|mass| (0.5..=1.).contains(mass)) && (mean(&mass) - right).abs() < 0.01);
    assert!(
        mean(&offsets).abs() < 0.08 && (rms_difference(&offsets, &vec![0.; mass.len()]) - 1.).abs() < 0.05
    );
    Ok(())
}

#[test]
fn a_window_needs_a_sideband_on_each_side() {
    for (window, cause) in
        [("mass=0:1", "on each side"), ("mass=2:1", "lower to a higher"), ("x=1:2", "not a known")]
    {
        let settings = Settings { leave_out: window.parse().ok(), ..settings(&["mass"], Some(1)) };
        let error = Eraser::fit(&spectrum(0.), &settings, &Run::default()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
