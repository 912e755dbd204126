//! Columns that are not plain continuous numbers, through fit, score, sample and edit.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use unsee::arrow::array::{ArrayRef, AsArray, BooleanArray, FixedSizeListArray, ListArray, RecordBatch};
use unsee::arrow::datatypes::{Float32Type, Float64Type};
use unsee::stats::{mean, r_squared};
use unsee::{Eraser, Removal, Result, Roles, Run, discover, inspect};

use crate::tables::*;

const ROWS: usize = 6000;

fn kinds() -> ArrayRef {
    texts((0..ROWS).map(|i| ["even", "odd"][i % 2]))
}

fn scored(model: &unsee::Density, rows: &RecordBatch, name: &str) -> Vec<f64> {
    column(&model.score(rows).unwrap(), name)
}

/// The share of the rows that `is_special` picks among the strangest 2%.
fn share_of_top(model: &unsee::Density, rows: &RecordBatch, is_special: impl Fn(usize) -> bool) -> f64 {
    let p = scored(model, rows, "p_value");
    let top: Vec<_> =
        (0..p.len()).filter(|&row| p[row] < 0.02).map(|row| f64::from(is_special(row))).collect();
    mean(&top)
}

#[test]
fn categories_and_small_integers_have_exact_probabilities() -> Result<()> {
    let [u, v, x] = ["u", "v", "x"].map(|name| normal(name, ROWS));
    let level = |i: usize| usize::from(u[i] > 0.) + usize::from(u[i] > 1.281_55);
    let rows = table([
        ("colour", texts((0..ROWS).map(|i| ["red", "green", "blue"][level(i)]))),
        (
            "flag",
            Arc::new((0..ROWS).map(|i| Some(level(i) == 0 && v[i] > 0.)).collect::<BooleanArray>()) as _,
        ),
        ("count", each(ROWS, |i| (i % 3) as f64)),
        ("x", each(ROWS, |i| 4. * level(i) as f64 + x[i])),
    ]);
    let model = density(&rows, &[]);
    let entropy = -[0.25f64, 0.25, 0.4, 0.1].iter().map(|p| p * p.ln()).sum::<f64>()
        + 3f64.ln()
        + 0.5 * (TAU.ln() + 1.);
    let found = -mean(&scored(&model, &rows, "log_density"));
    assert!((found - entropy).abs() < 0.06, "{found} against {entropy}");

    let new = sample(&model, 20_000, None)?;
    let colours: Vec<_> =
        new["colour"].as_string::<i32>().iter().map(|colour| f64::from(colour == Some("blue"))).collect();
    assert!((mean(&colours) - 0.1).abs() < 0.02 && (mean(&column(&new, "flag")) - 0.25).abs() < 0.02);
    assert!(
        [0., 1., 2.]
            .iter()
            .all(|&count| (share(&column(&new, "count"), |x| x == count) - 1. / 3.).abs() < 0.02)
    );
    let blue: Vec<_> =
        column(&new, "x").into_iter().zip(colours).filter(|(_, blue)| *blue == 1.).map(|(x, _)| x).collect();
    assert!((mean(&blue) - 8.).abs() < 0.3);

    for odd in
        [with(&rows.slice(0, 1), "colour", texts(["mauve"])), with(&rows.slice(0, 1), "count", floats(&[7.]))]
    {
        assert!(scored(&model, &odd, "score")[0].is_finite() && scored(&model, &odd, "p_value")[0] < 0.01);
    }
    Ok(())
}

#[test]
fn a_table_of_categories_alone_works() -> Result<()> {
    let rows = table([("kind", kinds()), ("third", each(ROWS, |i| (i % 3) as f64))]);
    let model = density(&rows, &[]);
    assert!((mean(&scored(&model, &rows, "log_density")) + 6f64.ln()).abs() < 0.01);
    assert_eq!(sample(&model, 10, None)?.num_rows(), 10);
    Ok(())
}

