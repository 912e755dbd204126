//! The networks in `benchmarks/`: the seconds that one piece of work takes.
//!
//! A model's training step here includes its share of shuffling, drawing noise and validation.

use std::time::Instant;

use clap::{Parser, Subcommand, ValueEnum};
use unsee::candle::{Device, Tensor, Var};
use unsee::flow::{Flow, FlowShape, LayerShape, Map};
use unsee::matching::{Field, FieldShape, UNetShape};
use unsee::nn::{Examples, Schedule, Training, unchanged};
use unsee::vae::{KlShape, Vae, VaeNetwork, VaeShape};
use unsee::{Result, Run};
use unsee_kernels::{AdamW, Conv, Dense, Descent, GroupNorm, ImageGraph, Network, Silu};

/// The allocator of the command line.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    work: Work,
    #[arg(long, default_value = "cpu")]
    device: String,
}

#[derive(Subcommand)]
enum Work {
    /// A flow-matching step
    Field { features: usize, width: usize, gates: usize, batch: usize },
    /// A step of 512 rows, or all rows, through six 8-bin spline layers
    Flow { kind: Kind, task: Task, features: usize, rows: usize },
    /// A step of eight GroupNorm-SiLU-3×3 layers
    Convolution { side: usize, channels: usize, batch: usize },
    /// Four images through the paper's AutoencoderKL
    Autoencoder { task: Task, side: usize },
    /// Sixteen latents through the paper's UNet
    Unet { task: Task },
}

#[derive(Clone, ValueEnum)]
enum Kind {
    Coupling,
    Autoregressive,
}

#[derive(Clone, ValueEnum)]
enum Task {
    Step,
    Score,
    Sample,
    Encode,
    Decode,
    Velocity,
}

/// The median of five timings after one to warm up, each divided by the count that `work` returns.
fn median(mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    let mut timings = Vec::new();
    for _ in 0..6 {
        let start = Instant::now();
        let count = work()?;
        timings.push(start.elapsed().as_secs_f64() / count as f64);
    }
    timings[1..].sort_by(f64::total_cmp);
    Ok(timings[3])
}

fn normal(rows: usize, width: usize) -> Result<Tensor> {
    Ok(Tensor::randn(0f32, 1., (rows, width), &Device::Cpu)?)
}

fn step(
    width: usize,
    [batch, steps]: [usize; 2],
    mut fit: impl FnMut(&Examples, Schedule) -> Result<Training>,
) -> Result<f64> {
    let examples = Examples {
        training: normal(batch * steps / 4, width)?.abs()?,
        validation: normal(128, width)?.abs()?,
    };
    let schedule = Schedule { steps, batch, learning_rate: 1e-3, weight_decay: 0.01 };
    median(|| Ok(fit(&examples, schedule)?.steps))
}

fn flow(kind: Kind, task: Task, features: usize, rows: usize) -> Result<f64> {
    let (run, map, hidden) = (Run::default(), Map::spline(8), vec![64, 64]);
    let layer = match kind {
        Kind::Coupling => LayerShape::Couplings { count: 6, map, hidden },
        Kind::Autoregressive => LayerShape::Repeat {
            times: 6,
            layers: vec![LayerShape::Autoregressive { map, hidden }, LayerShape::Reverse],
        },
    };
    let new =
        || Flow::new(FlowShape { features, context: 0, layers: vec![layer.clone()] }, &mut run.rng("flow"));
    let (flow, x) = (new()?, normal(rows, features)?);
    match task {
        Task::Step => step(features, [512, (12_000 / features).clamp(20, 1000)], |examples, schedule| {
            new()?.fit(examples, schedule, &run)
        }),
        Task::Score => median(|| flow.log_density(&x).map(|_| 1)),
        _ => median(|| flow.sample(&x.narrow(1, 0, 0)?, &mut run.rng("noise")).map(|_| 1)),
    }
}

