//! The commands that train: a table in, and a model out.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use unsee::io::check_output;
use unsee::{Autoencoder, Latents, Material, Model, Run, Settings};
use unsee_report::Hints;

use crate::arguments::{Compression, Fit, Kind, Response};
use crate::reading::open_table;
use crate::{Discovery, print, unfolding};

/// `latents` hold unless the options name an autoencoder.
fn material(fit: &Fit, outputs: &[&Path], latents: Latents, run: &Run) -> Result<Material> {
    ensure!(fit.steps != Some(0), "--steps must be at least 1");
    let settings = fit.settings()?;
    check_outputs(outputs, fit, &[settings.flow.as_ref().and_then(|flow| flow.base.as_ref())])?;
    let (input, roles) = open_table(&fit.table, run)?;
    let latents = match &fit.autoencoder {
        Some(path) => {
            Latents::Of(Model::load(path)?.autoencoder().map_err(|error| error.in_file(path))?.clone())
        }
        None => latents,
    };
    Ok(Material::new(input, Settings { roles, ..settings }, latents, fit.table.max_rows, run)?)
}

/// No output may replace an input of the fit, or one of the `others`.
pub fn check_outputs(outputs: &[&Path], fit: &Fit, others: &[Option<&PathBuf>]) -> Result<()> {
    let inputs =
        [Some(&fit.table.data), fit.table.join.as_ref(), fit.flow.as_ref(), fit.autoencoder.as_ref()];
    let inputs: Vec<_> = inputs.iter().chain(others).flatten().map(|path| path.as_path()).collect();
    Ok(outputs.iter().try_for_each(|output| check_output(output, &inputs))?)
}

pub fn discover(fit: &Fit, folder: &Path, words: &[String], run: &Run) -> Result<String> {
    let files = Discovery::within(folder)?;
    let command = |words: Vec<&str>| shlex::try_join(["unsee"].into_iter().chain(words)).unwrap_or_default();
    let removal = |column: &str| {
        // A comma would start another name, so a glob stands for it. A dash would start another option.
        let (name, mut words) = (column.replace(',', "?"), Vec::from_iter(words.iter().map(String::as_str)));
        let joined = format!("--known={name}");
        words.extend(if name.starts_with('-') { vec![&*joined] } else { vec!["--known", &name] });
        command(words)
    };
    let [folder, data] = [folder, &fit.table.data].map(|path| path.to_string_lossy());
    let join = fit.table.join.as_ref().map(|path| format!("--join={}", path.display()));
    let again =
        ["rerank", &folder, &data, "--labels", "labels.csv", "-o", "ranked.parquet", "--report", "next.html"];
    let hints =
        Hints { removal: &removal, rerank: command(again.into_iter().chain(join.as_deref()).collect()) };
    Ok(files.reports.after(&files.write(
        &material(fit, &files.paths(), Latents::OfImages, run)?,
        &hints,
        run,
    )?))
}

pub fn model(
    kind: Kind,
    fit: &Fit,
    (compression, response): (&Compression, &Response),
    output: &Path,
    run: &Run,
) -> Result<String> {
    ensure!(
        fit.flow.is_none() || matches!(kind, Kind::Density | Kind::Unfolder),
        "--flow describes a density, not an eraser or an autoencoder; leave it out"
    );
    ensure!(
        *compression == Compression::default() || matches!(kind, Kind::Autoencoder),
        "an autoencoder's options go with `fit autoencoder`; then pass its file as --autoencoder"
    );
    ensure!(
        *response == Response::default() || matches!(kind, Kind::Unfolder),
        "--target and its like go with `fit unfolder`"
    );
    let (model, text) = match kind {
        Kind::Autoencoder => return autoencoder(fit, compression, output, run),
        Kind::Unfolder => return unfolding::fit(fit, response, output, run),
        Kind::Eraser => {
            let material = material(fit, &[output], Latents::OfImages, run)?;
            let (model, intake, summary) = material.eraser(run)?;
            (model, print::compression(&material) + &print::fit(&intake, &print::eraser(&summary)))
        }
        Kind::Density => {
            let (model, intake, summary) = material(fit, &[output], Latents::None, run)?.density(run)?;
            (model, print::fit(&intake, &print::density(&summary)))
        }
    };
    model.save(output)?;
    Ok(text)
}

fn autoencoder(fit: &Fit, compression: &Compression, output: &Path, run: &Run) -> Result<String> {
    ensure!(
        fit.autoencoder.is_none() && fit.table.max_rows.is_none() && fit.leave_out.is_none(),
        "an autoencoder is fitted anew, to all rows; leave out --autoencoder, --max-rows and --leave-out"
    );
    check_outputs(&[output], fit, &[])?;
    let (input, roles) = open_table(&fit.table, run)?;
    let (autoencoder, intake, summary) =
        Autoencoder::fit_file(&input, &compression.settings(roles, fit.steps)?, run)?;
    let model = Model::from(autoencoder);
    model.save(output)?;
    if let Some(folder) = &compression.to_diffusers {
        model.autoencoder()?.vae().save_diffusers(folder)?;
    }
    Ok(print::fit(&intake, &summary))
}
