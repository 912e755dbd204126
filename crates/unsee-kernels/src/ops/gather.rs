//! Copying numbers into a new order.

use candle_core::Result;
use fearless_simd::dispatch;

use super::Op;
use crate::Value;
use crate::fused::{Backward, Forward};
use crate::lowered::Lowering;
use crate::portable::Portable;

pub(crate) struct Gather {
    /// The place that each element of `y` comes from.
    pub sources: Vec<usize>,
    pub y: Value,
}

impl Op for Gather {
    fn forward(&self, pass: &mut Forward) {
        dispatch!(pass.level, _ => for (&source, place) in self.sources.iter().zip(self.y.places()) {
            pass.values[place] = pass.values[source];
        });
    }

    fn backward(&self, pass: &mut Backward) {
        if pass.wants(self.y) {
            dispatch!(pass.level, _ => for (&source, place) in self.sources.iter().zip(self.y.places()) {
                pass.by_values[source] = pass.by_values[source] + pass.by_values[place];
            });
        }
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        if !self.sources.is_empty() {
            pass.set(self.y, pass.gather(self.sources.iter().copied())?);
        }
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        pass.gather(self.y.places().zip(self.sources.iter().copied()).map(Into::into).collect());
    }
}
