//! Events as points in the space of the truth, and the iteration that fits a prior to them.
//!
//! Points that share all their bins are one *cell*, so a round of the iteration costs little more than a pass over them.

use std::collections::HashMap;
use std::ops::Range;

use faer::MatRef;

use super::Prior;
use crate::stats::{Cuts, sums};

/// The passes of proportional fitting in one iteration.
const SWEEPS: usize = 3;
/// No factor of a prior goes beyond this, or below its inverse.
const MOST_FACTOR: f64 = 1e3;

pub(super) struct Cloud {
    /// The points of each event.
    each: usize,
    /// The cell of each point.
    cells: Vec<u32>,
    /// Of each cell: its step in each of a prior's so many `functions`, and then its bin of each target.
    keys: Vec<u16>,
    /// Of each cell: whether it has no truth.
    are_fake: Vec<bool>,
    functions: usize,
    targets: usize,
    index: HashMap<Vec<u16>, u32>,
}

impl Cloud {
    pub fn new(prior: &Prior, each: usize) -> Self {
        let (functions, targets) = (prior.sizes().count(), prior.targets());
        Self {
            each,
            cells: Vec::new(),
            keys: Vec::new(),
            are_fake: Vec::new(),
            functions,
            targets,
            index: HashMap::new(),
        }
    }

    pub fn extend(&mut self, points: MatRef<f64>, prior: &Prior, histograms: &[Cuts]) {
        let mut key = Vec::new();
        for point in points.row_iter() {
            prior.locate(point, &mut key);
            key.extend(histograms.iter().zip(point.iter()).map(|(cuts, &value)| cuts.bin(value) as u16));
            let cell = self.index.get(&key).copied().unwrap_or_else(|| {
                self.keys.extend(&key);
                self.are_fake.push(point.iter().take(self.targets).all(|value| value.is_nan()));
                self.index.insert(key.clone(), self.index.len() as u32);
                self.index.len() as u32 - 1
            });
            self.cells.push(cell);
        }
    }

    /// Each cell's steps, and its bins.
    fn keys(&self) -> impl Iterator<Item = (&[u16], &[u16])> {
        self.keys.chunks_exact(self.functions + self.targets).map(|key| key.split_at(self.functions))
    }

    /// The weight in each cell, where an event's points share its weight equally.
    pub fn masses(&self, weights: &[f64]) -> Vec<f64> {
        let mut masses = vec![0.; self.index.len()];
        for (cells, weight) in self.cells.chunks_exact(self.each).zip(weights) {
            let share = weight / self.each as f64;
            cells.iter().for_each(|&cell| masses[cell as usize] += share);
        }
        masses
    }

    /// `masses`, each times the prior's weight of its cell.
    pub fn weighed(&self, mut masses: Vec<f64>, prior: &Prior) -> Vec<f64> {
        masses.iter_mut().zip(self.keys()).for_each(|(mass, (steps, _))| *mass *= prior.weight(steps));
        masses
    }

    /// Where each event is one point: `weights`, each times the prior's weight of that.
    pub fn reweighed(&self, weights: &[f64], prior: &Prior) -> Vec<f64> {
        let odds = self.weighed(vec![1.; self.index.len()], prior);
        self.cells.iter().zip(weights).map(|(&cell, weight)| weight * odds[cell as usize]).collect()
    }

    /// The weight in each cell, where an event's points share its weight by Bayes' rule.
    pub fn posterior(&self, weights: &[f64], prior: &Prior) -> Vec<f64> {
        let odds = self.weighed(vec![1.; self.index.len()], prior);
        let mut masses = vec![0.; odds.len()];
        for (cells, weight) in self.cells.chunks_exact(self.each).zip(weights) {
            let unit = weight / cells.iter().map(|&cell| odds[cell as usize]).sum::<f64>();
            cells.iter().for_each(|&cell| masses[cell as usize] += unit);
        }
        masses.iter().zip(odds).map(|(mass, odds)| mass * odds).collect()
    }

    /// The share of `masses` that has no truth.
    pub fn fake_share(&self, masses: &[f64]) -> f64 {
        let fakes = masses.iter().zip(&self.are_fake).filter(|(_, is_fake)| **is_fake);
        fakes.map(|(mass, _)| mass).sum::<f64>() / masses.iter().sum::<f64>()
    }

    /// `masses` with the same total, of which this `share` has no truth.
    pub fn with_fake_share(&self, masses: &[f64], share: f64) -> Vec<f64> {
        let own = self.fake_share(masses);
        let scales = if own > 0. && own < 1. { [(1. - share) / (1. - own), share / own] } else { [1.; 2] };
        masses
            .iter()
            .zip(&self.are_fake)
            .map(|(mass, &is_fake)| mass * scales[usize::from(is_fake)])
            .collect()
    }

    /// The histogram of one target.
    pub fn count(&self, masses: &[f64], target: usize, cuts: &Cuts) -> Vec<f64> {
        let bins = self.keys().map(|(_, bins)| usize::from(bins[target]));
        sums(cuts.bins() + 1, bins.zip(masses.iter().copied()))[..cuts.bins()].into()
    }

    /// The weight on each of a prior's steps, of the functions in `functions`.
    pub fn on_steps(&self, masses: &[f64], functions: Range<usize>, prior: &Prior) -> Vec<f64> {
        let cells = self.keys().zip(masses);
        let steps = cells.flat_map(|((steps, _), &mass)| {
            steps[functions.clone()].iter().map(move |&step| (step.into(), mass))
        });
        sums(prior.factors.len(), steps)
    }

    /// Changes some `functions` of the prior until these `masses`, weighed by it, have the shape of the `wanted` weight
    /// on their steps. Each step also gets one event of its weight in `units` on both sides, so that an empty one is
    /// not ruled out.
    pub fn fit(
        &self,
        masses: &[f64],
        [wanted, units]: [&[f64]; 2],
        functions: Range<usize>,
        prior: &mut Prior,
    ) {
        let (mut masses, sizes) = (self.weighed(masses.into(), prior), Vec::from_iter(prior.sizes()));
        let scale = wanted[..sizes[0]].iter().sum::<f64>() / masses.iter().sum::<f64>();
        // The coarse functions go first, so that the fine ones are matched last.
        for function in (0..SWEEPS).flat_map(|_| functions.clone().rev()) {
            let (found, start) = (
                self.on_steps(&masses, function..function + 1, prior),
                sizes[..function].iter().sum::<usize>(),
            );
            let mut changes = vec![1.; found.len()];
            for step in (start..).take(sizes[function]) {
                let factor = prior.factors[step] * (wanted[step].max(0.) + units[step])
                    / (found[step] * scale + units[step]);
                let factor = factor.clamp(MOST_FACTOR.recip(), MOST_FACTOR);
                changes[step] = factor / std::mem::replace(&mut prior.factors[step], factor);
            }
            masses
                .iter_mut()
                .zip(self.keys())
                .for_each(|(mass, (steps, _))| *mass *= changes[usize::from(steps[function])]);
        }
    }
}