#[test]
fn a_fraction_with_exact_ends_keeps_them() -> Result<()> {
    let [u, x] = ["u", "x"].map(|name| normal(name, ROWS));
    let fraction = each(ROWS, |i| (0.3 + 0.4 * (i % 2) as f64 + 0.4 * u[i]).clamp(0., 1.));
    let rows = table([("fraction", fraction), ("x", floats(&x)), ("kind", kinds())]);
    let (model, original) = (density(&rows, &["kind"]), column(&rows, "fraction"));
    let new = column(&sample(&model, 20_000, None)?, "fraction");
    for end in [0., 1.] {
        assert!((share(&new, |x| x == end) - share(&original, |x| x == end)).abs() < 0.02);
    }
    assert!(share_of_top(&model, &rows, |row| original[row] == (row % 2) as f64) < 0.4);
    assert!(
        scored(&model, &with(&rows.slice(0, 2), "fraction", floats(&[-0.1, 1.5])), "log_density")
            .iter()
            .all(|x| x.is_finite())
    );

    let edited = column(&eraser(&rows, &["kind"]).edit(&rows, &[("kind", "odd")])?, "fraction");
    assert!(new.iter().chain(&edited).all(|x| (0. ..=1.).contains(x)));
    assert!(
        (share(&edited, |x| x == 1.) - 0.227).abs() < 0.04
            && (share(&edited, |x| x == 0.) - 0.04).abs() < 0.02
    );
    Ok(())
}

#[test]
fn edits_give_values_that_the_columns_can_take() -> Result<()> {
    let [u, v] = ["u", "v"].map(|name| normal(name, ROWS));
    let rows = table([
        ("tracks", each(ROWS, |i| (30. + 10. * (i % 2) as f64 + 5. * u[i]).round())),
        ("tag", texts((0..ROWS).map(|i| if v[i] > 1. - 2. * (i % 2) as f64 { "b" } else { "light" }))),
        ("x", floats(&normal("x", ROWS))),
        ("kind", kinds()),
    ]);
    let model = Eraser::fit(&rows, &settings(&["kind"], None), &Run::default())?.0;
    let edited = model.edit(&rows, &[("kind", "odd")])?;
    let (before, after) = (column(&rows, "tracks"), column(&edited, "tracks"));
    assert!(after.iter().all(|x| x.fract() == 0.) && (1..ROWS).step_by(2).all(|i| after[i] == before[i]));
    assert!(r_squared(&u.iter().map(|u| 40. + 5. * u).collect::<Vec<_>>(), &after) > 0.9);
    let tags: Vec<_> =
        edited["tag"].as_string::<i32>().iter().map(|tag| f64::from(tag == Some("b"))).collect();
    assert!((mean(&tags) - 0.841).abs() < 0.04, "{}", mean(&tags));
    Ok(())
}

#[test]
fn an_angle_wraps_around() -> Result<()> {
    let u = normal("u", ROWS);
    let wrapped = |angle: f64| (angle + PI).rem_euclid(TAU) - PI;
    let rows =
        table([("phi", each(ROWS, |i| wrapped(2.7 + 0.8 * (i % 2) as f64 + 0.3 * u[i]))), ("kind", kinds())]);
    let model = density(&rows, &["kind"]);
    let around =
        scored(&model, &with(&rows.slice(0, 3), "phi", floats(&[PI - 1e-6, 0., -PI + 1e-6])), "log_density");
    assert!((around[0] - around[2]).abs() < 1e-3, "{around:?}");
    assert!(
        scored(&model, &with(&rows.slice(0, 1), "phi", floats(&[2.7 + 100. * TAU])), "p_value")[0] < 0.01
    );
    let edited = column(&eraser(&rows, &["kind"]).edit(&rows, &[("kind", "odd")])?, "phi");
    let errors: Vec<_> = edited.iter().zip(&u).map(|(phi, u)| wrapped(phi - 3.5 - 0.3 * u).abs()).collect();
    assert!(mean(&errors) < 0.05);
    assert!(edited.iter().chain(&column(&sample(&model, 5000, None)?, "phi")).all(|phi| phi.abs() <= PI));
    Ok(())
}

/// `u` bends with `g`. It is blank in 30% of the rows, and 99 in 10%, which are also fainter.
fn magnitudes(seed: &str) -> RecordBatch {
    let [g, u] = ["g", "u"].map(|name| normal(&format!("{seed}{name}"), ROWS));
    let u = |i: usize| match i % 20 {
        0..6 => f64::NAN,
        6..8 => 99.,
        _ => 20. + 0.5 * g[i] * g[i] + 0.2 * u[i],
    };
    let g = each(ROWS, |i| 20. + g[i] + if u(i) == 99. { 3. } else { 0. });
    table([("u", each(ROWS, u)), ("g", g), ("kind", kinds())])
}

