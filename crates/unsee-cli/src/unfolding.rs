//! The commands of an unfolder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use unsee::arrow::array::RecordBatch;
use unsee::io::{AtomicFile, Writer, check_output};
use unsee::{Draws, Input, Model, Run, Settings, Shard, Unfolder, Way};

use crate::apply::open_for;
use crate::arguments::{Files, Fit, Histograms, Response};
use crate::fit::check_outputs;
use crate::print;
use crate::reading::open_table;
use crate::reports::Reports;

pub fn fit(fit: &Fit, response: &Response, output: &Path, run: &Run) -> Result<String> {
    ensure!(
        fit.autoencoder.is_none() && fit.leave_out.is_none() && fit.steps != Some(0),
        "an unfolder takes no --autoencoder and no --leave-out, and at least 1 of --steps"
    );
    let (settings, reports) = (fit.settings()?, Reports::beside(output));
    let base = settings.flow.as_ref().and_then(|flow| flow.base.as_ref());
    check_outputs(&[&[output], &reports.paths()[..]].concat(), fit, &[base, response.unpaired.as_ref()])?;
    let (input, roles) = open_table(&fit.table, run)?;
    let settings = response.settings(Settings { roles, ..settings });
    let truth = response.unpaired.as_ref().map(|path| Input::open(path, &[], run)).transpose()?;
    let (unfolder, summary) = Unfolder::fit_file(&input, truth.as_ref(), &settings, fit.table.max_rows, run)?;
    let model = AtomicFile::with(output, &Model::from(unfolder).to_bytes()?)?;
    reports.commit(&summary, &unsee_report::render_closure(input.path(), &summary), [model])?;
    Ok(reports.after(&print::closure(&summary)))
}

/// Where a file will lie, however its folder is spelled.
fn place(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name)))
}

pub fn apply(files: &Files, count: usize, histograms: Option<&Histograms>, run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let unfolder = model.unfolder().map_err(|error| error.in_file(&files.model))?;
    let way = if histograms.is_some() { Way::Unfold } else { Way::Fold };
    let (columns, output) = (unfolder.columns(way), histograms.and_then(|own| own.output.as_ref()));
    if let Some(output) = output {
        ensure!(place(output)? != place(&files.output)?, "give --histograms a file of its own");
        ensure!(
            files.shard == Shard::ALL,
            "--histograms are of the whole table; write them without --shard, and give the shards --iterations"
        );
        check_output(output, &files.inputs())?;
    }
    let input = open_for(files, columns, run)?;
    let settings = histograms.map(Histograms::settings).transpose()?.flatten();
    let spectra = settings.map(|settings| unfolder.spectra_of_file(&input, &settings, run)).transpose()?;
    let staged = output
        .zip(spectra.as_ref())
        .map(|(path, spectra)| Ok::<_, anyhow::Error>(Writer::stage(path, &spectra.table()?)?))
        .transpose()?;

    let draw = |first_row, table: &RecordBatch| {
        let draws = Draws { count, first_row, prior: spectra.as_ref().map(|spectra| &spectra.prior) };
        if way == Way::Unfold { unfolder.unfold(table, draws, run) } else { unfolder.fold(table, draws, run) }
    };
    let input = input.for_draws(count, columns);
    let tally = unsee::map_placed_file(&input, files.shard, &files.output, columns, draw, run)?;
    staged.map(AtomicFile::commit).transpose()?;
    let text = match &spectra {
        Some(spectra) => print::tables(output.and(spectra.agreement("The table's own targets"))),
        None if way == Way::Unfold => {
            "Each row's draws assume the simulation's prior. For a spectrum, use --histograms.\n".into()
        }
        None => String::new(),
    };
    Ok(print::tally(&tally) + &text)
}
