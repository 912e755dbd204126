//! A formula applied to each number of some images.

use candle_core::{Result, Tensor};
use fearless_simd::{Simd, dispatch};

use super::{Backward, Forward, Image, Lowering, Op, Portable};
use crate::Formula;
use crate::fused::Aligned;
use crate::gpu::Operand;
use crate::real::{Lanes, Tape, pull_back};

pub(super) struct Map<F, const N: usize, const M: usize> {
    pub formula: F,
    pub inputs: [Image; N],
    pub outputs: [Image; M],
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, values: &[f32], images: &[Image; N], at: usize) -> [Lanes<S>; N] {
    let mut loaded = [Lanes::splat(simd, 0.); N];
    for n in 0..N {
        loaded[n] = Lanes::load(simd, values, images[n].start + at);
    }
    loaded
}

impl<F: Formula<N, M>, const N: usize, const M: usize> Map<F, N, M> {
    #[inline(always)]
    fn forward_lanes<S: Simd>(&self, simd: S, values: &mut [f32]) {
        for at in (0..self.inputs[0].places().len()).step_by(Lanes::<S>::COUNT) {
            for (result, output) in
                self.formula.eval(load(simd, values, &self.inputs, at)).into_iter().zip(self.outputs)
            {
                result.store(values, output.start + at);
            }
        }
    }

    #[inline(always)]
    fn backward_lanes<S: Simd>(&self, simd: S, Backward { values, by_images, .. }: Backward) {
        let by_outputs = self.outputs.map(|output| by_images.take(output));
        let size = self.inputs[0].places().len();
        let mut by_inputs = [(); N].map(|()| Aligned::zeros(size));
        for at in (0..size).step_by(Lanes::<S>::COUNT) {
            let mut by = [Lanes::splat(simd, 0.); M];
            for m in 0..M {
                by[m] = Lanes::load(simd, &by_outputs[m], at);
            }
            let by = pull_back(&self.formula, load(simd, values, &self.inputs, at), by);
            for n in 0..N {
                by[n].store(&mut by_inputs[n], at);
            }
        }
        self.inputs.into_iter().zip(by_inputs).for_each(|(input, by)| by_images.add(input, by));
    }
}

impl<F: Formula<N, M>, const N: usize, const M: usize> Op for Map<F, N, M> {
    fn forward(&self, pass: Forward) {
        dispatch!(pass.level, simd => self.forward_lanes(simd, pass.values));
    }

    fn backward(&self, pass: Backward) {
        dispatch!(pass.level, simd => self.backward_lanes(simd, pass));
    }

    fn portable(&self, _: &Tensor, images: &mut Portable) -> Result<()> {
        let tape = Tape::default();
        let results = self.formula.eval(self.inputs.map(|input| tape.trace(images[&input.start].clone())));
        images.extend(self.outputs.iter().map(|output| output.start).zip(tape.finish(&results)?));
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let count = pass.plan.rows * self.inputs[0].size();
        let inputs = self.inputs.map(|input| Operand { at: pass.at(input), count, wants_gradient: true });
        let outputs = self.outputs.map(|output| pass.at(output));
        pass.plan.map(&self.formula, (inputs, outputs), count);
    }
}
