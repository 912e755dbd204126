//! The files of `discover`.

use std::path::{Path, PathBuf};

use unsee::io::AtomicFile;
use unsee::{Error, Material, Result, Run};
use unsee_report::Hints;

use crate::print;
use crate::reports::Reports;

/// Where the files of `discover` go.
pub struct Discovery {
    pub(crate) results: [PathBuf; 3],
    pub(crate) reports: Reports,
}

impl Discovery {
    /// In this folder.
    pub fn within(folder: &Path) -> Result<Self> {
        if folder.is_file() {
            return Err(Error::Setting(format!(
                "{}: this is a file; name a folder for the results",
                folder.display()
            )));
        }
        let results =
            ["model.safetensors", "residuals.parquet", "scores.parquet"].map(|name| folder.join(name));
        Ok(Self { results, reports: Reports::within(folder) })
    }

    /// Each file.
    pub fn paths(&self) -> Vec<&Path> {
        self.results.iter().map(PathBuf::as_path).chain(self.reports.paths()).collect()
    }

    /// Does the main job, and gives the text about it.
    pub fn write(&self, material: &Material, hints: &Hints, run: &Run) -> Result<String> {
        let [model_path, residuals, scores] = &self.results;
        let (model, summary, tables) = material.discover([residuals, scores], run)?;
        let model = AtomicFile::with(model_path, &model.to_bytes()?)?;
        let page = unsee_report::render_with(material.path(), &summary, hints);
        self.reports.commit(&summary, &page, tables.into_iter().chain([model]))?;
        Ok(print::discovery(&summary) + &print::compression(material))
    }
}
