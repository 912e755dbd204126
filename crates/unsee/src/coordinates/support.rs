//! The values that a column can take.

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::fail;
use crate::stats::{figure, quantile, range, sorted_sample};

/// A column with at most this many values has no continuous part.
const FEW_VALUES: usize = 10;
/// The most atoms beside a continuous part.
const MOST_ATOMS: usize = 4;

/// With spikes in more columns than this a table is sparse, as pixels are, and they count as plain numbers:
/// filling that many holes in every row would cost more than the flow.
const MOST_SPIKED: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Support {
    /// Values that have a probability of their own, rising: a category's codes, all values of a column
    /// with few, or spikes such as the exact zeros of a mass.
    pub atoms: Vec<f64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Kind {
    Category,
    FewValues,
    Continuous {
        /// The number of decimals that every value is rounded to, if that is coarse. Such a value stands
        /// for the interval around it, which bounds the likelihood.
        decimals: Option<i32>,
        /// Samples and edits stay within these. The density keeps its tails beyond them.
        bounds: [f64; 2],
    },
}

impl Support {
    /// The support of each column. `levels` says which are categories, and NaN is a gap.
    pub fn of_columns(x: &Mat<f64>, levels: &[Option<usize>]) -> Result<Vec<Self>> {
        let supports = levels.par_iter().enumerate().map(|(j, levels)| match *levels {
            Some(levels) => {
                Self { atoms: (0..levels).map(|code| code as f64).collect(), kind: Kind::Category }
            }
            None => Self::of(x.col_as_slice(j)),
        });
        let mut supports: Vec<_> = supports.collect();
        if supports.iter().filter(|support| support.has_spikes()).count() > MOST_SPIKED {
            supports
                .iter_mut()
                .filter(|support| support.has_spikes())
                .for_each(|support| support.atoms.clear());
        }
        if supports.iter().all(Self::is_constant) {
            fail!(Table, "every feature is constant, or all but; choose others with --features");
        }
        Ok(supports)
    }

    pub fn of(values: &[f64]) -> Self {
        let sample = sorted_sample(values);
        let runs: Vec<_> = sample.chunk_by(|a, b| a == b).collect();
        let [low, high] = range(values).unwrap_or_default();
        if runs.len() <= FEW_VALUES.min(sample.len() / 10).max(1) {
            return Self { atoms: runs.iter().map(|run| run[0]).collect(), kind: Kind::FewValues };
        }
        // Single precision leaves a rounded value a little off its grid.
        let is_on_grid = |decimals| {
            sample
                .iter()
                .all(|&x| (rounded(x, decimals) - x).abs() <= if decimals == 0 { 0. } else { 2e-7 * x.abs() })
        };
        let span = quantile(&sample, 0.9) - quantile(&sample, 0.1);
        let is_coarse = |&decimals: &i32| {
            decimals == 0
                || (span * 10f64.powi(decimals) < 1000. && high.max(-low) * 10f64.powi(decimals) < 1e5)
        };
        let decimals = (0..=4).filter(is_coarse).find(|&decimals| is_on_grid(decimals));
        let atoms = spikes(&runs, sample.len());
        Self { atoms, kind: Kind::Continuous { decimals, bounds: bounds(&sample, low, high) } }
    }

    pub fn is_constant(&self) -> bool {
        !self.is_continuous() && self.atoms.len() <= 1
    }

    pub fn is_continuous(&self) -> bool {
        matches!(self.kind, Kind::Continuous { .. })
    }

    pub fn has_spikes(&self) -> bool {
        self.is_continuous() && !self.atoms.is_empty()
    }

    /// The index of the atom that `value` is, in double or in single precision.
    pub fn atom(&self, value: f64) -> Option<usize> {
        let is_same = |atom: &f64| {
            *atom == value
                || (*atom as f32 == value as f32 && (1e-30..1e7).contains(&atom.abs()) && value.fract() != 0.)
        };
        self.atoms.iter().position(|&atom| atom == value).or_else(|| self.atoms.iter().position(is_same))
    }

    /// The width of the interval that a value stands for.
    pub fn step(&self) -> f64 {
        match self.kind {
            Kind::Continuous { decimals, .. } => decimals.map_or(0., |decimals| 10f64.powi(-decimals)),
            _ => self.atoms.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(0.),
        }
    }

    /// The nearest value that the column can take.
    pub fn nearest(&self, value: f64) -> f64 {
        match self.kind {
            _ if value.is_nan() => value,
            Kind::Continuous { decimals, bounds: [low, high] } => {
                decimals.map_or(value, |decimals| rounded(value, decimals)).clamp(low, high)
            }
            _ => {
                let closest =
                    self.atoms.iter().min_by(|a, b| (*a - value).abs().total_cmp(&(*b - value).abs()));
                closest.copied().unwrap_or(value)
            }
        }
    }

    /// What is special about it, in words.
    pub fn notes(&self) -> Vec<String> {
        let Kind::Continuous { decimals, bounds: [low, high] } = self.kind else {
            return vec![if self.is_constant() {
                "constant".into()
            } else {
                format!("{} values", self.atoms.len())
            }];
        };
        let notes = [
            decimals.map(|decimals| {
                if decimals == 0 {
                    "whole numbers".into()
                } else {
                    format!("steps of {}", figure(self.step()))
                }
            }),
            (low > f64::MIN).then(|| format!("at least {}", figure(low))),
            (high < f64::MAX).then(|| format!("at most {}", figure(high))),
        ];
        notes
            .into_iter()
            .flatten()
            .chain(self.atoms.iter().map(|&atom| format!("a spike at {}", figure(atom))))
            .collect()
    }
}

fn rounded(value: f64, decimals: i32) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals) + 0.
}

/// Values that hold at least 1% of the rows, and far more than the values next to them.
fn spikes(runs: &[&[f64]], rows: usize) -> Vec<f64> {
    let is_spike = |&index: &usize| {
        let around = (index.saturating_sub(2)..runs.len().min(index + 3)).filter(|&other| other != index);
        let count = runs[index].len();
        count >= 20
            && 100 * count >= rows
            && around.map(|other| runs[other].len()).all(|other| count > 8 * other)
    };
    let mut spikes: Vec<_> = (0..runs.len()).filter(is_spike).collect();
    spikes.sort_by_key(|&index| std::cmp::Reverse(runs[index].len()));
    crate::stats::sorted(spikes.into_iter().take(MOST_ATOMS).map(|index| runs[index][0]))
}

/// An end is a bound if the values crowd right up to it, or else if it is one that many quantities have:
/// zero for what is never negative, and 1 for a fraction that comes close to it.
fn bounds(sample: &[f64], low: f64, high: f64) -> [f64; 2] {
    let (last, inner) = (sample.len() - 1, (sample.len() / 200).max(10).min(sample.len() - 1));
    let close = 0.05 * (quantile(sample, 0.9) - quantile(sample, 0.1));
    let lower = match low {
        _ if sample[inner] - low <= close => low,
        0.0.. => 0.,
        _ => f64::MIN,
    };
    let upper = match high {
        _ if high - sample[last - inner] <= close => high,
        ..=0. => 0.,
        0.9..=1. if low >= -1. => 1.,
        _ => f64::MAX,
    };
    [lower, upper]
}
