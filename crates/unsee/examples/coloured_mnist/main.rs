//! Figures 3 to 5 of "What We Don't C": the digit, red and green leave coloured MNIST, and blue stays.

#[path = "../common/mod.rs"]
mod common;
mod data;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use common::classifier::Classifier;
use common::figure::{Panel, figure};
use common::tables::{mosaic, numbers, pictures, read_idx};
use common::{Options, header};
use data::coloured;
use faer::Mat;
use faer::prelude::SolveLstsq;
use unsee::arrow::array::{AsArray, RecordBatch};
use unsee::arrow::compute::concat_batches;
use unsee::arrow::datatypes::Float32Type;
use unsee::stats::{mean, probes, r_squared};
use unsee::vae::VaeNetwork;
use unsee::{Autoencoder, AutoencoderSettings, Eraser, Removal, Roles, Run, Settings};

/// In unsee's units, the paper gives 0.0001 and its code 0.009.
const BETA: f64 = 0.003;
/// Figure 3's regressions each learn from this many rows, this many times.
const SAMPLES: usize = 512;
const REPEATS: usize = 8;
const MAPPED: usize = 1000;
const TRANSFERRED: usize = 300;
const SHOWN: usize = 12;

#[derive(Parser)]
struct Arguments {
    /// The folder with MNIST's IDX files, gzipped or not
    mnist: PathBuf,
    #[command(flatten)]
    options: Options,
}

fn means(latents: &RecordBatch) -> Vec<Vec<f64>> {
    let lists = latents[unsee::LATENT].as_fixed_size_list();
    let (values, width) =
        (lists.values().as_primitive::<Float32Type>().values(), lists.value_length() as usize);
    (0..width).map(|unit| values[unit..].iter().step_by(width).map(|&mean| mean.into()).collect()).collect()
}

fn residual(eraser: &Eraser, latents: &RecordBatch, guidance: f64, time: f64) -> Result<Vec<Vec<f64>>> {
    let table = eraser.residual(latents, Removal { guidance, time })?;
    (0..eraser.directions()).map(|axis| numbers(&table, &format!("residual_{axis}"))).collect()
}

/// The mean and the deviation of the R² of least squares on a few rows, judged on rows that none has seen.
fn recovered(columns: &[Vec<f64>], y: &[f64]) -> [f64; 2] {
    let (design, rest) = (
        Mat::from_fn(y.len(), columns.len() + 1, |i, j| columns.get(j).map_or(1., |column| column[i])),
        SAMPLES * REPEATS,
    );
    let scores = (0..rest).step_by(SAMPLES).map(|first| {
        let slopes =
            design.subrows(first, SAMPLES).qr().solve_lstsq(Mat::from_fn(SAMPLES, 1, |i, _| y[first + i]));
        r_squared(&y[rest..], (design.subrows(rest, y.len() - rest) * slopes).col_as_slice(0))
    });
    let scores: Vec<_> = scores.collect();
    [
        mean(&scores),
        mean(&scores.iter().map(|score| (score - mean(&scores)).powi(2)).collect::<Vec<_>>()).sqrt(),
    ]
}

fn along_the_flows(eraser: &Eraser, latents: &RecordBatch) -> Result<String> {
    let (latents, times) = (latents.slice(0, 6000), (0..=10).map(|step| f64::from(step) / 10.));
    let panels = [("Conditional flow", 1.), ("Unconditional flow", 0.)].map(|(title, guidance)| {
        let path = times
            .clone()
            .map(|time| residual(eraser, &latents, guidance, time))
            .collect::<Result<Vec<_>>>()?;
        // In the order of the figure's own colours.
        ["blue", "red", "green"].into_iter().try_fold(
            Panel::new(title, "t", "R² of a linear probe"),
            |panel, colour| {
                let y = numbers(&latents, colour)?;
                Ok(panel.band(colour, times.clone().zip(path.iter().map(|columns| recovered(columns, &y)))))
            },
        )
    });
    figure(&panels.into_iter().collect::<Result<Vec<_>>>()?, 2)
}

fn map(title: &str, columns: &[Vec<f64>], digits: &[f64]) -> Panel {
    let rows: Vec<Vec<f32>> =
        (0..MAPPED).map(|row| columns.iter().map(|column| column[row] as f32).collect()).collect();
    let distance =
        |a: &Vec<f32>, b: &Vec<f32>| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
    let places = bhtsne::tSNE::<f32, _, 2>::new(&rows).epochs(600).barnes_hut(0.5, distance).embedding();
    (0..10).fold(Panel::new(title, "t-SNE", "t-SNE"), |panel, digit| {
        let own = (0..MAPPED).filter(|&row| digits[row] == f64::from(digit));
        panel.dots("", own.map(|row| (places[2 * row].into(), places[2 * row + 1].into())))
    })
}

