//! The autoencoder: images or long vectors to latents, and back.

use std::collections::{HashMap, HashSet};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;
use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use unsee_io::images::{self, GENERATED, ImageShape, Images};

use crate::Result;
use crate::columns::{
    Columns, LOG_VARIANCE, NamedColumns, Rows, alike_any, assemble, distinct, fields_of, in_pieces, latents,
    list_of, lists, named,
};
use crate::coordinates::Channels;
use crate::matrix::{beside, from_tensor, to_tensor};
use crate::vae::Vae;

/// The column of the posteriors' means.
pub const LATENT: &str = "latent";

/// About how many numbers one task decodes.
const PIECE_CELLS: usize = 1 << 20;

/// A β-VAE of a table's images, or of its numeric features as one vector.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Autoencoder {
    pub(super) seed: u64,
    pub(super) columns: Columns,
    pub(super) channels: Channels,
    pub(super) vae: Vae,
}

/// Whether a column is the means or the log-variances, or one element of them as text files hold it.
fn is_latent(field: &Field) -> bool {
    let list = list_of(field.name()).unwrap_or(field.name());
    list.strip_prefix(LATENT).is_some_and(|rest| ["", LOG_VARIANCE].contains(&rest))
}

fn generated((field, column): (Field, ArrayRef)) -> (Field, ArrayRef) {
    let metadata = field.metadata().clone().into_iter().chain([(GENERATED.to_owned(), "true".to_owned())]);
    (field.clone().with_metadata(metadata.collect::<HashMap<_, _>>()), column)
}

impl Autoencoder {
    /// The columns that it reads.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Its networks.
    pub fn vae(&self) -> &Vae {
        &self.vae
    }

    fn latent_size(&self) -> usize {
        self.vae.latent().iter().product()
    }

    /// A list of numbers, or an image if the latent is one.
    fn latent_column(&self, name: &str, values: MatRef<f64>) -> Result<(Field, ArrayRef)> {
        let [height, width, channels] = self.vae.latent();
        if height * width == 1 {
            return Ok(named(name, lists(values, true)?));
        }
        let pixels = values.row_iter().flat_map(|row| row.iter()).map(|&value| value as f32).collect();
        Ok(images::column(
            name,
            &Images { shape: ImageShape { height, width, channels }, levels: None, pixels },
        ))
    }

    /// The mean and the log-variance of each row's posterior, as `latent` and `latent_log_variance`.
    pub fn encode(&self, table: &RecordBatch) -> Result<RecordBatch> {
        let posteriors = |rows: &Rows| {
            let [means, log_variances] = self.vae.encode(&self.channels.enter(rows.features.as_ref())?)?;
            Ok(beside(from_tensor(&means)?.as_ref(), from_tensor(&log_variances)?.as_ref()))
        };
        self.columns.map(table, posteriors, |_, values| {
            let (means, log_variances) = values.split_at_col(self.latent_size());
            Ok(vec![
                self.latent_column(LATENT, means)?,
                self.latent_column(&format!("{LATENT}{LOG_VARIANCE}"), log_variances)?,
            ])
        })
    }

    /// The columns of `table` that it reads as features. Images are found under any name.
    fn features_in(&self, table: &RecordBatch) -> NamedColumns {
        let own = |test: &dyn Fn(&Field) -> bool| {
            fields_of(table).into_iter().filter(|(field, _)| test(field)).collect()
        };
        let is_feature = alike_any(self.columns.features());
        let named: NamedColumns = own(&|field| is_feature(field.name()));
        if named.is_empty() && self.columns.image().is_some() {
            own(&|field| images::is_image(field) && !is_latent(field))
        } else {
            named
        }
    }

    /// `table` with its posteriors, unless it has them and nothing to encode. Its features go unless they are `kept`.
    pub(super) fn with_latents(&self, table: &RecordBatch, kept: bool) -> Result<RecordBatch> {
        let (features, mut columns) = (self.features_in(table), fields_of(table));
        if features.is_empty() && columns.iter().any(|(field, _)| is_latent(field)) {
            return Ok(table.clone());
        }
        let features: HashSet<_> = features.iter().map(|(field, _)| field).collect();
        let is_feature = |field: &Field| features.contains(field);
        columns.retain(|(field, _)| !is_latent(field) || is_feature(field));
        let posteriors = fields_of(&self.encode(&assemble(columns.clone())?)?)
            .into_iter()
            .filter(|(field, _)| is_latent(field));
        columns.retain(|(field, _)| kept || !is_feature(field));
        assemble(distinct(columns.into_iter().chain(posteriors).collect()))
    }

    /// The features that the column `latent` stands for, with NaN in a row that has none.
    fn decoded(&self, table: &RecordBatch) -> Result<Mat<f64>> {
        self.features_of(&latents(table, LATENT, self.latent_size())?)
    }

    pub(super) fn features_of(&self, latents: &Mat<f64>) -> Result<Mat<f64>> {
        self.channels.leave(&self.vae.decode(&to_tensor(latents.as_ref())?)?)
    }

    /// The features themselves, unless the table has only their latents.
    pub(super) fn originals(&self, table: &RecordBatch) -> Result<Option<Mat<f64>>> {
        let own = Some(self.features_in(table)).filter(|own| !own.is_empty());
        own.map(|own| Ok(self.columns.read(&assemble(own)?)?.features)).transpose()
    }

    /// How many rows are decoded at a time: a few, since latents are much smaller than what they stand for.
    fn piece_rows(&self) -> usize {
        PIECE_CELLS.div_ceil(self.vae.shape().image.iter().product())
    }

    /// `table` with the features that its `latent` stands for in place of that, marked as generated.
    pub fn decode(&self, table: &RecordBatch) -> Result<RecordBatch> {
        in_pieces(table, self.piece_rows(), |_, table| {
            let features = self.columns.write_features(self.decoded(table)?, &[])?.into_iter().map(generated);
            self.in_place_of_latents(table, features.collect())
        })
    }

    /// `edited` with images in place of its `latent`: the `original` from `before`, the `edited` one, and their
    /// `difference`. That is the decoded original less the edit, so what the autoencoder loses is not in it. Vectors
    /// are only decoded.
    pub fn show_edit(&self, before: &RecordBatch, edited: &RecordBatch) -> Result<RecordBatch> {
        let Some(image) = self.columns.image() else { return self.decode(edited) };
        in_pieces(edited, self.piece_rows(), |first, edited| {
            let before = &before.slice(first, edited.num_rows());
            let (decoded, changed) = (self.decoded(before)?, self.decoded(edited)?);
            let original = match self.originals(before)? {
                None => generated(image.write("original", decoded.as_ref())),
                Some(own) => image.write("original", own.as_ref()),
            };
            let difference = image.write_signed("difference", (&decoded - &changed).as_ref());
            self.in_place_of_latents(
                edited,
                vec![original, generated(image.write("edited", changed.as_ref())), generated(difference)],
            )
        })
    }

    fn in_place_of_latents(&self, table: &RecordBatch, new: Vec<(Field, ArrayRef)>) -> Result<RecordBatch> {
        let mut columns = fields_of(table);
        let at = columns.iter().take_while(|(field, _)| !is_latent(field)).count();
        columns.retain(|(field, _)| !is_latent(field));
        columns.splice(at..at, new);
        assemble(distinct(columns))
    }
}
