//! The unfolder, against the linear-Gaussian closed form.

use std::sync::LazyLock;

use unsee::arrow::array::{Array, AsArray, RecordBatch};
use unsee::arrow::compute::concat_batches;
use unsee::arrow::datatypes::Float64Type;
use unsee::stats::mean;
use unsee::{
    Draws, Model, Result, Roles, Run, SpectraSettings, Unfolder, UnfolderSettings, UnfolderSummary, Unfolding,
};

use crate::tables::*;

/// `x = z + ε` and `y = z / 2 + ε`, so that the posterior of a standard normal `z` has the variance 4/9 and the mean
/// `4/9 (x + y / 2)`.
fn events(seed: &str, rows: usize, shift: f64) -> RecordBatch {
    let [z, x, y] = ["z", "x", "y"].map(|name| normal(&format!("{seed}{name}"), rows));
    table([
        ("x", each(rows, |i| z[i] + shift + x[i])),
        ("y", each(rows, |i| (z[i] + shift) / 2. + y[i])),
        ("z", each(rows, |i| z[i] + shift)),
    ])
}

fn of_z() -> UnfolderSettings {
    UnfolderSettings { target: vec!["z".into()], ..Default::default() }
}

fn fit(table: &RecordBatch, settings: &UnfolderSettings) -> (Unfolder, UnfolderSummary) {
    let (unfolder, _, summary) = Unfolder::fit(table, settings, &Run::default()).unwrap();
    (unfolder, summary)
}

static FITTED: LazyLock<(Unfolder, UnfolderSummary)> =
    LazyLock::new(|| fit(&events("", 12_000, 0.), &of_z()));

/// The mean and the variance of each row's draws.
fn moments(table: &RecordBatch, name: &str) -> [Vec<f64>; 2] {
    let rows = table[name].as_fixed_size_list().iter().map(|draws| {
        let draws = draws.unwrap().as_primitive::<Float64Type>().values().to_vec();
        (mean(&draws), rms_difference(&draws, &vec![mean(&draws); draws.len()]).powi(2))
    });
    let (means, variances): (Vec<_>, Vec<_>) = rows.unzip();
    [means, variances]
}

/// The error of the posterior's mean in deviations of `z`, and its variance over the right one.
fn posterior(unfolder: &Unfolder) -> Result<[f64; 2]> {
    let test = events("test", 100, 0.);
    let [means, variances] = moments(&unfolder.unfold(&test, Draws::of(2000), &Run::default())?, "z");
    let right: Vec<_> =
        column(&test, "x").iter().zip(column(&test, "y")).map(|(x, y)| (x + y / 2.) * 4. / 9.).collect();
    Ok([rms_difference(&means, &right), mean(&variances) * 9. / 4.])
}

#[test]
fn both_ways_have_the_closed_form_and_the_closure_says_so() -> Result<()> {
    let (unfolder, summary) = &*FITTED;
    let [error, variance] = posterior(unfolder)?;
    assert!(error < 0.05 && (variance - 1.).abs() < 0.05, "{error} {variance}");
    let truth = [-1., 0., 1.];
    let folded = unfolder.fold(&table([("z", floats(&truth))]), Draws::of(10_000), &Run::default())?;
    let [means, variances] = moments(&folded, "y");
    assert!(
        rms_difference(&means, &truth.map(|z| z / 2.)) < 0.06 && rms_difference(&variances, &[1.; 3]) < 0.08
    );
    assert_eq!(summary.closure.failures(), [""; 0]);
    Ok(())
}

#[test]
fn the_funnel_learns_the_same_posterior() -> Result<()> {
    let settings = UnfolderSettings { method: Some(Unfolding::Funnel), steps: Some(400), ..of_z() };
    let [error, variance] = posterior(&fit(&events("", 8000, 0.), &settings).0)?;
    assert!(error < 0.1 && (variance - 1.).abs() < 0.15, "{error} {variance}");
    Ok(())
}

