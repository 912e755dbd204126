//! How the score and the baselines rank the rows that a truth column marks.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::stats::figure;

/// The score beside the baselines, on the same rows.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The truth column.
    pub column: String,
    /// The rows that have a score, a mark and a weight.
    pub rows: usize,
    /// How many of them are marked.
    pub marked: usize,
    /// How many of them the figures come from. If fewer, marked and unmarked rows were sampled apart.
    pub judged: usize,
    /// How many rows the baselines were fitted to.
    pub reference_rows: usize,
    /// Whether those came from the judged table itself, in folds. If not, they are the density's training rows.
    pub cross_fitted: bool,
    /// How many of the top rows recall is measured in: as many as are marked, counting by weight.
    pub k: usize,
    /// The fewest background rows that a cut may keep for its SIC to count.
    pub sic_floor: usize,
    /// Ours, by p-value and then by score, comes first.
    pub rankings: Vec<Ranking>,
}

/// How well one method ranks. See [`Roc`](crate::stats::Roc).
#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    /// Its name.
    pub method: &'static str,
    /// The area under the ROC curve.
    pub auroc: f64,
    /// The average precision.
    pub average_precision: f64,
    /// The share of the marked rows among the top `k`.
    pub recall_at_k: f64,
    /// The rejection of background where half of the marked rows pass, unless no background does.
    pub r50: Option<f64>,
    /// The highest significance improvement, if there is enough background.
    pub max_sic: Option<f64>,
    /// The background rows that pass that cut.
    pub background_at_max_sic: Option<usize>,
}

impl Comparison {
    /// The cells of its table, the header first.
    pub fn cells(&self) -> Vec<Vec<String>> {
        let recall = format!("recall at {}", self.k);
        let header = ["method", "AUROC", "average precision", &recall, "R50", "max SIC (background rows)"];
        let line = |ranking: &Ranking| {
            let sic = ranking.max_sic.zip(ranking.background_at_max_sic);
            let mut cells = vec![ranking.method.to_owned()];
            cells.extend(
                [ranking.auroc, ranking.average_precision, ranking.recall_at_k].map(|x| format!("{x:.3}")),
            );
            cells.push(ranking.r50.map_or("no background left".into(), figure));
            cells
                .push(sic.map_or("too little background".into(), |(sic, rows)| format!("{sic:.2} ({rows})")));
            cells
        };
        std::iter::once(header.map(String::from).into()).chain(self.rankings.iter().map(line)).collect()
    }
}

impl Display for Comparison {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { column, rows, marked, judged, reference_rows, sic_floor, .. } = self;
        let (kind, source) = if self.cross_fitted {
            ("scored", format!("cross-fitted on {reference_rows} rows of this table"))
        } else {
            ("held-out", format!("fitted to {reference_rows} training rows"))
        };
        let sample = if judged < rows { format!(", from a sample of {judged}") } else { String::new() };
        write!(
            out,
            "How the {marked} of {rows} {kind} rows that '{column}' marks are ranked{sample}. The baselines see \
             only the features, and were {source}. SIC counts cuts that keep at least {sic_floor} background rows."
        )
    }
}
