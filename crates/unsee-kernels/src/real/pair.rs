//! Two SIMD vectors as one [`Real`], whose instructions interleave.

use fearless_simd::Simd;

use super::{Lanes, Real, operators};

#[derive(Clone, Copy)]
pub(crate) struct Pair<S: Simd>(Lanes<S>, Lanes<S>);

impl<S: Simd> Pair<S> {
    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self(Lanes::load(simd, values, at), Lanes::load(simd, values, at + Lanes::<S>::COUNT))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        self.0.store(values, at);
        self.1.store(values, at + Lanes::<S>::COUNT);
    }
}

macro_rules! on_both {
    ($($method:ident($($argument:ident),*);)+) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> Self {
            Self(self.0.$method($($argument.0),*), self.1.$method($($argument.1),*))
        }
    )+};
}

impl<S: Simd> Real for Pair<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self(self.0.constant(value), self.1.constant(value))
    }

    on_both! {
        exp();
        ln();
        sqrt();
        floor();
        at_least(floor);
        at_most(ceiling);
        if_below(limit, then, otherwise);
    }
}

impl<S: Simd> std::ops::Neg for Pair<S> {
    type Output = Self;

    on_both! { neg(); }
}

operators! { [S: Simd] Pair<S>:
    Add<Self>::add = |a, b| Self(a.0 + b.0, a.1 + b.1);
    Sub<Self>::sub = |a, b| Self(a.0 - b.0, a.1 - b.1);
    Mul<Self>::mul = |a, b| Self(a.0 * b.0, a.1 * b.1);
    Div<Self>::div = |a, b| Self(a.0 / b.0, a.1 / b.1);
    Add<f64>::add = |a, b| Self(a.0 + b, a.1 + b);
    Mul<f64>::mul = |a, b| Self(a.0 * b, a.1 * b);
}
