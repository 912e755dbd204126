//! Unfolding in both directions: against a closed form, and from dijets to their partons.

mod common;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use common::figure::{Panel, figure};
use common::tables::{dijet_parts, numbers};
use common::{Options, header, markdown};
use rand::RngExt;
use rand_distr::StandardNormal;
use unsee::arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use unsee::arrow::datatypes::Float64Type;
use unsee::stats::{mean, two_sample_auc};
use unsee::{Draws, Roles, Run, Spectra, SpectraSettings, Unfolder, UnfolderSettings, Unfolding, Way};

/// With these, 68% and 95% of the ranks are whole numbers of them.
const DRAWS: usize = 199;
/// The linear-Gaussian case is `x = RESPONSE z + NOISE ε`.
const RESPONSE: [[f64; 2]; 3] = [[1., 0.5], [-0.3, 1.], [0.8, 0.8]];
const NOISE: f64 = 0.6;

#[derive(Parser)]
struct Arguments {
    /// Tables with the columns j1_*, j2_* and parton_* [default: parts of the example data]
    #[arg(num_args = 2, value_names = ["SIMULATION", "DATA"])]
    tables: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn table<'a>(columns: impl IntoIterator<Item = (&'a str, Vec<f64>)>) -> Result<RecordBatch> {
    let columns =
        columns.into_iter().map(|(name, values)| (name, Arc::new(Float64Array::from(values)) as ArrayRef));
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// Each row's draws of one column.
fn draws<'a>(unfolded: &'a RecordBatch, name: &str) -> std::slice::Chunks<'a, f64> {
    let lists = unfolded[name].as_fixed_size_list();
    lists.values().as_primitive::<Float64Type>().values().chunks(lists.value_length() as usize)
}

fn linear_events(rows: usize, run: &Run) -> Result<RecordBatch> {
    let normal = |name: &str| run.rng(name).sample_iter(StandardNormal).take(rows).collect::<Vec<f64>>();
    let z = ["z0", "z1"].map(|name| (name, normal(name)));
    let x = ["x0", "x1", "x2"].into_iter().zip(RESPONSE).map(|(name, [a, b])| {
        (
            name,
            normal(name).iter().enumerate().map(|(i, e)| a * z[0].1[i] + b * z[1].1[i] + NOISE * e).collect(),
        )
    });
    table(x.chain(z.clone()))
}

/// The errors of the posterior's mean and covariance, as root mean squares over rows and relative to their own size.
fn linear_errors(settings: &UnfolderSettings, run: &Run) -> Result<[f64; 2]> {
    let settings =
        UnfolderSettings { roles: Roles::default(), target: vec!["z*".into()], ..settings.clone() };
    let (unfolder, ..) = Unfolder::fit(&linear_events(50_000, run)?, &settings, run)?;
    let test = linear_events(200, &run.stage("test", "test"))?;
    let unfolded = unfolder.unfold(&test, Draws::of(10_000), run)?;
    let response = faer::Mat::from_fn(3, 2, |i, j| RESPONSE[i][j] / NOISE);
    let precision = faer::Mat::<f64>::identity(2, 2) + response.transpose() * &response;
    let covariance = faer::linalg::solvers::DenseSolveCore::inverse(&precision.partial_piv_lu());
    let (x, mut sums) = ([numbers(&test, "x0")?, numbers(&test, "x1")?, numbers(&test, "x2")?], [0.; 4]);
    for (row, (first, second)) in draws(&unfolded, "z0").zip(draws(&unfolded, "z1")).enumerate() {
        let centre = &covariance * response.transpose() * faer::Mat::from_fn(3, 1, |i, _| x[i][row] / NOISE);
        let found = faer::Mat::from_fn(2, 1, |j, _| mean([first, second][j]));
        let offsets = faer::Mat::from_fn(first.len(), 2, |i, j| [first, second][j][i] - found[(j, 0)]);
        let spread = offsets.transpose() * &offsets / first.len() as f64;
        for (sum, matrix) in
            sums.iter_mut().zip([found - &centre, centre, spread - &covariance, covariance.clone()])
        {
            *sum += matrix.squared_norm_l2();
        }
    }
    Ok([(sums[0] / sums[1]).sqrt(), (sums[2] / sums[3]).sqrt()])
}

/// For each target, the share of rows whose truth lies in the central 68% and 95% of their draws.
fn coverage(unfolder: &Unfolder, data: &RecordBatch, run: &Run) -> Result<String> {
    let (unfolded, mut cells) = (unfolder.unfold(data, Draws::of(DRAWS), run)?, Vec::new());
    for name in unfolder.columns(Way::Unfold).features() {
        let rows = draws(&unfolded, name).zip(numbers(data, name)?);
        let ranks: Vec<_> =
            rows.map(|(draws, truth)| draws.iter().filter(|&&draw| draw < truth).count()).collect();
        let within = |tail: usize| {
            100. * mean(&Vec::from_iter(
                ranks.iter().map(|rank| f64::from((tail..=DRAWS - tail).contains(rank))),
            ))
        };
        cells.push(format!("{:.1} / {:.1}", within(32), within(5)));
    }
    Ok(cells.join(" | "))
}

