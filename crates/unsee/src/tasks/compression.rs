//! Fitting an autoencoder, to any number of rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use candle_core::{Device, Tensor};
use rand::RngExt;
use rand::seq::SliceRandom;
use unsee_io::images::{ImageShape, is_image, turn};

use super::intake::Prepared;
use super::spool::Spool;
use super::{Autoencoder, AutoencoderSummary, Input, Intake, SetAside};
use crate::coordinates::Channels;
use crate::error::fail;
use crate::matrix::{from_tensor, take_rows};
use crate::nn::{Examples, Schedule};
use crate::run::random;
use crate::vae::{KlShape, Vae, VaeNetwork, VaeShape};
use crate::{Result, Rng, Roles, Run};

/// How the columns are read and scaled is learned from this many images, or from this many vectors.
const SAMPLES: [usize; 2] = [128, 10_000];
const HELD_OUT_ROWS: usize = 256;
/// Images with no longer side get a vector for a latent.
const SMALL_SIDE: usize = 32;

/// How to fit an [`Autoencoder`]. The defaults need no tuning.
#[derive(Clone, Debug, Default)]
pub struct AutoencoderSettings {
    /// What each column is for. Known factors and weights are only kept, so that the latents have them.
    pub roles: Roles,
    /// The most training steps. By default it grows with the rows, up to a limit. At 0 nothing is trained.
    pub steps: Option<usize>,
    /// The encoder and the decoder. By default a small one that suits the rows.
    pub network: Option<VaeNetwork>,
    /// The weight of a row's KL divergence against its summed squared error, in which bytes run from -1 to 1.
    /// By default 0.01, or 0.1 for the VGG-style model, whose latents then hide less of the known factors.
    pub beta: Option<f64>,
    /// Whether images are mirrored and turned at random, which suits those that have no up.
    pub augment: bool,
    /// A folder with diffusers' `AutoencoderKL`, to start from instead of a new `network`.
    pub start: Option<PathBuf>,
}

impl Autoencoder {
    /// Fits an autoencoder to a table's images, or to its numeric features as one vector.
    pub fn fit(
        table: &RecordBatch,
        settings: &AutoencoderSettings,
        run: &Run,
    ) -> Result<(Self, Intake, AutoencoderSummary)> {
        let (count, settings) = (table.num_rows(), &settings.for_table(table));
        let step = count.div_ceil(settings.sample_rows(table)?).max(1);
        let spaced = (0..count as u64).step_by(step);
        let sample =
            arrow::compute::take_record_batch(table, &spaced.collect::<arrow::array::UInt64Array>())?;
        let batches =
            (0..count).step_by(64).map(|first| Ok((first, table.slice(first, 64.min(count - first)))));
        let data = Prepared::new(&sample, &settings.roles, run)
            .map_err(|error| error.renumbered(|row| row * step))?;
        Self::fit_batches(data, batches, settings, run)
    }

    /// As [`fit`](Self::fit), to every row of a file, of which only a few are in memory at once.
    pub fn fit_file(
        input: &Input,
        settings: &AutoencoderSettings,
        run: &Run,
    ) -> Result<(Self, Intake, AutoencoderSummary)> {
        let (quiet, settings) = (run.unheard(), &settings.for_table(&input.header()?));
        let mut sample = input.sample(Some(SAMPLES[0]), &settings.roles, &quiet)?;
        if settings.sample_rows(&sample.table).map_err(|error| input.blame(&sample, error))? > SAMPLES[0] {
            sample = input.sample(Some(SAMPLES[1]), &settings.roles, &quiet)?;
        }
        let data = Prepared::new(&sample.table, &settings.roles, run)
            .map_err(|error| input.blame(&sample, error))?;
        let fitted = Self::fit_batches(data, input.batches(0..input.rows(), |_| true)?, settings, run);
        fitted.map_err(|error| error.in_file(input.path()))
    }

