//! Unfolding with a simulation as they come: with misses, fakes, gaps, steep weights and another pile-up.

use unsee::arrow::array::RecordBatch;
use unsee::stats::mean;
use unsee::{Draws, Result, Roles, Run, SpectraSettings, Unfolder, UnfolderSettings};

use crate::tables::*;

const ROWS: usize = 8000;

fn noises(seed: &str) -> [Vec<f64>; 3] {
    ["a", "b", "c"].map(|name| normal(&format!("{seed}{name}"), ROWS))
}

fn unless(is_gap: bool, value: f64) -> f64 {
    if is_gap { f64::NAN } else { value }
}

/// The targets start with z.
fn fit(table: &RecordBatch, roles: Roles) -> Result<Unfolder> {
    let settings =
        UnfolderSettings { roles, target: vec!["z*".into()], steps: Some(500), ..Default::default() };
    Ok(Unfolder::fit(table, &settings, &Run::default())?.0)
}

/// Both methods find each bin of `z` in the `data` to within this share.
fn assert_closes(unfolder: &Unfolder, data: &RecordBatch, edges: &[f64], share: f64) -> Result<()> {
    let edges = vec![("z".into(), edges.into())];
    let settings = SpectraSettings { edges, iterations: 10, replicas: 0, ..Default::default() };
    let own = &unfolder.spectra(data, &settings, &Run::default())?.targets[0];
    for (bin, truth) in own.truth.as_ref().unwrap().iter().enumerate() {
        let found = [&own.unfolded, &own.bayes].map(|found| found.counts[bin] / truth);
        assert!(found.iter().all(|ratio| (ratio - 1.).abs() < share), "bin {bin}: {found:?}");
    }
    Ok(())
}

#[test]
fn misses_are_added_and_fakes_do_not_follow_the_signal() -> Result<()> {
    // Half of the events above zero are missed, and two rows in ten are fakes, which lie low.
    let events = |seed, shift: f64| {
        let ([z, noise, _], is_fake) = (noises(seed), |i: usize| i % 10 < 2);
        let signal = |i: usize| unless(z[i] + shift > 0. && i % 2 == 1, z[i] + shift + noise[i] / 2.);
        table([
            ("x", each(ROWS, |i| if is_fake(i) { 0.7 * noise[i] - 1. } else { signal(i) })),
            ("z", each(ROWS, |i| unless(is_fake(i), z[i] + shift))),
        ])
    };
    assert_closes(&fit(&events("", 0.), Roles::default())?, &events("data", 0.5), &[-0.5, 0., 1.], 0.15)
}

#[test]
fn negative_weights_on_fakes_cancel_fakes() -> Result<()> {
    let events = |seed| {
        let ([z, noise, _], is_fake) = (noises(seed), |i: usize| i % 5 < 2);
        table([
            ("x", each(ROWS, |i| if is_fake(i) { 0.7 * noise[i] - 1. } else { z[i] + noise[i] / 2. })),
            ("z", each(ROWS, |i| unless(is_fake(i), z[i]))),
            ("w", each(ROWS, |i| if is_fake(i) && i % 3 == 0 { -1. } else { 1. })),
        ])
    };
    let unfolder = fit(&events(""), Roles { weight: Some("w".into()), ..Roles::default() })?;
    assert_closes(&unfolder, &events("data"), &[-0.5, 0.5], 0.15)
}

#[test]
fn the_data_may_have_more_of_a_known_factor() -> Result<()> {
    // Pile-up goes with the truth, and loses events.
    let events = |seed, [middle, width]: [f64; 2]| {
        let [k, z, noise] = noises(seed);
        let k = |i: usize| middle + width * k[i];
        let z = |i: usize| k(i) + z[i] / 2.;
        let x = |i: usize| unless(k(i) > 0.5 && i % 2 == 1, z(i) + noise[i]);
        table([("k", each(ROWS, k)), ("x", each(ROWS, x)), ("z", each(ROWS, z))])
    };
    let unfolder = fit(&events("", [0., 1.]), Roles { known: vec!["k".into()], ..Roles::default() })?;
    assert_closes(&unfolder, &events("data", [1., 0.5]), &[0.5, 1., 1.5], 0.15)
}

#[test]
fn the_light_tail_of_a_weighted_spectrum_is_unfolded_too() -> Result<()> {
    let events = |seed, slope: f64| {
        let ([noise, ..], z) = (noises(seed), |i: usize| 10. * i as f64 / ROWS as f64);
        let x = each(ROWS, |i| unless(i % 2 == 1, z(i) + 0.3 * noise[i]));
        table([("x", x), ("z", each(ROWS, z)), ("w", each(ROWS, |i| (-slope * z(i)).exp()))])
    };
    let unfolder = fit(&events("", 1.5), Roles { weight: Some("w".into()), ..Roles::default() })?;
    assert_closes(&unfolder, &events("data", 1.4), &[2., 4., 6., 8.], 0.2)
}

#[test]
fn gaps_are_drawn_as_often_as_they_occur() -> Result<()> {
    let [z, noise, other] = noises("");
    let events = table([
        ("x", each(ROWS, |i| z[i] + noise[i])),
        ("x2", each(ROWS, |i| if z[i] + noise[i] < 0. { -999. } else { other[i] })),
        ("z", floats(&z)),
        ("z2", each(ROWS, |i| unless(z[i] < 0., other[ROWS - 1 - i]))),
    ]);
    let (unfolder, run) = (fit(&events, Roles::default())?, &Run::default());
    let ways = [
        ("z", unfolder.unfold(&events, Draws::of(1), run)?),
        ("x", unfolder.fold(&events, Draws::of(1), run)?),
    ];
    for (name, drawn) in ways {
        let [first, second] = ["", "2"].map(|ending| column(&drawn, &format!("{name}{ending}")));
        let agreeing = first.iter().zip(&second).filter(|(first, second)| (**first < 0.) == second.is_nan());
        assert!(mean(&first).abs() < 0.06 && agreeing.count() > ROWS * 95 / 100, "{name} {}", mean(&first));
    }
    assert_closes(&unfolder, &events, &[-1., 0., 1.], 0.08)
}
