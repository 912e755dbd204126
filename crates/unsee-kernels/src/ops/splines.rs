//! A spline for each element, with parameters that the graph has computed.

use std::ops::Range;

use bytemuck::cast_slice;
use candle_core::Result;
use fearless_simd::{Simd, dispatch};

use super::{Affine, Op};
use crate::fused::{BLOCK_ROWS, Backward, CACHED, Forward, Line, TILE, load, prefetch, vectors};
use crate::gpu::{Plan, launch};
use crate::lowered::Lowering;
use crate::portable::Portable;
use crate::real::{Lanes, Pair, Source, Tape};
use crate::{Parameters, Spline, Value};

pub(crate) struct Splines {
    pub spline: Spline,
    pub x: Value,
    pub raw: Value,
    pub outputs: [Value; 2],
}

impl Splines {
    /// How many elements in a row go through the same spline.
    fn sharing(&self) -> usize {
        self.x.width() * self.spline.parameters() / self.raw.width()
    }

    /// For each element, the places of its input, parameters and outputs.
    fn elements(&self) -> impl Iterator<Item = (usize, Range<usize>, [usize; 2])> {
        let (count, sharing) = (self.spline.parameters(), self.sharing());
        (0..self.x.width()).map(move |element| {
            let raw = self.raw.start + element / sharing * count;
            (self.x.start + element, raw..raw + count, self.outputs.map(|output| output.start + element))
        })
    }

    /// A spline is one long chain of dependent steps, so two vectors go through it together.
    #[inline(always)]
    fn forward_lanes<S: Simd>(&self, simd: S, values: &mut [Line]) {
        let mut scratch = vec![Pair::load(simd, &Line::ZERO, 0); self.spline.parameters()];
        for (x, parameters, outputs) in self.elements() {
            for at in vectors::<S>().step_by(2) {
                let raw = InLines { simd, lines: &values[parameters.clone()], at };
                let [y, log_slope] = self.spline.apply(Pair::load(simd, &values[x], at), raw, &mut scratch);
                y.store(&mut values[outputs[0]], at);
                log_slope.store(&mut values[outputs[1]], at);
            }
        }
    }

    #[inline(always)]
    fn backward_lanes<S: Simd>(&self, simd: S, values: &[Line], by_values: &mut [Line]) {
        let mut by_raw = vec![Lanes::splat(simd, 0.); self.spline.parameters()];
        for (x, parameters, outputs) in self.elements() {
            for at in vectors::<S>() {
                // The next element's parameters, a share at a time: a wide flow's have left the cache.
                let ahead = parameters.end * TILE + at * parameters.len();
                if values.len() * TILE > CACHED {
                    for lines in [values, &*by_values] {
                        prefetch(cast_slice(lines), ahead..ahead + Lanes::<S>::COUNT * parameters.len());
                    }
                }
                let raw = InLines { simd, lines: &values[parameters.clone()], at };
                let by_outputs = load(simd, by_values, outputs, at);
                let by_x =
                    self.spline.pull_back(Lanes::load(simd, &values[x], at), raw, by_outputs, &mut by_raw);
                by_x.add_to(&mut by_values[x], at);
                for (by_raw, line) in by_raw.iter().zip(&mut by_values[parameters.clone()]) {
                    by_raw.add_to(line, at);
                }
            }
        }
    }
}

/// Parameters that lie at one position of successive lines.
struct InLines<'a, S> {
    simd: S,
    lines: &'a [Line],
    at: usize,
}

impl<S: Simd> Parameters<Lanes<S>> for InLines<'_, S> {
    #[inline(always)]
    fn get(&self, index: usize) -> Lanes<S> {
        Lanes::load(self.simd, &self.lines[index], self.at)
    }
}

impl<S: Simd> Parameters<Pair<S>> for InLines<'_, S> {
    #[inline(always)]
    fn get(&self, index: usize) -> Pair<S> {
        Pair::load(self.simd, &self.lines[index], self.at)
    }
}

impl Op for Splines {
    fn forward(&self, pass: &mut Forward) {
        dispatch!(pass.level, simd => self.forward_lanes(simd, pass.values));
    }

