//! From scores to p-values that are uniform whatever the known factors.
//!
//! A one-dimensional conditional flow carries each score to its place among the scores of rows with the
//! same factors. That is smooth in the factors, and keeps the order at fixed factors. The p-value is then
//! the conformal rank of that place among held-out rows.

use candle_core::{Device, Tensor};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::array::Array;
use crate::coordinates::Warp;
use crate::error::fail;
use crate::flow::{Flow, FlowShape, LayerShape};
use crate::matrix::{from_tensor, take_tensor_rows};
use crate::nn::{Examples, Schedule};
use crate::run::random;
use crate::stats::{TailTest, mean, sorted};
use crate::{Result, Run};

/// The input that marks a training row, times the number of steps. It is small so that the flow does not fit the noise
/// of the few held-out rows, however long it trains.
const TRAINED_ON: f32 = 120.;
/// The 99% quantile of the standard normal distribution, where a shifted tail starts.
const TAIL_START: f64 = 2.326;

/// Scores to learn the dependence on the factors from.
pub(super) struct Lesson {
    pub scores: Vec<f64>,
    pub context: Tensor,
    /// Whether the model that gave the score had trained on the row. Such scores are too good, but they
    /// still show how the score depends on the factors, so the flow learns from them and is told which they are.
    pub trained_on: bool,
    /// For each score, whether it is left out of the fit if it stands out from the other such scores.
    pub is_trimmable: Vec<bool>,
}

/// Scores of held-out rows, to rank others among.
pub(super) struct Reference {
    pub scores: Vec<f64>,
    pub context: Tensor,
    pub weights: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Calibration {
    /// Absent where there is no context.
    flattener: Option<Flattener>,
    /// The places of held-out rows, rising.
    places: Array<f64>,
    /// The weight of the rows from each of those on, in units of a row's mean weight.
    tails: Array<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Flattener {
    normalising: Warp,
    flow: Flow,
    #[serde(default)]
    upper_tail: UpperTail,
}

/// How the highest scores are normalized.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum UpperTail {
    /// By the flow, like all others. That suits a score on any scale, and a sample without outliers.
    #[default]
    Learned,
    /// Above the flow's 99% quantile, `asinh(score)` is only shifted, so an outlier
    /// keeps its distance from the background however few rows share its factors. Results are on the score's scale.
    Shifted,
}

impl Calibration {
    pub fn fit(
        lessons: &[Lesson],
        references: &[Reference],
        upper_tail: UpperTail,
        run: &Run,
    ) -> Result<Self> {
        let flattener =
            (!lessons.is_empty()).then(|| Flattener::fit(lessons, upper_tail, run)).transpose()?;

        let mut rows = Vec::new();
        for Reference { scores, context, weights } in references {
            rows.extend(
                normalize_scores(flattener.as_ref(), scores, context)?
                    .into_iter()
                    .zip(weights.iter().copied()),
            );
        }
        rows.retain(|&(place, weight)| place.is_finite() && weight > 0.);
        if rows.is_empty() {
            fail!(Numerical, "no held-out row has a finite score and a weight");
        }
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (places, mut tails): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let (unit, mut sum) = (mean(&tails), 0.);
        for tail in tails.iter_mut().rev() {
            sum += *tail / unit;
            *tail = sum;
        }
        Ok(Self { places: places.into(), tails: tails.into(), flattener })
    }

    /// How many rows the p-values are ranks among.
    pub fn rows(&self) -> usize {
        self.places.values.len()
    }

    /// The smallest p-value that a new row can have.
    pub fn least_p_value(&self) -> f64 {
        1. / (self.tails.values[0] + 1.)
    }

    /// Returns `scores` with their dependence on the known factors removed.
    pub fn normalize_scores(&self, scores: &[f64], context: &Tensor) -> Result<Vec<f64>> {
        normalize_scores(self.flattener.as_ref(), scores, context)
    }

