//! The coordinates in which the eraser's flow works.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::{Channels, Directions};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Frame {
    /// A row's leading principal axes.
    Axes(Box<Directions>),
    /// All of an image, whose pixels stay where they are.
    Pixels { channels: Channels, size: usize },
}

impl Frame {
    /// How many numbers go through the flow.
    pub fn count(&self) -> usize {
        match self {
            Self::Axes(directions) => directions.count(),
            Self::Pixels { size, .. } => *size,
        }
    }

    /// The variance along each of those, and then along each direction that stays out.
    pub fn variances(&self) -> Vec<f64> {
        match self {
            Self::Axes(directions) => directions.whitening.variances().to_vec(),
            Self::Pixels { size, .. } => vec![1.; *size],
        }
    }

    /// All of each row, continuous and of unit scale.
    pub fn standard(&self, x: &Mat<f64>) -> Mat<f64> {
        match self {
            Self::Axes(directions) => directions.relaxation.forward(x),
            Self::Pixels { channels, .. } => channels.forward(x.as_ref()),
        }
    }

    /// Each cell limited to what the flow knows about.
    pub fn within_range(&self, x: &Mat<f64>) -> Mat<f64> {
        match self {
            Self::Axes(directions) => directions.relaxation.within_range(x),
            Self::Pixels { .. } => x.clone(),
        }
    }

    /// What goes through the flow, and the rest.
    pub fn split(&self, x: &Mat<f64>) -> [Mat<f64>; 2] {
        match self {
            Self::Axes(directions) => directions.split(x),
            Self::Pixels { .. } => [self.standard(x), Mat::zeros(x.nrows(), 0)],
        }
    }

    /// The inverse of `split`.
    pub fn join(&self, parts: [Mat<f64>; 2]) -> Mat<f64> {
        match self {
            Self::Axes(directions) => directions.join(parts),
            Self::Pixels { channels, .. } => channels.inverse(parts[0].as_ref()),
        }
    }
}
