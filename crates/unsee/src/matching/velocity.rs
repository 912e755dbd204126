//! A velocity: the exact one between two standard normal distributions, plus what a network adds to it.

use serde::{Deserialize, Serialize};
use unsee_kernels::{Graph, Value, formula};

use super::gated::Gated;
use super::unet::UNet;
use super::{FieldShape, UNetShape};
use crate::Result;
use crate::nn::Layout;

/// The architecture of a [`Field`](super::Field).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Architecture {
    /// For vectors.
    Gated(FieldShape),
    /// For images.
    UNet(UNetShape),
}

impl From<FieldShape> for Architecture {
    fn from(shape: FieldShape) -> Self {
        Self::Gated(shape)
    }
}

impl From<UNetShape> for Architecture {
    fn from(shape: UNetShape) -> Self {
        Self::UNet(shape)
    }
}

impl Architecture {
    /// The widths of a row and of its context.
    pub fn widths(&self) -> [usize; 2] {
        match self {
            Self::Gated(shape) => [shape.features, shape.context],
            Self::UNet(shape) => [shape.image.iter().product(), shape.context],
        }
    }
}

formula! {
    /// With a bounded input the departure is bounded, so a far outlier stays one and cannot run away.
    Bounded: 1 -> 1 = |x| [x.softly_within(12.)]
}

formula!(Departed: 3 -> 1 = |x, t, departure| {
    let rest = -t + 1.;
    [x * (t - rest) / (t * t + rest * rest) + departure]
});

pub(super) enum Velocity {
    Gated(Gated),
    UNet(UNet),
}

impl Velocity {
    pub fn new(layout: &mut Layout, architecture: &Architecture) -> Result<Self> {
        match architecture {
            Architecture::Gated(shape) => Gated::new(layout, shape).map(Self::Gated),
            Architecture::UNet(shape) => UNet::new(layout, shape).map(Self::UNet),
        }
    }

    pub fn apply(&self, graph: &mut Graph, x: Value, context: Value, t: Value) -> Value {
        let [bounded] = graph.map(Bounded, [x]);
        let departure = match self {
            Self::Gated(net) => net.apply(graph, bounded, context, t),
            Self::UNet(net) => net.apply(graph, bounded, context, t),
        };
        graph.map(Departed, [x, t, departure])[0]
    }
}
