//! Angles and other columns that wrap around.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::names::words;
use crate::stats::{range, sorted_sample};

const ANGLE_WORDS: [&str; 12] =
    ["phi", "dphi", "ra", "raj", "l", "lon", "glon", "longitude", "angle", "azimuth", "phase", "pa"];

/// A circle, which models see cut open where it is emptiest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Period {
    pub length: f64,
    /// Where the user's range starts.
    start: f64,
    /// Where the models' range starts.
    cut: f64,
    /// A value beyond these, a whole period from any in training, is an outlier and does not wrap.
    reach: [f64; 2],
}

impl Period {
    /// A full turn, if the values reach both of its ends: closely and in radians, or under an angle's name
    /// roughly and also in degrees.
    pub fn detect(name: &str, values: &[f64]) -> Option<Self> {
        let [low, high] = range(values)?;
        let is_named_so = words(name).iter().any(|word| ANGLE_WORDS.contains(&word.as_str()));
        let slack = if is_named_so { 0.05 } else { 0.002 };
        let fills = |&length: &f64| {
            let start = start(low, length);
            [low - start, start + length - high].iter().all(|gap| (-1e-4..slack).contains(&(gap / length)))
        };
        [Some(TAU), is_named_so.then_some(360.)]
            .into_iter()
            .flatten()
            .find(fills)
            .map(|length| Self::fit(length, values))
    }

    /// `values` are finite, and there is at least one.
    pub fn fit(length: f64, values: &[f64]) -> Self {
        let [low, high] = range(values).unwrap_or_default();
        let usual = start(low, length);
        // Months from 1 to 12 stay so.
        let start = if usual <= low && high < usual + length { usual } else { low };
        let turned =
            sorted_sample(&values.iter().map(|&value| wrap(value, start, length)).collect::<Vec<_>>());
        let around = [turned[turned.len() - 1] - length, turned[0]];
        let gaps = turned.windows(2).chain([&around[..]]);
        let widest = gaps.max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0]))).unwrap_or(&around);
        Self {
            length,
            start,
            cut: widest[0].midpoint(widest[1]),
            reach: [low.min(start) - length, high.max(start + length) + length],
        }
    }

    pub fn cut_open(self, value: f64) -> f64 {
        self.wrap_to(self.cut, value)
    }

    pub fn close(self, value: f64) -> f64 {
        self.wrap_to(self.start, value)
    }

    fn wrap_to(self, start: f64, value: f64) -> f64 {
        if (self.reach[0]..=self.reach[1]).contains(&value) { wrap(value, start, self.length) } else { value }
    }
}

fn start(lowest: f64, length: f64) -> f64 {
    if lowest < 0. { -length / 2. } else { 0. }
}

/// Whole turns are subtracted, so that a value within the range keeps its bits.
fn wrap(value: f64, start: f64, length: f64) -> f64 {
    value - length * ((value - start) / length).floor()
}