    fn backward(&self, pass: &mut Backward) {
        dispatch!(pass.level, simd => self.backward_lanes(simd, pass.values, pass.by_values));
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        let tape = Tape::default();
        let count = self.spline.parameters();
        let splines = self.raw.width() / count;
        let raw = pass.get(self.raw)?.reshape((pass.rows, splines, 1, count))?;
        let raw = raw.broadcast_as((pass.rows, splines, self.sharing(), count))?.flatten(1, 2)?;
        let raw = (0..count).map(|parameter| Ok(tape.trace(raw.get_on_dim(2, parameter)?)));
        let raw = raw.collect::<Result<Vec<_>>>()?;
        let results = self.spline.apply(tape.trace(pass.get(self.x)?), &raw[..], &mut raw.clone());
        pass.set_all(&self.outputs, tape.finish(&results)?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let (count, sharing, rows) = (self.spline.parameters(), self.sharing(), pass.plan.rows);
        let [x, raw, y, log_slope] =
            [self.x, self.raw, self.outputs[0], self.outputs[1]].map(|value| pass.at(value));
        // A thread takes one spline of one row, through all the elements that share it.
        let kernel = |is_backward: bool| {
            let source = &Source::default();
            source.add(format!("raw += i / rows * {count} * rows + i % rows;"));
            let raw: Vec<_> = (0..count).map(|index| source.read(format!("raw[{index} * rows]"))).collect();
            source.add("for (int own = 0, k = i / rows * sharing * rows + i % rows; own < sharing; own++, k += rows) {".into());
            let (value, mut scratch) = (source.read("x[k]".into()), raw.clone());
            if is_backward {
                let by_outputs = ["BY(y)[k]", "BY(log_slope)[k]"].map(|by| source.read(by.into()));
                source.add(format!(
                    "BY(x)[k] += {};",
                    self.spline.pull_back(value, &raw[..], by_outputs, &mut scratch)
                ));
                (0..)
                    .zip(scratch)
                    .for_each(|(index, by)| source.add(format!("BY(raw)[{index} * rows] += {by};")));
            } else {
                let [image, log_slope] = self.spline.apply(value, &raw[..], &mut scratch);
                source.add(format!("y[k] = {image};\nlog_slope[k] = {log_slope};"));
            }
            source.finish() + "}"
        };
        let threads = self.raw.width() / count * rows;
        let add = |plan: &mut Plan, is_backward| {
            launch!(plan, threads, [x, raw, y, log_slope, sharing, rows], &kernel(is_backward))
        };
        add(pass.plan, false);
        pass.plan.backward(|plan| add(plan, true));
    }
}

/// Splines, and the dense layer that gives one vector their parameters. A few elements are done at a time,
/// while their parameters are in cache. Unless a backward pass follows, those all share their places.
pub(crate) struct Conditioned(pub Affine, pub Splines);

impl Conditioned {
    fn parts(&self, step: usize, share_places: bool) -> impl Iterator<Item = (Affine, Splines)> {
        let Self(affine, Splines { spline, x, raw, outputs }) = self;
        (0..x.width()).step_by(step).map(move |first| {
            let elements = first..x.width().min(first + step);
            let rows = first * spline.parameters()..elements.end * spline.parameters();
            let raw = raw.part(if share_places { 0..rows.len() } else { rows.clone() });
            let outputs = [outputs[0].part(elements.clone()), outputs[1].part(elements.clone())];
            (
                Affine { rows, y: raw, ..affine.clone() },
                Splines { spline: *spline, x: x.part(elements), raw, outputs },
            )
        })
    }
}

impl Op for Conditioned {
    fn forward(&self, pass: &mut Forward) {
        for (affine, splines) in self.parts(BLOCK_ROWS, !pass.backward_follows) {
            affine.forward(pass);
            splines.forward(pass);
        }
    }

    fn backward(&self, pass: &mut Backward) {
        for (affine, splines) in self.parts(2 * BLOCK_ROWS, false) {
            splines.backward(pass);
            affine.backward(pass);
        }
    }

    fn portable(&self, pass: &mut Portable) -> Result<()> {
        self.0.portable(pass)?;
        self.1.portable(pass)
    }

    fn lower(&self, pass: &mut Lowering) {
        self.0.lower(pass);
        self.1.lower(pass);
    }
}
