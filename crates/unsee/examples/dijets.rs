//! The Funnels talk's dijet study: a five-layer INN against a funnel to six dimensions, trained on QCD and asked
//! to find top pairs.

mod common;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use common::figure::{Panel, figure};
use common::tables::{numbers, read};
use common::{Options, header};
use unsee::arrow::array::{AsArray, RecordBatch};
use unsee::arrow::compute::{cast, concat_batches, filter_record_batch, not};
use unsee::arrow::datatypes::DataType;
use unsee::flow::{Description, LayerShape, Map};
use unsee::stats::{Roc, auc, mean, two_sample_auc};
use unsee::{Density, Roles, Settings};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data/dijets.parquet");
const MASS: &str = "j1_mass";

#[derive(Parser)]
struct Arguments {
    /// Tables with the columns j1_* and j2_* [default: parts of the example data]
    #[arg(num_args = 3, value_names = ["QCD_TRAIN", "QCD_TEST", "TTBAR"])]
    tables: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn tables(paths: &[PathBuf]) -> Result<[RecordBatch; 3]> {
    if let [training, test, signal] = paths {
        return Ok([read(training)?, read(test)?, read(signal)?]);
    }
    let all = read(EXAMPLE.as_ref())?;
    let is_signal = cast(&all["is_ttbar"], &DataType::Boolean)?;
    let qcd = filter_record_batch(&all, &not(is_signal.as_boolean())?)?;
    let third = qcd.num_rows() / 3;
    Ok([qcd.slice(third, 2 * third), qcd.slice(0, third), filter_record_batch(&all, is_signal.as_boolean())?])
}

/// Five spline layers with PLU matrices between them. In the funnel, the third drops half of the columns.
fn models(options: &Options) -> [(&'static str, Vec<LayerShape>); 2] {
    let (map, hidden) = (Map::spline(8), options.pick(vec![128; 2], vec![256; 4]));
    let layer = LayerShape::Autoregressive { map, hidden: hidden.clone() };
    let funnel = LayerShape::AutoregressiveFunnel { kept: 6, map, hidden, decoder: vec![layer.clone()] };
    let two = LayerShape::Repeat { times: 2, layers: vec![layer.clone(), LayerShape::Plu] };
    [("INN", layer), ("Funnel", funnel)]
        .map(|(name, third)| (name, vec![two.clone(), third, LayerShape::Plu, two.clone()]))
}

/// The median of each coordinate in 20 equally filled bins of the first.
fn profile(x: &[f64], y: &[f64]) -> Vec<(f64, f64)> {
    let mut points: Vec<_> = x.iter().copied().zip(y.iter().copied()).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let bins = points.chunks_mut(x.len().div_ceil(20).max(1)).map(|bin| {
        let x = bin[bin.len() / 2].0;
        (x, bin.select_nth_unstable_by(bin.len() / 2, |a, b| a.1.total_cmp(&b.1)).1.1)
    });
    bins.collect()
}

fn correlation(x: &[f64], y: &[f64]) -> f64 {
    let covariance = |a: &[f64], b: &[f64]| {
        mean(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>()) - mean(a) * mean(b)
    };
    covariance(x, y) / (covariance(x, x) * covariance(y, y)).sqrt()
}

fn distributions(names: &[String], tables: &[(&str, RecordBatch)]) -> Result<String> {
    let panels = names.iter().map(|name| {
        let mut truth = numbers(&tables[0].1, name)?;
        truth.sort_by(f64::total_cmp);
        let range = truth[0]..truth[truth.len() * 995 / 1000];
        tables.iter().try_fold(Panel::new("", name, "share of events"), |panel, (label, table)| {
            Ok(panel.histogram(if *name == names[0] { label } else { "" }, &numbers(table, name)?, &range))
        })
    });
    figure(&panels.collect::<Result<Vec<_>>>()?, 4)
}

fn main() -> Result<()> {
    let Arguments { tables: paths, options } = Arguments::parse();
    let [training, test, signal] = tables(&paths)?;
    let mut text = header(
        "Model | Negative log-density | AUC of it | R50 | Its correlation with the mass | AUC of `score` | Generated against true: AUC",
    );
    let mut roc_panel = Panel::new("Top pairs against QCD", "signal efficiency", "log₁₀ QCD rejection");
    let mut mass_panel = Panel::new("QCD", "leading jet mass (GeV)", "median negative log-density");
    let (mut generated, mut names) = (vec![("true", test.clone())], Vec::new());
    for (name, layers) in models(&options) {
        let (run, roles) = (
            options.run().stage(name, name),
            Roles { features: vec!["j1_*".into(), "j2_*".into()], ..Roles::default() },
        );
        let steps = options.steps.or(options.pick(Some(training.num_rows() / 5), Some(200_000)));
        let flow = Some(Description { layers, ..Description::default() });
        let (density, ..) =
            Density::fit(&training, &Settings { roles, steps, flow, ..Settings::default() }, &run)?;
        names = density.columns().features().map(str::to_owned).collect();

        let scores = [density.score(&signal)?, density.score(&test)?];
        let both = |name, sign: f64| -> Result<[Vec<f64>; 2]> {
            Ok([numbers(&scores[0], name)?, numbers(&scores[1], name)?]
                .map(|values| values.iter().map(|value| sign * value).collect()))
        };
        let ([top, qcd], by_score, mass) =
            (both("log_density", -1.)?, both("score", 1.)?, numbers(&test, MASS)?);
        let marked = [(&top, true), (&qcd, false)]
            .into_iter()
            .flat_map(|(scores, mark)| scores.iter().map(move |&score| (score, mark, 1.)));
        let roc = Roc::new(marked).context("no event has a score")?;
        let rejections = (2..=100)
            .map(|percent| f64::from(percent) / 100.)
            .filter_map(|share| Some((share, roc.rejection_at(share)?.log10())));
        roc_panel = roc_panel.line(name, rejections);
        mass_panel = mass_panel.line(name, profile(&mass, &qcd));

        let batches = density.sample(test.num_rows(), None, &run)?.collect::<unsee::Result<Vec<_>>>()?;
        let samples = concat_batches(batches[0].schema_ref(), &batches)?;
        let columns = |table| names.iter().map(|name| numbers(table, name)).collect::<Result<Vec<_>>>();
        let told_apart = two_sample_auc(&columns(&test)?, &columns(&samples)?, &run)?;
        generated.push((name, samples));
        text += &format!(
            "| {name} | {:.2} | {:.3} | {:.1} | {:.2} | {:.3} | {told_apart:.3} |\n",
            mean(&qcd),
            roc.auroc(),
            roc.rejection_at(0.5).unwrap_or(f64::INFINITY),
            correlation(&mass, &qcd),
            auc(&by_score[0], &by_score[1]),
        );
    }
    options.save("dijets.svg", figure(&[roc_panel, mass_panel], 2)?)?;
    options.save("dijets-generated.svg", distributions(&names, &generated)?)?;
    options.finish(&text)
}
