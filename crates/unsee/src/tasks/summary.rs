//! What fits and discoveries report about themselves. `summary.json` is a [`Summary`].

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::{Audit, Comparison, Exploration, Findings, Intake, Kept, Sculpting};
use crate::matching::Accuracy;
use crate::nn::Training;

/// Everything that [`discover`](super::discover) found.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The version of unsee.
    pub version: &'static str,
    /// The seed.
    pub seed: u64,
    /// How many rows stand out, and their groups.
    pub findings: Findings,
    /// How the table was read.
    pub intake: Intake,
    /// The eraser.
    pub eraser: EraserSummary,
    /// The density.
    pub density: DensitySummary,
    /// The share of small p-values along each known factor, by weight.
    pub flatness: Vec<FlatnessBin>,
    /// How well the real finds were ranked, if a truth column marks some.
    pub truth: Option<Truth>,
    /// The strangest rows, by p-value and then by score.
    pub candidates: Vec<Candidate>,
    /// What the report lets its reader explore. It is not in `summary.json`.
    #[serde(skip)]
    pub exploration: Option<Exploration>,
}

/// How a calibration went.
#[derive(Clone, Debug, Serialize)]
pub struct CalibratorSummary {
    /// The version of unsee.
    pub version: &'static str,
    /// The seed.
    pub seed: u64,
    /// How the table of background was read.
    pub intake: Intake,
    /// What cuts do to the scored table.
    pub sculpting: Sculpting,
}

/// How an eraser's fit went.
#[derive(Clone, Debug, Serialize)]
pub struct EraserSummary {
    /// What was removed and what was kept.
    pub audit: Audit,
    /// The solver's steps, and its errors on held-out rows in standard deviations.
    pub solver: Accuracy,
    /// The losses.
    pub training: Training,
    /// If a window was left out: the weight that its sidebands imply for it, over that of all rows outside it.
    pub window_share: Option<f64>,
}

/// How an autoencoder's fit went.
#[derive(Clone, Debug, Serialize)]
pub struct AutoencoderSummary {
    /// How many weights it has.
    pub parameters: usize,
    /// The height, width and channels of its latent.
    pub latent: [usize; 3],
    /// The share of the variance of held-out rows that comes back from their latents.
    pub variance_kept: f64,
    /// The losses, if it was trained.
    pub training: Option<Training>,
}

/// How a density's fit went.
#[derive(Clone, Debug, Serialize)]
pub struct DensitySummary {
    /// The mean negative log-density of rows that were not trained on, in nats.
    pub held_out_nll: f64,
    /// Whether log-densities are exact. If not they are lower bounds, and `held_out_nll` is an upper one.
    pub exact: bool,
    /// How many rows the p-values are ranks among.
    pub calibration_rows: usize,
    /// The losses of each model that was trained, in the flow's own coordinates.
    pub training: Vec<Training>,
    /// The score beside the baselines, if a truth column marks some of the rows that were not trained on.
    pub comparison: Option<Comparison>,
}

/// The rows in one level, or one fifth of the range, of a known factor.
#[derive(Clone, Debug, Serialize)]
pub struct FlatnessBin {
    /// The factor.
    pub factor: String,
    /// The level, or the range.
    pub bin: String,
    /// How many rows it has.
    pub rows: usize,
    /// The share of them with a p-value of at most 0.1.
    pub below_10_percent: f64,
    /// The share of them with a p-value of at most 0.01.
    pub below_1_percent: f64,
}

/// How well the rows that a truth column marks were ranked.
#[derive(Clone, Debug, Serialize)]
pub struct Truth {
    /// The column.
    pub column: String,
    /// The scored rows of the table, or of its sample.
    pub rows: usize,
    /// How many of them it marks.
    pub marked: usize,
    /// How many of those are among the 100 strangest of these rows.
    pub in_top_100: usize,
    /// The area under the ROC curve of the p-value.
    pub auc: f64,
}

/// One of the strangest rows.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// Its index in the table, from 0.
    pub row: usize,
    /// Its id as text, which keeps every digit.
    pub id: Option<String>,
    /// Its p-value.
    pub p_value: f64,
    /// Its score.
    pub score: f64,
    /// Its known factors, then its drivers, as pairs of name and value.
    pub values: Vec<(String, String)>,
    /// The features that make it strange, the strongest first.
    pub drivers: Vec<String>,
}

/// Figures for people to read.
#[derive(Clone, Debug)]
pub struct TextTable {
    /// What they are.
    pub caption: String,
    /// The header, and then each line.
    pub cells: Vec<Vec<String>>,
}

impl TextTable {
    pub(super) fn new(
        caption: impl Into<String>,
        header: &[&str],
        lines: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        Self { caption: caption.into(), cells: std::iter::once(header).chain(lines).collect() }
    }
}

impl Display for Accuracy {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { steps, ode_error, round_trip_error } = self;
        write!(
            out,
            "The solver takes {steps} steps. Its error is {ode_error:.3} and a round trip's is \
             {round_trip_error:.3}, in standard deviations."
        )
    }
}

impl Display for Kept {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(
            out,
            "Kept {} of {} directions, with {:.1}% of the variance. A linear map of the residual \
             recovers {:.0}% of what linear residualisation leaves.",
            self.directions,
            self.directions + self.left_out,
            100. * self.variance,
            100. * self.linear_residual_recovered.max(0.),
        )
    }
}

impl Display for DensitySummary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { held_out_nll, exact, calibration_rows, .. } = self;
        let kind = if *exact { "exact" } else { "an upper bound" };
        write!(
            out,
            "The held-out negative log-density is {held_out_nll:.3} nats ({kind}). P-values are ranks among \
             {calibration_rows} rows."
        )
    }
}

impl Display for AutoencoderSummary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { parameters, latent: [height, width, channels], variance_kept, .. } = self;
        write!(
            out,
            "The autoencoder has {parameters} weights and a latent of {height}×{width}×{channels}, which keeps {:.1}% \
             of the variance of held-out rows.",
            100. * variance_kept
        )
    }
}

impl Display for Truth {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { column, rows, marked, in_top_100, auc } = self;
        write!(
            out,
            "'{column}' marks {marked} of {rows} rows, and {in_top_100} of the strangest 100. The AUC is {auc:.3}."
        )
    }
}
