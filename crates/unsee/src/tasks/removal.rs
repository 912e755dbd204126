//! Training an eraser's flow: its coordinates, its architecture and its solver.

use candle_core::Tensor;
use faer::Mat;
use rand::RngExt;

use super::intake::Prepared;
use crate::coordinates::{Channels, Directions, Frame, Posteriors, Relaxation, samples};
use crate::matching::{Accuracy, Architecture, Field, FieldShape, UNetShape};
use crate::matrix::{beside, beside_context, from_tensor, take_rows};
use crate::nn::{Examples, Schedule, Training, unchanged};
use crate::{Result, Rng, Run};

const LABEL_DROPOUT: f32 = 0.1;
/// The solver's errors stay below this, in standard deviations.
const ODE_TOLERANCE: f64 = 0.02;
/// They are measured on this many rows, or on as many as have this many numbers.
const ODE_ROWS: usize = 256;
const ODE_NUMBERS: usize = 1 << 15;

pub(super) struct Trained {
    pub frame: Frame,
    pub field: Field,
    pub curve: Training,
    /// At guidance 0, and at 1.
    pub solvers: [Accuracy; 2],
}

/// Takes the training and the held-out rows, in random order. Of posteriors it draws a fresh sample at each step.
pub(super) fn train(
    Prepared { columns, rows, .. }: &Prepared,
    [training, held_out]: [&[usize]; 2],
    (architecture, steps): (Option<Architecture>, Option<usize>),
    rng: &mut Rng,
    run: &Run,
) -> Result<Trained> {
    let (repeated, codes) = columns.known.with_unknowns(&rows.known, &rows.drawn(training, rng)?, rng);
    let validation = rows.drawn(held_out, rng)?;
    let contexts =
        [columns.known.context(&codes)?, columns.known.context(&take_rows(&rows.known, &validation))?];
    let mut posteriors = rows.posteriors();
    posteriors.iter_mut().filter(|_| columns.image().is_none()).for_each(Posteriors::fix_idle_units);
    let sampled = posteriors.as_ref().map(Posteriors::own_samples);
    let [distinct, x, validation_x] = [training, &repeated, &validation]
        .map(|part| take_rows(sampled.as_ref().unwrap_or(&rows.features), part));
    let (frame, x) = match columns.image() {
        Some(image) => {
            let (channels, size) = (Channels::standardising(&x, image.shape().channels), x.ncols());
            let x = [x, validation_x].map(|x| channels.forward(x.as_ref()));
            (Frame::Pixels { channels, size }, x)
        }
        None => {
            let relaxation = Relaxation::fit(&distinct, &x, &columns.levels(), columns.known.flags > 0, rng)?;
            let (directions, x) = Directions::fit(relaxation, [x, validation_x], rng)?;
            (Frame::Axes(directions.into()), x)
        }
    };

    let architecture = architecture.unwrap_or_else(|| match columns.image() {
        Some(image) => UNetShape::small(image.extent(), columns.known.width()).into(),
        None => gated(frame.count(), columns.known.width()).into(),
    });
    let (schedule, mut field) =
        (schedule(training.len(), &architecture, steps), Field::new(architecture, rng)?);
    let held_out = beside_context(&x[1], &contexts[1])?;
    let curve = if let Some(posteriors) = &posteriors {
        let examples = |rows: &[usize], context| {
            let Posteriors { means, deviations } = posteriors.take(rows);
            beside_context(&beside(means.as_ref(), deviations.as_ref()), context)
        };
        let examples = Examples {
            training: examples(&repeated, &contexts[0])?,
            validation: examples(&validation, &contexts[1])?,
        };
        let draw = |batch: &Tensor, rng: &mut Rng| fresh(batch, rows.features.ncols(), &frame, rng);
        field.fit_drawn(&examples, draw, LABEL_DROPOUT, schedule, run)?
    } else {
        let examples =
            Examples { training: beside_context(&x[0], &contexts[0])?, validation: held_out.clone() };
        field.fit_drawn(&examples, unchanged, LABEL_DROPOUT, schedule, run)?
    };
    Ok(Trained { solvers: solvers(&field, &held_out)?, frame, field, curve })
}

/// From means, deviations and a context, a new sample in the flow's coordinates and that context.
fn fresh(batch: &Tensor, width: usize, frame: &Frame, rng: &mut Rng) -> Result<Tensor> {
    let both: Mat<f64> = from_tensor(&batch.narrow(1, 0, 2 * width)?)?;
    let (means, deviations) = both.split_at_col(width);
    let [x, _] = frame.split(&samples(means, deviations, |_| rng.random()));
    beside_context(&x, &batch.narrow(1, 2 * width, batch.dim(1)? - 2 * width)?)
}

fn gated(features: usize, context: usize) -> FieldShape {
    let width = (features + 16).next_multiple_of(16).max(48);
    FieldShape { features, context, width, blocks: 5, gates: (width + 64).min(256), embedding: 16 }
}

/// A wider network diverges at the rate that suits the narrowest.
fn schedule(rows: usize, architecture: &Architecture, steps: Option<usize>) -> Schedule {
    let (batch, epochs, limits, learning_rate) = match architecture {
        Architecture::Gated(shape) => (512, 60, [1500, 10_000], 0.48 / shape.width as f64),
        Architecture::UNet(shape) => {
            (32, 20, [1000, 5000], 0.064 / shape.channels.first().map_or(1., |&width| width as f64))
        }
    };
    let steps = steps.unwrap_or((rows * epochs / batch).clamp(limits[0], limits[1]));
    Schedule { steps, batch, learning_rate, weight_decay: 0.01 }
}

fn solvers(field: &Field, held_out: &Tensor) -> Result<[Accuracy; 2]> {
    let [features, context] = field.shape().widths();
    let most = if matches!(field.shape(), Architecture::UNet(_)) {
        ODE_NUMBERS.div_ceil(features)
    } else {
        ODE_ROWS
    };
    let rows = held_out.narrow(0, 0, held_out.dim(0)?.min(most))?;
    let (x, context) = (rows.narrow(1, 0, features)?, rows.narrow(1, features, context)?);
    let at = |guidance| field.choose_steps(&x, &context, guidance, ODE_TOLERANCE);
    Ok([at(0.)?, at(1.)?])
}
