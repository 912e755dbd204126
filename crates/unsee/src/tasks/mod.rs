//! What users ask for: tables in, models and tables out.

mod architecture;
mod audit;
mod autoencoder;
mod calibration;
mod calibrator;
mod comparison;
mod compression;
mod continuous;
mod cross_fit;
mod density;
mod discover;
mod domain_monitor;
mod drivers;
mod ensemble;
mod eraser;
mod exploration;
mod feedback;
mod findings;
mod groups;
mod input;
mod intake;
mod join;
mod labels;
mod likelihood;
mod material;
mod model;
mod picker;
mod ranking;
mod removal;
mod scored_rows;
mod scoring;
mod sculpting;
mod spool;
mod spread_probe;
mod stream;
mod summary;
mod trial;
mod unfolding;
mod unused;
mod usage;
mod verdict;
mod window;

pub use audit::{Audit, FactorAudit, Kept, ProbeResults, Probes};
pub use autoencoder::{Autoencoder, LATENT};
pub use calibrator::{Calibrator, CalibratorSettings};
pub use comparison::{Comparison, Ranking};
pub use compression::AutoencoderSettings;
pub use density::Density;
pub use discover::{Discovery, discover, discover_file};
pub use eraser::{Eraser, Removal};
pub use exploration::{Axis, Colouring, Direction, Exploration, Picture, Portrait, Row};
pub use feedback::{Reranking, rerank};
pub use findings::{Findings, HistogramBin};
pub use groups::OutlierGroup;
pub use input::{Input, Sample, Shard};
pub use intake::{Intake, SetAside, inspect};
pub use material::{Latents, Material};
pub use model::Model;
pub use sculpting::{FactorSpectra, Sculpting, Selection};
pub use stream::{Tally, decode_file, map_file, map_input, map_placed_file, score_file};
pub use summary::{
    AutoencoderSummary, CalibratorSummary, Candidate, DensitySummary, EraserSummary, FlatnessBin, Summary,
    TextTable, Truth,
};
pub use trial::Marks;
pub use unfolding::{
    Agreement, Closure, Draws, Estimate, Match, Prior, Ranks, Spectra, SpectraSettings, Spectrum, Unfolder,
    UnfolderSettings, UnfolderSummary, Unfolding, Way,
};
pub use unused::UnusedColumn;
pub use verdict::{Metric, Verdict};
pub use window::Window;

/// How to fit a model. The defaults need no tuning.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What each column is for.
    pub roles: crate::Roles,
    /// The most training steps for each model. By default it grows with the rows, up to a limit.
    pub steps: Option<usize>,
    /// The density's flow, instead of the default one.
    pub flow: Option<crate::flow::Description>,
    /// The eraser's network for images, instead of the small one. Its `image` and `context` are taken from the table.
    pub unet: Option<crate::matching::UNetShape>,
    /// Rows that an eraser or a density does not see, such as a signal region. See [`Eraser::template`].
    pub leave_out: Option<Window>,
}

impl Settings {
    fn marks(&self) -> Option<Marks<'_>> {
        Some(Marks { truth: self.roles.truth.as_deref()?, weight: self.roles.weight.as_deref() })
    }
}
