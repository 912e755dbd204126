//! A network of images within a graph of vectors. The tile is turned into rows and back.

use candle_core::Result;

use super::Op;
use crate::fused::{Backward, Forward, Line, read_rows, write_rows};
use crate::image::Values;
use crate::lowered::Lowering;
use crate::network::{Kernel, Upstream};
use crate::portable::Portable;
use crate::{ImageNet, Value};

pub(crate) struct Convolve {
    pub net: ImageNet,
    pub x: Value,
    pub y: Value,
}

impl Op for Convolve {
    fn forward(&self, pass: &mut Forward) {
        let mut x = vec![0.; pass.rows * self.x.width()];
        write_rows(pass.level, &pass.values[self.x.places()], &mut x);
        let (y, trace) = self.net.traced(pass.level, pass.weights, &x, pass.backward_follows);
        read_rows(pass.level, &y, &mut pass.values[self.y.places()]);
        pass.traces.push(trace);
    }

    fn backward(&self, pass: &mut Backward) {
        let mut by_y = vec![0.; pass.rows * self.y.width()];
        write_rows(pass.level, &pass.by_values[self.y.places()], &mut by_y);
        let trace = pass.traces.pop().expect("the forward pass left one");
        let (source, upstream) = ((pass.rows, Values::Kept(&trace)), Upstream::Each(&by_y));
        let [_, by_x] = self.net.pull_back(pass.level, pass.weights, source, upstream, pass.by_weights);
        let mut lines = vec![Line::ZERO; self.x.width()];
        read_rows(pass.level, &by_x, &mut lines);
        for (total, mut line) in pass.by_values[self.x.places()].iter_mut().zip(lines) {
            line[pass.rows..].fill(0.);
            *total = *total + line;
        }
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        pass.set(self.y, self.net.portable(pass.weights, &pass.get(self.x)?)?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let rows = [self.x, self.y].map(|value| pass.view(value));
        self.net.lower(pass.plan, rows);
    }
}
