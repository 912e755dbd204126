//! From a table of any size, of numbers or of images, to a model.

use std::path::Path;
use std::sync::Arc;

use unsee_io::AtomicFile;

use super::{
    Autoencoder, AutoencoderSettings, AutoencoderSummary, Density, DensitySummary, Eraser, EraserSummary,
    Input, Intake, LATENT, Model, Sample, Settings, Summary, discover_file,
};
use crate::{Result, Run};

/// Whose latents take the place of the features.
pub enum Latents {
    /// Nobody's.
    None,
    /// A new autoencoder's, if the feature is a column of images.
    OfImages,
    /// This autoencoder's.
    Of(Arc<Autoencoder>),
}

/// What an eraser or a density is fitted to: a sample of a table, or of its latents.
pub struct Material {
    input: Input,
    sample: Sample,
    settings: Settings,
    autoencoder: Option<Arc<Autoencoder>>,
    /// How the autoencoder's fit went, if it is new.
    pub compression: Option<AutoencoderSummary>,
}

impl Material {
    /// Takes up to `most_rows`, as [`Input::sample`] does.
    pub fn new(
        mut input: Input,
        mut settings: Settings,
        latents: Latents,
        most_rows: Option<usize>,
        run: &Run,
    ) -> Result<Self> {
        let roles = &mut settings.roles;
        let (autoencoder, compression) = match latents {
            Latents::Of(autoencoder) => (Some(autoencoder), None),
            Latents::OfImages if input.has_images(roles)? => {
                let own =
                    AutoencoderSettings { roles: roles.clone(), steps: settings.steps, ..Default::default() };
                let (autoencoder, _, summary) = Autoencoder::fit_file(&input, &own, run)?;
                (Some(autoencoder.into()), Some(summary))
            }
            _ => (None, None),
        };
        if let Some(autoencoder) = &autoencoder {
            let id = autoencoder.columns().id().filter(|id| input.has_column(id));
            roles.id = roles.id.take().or(id.map(str::to_owned));
            (input, roles.features) = (input.encoded(Arc::clone(autoencoder), false), vec![LATENT.into()]);
        }
        let sample = input.sample(most_rows, roles, run)?;
        Ok(Self { input, sample, settings, autoencoder, compression })
    }

    /// The table's file.
    pub fn path(&self) -> &Path {
        self.input.path()
    }

    /// See [`Eraser::fit`].
    pub fn eraser(&self, run: &Run) -> Result<(Model, Intake, EraserSummary)> {
        self.finish(Eraser::fit(&self.sample.table, &self.settings, run))
    }

    /// See [`Density::fit`].
    pub fn density(&self, run: &Run) -> Result<(Model, Intake, DensitySummary)> {
        self.finish(Density::fit(&self.sample.table, &self.settings, run))
    }

    /// See [`discover_file`].
    pub fn discover(&self, outputs: [&Path; 2], run: &Run) -> Result<(Model, Summary, [AtomicFile; 2])> {
        let (model, summary, tables) =
            discover_file(&self.input, &self.sample, &self.settings, outputs, run)?;
        Ok((model.after(self.autoencoder.clone()), summary, tables))
    }

    fn finish<T>(&self, fitted: Result<(impl Into<Model>, Intake, T)>) -> Result<(Model, Intake, T)> {
        let (model, mut intake, summary) = fitted.map_err(|error| self.input.blame(&self.sample, error))?;
        intake.sampled_from = self.sample.indices.as_ref().map(|_| self.input.rows());
        Ok((model.into().after(self.autoencoder.clone()), intake, summary))
    }
}
