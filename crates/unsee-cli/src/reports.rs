//! The summary and the report that go beside an output.

use std::path::{Path, PathBuf};

use unsee::io::AtomicFile;
use unsee::{Error, Result};

/// Their paths.
pub struct Reports([PathBuf; 2]);

impl Reports {
    pub fn beside(output: &Path) -> Self {
        Self(["summary.json", "report.html"].map(|ending| output.with_extension(ending)))
    }

    pub fn within(folder: &Path) -> Self {
        Self(["summary.json", "report.html"].map(|name| folder.join(name)))
    }

    pub fn paths(&self) -> [&Path; 2] {
        self.0.each_ref().map(PathBuf::as_path)
    }

    /// Writes both before they or the `others` replace anything, so that a failure leaves no mixture of two runs.
    pub fn commit(
        &self,
        summary: &impl serde::Serialize,
        page: &str,
        others: impl IntoIterator<Item = AtomicFile>,
    ) -> Result<()> {
        let json = serde_json::to_vec_pretty(summary).map_err(|error| Error::Numerical(error.to_string()))?;
        let own = [AtomicFile::with(&self.0[0], &json)?, AtomicFile::with(&self.0[1], page.as_bytes())?];
        Ok(others.into_iter().chain(own).try_for_each(AtomicFile::commit)?)
    }

    /// `text`, and a line that points to the report.
    pub fn after(&self, text: &str) -> String {
        format!("{text}\nReport: {}\n", self.0[1].display())
    }
}
