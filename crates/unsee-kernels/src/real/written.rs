//! A variable of a C kernel as a [`Real`].

use std::cell::RefCell;
use std::fmt::{self, Display};

use super::{Real, operators};

/// The statements of a kernel.
#[derive(Default)]
pub(crate) struct Source(RefCell<Vec<String>>);

/// It is displayed as its name.
#[derive(Clone, Copy)]
pub(crate) struct Written<'s> {
    source: &'s Source,
    line: usize,
}

impl Source {
    pub fn add(&self, statement: String) {
        self.0.borrow_mut().push(statement);
    }

    /// A new variable, with the value of this C.
    pub fn read(&self, expression: String) -> Written<'_> {
        let variable = Written { source: self, line: self.0.borrow().len() };
        self.add(format!("float {variable} = {expression};"));
        variable
    }

    pub fn finish(&self) -> String {
        self.0.take().join("\n") + "\n"
    }
}

impl Written<'_> {
    /// Another variable of the same kernel.
    pub fn beside(self, expression: String) -> Self {
        self.source.read(expression)
    }
}

impl Display for Written<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "v{}", self.line)
    }
}

impl Real for Written<'_> {
    fn constant(self, value: f64) -> Self {
        self.source.read(format!("from_bits({:#x}u)", (value as f32).to_bits()))
    }

    fn exp(self) -> Self {
        self.source.read(format!("limited_exp({self})"))
    }

    fn ln(self) -> Self {
        self.source.read(format!("logf({self})"))
    }

    fn sqrt(self) -> Self {
        self.source.read(format!("sqrtf({self})"))
    }

    fn floor(self) -> Self {
        self.source.read(format!("floorf({self})"))
    }

    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        self.source.read(format!("{self} < {limit} ? {then} : {otherwise}"))
    }
}

operators! { ['s] Written<'s>:
    Add<Self>::add = |a, b| a.source.read(format!("{a} + {b}"));
    Sub<Self>::sub = |a, b| a.source.read(format!("{a} - {b}"));
    Mul<Self>::mul = |a, b| a.source.read(format!("{a} * {b}"));
    Div<Self>::div = |a, b| a.source.read(format!("{a} / {b}"));
    Add<f64>::add = |a, b| a + a.constant(b);
    Mul<f64>::mul = |a, b| a * a.constant(b);
}

impl std::ops::Neg for Written<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.source.read(format!("-{self}"))
    }
}
