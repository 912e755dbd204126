//! The options of an autoencoder.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use unsee::vae::VaeNetwork;
use unsee::{AutoencoderSettings, Roles};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "For an autoencoder")]
pub struct Compression {
    /// Its networks [default: a small one that suits the data]
    #[arg(long)]
    architecture: Option<Network>,
    /// The length of the latent, or for `small` and `kl` its channels [default: 64, or 4]
    #[arg(long, value_name = "N", requires = "architecture")]
    latent: Option<usize>,
    /// The weight of the KL divergence against the summed squared error [default: 0.01; 0.1 for `vgg`]
    #[arg(long)]
    beta: Option<f64>,
    /// Mirror and turn the images at random, which suits those that have no up
    #[arg(long)]
    augment: bool,
    /// Start from this folder of diffusers' AutoencoderKL; `--steps 0` takes it as it is
    #[arg(long, value_name = "DIR", conflicts_with = "architecture")]
    from_diffusers: Option<PathBuf>,
    /// Also write the autoencoder as such a folder
    #[arg(long, value_name = "DIR")]
    pub to_diffusers: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Network {
    /// A light residual network, whose latent is an image with an eighth of the sides
    Small,
    /// diffusers' AutoencoderKL at the size of "What We Don't C", with the same latent
    Kl,
    /// Plain convolutions and pooling, whose latent is a vector
    Vgg,
    /// Dense layers, for vectors such as spectra
    Mlp,
}

impl Compression {
    pub fn settings(&self, roles: Roles, steps: Option<usize>) -> anyhow::Result<AutoencoderSettings> {
        let name = self.architecture.and_then(|network| network.to_possible_value());
        let network = name.map(|name| VaeNetwork::named(name.get_name(), self.latent)).transpose()?;
        let is_diffusers = self.from_diffusers.is_some() || self.architecture == Some(Network::Kl);
        anyhow::ensure!(
            is_diffusers || self.to_diffusers.is_none(),
            "--to-diffusers needs --architecture kl or --from-diffusers"
        );
        Ok(AutoencoderSettings {
            roles,
            steps,
            network,
            beta: self.beta,
            augment: self.augment,
            start: self.from_diffusers.clone(),
        })
    }
}