/// One half of the events as they are, against the other half folded. The classifier sees the truth too.
fn folded_auc(unfolder: &Unfolder, data: &RecordBatch, run: &Run) -> Result<f64> {
    let half = data.num_rows() / 2;
    let (real, truth) = (data.slice(0, half), data.slice(half, half));
    let folded = unfolder.fold(&truth, Draws::of(1), run)?;
    let columns = |observed, truth| {
        let names = |way| unfolder.columns(way).features();
        let observed = names(Way::Fold).map(|name| numbers(observed, name));
        let columns = observed
            .chain(names(Way::Unfold).map(|name| numbers(truth, name)))
            .collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> = (0..half).filter(|&row| !columns[0][row].is_nan()).collect();
        anyhow::Ok(Vec::from_iter(columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect())))
    };
    Ok(two_sample_auc(&columns(&real, &real)?, &columns(&folded, &truth)?, run)?)
}

/// The data, with a slope and a bump in `parton_pt` that the simulation does not have.
fn reweighted(data: &RecordBatch) -> Result<RecordBatch> {
    let bend = |pt: &f64| pt / 500. * (1. + 0.6 * (-((pt - 560.) / 40.).powi(2) / 2.).exp());
    let names = data.schema_ref().fields().iter().map(|field| field.name().as_str());
    let columns = names.map(|name| Ok((name, numbers(data, name)?))).collect::<Result<Vec<_>>>()?;
    table(columns.into_iter().chain([("weight", numbers(data, "parton_pt")?.iter().map(bend).collect())]))
}

fn ratios(spectra: &Spectra) -> Result<String> {
    let panels = spectra.targets.iter().enumerate().map(|(index, own)| {
        let (truth, none) =
            (own.truth.as_ref().context("the data have no truth")?, vec![0.; own.simulation.len()]);
        let lines = [
            ("unfolded", &own.unfolded.counts, &own.unfolded.errors),
            ("iterative Bayes", &own.bayes.counts, &own.bayes.errors),
            ("simulation", &own.simulation, &none),
        ];
        Ok(lines.into_iter().fold(
            Panel::new("", &own.name, "ratio to the truth"),
            |panel, (name, counts, errors)| {
                // The two open bins have no middle.
                let bins = (1..counts.len() - 1).map(|bin| {
                    (mean(&own.cuts.edges(bin)), [counts[bin], errors[bin]].map(|x| x / truth[bin]))
                });
                panel.band(if index == 0 { name } else { "" }, bins)
            },
        ))
    });
    figure(&panels.collect::<Result<Vec<_>>>()?, 3)
}

fn main() -> Result<()> {
    let Arguments { tables, options } = Arguments::parse();
    let [simulation, data] = dijet_parts(&tables)?;
    let roles = Roles { features: vec!["j1_*".into(), "j2_*".into()], ..Roles::default() };
    let steps = options.steps.or(options.pick(None, Some(100_000)));
    let usual = UnfolderSettings { roles, target: vec!["parton_*".into()], steps, ..Default::default() };
    let mut linear = header("Linear-Gaussian case | Error of the posterior mean | Of its covariance");
    let mut dijets = header(
        "Dijets | `parton_pt`: 68% / 95% cover | `parton_yboost` | `parton_dy` | Folded against true: AUC",
    );
    let mut spectra = String::new();
    for (name, method) in [("Conditional flows", Unfolding::Conditional), ("Funnel", Unfolding::Funnel)] {
        let (settings, run) =
            (UnfolderSettings { method: Some(method), ..usual.clone() }, &options.run().stage(name, name));
        let [centre, spread] = linear_errors(&settings, run)?.map(|error| 100. * error);
        linear += &format!("| {name} | {centre:.1}% | {spread:.1}% |\n");
        let (unfolder, ..) = Unfolder::fit(&simulation, &settings, run)?;
        dijets += &format!(
            "| {name} | {} | {:.3} |\n",
            coverage(&unfolder, &data, run)?,
            folded_auc(&unfolder, &data, run)?
        );
        let weighted = SpectraSettings { weight: Some("weight".into()), ..SpectraSettings::default() };
        let found = unfolder.spectra(&reweighted(&data)?, &weighted, run)?;
        spectra += &format!("\n{}", markdown(&found.agreement(name).context("the data have no truth")?));
        if method == Unfolding::Conditional {
            options.save("unfolding.svg", ratios(&found)?)?;
        }
    }
    let anchors = vec![("parton_pt".into(), "j1_pt".into()), ("parton_yboost".into(), "j1_eta".into())];
    let (run, half) = (&options.run().stage("Unpaired", "Unpaired"), simulation.num_rows() / 2);
    let [observed, truth] = [0, half].map(|first| simulation.slice(first, half));
    let (unfolder, ..) =
        Unfolder::fit_unpaired(&observed, &truth, &UnfolderSettings { anchors, ..usual }, run)?;
    dijets += &format!(
        "| Funnel, unpaired | {} | {:.3} |\n",
        coverage(&unfolder, &data, run)?,
        folded_auc(&unfolder, &data, run)?
    );
    options.finish(&format!("{linear}\n{dijets}{spectra}"))
}