    fn fit_batches(
        Prepared { columns, rows, usable, mut intake, .. }: Prepared,
        batches: impl Iterator<Item = Result<(usize, RecordBatch)>>,
        settings: &AutoencoderSettings,
        run: &Run,
    ) -> Result<(Self, Intake, AutoencoderSummary)> {
        let run = &run.stage(random::AUTOENCODER, "autoencoder");
        if columns.levels().iter().any(Option::is_some) {
            fail!(Table, "an autoencoder takes images or numbers; leave categories out of --features");
        }
        if settings.steps == Some(0) && settings.start.is_none() {
            fail!(Setting, "--steps 0 needs --from-diffusers");
        }
        if settings.beta.is_some_and(|beta| !(0. ..1e6).contains(&beta)) {
            fail!(Setting, "beta must be a number from 0 to a million");
        }
        let image = columns.image().map_or([1, 1, rows.features.ncols()], |image| image.extent());
        let channels = match columns.image().and_then(|image| image.levels()) {
            Some(256) => Channels::of_bytes(),
            _ => Channels::standardising(&take_rows(&rows.features, &usable), image[2]),
        };
        drop(rows);
        let mut vae = settings.vae(image, &mut run.rng(random::WEIGHTS))?;

        let (mut spool, mut reasons) =
            (Spool::new(image.iter().product(), run)?, BTreeMap::<_, usize>::new());
        for batch in batches {
            let (first, batch) = batch?;
            let rows = columns.read(&batch).map_err(|error| error.renumbered(|row| first + row))?;
            let usable: Vec<_> = (0..batch.num_rows()).filter(|&row| rows.reasons[row].is_none()).collect();
            spool.push(channels.forward(rows.features.as_ref()).as_ref(), &usable)?;
            rows.set_aside()
                .into_iter()
                .for_each(|(reason, rows)| *reasons.entry(reason).or_default() += rows);
            intake.rows = first + batch.num_rows();
            run.advance(0, 1)?;
        }
        // What was counted in the sample is no count of the table.
        intake.columns.iter_mut().for_each(|column| (column.missing, column.suspect) = (0, Vec::new()));
        intake.set_aside = reasons.into_iter().map(|(reason, rows)| SetAside { reason, rows }).collect();

        let mut order: Vec<_> = (0..spool.hashes.len()).collect();
        order.shuffle(&mut run.rng(random::SPLIT));
        let (held_out, training) = order.split_at(HELD_OUT_ROWS.min(order.len() / 10));
        let schedule = schedule(training.len(), &vae.shape().network, settings);
        let beta = settings.beta.unwrap_or(if matches!(vae.shape().network, VaeNetwork::Vgg { .. }) {
            0.1
        } else {
            0.01
        });
        let examples =
            Examples { training: tickets(&spool, training)?, validation: tickets(&spool, held_out)? };
        let draw = |tickets: &Tensor, rng: &mut Rng| {
            let rows: Vec<_> = tickets
                .to_vec2::<f32>()?
                .iter()
                .map(|own| own[0] as usize * HALF + own[1] as usize)
                .collect();
            let turns: Vec<u8> =
                rows.iter().map(|_| if settings.augment { rng.random() } else { 0 }).collect();
            let shape = ImageShape { height: image[0], width: image[1], channels: image[2] };
            spool.read(&rows, |position, pixels| turn(pixels, shape, turns[position]))
        };
        let training =
            (schedule.steps > 0).then(|| vae.fit(&examples, draw, beta, schedule, run)).transpose()?;
        let variance_kept =
            variance_kept(&vae, &spool.read(&held_out[..held_out.len().min(64)], |_, _| ())?)?;
        let summary = AutoencoderSummary {
            parameters: vae.parameters(),
            latent: vae.latent(),
            variance_kept,
            training,
        };
        Ok((Self { seed: run.seed(), columns, channels, vae }, intake, summary))
    }
}

