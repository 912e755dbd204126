//! Products of matrices that are stored by rows.

use super::{At, Gemm, Plan, Step};

/// Equally spaced matrices.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    at: At,
    /// The distance between stored rows, and from one matrix to the next.
    steps: [usize; 2],
    is_transposed: bool,
}

impl Factor {
    /// Whole matrices of this shape, end to end.
    pub fn each(at: At, [rows, columns]: [usize; 2]) -> Self {
        Self { at, steps: [columns, rows * columns], is_transposed: false }
    }

    /// One matrix for all products, whose rows lie so far apart.
    pub fn shared(at: At, step: usize) -> Self {
        Self { at, steps: [step, 0], is_transposed: false }
    }

    pub fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    pub fn by(self) -> Self {
        Self { at: self.at.by(), ..self }
    }
}

impl Plan {
    /// So many products `c = a b`, or `+=`, of `m × k` and `k × n` numbers.
    pub fn multiply(&mut self, [c, a, b]: [Factor; 3], [m, n, k]: [usize; 3], count: usize, adds: bool) {
        // Read by columns, each is its own transpose, and `cᵀ = bᵀ aᵀ`.
        let factors = [b, a, c];
        let product = Gemm {
            sizes: [n, m, k],
            places: factors.map(|factor| factor.at.into()),
            leading: factors.map(|factor| factor.steps[0]),
            strides: factors.map(|factor| factor.steps[1]),
            transposes: [b.is_transposed, a.is_transposed],
            count,
            adds,
        };
        self.extend((m * n * k * count > 0).then_some(Step::Multiply(product)));
    }
}
