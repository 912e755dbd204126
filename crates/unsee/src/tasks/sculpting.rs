//! What a cut on a score does to the spectrum of a known factor, beside what chance does.

use faer::Mat;
use rand::seq::{SliceRandom, index};
use rayon::prelude::*;
use serde::Serialize;

use super::TextTable;
use crate::Run;
use crate::columns::{FactorKind, Known};
use crate::run::random;
use crate::stats::{Cuts, figure, jensen_shannon, quantile, sorted, sums};

const EFFICIENCIES: [f64; 3] = [0.1, 0.01, 0.001];
const BINS: usize = 20;
const RANDOM_CUTS: usize = 100;
/// The most bins that a bump spans.
const BUMP_BINS: usize = 4;

/// The spectra of the known factors after cuts on a p-value.
#[derive(Clone, Debug, Serialize)]
pub struct Sculpting {
    /// The rows of background.
    pub rows: usize,
    /// One for each known factor.
    pub factors: Vec<FactorSpectra>,
}

/// One factor's spectrum.
#[derive(Clone, Debug, Serialize)]
pub struct FactorSpectra {
    /// The factor.
    pub name: String,
    /// Its equally filled bins, or one for each level.
    pub cuts: Cuts,
    /// A category's levels.
    pub levels: Option<Vec<String>>,
    /// The weight in each bin, before any cut.
    pub all: Vec<f64>,
    /// After each cut that any row passes.
    pub selections: Vec<Selection>,
}

/// A factor's spectrum after one cut.
#[derive(Clone, Debug, Serialize)]
pub struct Selection {
    /// The highest p-value that passes.
    pub efficiency: f64,
    /// How many rows do.
    pub rows: usize,
    /// Their weight in each bin.
    pub passing: Vec<f64>,
    /// That of as many rows with the strangest scores.
    pub passing_by_score: Vec<f64>,
    /// One over the Jensen-Shannon divergence in nats, between the rows that pass and the others.
    pub inverse_jsd: f64,
    /// The same, by the score.
    pub inverse_jsd_by_score: f64,
    /// Its median over 100 cuts that take as many rows at random.
    pub inverse_jsd_at_random: f64,
    /// The largest excess in up to four neighbouring bins, in standard deviations.
    pub bump: f64,
    /// The share of the random cuts that make one as large, counting this cut too.
    pub bump_p_value: f64,
}

pub(super) struct Scored {
    pub score: f64,
    pub p_value: f64,
    pub weight: f64,
}

/// The rows in the bins of one factor.
struct Binned<'a> {
    rows: &'a [Scored],
    bins: Vec<usize>,
    all: Vec<f64>,
    squares: Vec<f64>,
}

impl<'a> Binned<'a> {
    fn new(rows: &'a [Scored], cuts: &Cuts, values: &[f64]) -> Self {
        let [all, squares] = [1, 2].map(|power| {
            cuts.count(values.iter().zip(rows).map(|(&value, row)| (value, row.weight.powi(power))))
        });
        Self { rows, bins: values.iter().map(|&value| cuts.bin(value)).collect(), all, squares }
    }

    fn count(&self, chosen: &[usize]) -> Vec<f64> {
        sums(self.all.len() + 1, chosen.iter().map(|&row| (self.bins[row], self.rows[row].weight)))
            [..self.all.len()]
            .into()
    }

    fn inverse_jsd(&self, passing: &[f64]) -> f64 {
        jensen_shannon(
            passing,
            &Vec::from_iter(self.all.iter().zip(passing).map(|(all, passing)| all - passing)),
        )
        .recip()
    }

    fn bump(&self, passing: &[f64]) -> f64 {
        let share = passing.iter().sum::<f64>() / self.all.iter().sum::<f64>();
        let windows = (0..passing.len())
            .flat_map(|first| (first + 1..=passing.len().min(first + BUMP_BINS)).map(move |end| first..end));
        let excesses = windows.map(|window| {
            let [passing, all, squares] =
                [passing, &self.all, &self.squares].map(|own| own[window.clone()].iter().sum::<f64>());
            (passing - share * all) / (share * (1. - share) * squares).sqrt()
        });
        excesses.fold(0., f64::max)
    }

