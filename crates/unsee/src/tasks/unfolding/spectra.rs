//! Unfolding whole spectra: shedding the simulation's prior, and the bootstrap.

use arrow::array::RecordBatch;
use faer::Mat;
use rand::RngExt;
use rand_distr::Exp1;
use rayon::prelude::*;

use super::events::{Events, points};
use super::reach::Reach;
use super::reference::Reference;
use super::spectrum::Counts;
use super::{Given, Prior, Spectra, Unfolder, Way};
use crate::columns::{Columns, alike, find, signed_weights};
use crate::error::fail;
use crate::run::random;
use crate::stats::{Cuts, iterative_bayes, sums};
use crate::tasks::Input;
use crate::{Result, Run};

const MOST_BINS: usize = 200;
/// The share of the data that spectra may lack.
const MOST_UNSIMULATED: f64 = 0.01;

/// How to unfold spectra.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpectraSettings {
    /// As in iterative Bayes: 1 keeps the simulation's prior. More have less bias, and more noise.
    pub iterations: usize,
    /// How many bins a target has, with equally many simulated rows. By default 20, or fewer for few rows.
    pub bins: Option<usize>,
    /// The edges of some targets' bins, instead. What lies beyond them has a bin on each side.
    pub edges: Vec<(String, Vec<f64>)>,
    /// How many bootstrap replicas the covariance comes from. With none, it is NaN.
    pub replicas: usize,
    /// The column that says how much each row counts. It may be negative, to subtract a background. By default it is
    /// the simulation's, if the table has that.
    pub weight: Option<String>,
}

impl Default for SpectraSettings {
    fn default() -> Self {
        Self { iterations: 4, bins: None, edges: Vec::new(), replicas: 200, weight: None }
    }
}

impl SpectraSettings {
    fn cuts(&self, columns: &Columns, truth: &Mat<f64>, rows: usize) -> Result<Vec<Cuts>> {
        let names = Vec::from_iter(columns.features());
        let bins = self.bins.unwrap_or((rows.min(truth.nrows()) / 50).clamp(2, 20));
        if !(1..=1000).contains(&self.iterations)
            || !(2..=MOST_BINS).contains(&bins)
            || self.replicas > 10_000
        {
            fail!(Setting, "give 1 to 1000 iterations, 2 to {MOST_BINS} bins, and at most 10000 replicas");
        }
        let usual = |(j, levels): (usize, Option<usize>)| {
            levels.map_or_else(|| Cuts::even(truth.col_as_slice(j), bins), Cuts::of_levels)
        };
        let mut cuts: Vec<_> = columns.levels().into_iter().enumerate().map(usual).collect();
        for (name, edges) in &self.edges {
            let Some(target) = names.iter().position(|own| alike(own, name)) else {
                fail!(Setting, "'{name}' is not a target of this model; choose from {}", names.join(", "));
            };
            if !(1..=MOST_BINS).contains(&edges.len())
                || !edges.is_sorted_by(|a, b| a < b)
                || !edges.iter().all(|edge| edge.is_finite())
            {
                fail!(Setting, "the edges of '{name}' must be 1 to {MOST_BINS} rising, finite numbers");
            }
            if columns.levels_of(target).is_some() {
                fail!(Setting, "'{name}' is a category, with a bin for each level; give it no edges");
            }
            cuts[target] = Cuts(edges.clone());
        }
        Ok(cuts)
    }
}

impl Unfolder {
    /// The histogram of each target in a whole table, under a prior that is iterated to the table's own, beside that
    /// of iterative Bayesian unfolding. If the table has the targets too, both are compared with them.
    pub fn spectra(&self, table: &RecordBatch, settings: &SpectraSettings, run: &Run) -> Result<Spectra> {
        let mut analysis = Analysis::new(self, table.num_rows(), settings, run)?;
        analysis.read(table, run)?;
        analysis.finish(run)
    }

    /// As [`spectra`](Self::spectra), of a file.
    pub fn spectra_of_file(&self, input: &Input, settings: &SpectraSettings, run: &Run) -> Result<Spectra> {
        let mut analysis = Analysis::new(self, input.rows(), settings, run)?;
        let is_weight =
            |name: &str| settings.weight.iter().chain(&self.weight).any(|weight| alike(weight, name));
        let wanted = self.columns(Way::Unfold).wanted();
        let batches = input.batches(0..input.rows(), |name| wanted(name) || is_weight(name))?;
        for batch in std::iter::once(Ok((0, input.header()?))).chain(batches) {
            let (first, batch) = batch?;
            let read = analysis.read(&batch, run);
            read.map_err(|error| error.renumbered(|row| first + row).in_file(input.path()))?;
        }
        analysis.finish(run).map_err(|error| error.in_file(input.path()))
    }
}

