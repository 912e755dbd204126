//! The commands that use a model: a table in, and a table out.

use std::path::Path;

use anyhow::Result;
use unsee::arrow::array::RecordBatch;
use unsee::io::{Writer, check_output};
use unsee::{Columns, Density, Input, Marks, Model, Removal, Run};

use crate::arguments::Files;
use crate::print;
use crate::reading::open;

/// Checks the output of a model with these columns, and opens its input.
pub fn open_for(files: &Files, columns: &Columns, run: &Run) -> Result<Input> {
    check_output(&files.output, &files.inputs())?;
    open(&files.data, files.join.as_deref(), columns.id(), &columns.labels(), run)
}

fn map(
    input: &Input,
    files: &Files,
    columns: &Columns,
    task: impl Fn(&RecordBatch) -> unsee::Result<RecordBatch> + Send + Sync,
    run: &Run,
) -> Result<String> {
    Ok(print::tally(&unsee::map_file(input, files.shard, &files.output, columns, task, run)?))
}

pub fn residual(files: &Files, removal: Removal, run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let eraser = model.eraser().map_err(|error| error.in_file(&files.model))?;
    let input = model.reading(open_for(files, eraser.columns(), run)?);
    map(&input, files, eraser.columns(), |table| eraser.residual(table, removal), run)
}

pub fn edit(files: &Files, changes: &[(String, String)], run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let eraser = model.eraser().map_err(|error| error.in_file(&files.model))?;
    eraser.warn_of_extrapolation(changes, run);
    let edit = |table: &RecordBatch| model.edit(table, changes, run);
    map(&model.reading(open_for(files, eraser.columns(), run)?), files, eraser.columns(), edit, run)
}

pub fn score(files: &Files, marks: Option<Marks>, samples: Option<u16>, run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let columns = model.density().map_err(|error| error.in_file(&files.model))?.columns();
    let input = model.reading(open_for(files, columns, run)?);
    let density =
        samples.into_iter().map(usize::from).fold(model.into_density()?, Density::with_importance_samples);
    let text = match marks {
        Some(marks) => {
            let (tally, comparison) =
                unsee::score_file(&input, files.shard, &files.output, &density, marks, run)?;
            print::tally(&tally) + &print::comparison(comparison.as_ref())
        }
        None => map(&input, files, density.columns(), |table| density.score(table), run)?,
    };
    Ok(density.importance_samples().map_or(String::new(), print::bound) + &text)
}

pub fn encode(files: &Files, run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let autoencoder = model.autoencoder().map_err(|error| error.in_file(&files.model))?;
    let columns = autoencoder.columns();
    map(&open_for(files, columns, run)?, files, columns, |table| autoencoder.encode(table), run)
}

pub fn decode(files: &Files, run: &Run) -> Result<String> {
    let model = Model::load(&files.model)?;
    let autoencoder = model.autoencoder().map_err(|error| error.in_file(&files.model))?;
    let input = open_for(files, autoencoder.columns(), run)?;
    Ok(print::tally(&unsee::decode_file(&input, files.shard, &files.output, autoencoder, run)?))
}

pub fn sample(
    path: &Path,
    count: Option<usize>,
    given: Option<&Path>,
    output: &Path,
    run: &Run,
) -> Result<String> {
    check_output(output, &[path, given.unwrap_or(path)])?;
    let (model, run) = (Model::load(path)?, &run.stage(unsee::random::ROWS, "rows"));
    let density = model.density().map_err(|error| error.in_file(path))?;
    let table =
        given.map(|given| Input::open(given, &density.columns().labels(), run)?.read_all()).transpose()?;
    let count = count.or(table.as_ref().map(RecordBatch::num_rows)).unwrap_or_default();
    let batches =
        model.sample(count, table.as_ref(), run).map_err(|error| error.in_file(given.unwrap_or(path)))?;
    let mut writer = None;
    for batch in batches {
        let batch = batch?;

        match &mut writer {
            Some(writer) => writer,
            None => writer.insert(Writer::create(output, batch.schema())?),
        }
        .write(&batch)?;
    }
    writer.map(|writer| writer.finish()?.commit()).transpose()?;
    Ok(String::new())
}