#[test]
fn an_untrained_unfolder_fails_its_closure() {
    let (_, summary) = fit(&events("", 20_000, 0.), &UnfolderSettings { steps: Some(1), ..of_z() });
    let failures = summary.closure.failures().join("; ");
    assert!(failures.contains("reweighted") && failures.contains("classifier"), "{failures}");
}

#[test]
fn iteration_sheds_the_prior_in_the_spectrum_and_in_the_draws() -> Result<()> {
    let (unfolder, data, run) = (&FITTED.0, events("data", 6000, 0.5), &Run::default());
    let found = |iterations| {
        let spectra = unfolder.spectra(
            &data,
            &SpectraSettings { iterations, replicas: 2, ..Default::default() },
            run,
        )?;
        let draws = unfolder.unfold(&data, Draws { prior: Some(&spectra.prior), ..Draws::of(1) }, run)?;
        let own = &spectra.targets[0];
        let [ours, bayes] =
            [&own.unfolded, &own.bayes].map(|estimate| estimate.agreement.unwrap().triangular);
        Ok::<_, unsee::Error>([mean(&column(&draws, "z")), ours, bayes, own.prior_triangular().unwrap()])
    };
    // One pass keeps 4/9 of the prior's offset, and each further one 4/9 of that.
    let ([once, biased, ..], [shift, ours, bayes, prior]) = (found(1)?, found(6)?);
    assert!((once - 0.5 * 5. / 9.).abs() < 0.04 && (shift - 0.5).abs() < 0.05, "{once} {shift}");
    assert!(
        ours < biased / 4. && ours < prior / 20. && bayes < prior / 20.,
        "{ours} {bayes} {biased} {prior}"
    );
    Ok(())
}

#[test]
fn the_bootstrap_error_is_the_spread_between_data_sets() -> Result<()> {
    let unfold = |seed: usize, replicas| {
        let settings =
            SpectraSettings { edges: vec![("z".into(), vec![-0.5, 0.5])], replicas, ..Default::default() };
        FITTED.0.spectra(&events(&seed.to_string(), 300, 0.), &settings, &Run::seeded(seed as u64))
    };
    let shares =
        (0..30).map(|seed| Ok(unfold(seed, 0)?.targets[0].unfolded.counts[0])).collect::<Result<Vec<_>>>()?;
    let covariance = &unfold(0, 400)?.targets[0].unfolded.covariance;
    // The data sets have a fixed total, and the bootstrap has Poisson's.
    let (with_total, total) = (covariance[0].iter().sum::<f64>(), covariance.concat().iter().sum::<f64>());
    let error = (covariance[0][0] - with_total.powi(2) / total).sqrt();
    let spread = rms_difference(&shares, &vec![mean(&shares); 30]);
    assert!(
        (error / spread - 1.).abs() < 0.35 && (total / 300. - 1.).abs() < 0.2,
        "{error} {spread} {total}"
    );
    Ok(())
}

#[test]
fn a_negative_weight_takes_a_row_out_of_the_spectrum() -> Result<()> {
    let (signal, background) = (events("signal", 3000, 0.), events("background", 1500, 1.));
    let all = concat_batches(signal.schema_ref(), [&signal, &background, &background])?;
    let all = with(&all, "w", each(6000, |i| if i < 4500 { 2. } else { -2. }));
    let settings = SpectraSettings { bins: Some(4), replicas: 0, ..Default::default() };
    let plain = FITTED.0.spectra(&signal, &settings, &Run::default())?;
    let weighted =
        FITTED.0.spectra(&all, &SpectraSettings { weight: Some("w".into()), ..settings }, &Run::default())?;
    for (plain, weighted) in plain.targets[0].unfolded.counts.iter().zip(&weighted.targets[0].unfolded.counts)
    {
        assert!((weighted / plain - 2.).abs() < 0.06, "{plain} {weighted}");
    }
    Ok(())
}

