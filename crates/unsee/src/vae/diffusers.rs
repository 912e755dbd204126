//! The folder in which diffusers keeps an `AutoencoderKL`.

use std::collections::BTreeMap;
use std::path::Path;

use candle_core::{DType, Device};
use safetensors::tensor::TensorView;
use serde::{Deserialize, Serialize};
use unsee_io::AtomicFile;

use super::{KlShape, Vae, VaeNetwork, VaeShape};
use crate::array::Array;
use crate::error::fail;
use crate::{Error, Result};

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "diffusion_pytorch_model.safetensors";
/// The names of attention's layers in old files, and today.
const RENAMED: [(&str, &str); 4] =
    [(".query.", ".to_q."), (".key.", ".to_k."), (".value.", ".to_v."), (".proj_attn.", ".to_out.0.")];

#[derive(Serialize, Deserialize)]
struct Config {
    _class_name: String,
    act_fn: String,
    in_channels: usize,
    out_channels: usize,
    block_out_channels: Vec<usize>,
    down_block_types: Vec<String>,
    up_block_types: Vec<String>,
    layers_per_block: usize,
    latent_channels: usize,
    #[serde(default = "usual_groups")]
    norm_num_groups: usize,
    mid_block_add_attention: Option<bool>,
}

fn usual_groups() -> usize {
    32
}

impl Config {
    fn of(kl: &KlShape, groups: usize, channels: usize) -> Self {
        let blocks = |name: &str| vec![name.to_owned(); kl.channels.len()];
        Self {
            _class_name: "AutoencoderKL".into(),
            act_fn: "silu".into(),
            in_channels: channels,
            out_channels: channels,
            block_out_channels: kl.channels.clone(),
            down_block_types: blocks("DownEncoderBlock2D"),
            up_block_types: blocks("UpDecoderBlock2D"),
            layers_per_block: kl.layers,
            latent_channels: kl.latent,
            norm_num_groups: groups,
            mid_block_add_attention: Some(kl.attention),
        }
    }

    fn shape(self, [height, width]: [usize; 2]) -> Result<VaeShape> {
        let kl = KlShape {
            channels: self.block_out_channels.clone(),
            layers: self.layers_per_block,
            latent: self.latent_channels,
            groups: Some(self.norm_num_groups),
            attention: self.mid_block_add_attention.unwrap_or(true),
            patch: 1,
        };
        let ours = Self::of(&kl, self.norm_num_groups, self.in_channels);
        let kind = |own: Self| {
            (own._class_name, own.act_fn, own.out_channels, own.down_block_types, own.up_block_types)
        };
        let image = [height, width, self.in_channels];
        if kind(self) != kind(ours) {
            fail!(
                Model,
                "only an AutoencoderKL with SiLU, the plain blocks, and as many channels out as in can be read"
            );
        }
        Ok(VaeShape { image, network: VaeNetwork::Kl(kl) })
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Model(format!("{error}; give the folder that diffusers' `save_pretrained` wrote"))
}

fn read_tensors(path: &Path) -> Result<BTreeMap<String, Array<f32>>> {
    let tensors = candle_core::safetensors::load(path, &Device::Cpu).map_err(unreadable)?.into_iter();
    let arrays = tensors.map(|(name, tensor)| {
        let values = tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
        Ok((
            RENAMED.iter().fold(name, |name, (old, new)| name.replace(old, new)),
            Array { shape: tensor.dims().into(), values },
        ))
    });
    arrays.collect()
}

impl Vae {
    /// Reads the folder that diffusers' `save_pretrained` wrote, for images of this height and width. Its
    /// scaling factor is not applied.
    pub fn from_diffusers(folder: impl AsRef<Path>, size: [usize; 2]) -> Result<Self> {
        let [config, weights] = [CONFIG, WEIGHTS].map(|name| folder.as_ref().join(name));
        let read = || {
            serde_json::from_slice::<Config>(&std::fs::read(&config).map_err(unreadable)?)
                .map_err(unreadable)?
                .shape(size)
        };
        let shape = read().map_err(|error| error.in_file(&config))?;
        Self::build(shape, |layout| layout.load(&read_tensors(&weights)?))
            .map_err(|error| error.in_file(&weights))
    }

    /// Writes a folder that diffusers' `AutoencoderKL.from_pretrained` reads.
    pub fn save_diffusers(&self, folder: impl AsRef<Path>) -> Result<()> {
        let VaeNetwork::Kl(kl @ KlShape { groups: Some(groups), patch: 1, .. }) = &self.shape.network else {
            fail!(
                Model,
                "diffusers has only the AutoencoderKL with GroupNorm and no patches; fit with --architecture kl"
            );
        };
        let (named, unwritable) =
            (self.weights.named()?, |error: &dyn std::fmt::Display| Error::Model(error.to_string()));
        let views = named.iter().map(|(name, array)| {
            Ok((
                name,
                TensorView::new(
                    safetensors::Dtype::F32,
                    array.shape.clone(),
                    bytemuck::cast_slice(&array.values),
                )?,
            ))
        });
        let weights = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, None));
        let config = serde_json::to_vec_pretty(&Config::of(kl, *groups, self.shape.image[2]));
        let files = [
            AtomicFile::with(folder.as_ref().join(WEIGHTS), &weights.map_err(|error| unwritable(&error))?)?,
            AtomicFile::with(folder.as_ref().join(CONFIG), &config.map_err(|error| unwritable(&error))?)?,
        ];
        Ok(files.into_iter().try_for_each(AtomicFile::commit)?)
    }
}
