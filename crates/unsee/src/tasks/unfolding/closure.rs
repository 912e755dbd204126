//! The closure tests, on simulated rows that the unfolder has not seen.

use faer::Mat;
use rand::RngExt;

use super::spectra::Analysis;
use super::{Closure, Draws, Given, Match, Prior, Ranks, SpectraSettings, Unfolder, Way, is_empty};
use crate::coordinates::Warp;
use crate::matrix::{beside, take_rows};
use crate::run::random;
use crate::stats::{Cuts, effective_rows, quantile, range, shares, sorted, sums, triangular, two_sample_auc};
use crate::tasks::intake::Prepared;
use crate::{Result, Run};

/// The truth is ranked among this many draws, in at most this many rows.
const RANK_DRAWS: usize = 49;
const RANK_ROWS: usize = 20_000;
const RANK_BINS: usize = 10;
const REPLICAS: usize = 60;

/// The held-out rows of each [`Way`].
struct Trial<'a> {
    unfolder: &'a Unfolder,
    given: [Given; 2],
    wanted: [Mat<f64>; 2],
    weights: Vec<f64>,
    run: &'a Run,
}

/// Takes rows in random order.
pub(super) fn test(unfolder: &Unfolder, ways: &[Prepared; 2], rows: &[usize], run: &Run) -> Result<Closure> {
    let trial = Trial {
        unfolder,
        given: [Way::Unfold, Way::Fold]
            .map(|way| unfolder.checked(way, ways[way as usize].codes_without_gaps(rows))),
        wanted: ways.each_ref().map(|way| take_rows(&way.rows.features, rows)),
        weights: rows.iter().map(|&row| ways[0].rows.weight(row)).collect(),
        run,
    };
    let mut closure = Closure { rows: rows.len(), ..Closure::default() };
    if unfolder.reference.is_none() {
        closure.unfolded =
            trial.matches(Way::Unfold, &trial.draw(Way::Unfold, Draws::of(1))?, &trial.weights);
        closure.refolded = trial.refold(None, &trial.weights)?;
        return Ok(closure);
    }
    let settings = SpectraSettings { replicas: REPLICAS, ..SpectraSettings::default() };
    let (mut analysis, bent) = (Analysis::new(unfolder, rows.len(), &settings, run)?, trial.bent());
    analysis.add(&trial.given[0], Some(&trial.wanted[0]), &trial.weights, run)?;
    let independent = analysis.finish(run)?;
    analysis.reweigh(&bent);
    let reweighted = analysis.finish(run)?;
    closure.refolded = trial.refold(Some(&reweighted.prior), &bent)?;
    Ok(Closure {
        independent: Some(independent),
        reweighted: Some(reweighted),
        ranks: trial.ranks()?,
        folded_auc: trial.folded_auc()?,
        ..closure
    })
}

