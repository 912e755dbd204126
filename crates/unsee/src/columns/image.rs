//! A column of images as a model's one feature.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Field;
use faer::MatRef;
use serde::{Deserialize, Serialize};
use unsee_io::images::{self, Form, ImageError, ImageShape, Images};

use super::find;
use crate::error::fail;
use crate::matrix::spread_rows;
use crate::{Error, Result};

/// 512 × 512 in colour. Each model has a lower limit of its own, but for the autoencoder.
const MOST_VALUES: usize = 512 * 512 * 3;
/// The grids that floats and wide integers may lie on: what makes them whole, and the levels that they are below.
const GRIDS: [(f32, usize); 3] = [(255., 1 << 8), (1., 1 << 8), (1., 1 << 16)];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pixels {
    form: Form,
    grid: Option<(f32, usize)>,
}

fn in_cell(name: &str) -> impl Fn(ImageError) -> Error {
    move |ImageError { row, problem }| Error::Cell { row, column: name.to_owned(), problem }
}

/// The form of the named column's images, unless they are too large.
pub(super) fn form(table: &RecordBatch, name: &str) -> Result<Form> {
    let form @ (shape, _) = images::form(table, find(table, name)?).map_err(in_cell(name))?;
    if shape.values() > MOST_VALUES {
        fail!(
            Table,
            "the images in '{name}' are {shape}, over the limit of {MOST_VALUES} values (512×512×3); shrink them, \
             or give their embeddings"
        );
    }
    Ok(form)
}

impl Pixels {
    /// A density of floats that lie on a grid would grow without bound, so those are taken as its levels.
    pub fn fit(table: &RecordBatch, name: &str) -> Result<Self> {
        let mut this = Self { form: form(table, name)?, grid: None };
        if this.levels().is_none() {
            let Images { pixels, .. } = this.decode(table, name)?;
            this.grid = GRIDS.into_iter().find(|&(scale, levels)| {
                let scaled = || pixels.iter().map(|pixel| pixel * scale).filter(|x| !x.is_nan());
                let is_level =
                    |x: f32| (0. ..levels as f32).contains(&x.round()) && (x - x.round()).abs() < 0.1;
                scaled().all(is_level) && scaled().any(|x| x > 1.5)
            });
        }
        Ok(this)
    }

    pub fn shape(&self) -> ImageShape {
        self.form.0
    }

    /// The height, width and channels.
    pub fn extent(&self) -> [usize; 3] {
        let ImageShape { height, width, channels } = self.shape();
        [height, width, channels]
    }

    /// As `write`, for differences between images.
    pub fn write_signed(&self, name: &str, values: MatRef<f64>) -> (Field, ArrayRef) {
        Self { form: (self.shape(), None), ..*self }.write(name, values)
    }

    /// How many whole numbers from 0 a pixel can be, as models see it, unless it is continuous.
    pub fn levels(&self) -> Option<usize> {
        self.form.1.or(self.grid.map(|(_, levels)| levels))
    }

    /// The images in the column of this name or, failing that, in the one column of images. Their floats are
    /// scaled to whole numbers, if the model's were.
    fn decode(&self, table: &RecordBatch, name: &str) -> Result<Images> {
        let mut columns =
            table.schema_ref().fields().iter().enumerate().filter(|(_, field)| images::is_image(field));
        let column = match (find(table, name), columns.next(), columns.next()) {
            (Err(_), Some((only, _)), None) => only,
            (named, ..) => named?,
        };
        let is_whole = || images::form(table, column).is_ok_and(|(_, levels)| levels.is_some());
        let grid = self.grid.filter(|_| !is_whole());
        let form = (self.shape(), if grid.is_some() { None } else { self.levels() });
        let mut images = images::decode(table, column, Some(form)).map_err(in_cell(name))?;
        if let Some((scale, _)) = grid {
            images.pixels.iter_mut().for_each(|pixel| *pixel = (*pixel * scale).round());
        }
        Ok(images)
    }

    /// Each value of the images, as `height × width × channels` columns.
    pub fn read(&self, table: &RecordBatch, name: &str, columns: &mut [&mut [f64]]) -> Result<()> {
        spread_rows(&self.decode(table, name)?.pixels, columns, |_, _| ());
        Ok(())
    }

    /// The inverse of `read`.
    pub fn write(&self, name: &str, values: MatRef<f64>) -> (Field, ArrayRef) {
        let pixels = values.row_iter().flat_map(|row| row.iter()).map(|&value| value as f32);
        let pixels = pixels.map(|value| value / self.grid.map_or(1., |(scale, _)| scale)).collect();
        images::column(name, &Images { shape: self.shape(), levels: self.form.1, pixels })
    }
}
