//! Figure 2 of "What We Don't C": four Gaussians on their way to the base, with and without their class.

mod common;

use anyhow::Result;
use clap::Parser;
use common::figure::{Panel, figure};
use common::{Options, column, header};
use rand::RngExt;
use rand_distr::StandardNormal;
use unsee::Rng;
use unsee::candle::{Device, Tensor};
use unsee::matching::{Field, FieldShape, Journey};
use unsee::nn::{Examples, Schedule};
use unsee::stats::probes;

const CENTRES: [[f32; 2]; 4] = [[3., 3.], [-3., 3.], [-3., -3.], [3., -3.]];
const DEVIATION: f64 = std::f64::consts::FRAC_1_SQRT_2;
const ROWS: usize = 20_000;
/// How many points the figure shows.
const SHOWN: usize = 400;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

/// Points of each class by turns, their classes as indicators, and their offsets from their centres in deviations.
fn draw(rng: &mut Rng) -> Result<[Tensor; 3]> {
    let offsets = Tensor::from_vec(
        rng.sample_iter::<f32, _>(StandardNormal).take(2 * ROWS).collect(),
        (ROWS, 2),
        &Device::Cpu,
    )?;
    let classes = Tensor::eye(4, offsets.dtype(), &Device::Cpu)?.repeat((ROWS / 4, 1))?;
    Ok([
        (classes.matmul(&Tensor::new(&CENTRES, &Device::Cpu)?)? + (&offsets * DEVIATION)?)?,
        classes,
        offsets,
    ])
}

fn main() -> Result<()> {
    let options = Arguments::parse().options;
    let (run, rng) = (options.run(), &mut options.run().rng("data"));
    let mut rows = || Ok::<_, anyhow::Error>(Tensor::cat(&draw(rng)?[..2], 1)?);
    let examples = Examples { training: rows()?, validation: rows()? };
    let mut field = Field::new(
        FieldShape { features: 2, context: 4, width: 32, blocks: 3, gates: 32, embedding: 16 },
        rng,
    )?;
    let steps = options.steps.unwrap_or(options.pick(5000, 20_000));
    field.fit(
        &examples,
        0.2,
        Schedule { steps, batch: 1024, learning_rate: 5e-3, weight_decay: 0.01 },
        &run,
    )?;

    let [x, classes, offsets] = draw(rng)?;
    let distances = column(&offsets.sqr()?.sum_keepdim(1)?.sqrt()?, 0)?;
    let labels: Vec<_> = (0..ROWS).map(|row| (row % 4) as f64).collect();
    let mut text = header(
        "Flow | Class accuracy at the base, linear / MLP | Distance R², linear / MLP | Error from the exact conditional flow",
    );
    let mut panels = Vec::new();
    for (name, guidance) in [("Conditional", 1.), ("Unconditional", 0.)] {
        let at = |to| field.carry(&x, &classes, Journey { from: 1., to, guidance, steps: 50 });
        for colour in ["class", "distance"] {
            for time in [1., 0.5, 0.] {
                let points: Vec<_> =
                    column(&at(time)?, 0)?.into_iter().zip(column(&at(time)?, 1)?).take(SHOWN).collect();
                let band = |row: usize| {
                    if colour == "class" { row % 4 } else { ((distances[row] / 0.6) as usize).min(3) }
                };
                let panel = Panel::new(&format!("{name}, t = {time}, by {colour}"), "x", "y");
                panels.push((0..4).fold(panel, |panel, own| {
                    panel.dots("", (0..SHOWN).filter(|&row| band(row) == own).map(|row| points[row]))
                }));
            }
        }
        let base = at(0.)?;
        let columns = [column(&base, 0)?, column(&base, 1)?];
        let (class, distance) =
            (probes(&columns, &labels, true, &run)?, probes(&columns, &distances, false, &run)?);
        let error: f32 = (&base - &offsets)?.sqr()?.mean_all()?.sqrt()?.to_scalar()?;
        text += &format!(
            "| {name} | {:.2} / {:.2} | {:.2} / {:.2} | {error:.3} |\n",
            class.linear, class.mlp, distance.linear, distance.mlp
        );
    }
    options.save("gaussians.svg", figure(&panels, 3)?)?;
    options.finish(&text)
}
