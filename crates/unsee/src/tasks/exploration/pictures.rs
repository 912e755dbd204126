//! The images of a report.

use faer::Mat;
use rayon::prelude::*;
use serde::Serialize;
use unsee_io::images::{ImageShape, Images, thumbnail};

use super::Scene;
use crate::columns::{FactorKind, Pixels};
use crate::matrix::{column_means, take_rows};
use crate::stats::{Cuts, quantile, sorted_sample};
use crate::tasks::picker::pick;
use crate::tasks::{Autoencoder, Input};
use crate::{Error, Result, Run};

/// The images that are decoded at once.
const BATCH: usize = 16;
/// A latent image is repaired in so many patches a side, and so many repairs are shown.
const PATCHES: usize = 4;
const REPAIRS: usize = 3;

/// A small image, as a `data:` URL.
#[derive(Clone, Debug, Serialize)]
pub struct Picture(pub String);

/// What turns the features of a scene into images.
pub(super) struct Studio<'a> {
    input: &'a Input,
    scene: &'a Scene<'a>,
    /// Without one, the features are the pixels.
    autoencoder: Option<&'a Autoencoder>,
    image: Pixels,
}

fn develop(values: &Mat<f64>, shape: ImageShape, levels: Option<usize>) -> Result<Vec<Picture>> {
    let each = (0..values.nrows()).into_par_iter().map(|row| {
        let pixels = values.row(row).iter().map(|&value| value as f32).collect();
        thumbnail(&Images { shape, levels, pixels }, 0)
            .map(Picture)
            .map_err(|error| Error::Table(error.problem))
    });
    each.collect()
}

/// Each row, scaled so that its largest value reaches the end of a byte's range from `zero`.
fn stretched(mut values: Mat<f64>, zero: f64) -> Mat<f64> {
    for row in values.row_iter_mut() {
        let unit = (255. - zero) / row.norm_max().max(f64::MIN_POSITIVE);
        row.iter_mut().for_each(|value| *value = zero + *value * unit);
    }
    values
}

impl<'a> Studio<'a> {
    /// There is none unless the rows are images.
    pub fn new(input: &'a Input, scene: &'a Scene) -> Option<Self> {
        let autoencoder = input.autoencoder();
        let image = autoencoder.map_or(scene.eraser.columns(), Autoencoder::columns).image()?;
        Some(Self { input, scene, autoencoder, image })
    }

    fn pixels(&self, features: &Mat<f64>) -> Result<Mat<f64>> {
        self.autoencoder.map_or(Ok(features.clone()), |autoencoder| autoencoder.features_of(features))
    }

    pub fn decoded(&self, features: &Mat<f64>) -> Result<Vec<Picture>> {
        develop(&self.pixels(features)?, self.image.shape(), self.image.levels())
    }