#[test]
fn common_gaps_are_scored_on_the_rest_and_do_not_top_the_list() -> Result<()> {
    let (model, test) = (density(&magnitudes("training"), &[]), magnitudes("test"));
    let (log_density, u) = (scored(&model, &test, "log_density"), column(&test, "u"));
    for (is_gap, share) in [(f64::is_nan as fn(f64) -> bool, 0.3), (|u| u == 99., 0.1)] {
        // What is left of such a row is a standard normal `g`, and `kind`.
        let of_gaps: Vec<_> = (0..ROWS).filter(|&row| is_gap(u[row])).map(|row| log_density[row]).collect();
        assert!((mean(&of_gaps) + 0.5 * (TAU.ln() + 1.) + 2f64.ln()).abs() < 0.15, "{}", mean(&of_gaps));
        assert!(share_of_top(&model, &test, |row| is_gap(u[row])) < 2. * share);
    }
    assert!(column(&sample(&model, 5000, None)?, "u").iter().all(|u| (15. ..40.).contains(u)));
    Ok(())
}

#[test]
fn gaps_survive_an_edit_and_have_residuals() -> Result<()> {
    let rows = magnitudes("");
    let model = eraser(&rows, &["kind"]);
    let (before, after) = (column(&rows, "u"), column(&model.edit(&rows, &[("kind", "odd")])?, "u"));
    assert!(
        before
            .iter()
            .zip(after)
            .all(|(before, after)| before.is_nan() == after.is_nan() && (*before == 99.) == (after == 99.))
    );
    let residual = model.residual(&rows, Removal::default())?;
    assert_eq!(residual["reason"].null_count(), ROWS);
    assert_eq!(model.residual(&rows.slice(41, 1), Removal::default())?, residual.slice(41, 1));
    Ok(())
}

#[test]
fn scattered_blanks_lose_no_rows_and_do_not_top_the_list() {
    let names: Vec<_> = (0..30).map(|j| format!("x{j}")).collect();
    let noisy = |seed: &str| {
        let shared = normal(seed, 1000);
        table(names.iter().enumerate().map(|(j, name)| {
            let own = normal(&format!("{seed}{name}"), 1000);
            (name.as_str(), each(1000, |i| if i % 100 == j { f64::NAN } else { shared[i] + own[i] }))
        }))
    };
    let (model, test) = (density(&noisy("training"), &[]), noisy("test"));
    let p = scored(&model, &test, "p_value");
    let with_blanks: Vec<_> = (0..1000).filter(|row| row % 100 < 30).map(|row| p[row]).collect();
    assert!(
        share(&p, f64::is_finite) == 1. && (mean(&with_blanks) - 0.5).abs() < 0.15,
        "{}",
        mean(&with_blanks)
    );
}

#[test]
fn rare_gaps_are_set_aside_with_their_reason() -> Result<()> {
    let rows = jets("", 2000);
    let (mut b, mut mass) = (column(&rows, "b"), column(&rows, "mass"));
    (b[3], mass[4]) = (-9999., -999.);
    let found = discover(
        &with(&with(&rows, "b", floats(&b)), "mass", floats(&mass)),
        &settings(&["mass"], Some(100)),
        &Run::default(),
    )?;
    assert_eq!(found.scores["reason"].as_string::<i32>().value(3), "b is the sentinel -9999");
    assert_eq!(found.scores["reason"].null_count(), 1999);
    assert!(found.summary.candidates[..10].iter().all(|candidate| candidate.row > 4));
    let new = found.model.density()?.score(&with(&rows.slice(0, 1), "b", floats(&[99.])))?;
    assert_eq!(new["reason"].as_string::<i32>().value(0), "b is the sentinel 99");
    Ok(())
}

#[test]
fn a_spike_among_whole_numbers_is_sampled_at_its_rate() -> Result<()> {
    let x = normal("x", ROWS);
    let rows = table([("energy", each(ROWS, |i| if i % 10 < 3 { 0. } else { (1e4 * x[i].exp()).ceil() }))]);
    assert!(
        (share(&column(&sample(&density(&rows, &[]), 10_000, None)?, "energy"), |x| x == 0.) - 0.3).abs()
            < 0.03
    );
    Ok(())
}

#[test]
fn codes_are_levels_and_their_sentinels_are_not() -> Result<()> {
    let rows = table([
        ("type", each(200, |i| [0., 1., 2., -9999.][i % 4])),
        ("chromosome", texts((0..200).map(|i| ["1", "2", "3", "4", "5", "6", "7", "8", "9", "X"][i % 10]))),
        ("field", texts((0..200).map(|i| ["001", "002"][i % 2]))),
        ("kepid", each(200, |i| (i * 37 % 200) as f64)),
    ]);
    let found = inspect(&rows, &settings(&["type", "chromosome", "field"], None).roles)?;
    let levels: Vec<_> =
        found[..3].iter().map(|column| (column.missing, column.treatment[0].as_str())).collect();
    assert_eq!(levels, [(50, "3 levels"), (0, "10 levels"), (0, "2 levels")]);
    assert_eq!(found[3].role, unsee::Role::Id);
    Ok(())
}

