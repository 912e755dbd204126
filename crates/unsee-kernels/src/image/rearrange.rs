//! Copying the numbers of some images into a new order.

use candle_core::{Result, Tensor};

use super::{Backward, Forward, Image, Lowering, Op, Portable};

pub(super) struct Rearrange {
    parts: Vec<Image>,
    y: Image,
    runs: Vec<Run>,
}

/// Channels that stay side by side. It starts at `from` within one image of a part, and at `to` within one of `y`.
struct Run {
    part: usize,
    from: usize,
    to: usize,
    length: usize,
}

impl Rearrange {
    pub fn new(parts: &[Image], y: Image, source: impl Fn([usize; 3]) -> [usize; 3]) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for (pixel, channel) in
            (0..y.pixels()).flat_map(|pixel| (0..y.channels()).map(move |channel| (pixel, channel)))
        {
            let ([row, column, mut own], mut part) =
                (source([pixel / y.shape[1], pixel % y.shape[1], channel]), 0);
            while own >= parts[part].channels() {
                (own, part) = (own - parts[part].channels(), part + 1);
            }
            assert!(row < parts[part].shape[0] && column < parts[part].shape[1], "a cell beyond the image");
            let from = (row * parts[part].shape[1] + column) * parts[part].stride() + own;
            let to = pixel * y.stride() + channel;
            match runs.last_mut() {
                Some(run) if (run.part, run.from + run.length, run.to + run.length) == (part, from, to) => {
                    run.length += 1
                }
                _ => runs.push(Run { part, from, to, length: 1 }),
            }
        }
        Self { parts: parts.into(), y, runs }
    }
}

impl Op for Rearrange {
    fn forward(&self, pass: Forward) {
        let (earlier, y) = pass.values.split_at_mut(self.y.start);
        for member in 0..self.y.group {
            let y = &mut y[self.y.within(member)];
            for &Run { part, from, to, length } in &self.runs {
                let from = self.parts[part].places_of(member).start + from;
                y[to..][..length].copy_from_slice(&earlier[from..][..length]);
            }
        }
    }

    fn backward(&self, pass: Backward) {
        let by_y = pass.by_images.take(self.y);
        for (index, &part) in self.parts.iter().enumerate() {
            let by_part = pass.by_images.of(part);
            for member in 0..self.y.group {
                let (by_part, by_y) = (&mut by_part[part.within(member)], &by_y[self.y.within(member)]);
                for run in self.runs.iter().filter(|run| run.part == index) {
                    let totals = by_part[run.from..][..run.length].iter_mut();
                    totals.zip(&by_y[run.to..]).for_each(|(total, by)| *total += by);
                }
            }
        }
    }

    fn portable(&self, _: &Tensor, images: &mut Portable) -> Result<()> {
        let parts = self.parts.iter().map(|part| images[&part.start].flatten_from(1));
        let all = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 1)?.contiguous()?;
        let indices = self.runs.iter().flat_map(|run| {
            let (part, first) =
                (self.parts[run.part], self.parts[..run.part].iter().map(|part| part.size()).sum::<usize>());
            (run.from..run.from + run.length).map(move |at| (first + part.unpadded(at)) as u32)
        });
        let [height, width, channels] = self.y.shape;
        let y = all.index_select(&Tensor::from_iter(indices, all.device())?, 1)?;
        images.insert(self.y.start, y.reshape(((), height, width, channels))?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        for (index, &part) in self.parts.iter().enumerate() {
            let runs = self.runs.iter().filter(|run| run.part == index);
            let runs = runs.map(|run| [self.y.unpadded(run.to), part.unpadded(run.from), run.length]);
            // The table has a pair for each piece that every run is made of.
            let divides = |&unit: &usize| runs.clone().flatten().all(|number| number.is_multiple_of(unit));
            let unit = (1..=part.channels()).rfind(divides).unwrap_or(1);
            let pairs = runs.flat_map(|[to, from, length]| {
                (0..length / unit).map(move |k| [to / unit + k, from / unit + k])
            });
            let views = [pass.view(self.y), pass.view(part)];
            pass.plan.gather(views, pairs.collect(), [pass.plan.rows, unit]);
        }
    }
}
