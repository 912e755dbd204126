//! Flows that change the dimension, in the plane: an augmented flow lifts a disc out of the ring around it,
//! and a funnel finds the one coordinate of a curve.

mod common;

use std::f64::consts::{E, TAU};

use anyhow::Result;
use clap::Parser;
use common::figure::{Panel, figure};
use common::{Options, column, header};
use rand::RngExt;
use rand_distr::StandardNormal;
use unsee::Rng;
use unsee::candle::{Device, Tensor};
use unsee::flow::{Flow, FlowShape, LayerShape, Map};
use unsee::nn::{Examples, Schedule};
use unsee::stats::mean;

const ROWS: usize = 20_000;
/// Of the disc, and of the ring at radius 2.
const WIDTH: f64 = 0.2;
/// The curve is a sine wave from minus this to this.
const CURVE: f64 = 2.;
const CURVE_NOISE: f64 = 0.03;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn matrix<const N: usize>(mut point: impl FnMut(usize) -> [f64; N]) -> Result<Tensor> {
    Ok(Tensor::from_vec(
        (0..ROWS).flat_map(|row| point(row).map(|x| x as f32)).collect(),
        (ROWS, N),
        &Device::Cpu,
    )?)
}

fn points(matrix: &Tensor) -> Result<Vec<(f64, f64)>> {
    Ok(column(matrix, 0)?.into_iter().zip(column(matrix, 1)?).collect())
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// -1 for the disc, and 1 for the ring.
fn class(row: usize) -> f64 {
    (row % 2) as f64 * 2. - 1.
}

fn disc_and_ring(rng: &mut Rng) -> Result<Tensor> {
    matrix(|row| {
        let (angle, radius) = (TAU * rng.random::<f64>(), 1. + class(row));
        [radius * angle.cos() + WIDTH * normal(rng), radius * angle.sin() + WIDTH * normal(rng), class(row)]
    })
}

/// A blob for each class, side by side.
fn blobs<const N: usize>(rng: &mut Rng) -> Result<Tensor> {
    let centres =
        matrix(|row| std::array::from_fn::<_, N, _>(|axis| if axis == 0 { 4. * class(row) } else { 0. }))?;
    Ok(Tensor::cat(
        &[(centres + matrix(|_| [(); N].map(|()| normal(rng)))?)?, matrix(|row| [class(row)])?],
        1,
    )?)
}

fn curve(rng: &mut Rng) -> Result<Tensor> {
    matrix(|_| {
        let along = rng.random_range(-CURVE..CURVE);
        [along, (2.5 * along).sin() + CURVE_NOISE * normal(rng)]
    })
}

type Data = fn(&mut Rng) -> Result<Tensor>;

fn fit(mut flow: Flow, data: Data, options: &Options) -> Result<Flow> {
    let (run, rng) = (options.run(), &mut options.run().rng("data"));
    let steps = options.steps.unwrap_or(options.pick(20_000, 200_000));
    let schedule = Schedule { steps, batch: 256, learning_rate: 3e-3, weight_decay: 0.01 };
    flow.fit(&Examples { training: data(rng)?, validation: data(rng)? }, schedule, &run)?;
    Ok(flow)
}

fn by_class(panel: Panel, points: &[(f64, f64)]) -> Panel {
    let class = |class| points.iter().copied().skip(class).step_by(2);
    panel.dots("disc", class(0)).dots("ring", class(1))
}

/// Layers that do not see the class must carry each class to its own blob. In the plane that would take a cut
/// through the ring, which no continuous bijection makes.
fn separation(options: &Options) -> Result<String> {
    let rng = &mut options.run().rng("separation");
    let test = disc_and_ring(rng)?;
    let mut panels = vec![by_class(Panel::new("Data", "x", "y"), &points(&test)?)];
    let mut text = header(&format!(
        "Disc in a ring | Negative log-density given the class | Of {ROWS} points, on the wrong side"
    ));
    for (name, added, blobs) in [("Plain flow", 0, blobs::<2> as Data), ("Augmented flow", 2, blobs::<4>)] {
        let base = FlowShape { features: 2 + added, context: 1, layers: vec![LayerShape::gaussian(&[])] };
        let base = fit(Flow::new(base, rng)?, blobs, options)?;
        let step = vec![LayerShape::coupling(1 + added / 2, Map::Affine, &[64, 64]), LayerShape::Lu];
        let augment = (added > 0).then_some(LayerShape::Augment { added, encoder: vec![] });
        let layers = augment.into_iter().chain([LayerShape::Repeat { times: 6, layers: step }]).collect();
        let shape = FlowShape { features: 2, context: 1, layers: vec![LayerShape::Unconditional(layers)] };
        let flow = fit(Flow::with_base(shape, &base, rng)?, disc_and_ring, options)?;

        // Any one class, through the base and back, shows where the layers have put a point.
        let with_class = |rows: Tensor| Tensor::cat(&[&rows, &rows.narrow(1, 0, 1)?.ones_like()?], 1);
        let carried = |x: Tensor| points(&base.to_data(&with_class(flow.to_noise(&with_class(x)?)?)?)?);
        let moved = carried(test.narrow(1, 0, 2)?)?;
        let wrong = moved.iter().enumerate().filter(|(row, point)| point.0 * class(*row) <= 0.).count();
        let (sign, loss) =
            (if flow.is_exact() { "" } else { "≤ " }, -mean(&column(&flow.terms(&test, 64)?, 0)?));
        text += &format!("| {name} | {sign}{loss:.3} | {wrong} |\n");
        let mut panel = by_class(Panel::new(name, "first coordinate", "second"), &moved);
        if flow.is_exact() {
            let angles = (0..=50 * ROWS).map(|step| TAU * step as f64 / (50 * ROWS) as f64);
            let circle = angles.flat_map(|angle| [angle.cos(), angle.sin()].map(|x| 2. * x as f32));
            let mut path = carried(Tensor::from_vec(circle.collect(), ((), 2), &Device::Cpu)?)?;
            path.dedup_by(|a, b| (a.0 - b.0).hypot(a.1 - b.1) < 0.1);
            panel = panel.line("the ring's middle", path);
        }
        panels.push(panel);
    }
    options.save("augmented.svg", figure(&panels, 3)?)?;
    Ok(text)
}

fn manifold(options: &Options) -> Result<String> {
    let (rng, hidden) = (&mut options.run().rng("manifold"), [64, 64]);
    let funnel = LayerShape::Funnel { kept: 1, decoder: vec![LayerShape::gaussian(&hidden)] };
    let layers = vec![LayerShape::Lu, funnel, LayerShape::spline(0, &[], 16), LayerShape::spline(0, &[], 16)];
    let flow = fit(Flow::new(FlowShape { features: 2, context: 0, layers }, rng)?, curve, options)?;

    let test = curve(rng)?;
    let skeleton = points(&flow.to_data(&matrix(|row| [5. * row as f64 / ROWS as f64 - 2.5, 0.])?)?)?;
    let latents = column(&test, 0)?.into_iter().zip(column(&flow.to_noise(&test)?, 0)?);
    let panels = [
        Panel::new("Data, and the decoder's mean", "x", "y")
            .dots("", points(&test)?)
            .line("", skeleton.into_iter().step_by(100)),
        Panel::new("The latent of each point", "x", "latent").dots("", latents),
        Panel::new("Samples", "x", "y").dots("", points(&flow.sample(&test.narrow(1, 0, 0)?, rng)?)?),
    ];
    options.save("manifold.svg", figure(&panels, 3)?)?;
    let row = |name, [latent, decoder]: [f64; 2]| {
        format!("| {name} | {:.3} | {latent:.3} | {decoder:.3} |\n", latent + decoder)
    };
    let terms = flow.terms(&test, 1)?;
    let (total, decoded) = (-mean(&column(&terms, 0)?), -mean(&column(&terms, 1)?));
    let truth = [(2. * CURVE).ln(), 0.5 * (TAU * E * CURVE_NOISE.powi(2)).ln()];
    Ok(header("Noisy curve | Negative log-density | Latent term | Decoder term")
        + &row("Funnel to one dimension", [total - decoded, decoded])
        + &row("The truth: along the curve, and off it", truth))
}

fn main() -> Result<()> {
    let options = Arguments::parse().options;
    options.finish(&format!("{}\n{}", separation(&options)?, manifold(&options)?))
}
