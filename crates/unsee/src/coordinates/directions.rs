//! The directions of a row that go through the eraser's flow.
//!
//! They are the leading principal axes. Labels hide in the nearly null ones, which a flow would magnify.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::{Relaxation, Warp, Warps, Whitening};
use crate::matrix::beside;
use crate::{Result, Rng};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Directions {
    pub relaxation: Relaxation,
    pub whitening: Whitening,
    /// Outliers inflate an axis's variance, so each leading axis is standardised once more, robustly.
    axes: Warps,
}

impl Directions {
    /// Takes the training and the validation rows, and gives their directions too.
    pub fn fit(relaxation: Relaxation, x: [Mat<f64>; 2], rng: &mut Rng) -> Result<(Self, [Mat<f64>; 2])> {
        let x = x.map(|x| relaxation.forward_spread(&x, rng));
        let whitening = Whitening::fit(&x[0])?;
        let x = x.map(|x| whitening.forward_spread(&x, rng).subcols(0, whitening.kept()).to_owned());
        let axes = Warps::fit(&x[0], Warp::standardising);
        let x = x.map(|x| axes.images(x.as_ref()));
        Ok((Self { relaxation, whitening, axes }, x))
    }

    pub fn count(&self) -> usize {
        self.axes.each().len()
    }

    /// The directions of each row, and its nearly null rest.
    pub fn split(&self, x: &Mat<f64>) -> [Mat<f64>; 2] {
        let white = self.whitening.forward(&self.relaxation.forward(x));
        let (leading, rest) = white.split_at_col(self.count());
        [self.axes.images(leading), rest.to_owned()]
    }

    /// The inverse of `split`.
    pub fn join(&self, [directions, rest]: [Mat<f64>; 2]) -> Mat<f64> {
        let white = beside(self.axes.inverse(directions.as_ref()).as_ref(), rest.as_ref());
        self.relaxation.inverse(&self.whitening.inverse(&white))
    }
}
