//! Least squares.

use faer::linalg::solvers::{Lblt, Solve};
use faer::{Mat, Side};

use crate::matrix::{centred, column_means, take_rows};

/// Least squares with an intercept on the training rows of `x`, ready for any number of targets.
pub(crate) struct Regression<'a> {
    training: &'a [usize],
    x: Mat<f64>,
    seen: Mat<f64>,
    squares: Lblt<f64>,
}

impl<'a> Regression<'a> {
    /// `x` should be of about unit scale: a slight ridge handles columns that depend on each other.
    pub fn new(x: &Mat<f64>, training: &'a [usize]) -> Self {
        let x = centred(x.as_ref(), &column_means(take_rows(x, training).as_ref()));
        let seen = take_rows(&x, training);
        let ridge = Mat::<f64>::identity(x.ncols(), x.ncols())
            * (1e-6 + (x.ncols() as f64).powi(2) / training.len() as f64);
        Self { training, squares: (seen.transpose() * &seen + ridge).lblt(Side::Lower), x, seen }
    }

    /// Predicts `y` in every row.
    pub fn predict(&self, y: &Mat<f64>) -> Mat<f64> {
        let y = take_rows(y, self.training);
        let less_means: Vec<_> = column_means(y.as_ref()).iter().map(|mean| -mean).collect();
        centred((&self.x * self.squares.solve(self.seen.transpose() * y)).as_ref(), &less_means)
    }
}

/// A [`Regression`] of one target.
pub(crate) fn regress(x: &Mat<f64>, y: &Mat<f64>, training: &[usize]) -> Mat<f64> {
    Regression::new(x, training).predict(y)
}
