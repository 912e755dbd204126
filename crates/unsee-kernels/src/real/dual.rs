//! Forward-mode derivatives, which give every [`Formula`] its backward pass.

use super::{Real, operators};
use crate::Formula;

/// A value with its derivatives by `N` inputs.
///
/// `None` is a derivative that is zero by construction. After inlining, the compiler knows which those
/// are and emits no arithmetic for them.
#[derive(Clone, Copy)]
struct Dual<R, const N: usize> {
    value: R,
    slopes: [Option<R>; N],
}

/// The gradient by a formula's inputs, given the gradient by its outputs.
#[inline(always)]
pub(crate) fn pull_back<R: Real, const N: usize, const M: usize>(
    formula: &impl Formula<N, M>,
    inputs: [R; N],
    by_outputs: [R; M],
) -> [R; N] {
    let mut seeds = [Dual { value: inputs[0], slopes: [None; N] }; N];
    for (i, seed) in seeds.iter_mut().enumerate() {
        seed.value = inputs[i];
        seed.slopes[i] = Some(inputs[i].constant(1.));
    }
    let outputs = formula.eval(seeds);
    let mut total = outputs[0].chain(inputs[0], by_outputs[0]);
    for m in 1..M {
        total = total + outputs[m].chain(inputs[0], by_outputs[m]);
    }
    let mut by_inputs = inputs;
    for (by_input, slope) in by_inputs.iter_mut().zip(total.slopes) {
        *by_input = slope.unwrap_or(by_input.constant(0.));
    }
    by_inputs
}

impl<R: Real, const N: usize> Dual<R, N> {
    /// A function of `self` that has the given value and slope here.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loop must unroll, so that each `None` is a constant")]
    fn chain(mut self, value: R, slope: R) -> Self {
        for i in 0..N {
            if let Some(inner) = self.slopes[i] {
                self.slopes[i] = Some(inner * slope);
            }
        }
        Self { value, ..self }
    }

    /// `value`, with the summed derivatives of `self` and `other`.
    #[inline(always)]
    fn join(mut self, other: Self, value: R) -> Self {
        for i in 0..N {
            self.slopes[i] = match (self.slopes[i], other.slopes[i]) {
                (Some(a), Some(b)) => Some(a + b),
                (one, None) | (None, one) => one,
            };
        }
        Self { value, ..self }
    }
}

impl<R: Real, const N: usize> Real for Dual<R, N> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self { value: self.value.constant(value), slopes: [None; N] }
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let exp = self.value.exp();
        self.chain(exp, exp)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        self.chain(self.value.ln(), self.value.constant(1.) / self.value)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let root = self.value.sqrt();
        self.chain(root, root.constant(0.5) / root)
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self { value: self.value.floor(), slopes: [None; N] }
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        let (x, limit, zero) = (self.value, limit.value, self.value.constant(0.));
        let mut picked = Self { value: x.if_below(limit, then.value, otherwise.value), slopes: [None; N] };
        for i in 0..N {
            let (a, b) = (then.slopes[i], otherwise.slopes[i]);
            if a.is_some() || b.is_some() {
                picked.slopes[i] = Some(x.if_below(limit, a.unwrap_or(zero), b.unwrap_or(zero)));
            }
        }
        picked
    }
}

operators! { [R: Real, const N: usize] Dual<R, N>:
    Add<Self>::add = |a, b| a.join(b, a.value + b.value);
    Sub<Self>::sub = |a, b| a.join(-b, a.value - b.value);
    Mul<Self>::mul = |a, b| a.chain(a.value, b.value).join(b.chain(b.value, a.value), a.value * b.value);
    Div<Self>::div = |a, b| {
        let inverse = b.value.constant(1.) / b.value;
        let ratio = a.value * inverse;
        a.join(b.chain(ratio, -ratio), ratio).chain(ratio, inverse)
    };
    Add<f64>::add = |a, b| Self { value: a.value + b, ..a };
    Mul<f64>::mul = |a, b| a.chain(a.value * b, a.value.constant(b));
}

impl<R: Real, const N: usize> std::ops::Neg for Dual<R, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.chain(-self.value, self.value.constant(-1.))
    }
}
