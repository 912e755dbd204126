//! How far a draw may lie from its event's estimate.
//!
//! A flow has stray draws that no detector would explain. In a steeply falling spectrum, one of a heavy event outweighs
//! all of a light bin. So spectra take no draw further out than the simulation ever shows a truth.

use faer::Mat;

use super::{Draws, Given, Unfolder, Way};
use crate::stats::sorted;
use crate::{Result, Run};

/// An estimate is the mean of so many draws.
pub(super) const ESTIMATED: usize = 16;
/// The simulated events that the reach is taken from.
const EVENTS: usize = 20_000;

/// For each target: its simulated values, rising, and the most places among those between a truth and its estimate. A
/// category has no order, and so none.
pub(super) struct Reach(Vec<Option<(Vec<f64>, usize)>>);

/// The mean of an event's first few draws of one target. It is NaN where most of those are gaps.
fn estimate(draws: &[f64]) -> f64 {
    let values = || draws[..ESTIMATED].iter().filter(|draw| !draw.is_nan());
    let count = values().count();
    if 2 * count > ESTIMATED { values().sum::<f64>() / count as f64 } else { f64::NAN }
}

/// The estimate of a category, for which a gap is one more level.
fn commonest(draws: &[f64]) -> f64 {
    let count = |level: &&f64| draws[..ESTIMATED].iter().filter(|draw| draw.total_cmp(level).is_eq()).count();
    draws[..ESTIMATED].iter().max_by_key(count).copied().unwrap_or(f64::NAN)
}

fn place(values: &[f64], value: f64) -> usize {
    values.partition_point(|&own| own < value)
}

impl Reach {
    /// Takes simulated events in random order.
    pub fn new(unfolder: &Unfolder, given: &Given, truth: &Mat<f64>, run: &Run) -> Result<Self> {
        let rows = Vec::from_iter(0..truth.nrows().min(EVENTS));
        let draws = unfolder.drawn(Way::Unfold, &given.take(&rows), Draws::of(ESTIMATED), run)?;
        let targets = unfolder.columns(Way::Unfold).levels().into_iter().enumerate().map(|(j, levels)| {
            let truth = &truth.col_as_slice(j)[..rows.len()];
            let values = sorted(truth.iter().copied().filter(|value| !value.is_nan()));
            let pairs = draws.col_as_slice(j).chunks(ESTIMATED).map(estimate).zip(truth);
            let apart = pairs
                .filter(|(estimate, truth)| !(estimate + *truth).is_nan())
                .map(|(estimate, &truth)| place(&values, estimate).abs_diff(place(&values, truth)));
            let most = apart.max().unwrap_or(values.len());
            levels.is_none().then_some((values, most))
        });
        Ok(Self(targets.collect()))
    }

    /// Moves an event's stray `draws` of one target in. Gives its estimate.
    pub fn confine(&self, target: usize, draws: &mut [f64]) -> f64 {
        let Some((values, most)) = &self.0[target] else { return commonest(draws) };
        let estimate = estimate(draws);
        if !estimate.is_nan() {
            let middle = place(values, estimate);
            let low = middle.checked_sub(most + 1).map_or(f64::NEG_INFINITY, |place| values[place]);
            let high = values.get(middle + most + 1).copied().unwrap_or(f64::INFINITY);
            draws.iter_mut().for_each(|draw| *draw = draw.clamp(low, high));
        }
        estimate
    }
}
