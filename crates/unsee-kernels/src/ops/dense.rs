//! The dense layer.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use candle_core::Result;
use fearless_simd::{Simd, dispatch};

use super::{Map, Op};
use crate::fused::{
    BLOCK_ROWS, Backward, Forward, Line, Matrix, Panel, Start, TILE, chunks, multiply, transpose, vectors,
};
use crate::gpu::{Factor, View, launch};
use crate::lowered::Lowering;
use crate::portable::Portable;
use crate::real::{Lanes, Source};
use crate::{Formula, HardSwish, Identity, Mask, Value};

/// Where a dense layer lies among a network's weights: an `outputs × inputs` matrix by rows, then the biases.
#[derive(Clone, Copy, Debug)]
pub struct Dense {
    /// The index of its first weight.
    pub offset: usize,
    /// The width of its input.
    pub inputs: usize,
    /// The width of its output.
    pub outputs: usize,
}

impl Dense {
    /// How many weights it has, with the biases.
    pub fn weights(self) -> usize {
        (self.inputs + 1) * self.outputs
    }

    /// The index of its first bias.
    pub fn bias_offset(self) -> usize {
        self.offset + self.inputs * self.outputs
    }
}

/// Some `rows` and `columns` of a layer, applied to each of the vectors that lie end to end in `x`.
#[derive(Clone)]
pub(crate) struct Affine {
    pub layer: Dense,
    pub mask: Option<Mask>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub x: Value,
    pub y: Value,
}

fn overlap(a: Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.clamp(b.start, b.end)..a.end.clamp(b.start, b.end)
}

impl Affine {
    fn vectors(&self) -> usize {
        self.y.width() / self.rows.len()
    }

    fn matrix<'a>(&self, weights: &'a [f32]) -> Matrix<'a> {
        Matrix::among(weights, self.layer.offset, self.layer.outputs, self.layer.inputs)
    }

    /// `range` whole, or in strips that follow the mask.
    fn strips(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        chunks(range.clone(), if self.mask.is_some() { BLOCK_ROWS } else { range.len() })
    }

    fn seen_by(&self, rows: &Range<usize>) -> Range<usize> {
        overlap(self.mask.as_ref().map_or(0..usize::MAX, |mask| mask.seen_by(rows)), &self.columns)
    }

    fn seeing(&self, columns: &Range<usize>) -> Range<usize> {
        overlap(self.mask.as_ref().map_or(0..usize::MAX, |mask| mask.seeing(columns)), &self.rows)
    }

    /// The places in `x` of some columns of one vector.
    fn inputs(&self, vector: usize, columns: &Range<usize>) -> Range<usize> {
        let start = self.x.start + vector * self.columns.len() + columns.start - self.columns.start;
        start..start + columns.len()
    }

    /// The positions within `y` of some rows of one vector.
    fn outputs(&self, vector: usize, rows: &Range<usize>) -> Range<usize> {
        let start = vector * self.rows.len() + rows.start - self.rows.start;
        start..start + rows.len()
    }

    fn forward_to<'a>(&self, pass: &'a mut Forward, y: Value, start: fn(&'a [f32]) -> Start<'a>) {
        let (earlier, later) = pass.values.split_at_mut(y.start);
        for vector in 0..self.vectors() {
            for rows in self.strips(&self.rows) {
                let columns = self.seen_by(&rows);
                let x = Panel::of(&earlier[self.inputs(vector, &columns)]);
                let start = start(&pass.weights[self.layer.bias_offset() + rows.start..]);
                let y = cast_slice_mut(&mut later[self.outputs(vector, &rows)]);
                multiply(
                    pass.level,
                    self.matrix(pass.weights).part(&rows, &columns),
                    x,
                    TILE,
                    start,
                    y,
                    TILE,
                );
            }
        }
    }
}

impl Affine {
    /// The product, and one kernel that adds the bias and writes the `activated` sum.
    fn lower_to(&self, pass: &mut Lowering, activated: Value, activation: impl Formula<1, 1>) {
        let (outputs, inputs, rows, count) =
            (self.rows.len(), self.columns.len(), pass.plan.rows, self.vectors());
        let first =
            pass.plan.weights + self.layer.offset + self.rows.start * self.layer.inputs + self.columns.start;
        let (matrix, bias) = (
            Factor::shared(first, self.layer.inputs),
            pass.plan.weights + self.layer.bias_offset() + self.rows.start,
        );
        let (x, y) =
            (Factor::each(pass.at(self.x), [inputs, rows]), Factor::each(pass.at(self.y), [outputs, rows]));
        pass.plan.multiply([y, matrix, x], [outputs, rows, inputs], count, false);
        let source = Source::default();
        let sum = source.read("(inputs ? y[i] : 0.f) + bias[i / rows % outputs]".into());
        source.add(format!("y[i] = {sum};\nactivated[i] = {};", activation.eval([sum])[0]));
        launch!(
            pass.plan,
            self.y.width() * rows,
            [y = pass.at(self.y), activated = pass.at(activated), bias, rows, inputs, outputs],
            &source.finish()
        );

        pass.plan.backward(|plan| {
            if self.x.learned {
                plan.multiply([x.by(), matrix.transposed(), y.by()], [inputs, rows, outputs], count, true);
            }
            let ones = Factor::shared(plan.ones(), 1);
            for (to, step, right, width) in
                [(first.by(), self.layer.inputs, x.transposed(), inputs), (bias.by(), 1, ones, 1)]
            {
                if count == 1 {
                    plan.multiply([Factor::shared(to, step), y.by(), right], [outputs, width, rows], 1, true);
                    continue;
                }
                let (each, total) = (plan.scratch(count * outputs * width), plan.scratch(outputs * width));
                plan.multiply(
                    [Factor::each(each, [outputs, width]), y.by(), right],
                    [outputs, width, rows],
                    count,
                    false,
                );
                plan.sum(total, each, [1, count, outputs * width], false);
                plan.assign(View::by_rows(to, step), View::by_rows(total, width), [outputs, width], true);
            }
        });
    }
}