#[test]
fn a_rows_draws_depend_on_its_place_alone() -> Result<()> {
    let (unfolder, data, run) = (&FITTED.0, events("data", 700, 0.), &Run::default());
    let whole = on_threads(1, || unfolder.unfold(&data, Draws::of(7), run))?;
    let part = on_threads(3, || {
        unfolder.unfold(&data.slice(333, 200), Draws { first_row: 333, ..Draws::of(7) }, run)
    })?;
    assert_eq!(part, whole.slice(333, 200));
    assert_eq!(unfolder.unfold(&data.slice(0, 0), Draws::of(7), run)?.schema(), whole.schema());
    Ok(())
}

#[test]
fn a_row_that_the_simulation_says_nothing_of_gets_a_reason() -> Result<()> {
    let data = table([("x", floats(&[0., 50., f64::NAN, f64::NAN])), ("y", floats(&[0., 0., f64::NAN, 1.]))]);
    let unfolded = FITTED.0.unfold(&data, Draws::of(3), &Run::default())?;
    let reasons: Vec<_> = unfolded["reason"].as_string::<i32>().iter().collect();
    assert_eq!(
        reasons,
        [
            None,
            Some("x is far outside the simulation"),
            Some("nothing is observed"),
            Some("x is missing, unlike in the simulation")
        ]
    );
    assert_eq!(unfolded["z"].null_count(), 3);
    let many = concat_batches(data.schema_ref(), [&data; 20])?;
    let error = FITTED.0.spectra(&many, &SpectraSettings::default(), &Run::default()).unwrap_err();
    assert!(error.to_string().contains("would lack 40 rows"), "{error}");
    Ok(())
}

#[test]
fn counts_and_categories_are_drawn_as_such_and_survive_the_file() -> Result<()> {
    let all = events("", 1500, 0.);
    let [x, z] = ["x", "z"].map(|name| column(&all, name));
    let all = with(&all, "z", each(1500, |i| (2. * z[i]).round()));
    let all = with(&all, "tag", texts(x.iter().map(|&x| if x > 0. { "b" } else { "light" })));
    let roles = Roles { keep: vec!["z".into()], ..Roles::default() };
    let model = Model::from(fit(&all, &UnfolderSettings { steps: Some(100), roles, ..of_z() }).0);
    let loaded = Model::from_bytes(&model.to_bytes()?)?;
    let [unfolded, again] =
        [&model, &loaded].map(|model| model.unfolder()?.unfold(&all, Draws::of(1), &Run::default()));
    let unfolded = unfolded?;
    assert!(unfolded == again? && column(&unfolded, "z").iter().all(|z| z.fract() == 0.));
    assert_eq!(&unfolded["z_input"], &all["z"]);
    let folded = loaded.unfolder()?.fold(&all, Draws::of(1), &Run::default())?;
    assert!(folded["tag"].as_string::<i32>().iter().all(|tag| matches!(tag, Some("b" | "light"))));
    Ok(())
}

#[test]
fn unpaired_tables_need_an_anchor_which_then_gives_the_direction() -> Result<()> {
    let (observed, truth) = (events("a", 4000, 0.).project(&[0, 1])?, events("b", 3000, 0.).project(&[2])?);
    let fit = |anchors| {
        Unfolder::fit_unpaired(
            &observed,
            &truth,
            &UnfolderSettings { anchors, steps: Some(200), ..of_z() },
            &Run::default(),
        )
    };
    assert!(fit(Vec::new()).err().unwrap().to_string().contains("--anchor"));
    let (unfolder, _, summary) = fit(vec![("z".into(), "x".into())])?;
    let z = column(&unfolder.unfold(&observed, Draws::of(1), &Run::default())?, "z");
    let scaled: Vec<_> = column(&observed, "x").iter().map(|x| x / 2f64.sqrt()).collect();
    assert!(
        rms_difference(&z, &scaled) < 0.5 && summary.closure.failures().is_empty(),
        "{}",
        summary.closure
    );
    assert!(unfolder.spectra(&observed, &SpectraSettings::default(), &Run::default()).is_err());
    Ok(())
}