/// A figure of images as each digit, and the share of all such that a classifier reads as that digit.
fn transfer(
    models: (&Autoencoder, &Eraser),
    [training, test]: [&RecordBatch; 2],
    run: &Run,
) -> Result<(Vec<u8>, [f64; 2])> {
    let digits = |table| {
        Ok::<Vec<_>, anyhow::Error>(
            numbers(table, "digit")?.into_iter().map(|digit| digit as usize).collect(),
        )
    };
    let classifier = Classifier::fit(
        &pictures(training, "image")?,
        &digits(training)?,
        (10_000, false),
        &mut run.rng("classifier"),
    )?;
    let (latents, real, truth) =
        (models.0.encode(&test.slice(0, TRANSFERRED))?, pictures(test, "image")?, digits(test)?);
    let (mut shown, mut shares) = (real.pixels[..SHOWN * real.shape.values()].to_vec(), Vec::new());
    for digit in 0..10 {
        let edited =
            pictures(&models.0.decode(&models.1.edit(&latents, &[("digit", digit.to_string())])?)?, "image")?;
        shares.push(classifier.agreement(&edited, |_| digit)?);
        shown.extend(&edited.pixels[..SHOWN * real.shape.values()]);
    }
    Ok((mosaic(shown, real.shape, SHOWN)?, [classifier.agreement(&real, |row| truth[row])?, mean(&shares)]))
}

fn main() -> Result<()> {
    let Arguments { mnist, options } = Arguments::parse();
    let (run, parts) = (options.run(), [read_idx(&mnist, "train")?, read_idx(&mnist, "t10k")?]);
    let all = coloured(&concat_batches(parts[0].schema_ref(), &parts)?, &mut run.rng("colours"))?;
    let (training, test) = (all.slice(0, 50_000), all.slice(50_000, 20_000));

    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    let roles = Roles { keep: names(&["digit", "red", "green", "blue"]), ..Roles::default() };
    let (width, steps) = options.pick((16, None), (64, Some(150_000)));
    let network = Some(VaeNetwork::Vgg { width, latent: 64, pools_last: true });
    let settings = AutoencoderSettings {
        roles,
        network,
        steps: options.steps.or(steps),
        beta: Some(BETA),
        ..Default::default()
    };
    let (autoencoder, _, summary) = Autoencoder::fit(&training, &settings, &run)?;
    let roles = Roles {
        features: names(&["latent"]),
        known: names(&["digit", "red", "green"]),
        keep: names(&["blue"]),
        ..Roles::default()
    };
    let settings = Settings {
        roles,
        steps: options.steps.or(options.pick(Some(15_000), Some(47_000))),
        ..Default::default()
    };
    let (eraser, ..) = Eraser::fit(&autoencoder.encode(&training)?, &settings, &run)?;

    let (latents, digits) = (autoencoder.encode(&test)?, numbers(&test, "digit")?);
    let (mut text, mut maps) = (
        format!("{summary}\n\n") + &header("Linear / MLP probe | Digit accuracy | Red R² | Blue R²"),
        Vec::new(),
    );
    let views = [
        ("The VAE's means", means(&latents)),
        ("Conditional base", residual(&eraser, &latents, 1., 0.)?),
        ("Unconditional base", residual(&eraser, &latents, 0., 0.)?),
    ];
    for (name, columns) in views {
        let mut cells = Vec::new();
        for target in ["digit", "red", "blue"] {
            let found = probes(&columns, &numbers(&test, target)?, target == "digit", &run)?;
            cells.push(format!("{:.3} / {:.3}", found.linear, found.mlp));
        }
        text += &format!("| {name} | {} |\n", cells.join(" | "));
        maps.push(map(name, &columns, &digits));
    }
    let (picture, [real, transferred]) = transfer((&autoencoder, &eraser), [&training, &test], &run)?;
    text += &format!(
        "\nA classifier reads {:.1}% of real test images, and {:.1}% of transferred ones as their new digit.\n",
        100. * real,
        100. * transferred
    );
    options.save("coloured-mnist-colours.svg", along_the_flows(&eraser, &latents)?)?;
    options.save("coloured-mnist-maps.svg", figure(&maps, 3)?)?;
    options.save("coloured-mnist-transfer.png", picture)?;
    options.save_table("latents.parquet", &latents)?;
    options.save_table("residuals.parquet", &eraser.residual(&latents, Removal::default())?)?;
    options.finish(&text)
}