impl AutoencoderSettings {
    /// With the roles that apply to an autoencoder. Its default feature is the one column of images, if there is one.
    fn for_table(&self, table: &RecordBatch) -> Self {
        let Roles { mut features, known, id, keep, weight, truth, sentinels, .. } = self.roles.clone();
        let keep = [known, keep, Vec::from_iter(weight)].concat();
        let images: Vec<_> = table.schema_ref().fields().iter().filter(|field| is_image(field)).collect();
        if let ([], [only]) = (&features[..], &images[..]) {
            features.push(only.name().clone());
        }
        Self { roles: Roles { features, id, keep, truth, sentinels, ..Roles::default() }, ..self.clone() }
    }

    fn sample_rows(&self, table: &RecordBatch) -> Result<usize> {
        Ok(SAMPLES[usize::from(!self.roles.has_images(&table.slice(0, table.num_rows().min(SAMPLES[0])))?)])
    }

    fn vae(&self, image @ [height, width, channels]: [usize; 3], rng: &mut Rng) -> Result<Vae> {
        if let Some(folder) = &self.start {
            let vae = Vae::from_diffusers(folder, [height, width])?;
            if vae.shape().image != image {
                fail!(
                    Setting,
                    "{} is for images of {} channels, and these have {channels}",
                    folder.display(),
                    vae.shape().image[2]
                );
            }
            return Ok(vae);
        }
        let network = self.network.clone().unwrap_or_else(|| match height.min(width) {
            ..8 => {
                VaeNetwork::Mlp { hidden: vec![256; 2], latent: (height * width * channels / 2).clamp(1, 32) }
            }
            _ if height.max(width) <= SMALL_SIDE => {
                VaeNetwork::Vgg { width: 16, latent: 64, pools_last: true }
            }
            _ => VaeNetwork::Kl(KlShape::small()),
        });
        Vae::new(VaeShape { image, network }, rng)
    }
}

fn schedule(rows: usize, network: &VaeNetwork, settings: &AutoencoderSettings) -> Schedule {
    let (batch, epochs, learning_rate) = match network {
        VaeNetwork::Kl(kl) if kl.groups.is_none() => (8, 6, 2e-3),
        VaeNetwork::Kl(_) => (16, 6, if settings.start.is_some() { 2e-5 } else { 2e-4 }),
        VaeNetwork::Vgg { width, .. } => (64, 8, 0.032 / *width as f64),
        VaeNetwork::Mlp { .. } => (256, 60, 2e-3),
    };
    Schedule {
        steps: settings.steps.unwrap_or((rows * epochs / batch).clamp(1000, 8000)),
        batch,
        learning_rate,
        weight_decay: 0.01,
    }
}

fn variance_kept(vae: &Vae, rows: &Tensor) -> Result<f64> {
    let [x, decoded] = [from_tensor(rows)?, from_tensor(&vae.decode(&vae.encode(rows)?[0])?)?];
    let (mut error, mut variance) = (0., 0.);
    for (x, decoded) in x.col_iter().zip(decoded.col_iter()) {
        let cells = || x.iter().zip(decoded.iter()).filter(|(x, _)| !x.is_nan());
        let centre = cells().map(|(x, _)| x).sum::<f64>() / cells().count() as f64;
        cells().for_each(|(x, decoded)| {
            (error, variance) = (error + (x - decoded).powi(2), variance + (x - centre).powi(2))
        });
    }
    Ok(1. - error / variance.max(f64::MIN_POSITIVE))
}

/// Single precision holds numbers below this whole.
const HALF: usize = 1 << 16;

/// What training gets in place of each row: its index, and part of its hash, so that other rows never take up a
/// checkpoint.
fn tickets(spool: &Spool, rows: &[usize]) -> Result<Tensor> {
    let numbers = rows
        .iter()
        .flat_map(|&row| [row / HALF, row % HALF, spool.hashes[row] as usize % HALF].map(|n| n as f32));
    Ok(Tensor::from_vec(numbers.collect(), (rows.len(), 3), &Device::Cpu)?)
}
