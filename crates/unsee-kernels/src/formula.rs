//! Element-wise mathematics.

use crate::Real;

/// A function from `N` numbers to `M`. Its derivatives, SIMD code, GPU kernel and tensor code all follow from `eval`.
pub trait Formula<const N: usize, const M: usize>: Send + Sync + 'static {
    /// The outputs. Mark it `#[inline(always)]`: see [`Real`].
    fn eval<R: Real>(&self, inputs: [R; N]) -> [R; M];
}

/// Declares a [`Formula`] that has no settings, from a function of [`Real`]s.
#[macro_export]
macro_rules! formula {
    (
        $(#[$doc:meta])*
        $visibility:vis $name:ident: $inputs:literal -> $outputs:literal = |$($input:ident),+| $body:expr
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name;

        impl $crate::Formula<$inputs, $outputs> for $name {
            #[inline(always)]
            fn eval<R: $crate::Real>(&self, [$($input),+]: [R; $inputs]) -> [R; $outputs] {
                $body
            }
        }
    };
}

formula! {
    /// `a + b`.
    pub Add: 2 -> 1 = |a, b| [a + b]
}

formula! {
    /// `x`.
    pub Identity: 1 -> 1 = |x| [x]
}

formula! {
    /// `x / (1 + exp(-x))`.
    pub Silu: 1 -> 1 = |x| [x / ((-x).exp() + 1.)]
}

formula! {
    /// `x clamp(x / 6 + 1/2, 0, 1)`. It fits as well as SiLU, for a quarter of the instructions.
    pub HardSwish: 1 -> 1 = |x| [x * (x * (1. / 6.) + 0.5).within(0., 1.)]
}

formula! {
    /// A gated unit modulated by FiLM: `silu((1 + gain) gate + shift)` times `value`. The value is softly
    /// kept within ±2, so that a stack of these grows linearly and not as a polynomial.
    pub FilmGate: 4 -> 1 = |gate, value, gain, shift| {
        let gate = (gain + 1.) * gate + shift;
 [gate / ((-gate).exp() + 1.) * value.softly_within(2.)]
    }
}
