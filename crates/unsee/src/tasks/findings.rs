//! What `discover` concludes: how many rows stand out, and which groups they form.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::OutlierGroup;
use crate::stats::{FALSE_DISCOVERY_RATE, ParetoTail, TailTest, quantile};

const HISTOGRAM_BINS: usize = 40;
/// The most groups that the headline describes.
const HEADLINE_GROUPS: usize = 3;

/// The rows that stand out beyond the tail of the background.
#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    /// How many rows were scored.
    pub row_count: usize,
    /// How many of them stand out. They are the rows with the first ranks.
    pub outlier_count: usize,
    /// The expected fraction of background rows among the outliers is at most this.
    pub false_discovery_rate: f64,
    /// Clusters of similar outliers, the largest first. An outlier need not belong to one.
    pub groups: Vec<OutlierGroup>,
    /// The distribution of the scores, adjusted for the known factors. The bins are equally wide in `asinh(score)`.
    pub histogram: Vec<HistogramBin>,
}

/// One bin of the score distribution.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct HistogramBin {
    /// Its lower and upper edge.
    pub edges: [f64; 2],
    /// How many rows it holds. The first bin includes all lower scores.
    pub row_count: usize,
    /// How many background rows the fitted tail predicts, if the bin lies in that tail.
    pub expected_count: Option<f64>,
}

impl Findings {
    /// Counts the outliers among `sorted_scores`, which are normalized, finite and ascending. It forms no groups.
    pub(super) fn from_scores(sorted_scores: &[f64]) -> Self {
        let test = TailTest::run(sorted_scores);
        Self {
            row_count: sorted_scores.len(),
            outlier_count: test.map_or(0, |test| test.outlier_count),
            false_discovery_rate: FALSE_DISCOVERY_RATE,
            groups: Vec::new(),
            histogram: test.map_or(Vec::new(), |test| fill_histogram(sorted_scores, &test.tail)),
        }
    }

    /// States the test behind [`outlier_count`](Self::outlier_count).
    pub fn describe_method(&self) -> String {
        format!(
            "The scores of {} rows were tested against a power-law fit to their own tail, at a false discovery rate \
             of {}%.",
            self.row_count,
            100. * self.false_discovery_rate
        )
    }
}

fn fill_histogram(sorted_scores: &[f64], tail: &ParetoTail) -> Vec<HistogramBin> {
    let [low, high] = [0.001, 1.].map(|fraction| quantile(sorted_scores, fraction).asinh());
    // The last bin lies above the highest score, so that the expected background is visible there.
    let bin_width = (high - low).max(1.) / (HISTOGRAM_BINS as f64 - 1.5);
    let bins = (0..HISTOGRAM_BINS).map(|index| {
        let edges = [index, index + 1].map(|edge| (low + edge as f64 * bin_width).sinh().min(f64::MAX));
        let [start, end] = edges.map(|edge| sorted_scores.partition_point(|&score| score < edge));
        let expected_count = tail.count_expected(edges[0]) - tail.count_expected(edges[1]);
        HistogramBin {
            edges,
            row_count: if index == 0 { end } else { end - start },
            expected_count: (edges[0] >= tail.threshold).then_some(expected_count),
        }
    });
    bins.collect()
}

/// The headline, such as "19 rows stand out; 12 form one group, high in j2_mass."
impl Display for Findings {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.outlier_count {
            0 => write!(out, "Nothing stands out")?,
            1 => write!(out, "1 row stands out")?,
            count => write!(out, "{count} rows stand out")?,
        }
        for (index, group) in self.groups.iter().take(HEADLINE_GROUPS).enumerate() {
            let noun = if index == 0 { "one group" } else { "another" };
            write!(out, "; {} form {noun}, {}", group.row_count, group.description)?;
        }
        if self.groups.len() > HEADLINE_GROUPS {
            write!(out, "; there are {} groups in all", self.groups.len())?;
        }
        write!(out, ".")
    }
}
