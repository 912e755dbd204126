//! The data's own distribution of the truth, as weights on the simulation's.

use std::ops::Range;

use faer::{Mat, RowRef};
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::Rng;
use crate::stats::Cuts;

/// Up to this many targets, each pair has a factor too, on a grid with so many bins a side.
const MOST_PAIRED: usize = 8;
const PAIR_BINS: usize = 5;

/// The data's distribution of the truth over the simulation's: a product of one step function of each target, and a
/// coarser one of each pair. That is the least change which gives the data's histograms. Each known factor has a step
/// function too, since the data may have more pile-up than the simulation.
#[derive(Clone, Debug)]
pub struct Prior {
    /// Of the targets, and then of the known factors.
    cuts: Vec<Cuts>,
    targets: usize,
    /// The steps of all those functions, end to end.
    pub(super) factors: Vec<f64>,
}

impl Prior {
    /// The simulation's own, on a grid that so many `rows` can fill. Its bins are equally wide in normal scores. The
    /// columns of `truth` are so many `targets`, and then the known factors.
    pub(super) fn flat(truth: &Mat<f64>, targets: usize, rows: usize) -> Self {
        let (rows, normal) = (rows.min(truth.nrows()).max(100) as f64, Normal::standard());
        let (reach, count) = (-normal.inverse_cdf(25. / rows), (2. * rows.powf(0.25)).min(60.) as usize);
        let shares = || (0..=count).map(|cut| normal.cdf(reach * (2. * cut as f64 / count as f64 - 1.)));
        let cuts = (0..truth.ncols()).map(|j| Cuts::at_shares(truth.col_as_slice(j), shares())).collect();
        let prior = Self { cuts, targets, factors: Vec::new() };
        Self { factors: vec![1.; prior.sizes().sum()], ..prior }
    }

    pub(super) fn targets(&self) -> usize {
        self.targets
    }

    /// Which of the functions are those of the known factors.
    pub(super) fn of_known(&self) -> Range<usize> {
        self.targets..self.cuts.len()
    }

    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let paired = if self.targets() <= MOST_PAIRED { self.targets() } else { 0 };
        (0..paired).flat_map(|second| (0..second).map(move |first| [first, second]))
    }

    /// The steps of each function, with those for a missing value.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.cuts.iter().map(|cuts| cuts.bins() + 1).chain(self.pairs().map(|_| (PAIR_BINS + 1).pow(2)))
    }

    /// Sets `steps` to the place among the factors of each function's step at `point`, which may lack the known factors.
    pub(super) fn locate(&self, point: RowRef<f64>, steps: &mut Vec<u16>) {
        steps.clear();
        let values = point.iter().chain(std::iter::repeat(&f64::NAN));
        steps.extend(self.cuts.iter().zip(values).map(|(cuts, &value)| cuts.bin(value) as u16));
        for pair in self.pairs() {
            let [a, b] = pair.map(|j| usize::from(steps[j]) * PAIR_BINS / self.cuts[j].bins());
            steps.push((a * (PAIR_BINS + 1) + b) as u16);
        }
        let mut start = 0;
        for (step, size) in steps.iter_mut().zip(self.sizes()) {
            *step += start;
            start += size as u16;
        }
    }

    pub(super) fn weight(&self, steps: &[u16]) -> f64 {
        steps.iter().map(|&step| self.factors[usize::from(step)]).product()
    }

    /// Of each run of so many `candidates` among `points`, so many by systematic resampling, in random order.
    pub(super) fn pick(
        &self,
        points: &Mat<f64>,
        [candidates, count]: [usize; 2],
        rng: &mut Rng,
    ) -> Vec<usize> {
        let (mut steps, mut picked) = (Vec::new(), Vec::new());
        for first in (0..points.nrows()).step_by(candidates) {
            let totals = points.subrows(first, candidates).row_iter().scan(0., |total, point| {
                self.locate(point, &mut steps);
                *total += self.weight(&steps);
                Some(*total)
            });
            let (totals, offset): (Vec<f64>, f64) = (totals.collect(), rng.random());
            let due = (0..count).map(|draw| (draw as f64 + offset) / count as f64 * totals[candidates - 1]);
            picked.extend(
                due.map(|due| first + totals.partition_point(|&total| total < due).min(candidates - 1)),
            );
            let start = picked.len() - count;
            rand::seq::SliceRandom::shuffle(&mut picked[start..], rng);
        }
        picked
    }
}
