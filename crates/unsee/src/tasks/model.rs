//! What one model file holds.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unsee_io::AtomicFile;

use super::{Autoencoder, Density, Eraser, Unfolder};
use crate::archive;
use crate::error::fail;
use crate::{Error, Result};

/// An eraser, a density or both, and any autoencoder whose latents they take; or an autoencoder or an unfolder alone.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub(super) autoencoder: Option<Arc<Autoencoder>>,
    pub(super) eraser: Option<Eraser>,
    pub(super) density: Option<Density>,
    pub(super) unfolder: Option<Unfolder>,
}

impl From<Eraser> for Model {
    fn from(eraser: Eraser) -> Self {
        Self { eraser: Some(eraser), ..Self::default() }
    }
}

impl From<Density> for Model {
    fn from(density: Density) -> Self {
        Self { density: Some(density), ..Self::default() }
    }
}

impl From<Unfolder> for Model {
    fn from(unfolder: Unfolder) -> Self {
        Self { unfolder: Some(unfolder), ..Self::default() }
    }
}

impl From<Autoencoder> for Model {
    fn from(autoencoder: Autoencoder) -> Self {
        Self::default().after(Some(autoencoder.into()))
    }
}

impl Model {
    /// This model, with the autoencoder whose latents it was fitted to.
    pub fn after(self, autoencoder: Option<Arc<Autoencoder>>) -> Self {
        Self { autoencoder, ..self }
    }

    /// Its autoencoder.
    pub fn autoencoder(&self) -> Result<&Arc<Autoencoder>> {
        part(self.autoencoder.as_ref(), "autoencoder")
    }

    /// Its eraser.
    pub fn eraser(&self) -> Result<&Eraser> {
        part(self.eraser.as_ref(), "eraser")
    }

    /// Its density.
    pub fn density(&self) -> Result<&Density> {
        part(self.density.as_ref(), "density")
    }

    /// Its density, without the rest.
    pub fn into_density(self) -> Result<Density> {
        part(self.density, "density")
    }

    /// Its unfolder.
    pub fn unfolder(&self) -> Result<&Unfolder> {
        part(self.unfolder.as_ref(), "unfolder")
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = archive::encode(self)?;
        // JSON has no infinity, and a file that cannot be read must not be written.
        if Self::from_bytes(&bytes).is_err() {
            fail!(Numerical, "the model holds numbers too large to store; rescale columns that reach 1e300");
        }
        Ok(bytes)
    }

    /// The model in the contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        archive::decode(bytes)
    }

    /// Writes its file, which appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(AtomicFile::with(path, &self.to_bytes()?)?.commit()?)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let bytes = std::fs::read(&path).map_err(|error| Error::Model(error.to_string()));
        bytes.and_then(|bytes| Self::from_bytes(&bytes)).map_err(|error| error.in_file(path))
    }
}

fn part<T>(part: Option<T>, kind: &str) -> Result<T> {
    part.ok_or_else(|| Error::Model(format!("this model has no {kind}; make one with `unsee fit {kind}`")))
}
