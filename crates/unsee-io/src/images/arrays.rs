//! Columns of pixel arrays, to images and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float32Array, UInt8Array, UInt16Array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float32Type};

use super::convert::{check_size, convert};
use super::{Cells, EIGHT_BITS, Form, ImageError, ImageShape, Images, SIXTEEN_BITS, Tensor};
use crate::binary::list_of;
use crate::error::{Attempt, fail};

pub(super) struct Arrays {
    lists: FixedSizeListArray,
    tensor: Tensor,
    levels: Option<usize>,
}

impl Arrays {
    pub fn new(column: &dyn Array, tensor: Tensor) -> Self {
        let lists = column.as_fixed_size_list().clone();
        let levels = match lists.value_type() {
            DataType::UInt8 => Some(EIGHT_BITS),
            DataType::UInt16 => Some(SIXTEEN_BITS),
            _ => None,
        };
        Self { lists, tensor, levels }
    }

    fn fill(&self, row: usize, form @ (wanted, _): Form, pixels: &mut [f32]) -> Attempt<()> {
        let shape = self.tensor.shape;
        check_size(shape, wanted)?;
        let is_picture = self.levels.is_some() && matches!(shape.channels, 1 | 3 | 4);
        if shape != wanted && !is_picture {
            fail!("the image is {shape}, but {wanted} is expected; give every image the same bands");
        }
        let values = cast(&self.lists.value(row), &DataType::Float32)?;
        let values = values.as_primitive::<Float32Type>();
        if values.null_count() == 0 && self.tensor == Tensor::channels_last(shape) {
            return convert(values.values(), (shape, self.levels), pixels, form);
        }
        let ImageShape { height, width, channels } = shape;
        let ([down, along, through], mut ordered) = (self.tensor.strides(), Vec::with_capacity(values.len()));
        for start in (0..height).flat_map(|y| (0..width).map(move |x| y * down + x * along)) {
            let places = (0..channels).map(|channel| start + channel * through);
            ordered.extend(places.map(|at| if values.is_valid(at) { values.value(at) } else { f32::NAN }));
        }
        convert(&ordered, (shape, self.levels), pixels, form)
    }
}

impl Cells for Arrays {
    fn form(&self) -> Result<Form, ImageError> {
        Ok((self.tensor.shape, self.levels))
    }

    fn decode(&self, row: usize, form: Form, pixels: &mut [f32]) -> Result<(), ImageError> {
        if self.lists.is_null(row) {
            pixels.fill(f32::NAN);
            return Ok(());
        }
        self.fill(row, form, pixels).map_err(|cause| ImageError { row, problem: cause.to_string() })
    }
}

/// A column of pixel arrays: uint8 or uint16, rounded and clipped, if the images have levels, and else float32.
/// An image is null if it is all NaN, or if it has a NaN that integers cannot hold.
///
/// # Panics
/// If the pixels are not a whole number of images.
pub fn column(name: &str, images: &Images) -> (Field, ArrayRef) {
    let (size, rounded) = (images.shape.values(), images.pixels.iter().map(|value| value + 0.5));
    let values: ArrayRef = match images.levels {
        Some(..=EIGHT_BITS) => Arc::new(UInt8Array::from_iter_values(rounded.map(|value| value as u8))),
        Some(_) => Arc::new(UInt16Array::from_iter_values(rounded.map(|value| value as u16))),
        None => Arc::new(Float32Array::from(images.pixels.clone())),
    };
    let is_valid = |image: &[f32]| match images.levels {
        Some(_) => !image.iter().any(|value| value.is_nan()),
        None => !image.iter().all(|value| value.is_nan()),
    };
    let nulls = NullBuffer::from_iter(images.pixels.chunks(size.max(1)).map(is_valid));
    let nulls = (nulls.null_count() > 0).then_some(nulls);
    let lists = FixedSizeListArray::new(list_of(&values), size as i32, values, nulls);
    let field = Field::new(name, lists.data_type().clone(), true);
    (Tensor::channels_last(images.shape).mark(field), Arc::new(lists))
}