impl Op for Affine {
    fn forward(&self, pass: &mut Forward) {
        self.forward_to(pass, self.y, Start::Bias);
    }

    fn backward(&self, pass: &mut Backward) {
        let (Dense { offset, inputs, .. }, wants_x) = (self.layer, pass.wants(self.x));
        let (earlier, by_y) = pass.by_values.split_at_mut(self.y.start);
        let mut x = [Line::ZERO; TILE];
        for vector in 0..self.vectors() {
            for columns in self.strips(&self.columns).filter(|_| wants_x) {
                let rows = self.seeing(&columns);
                let matrix = self.matrix(pass.weights).part(&rows, &columns).transposed();
                let by_y = Panel::of(&by_y[self.outputs(vector, &rows)]);
                let by_x = cast_slice_mut(&mut earlier[self.inputs(vector, &columns)]);
                multiply(pass.level, matrix, by_y, TILE, Start::Output, by_x, TILE);
            }
            for columns in chunks(self.columns.clone(), TILE) {
                let rows = self.seeing(&columns);
                transpose(pass.level, &pass.values[self.inputs(vector, &columns)], &mut x);
                let first = (offset + rows.start * inputs + columns.start).min(pass.by_weights.len());
                let by_y = Matrix::new(cast_slice(&by_y[self.outputs(vector, &rows)]), rows.len(), TILE);
                let by_matrix = &mut pass.by_weights[first..];
                multiply(pass.level, by_y, Panel::of(&x), columns.len(), Start::Output, by_matrix, inputs);
            }
            let by_bias = &mut pass.by_weights[self.layer.bias_offset() + self.rows.start..];
            dispatch!(pass.level, simd => add_line_sums(simd, &by_y[self.outputs(vector, &self.rows)], by_bias));
        }
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        let (Dense { offset, inputs, outputs }, Self { rows, columns, .. }) = (self.layer, self);
        let vectors = pass.rows * self.vectors();
        let bias = pass.weights.narrow(0, self.layer.bias_offset() + rows.start, rows.len())?;
        let mut y = bias.broadcast_left(vectors)?;
        if !columns.is_empty() {
            let matrix = pass.weights.narrow(0, offset, inputs * outputs)?.reshape((outputs, inputs))?;
            let matrix = matrix.narrow(0, rows.start, rows.len())?.narrow(1, columns.start, columns.len())?;
            let x = pass.get(self.x)?.reshape((vectors, columns.len()))?;
            y = (x.matmul(&matrix.contiguous()?.t()?)? + y)?;
        }
        pass.set(self.y, y.reshape((pass.rows, self.y.width()))?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        self.lower_to(pass, self.y, Identity);
    }
}

/// A dense layer and hard swish. Unless a backward pass follows, what lies between them is never stored.
pub(crate) struct Activated(pub Affine, pub Map<HardSwish, 1, 1>);

impl Op for Activated {
    fn forward(&self, pass: &mut Forward) {
        if pass.backward_follows {
            self.0.forward(pass);
            self.1.forward(pass);
        } else {
            self.0.forward_to(pass, self.1.outputs[0], Start::BiasThenActivate);
        }
    }

    fn backward(&self, pass: &mut Backward) {
        self.1.backward(pass);
        self.0.backward(pass);
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        self.0.portable(pass)?;
        self.1.portable(pass)
    }

    fn lower(&self, pass: &mut Lowering) {
        let (Self(affine, activation), x) = (self, pass.operand(self.0.y));
        affine.lower_to(pass, activation.outputs[0], HardSwish);
        pass.plan.map_backward(&HardSwish, ([x], [pass.at(activation.outputs[0])]), x.count);
    }
}

#[inline(always)]
fn add_line_sums<S: Simd>(simd: S, lines: &[Line], sums: &mut [f32]) {
    for (line, sum) in lines.iter().zip(sums) {
        let mut total = Lanes::splat(simd, 0.);
        for at in vectors::<S>() {
            total = total + Lanes::load(simd, line, at);
        }
        *sum += total.sum();
    }
}
