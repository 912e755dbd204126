//! The events of the data, or of the simulation, once each has its draws and those have their bins.

use faer::Mat;

use super::cloud::Cloud;
use super::reach::{ESTIMATED, Reach};
use super::{Draws, Given, Prior, UNSIMULATED, Unfolder, Way, is_empty};
use crate::matrix::{beside, take_rows};
use crate::run::random;
use crate::stats::{Cuts, mean};
use crate::{Result, Run};

/// An event gets as many draws as keep all of them below this, within these limits. Each iteration adds their noise.
const ALL_DRAWS: usize = 2 << 20;
const DRAWS: [usize; 2] = [ESTIMATED, 256];
/// The draws that are made at once.
const BATCH: usize = 1 << 18;

pub(super) struct Events {
    /// How many there will be.
    count: usize,
    each: usize,
    pub weights: Vec<f64>,
    pub draws: Cloud,
    /// It is empty unless the table has the targets.
    pub truth: Cloud,
    /// For each target, each event's estimate: what iterative Bayes takes as observed.
    pub estimates: Vec<Vec<f64>>,
    /// Whether each has draws.
    pub are_seen: Vec<bool>,
    /// How many have none because they are unlike the simulation, and the first one's reason.
    pub unsimulated: (usize, String),
}

impl Events {
    pub fn new(count: usize, grid: &Prior) -> Self {
        let each = (ALL_DRAWS / count.max(1)).clamp(DRAWS[0], DRAWS[1]);
        let (draws, truth, estimates) =
            (Cloud::new(grid, each), Cloud::new(grid, 1), vec![Vec::new(); grid.targets()]);
        Self {
            count,
            each,
            weights: Vec::new(),
            draws,
            truth,
            estimates,
            are_seen: Vec::new(),
            unsimulated: Default::default(),
        }
    }

    /// Takes in the next rows.
    pub fn add(
        &mut self,
        unfolder: &Unfolder,
        (given, truth, weights): (&Given, Option<&Mat<f64>>, &[f64]),
        (grid, cuts, reach): (&Prior, &[Cuts], &Reach),
        run: &Run,
    ) -> Result<()> {
        for rows in Vec::from_iter(0..weights.len()).chunks(BATCH / self.each) {
            let (first_row, given) = (self.weights.len(), given.take(rows));
            run.advance(first_row, self.count)?;
            let mut draws =
                unfolder.drawn(Way::Unfold, &given, Draws { first_row, ..Draws::of(self.each) }, run)?;
            self.are_seen.extend((0..rows.len()).map(|row| !is_empty(&draws, row * self.each)));
            for reason in given.reasons.iter().flatten().filter(|reason| reason.ends_with(UNSIMULATED)) {
                self.unsimulated.0 += 1;
                if self.unsimulated.0 == 1 {
                    self.unsimulated.1.clone_from(reason);
                }
            }
            for (j, estimates) in self.estimates.iter_mut().enumerate() {
                estimates
                    .extend(draws.col_as_slice_mut(j).chunks_mut(self.each).map(|own| reach.confine(j, own)));
            }
            if let Some(fakes) = &unfolder.fakes {
                let context = unfolder.columns(Way::Unfold).known.context(&given.codes)?;
                fakes.apply(&context, &mut draws, &mut run.indexed_rng(random::FAKES, first_row))?;
            }
            self.draws.extend(points(unfolder, draws, &given.codes).as_ref(), grid, cuts);
            if let Some(truth) = truth {
                self.truth.extend(
                    points(unfolder, take_rows(truth, rows), &given.codes).as_ref(),
                    grid,
                    cuts,
                );
            }
            self.weights.extend(rows.iter().map(|&row| weights[row]));
        }
        Ok(())
    }

    /// `weights`, with zero for each event that has no draws.
    pub fn of_seen(&self, weights: &[f64]) -> Vec<f64> {
        weights
            .iter()
            .zip(&self.are_seen)
            .map(|(&weight, &is_seen)| if is_seen { weight } else { 0. })
            .collect()
    }

    /// The size of a typical event's weight on each step of the `grid`. In a falling spectrum those differ widely.
    pub fn units(&self, grid: &Prior) -> Vec<f64> {
        let sizes: Vec<_> = self.weights.iter().map(|weight| weight.abs()).collect();
        let [totals, counts] = [&sizes, &vec![1.; sizes.len()]].map(|weights| {
            self.draws.on_steps(&self.draws.masses(&self.of_seen(weights)), 0..grid.sizes().count(), grid)
        });
        let usual = mean(&sizes);
        totals
            .iter()
            .zip(counts)
            .map(|(&total, count)| if total > 0. { total / count } else { usual })
            .collect()
    }
}

/// Equally many values of the targets for each row of `codes`, as the user sees them, beside its known factors.
pub(super) fn points(unfolder: &Unfolder, targets: Mat<f64>, codes: &Mat<f64>) -> Mat<f64> {
    let ((_, known), each) = (unfolder.places(Way::Unfold), targets.nrows() / codes.nrows());
    let known = Mat::from_fn(targets.nrows(), known.len(), |row, j| codes[(row / each, known[j])]);
    beside(unfolder.columns(Way::Unfold).in_user_units(targets).as_ref(), known.as_ref())
}
