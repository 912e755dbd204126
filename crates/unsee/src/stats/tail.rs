//! Counting the scores that exceed the tail of their own background.
//!
//! The assumption is that the background's survival function falls at least as fast as a power law. The exponent is
//! estimated from ranks below the candidates, so that the candidates cannot mask each other, and the
//! Benjamini-Hochberg rule then selects the outliers.

use super::quantile;

/// The false discovery rate of the outlier count.
pub(crate) const FALSE_DISCOVERY_RATE: f64 = 0.05;
/// The least score of an outlier. The scores of discrete data are steps, and one step is no evidence of an outlier.
const MIN_OUTLIER_SCORE: f64 = 3.;
/// The power law is in the distance from this quantile of the scores, plus an offset that keeps it positive.
const ORIGIN_QUANTILE: f64 = 0.05;
const ORIGIN_OFFSET: f64 = 0.01;
/// The least reciprocal exponent, which is about that of Gaussian data in many dimensions.
const MIN_TAIL_SCALE: f64 = 0.1;

/// The background's tail, and how many scores stand out from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TailTest {
    pub outlier_count: usize,
    pub tail: ParetoTail,
}

/// A power-law tail above a threshold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ParetoTail {
    pub threshold: f64,
    origin: f64,
    /// How many background scores lie at or above the threshold.
    exceedance_count: f64,
    /// The reciprocal of the exponent.
    scale: f64,
    /// How many spacings the scale is estimated from.
    spacing_count: f64,
}

impl ParetoTail {
    /// Returns the expected number of background scores above `score`, including the uncertainty of the scale.
    pub fn count_expected(&self, score: f64) -> f64 {
        let excess = ((score - self.origin) / (self.threshold - self.origin)).max(1.).ln();
        self.exceedance_count * (1. + excess / (self.spacing_count * self.scale)).powf(-self.spacing_count)
    }
}

impl TailTest {
    /// `sorted_scores` must be finite and ascending, with a median near 0 and a spread near 1. Under 12 give no test.
    pub fn run(sorted_scores: &[f64]) -> Option<Self> {
        let row_count = sorted_scores.len();
        let max_rank = Some(row_count / 2).filter(|&rank| rank >= 6)?;
        let scores = Vec::from_iter(sorted_scores.iter().rev().take(max_rank).copied());
        let origin = quantile(sorted_scores, ORIGIN_QUANTILE) - ORIGIN_OFFSET;
        let logarithms = Vec::from_iter(scores.iter().map(|score| (score - origin).ln()));
        // Under a power law, the spacing of the logarithms below rank i, times i, is exponential (Rényi).
        let (mut spacing_sums, mut tie_counts) = (vec![0.], vec![0.]);
        for (rank, [above, below]) in (1..).zip(logarithms.array_windows()) {
            spacing_sums.push(spacing_sums[rank - 1] + rank as f64 * (above - below));
            tie_counts.push(tie_counts[rank - 1] + f64::from(above == below));
        }
        let min_window_end = (row_count as f64).powf(2. / 3.) as usize;
        // Hill's estimator on the ranks from `start` to `end`, counted without the candidates.
        let fit_tail = |candidate_count: usize| {
            let start = (2 * candidate_count).max(min_window_end / 8);
            let end = (4 * start).max(min_window_end).min(max_rank);
            let candidate_term = candidate_count as f64 * (logarithms[start] - logarithms[end - 1]);
            let spacing_count = (end - 1 - start) as f64;
            let scale = (spacing_sums[end - 1] - spacing_sums[start] - candidate_term) / spacing_count;
            // Tied scores say nothing about the exponent, so they count as a heavy tail.
            let tie_fraction = (tie_counts[end - 1] - tie_counts[start]) / spacing_count;
            ParetoTail {
                threshold: scores[end - 1],
                origin,
                exceedance_count: (end - candidate_count) as f64,
                scale: scale.max(MIN_TAIL_SCALE).max(tie_fraction.powi(4)),
                spacing_count,
            }
        };
        let is_significant = |&count: &usize| {
            scores[count - 1] > scores[count].max(MIN_OUTLIER_SCORE)
                && fit_tail(count).count_expected(scores[count - 1]) <= FALSE_DISCOVERY_RATE * count as f64
        };
        let outlier_count = (1..=row_count / 6).rev().find(is_significant).unwrap_or(0);
        Some(Self { outlier_count, tail: fit_tail(outlier_count) })
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::{ChiSquared, Distribution, Exp1};

    use super::*;
    use crate::stats::sorted;
    use crate::{Rng, Run};

    fn count_outliers(scores: impl IntoIterator<Item = f64>) -> usize {
        TailTest::run(&sorted(scores)).unwrap().outlier_count
    }

    fn draw_gaussian_score(rng: &mut Rng) -> f64 {
        (ChiSquared::new(6.).unwrap().sample(rng) - 5.35) / 8.44
    }

    /// Under the null hypothesis the false discovery rate is the probability of any discovery. The power law is the
    /// heaviest tail that the test allows.
    #[test]
    fn null_scores_rarely_give_a_discovery() {
        let rng = &mut Run::default().rng("null");
        let draw_power_law_score: fn(&mut Rng) -> f64 = |rng| rng.sample::<f64, _>(Exp1).exp() - 2.;
        for (draw_score, max_rate) in [
            (draw_gaussian_score as fn(&mut Rng) -> f64, 0.02),
            (draw_power_law_score, FALSE_DISCOVERY_RATE + 0.015),
        ] {
            for row_count in [20, 200, 3000] {
                let discoveries =
                    (0..1000).filter(|_| count_outliers((0..row_count).map(|_| draw_score(rng))) > 0);
                let rate = discoveries.count() as f64 / 1000.;
                assert!(rate <= max_rate, "{rate} with {row_count} rows");
            }
        }
    }

    #[test]
    fn outliers_do_not_mask_each_other() {
        let rng = &mut Run::default().rng("outliers");
        for outlier_count in [1, 5, 30, 300] {
            let scores =
                (0..3000).map(|row| draw_gaussian_score(rng) + if row < outlier_count { 50. } else { 0. });
            let count = count_outliers(scores);
            assert!((outlier_count..=outlier_count + 2).contains(&count), "{count} of {outlier_count}");
        }
    }

    #[test]
    fn equal_scores_give_no_discovery() {
        assert_eq!(count_outliers([1.; 100]), 0);
    }
}
