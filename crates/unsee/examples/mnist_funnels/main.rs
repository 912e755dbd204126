//! Table 4 of the Funnels talk: densities of MNIST, and how strange they find Fashion-MNIST.

#[path = "../common/mod.rs"]
mod common;
mod models;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use common::figure::{Panel, figure};
use common::tables::{mosaic, pictures, read_idx};
use common::{Options, column, header};
use models::Model;
use unsee::Run;
use unsee::candle::{Device, Tensor};
use unsee::flow::{Flow, FlowShape};
use unsee::io::images::{ImageShape, Images};
use unsee::nn::Examples;
use unsee::stats::{auc, mean};

const SIDE: usize = 28;
const VALIDATION: usize = 512;
/// How many samples of each model are shown.
const SHOWN: usize = 20;

const NOTES: &str = "
Bits per dimension are upper bounds from one sample of the dequantisation noise, on the test sets.
The talk's figures are on the training sets, and come from other coordinates: here a logit comes first, and the VAE
has a width for each pixel. Its F-NSF pads 7×7 to 8×8 with zeros and then scores those constants, which is not a
normalised likelihood and can be made as low as one likes; here the padding is noise whose density is subtracted.
";

#[derive(Parser)]
struct Arguments {
    /// The folder with MNIST's IDX files, gzipped or not
    mnist: PathBuf,
    /// The same for Fashion-MNIST
    fashion: PathBuf,
    /// Only the models of these names
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    options: Options,
}

/// The training, validation and test images.
fn read(folder: &Path) -> Result<(Examples, Tensor)> {
    let part = |name| {
        let Images { shape, pixels, .. } = pictures(&read_idx(folder, name)?, "image")?;
        ensure!(shape.values() == SIDE * SIDE, "{} holds images of {shape}", folder.display());
        Ok(Tensor::from_vec(pixels, ((), SIDE * SIDE), &Device::Cpu)?)
    };
    let all = part("train")?;
    let training = all.narrow(0, VALIDATION, all.dim(0)?.saturating_sub(VALIDATION))?;
    Ok((Examples { training, validation: all.narrow(0, 0, VALIDATION)? }, part("t10k")?))
}

fn fit(model: &Model, examples: &Examples, run: &Run) -> Result<Flow> {
    let shape = FlowShape { features: SIDE * SIDE, context: 0, layers: model.layers.clone() };
    let (mut flow, start) = (Flow::new(shape, &mut run.rng("weights"))?, Instant::now());
    flow.fit(examples, model.schedule, run)?;
    eprintln!("{} {}: trained in {:.0} s", model.name, flow.latent_width(), start.elapsed().as_secs_f64());
    Ok(flow)
}

fn bits(flow: &Flow, images: &Tensor) -> Result<Vec<f64>> {
    column(&(flow.log_density(images)? / (-((SIDE * SIDE) as f64) * 2f64.ln()))?, 0)
}

fn main() -> Result<()> {
    let Arguments { mnist, fashion, only, options } = Arguments::parse();
    let [(digits, test_digits), (clothes, test_clothes)] = [read(&mnist)?, read(&fashion)?];
    let mut text = header(
        "Model | Latent | MNIST | talk | Fashion | talk | Ratio | talk | AUROC | Trained on Fashion: its bits | AUROC",
    );
    let (mut panels, mut samples) = (Vec::new(), Vec::new());
    let is_wanted =
        |model: &Model| only.is_empty() || only.iter().any(|name| name.eq_ignore_ascii_case(model.name));
    for mut model in models::all(&options).into_iter().filter(is_wanted) {
        let run = options.run().stage(model.name, model.name);
        let flow = fit(&model, &digits, &run)?;
        let (own, other) = (bits(&flow, &test_digits)?, bits(&flow, &test_clothes)?);
        // The other direction needs only a ranking, which a shorter run gives.
        model.schedule.steps = model.schedule.steps.min(options.pick(800, usize::MAX));
        let reverse = fit(&model, &clothes, &run)?;
        let (reverse_own, reverse_other) = (bits(&reverse, &test_clothes)?, bits(&reverse, &test_digits)?);

        let (name, latent, ours, talk) =
            (model.name, flow.latent_width(), [mean(&own), mean(&other)], model.talk);
        let pairs = [(ours[0], talk[0]), (ours[1], talk[1]), (ours[1] / ours[0], talk[1] / talk[0])];
        let pairs = pairs
            .map(|(ours, talk)| {
                if ours < 1e3 { format!("{ours:.2} | {talk:.2}") } else { format!("{ours:.0e} | {talk:.2}") }
            })
            .join(" | ");
        let aucs = [auc(&other, &own), auc(&reverse_other, &reverse_own)];
        text += &format!(
            "| {name} | {latent} | {pairs} | {:.3} | {:.2} | {:.3} |\n",
            aucs[0],
            mean(&reverse_own),
            aucs[1]
        );

        let [own, other] = [own, other].map(|bits| bits.iter().map(|bits| bits.log10()).collect::<Vec<_>>());
        let panel = Panel::new(&format!("{name} {latent}"), "log₁₀ bits per dimension", "share of images");
        panels.push(panel.histogram("MNIST", &own, &(-0.4..2.)).histogram("Fashion", &other, &(-0.4..2.)));
        samples
            .push(flow.sample(&test_digits.narrow(0, 0, SHOWN)?.narrow(1, 0, 0)?, &mut run.rng("samples"))?);
    }
    ensure!(!panels.is_empty(), "--only takes VAE, F-NSF, F-MLP and NSF");
    options.save("mnist-bits.svg", figure(&panels, 4)?)?;
    let (pixels, shape) = (
        Tensor::cat(&samples, 0)?.flatten_all()?.to_vec1()?,
        ImageShape { height: SIDE, width: SIDE, channels: 1 },
    );
    options.save("mnist-samples.png", mosaic(pixels, shape, SHOWN)?)?;
    options.finish(&(text + NOTES))
}