impl Trial<'_> {
    fn draw(&self, way: Way, draws: Draws) -> Result<Mat<f64>> {
        self.unfolder.drawn(way, &self.given[way as usize], draws, self.run)
    }

    /// The weights, with a slope and a bump in the normal score of every target.
    fn bent(&self) -> Vec<f64> {
        let (truth, mut weights) = (&self.wanted[0], self.weights.clone());
        for values in (0..truth.ncols()).map(|j| truth.col_as_slice(j)) {
            let warp = Warp::normalising(values);
            for (weight, &value) in weights.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
                let score = warp.forward(value).0.clamp(-3., 3.);
                let bend = 0.3 * score + 0.6 * (-((score - 0.5) / 0.5).powi(2) / 2.).exp();
                *weight *= (bend / (truth.ncols() as f64).sqrt()).exp();
            }
        }
        // The fakes keep their share of what is observed.
        let pairs = || (0..weights.len()).filter(|&row| self.wanted.iter().all(|side| !is_empty(side, row)));
        let growth =
            pairs().map(|row| weights[row]).sum::<f64>() / pairs().map(|row| self.weights[row]).sum::<f64>();
        (0..weights.len()).filter(|&row| is_empty(truth, row)).for_each(|row| weights[row] *= growth);
        weights
    }

    /// One draw of each row, against what the rows hold.
    fn matches(&self, way: Way, drawn: &Mat<f64>, weights: &[f64]) -> Vec<Match> {
        let columns = self.unfolder.columns(way);
        let both = [drawn, &self.wanted[way as usize]].map(|values| columns.in_user_units(values.clone()));
        let matches = columns.features().enumerate().map(|(j, name)| {
            let rows: Vec<_> =
                (0..weights.len()).filter(|&row| both.iter().all(|own| !own[(row, j)].is_nan())).collect();
            let cuts = Cuts::even(both[1].col_as_slice(j), (rows.len() / 50).clamp(2, 20));
            let [drawn, held] =
                both.each_ref().map(|own| cuts.count(rows.iter().map(|&row| (own[(row, j)], weights[row]))));
            let count = effective_rows(&Vec::from_iter(rows.iter().map(|&row| weights[row])));
            let noise = 500. * (cuts.bins() - 1) as f64 / count;
            Match { name: name.to_owned(), triangular: triangular(&drawn, &held), noise, cuts, drawn, held }
        });
        matches.collect()
    }

    /// Unfolds each row and folds that again.
    fn refold(&self, prior: Option<&Prior>, weights: &[f64]) -> Result<Vec<Match>> {
        let (truth, mut codes) =
            (self.draw(Way::Unfold, Draws { prior, ..Draws::of(1) })?, self.given[1].codes.clone());
        for (j, name) in self.unfolder.columns(Way::Unfold).features().enumerate() {
            codes.col_mut(self.unfolder.columns(Way::Fold).known.find(name)?).copy_from(truth.col(j));
        }
        let given = self.unfolder.checked(Way::Fold, codes);
        Ok(self.matches(Way::Fold, &self.unfolder.drawn(Way::Fold, &given, Draws::of(1), self.run)?, weights))
    }

    /// Ties are broken at random, so that a right posterior has uniform ranks in any column.
    fn ranks(&self) -> Result<Vec<Ranks>> {
        let (rows, rng) =
            (Vec::from_iter(0..self.weights.len().min(RANK_ROWS)), &mut self.run.rng(random::RANKS));
        let draws =
            self.unfolder.drawn(Way::Unfold, &self.given[0].take(&rows), Draws::of(RANK_DRAWS), self.run)?;
        let ranks = self.unfolder.columns(Way::Unfold).features().enumerate().map(|(j, name)| {
            let events = draws
                .col_as_slice(j)
                .chunks(RANK_DRAWS)
                .zip(self.wanted[0].col_as_slice(j))
                .zip(&self.weights);
            let ranks = events.filter_map(|((draws, truth), &weight)| {
                let count = draws.iter().filter(|draw| !(*draw + truth).is_nan()).count();
                let below = draws.iter().filter(|&draw| draw < truth).count() as f64;
                let tied = draws.iter().filter(|&draw| draw == truth).count() as f64;
                (count > 0)
                    .then(|| ((below + rng.random::<f64>() * (tied + 1.)) / (count + 1) as f64, weight))
            });
            let ranks: Vec<_> = ranks.collect();
            let counts = |bins: usize, bin: &dyn Fn(f64) -> usize| {
                shares(&sums(bins, ranks.iter().map(|&(rank, weight)| (bin(rank), weight))))
            };
            let within = |level: f64| counts(2, &|rank| usize::from((rank - 0.5).abs() > level / 2.))[0];
            Ranks {
                name: name.to_owned(),
                shares: counts(RANK_BINS, &|rank| ((rank * RANK_BINS as f64) as usize).min(RANK_BINS - 1)),
                within_68: within(0.68),
                within_95: within(0.95),
                effective_rows: effective_rows(&Vec::from_iter(ranks.iter().map(|&(_, weight)| weight))),
            }
        });
        Ok(ranks.collect())
    }

    /// The classifier sees the truth too. No event is in both samples, or twice in one, since it would learn that.
    fn folded_auc(&self) -> Result<Option<f64>> {
        let sides = [&self.wanted[1], &self.draw(Way::Fold, Draws::of(1))?, &self.wanted[0]];
        let samples = [0, 1].map(|own| beside(sides[own].as_ref(), sides[2].as_ref()));
        let (rng, heavy) =
            (&mut self.run.rng(random::EVENTS), quantile(&sorted(self.weights.iter().copied()), 0.99));
        let is_pair = |row: usize| !sides.iter().any(|side| is_empty(side, row));
        let rows: Vec<_> = (0..self.weights.len())
            .filter(|&row| is_pair(row) && rng.random::<f64>() * heavy < self.weights[row])
            .collect();
        let halves: [_; 2] = rows.split_at(rows.len() / 2).into();
        // A gap lies below all values.
        let lows = (0..samples[0].ncols())
            .map(|j| range(samples[0].col_as_slice(j)).map_or(0., |[low, high]| low - (high - low) / 4.));
        let [held, folded] = [0, 1].map(|own| {
            let filled = |(j, low): (usize, f64)| {
                halves[own].iter().map(|&row| samples[own][(row, j)].max(low)).collect()
            };
            lows.clone().enumerate().map(filled).collect::<Vec<_>>()
        });
        (rows.len() >= 400).then(|| two_sample_auc(&held, &folded, &self.run.silent())).transpose()
    }
}