#[test]
fn a_given_period_keeps_the_columns_range() -> Result<()> {
    let rows = with(&jets("", 600), "month", each(600, |i| (i % 12 + 1) as f64));
    let rows = with(&rows, "mass", each(600, |i| if i % 3 == 0 { f64::NAN } else { i as f64 / 7. }));
    let mut settings = settings(&["kind", "mass"], Some(50));
    settings.roles.periodic = vec![("month".into(), 12.)];
    let edited = Eraser::fit(&rows, &settings, &Run::default())?.0.edit(&rows, &[("kind", "odd")])?;
    for name in ["month", "a"] {
        assert!(
            (1..600).step_by(2).all(|row| column(&edited, name)[row] == column(&rows, name)[row]),
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn a_list_column_is_an_embedding() -> Result<()> {
    let rows = jets("", 1000);
    let (a, b) = (column(&rows, "a"), column(&rows, "b"));
    let cells = || (0..1000).map(|i| (i != 7).then(|| [Some(a[i] as f32), Some(b[i] as f32)]));
    let listed = |list: ArrayRef| table([("embedding", list), ("kind", rows["kind"].clone())]);
    let ragged = listed(Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(cells())));
    let fixed = listed(Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(cells(), 2)));
    let model = density(&ragged, &["kind"]);
    assert_eq!(model.score(&ragged)?, model.score(&fixed)?);
    assert_eq!(model.score(&fixed.slice(5, 4))?, model.score(&fixed)?.slice(5, 4));
    assert_eq!(model.score(&fixed)?["score"].null_count(), 1);

    let edited = eraser(&fixed, &["kind"]).edit(&ragged, &[("kind", "odd")])?;
    let first = edited["embedding"].as_fixed_size_list().value(0);
    assert!(
        (first.as_primitive::<Float64Type>().value(1) - b[0] - 0.03).abs() < 0.005
            && edited["embedding"].is_null(7)
    );
    let short = ListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(1.)])]);
    let error = model.score(&with(&fixed.slice(0, 1), "embedding", Arc::new(short))).unwrap_err();
    assert!(error.to_string().contains("row 1, column 'embedding': the list has 1 numbers"), "{error}");
    Ok(())
}

#[test]
fn inspection_says_what_would_be_done() -> Result<()> {
    let rows = with(&magnitudes(""), "objid", each(ROWS, |_| 1.24e18));
    let rows = with(&rows, "slip", texts((0..ROWS).map(|i| if i == 9 { "?" } else { "1.5" })));
    let found: Vec<_> = inspect(&rows, &Roles::default())?
        .into_iter()
        .map(|column| {
            format!(
                "{}|{}|{}|{}",
                column.role,
                column.missing,
                column.suspect.join(","),
                column.treatment.join(",")
            )
        })
        .collect();
    assert_eq!(found[0], "feature|1800|600 × the sentinel 99|at least 0,the rest of a row with gaps is used");
    assert_eq!(
        found[2..4],
        ["feature|0||2 levels", "unused, a ruined id|0|has lost digits, as in a spreadsheet|"]
    );
    assert!(found[4].contains("row 10, column 'slip': '?' is not a number"));
    let plain = inspect(&rows, &Roles { sentinels: Some(Vec::new()), ..Roles::default() })?;
    assert!(plain[0].suspect.is_empty());
    Ok(())
}

#[test]
fn residuals_of_discrete_columns_survive_a_text_file() -> Result<()> {
    let [x, counts] = ["x", "counts"].map(|name| normal(name, ROWS));
    let build = |convert: fn(f32) -> f64| {
        let counts = each(ROWS, |i| (4. + 2. * counts[i]).round());
        table([("x", each(ROWS, |i| convert(x[i] as f32))), ("count", counts), ("kind", kinds())])
    };
    let (binary, text) = (build(f64::from), build(|value| value.to_string().parse().unwrap()));
    let model = Eraser::fit(&binary, &settings(&["kind"], Some(20)), &Run::default())?.0;
    let [expected, actual] =
        [binary, text].map(|rows| column(&model.residual(&rows, Removal::default()).unwrap(), "residual_0"));
    assert!(rms_difference(&expected, &actual) < 1e-4);
    Ok(())
}
