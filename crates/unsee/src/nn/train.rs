//! The training loop of every model.

use candle_core::{DType, Tensor, Var};
use unsee_kernels::{AdamW, Descent, Network, with_frozen};

use super::batches::Batches;
use super::checkpoint::Checkpoint;
use super::course::{Course, Saved, Training};
use crate::error::fail;
use crate::run::{normal, random};
use crate::{Result, Rng, Run};

/// How many times the validation loss is measured in a run that goes its full length.
const CHECKS: usize = 40;
/// The fewest steps between two of them.
const LEAST_INTERVAL: usize = 4;
/// The most rows that a check looks at, and the most numbers in them.
const CHECK_ROWS: usize = 4096;
const CHECK_NUMBERS: usize = 1 << 24;
const MAX_GRADIENT_NORM: f64 = 1.;

/// How long and how fast to train.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The most steps to take.
    pub steps: usize,
    /// The rows in each step.
    pub batch: usize,
    /// The peak learning rate. It rises over the first 2% of the steps, then falls linearly to zero.
    pub learning_rate: f64,
    /// AdamW's weight decay.
    pub weight_decay: f64,
}

impl Schedule {
    fn rate(&self, step: usize) -> f64 {
        let done = (step as f64 - 0.5) / self.steps as f64;
        self.learning_rate * (done / 0.02).min(1. - done)
    }
}

/// Rows to learn from, and rows that tell when to stop.
#[derive(Clone, Debug)]
pub struct Examples {
    /// The rows that gradients come from.
    pub training: Tensor,
    /// The rows that choose the best weights.
    pub validation: Tensor,
}

/// What a model minimises: the mean output of a network.
pub(crate) struct Loss<'a> {
    pub network: Network,
    /// What validation measures, of the same input: as a rule, the same network.
    pub validation: Network,
    /// Adds any random numbers that the network takes to a batch of examples.
    pub noise: Option<Box<dyn Draw + 'a>>,
    /// Weights that the network reads after those being trained.
    pub frozen: Option<Tensor>,
}

/// Turns a batch of examples into what a model is trained on, with fresh random numbers at every step.
pub trait Draw: Fn(&Tensor, &mut Rng) -> Result<Tensor> {}

impl<F: Fn(&Tensor, &mut Rng) -> Result<Tensor>> Draw for F {}

/// The [`Draw`] of examples that are ready as they are.
pub fn unchanged(batch: &Tensor, _: &mut Rng) -> Result<Tensor> {
    Ok(batch.clone())
}

impl Loss<'_> {
    pub fn new(network: Network) -> Self {
        Self { validation: network.clone(), network, noise: None, frozen: None }
    }

    /// Each example is followed by so many standard normal `draws`.
    pub fn with_normal_noise(network: Network, draws: usize) -> Self {
        let noise = move |batch: &Tensor, rng: &mut Rng| {
            Ok(Tensor::cat(&[batch, &normal(rng, batch.dim(0)?, draws)?], 1)?)
        };
        Self { noise: (draws > 0).then(|| Box::new(noise) as _), ..Self::new(network) }
    }

    fn all(&self, weights: &Var) -> Result<Tensor> {
        Ok(with_frozen(weights, self.frozen.as_ref())?)
    }

    /// What measures the validation loss of the weights as they then are.
    fn check(
        &self,
        weights: &Var,
        examples: &Tensor,
        most: usize,
        run: &Run,
    ) -> Result<impl Fn() -> Result<f64>> {
        // A noisy loss sees each of a few rows several times, with the same noise at every check.
        let (rows, fewest) = (examples.dim(0)?, if self.noise.is_some() { CHECK_ROWS / 4 } else { 1 });
        let chosen: Vec<_> = (0..rows as u32).cycle().take(rows.max(fewest).min(most)).collect();
        let mut input = self.input(examples, &chosen[..1], &mut run.rng(random::VALIDATION))?;
        let fitting = (CHECK_NUMBERS / input.dim(1)?).clamp(1, chosen.len());
        input = self.input(examples, &chosen[..fitting], &mut run.rng(random::VALIDATION))?;
        Ok(move || {
            Ok(self
                .validation
                .apply(&self.all(weights)?, &input)?
                .to_dtype(DType::F64)?
                .mean_all()?
                .to_scalar()?)
        })
    }

    fn input(&self, examples: &Tensor, rows: &[u32], rng: &mut Rng) -> Result<Tensor> {
        let batch = examples.index_select(&Tensor::new(rows, examples.device())?, 0)?;
        self.noise.as_ref().map_or(Ok(batch.clone()), |noise| noise(&batch, rng))
    }
}

/// Leaves in `weights` those that did best on the validation rows.
///
/// When the validation loss stalls, training goes back to the best weights and lets the learning rate fall
/// to zero from there, which removes the noise that stopping at a high rate would leave in them.
pub(crate) fn train(
    loss: &Loss,
    weights: &Var,
    examples: &Examples,
    schedule: Schedule,
    run: &Run,
) -> Result<Training> {
    let rows = examples.training.dim(0)?;
    if schedule.steps == 0 || schedule.batch == 0 || rows == 0 || examples.validation.dim(0)? == 0 {
        fail!(Setting, "training needs at least one step, one training row and one validation row");
    }
    // A short run spends no more rows on checks than on training.
    let check_rows = (schedule.steps.saturating_mul(schedule.batch) / CHECKS)
        .clamp(schedule.batch.min(CHECK_ROWS / 16), CHECK_ROWS);
    let check = loss.check(weights, &examples.validation, check_rows, run)?;
    let mut batches =
        Batches::new(rows, if loss.noise.is_some() { schedule.batch } else { schedule.batch.min(rows) }, run);
    let mut optimiser = AdamW::new(weights, schedule.weight_decay, MAX_GRADIENT_NORM)?;
    let mut checkpoint = Checkpoint::new(
        run,
        &format!("{schedule:?}"),
        &[&loss.all(weights)?, &examples.training, &examples.validation],
    )?;
    let mut course = match checkpoint.load() {
        Some(saved) => Saved::restore(saved, weights, &mut optimiser, run)?,
        None => Course::start(check()?, weights, schedule.steps)?,
    };
    let interval = schedule.steps.div_ceil(CHECKS).max(LEAST_INTERVAL);
    let mut descent = Descent::new(&loss.network, (weights, loss.frozen.as_ref()), optimiser);
    let mut input_of = |step: usize| {
        loss.input(&examples.training, &batches.rows(step - 1), &mut run.indexed_rng(random::STEP, step))
    };
    let mut next = None;
    while course.training.steps < course.last_step {
        let step = course.training.steps + 1;
        descent.start(
            &next.take().map_or_else(|| input_of(step), Ok)?,
            schedule.rate(step) * course.cooling(step),
        )?;
        // A GPU takes its step meanwhile.
        next = (step < course.last_step).then(|| input_of(step + 1)).transpose()?;
        course.record(descent.finish()?);
        if step % interval == 0 || step == course.last_step {
            descent.settle()?;
            course.judge(check()?, weights, interval)?;
        }
        checkpoint.offer(step == course.last_step, || Saved::of(&course, weights, descent.settle()?))?;
        run.advance(step, course.last_step)?;
    }
    course.finish(weights)
}
