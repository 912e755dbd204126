//! Figure 6 of "What We Don't C": galaxies, their round versions, and what their class had put in the picture.

mod common;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use common::classifier::Classifier;
use common::tables::{mosaic, pictures, rows_where};
use common::{Options, header};
use unsee::arrow::array::{AsArray, RecordBatch};
use unsee::arrow::compute::{cast, concat_batches};
use unsee::arrow::datatypes::{DataType, Schema};
use unsee::io::images::{self, ImageShape, Images, turn};
use unsee::matching::UNetShape;
use unsee::vae::{KlShape, VaeNetwork};
use unsee::{Autoencoder, AutoencoderSettings, Eraser, Input, LATENT, Model, Roles, Run, Settings};

/// The most pixels of the galaxies that the classifier and the edits take. Every tenth galaxy is edited.
const JUDGED: usize = 3000 * 256 * 256;
const SHOWN: usize = 8;
/// The field is what lies beyond this share of the side from the centre.
const GALAXY: f64 = 0.4;

#[derive(Parser)]
struct Arguments {
    /// A table of 8-bit images and their classes
    data: PathBuf,
    /// The column of classes: for Galaxy10, `ans` in HDF5 and `label` in Parquet
    #[arg(long, default_value = "class")]
    class: String,
    /// The class to turn galaxies into: for Galaxy10, 2
    #[arg(long, default_value = "round")]
    round: String,
    #[command(flatten)]
    options: Options,
}

/// The root mean square of the differences between two sets of images, in the field.
fn field_change(a: &Images, b: &Images) -> f64 {
    let ImageShape { height, width, channels } = a.shape;
    let is_field = |cell: usize| {
        let [y, x] = [(cell / channels / width % height, height), (cell / channels % width, width)]
            .map(|(at, side)| (at as f64 + 0.5) / side as f64 - 0.5);
        x.hypot(y) > GALAXY
    };
    let squares = (0..a.pixels.len())
        .filter(|&cell| is_field(cell))
        .map(|cell| f64::from(a.pixels[cell] - b.pixels[cell]).powi(2));
    unsee::stats::mean(&squares.collect::<Vec<_>>()).sqrt()
}

/// The latents of every galaxy in all its eight turns, so that the flow cannot learn the galaxies by heart.
fn turned_latents(data: &Path, autoencoder: &Autoencoder, [image, class]: [&str; 2]) -> Result<RecordBatch> {
    let (reader, mut parts) = (unsee::io::Reader::open(data)?, Vec::new());
    for batch in reader.batches(0..reader.rows(), |name| name == image || name == class)? {
        let batch = batch?;
        let upright = pictures(&batch, image)?;
        for how in 0..8 {
            let mut turned = upright.clone();
            turned.pixels.chunks_mut(upright.shape.values()).for_each(|own| turn(own, upright.shape, how));
            let (field, column) = images::column(image, &turned);
            let schema = Schema::new(vec![field, batch.schema().field_with_name(class)?.clone()]);
            parts.push(
                autoencoder
                    .encode(&RecordBatch::try_new(schema.into(), vec![column, batch[class].clone()])?)?,
            );
        }
    }
    Ok(concat_batches(parts[0].schema_ref(), &parts)?)
}

fn main() -> Result<()> {
    let Arguments { data, class, round, options } = Arguments::parse();
    let (run, input) = (options.run(), Input::open(&data, &[&class], &options.run())?);
    let schema = unsee::io::Reader::open(&data)?.schema();
    let image = schema
        .fields()
        .iter()
        .find(|field| unsee::io::images::is_image(field))
        .context("the table has no images")?
        .name();
    let roles = Roles {
        features: vec![image.clone()],
        known: vec![class.clone()],
        categorical: vec![class.clone()],
        ..Roles::default()
    };
    let shape = pictures(&input.sample(Some(1), &roles, &Run::default())?.table, image)?.shape;
    let real = input.sample(Some(JUDGED / (shape.height * shape.width)), &roles, &run)?.table;

    let (network, steps) =
        options.pick((None, None), (Some(VaeNetwork::Kl(KlShape::paper())), Some(200_000)));
    let settings = AutoencoderSettings {
        roles: roles.clone(),
        network,
        steps: options.steps.or(steps),
        augment: true,
        ..Default::default()
    };
    let (autoencoder, _, summary) = Autoencoder::fit_file(&input, &settings, &run)?;
    let (autoencoder, roles) = (Arc::new(autoencoder), Roles { features: vec![LATENT.into()], ..roles });
    let latents = turned_latents(&data, &autoencoder, [image, &class])?;
    let (unet, steps) = options
        .pick((None, Some(8000)), (Some(UNetShape::paper(autoencoder.vae().latent(), 0)), Some(100_000)));
    let (eraser, ..) = Eraser::fit(
        &latents,
        &Settings { roles, steps: options.steps.or(steps), unet, ..Settings::default() },
        &run,
    )?;

    let classes = cast(&real[class.as_str()], &DataType::Utf8)?;
    let is_round: Vec<_> = classes.as_string::<i32>().iter().map(|own| own == Some(&round)).collect();
    let labels: Vec<_> =
        (0..real.num_rows()).filter(|row| row % 10 > 0).map(|row| usize::from(is_round[row])).collect();
    let classifier = Classifier::fit(
        &pictures(&rows_where(&real, |row| row % 10 > 0)?, image)?,
        &labels,
        (options.steps.unwrap_or(5000), true),
        &mut run.rng("classifier"),
    )?;
    let [others, rounds] =
        [false, true].map(|wanted| rows_where(&real, |row| row % 10 == 0 && is_round[row] == wanted));
    let (others, rounds) = (others?, rounds?);
    let before = autoencoder.encode(&others)?;
    let [original, decoded, edited] = [
        others,
        autoencoder.decode(&before)?,
        autoencoder.decode(&eraser.edit(&before, &[(&class, &round)])?)?,
    ]
    .map(|table| pictures(&table, image));
    let (original, decoded, edited) = (original?, decoded?, edited?);

    let mut text = format!("{summary}\n\n") + &header("Galaxies | Called round");
    for (name, images) in [
        ("Round, real", &pictures(&rounds, image)?),
        ("Others, real", &original),
        ("Others, decoded", &decoded),
        ("Others, made round", &edited),
    ] {
        text += &format!("| {name} | {:.0}% |\n", 100. * classifier.agreement(images, |_| 1)?);
    }
    let (change, error) = (field_change(&edited, &decoded), field_change(&original, &decoded));
    text += &format!(
        "\nIn the field, an edit changes pixels by {change:.2} levels of 255, and the autoencoder by {error:.2} (root mean squares).\n"
    );

    let count = SHOWN.min(before.num_rows());
    let first = |images: &Images| images.pixels[..count * images.shape.values()].to_vec();
    let residual = first(&decoded)
        .iter()
        .zip(first(&edited))
        .map(|(decoded, edited)| (128. + decoded - edited).clamp(0., 255.))
        .collect();
    options.save(
        "galaxies.png",
        mosaic(
            [first(&original), first(&decoded), first(&edited), residual].concat(),
            original.shape,
            count,
        )?,
    )?;
    options.save("model.safetensors", Model::from(eraser).after(Some(autoencoder)).to_bytes()?)?;
    options.finish(&text)
}
