//! From a factor's probes to a plain verdict.

use serde::Serialize;

use super::audit::{FactorAudit, Probes};
use crate::stats::{ProbeRows, Target};

/// The fractions of a factor's lead over chance that may remain when it is removed, and mostly removed.
const REMOVED_FRACTION: f64 = 0.05;
const MOSTLY_REMOVED_FRACTION: f64 = 0.2;
/// An audit has power if it would detect this fraction of the lead of a perfect probe, ...
const DETECTABLE_FRACTION: f64 = 0.1;
/// ... and if its probes have this many test rows, and this many training rows for each feature.
const MIN_POWERED_TEST_ROWS: usize = 100;
const MIN_ROWS_PER_FEATURE: usize = 5;

/// Whether a factor is gone, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Verdict {
    /// No probe could read it even before.
    #[serde(rename = "nothing to remove")]
    NothingToRemove,
    /// The best probe keeps at most 5% of its lead over chance, or is within noise of chance.
    #[serde(rename = "removed")]
    Removed,
    /// It keeps at most 20%.
    #[serde(rename = "mostly removed")]
    MostlyRemoved,
    /// The probes have too few rows to decide.
    #[serde(rename = "too few rows to tell")]
    TooFewRows,
    /// It keeps more, and significantly so.
    #[serde(rename = "not removed")]
    NotRemoved,
}

/// What a probe's figure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Metric {
    /// The mean over the levels of the share of each that is recognised.
    #[serde(rename = "balanced accuracy")]
    BalancedAccuracy,
    /// The share of the variance that is explained.
    #[serde(rename = "R²")]
    RSquared,
}

macro_rules! display_as_serialised {
    ($($type:ty),+) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.serialize(out)
            }
        }
    )+};
}
display_as_serialised!(Verdict, Metric);

/// The leads over chance that a guessing probe reaches by two and by three standard errors.
#[derive(Clone, Copy)]
struct NoiseLevels {
    two_sigma: f64,
    three_sigma: f64,
}

pub(super) fn judge(
    name: &str,
    target: &Target,
    rows: &ProbeRows,
    feature_count: usize,
    probes: Option<Probes>,
) -> FactorAudit {
    let (metric, chance, [two_sigma, three_sigma]) = match target {
        Target::Number(_) => {
            (Metric::RSquared, 0., [2., 3.].map(|z: f64| (z * z / rows.test.len() as f64).max(0.01)))
        }
        Target::Class(classes, levels) => {
            let mut counts = vec![0.; *levels];
            rows.test.iter().for_each(|&row| counts[classes[row]] += 1.);
            counts.retain(|&count| count > 0.);
            let chance = 1. / counts.len().max(1) as f64;
            let variance: f64 = counts.iter().map(|count| chance * (1. - chance) / count).sum();
            (Metric::BalancedAccuracy, chance, [2., 3.].map(|z| z * chance * variance.sqrt()))
        }
    };
    let has_power = two_sigma <= DETECTABLE_FRACTION * (1. - chance)
        && rows.training.len() >= MIN_ROWS_PER_FEATURE * feature_count
        && rows.test.len() >= MIN_POWERED_TEST_ROWS;
    let verdict = probes.map_or(Verdict::TooFewRows, |Probes { before, after, .. }| {
        let noise = NoiseLevels { two_sigma, three_sigma };
        decide_verdict(before.best() - chance, after.best() - chance, noise, has_power)
    });
    FactorAudit { name: name.to_owned(), metric, chance, probes, verdict, advice: None }
}

/// `before` and `after` are the best probe's leads over chance. A lead that is NaN is never a success.
fn decide_verdict(before: f64, after: f64, noise: NoiseLevels, has_power: bool) -> Verdict {
    let is_resolved = noise.two_sigma <= MOSTLY_REMOVED_FRACTION * before;
    if after.is_nan() || (after > noise.three_sigma && after > MOSTLY_REMOVED_FRACTION * before) {
        Verdict::NotRemoved
    } else if !has_power && !is_resolved {
        Verdict::TooFewRows
    } else if before <= noise.three_sigma {
        Verdict::NothingToRemove
    } else if after <= noise.two_sigma.max(REMOVED_FRACTION * before) {
        Verdict::Removed
    } else if after <= MOSTLY_REMOVED_FRACTION * before {
        Verdict::MostlyRemoved
    } else {
        Verdict::TooFewRows
    }
}

/// Returns what to try next, if the verdict of `audit` is not a success.
pub(super) fn suggest_remedy(
    audit: &FactorAudit,
    has_integer_values: bool,
    training_steps: usize,
) -> Option<String> {
    let name = &audit.name;
    match audit.verdict {
        Verdict::NotRemoved => {
            let categorical = format!("declare it with --categorical {name} if its values are codes, ");
            Some(format!(
                "To remove '{name}', {}train longer with --steps {}, add rows, or leave out the features that are \
                 discrete or computed from it.",
                if has_integer_values { &categorical } else { "" },
                (4 * training_steps).max(2000).next_multiple_of(1000)
            ))
        }
        Verdict::TooFewRows => Some(format!(
            "The audit cannot tell whether '{name}' is removed. Add rows{}, or choose fewer features.",
            if audit.metric == Metric::BalancedAccuracy { ", merge its rare categories" } else { "" }
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_evidence() {
        let [precise, noisy] =
            [0.01, 0.1].map(|sigma| NoiseLevels { two_sigma: 2. * sigma, three_sigma: 3. * sigma });
        for (before, after, noise, has_power, expected) in [
            (0.02, 0.025, precise, true, Verdict::NothingToRemove),
            (0.9, 0.04, precise, true, Verdict::Removed),
            (0.9, 0.1, precise, true, Verdict::MostlyRemoved),
            (0.9, 0.2, precise, true, Verdict::NotRemoved),
            (0.9, f64::NAN, precise, true, Verdict::NotRemoved),
            (0.1, 0.1, noisy, false, Verdict::TooFewRows),
            (0.5, 0.15, noisy, false, Verdict::TooFewRows),
            (0.9, 0.5, noisy, false, Verdict::NotRemoved),
        ] {
            assert_eq!(decide_verdict(before, after, noise, has_power), expected, "{before} to {after}");
        }
    }
}
