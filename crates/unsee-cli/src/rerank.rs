//! The command that learns from labels.

use std::path::Path;

use anyhow::Result;
use unsee::io::{AtomicFile, Writer, check_output};
use unsee::{Input, Model, Run};

use crate::Discovery;
use crate::reading::open;

/// `folder` may also be the model file within it.
pub fn rerank(
    folder: &Path,
    (data, join): (&Path, Option<&Path>),
    labels: &Path,
    (output, report): (&Path, Option<&Path>),
    run: &Run,
) -> Result<String> {
    let files = Discovery::within(folder.parent().filter(|_| folder.is_file()).unwrap_or(folder))?;
    let [model, residuals, scores] = files.results.each_ref().map(|path| &**path);
    let inputs: Vec<_> = [model, residuals, scores, data, labels].into_iter().chain(join).collect();
    report.into_iter().chain([output]).try_for_each(|path| check_output(path, &inputs))?;
    anyhow::ensure!(report != Some(output), "give --report a file of its own");
    let model = Model::load(model)?;
    let columns = model.eraser()?.columns();
    let (input, scores) = (
        model.reading(open(data, join, columns.id(), &columns.labels(), run)?),
        Input::open(scores, &[], run)?,
    );
    let labels = Input::open(labels, &["id", columns.id().unwrap_or_default()], run)?;
    let results = [&scores, &Input::open(residuals, &[], run)?];
    let ranking = unsee::rerank(&model, &input, results, &labels, run)?;

    let mut staged = vec![Writer::stage(output, &ranking.table)?];
    if let Some(path) = report {
        let exploration = ranking.explore(&model, &input, results, run)?;
        staged.push(AtomicFile::with(path, unsee_report::render_reranking(data, &exploration).as_bytes())?);
    }
    staged.into_iter().try_for_each(AtomicFile::commit)?;
    let finds = ranking.labelled.iter().filter(|(_, is_interesting)| *is_interesting).count();
    let (labelled, others) = (ranking.labelled.len(), ranking.unlabelled.len());
    Ok(format!("Ranked {others} further rows from {labelled} labels, {finds} of them interesting.\n"))
}
