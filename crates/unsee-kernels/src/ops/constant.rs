//! Numbers that are the same for every row.

use candle_core::{Result, Tensor};

use super::Op;
use crate::Value;
use crate::fused::{Backward, Forward};
use crate::gpu::View;
use crate::lowered::Lowering;
use crate::portable::Portable;

pub(crate) struct Constant {
    pub numbers: Vec<f64>,
    pub y: Value,
}

impl Op for Constant {
    fn forward(&self, pass: &mut Forward) {
        for (line, &number) in pass.values[self.y.places()].iter_mut().zip(&self.numbers) {
            line.fill(number as f32);
        }
    }

    fn backward(&self, _: &mut Backward) {}

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        let numbers =
            Tensor::new(&self.numbers[..], pass.weights.device())?.to_dtype(pass.weights.dtype())?;
        pass.set(self.y, numbers.broadcast_left(pass.rows)?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let at = pass.plan.constants(self.numbers.iter().map(|&number| number as f32));
        pass.plan.assign(
            pass.view(self.y),
            View { at, steps: [0, 1] },
            [pass.plan.rows, self.y.width()],
            false,
        );
    }
}
