//! The keys of the random streams.
//!
//! A stream's seed is a hash of the run's seed, the keys of the enclosing [stages](super::Run::stage) and the key
//! given to [`Run::rng`](super::Run::rng). Changing a key's value changes seeded results, so the values are frozen.
//! Constant names and progress labels are not hashed. A new stage or stream needs one new constant.

/// The key of the stage that applies a model to the rows of a table, and of streams that resample rows.
pub const ROWS: &str = "rows";

// Keys for `Run::stage`. `FAKES` is also a key for `Run::indexed_rng`.
pub(crate) const AUDIT: &str = "audit";
pub(crate) const AUTOENCODER: &str = "autoencoder";
pub(crate) const BOOTSTRAP: &str = "bootstrap";
pub(crate) const CALIBRATION: &str = "calibration";
pub(crate) const CLOSURE: &str = "closure";
pub(crate) const DENSITY: &str = "density";
pub(crate) const DRAW_LIMITS: &str = "reach";
pub(crate) const ERASER: &str = "eraser";
pub(crate) const FAKES: &str = "fakes";
pub(crate) const FOLDING: &str = "folding";
pub(crate) const FUNNEL: &str = "funnel";
pub(crate) const MISSING_PATTERNS: &str = "gaps";
pub(crate) const NEGATIVE_WEIGHTS: &str = "negative weights";
pub(crate) const OBSERVED_BASE: &str = "observed base";
pub(crate) const DISTANCE_MODEL: &str = "patches";
pub(crate) const READING: &str = "reading";
pub(crate) const REPORT: &str = "report";
pub(crate) const RESIDUALS: &str = "residuals";
pub(crate) const SCORES: &str = "scores";
pub(crate) const SIMULATION: &str = "simulation";
pub(crate) const SPECTRA: &str = "spectra";
pub(crate) const STATES: &str = "states";
pub(crate) const TRUE_BASE: &str = "true base";
pub(crate) const UNFOLDING: &str = "unfolding";

// Keys for `Run::rng`.
pub(crate) const BASELINES: &str = "trial";
pub(crate) const CALIBRATION_SAMPLE: &str = "lesson";
pub(crate) const CHECKPOINT: &str = "checkpoint";
pub(crate) const CLUSTERS: &str = "clusters";
pub(crate) const CONDITIONER: &str = "conditioner";
pub(crate) const COORDINATES: &str = "coordinates";
pub(crate) const DIRECTIONS: &str = "directions";
pub(crate) const EARLY_STOPPING: &str = "stopping";
pub(crate) const EVENTS: &str = "events";
pub(crate) const FACTOR_SAMPLES: &str = "typical";
pub(crate) const FOLDS: &str = "folds";
pub(crate) const PLOT_ROWS: &str = "maps";
pub(crate) const PREPARATION: &str = "preparation";
pub(crate) const RANKS: &str = "ranks";
pub(crate) const SAMPLE: &str = "sample";
pub(crate) const SCORE_ENSEMBLE: &str = "panel";
pub(crate) const SPLIT: &str = "split";
pub(crate) const TIES: &str = "ties";
pub(crate) const TWO_SAMPLE_TEST: &str = "two samples";
pub(crate) const UNPAIRED_TABLES: &str = "sides";
pub(crate) const VALIDATION: &str = "validation";
pub(crate) const WEIGHTS: &str = "weights";

// Keys for `Run::indexed_rng`.
pub(crate) const EPOCH: &str = "pass";
pub(crate) const FOLD_BLOCK: &str = "Fold";
pub(crate) const REPLICA: &str = "replica";
pub(crate) const SAMPLE_CHUNK: &str = "samples from";
pub(crate) const STEP: &str = "step";
pub(crate) const UNFOLD_BLOCK: &str = "Unfold";

/// Returns the stage key of one cross-fitting fold. `fold_index` starts at 0.
pub(crate) fn format_fold_key(fold_index: usize, fold_count: usize) -> String {
    format!("density {}/{fold_count}", fold_index + 1)
}

/// Returns the stream key of one random cut that keeps the fraction `efficiency` of the rows.
pub(crate) fn format_random_cut_key(cut_index: usize, efficiency: f64) -> String {
    format!("random cut {cut_index} of {efficiency}")
}

/// Appends a stage's `key` to the key path of its parent, which is empty at the root.
pub(super) fn join_keys(parent_path: &str, key: &str) -> String {
    if parent_path.is_empty() { key.to_owned() } else { format!("{parent_path}: {key}") }
}

#[cfg(test)]
mod tests;
