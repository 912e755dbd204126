//! The arithmetic that scalar mathematics is written in, once, for every way of running it.

mod dual;
mod lanes;
mod pair;
mod traced;
mod written;

use std::ops::{Add, Div, Mul, Neg, Sub};

pub(crate) use dual::pull_back;
pub(crate) use lanes::Lanes;
pub(crate) use pair::Pair;
pub(crate) use traced::Tape;
pub(crate) use written::{Source, Written};

/// A real number, or many at once: an `f64`, SIMD lanes, a tensor, a variable in a GPU's kernel, or any of them with derivatives.
///
/// Functions that are generic over it need `#[inline(always)]` and must avoid closures, or their SIMD
/// version is compiled without the processor's vector instructions.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// `value`, in the same representation as `self`.
    fn constant(self, value: f64) -> Self;

    /// The exponential of `self` limited to ±60.
    fn exp(self) -> Self;

    /// The natural logarithm of a positive number.
    fn ln(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The largest whole number that is not above it.
    fn floor(self) -> Self;

    /// `then` where `self < limit`, else `otherwise`.
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self;

    /// The larger of the two; a NaN in `self` stays.
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        self.if_below(floor, floor, self)
    }

    /// The smaller of the two; a NaN in `self` stays.
    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        ceiling.if_below(self, ceiling, self)
    }

    /// Limited to `low..=high`; a NaN stays.
    #[inline(always)]
    fn within(self, low: f64, high: f64) -> Self {
        self.at_most(self.constant(high)).at_least(self.constant(low))
    }

    /// Close to the identity near zero, and never beyond `±limit`.
    #[inline(always)]
    fn softly_within(self, limit: f64) -> Self {
        self / (self * self * limit.powi(-2) + 1.).sqrt()
    }

    /// `ln(1 + exp(self))`, without overflow.
    #[inline(always)]
    fn softplus(self) -> Self {
        let zero = self.constant(0.);
        self.at_least(zero) + (self.if_below(zero, self, -self).exp() + 1.).ln()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn exp(self) -> Self {
        self.clamp(-60., 60.).exp()
    }

    #[inline(always)]
    fn ln(self) -> Self {
        self.ln()
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn floor(self) -> Self {
        self.floor()
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        if self < limit { then } else { otherwise }
    }
}

/// Implements binary operators from one expression each.
macro_rules! operators {
    ($generics:tt $type:ty: $($trait:ident<$right:ty>::$method:ident = |$a:ident, $b:ident| $body:expr;)+) => {
        $(operators!(@one $generics $type, $trait, $right, $method, $a, $b, $body);)+
    };
    (@one [$($generics:tt)*] $type:ty, $trait:ident, $right:ty, $method:ident, $a:ident, $b:ident, $body:expr) => {
        impl<$($generics)*> std::ops::$trait<$right> for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: $right) -> Self {
                let $a = self;
                $body
            }
        }
    };
}
use operators;