    /// The images of these rising places, as the table has them.
    pub fn originals(&self, places: &[usize], run: &Run) -> Result<Vec<Picture>> {
        let table = self.input.rows_at(
            &Vec::from_iter(places.iter().map(|&place| self.scene.numbers[place])),
            false,
            run,
        )?;
        let batches = places.chunks(BATCH).enumerate().map(|(batch, places)| {
            let own = self
                .autoencoder
                .map(|own| own.originals(&table.slice(batch * BATCH, places.len())))
                .transpose()?;
            match own.flatten() {
                Some(pixels) => develop(&pixels, self.image.shape(), self.image.levels()),
                None => self.decoded(&take_rows(&self.scene.rows.features, places)),
            }
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }

    /// See [`Portrait::views`](super::Portrait::views).
    pub fn views(&self, candidates: &[usize], run: &Run) -> Result<Vec<Vec<(String, Picture)>>> {
        let (Scene { eraser, rows, .. }, shape) = (self.scene, self.image.shape());
        let (means, usual, mut views) = (column_means(rows.features.as_ref()), self.usual(), Vec::new());
        for (done, &place) in candidates.iter().enumerate() {
            run.advance(done, candidates.len())?;
            let own = eraser.columns().read(&pick(&self.scene.table, 0, &[place])?)?;
            let decoded = self.pixels(&own.features)?;
            let change = &decoded - self.pixels(&self.repaired(place, &means)?)?;
            let heat = Mat::from_fn(1, shape.height * shape.width, |_, pixel| {
                change.row(0).subcols(pixel * shape.channels, shape.channels).norm_l2()
            });
            let heat = develop(&stretched(heat, 0.), ImageShape { channels: 1, ..shape }, Some(256))?;
            let (mut pictures, mut captions) = (heat, vec!["What drives the score".to_owned()]);
            if !usual.is_empty() {
                let (mut codes, mut words) = (own.known.clone(), Vec::new());
                for (j, (factor, [first, second])) in
                    eraser.columns().known.factors.iter().zip(&usual).enumerate()
                {
                    codes[(0, j)] = if codes[(0, j)] == *first { *second } else { *first };
                    words.push(format!("{} = {}", factor.name, factor.show(codes[(0, j)])));
                }
                let edited = self.pixels(&eraser.moved(&own, &codes)?)?;
                pictures.extend(develop(&edited, shape, self.image.levels())?);
                // An alpha channel would hide the difference, so more than three channels are shown as bands.
                pictures.extend(develop(
                    &stretched(decoded - edited, 127.5),
                    shape,
                    [1, 3].contains(&shape.channels).then_some(256),
                )?);
                captions
                    .extend([format!("Generated, with {}", words.join(", ")), "Less that edit".to_owned()]);
            }
            views.push(captions.into_iter().zip(pictures).collect());
        }
        Ok(views)
    }

    /// Two codes of each factor: its commonest levels, or its median and its lower quartile.
    fn usual(&self) -> Vec<[f64; 2]> {
        let factors = self.scene.eraser.columns().known.factors.iter().enumerate();
        let usual = factors.map(|(j, factor)| {
            let codes = self.scene.rows.known.col_as_slice(j);
            let FactorKind::Category(levels) = &factor.kind else {
                let sorted = Some(sorted_sample(codes)).filter(|codes| !codes.is_empty());
                return [0.5, 0.25]
                    .map(|share| sorted.as_ref().map_or(f64::NAN, |codes| quantile(codes, share)));
            };
            let counts = Cuts::of_levels(levels.0.len()).count(codes.iter().map(|&code| (code, 1.)));
            let mut order = Vec::from_iter(0..counts.len());
            order.sort_by(|&a, &b| counts[b].total_cmp(&counts[a]));
            [0, 1].map(|place| order[place.min(order.len() - 1)] as f64)
        });
        usual.collect()
    }

    /// A row's features, with the few parts at their `means` whose repair lowers its score most. A part is a patch of a
    /// latent that is an image, or else one unit.
    fn repaired(&self, place: usize, means: &[f64]) -> Result<Mat<f64>> {
        let Scene { density, rows, .. } = self.scene;
        let (parts, part): (usize, &dyn Fn(usize) -> usize) =
            match density.columns().image().map(|image| image.extent()) {
                Some([height, width, channels]) => (PATCHES * PATCHES, &move |j| {
                    j / channels / width * PATCHES / height * PATCHES + j / channels % width * PATCHES / width
                }),
                None => (means.len(), &|j| j),
            };
        let with = |count, is_repaired: &dyn Fn(usize, usize) -> bool| {
            Mat::from_fn(count, means.len(), |i, j| {
                if is_repaired(i, part(j)) { means[j] } else { rows.features[(place, j)] }
            })
        };
        let scores = density.raw_scores(
            &with(parts, &|trial, part| trial == part),
            &take_rows(&rows.known, &vec![place; parts]),
        )?;
        let mut order = Vec::from_iter(0..parts);
        order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        Ok(with(1, &|_, part| order.iter().take(REPAIRS).any(|&best| best == part)))
    }
}
