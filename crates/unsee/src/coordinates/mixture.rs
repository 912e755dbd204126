//! A row as the density sees it: a state for each column that has atoms, and a number for each that has a
//! continuous part.

use faer::Mat;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Support;
use super::support::Kind;
use crate::{Result, Rng};

/// The default one has no supports, and passes every column on as a number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mixture {
    supports: Vec<Support>,
    /// The chance that a column without a continuous part holds a value that it never held, by Laplace's
    /// rule of succession.
    surprise: f64,
    /// For each column, the log-frequency of each spike. It is empty before format 4.
    #[serde(default)]
    spike_log_frequencies: Vec<Vec<f64>>,
}

impl Mixture {
    pub fn fit(x: &Mat<f64>, levels: &[Option<usize>]) -> Result<Self> {
        let supports = Support::of_columns(x, levels)?;
        let compute_log_frequencies = |(j, support): (usize, &Support)| {
            let count_rows = |spike: &f64| x.col_as_slice(j).iter().filter(|&value| value == spike).count();
            let spikes = support.atoms.iter().filter(|_| support.has_spikes());
            spikes.map(|spike| (count_rows(spike) as f64 / x.nrows() as f64).ln()).collect()
        };
        let spike_log_frequencies = supports.iter().enumerate().map(compute_log_frequencies).collect();
        Ok(Self { supports, surprise: 1. / (x.nrows() + 2) as f64, spike_log_frequencies })
    }

    /// Adds to each row's score the log-frequencies of the spikes that it lies on. A spike is the densest point of
    /// its column, so its probability, which is below 1, must not count against the row.
    pub fn discount_spikes(&self, x: &Mat<f64>, scores: &mut [f64]) {
        let columns = self.supports.iter().zip(&self.spike_log_frequencies).enumerate();
        for (j, (support, log_frequencies)) in columns.filter(|(_, (_, spikes))| !spikes.is_empty()) {
            for (score, &value) in scores.iter_mut().zip(x.col_as_slice(j)) {
                *score += support.atom(value).map_or(0., |spike| log_frequencies[spike]);
            }
        }
    }

    fn columns(&self, test: fn(&Support) -> bool) -> Vec<(usize, &Support)> {
        self.supports.iter().enumerate().filter(|(_, support)| test(support)).collect()
    }

    fn with_states(&self) -> Vec<(usize, &Support)> {
        self.columns(|support| !support.atoms.is_empty() && !support.is_constant())
    }

    /// The nearest value that a column can take.
    pub fn nearest(&self, column: usize, value: f64) -> f64 {
        self.supports.get(column).map_or(value, |support| support.nearest(value))
    }

    pub fn has_spikes(&self) -> bool {
        self.supports.iter().any(Support::has_spikes)
    }

    /// How many states each column with atoms has: one for each atom, then one for any continuous part.
    pub fn state_counts(&self) -> Vec<usize> {
        self.with_states()
            .iter()
            .map(|(_, support)| support.atoms.len() + usize::from(support.is_continuous()))
            .collect()
    }

    /// The state of each such column, or NaN for a gap or a value never seen.
    pub fn states(&self, x: &Mat<f64>) -> Mat<f64> {
        let columns = self.with_states();
        Mat::from_fn(x.nrows(), columns.len(), |i, column| {
            let (j, support) = columns[column];
            let continuous = (support.is_continuous() && !x[(i, j)].is_nan()).then_some(support.atoms.len());
            support.atom(x[(i, j)]).or(continuous).map_or(f64::NAN, |state| state as f64)
        })
    }

    /// The columns with a continuous part, with NaN for atoms and gaps. For training, `spread` moves
    /// rounded values about within their intervals.
    pub fn numbers(&self, x: &Mat<f64>, mut spread: Option<&mut Rng>) -> Mat<f64> {
        if self.supports.is_empty() {
            return x.clone();
        }
        let columns = self.columns(Support::is_continuous);
        let mut numbers = Mat::zeros(x.nrows(), columns.len());
        for (column, (j, support)) in columns.into_iter().enumerate() {
            let numbers = numbers.col_as_slice_mut(column);
            numbers.copy_from_slice(x.col_as_slice(j));
            if !support.atoms.is_empty() {
                numbers
                    .iter_mut()
                    .filter(|value| support.atom(**value).is_some())
                    .for_each(|value| *value = f64::NAN);
            }
            if let Some(rng) = spread.as_mut().filter(|_| support.step() > 0.) {
                numbers.iter_mut().for_each(|value| *value += support.step() * rng.random_range(-0.5..0.5));
            }
        }
        numbers
    }

    /// For each row, the log-probability that the columns without a continuous part hold values that they
    /// have held, or that they hold these others. A new number is the less likely the further off it is.
    pub fn log_familiarity(&self, x: &Mat<f64>) -> Vec<f64> {
        let mut sums = vec![0.; x.nrows()];
        for (j, support) in self.columns(|support| !support.is_continuous()) {
            let term = |value: f64| match (support.atom(value), support.kind) {
                (Some(_), _) => (-self.surprise).ln_1p(),
                (None, Kind::Category) => self.surprise.ln(),
                (None, _) => {
                    let nearest = support.nearest(value);
                    let scale = if support.is_constant() { nearest.abs().max(1.) } else { support.step() };
                    let distance = (value / scale - nearest / scale).clamp(f64::MIN, f64::MAX);
                    (self.surprise / std::f64::consts::PI).ln() - 2. * distance.hypot(1.).ln()
                }
            };
            let cells = sums.iter_mut().zip(x.col_as_slice(j));
            cells.filter(|(_, value)| !value.is_nan()).for_each(|(sum, &value)| *sum += term(value));
        }
        sums
    }

    /// The rows that have these states and numbers.
    pub fn assemble(&self, states: &Mat<f64>, numbers: &Mat<f64>) -> Mat<f64> {
        if self.supports.is_empty() {
            return numbers.clone();
        }
        let constant = |j: usize| self.supports[j].atoms.first().copied().unwrap_or(f64::NAN);
        let mut x = Mat::from_fn(states.nrows(), self.supports.len(), |_, j| constant(j));
        for ((j, support), numbers) in
            self.columns(Support::is_continuous).into_iter().zip(numbers.col_iter())
        {
            x.col_mut(j)
                .iter_mut()
                .zip(numbers.iter())
                .for_each(|(cell, &number)| *cell = support.nearest(number));
        }
        for ((j, support), states) in self.with_states().into_iter().zip(states.col_iter()) {
            for (cell, &state) in x.col_mut(j).iter_mut().zip(states.iter()) {
                *cell = support.atoms.get(state as usize).copied().unwrap_or(*cell);
            }
        }
        x
    }
}
