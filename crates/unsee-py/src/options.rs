//! The keyword arguments of Python's classes, as settings.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use unsee::flow::Description;
use unsee::vae::VaeNetwork;
use unsee::{AutoencoderSettings, Error, Result, Roles, Settings, UnfolderSettings, Unfolding};

pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let value: serde_json::Value =
        serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))?;
    serde_path_to_error::deserialize(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub roles: Roles,
    pub max_rows: Option<usize>,
    steps: Option<usize>,
    /// A description's file, or else its text.
    flow_file: Option<PathBuf>,
    flow: Option<String>,
    leave_out: Option<String>,

    architecture: Option<String>,
    latent: Option<usize>,
    beta: Option<f64>,
    augment: bool,
    from_diffusers: Option<PathBuf>,

    target: Vec<String>,
    method: Option<Unfolding>,
    anchors: Vec<(String, String)>,
    held_out: Option<f64>,

    pub score: String,
    pub low_is_strange: bool,
}

impl Options {
    pub fn settings(&self) -> Result<Settings> {
        let flow = self
            .flow_file
            .as_ref()
            .map(Description::load)
            .or(self.flow.as_deref().map(str::parse))
            .transpose()?;
        let leave_out = self.leave_out.as_deref().map(str::parse).transpose()?;
        Ok(Settings { roles: self.roles.clone(), steps: self.steps, flow, leave_out, unet: None })
    }

    pub fn autoencoder(&self) -> Result<AutoencoderSettings> {
        if self.latent.is_some() && self.architecture.is_none() {
            return Err(Error::Setting("--latent needs --architecture".into()));
        }
        let network =
            self.architecture.as_deref().map(|name| VaeNetwork::named(name, self.latent)).transpose()?;
        let Self { steps, beta, augment, .. } = *self;
        Ok(AutoencoderSettings {
            roles: self.roles.clone(),
            steps,
            network,
            beta,
            augment,
            start: self.from_diffusers.clone(),
        })
    }

    pub fn unfolder(&self) -> Result<UnfolderSettings> {
        let (Settings { roles, steps, flow, .. }, &Self { method, held_out, .. }) = (self.settings()?, self);
        Ok(UnfolderSettings {
            roles,
            target: self.target.clone(),
            method,
            anchors: self.anchors.clone(),
            steps,
            flow,
            held_out,
        })
    }
}
