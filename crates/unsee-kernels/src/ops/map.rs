//! A formula applied to each element.

use candle_core::Result;
use fearless_simd::{Simd, dispatch};

use super::Op;
use crate::fused::{Backward, Forward, Line, load, vectors};
use crate::lowered::Lowering;
use crate::portable::Portable;
use crate::real::{Tape, pull_back};
use crate::{Formula, Value};

pub(crate) struct Map<F, const N: usize, const M: usize> {
    pub formula: F,
    pub inputs: [Value; N],
    pub outputs: [Value; M],
}

impl<F: Formula<N, M>, const N: usize, const M: usize> Map<F, N, M> {
    /// For each element, the places of its inputs and outputs.
    fn elements(&self) -> impl Iterator<Item = ([usize; N], [usize; M])> {
        let mut next = self.inputs.map(|input| input.start);
        (0..self.outputs[0].width()).map(move |element| {
            let inputs = next;
            for (next, input) in next.iter_mut().zip(self.inputs) {
                *next = if *next + 1 == input.places().end { input.start } else { *next + 1 };
            }
            (inputs, self.outputs.map(|output| output.start + element))
        })
    }

    #[inline(always)]
    fn forward_lanes<S: Simd>(&self, simd: S, values: &mut [Line]) {
        for (inputs, outputs) in self.elements() {
            for at in vectors::<S>() {
                let results = self.formula.eval(load(simd, values, inputs, at));
                for m in 0..M {
                    results[m].store(&mut values[outputs[m]], at);
                }
            }
        }
    }

    #[inline(always)]
    fn backward_lanes<S: Simd>(&self, simd: S, values: &[Line], by_values: &mut [Line]) {
        for (inputs, outputs) in self.elements() {
            for at in vectors::<S>() {
                let by_outputs = load(simd, by_values, outputs, at);
                let by_inputs = pull_back(&self.formula, load(simd, values, inputs, at), by_outputs);
                for n in 0..N {
                    by_inputs[n].add_to(&mut by_values[inputs[n]], at);
                }
            }
        }
    }
}

impl<F: Formula<N, M>, const N: usize, const M: usize> Op for Map<F, N, M> {
    fn forward(&self, pass: &mut Forward) {
        dispatch!(pass.level, simd => self.forward_lanes(simd, pass.values));
    }

    fn backward(&self, pass: &mut Backward) {
        if pass.wants(self.outputs[0]) {
            dispatch!(pass.level, simd => self.backward_lanes(simd, pass.values, pass.by_values));
        }
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        let tape = Tape::default();
        let width = self.outputs[0].width();
        let inputs = self.inputs.iter().map(|&input| Ok(tape.trace(pass.cycled(input, width)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let results = self.formula.eval(std::array::from_fn(|n| inputs[n]));
        pass.set_all(&self.outputs, tape.finish(&results)?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let places =
            (self.inputs.map(|input| pass.operand(input)), self.outputs.map(|output| pass.at(output)));
        pass.plan.map(&self.formula, places, pass.operand(self.outputs[0]).count);
    }
}
