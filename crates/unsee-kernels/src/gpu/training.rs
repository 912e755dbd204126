//! A whole training step as one program. The weights and the optimiser's moments stay on the machine.

use std::array::from_fn;

use candle_core::{Result, Tensor};

use super::forward::{lower, row_values};
use super::plan::Ready;
use super::{At, Machine, Plan, Precision, View, launch};
use crate::adamw::update;
use crate::network::Kernel;
use crate::real::Source;
use crate::storage::{read, write};

/// A batch with more values than this goes through in equal parts, whose gradients add up.
const MOST_VALUES: usize = if cfg!(test) { 1 << 16 } else { 1 << 29 };

pub(crate) struct Training {
    ready: Ready,
    pub rows: usize,
    /// Of the weights, and of the two moments.
    state: [At; 3],
    batch: At,
    /// The longest gradient, and the optimiser's coefficients.
    settings: At,
    /// The sum of the outputs, and the gradient's squared norm.
    results: At,
    outputs: usize,
}

impl Training {
    /// For batches of so many `rows`. The first so many `trained` of all `weights` change.
    pub fn new(
        kernel: &dyn Kernel,
        (machine, precision): (&dyn Machine, Precision),
        [rows, trained, weights]: [usize; 3],
    ) -> Result<Self> {
        let ([_, inputs, outputs], most) = (kernel.sizes(), MOST_VALUES / row_values(kernel));
        let each = (1..=rows.min(most)).rfind(|&each| rows.is_multiple_of(each)).unwrap_or(1);
        let mut plan = Plan::new([each, weights], precision, true);
        let (first_value, gradient) = (plan.value_count(), plan.weights.by());
        let [input, output] = lower(kernel, &mut plan);
        let [forward, backward] = plan.take_steps();
        let [means, squares, batch, settings, results] =
            [trained, trained, rows * inputs, 4, 2].map(|count| plan.state(count));

        plan.fill(gradient, weights, 0.);
        for first in (0..rows).step_by(each) {
            let [to, from] = [input, batch + first * inputs].map(|at| View::by_rows(at, inputs));
            plan.assign(to, from, [each, inputs], false);
            plan.extend(forward.clone());
            plan.operation().sum(results, output, [1, each * outputs, 1], first > 0);
            plan.fill(gradient + first_value, plan.value_count() - first_value, 0.);
            plan.fill(output.by(), each * outputs, 1. / (rows * outputs) as f32);
            plan.extend(backward.clone());
        }
        let square = ("gradient[k] * gradient[k]", launch!(@arguments gradient));
        plan.operation().sum_of(results + 1, square, [1, trained, 1], false);
        let state = [plan.weights, means, squares];
        launch!(
            plan,
            trained,
            [x0 = state[0], x1 = means, x2 = squares, x3 = gradient, settings, results],
            &optimiser()
        );
        Ok(Self { ready: plan.load(machine)?, rows, state, batch, settings, results, outputs })
    }

    /// Takes all weights, and the moments.
    pub fn upload(&mut self, state: [&Tensor; 3]) -> Result<()> {
        self.state.into_iter().zip(state).try_for_each(|(at, own)| read(own, |own| self.ready.write(at, own)))
    }

    /// Overwrites the trained weights, and the moments.
    pub fn download(&mut self, state: [&Tensor; 3]) -> Result<()> {
        self.state.into_iter().zip(state).try_for_each(|(at, own)| write(own, |own| self.ready.read(at, own)))
    }

    pub fn start(&mut self, batch: &Tensor, settings: [f64; 4]) -> Result<()> {
        read(batch, |batch| self.ready.write(self.batch, batch))?;
        self.ready.write(self.settings, &settings.map(|number| number as f32))?;
        self.ready.loaded.start()
    }

    /// The mean output, unless the gradient was not finite and nothing has changed.
    pub fn finish(&mut self) -> Result<Option<f64>> {
        let mut results = [0.; 2];
        self.ready.read(self.results, &mut results)?;
        Ok(results[1].is_finite().then(|| f64::from(results[0]) / (self.rows * self.outputs) as f64))
    }
}

fn optimiser() -> String {
    let source = Source::default();
    source.add("float norm = sqrtf(results[1]);\nif (norm <= 3e38f) {".into());
    let clip = source.read("norm > settings[0] ? settings[0] / norm : 1.f".into());
    let coefficients = from_fn(|n| source.read(format!("settings[{}]", n + 1)));
    let results = update(from_fn(|n| source.read(format!("x{n}[i]"))), clip, coefficients);
    (0..).zip(results).for_each(|(n, result)| source.add(format!("x{n}[i] = {result};")));
    source.finish() + "}"
}
