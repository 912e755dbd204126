//! One SIMD vector of `f32` as a [`Real`].

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::{Real, operators};

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S::f32s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::f32s::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(S::f32s::splat(simd, value))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self(S::f32s::from_slice(simd, &values[at..at + Self::COUNT]))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        self.0.store_slice(&mut values[at..at + Self::COUNT]);
    }

    #[inline(always)]
    pub fn add_to(self, values: &mut [f32], at: usize) {
        (Self::load(self.0.token(), values, at) + self).store(values, at);
    }

    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    #[inline(always)]
    pub fn interleave(self, other: Self) -> (Self, Self) {
        let (low, high) = self.0.interleave(other.0);
        (Self(low), Self(high))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum()
    }

    #[inline(always)]
    pub fn greatest(self) -> f32 {
        self.0.reduce_max()
    }
}

/// Horner's rule, highest power first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = S::f32s::splat(x.token(), coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

const MANTISSA_BITS: u32 = 23;

impl<S: Simd> Real for Lanes<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), value as f32)
    }

    /// `2ⁿ exp(r)` with `|r| ≤ ln(2)/2`. The limits keep products of results clear of overflow
    /// and of slow subnormals.
    #[inline(always)]
    fn exp(self) -> Self {
        // Adding this leaves the rounded sum, with the exponent's bias, in the lowest bits.
        const ROUND: f32 = 1.5 * (1 << MANTISSA_BITS) as f32 + 127.;
        // The polynomial with the least largest relative error there, which is 1e-7.
        const SERIES: [f32; 6] = [0.008_290_32, 0.041_897_95, 0.166_676_36, 0.499_991_5, 0.999_999_7, 1.];
        let x = self.within(-60., 60.).0;
        let biased = x.mul_add(LOG2_E, ROUND);
        let series = polynomial::<S, 6>((biased - ROUND).mul_add(-LN_2, x), SERIES);
        Self(series * S::f32s::from_bits(biased.to_bits() << MANTISSA_BITS))
    }

    /// `n ln(2) + ln(m)` with `m` between √½ and √2, by the series of `2 artanh((m - 1) / (m + 1))`.
    #[inline(always)]
    fn ln(self) -> Self {
        let shifted = self.0.to_bits() + (1f32.to_bits() - FRAC_1_SQRT_2.to_bits());
        let n = (shifted >> MANTISSA_BITS).to_float::<S::f32s>() - 127.;
        let m = S::f32s::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + FRAC_1_SQRT_2.to_bits());
        let s = (m - 1.) / (m + 1.);
        let series = polynomial::<S, 4>(s * s, [2. / 7., 2. / 5., 2. / 3., 2.]);
        // The last term is NaN for a NaN or infinite argument, whose bits would give a finite result.
        Self(n.mul_add(LN_2, s.mul_add(series, self.0 * 0.)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.floor())
    }

    /// Where processors do not give NaN for a NaN, they give the second operand.
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        Self(floor.0.max(self.0))
    }

    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        Self(ceiling.0.min(self.0))
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0.simd_lt(limit.0).select(then.0, otherwise.0))
    }
}

operators! { [S: Simd] Lanes<S>:
    Add<Self>::add = |a, b| Self(a.0 + b.0);
    Sub<Self>::sub = |a, b| Self(a.0 - b.0);
    Mul<Self>::mul = |a, b| Self(a.0 * b.0);
    Div<Self>::div = |a, b| Self(a.0 / b.0);
    Add<f64>::add = |a, b| Self(a.0 + b as f32);
    Mul<f64>::mul = |a, b| Self(a.0 * b as f32);
}

impl<S: Simd> std::ops::Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    fn exp_and_ln(x: f32) -> (f64, f64) {
        dispatch!(Level::new(), simd => {
            let x = Lanes::splat(simd, x);
            (x.exp().0[0].into(), x.ln().0[0].into())
        })
    }

    #[test]
    fn exp_and_ln_are_right_to_single_precision() {
        for x in (-6000..6000).map(|step| step as f32 / 100.) {
            let exact = f64::from(x).exp();
            assert!((exp_and_ln(x).0 / exact - 1.).abs() < 4e-7, "exp({x})");
            let exact = f64::from(x.exp()).ln();
            assert!((exp_and_ln(x.exp()).1 - exact).abs() <= 3e-7 * exact.abs(), "ln(exp({x}))");
        }
    }

    #[test]
    fn nan_is_not_turned_into_a_number() {
        let (exp, ln) = exp_and_ln(f32::NAN);
        assert!(exp.is_nan() && ln.is_nan());
    }
}
