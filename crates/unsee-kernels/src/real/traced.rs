//! A candle tensor as a [`Real`].

use std::cell::RefCell;

use candle_core::{Error, Result, Tensor};

use super::{Real, operators};

/// Owns the tensors of one computation, so that handles to them can be copied and cannot fail.
#[derive(Default)]
pub(crate) struct Tape {
    tensors: RefCell<Vec<Tensor>>,
    first_error: RefCell<Option<Error>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Traced<'t> {
    tape: &'t Tape,
    index: usize,
}

impl Tape {
    pub fn trace(&self, tensor: Tensor) -> Traced<'_> {
        let mut tensors = self.tensors.borrow_mut();
        tensors.push(tensor);
        Traced { tape: self, index: tensors.len() - 1 }
    }

    /// The tensors behind `results`, or the first error on the way to them.
    pub fn finish(&self, results: &[Traced]) -> Result<Vec<Tensor>> {
        self.first_error
            .take()
            .map_or_else(|| Ok(results.iter().map(|result| result.tensor()).collect()), Err)
    }
}

impl Traced<'_> {
    fn tensor(self) -> Tensor {
        self.tape.tensors.borrow()[self.index].clone()
    }

    fn then(self, step: impl FnOnce(Tensor) -> Result<Tensor>) -> Self {
        match step(self.tensor()) {
            Ok(tensor) => self.tape.trace(tensor),
            Err(error) => {
                self.tape.first_error.borrow_mut().get_or_insert(error);
                self
            }
        }
    }
}

impl Real for Traced<'_> {
    fn constant(self, value: f64) -> Self {
        self.then(|x| x.zeros_like()? + value)
    }

    fn exp(self) -> Self {
        self.then(|x| x.clamp(-60., 60.)?.exp())
    }

    fn ln(self) -> Self {
        self.then(|x| x.log())
    }

    fn sqrt(self) -> Self {
        self.then(|x| x.sqrt())
    }

    fn floor(self) -> Self {
        self.then(|x| x.detach().floor())
    }

    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        self.then(|x| x.lt(&limit.tensor())?.where_cond(&then.tensor(), &otherwise.tensor()))
    }
}

operators! { ['t] Traced<'t>:
    Add<Self>::add = |a, b| a.then(|x| x + b.tensor());
    Sub<Self>::sub = |a, b| a.then(|x| x - b.tensor());
    Mul<Self>::mul = |a, b| a.then(|x| x * b.tensor());
    Div<Self>::div = |a, b| a.then(|x| x / b.tensor());
    Add<f64>::add = |a, b| a.then(|x| x + b);
    Mul<f64>::mul = |a, b| a.then(|x| x * b);
}

impl std::ops::Neg for Traced<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(|x| x.neg())
    }
}