fn convolution(side: usize, channels: usize, batch: usize) -> Result<f64> {
    let ((mut graph, [x]), each) =
        (ImageGraph::new(1, [[side, side, channels]]), (9 * channels + 3) * channels);
    let y = (0..8).fold(x, |x, layer| {
        let norm = GroupNorm { offset: layer * each, groups: 8, epsilon: 1e-5 };
        let kernel = Dense { offset: layer * each + 2 * channels, inputs: 9 * channels, outputs: channels };
        graph.conv(x, (Some(norm), Silu), Conv::same(kernel, 3), None)
    });
    let network = Network::from(graph.finish(&[y]));
    let (weights, images) =
        (Var::randn(0f32, 0.1, 8 * each, &Device::Cpu)?, normal(batch, side * side * channels)?);
    let mut descent = Descent::new(&network, (&weights, None), AdamW::new(&weights, 0.01, 1.)?);
    median(|| {
        for _ in 0..5 {
            descent.start(&images, 1e-4)?;
            descent.finish()?;
        }
        Ok(5)
    })
}

/// The step of a large network, from the times at which it reports. The median leaves the checks out.
fn large_step(
    rows: Tensor,
    mut fit: impl FnMut(&Examples, Schedule, &Run) -> Result<Training>,
) -> Result<f64> {
    let (sender, reports) = std::sync::mpsc::channel();
    let run =
        Run::default().watched(move |_| sender.send(Instant::now()).expect("the receiver outlives the run"));
    let schedule = Schedule { steps: 8, batch: rows.dim(0)?, learning_rate: 1e-5, weight_decay: 0.01 };
    fit(&Examples { validation: rows.narrow(0, 0, 1)?, training: rows }, schedule, &run)?;
    let ends: Vec<_> = reports.try_iter().collect();
    let mut steps: Vec<_> = ends.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    steps.sort_by(f64::total_cmp);
    Ok(steps[steps.len() / 2])
}

fn autoencoder(task: Task, side: usize) -> Result<f64> {
    let shape = VaeShape { image: [side, side, 3], network: VaeNetwork::Kl(KlShape::paper()) };
    let mut vae = Vae::new(shape, &mut Run::default().rng("weights"))?;
    let (images, latents) = (normal(4, side * side * 3)?, normal(4, vae.latent().iter().product())?);
    match task {
        Task::Step => {
            large_step(images, |examples, schedule, run| vae.fit(examples, unchanged, 1e-6, schedule, run))
        }
        Task::Encode => median(|| vae.encode(&images).map(|_| 1)),
        _ => median(|| vae.decode(&latents).map(|_| 1)),
    }
}

fn unet(task: Task) -> Result<f64> {
    let mut field = Field::new(UNetShape::paper([32, 32, 4], 10), &mut Run::default().rng("weights"))?;
    let (x, context) = (normal(16, 4096)?, normal(16, 10)?);
    match task {
        Task::Step => large_step(Tensor::cat(&[x, context], 1)?, |examples, schedule, run| {
            field.fit(examples, 0.1, schedule, run)
        }),
        _ => median(|| field.velocity(&x, &context, 0.5, 1.).map(|_| 1)),
    }
}

fn seconds(work: Work) -> Result<f64> {
    let run = Run::default();
    match work {
        Work::Field { features, width, gates, batch } => {
            let shape = FieldShape { features, context: 16, width, blocks: 5, gates, embedding: 16 };
            step(features + shape.context, [batch, 1000], |examples, schedule| {
                Field::new(shape.clone(), &mut run.rng("field"))?.fit(examples, 0.1, schedule, &run)
            })
        }
        Work::Flow { kind, task, features, rows } => flow(kind, task, features, rows),
        Work::Convolution { side, channels, batch } => convolution(side, channels, batch),
        Work::Autoencoder { task, side } => autoencoder(task, side),
        Work::Unet { task } => unet(task),
    }
}

fn main() -> Result<()> {
    let Arguments { work, device } = Arguments::parse();
    println!("{}", unsee::Device::open(&device)?.pool(0)?.install(|| seconds(work))?);
    Ok(())
}