    fn select(&self, efficiency: f64, by_score: &[usize], run: &Run) -> Option<Selection> {
        let chosen: Vec<_> =
            (0..self.rows.len()).filter(|&row| self.rows[row].p_value <= efficiency).collect();
        if chosen.is_empty() {
            return None;
        }
        let (passing, passing_by_score) = (self.count(&chosen), self.count(&by_score[..chosen.len()]));
        let at_random = (0..RANDOM_CUTS).into_par_iter().map(|cut| {
            let rng = &mut run.rng(&random::format_random_cut_key(cut, efficiency));
            let passing = self.count(&index::sample(rng, self.rows.len(), chosen.len()).into_vec());
            (self.inverse_jsd(&passing), self.bump(&passing))
        });
        let ((inverse_jsds, bumps), bump): ((Vec<_>, Vec<_>), _) = (at_random.unzip(), self.bump(&passing));
        Some(Selection {
            efficiency,
            rows: chosen.len(),
            inverse_jsd: self.inverse_jsd(&passing),
            inverse_jsd_by_score: self.inverse_jsd(&passing_by_score),
            inverse_jsd_at_random: quantile(&sorted(inverse_jsds), 0.5),
            bump,
            bump_p_value: (1 + bumps.iter().filter(|&&other| other >= bump).count()) as f64
                / (1 + RANDOM_CUTS) as f64,
            passing,
            passing_by_score,
        })
    }
}

impl Sculpting {
    pub(super) fn new(known: &Known, codes: &Mat<f64>, rows: &[Scored], run: &Run) -> Self {
        let mut by_score = Vec::from_iter(0..rows.len());
        // Ties must not follow the file's order, which may be that of a factor.
        by_score.shuffle(&mut run.rng(random::TIES));
        by_score.sort_by(|&a, &b| rows[b].score.total_cmp(&rows[a].score));
        let factors = known.factors.iter().zip(codes.col_iter()).map(|(factor, codes)| {
            let values: Vec<_> = codes.iter().map(|&code| factor.value(code)).collect();
            let (cuts, levels) = match &factor.kind {
                FactorKind::Category(levels) => (Cuts::of_levels(levels.0.len()), Some(levels.0.clone())),
                FactorKind::Continuous { .. } => (Cuts::even(&values, BINS), None),
            };
            let binned = Binned::new(rows, &cuts, &values);
            let selections = EFFICIENCIES
                .iter()
                .filter_map(|&efficiency| binned.select(efficiency, &by_score, run))
                .collect();
            FactorSpectra { name: factor.name.clone(), cuts, levels, all: binned.all, selections }
        });
        Self { rows: rows.len(), factors: factors.collect() }
    }

    /// The figures of each cut.
    pub fn table(&self) -> TextTable {
        let lines = self.factors.iter().flat_map(|factor| {
            factor.selections.iter().map(|own| {
                let mut cells =
                    vec![factor.name.clone(), format!("{}%", 100. * own.efficiency), own.rows.to_string()];
                cells.extend(
                    [own.inverse_jsd_by_score, own.inverse_jsd, own.inverse_jsd_at_random].map(figure),
                );
                cells.push(format!("{:.1}σ ({:.2})", own.bump, own.bump_p_value));
                cells
            })
        });
        let caption = format!(
            "What a cut does to each factor's spectrum in {} rows. A higher 1/JSD is flatter, and a random cut is as flat as chance allows.",
            self.rows
        );
        let header = [
            "factor",
            "cut",
            "rows",
            "1/JSD by score",
            "by p-value",
            "at random",
            "largest bump (its chance)",
        ];
        TextTable::new(caption, &header, lines)
    }
}