pub(super) struct Analysis<'a> {
    unfolder: &'a Unfolder,
    settings: &'a SpectraSettings,
    flat: Prior,
    cuts: Vec<Cuts>,
    reach: Reach,
    /// The data's, and the simulation's.
    events: [Events; 2],
    /// For each target, the bin of each simulated event's truth.
    true_bins: Vec<Vec<u16>>,
    has_truth: bool,
}

/// For one target: how many bins its estimates have, with one for none, and the bin of each event of both kinds.
type Observed = (usize, [Vec<u16>; 2]);

fn bins_of(values: &[f64], cuts: &Cuts) -> Vec<u16> {
    values.iter().map(|&value| cuts.bin(value) as u16).collect()
}

impl<'a> Analysis<'a> {
    /// For data of so many `rows`.
    pub fn new(
        unfolder: &'a Unfolder,
        rows: usize,
        settings: &'a SpectraSettings,
        run: &Run,
    ) -> Result<Self> {
        let Some(Reference { truth, observed, weights }) = &unfolder.reference else {
            fail!(
                Model,
                "an unfolder of unpaired tables knows no response to unfold spectra with; fit it to pairs"
            );
        };
        let (columns, truth) = (unfolder.columns(Way::Unfold), truth.matrix().to_owned());
        let given = unfolder.checked(Way::Unfold, observed.matrix().to_owned());
        let shown = points(unfolder, truth.clone(), &given.codes);
        let (cuts, flat) = (settings.cuts(columns, &shown, rows)?, Prior::flat(&shown, truth.ncols(), rows));
        let reach = Reach::new(unfolder, &given, &truth, &run.stage(random::DRAW_LIMITS, "reach"))?;
        let mut events = [rows, truth.nrows()].map(|count| Events::new(count, &flat));
        events[1].add(
            unfolder,
            (&given, Some(&truth), &weights.values),
            (&flat, &cuts, &reach),
            &run.stage(random::SIMULATION, "simulation"),
        )?;
        let true_bins =
            cuts.iter().enumerate().map(|(j, cuts)| bins_of(shown.col_as_slice(j), cuts)).collect();
        Ok(Self { unfolder, settings, flat, cuts, reach, events, true_bins, has_truth: true })
    }

    fn read(&mut self, table: &RecordBatch, run: &Run) -> Result<()> {
        let columns = self.unfolder.columns(Way::Unfold);
        let usual = self.unfolder.weight.as_ref().filter(|name| find(table, name).is_ok());
        let weights =
            self.settings.weight.as_ref().or(usual).map(|name| signed_weights(table, name)).transpose()?;
        let has_truth = columns.features().all(|name| find(table, name).is_ok());
        let truth = has_truth.then(|| columns.read(table)).transpose()?.map(|rows| rows.features);
        let weights = weights.unwrap_or_else(|| vec![1.; table.num_rows()]);
        self.add(&self.unfolder.given(Way::Unfold, table)?, truth.as_ref(), &weights, run)
    }

    /// Takes in the next rows of the data.
    pub fn add(&mut self, given: &Given, truth: Option<&Mat<f64>>, weights: &[f64], run: &Run) -> Result<()> {
        self.has_truth &= truth.is_some();
        self.events[0].add(
            self.unfolder,
            (given, truth, weights),
            (&self.flat, &self.cuts, &self.reach),
            &run.stage(random::SPECTRA, "spectra"),
        )
    }

    /// Gives the data's rows other weights.
    pub fn reweigh(&mut self, weights: &[f64]) {
        self.events[0].weights.copy_from_slice(weights);
    }

    pub fn finish(&self, run: &Run) -> Result<Spectra> {
        let ([data, simulation], run) = (&self.events, &run.stage(random::BOOTSTRAP, "bootstrap"));
        let (unfolded, units) = (data.are_seen.iter().filter(|is| **is).count(), data.units(&self.flat));
        if data.of_seen(&data.weights).iter().sum::<f64>() <= 0. {
            fail!(
                Table,
                "spectra need rows that can be unfolded, with weights that add up to more than zero"
            );
        }
        self.check_unsimulated(run)?;
        let observed = self.cuts.iter().enumerate().map(|(j, cuts)| {
            let is_category = self.unfolder.columns(Way::Unfold).levels_of(j).is_some();
            let finer = if is_category {
                cuts.clone()
            } else {
                Cuts::even(&simulation.estimates[j], 2 * cuts.bins())
            };
            (finer.bins() + 1, self.events.each_ref().map(|events| bins_of(&events.estimates[j], &finer)))
        });
        let (observed, weights) =
            (Vec::from_iter(observed), self.events.each_ref().map(|events| events.weights.clone()));
        let (counts, prior) = self.count(&weights, &observed, &units);
        // Exponential weights have the mean and the variance of Poisson counts, and leave no bin empty.
        let replicas = (0..self.settings.replicas).into_par_iter().map(|replica| {
            let rng = &mut run.indexed_rng(random::REPLICA, replica);
            let mut weights = weights.clone();
            weights.iter_mut().flatten().for_each(|weight| *weight *= rng.sample::<f64, _>(Exp1));
            run.advance(replica, self.settings.replicas)?;
            Ok(self.count(&weights, &observed, &units).0)
        });
        let (replicas, columns) = (replicas.collect::<Result<Vec<_>>>()?, self.unfolder.columns(Way::Unfold));
        let spectra = Spectra::of_counts((columns, &self.cuts), &counts, &replicas);
        Ok(Spectra {
            rows: unfolded,
            left_out: data.weights.len() - unfolded,
            iterations: self.settings.iterations,
            targets: spectra,
            prior,
        })
    }

