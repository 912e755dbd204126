//! The AdamW optimiser, with gradient clipping.

use candle_core::{DType, Result, Tensor, Var};
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use crate::real::{Lanes, Tape};
use crate::storage::{is_fusable, read, write};
use crate::{Formula, Real};

const BETAS: [f64; 2] = [0.9, 0.99];
const EPSILON: f64 = 1e-8;
/// Weights that one task updates.
const CHUNK: usize = 8192;

/// AdamW with β = (0.9, 0.99) and ε = 1e-8. On the CPU it updates the weights in place, in one pass.
pub struct AdamW {
    /// The running means of the gradient and of its square.
    pub moments: [Var; 2],
    /// The steps taken.
    pub steps: usize,
    weight_decay: f64,
    pub(crate) max_norm: f64,
}

impl AdamW {
    /// An optimiser for a flat vector of weights, which scales longer gradients down to `max_norm`.
    pub fn new(weights: &Tensor, weight_decay: f64, max_norm: f64) -> Result<Self> {
        let zeros = || Var::zeros(weights.shape(), weights.dtype(), weights.device());
        Ok(Self { moments: [zeros()?, zeros()?], steps: 0, weight_decay, max_norm })
    }

    /// Takes one step. A gradient that is not finite changes nothing, and gives `false`.
    pub fn step(&mut self, weights: &Var, gradient: &Tensor, learning_rate: f64) -> Result<bool> {
        if gradient.shape() != weights.shape() || weights.shape() != self.moments[0].shape() {
            candle_core::bail!("{weights:?} and {gradient:?} must be shaped like {:?}", self.moments[0]);
        }
        let norm = squared_norm(gradient)?.sqrt();
        if !norm.is_finite() {
            return Ok(false);
        }
        let update =
            Update { clip: (self.max_norm / norm).min(1.), coefficients: self.coefficients(learning_rate) };
        self.steps += 1;
        let state = [weights, &self.moments[0], &self.moments[1]];
        if is_fusable(gradient) { update.fused(state, gradient) } else { update.portable(state, gradient) }?;
        Ok(true)
    }

    /// Those of the next step, with the bias corrections folded in: what shrinks the weights, the rate, and ε.
    pub(crate) fn coefficients(&self, learning_rate: f64) -> [f64; 3] {
        let [first, second] = BETAS.map(|beta| 1. - beta.powf((self.steps + 1) as f64));
        [
            1. - learning_rate * self.weight_decay,
            learning_rate * second.sqrt() / first,
            EPSILON * second.sqrt(),
        ]
    }
}

fn squared_norm(gradient: &Tensor) -> Result<f64> {
    if !is_fusable(gradient) {
        return gradient.sqr()?.sum_all()?.to_dtype(DType::F64)?.to_scalar();
    }
    let of_chunk = |chunk: &[f32]| f64::from(dispatch!(Level::new(), simd => sum_of_squares(simd, chunk)));
    read(gradient, |gradient| {
        Ok(gradient.par_chunks(8 * CHUNK).map(of_chunk).collect::<Vec<_>>().iter().sum())
    })
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let vectors = values.chunks_exact(Lanes::<S>::COUNT);
    let rest: f32 = vectors.remainder().iter().map(|value| value * value).sum();
    let mut sum = Lanes::splat(simd, 0.);
    for vector in vectors {
        let vector = Lanes::load(simd, vector, 0);
        sum = sum + vector * vector;
    }
    sum.sum() + rest
}

/// The new weight and moments.
#[inline(always)]
pub(crate) fn update<R: Real>(
    [weight, mean, square, gradient]: [R; 4],
    clip: R,
    [shrink, rate, epsilon]: [R; 3],
) -> [R; 3] {
    // The offset keeps the moments of an unused weight from decaying into slow subnormals.
    let gradient = gradient * clip + 1e-17;
    let mean = mean * BETAS[0] + gradient * (1. - BETAS[0]);
    let square = square * BETAS[1] + gradient * gradient * (1. - BETAS[1]);
    [weight * shrink - mean * rate / (square.sqrt() + epsilon), mean, square]
}

/// One step.
struct Update {
    clip: f64,
    coefficients: [f64; 3],
}

impl Formula<4, 3> for Update {
    #[inline(always)]
    fn eval<R: Real>(&self, inputs @ [like, ..]: [R; 4]) -> [R; 3] {
        let [shrink, rate, epsilon] = self.coefficients;
        update(
            inputs,
            like.constant(self.clip),
            [like.constant(shrink), like.constant(rate), like.constant(epsilon)],
        )
    }
}

impl Update {
    fn portable(&self, state: [&Var; 3], gradient: &Tensor) -> Result<()> {
        let tape = Tape::default();
        let inputs = [state[0].as_tensor(), state[1], state[2], gradient].map(|x| tape.trace(x.detach()));
        state.iter().zip(tape.finish(&self.eval(inputs))?).try_for_each(|(old, new)| old.set(&new))
    }

    fn fused(&self, [weights, means, squares]: [&Var; 3], gradient: &Tensor) -> Result<()> {
        let update = |state: [&mut [f32]; 3], gradient: &[f32]| {
            let [weights, means, squares] = state.map(|numbers| numbers.par_chunks_mut(CHUNK));
            (weights, means, squares, gradient.par_chunks(CHUNK)).into_par_iter().for_each(|(w, m, s, g)| {
                dispatch!(Level::new(), simd => self.update_lanes(simd, [w, m, s], g));
            });
            Ok(())
        };
        write(weights, |w| write(means, |m| write(squares, |s| read(gradient, |g| update([w, m, s], g)))))
    }

    #[inline(always)]
    fn update_lanes<S: Simd>(&self, simd: S, mut state: [&mut [f32]; 3], gradient: &[f32]) {
        let whole = gradient.len() - gradient.len() % Lanes::<S>::COUNT;
        for at in (0..whole).step_by(Lanes::<S>::COUNT) {
            let mut inputs = [Lanes::load(simd, gradient, at); 4];
            for i in 0..3 {
                inputs[i] = Lanes::load(simd, state[i], at);
            }
            for (new, old) in self.eval(inputs).iter().zip(&mut state) {
                new.store(old, at);
            }
        }
        for at in whole..gradient.len() {
            let inputs = [state[0][at], state[1][at], state[2][at], gradient[at]].map(f64::from);
            for (new, old) in self.eval(inputs).iter().zip(&mut state) {
                old[at] = *new as f32;
            }
        }
    }
}
