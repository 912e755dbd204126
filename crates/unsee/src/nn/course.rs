//! The course of a training run: its losses, its best weights, and when it stops.

use candle_core::{Tensor, Var};
use serde::{Deserialize, Serialize};
use unsee_kernels::AdamW;

use crate::array::Array;
use crate::error::fail;
use crate::{Result, Run};

/// How many checks without a new best mean that the model has learned what it can.
const PATIENCE: usize = 8;

/// What happened in training.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    /// The steps taken.
    pub steps: usize,
    /// Those of them that changed nothing, because the gradient was not finite.
    pub skipped_steps: usize,
    /// The losses along the way.
    pub curve: Vec<Losses>,
}

/// The losses at one point of training.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Losses {
    /// The steps taken so far.
    pub step: usize,
    /// The mean training loss since the last check.
    pub training: f64,
    /// The validation loss.
    pub validation: f64,
}

/// Everything that changes as training goes on, other than the weights and the optimiser.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Course {
    pub training: Training,
    /// The sum and the number of the losses since the last check.
    recent: (f64, usize),
    best_loss: f64,
    best_step: usize,
    best_weights: Array<f32>,
    pub last_step: usize,
    /// The step at which the validation loss was found to have stalled.
    cooling_from: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saved {
    course: Course,
    weights: Array<f32>,
    moments: [Array<f32>; 2],
}

fn get(vector: &Tensor) -> Result<Array<f32>> {
    Ok(vector.to_vec1()?.into())
}

fn set(vector: &Var, numbers: &Array<f32>) -> Result<()> {
    Ok(vector.set(&Tensor::new(&numbers.values[..], vector.device())?)?)
}

impl Course {
    pub fn start(loss: f64, weights: &Var, last_step: usize) -> Result<Self> {
        let (training, best_weights) = (Training::default(), get(weights)?);
        Ok(Self {
            training,
            recent: (0., 0),
            best_loss: loss,
            best_step: 0,
            best_weights,
            last_step,
            cooling_from: None,
        })
    }

    pub fn cooling(&self, step: usize) -> f64 {
        self.cooling_from
            .map_or(1., |from| (self.last_step - step + 1) as f64 / (self.last_step - from) as f64)
    }

    /// Counts a step, which has no loss if it was skipped.
    pub fn record(&mut self, loss: Option<f64>) {
        self.training.steps += 1;
        match loss {
            Some(loss) => self.recent = (self.recent.0 + loss, self.recent.1 + 1),
            None => self.training.skipped_steps += 1,
        }
    }

    pub fn judge(&mut self, validation: f64, weights: &Var, interval: usize) -> Result<()> {
        let (step, (sum, count)) = (self.training.steps, std::mem::take(&mut self.recent));
        self.training.curve.push(Losses { step, training: sum / count as f64, validation });
        if validation < self.best_loss {
            (self.best_loss, self.best_step, self.best_weights) = (validation, step, get(weights)?);
        } else if self.cooling_from.is_none() && step - self.best_step >= PATIENCE * interval {
            set(weights, &self.best_weights)?;
            self.last_step = self.last_step.min(step + interval.max(self.best_step / 4));
            self.cooling_from = Some(step);
        }
        Ok(())
    }

    /// Puts the best weights in place.
    pub fn finish(self, weights: &Var) -> Result<Training> {
        if !self.best_loss.is_finite() || 2 * self.training.skipped_steps > self.training.steps {
            fail!(
                Numerical,
                "training broke down: the loss or its gradient is not finite; in a flow of your own, lower the learning_rate or start with act_norm"
            );
        }
        set(weights, &self.best_weights)?;
        Ok(self.training)
    }
}

impl Saved {
    pub fn of(course: &Course, weights: &Var, optimiser: &AdamW) -> Result<Self> {
        let moments = [get(&optimiser.moments[0])?, get(&optimiser.moments[1])?];
        Ok(Self { course: course.clone(), weights: get(weights)?, moments })
    }

    pub fn restore(self, weights: &Var, optimiser: &mut AdamW, run: &Run) -> Result<Course> {
        let Training { steps, skipped_steps, .. } = self.course.training;
        set(weights, &self.weights)?;
        optimiser.moments.iter().zip(&self.moments).try_for_each(|(moment, saved)| set(moment, saved))?;
        optimiser.steps = steps - skipped_steps;
        run.note(&format!("resuming from the checkpoint at step {steps}"));
        Ok(self.course)
    }
}