    /// Rows that are unlike the simulation are in no bin. As many as the simulation has itself count as misses.
    fn check_unsimulated(&self, run: &Run) -> Result<()> {
        let [found, usual] =
            self.events.each_ref().map(|own| own.unsimulated.0 as f64 / own.weights.len() as f64);
        let (count, reason) = &self.events[0].unsimulated;
        if found - usual > MOST_UNSIMULATED && *count > 10 {
            fail!(
                Table,
                "the spectra would lack {count} rows (in the first, {reason}); simulate such rows too, or take them out"
            );
        }
        if *count > 0 && usual == 0. {
            run.note(&format!("warning: the spectra lack {count} of the rows (in the first, {reason})"));
        }
        Ok(())
    }

    /// The histograms of each target, given the weights of the data's events and of the simulation's.
    fn count(&self, weights: &[Vec<f64>; 2], observed: &[Observed], units: &[f64]) -> (Vec<Counts>, Prior) {
        let ([data, simulation], mut prior) = (&self.events, self.flat.clone());
        let (seen, seen_in_simulation) = (data.of_seen(&weights[0]), simulation.of_seen(&weights[1]));
        // The flow's own draws stand for the simulation, so that iterating does not magnify the flow's errors.
        let (drawn, mut found) = (simulation.draws.masses(&seen_in_simulation), data.draws.masses(&seen));
        let all = 0..prior.sizes().count();
        let fit = |found: &[f64], functions, prior: &mut Prior| {
            let wanted = data.draws.on_steps(found, all.clone(), prior);
            simulation.draws.fit(&drawn, [&wanted, units], functions, prior);
        };
        // Both methods start from a simulation that has the data's known factors.
        fit(&found, prior.of_known(), &mut prior);
        let matched = simulation.truth.reweighed(&weights[1], &prior);
        // The data cannot tell fakes from a truth that looks like them, so those keep their simulated share.
        let fakes = simulation.draws.fake_share(&simulation.draws.weighed(drawn.clone(), &prior));
        for _ in 1..self.settings.iterations {
            fit(&data.draws.with_fake_share(&found, fakes), all.clone(), &mut prior);
            found = data.draws.posterior(&seen, &prior);
        }
        let drawn = simulation.draws.weighed(drawn, &prior);
        let expected = simulation.truth.reweighed(&weights[1], &prior);
        let scaled = |weights: &[f64], total: f64| {
            let scale = total / simulation.of_seen(weights).iter().sum::<f64>();
            simulation.truth.masses(&Vec::from_iter(weights.iter().map(|weight| weight * scale)))
        };
        // Of the events that are seen, the truth and the draws weigh the same but for noise.
        let (expected, simulated) =
            (scaled(&expected, drawn.iter().sum()), scaled(&matched, seen.iter().sum()));
        let truth = self.has_truth.then(|| data.truth.masses(&weights[0]));
        let counts = self.cuts.iter().enumerate().map(|(j, cuts)| {
            // What the same steps make of the simulation corrects for misses and the flow's errors.
            let (expected, drawn) =
                (simulation.truth.count(&expected, j, cuts), simulation.draws.count(&drawn, j, cuts));
            let correction =
                |bin: usize| if expected[bin].min(drawn[bin]) > 0. { expected[bin] / drawn[bin] } else { 1. };
            let unfolded = data.draws.count(&found, j, cuts).into_iter().enumerate();
            Counts {
                simulation: simulation.truth.count(&simulated, j, cuts),
                unfolded: unfolded.map(|(bin, count)| count * correction(bin)).collect(),
                bayes: self.bayes(j, [&weights[0], &matched], &observed[j]),
                truth: truth.as_ref().map(|masses| data.truth.count(masses, j, cuts)),
            }
        });
        (counts.collect(), prior)
    }

    fn bayes(&self, target: usize, weights: [&[f64]; 2], (bins, of_events): &Observed) -> Vec<f64> {
        let [observed, simulated] = [0, 1].map(|kind| {
            of_events[kind].iter().map(|&bin| usize::from(bin)).zip(weights[kind].iter().copied())
        });
        let mut response = Mat::zeros(*bins, self.cuts[target].bins() + 1);
        simulated
            .zip(&self.true_bins[target])
            .for_each(|((bin, weight), &truth)| response[(bin, truth.into())] += weight);
        iterative_bayes(&response, &sums(*bins, observed), self.settings.iterations)
    }
}
