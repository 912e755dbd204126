//! A window in a known factor that a fit leaves out, and the spectrum that its sidebands imply for it.

use faer::Mat;
use faer::prelude::Solve;
use serde::{Deserialize, Serialize};

use super::SetAside;
use super::intake::Prepared;
use crate::Result;
use crate::columns::{MIN_ROWS, Rows};
use crate::error::fail;
use crate::stats::{Cuts, figure, range};

/// The bins of each sideband, and the steps of the window's own spectrum.
const BINS: usize = 16;
const STEPS: usize = 64;
/// The terms of the polynomial that the logarithm of the spectrum is.
const TERMS: usize = 4;

/// A range of a continuous known factor, with both its ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The factor.
    pub factor: String,
    /// Where it starts.
    pub low: f64,
    /// Where it ends.
    pub high: f64,
}

impl std::str::FromStr for Window {
    type Err = crate::Error;

    /// Reads `NAME=LOW:HIGH`.
    fn from_str(text: &str) -> Result<Self> {
        let parts = text.rsplit_once('=').and_then(|(factor, range)| Some((factor, range.split_once(':')?)));
        match parts.map(|(factor, (low, high))| (factor, low.trim().parse(), high.trim().parse())) {
            Some((factor, Ok(low), Ok(high))) => Ok(Self { factor: factor.into(), low, high }),
            _ => fail!(Setting, "a window is NAME=LOW:HIGH, such as mjj=3300:3700"),
        }
    }
}

/// A window in a model's codes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Gap {
    pub factor: usize,
    name: String,
    ends: [f64; 2],
    /// The weight that is expected up to the end of each equal step, over that of all rows outside the window.
    expected: Vec<f64>,
}

impl Gap {
    /// Sets the rows of the window aside.
    pub fn open(window: &Window, data: &mut Prepared) -> Result<Self> {
        let factor = data.columns.known.find(&window.factor)?;
        let own = &data.columns.known.factors[factor];
        let ends = match [window.low, window.high].map(|end| own.code(end)) {
            [Some(low), Some(high)] if low < high => [low, high],
            _ => fail!(
                Setting,
                "a window runs from a lower to a higher finite value, of a factor that is continuous (see --continuous)"
            ),
        };
        let mut gap = Self { factor, name: own.name.clone(), ends, expected: Vec::new() };
        gap.set_aside(&mut data.rows);
        (data.usable, data.intake.set_aside) = (data.rows.usable()?, SetAside::of(&data.rows));
        let sidebands =
            data.usable.iter().map(|&row| (data.rows.known[(row, factor)], data.rows.weight(row)));
        gap.expected = gap.interpolate(&Vec::from_iter(sidebands))?;
        Ok(gap)
    }

    /// A row whose factor is missing may lie in the window too.
    pub fn set_aside(&self, rows: &mut Rows) {
        for (reason, code) in rows.reasons.iter_mut().zip(rows.known.col(self.factor).iter()) {
            if code.is_nan() || (self.ends[0]..=self.ends[1]).contains(code) {
                let state = if code.is_nan() { "missing" } else { "in the window" };
                reason.get_or_insert_with(|| format!("{} is {state}", self.name));
            }
        }
    }

    /// A Poisson fit to one window's width on each side, from pairs of code and weight.
    fn interpolate(&self, sidebands: &[(f64, f64)]) -> Result<Vec<f64>> {
        let ([low, high], width) = (self.ends, self.ends[1] - self.ends[0]);
        let [least, most] =
            range(&Vec::from_iter(sidebands.iter().map(|&(code, _)| code))).unwrap_or(self.ends);
        let (total, mut bins) = (sidebands.iter().map(|&(_, weight)| weight).sum::<f64>(), Vec::new());
        for [from, to] in [[least.max(low - width), low], [high, most.min(high + width)]] {
            if sidebands.iter().filter(|(code, _)| (from..=to).contains(code)).count() < MIN_ROWS {
                let (name, [low, high]) = (&self.name, self.ends.map(figure));
                fail!(
                    Table,
                    "the window {low}:{high} needs {MIN_ROWS} rows within its width on each side; move it into the range of '{name}'"
                );
            }
            let step = (to - from) / BINS as f64;
            let counts = Cuts((0..=BINS).map(|cut| from + step * cut as f64).collect())
                .count(sidebands.iter().copied());
            bins.extend(
                (0..BINS)
                    .map(|bin| (from + step * (bin as f64 + 0.5), step / width, counts[bin + 1] / total)),
            );
        }
        let powers = |code: f64| {
            Mat::from_fn(TERMS, 1, |power, _| ((code - low.midpoint(high)) / width).powi(power as i32))
        };
        let density = |terms: &Mat<f64>, code: f64| (terms.transpose() * powers(code))[(0, 0)].exp();
        let mut terms = Mat::zeros(TERMS, 1);
        // Newton's method. It starts above any share, from where its steps do not overshoot.
        for _ in 0..50 {
            let (mut slope, mut curvature) =
                (Mat::zeros(TERMS, 1), Mat::<f64>::identity(TERMS, TERMS) * 1e-12);
            for &(code, size, share) in &bins {
                let (expected, powers) = (size * density(&terms, code), powers(code));
                slope += &powers * (share - expected);
                curvature += &powers * powers.transpose() * expected;
            }
            let step = curvature.lblt(faer::Side::Lower).solve(slope);
            terms += &step / step.norm_max().max(1.);
        }
        let steps = (0..STEPS).map(|step| density(&terms, low + width * (step as f64 + 0.5) / STEPS as f64));
        Ok(steps
            .scan(0., |sum, density| Some(*sum + density / STEPS as f64).inspect(|next| *sum = *next))
            .collect())
    }

    /// The weight that is expected in the window, over that of all rows outside it.
    pub fn share(&self) -> f64 {
        self.expected[STEPS - 1]
    }

    /// The code below which this share of the window's spectrum lies.
    pub fn quantile(&self, share: f64) -> f64 {
        let due = share * self.share();
        let step = self.expected.partition_point(|&sum| sum < due).min(STEPS - 1);
        let before = step.checked_sub(1).map_or(0., |last| self.expected[last]);
        let place = (step as f64 + (due - before) / (self.expected[step] - before)) / STEPS as f64;
        self.ends[0] + (self.ends[1] - self.ends[0]) * place
    }
}
