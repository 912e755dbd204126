//! A score made flat in two masses at once, and a template of a mass window from its sidebands.

mod common;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use common::figure::{Panel, figure};
use common::tables::{dijet_parts, numbers, rows_where};
use common::{Options, header, markdown};
use unsee::arrow::array::RecordBatch;
use unsee::stats::{mean, shares, two_sample_auc};
use unsee::{Calibrator, CalibratorSettings, Density, Eraser, Roles, Run, Sculpting, Settings, Window};

const MASSES: [&str; 2] = ["j1_mass", "mjj"];
/// The top quark's mass, and a dijet resonance.
const WINDOWS: [&str; 2] = ["j1_mass=150:200", "mjj=1500:1800"];

#[derive(Parser)]
struct Arguments {
    /// Tables of QCD with the columns j1_*, j2_* and mjj [default: parts of the example data]
    #[arg(num_args = 2, value_names = ["TRAIN", "TEST"])]
    tables: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn roles(known: &[&str]) -> Roles {
    let known = known.iter().map(|&name| name.into()).collect();
    Roles { features: vec!["j1_*".into(), "j2_*".into()], known, ..Roles::default() }
}

/// The score is that of a density which knows no mass. One half of the training rows fit it, and the other calibrates it.
fn sculpting([training, test]: &[RecordBatch; 2], steps: Option<usize>, run: &Run) -> Result<Sculpting> {
    let (half, masses) = (training.num_rows() / 2, MASSES.map(String::from).to_vec());
    let (density, ..) = Density::fit(
        &training.slice(0, half),
        &Settings { roles: roles(&[]), steps, ..Default::default() },
        run,
    )?;
    let scored = |table: &RecordBatch| {
        let columns = MASSES
            .map(|name| (name, table[name].clone()))
            .into_iter()
            .chain([("score", density.score(table)?["score"].clone())]);
        anyhow::Ok(RecordBatch::try_from_iter(columns)?)
    };
    let settings = CalibratorSettings {
        roles: Roles { known: masses, ..Roles::default() },
        score: "score".into(),
        ..Default::default()
    };
    let (calibrator, _) = Calibrator::fit(&scored(&training.slice(half, half))?, &settings, run)?;
    Ok(calibrator.sculpting(&scored(test)?, run)?)
}

fn spectra(sculpting: &Sculpting) -> Result<String> {
    let panels = sculpting.factors.iter().flat_map(|factor| {
        factor.selections.iter().map(|own| {
            let title = format!("The strangest {}%", 100. * own.efficiency);
            let lines = [("by p-value", &own.passing), ("by score", &own.passing_by_score)];
            lines.into_iter().fold(
                Panel::new(&title, &format!("quantile of {}", factor.name), "share of the passing events"),
                |panel, (name, passing)| {
                    let steps = shares(passing).into_iter().enumerate().flat_map(|(bin, share)| {
                        [bin, bin + 1].map(|edge| (edge as f64 / passing.len() as f64, share))
                    });
                    panel.line(name, steps)
                },
            )
        })
    });
    figure(&panels.collect::<Vec<_>>(), 3)
}

/// A line of the table, and panels of the features that the window changes most.
fn template(
    [training, test]: &[RecordBatch; 2],
    window: Window,
    steps: Option<usize>,
    run: &Run,
) -> Result<(String, Vec<Panel>)> {
    let (name, inside) = (window.factor.as_str(), window.low..=window.high);
    let settings =
        Settings { roles: roles(&[name]), steps, leave_out: Some(window.clone()), ..Default::default() };
    let (eraser, _, summary) = Eraser::fit(training, &settings, run)?;
    let masses = numbers(test, name)?;
    let [real, sidebands] =
        [true, false].map(|wanted| rows_where(test, |row| inside.contains(&masses[row]) == wanted));
    let (real, sidebands) = (real?, sidebands?);
    let template = eraser.template(&sidebands, name, run)?;
    let names: Vec<_> = eraser.columns().features().collect();
    let columns =
        |table, names: &[&str]| names.iter().map(|name| numbers(table, name)).collect::<Result<Vec<_>>>();
    let auc = |table, names: &[&str]| {
        anyhow::Ok(two_sample_auc(&columns(&real, names)?, &columns(table, names)?, run)?)
    };
    let expected = summary.window_share.context("there is a window")? * sidebands.num_rows() as f64;
    let line = format!(
        "| `{name}` from {} to {} | {} | {expected:.0} | {:.3} | {:.3} |\n",
        window.low,
        window.high,
        real.num_rows(),
        auc(&sidebands, &names)?,
        auc(&template, &[&names[..], &[name]].concat())?
    );
    let shift = |name: &&str| {
        anyhow::Ok((mean(&numbers(&real, name)?) / mean(&numbers(&sidebands, name)?)).ln().abs())
    };
    let mut shifts = names
        .iter()
        .filter(|name| !name.ends_with("eta"))
        .map(|name| Ok((shift(name)?, *name)))
        .collect::<Result<Vec<_>>>()?;
    shifts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let panels = [name, shifts[0].1, shifts[1].1].into_iter().map(|column| {
        let mut values = numbers(&real, column)?;
        values.sort_by(f64::total_cmp);
        let range = values[0]..values[values.len() * 99 / 100];
        let tables = [("window", &real), ("template", &template), ("sidebands", &sidebands)];
        tables.into_iter().take(if column == name { 2 } else { 3 }).try_fold(
            Panel::new("", column, "share of events"),
            |panel, (label, table)| {
                Ok(panel.histogram(
                    if column == shifts[0].1 { label } else { "" },
                    &numbers(table, column)?,
                    &range,
                ))
            },
        )
    });
    Ok((line, panels.collect::<Result<_>>()?))
}

fn main() -> Result<()> {
    let Arguments { tables, options } = Arguments::parse();
    let (tables, run, steps) =
        (dijet_parts(&tables)?, options.run(), options.steps.or(options.pick(None, Some(100_000))));
    let sculpting = sculpting(&tables, steps, &run)?;
    options.save("decorrelation.svg", spectra(&sculpting)?)?;
    let mut text = markdown(&sculpting.table()) + "\n";
    text += &header(
        "Window | Events in it | Expected from the sidebands | Sidebands against it: AUC | Template against it: AUC",
    );
    let mut panels = Vec::new();
    for window in WINDOWS {
        let (line, own) = template(&tables, window.parse()?, steps, &run.stage(window, window))?;
        text += &line;
        panels.extend(own);
    }
    options.save("templates.svg", figure(&panels, 3)?)?;
    options.finish(&text)
}