    /// The p-value of each normalized score, or NaN where it is not finite. `are_reference` says that these rows are
    /// themselves in the reference, and so must not count twice.
    pub fn compute_p_values(&self, normalized_scores: &[f64], are_reference: bool) -> Vec<f64> {
        let (tails, itself) = (&self.tails.values, f64::from(!are_reference));
        let p_value = |place: f64| {
            let as_strange =
                tails.get(self.places.values.partition_point(|&other| other < place)).unwrap_or(&0.);
            if place.is_finite() {
                (as_strange + itself).max(1.) / (tails[0] + itself).max(1.)
            } else {
                f64::NAN
            }
        };
        normalized_scores.iter().copied().map(p_value).collect()
    }
}

fn normalize_scores(flattener: Option<&Flattener>, scores: &[f64], context: &Tensor) -> Result<Vec<f64>> {
    let Some(flattener @ Flattener { normalising, flow, upper_tail }) = flattener else {
        return Ok(scores.to_vec());
    };
    let context = context.narrow(1, 0, flow.shape().context - 1)?;
    let normal_scores = scores.iter().map(|&score| normalising.forward(score).0);
    let mut results =
        from_tensor(&flow.to_noise(&flow_input(normal_scores, &context, 0.)?)?)?.col_as_slice(0).to_vec();
    if *upper_tail == UpperTail::Shifted {
        flattener.shift_tail(scores, &context, &mut results)?;
    }
    Ok(results)
}

impl Flattener {
    /// Maps the flow's standard normal `results` back to the scale of the `scores`. See [`UpperTail::Shifted`].
    fn shift_tail(&self, scores: &[f64], context: &Tensor, results: &mut [f64]) -> Result<()> {
        let tail_rows = Vec::from_iter((0..results.len()).filter(|&row| results[row] > TAIL_START));
        results
            .iter_mut()
            .for_each(|result| *result = self.normalising.inverse(result.clamp(-10., TAIL_START)));
        if tail_rows.is_empty() {
            return Ok(());
        }
        let input =
            flow_input(tail_rows.iter().map(|_| TAIL_START), &take_tensor_rows(context, &tail_rows)?, 0.)?;
        for (row, &start) in
            tail_rows.into_iter().zip(from_tensor(&self.flow.to_data(&input)?)?.col_as_slice(0))
        {
            let excess = (scores[row].asinh() - self.normalising.inverse(start).asinh()).max(0.);
            results[row] = (results[row].asinh() + excess).sinh().min(f64::MAX);
        }
        Ok(())
    }

    fn fit(all: &[Lesson], upper_tail: UpperTail, run: &Run) -> Result<Self> {
        let rng = &mut run.rng(random::ROWS);
        let scores: Vec<_> = all.iter().flat_map(|part| &part.scores).copied().collect();
        let mut order: Vec<_> =
            (0..scores.len() as u32).filter(|&row| scores[row as usize].is_finite()).collect();
        if order.len() < 2 {
            fail!(Numerical, "no row has a finite score");
        }
        let is_trimmable = Vec::from_iter(all.iter().flat_map(|part| &part.is_trimmable).copied());
        let trimmable_rows = order.iter().map(|&row| row as usize).filter(|&row| is_trimmable[row]);
        let sorted_scores = sorted(trimmable_rows.map(|row| scores[row]));
        if let Some(test) = TailTest::run(&sorted_scores) {
            let threshold = sorted_scores[sorted_scores.len() - 1 - test.outlier_count];
            order.retain(|&row| !is_trimmable[row as usize] || scores[row as usize] <= threshold);
        }
        order.shuffle(rng);
        let normalising =
            Warp::normalising(&order.iter().map(|&row| scores[row as usize]).collect::<Vec<_>>());
        let (validation, training) = order.split_at(order.len().div_ceil(5).min(4096));
        let steps = (training.len() / 4).clamp(200, 3000);
        let input = all.iter().map(|part| {
            flow_input(
                part.scores.iter().map(|&score| normalising.forward(score).0),
                &part.context,
                f32::from(part.trained_on) * (TRAINED_ON / steps as f32).min(0.2),
            )
        });
        let input = Tensor::cat(&input.collect::<Result<Vec<_>>>()?, 0)?;
        let take = |rows| input.index_select(&Tensor::new(rows, &Device::Cpu)?, 0);

        let hidden = [32, 32];
        let layers = vec![LayerShape::gaussian(&hidden), LayerShape::spline(0, &hidden, 8)];
        let mut flow = Flow::new(FlowShape { features: 1, context: input.dim(1)? - 1, layers }, rng)?;
        let schedule = Schedule { steps, batch: 1024, learning_rate: 2e-2, weight_decay: 0.01 };
        flow.fit(&Examples { training: take(training)?, validation: take(validation)? }, schedule, run)?;
        Ok(Self { normalising, flow, upper_tail })
    }
}

/// Returns one row for each of `values`: the value, its context, and `marker`, which is 0 for a held-out row.
fn flow_input(values: impl Iterator<Item = f64>, context: &Tensor, marker: f32) -> Result<Tensor> {
    let row_count = context.dim(0)?;
    let column = |values: Vec<f32>| Tensor::from_vec(values, (row_count, 1), &Device::Cpu);
    let markers = column(vec![marker; row_count])?;
    Ok(Tensor::cat(&[&column(values.map(|value| value as f32).collect())?, context, &markers], 1)?)
}
