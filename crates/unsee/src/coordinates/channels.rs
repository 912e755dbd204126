//! The pixels of images, or plain columns, brought to unit scale.

use candle_core::Tensor;
use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::Warp;
use crate::Result;
use crate::matrix::{change_columns, from_tensor_with, to_tensor_after};

/// A warp for each channel, which all pixels share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Channels {
    warps: Vec<Warp>,
}

impl Channels {
    /// Takes 0 to 255 onto -1 to 1.
    pub fn of_bytes() -> Self {
        Self { warps: vec![Warp::linear(127.5, 127.5)] }
    }

    pub fn standardising(x: &Mat<f64>, channels: usize) -> Self {
        let fit = |channel| {
            let columns = x.col_iter().skip(channel).step_by(channels);
            Warp::standardising(&columns.flat_map(|column| column.iter().copied()).collect::<Vec<_>>())
        };
        Self { warps: (0..channels).map(fit).collect() }
    }

    /// A gap stays one.
    pub fn forward(&self, x: MatRef<f64>) -> Mat<f64> {
        change_columns(x, &self.warps, Warp::forward_each)
    }

    pub fn inverse(&self, x: MatRef<f64>) -> Mat<f64> {
        change_columns(x, &self.warps, Warp::inverse_each)
    }

    /// `forward`, on the way into a network.
    pub fn enter(&self, x: MatRef<f64>) -> Result<Tensor> {
        to_tensor_after(
            x,
            #[inline(always)]
            |j, cells| self.warps[j % self.warps.len()].forward_each(cells),
        )
    }

    /// `inverse`, on the way out of one.
    pub fn leave(&self, x: &Tensor) -> Result<Mat<f64>> {
        from_tensor_with(
            x,
            #[inline(always)]
            |j, cells| self.warps[j % self.warps.len()].inverse_each(cells),
        )
    }
}
