//! The exact joint probability of several discrete states, given a context.
//!
//! Each state is predicted from the context and the states before it, which add up in one hidden vector
//! (NADE: Larochelle and Murray 2011). The cost is linear in their number.

use candle_core::{Device, Tensor};
use faer::Mat;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use unsee_kernels::{Add, Dense, Graph, HardSwish, Network, Value};

use crate::matrix::from_tensor;
use crate::nn::classes::{Odds, cross_entropy};
use crate::nn::{Examples, Layout, Loss, Schedule, Training, Weights, stored_as_shape_and_weights, train};
use crate::run::random;
use crate::{Result, Rng, Run};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DiscreteShape {
    /// How many values each state has.
    pub counts: Vec<usize>,
    pub context: usize,
    pub hidden: usize,
}

/// In the matrices that it takes, each row is a context and then the states, one-hot.
pub(crate) struct Discrete {
    shape: DiscreteShape,
    weights: Weights,
    steps: Vec<Step>,
    /// The negative log-probability.
    surprisal: Network,
}

/// The layers that take in the context or the last state, and that predict the next.
struct Step {
    absorb: Dense,
    predict: Dense,
}

impl Step {
    /// The new hidden vector, and the logits.
    fn apply(&self, graph: &mut Graph, hidden: Option<Value>, last: Value) -> (Value, Value) {
        let update = graph.dense(self.absorb, last);
        let hidden = hidden.map_or(update, |hidden| graph.map(Add, [hidden, update])[0]);
        let [active] = graph.map(HardSwish, [hidden]);
        (hidden, graph.dense(self.predict, active))
    }
}

/// States as indicators. A NaN has none, and is neither predicted nor told to the later states.
pub(crate) fn one_hot(states: &Mat<f64>, counts: &[usize]) -> Result<Tensor> {
    let width: usize = counts.iter().sum();
    let (mut indicators, mut first) = (vec![0f32; states.nrows() * width], 0);
    for (column, count) in states.col_iter().zip(counts) {
        for (row, state) in column.iter().enumerate().filter(|(_, state)| !state.is_nan()) {
            indicators[row * width + first + *state as usize] = 1.;
        }
        first += count;
    }
    Ok(Tensor::from_vec(indicators, (states.nrows(), width), &Device::Cpu)?)
}

impl Discrete {
    pub fn fit(
        shape: DiscreteShape,
        examples: &Examples,
        schedule: Schedule,
        run: &Run,
    ) -> Result<(Self, Training)> {
        let model = Self::build(shape, |layout| layout.initialise(&mut run.rng(random::WEIGHTS)))?;
        let training =
            train(&Loss::new(model.surprisal.clone()), &model.weights.flat, examples, schedule, run)?;
        Ok((model, training))
    }

    fn build(shape: DiscreteShape, weights: impl FnOnce(Layout) -> Result<Weights>) -> Result<Self> {
        let (mut layout, mut steps, mut terms) = (Layout::default(), Vec::new(), Vec::new());
        let (mut graph, [mut last, mut later]) = Graph::new([shape.context, shape.counts.iter().sum()]);
        let mut hidden = None;
        for (index, &count) in shape.counts.iter().enumerate() {
            let gain = if index == 0 { 1. } else { 1. / (shape.counts.len() as f64).sqrt() };
            let absorb = layout.dense(format!("absorb.{index}"), last.width(), shape.hidden, gain);
            let step =
                Step { absorb, predict: layout.dense(format!("predict.{index}"), shape.hidden, count, 0.) };
            let (updated, logits) = step.apply(&mut graph, hidden, last);
            (hidden, (last, later)) = (Some(updated), later.split(count));
            terms.push(cross_entropy(&mut graph, logits, last));
            steps.push(step);
        }
        let surprisal = graph.sum(&terms);
        Ok(Self { weights: weights(layout)?, surprisal: graph.finish(surprisal), steps, shape })
    }

    pub fn log_probability(&self, rows: &Tensor) -> Result<Tensor> {
        Ok(self.surprisal.apply(&self.weights.flat.detach(), rows)?.neg()?)
    }

    /// The states of one new row for each context.
    pub fn sample(&self, context: &Tensor, rng: &mut Rng) -> Result<Mat<f64>> {
        let (rows, width) = (context.dim(0)?, self.shape.hidden);
        let mut states = Mat::zeros(rows, self.steps.len());
        let (mut hidden, mut last) =
            (Tensor::zeros((rows, width), context.dtype(), context.device())?, context.clone());
        for (index, step) in self.steps.iter().enumerate() {
            let (mut graph, [before, input]) = Graph::new([width, step.absorb.inputs]);
            let (after, logits) = step.apply(&mut graph, Some(before), input);
            let [odds] = graph.map(Odds, [logits]);
            let output = graph.concat(&[after, odds]);
            let output = graph
                .finish(output)
                .on_cpu()
                .apply(&self.weights.flat.detach(), &Tensor::cat(&[hidden, last], 1)?)?;
            let odds = from_tensor(&output.narrow(1, width, odds.width())?)?;
            for (state, odds) in states.col_mut(index).iter_mut().zip(odds.row_iter()) {
                let mut left = rng.random::<f64>() * odds.sum();
                let is_reached = |odds: &f64| {
                    left -= odds;
                    left < 0.
                };
                *state = odds.iter().position(is_reached).unwrap_or(odds.ncols() - 1) as f64;
            }
            (hidden, last) = (
                output.narrow(1, 0, width)?,
                one_hot(&states.subcols(index, 1).to_owned(), &[odds.ncols()])?,
            );
        }
        Ok(states)
    }
}

stored_as_shape_and_weights!(Discrete, DiscreteShape);
