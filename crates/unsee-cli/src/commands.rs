//! Which work each command stands for.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use unsee::{CalibratorSettings, Marks, Removal, Run};

use crate::arguments::{Command, Table, changes};
use crate::calibrate::calibrate;
use crate::reading::open_table;
use crate::rerank::rerank;
use crate::{apply, fit, print, unfolding};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);

impl Command {
    /// Does the work, and gives the text for standard output. `words` are what the user typed.
    pub fn run(self, words: &[String], run: &Run) -> Result<String> {
        match self {
            Self::Discover { fit, output } => with_checkpoints(output.join(".checkpoint"), run, |run| {
                fit::discover(&fit, &output, words, run)
            }),
            Self::Fit { kind, fit, compression, response, output } => {
                with_checkpoints(output.with_added_extension("checkpoint"), run, |run| {
                    fit::model(kind, &fit, (&compression, &response), &output, run)
                })
            }
            Self::Inspect { table } => inspect(&table, run),
            Self::Residual { files, guidance, time } => {
                apply::residual(&files, Removal { guidance, time }, run)
            }
            Self::Edit { files, set } => apply::edit(&files, &changes(&set)?, run),
            Self::Score { files, truth, weight, samples } => {
                let marks = truth.as_deref().map(|truth| Marks { truth, weight: weight.as_deref() });
                apply::score(&files, marks, samples, run)
            }
            Self::Unfold { files, draws, histograms } => {
                unfolding::apply(&files, draws, Some(&histograms), run)
            }
            Self::Fold { files, draws } => unfolding::apply(&files, draws, None, run),
            Self::Calibrate { table, score, low_is_strange, reference, output } => {
                let settings = CalibratorSettings { score, low_is_strange, ..Default::default() };
                calibrate(&table, settings, reference.as_deref(), &output, run)
            }
            Self::Rerank { folder, data, join, labels, output, report } => {
                rerank(&folder, (&data, join.as_deref()), &labels, (&output, report.as_deref()), run)
            }
            Self::Encode { files } => apply::encode(&files, run),
            Self::Decode { files } => apply::decode(&files, run),
            Self::Sample { model, count, given, output } => {
                apply::sample(&model, count, given.as_deref(), &output, run)
            }
        }
    }
}

/// Runs `work` with checkpoints in `folder`, which are deleted once it has succeeded.
fn with_checkpoints(folder: PathBuf, run: &Run, work: impl FnOnce(&Run) -> Result<String>) -> Result<String> {
    let text = work(&run.clone().checkpointed(&folder, CHECKPOINT_INTERVAL))?;
    unsee::nn::discard_checkpoints(&folder);
    Ok(text)
}

fn inspect(table: &Table, run: &Run) -> Result<String> {
    let (input, roles) = open_table(table, run)?;
    let sample = input.sample(table.max_rows, &roles, run)?;
    let columns = unsee::inspect(&sample.table, &roles).map_err(|error| input.blame(&sample, error))?;
    Ok(print::inspection(input.rows(), &columns))
}
