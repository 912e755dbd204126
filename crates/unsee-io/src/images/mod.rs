//! Images, which are the cells of a table's column.
//!
//! A column holds *pixel arrays*, as lists with Arrow's `arrow.fixed_shape_tensor` metadata, or *encoded* PNG and
//! JPEG files, as Hugging Face's struct of `bytes` and `path`.
//!
//! ```no_run
//! use unsee_io::{Reader, images};
//!
//! let table = Reader::open("train-images-idx3-ubyte.gz")?.read_all()?;
//! let digits = images::decode(&table, 0, None)?;
//! std::fs::write("first.png", images::png(&digits, 0)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod album;
mod arrays;
mod convert;
mod encoded;
mod figure;
mod folder;
mod tensor;
mod turn;

use std::fmt;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Field;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use arrays::column;
pub(crate) use encoded::widened;
pub use figure::{png, thumbnail};
pub(crate) use folder::{Folder, is_image_file};
pub(crate) use tensor::Tensor;
pub use turn::turn;

use crate::error::Attempt;
use arrays::Arrays;
use encoded::Encoded;

/// The key in the metadata of a column whose images a model made.
pub const GENERATED: &str = "unsee.generated";

const EIGHT_BITS: usize = 1 << 8;
const SIXTEEN_BITS: usize = 1 << 16;
/// The values that an image is taken to have where none shows its size.
const USUAL_VALUES: usize = 256 * 256 * 3;

/// The size of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageShape {
    /// Rows of pixels.
    pub height: usize,
    /// Pixels in a row.
    pub width: usize,
    /// Values in a pixel: grey, grey and alpha, RGB, RGBA, or an array's bands.
    pub channels: usize,
}

impl ImageShape {
    /// Height × width × channels.
    pub fn values(self) -> usize {
        self.height.saturating_mul(self.width).saturating_mul(self.channels)
    }
}

impl fmt::Display for ImageShape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}×{}×{}", self.height, self.width, self.channels)
    }
}

/// The shape and the levels that images share.
pub type Form = (ImageShape, Option<usize>);

/// Decoded images of one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    /// The size of each.
    pub shape: ImageShape,
    /// 256 for 8-bit values, 65536 for 16-bit ones, and none for floats and other types.
    pub levels: Option<usize>,
    /// Image after image, as height × width × channels, with the values as stored. A null image is all NaN.
    pub pixels: Vec<f32>,
}

/// An image that cannot be used. The message leaves out the row, which a caller may have to renumber.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct ImageError {
    /// Its index in the batch.
    pub row: usize,
    /// Its path if it has one, what is wrong, and the remedy.
    pub problem: String,
}

/// A column of either layout.
trait Cells: Sync {
    fn form(&self) -> Result<Form, ImageError>;

    /// Fills `pixels` with a row's image in this form, or with NaN.
    fn decode(&self, row: usize, form: Form, pixels: &mut [f32]) -> Result<(), ImageError>;
}

fn cells(table: &RecordBatch, column: usize) -> Result<Box<dyn Cells>, ImageError> {
    let (field, column) = (table.schema_ref().field(column), table.column(column));
    let cells: Attempt<Box<dyn Cells>> = match Tensor::of(field) {
        Some(tensor) => Ok(Box::new(Arrays::new(column, tensor))),
        None if encoded::is_encoded(field) => Encoded::new(column).map(|cells| Box::new(cells) as _),
        None => Err("the column holds no images; give pixel arrays, or PNG or JPEG files".into()),
    };
    cells.map_err(|cause| ImageError { row: 0, problem: cause.to_string() })
}

/// Whether a column holds images, in either layout.
pub fn is_image(field: &Field) -> bool {
    encoded::is_encoded(field) || Tensor::of(field).is_some()
}

/// The form that holds every image of a column without loss: colour, transparency and 16 bits if any image has
/// them. It takes little memory, so a large table can be measured whole and then decoded in slices.
pub fn form(table: &RecordBatch, column: usize) -> Result<Form, ImageError> {
    cells(table, column)?.form()
}

/// Decodes a column in parallel, to the form that it is `like`, or else to its own [`form`].
///
/// Grey becomes RGB, opaque alpha is added or dropped, and 8 and 16 bits are scaled to each other. The error is for
/// the first image that is damaged, is of another size, or would lose colour or transparency.
pub fn decode(table: &RecordBatch, column: usize, like: Option<Form>) -> Result<Images, ImageError> {
    let (cells, rows) = (cells(table, column)?, table.num_rows());
    let form @ (shape, levels) = like.map_or_else(|| cells.form(), Ok)?;
    let (mut pixels, values) = (Vec::new(), rows.saturating_mul(shape.values()));
    pixels.try_reserve_exact(values).map_err(|_| ImageError {
        row: 0,
        problem: format!("{rows} images of {shape} do not fit in memory; use fewer or smaller ones"),
    })?;
    pixels.par_extend(rayon::iter::repeat_n(0., values));
    let images = pixels.par_chunks_mut(shape.values().max(1)).enumerate();
    match images.find_map_first(|(row, pixels)| cells.decode(row, form, pixels).err()) {
        Some(error) => Err(error),
        None => Ok(Images { shape, levels, pixels }),
    }
}

/// About how many values a row decodes to, if the column holds images.
pub(crate) fn values_in_a_row(field: &Field, column: &dyn Array) -> Option<usize> {
    if !encoded::is_encoded(field) {
        return Tensor::of(field).map(|tensor| tensor.shape.values());
    }
    let first = Encoded::new(column).ok().and_then(|cells| cells.first_shape());
    Some(first.map_or(USUAL_VALUES, ImageShape::values))
}
