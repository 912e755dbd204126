//! Columns of PNG and JPEG files, in Hugging Face's struct of `bytes` and `path`.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{Array, AsArray, LargeBinaryArray, StringArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use rayon::prelude::*;

use super::convert::{check_size, convert};
use super::{Cells, EIGHT_BITS, Form, ImageError, ImageShape, SIXTEEN_BITS};
use crate::damage::Decoder;
use crate::error::{Attempt, Cause, fail};

const IMAGE: Decoder = Decoder("image");
const MOST_VALUES: usize = 64 << 20;

pub(super) fn fields() -> Fields {
    vec![Field::new("bytes", DataType::LargeBinary, true), Field::new("path", DataType::Utf8, true)].into()
}

pub(super) fn is_encoded(field: &Field) -> bool {
    use DataType::*;
    let Struct(fields) = field.data_type() else { return false };
    let kind = |name| fields.find(name).map(|(_, field)| field.data_type());
    matches!(kind("bytes"), Some(Binary | LargeBinary | BinaryView))
        && matches!(kind("path"), Some(Utf8 | LargeUtf8 | Utf8View | Null))
}

/// `field` with room for more than 2 GiB of files in a batch, if it is encoded images that lack it.
pub(crate) fn widened(field: &FieldRef) -> FieldRef {
    let retyped = |field: &FieldRef, data_type| Arc::new(Field::clone(field).with_data_type(data_type));
    let wide = |inner: &FieldRef| match inner.data_type() {
        DataType::Binary => retyped(inner, DataType::LargeBinary),
        _ => inner.clone(),
    };
    match field.data_type() {
        DataType::Struct(inner) if is_encoded(field) => {
            retyped(field, DataType::Struct(inner.iter().map(wide).collect()))
        }
        _ => field.clone(),
    }
}

pub(super) struct Encoded {
    cells: StructArray,
    bytes: LargeBinaryArray,
    paths: StringArray,
}

impl Encoded {
    pub fn new(column: &dyn Array) -> Attempt<Self> {
        let cells = column.as_struct().clone();
        let bytes = cast(&cells["bytes"], &DataType::LargeBinary)?.as_binary().clone();
        let paths = cast(&cells["path"], &DataType::Utf8)?.as_string().clone();
        Ok(Self { cells, bytes, paths })
    }

    /// A row's file, or none for a null image.
    fn file(&self, row: usize) -> Attempt<Option<&[u8]>> {
        match (self.cells.is_valid(row), self.bytes.is_valid(row), self.paths.is_valid(row)) {
            (true, true, _) => Ok(Some(self.bytes.value(row))),
            (true, false, true) => {
                fail!("the table has only the image's path; embed the files in it, or give their folder")
            }
            _ => Ok(None),
        }
    }

    fn blame(&self, row: usize, cause: Cause) -> ImageError {
        let path = self.paths.is_valid(row).then(|| self.paths.value(row)).filter(|path| !path.is_empty());
        ImageError { row, problem: path.map_or(cause.to_string(), |path| format!("{path}: {cause}")) }
    }

    /// That of the first image whose header can be read.
    pub fn first_shape(&self) -> Option<ImageShape> {
        (0..self.cells.len()).find_map(|row| Some(open(self.file(row).ok()??).ok()?.1.0))
    }

    /// Whether a row's image has colour, transparency and 16 bits. Only one with an alpha channel is decoded.
    fn needs(&self, row: usize, size: Option<ImageShape>) -> Attempt<[bool; 3]> {
        let Some(file) = self.file(row)? else { return Ok([false; 3]) };
        let (decoder, (shape, levels)) = open(file)?;
        check_size(shape, size.unwrap_or(shape))?;
        let is_transparent = decoder.color_type().has_alpha() && {
            let image = IMAGE.run(|| DynamicImage::from_decoder(decoder))?;
            let pixel = usize::from(image.color().bytes_per_pixel());
            let alpha = pixel - pixel / shape.channels;
            image
                .as_bytes()
                .chunks_exact(pixel)
                .any(|pixel| pixel[alpha..].iter().any(|&byte| byte < u8::MAX))
        };
        Ok([shape.channels >= 3, is_transparent, levels == Some(SIXTEEN_BITS)])
    }

    fn fill(&self, row: usize, form: Form, pixels: &mut [f32]) -> Attempt<()> {
        let Some(file) = self.file(row)? else {
            pixels.fill(f32::NAN);
            return Ok(());
        };
        let (decoder, own) = open(file)?;
        check_size(own.0, form.0)?;
        let image = IMAGE.run(|| DynamicImage::from_decoder(decoder))?;
        match image.as_flat_samples_u16() {
            Some(deep) => convert(deep.samples, own, pixels, form),
            None => convert(image.as_bytes(), own, pixels, form),
        }
    }
}

impl Cells for Encoded {
    fn form(&self) -> Result<Form, ImageError> {
        let first = self.first_shape();
        let needs: Vec<_> = (0..self.cells.len()).into_par_iter().map(|row| self.needs(row, first)).collect();
        let mut any = [false; 3];
        for (row, needs) in needs.into_iter().enumerate() {
            let needs = needs.map_err(|cause| self.blame(row, cause))?;
            any = std::array::from_fn(|i| any[i] || needs[i]);
        }
        let first = first.ok_or_else(|| ImageError {
            row: 0,
            problem: "every image is missing; give rows that have images".into(),
        })?;
        let [has_colour, is_transparent, is_deep] = any;
        let channels = if has_colour { 3 } else { 1 } + usize::from(is_transparent);
        Ok((ImageShape { channels, ..first }, Some(if is_deep { SIXTEEN_BITS } else { EIGHT_BITS })))
    }

    fn decode(&self, row: usize, form: Form, pixels: &mut [f32]) -> Result<(), ImageError> {
        self.fill(row, form, pixels).map_err(|cause| self.blame(row, cause))
    }
}

/// Reads a file's header. Its contents tell the format, since files are often misnamed.
fn open(file: &[u8]) -> Attempt<(impl ImageDecoder, Form)> {
    let format = match image::guess_format(file) {
        Ok(ImageFormat::Jpeg) if !has_end(file) => return Err(IMAGE.damaged("it ends early")),
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => format,
        _ => fail!("this is neither a PNG nor a JPEG file; save it as one, or remove it"),
    };
    let (mut reader, mut limits) = (ImageReader::with_format(Cursor::new(file), format), Limits::default());
    limits.max_alloc = Some(2 * MOST_VALUES as u64);
    reader.limits(limits);
    let decoder = IMAGE.run(|| reader.into_decoder())?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    let shape = ImageShape {
        height: height as usize,
        width: width as usize,
        channels: colour.channel_count().into(),
    };
    if shape.values() > MOST_VALUES {
        fail!("the image is {shape}, past the limit of {MOST_VALUES} values; crop or resize it");
    }
    let levels = if colour.bytes_per_pixel() > colour.channel_count() { SIXTEEN_BITS } else { EIGHT_BITS };
    Ok((decoder, (shape, Some(levels))))
}

/// Whether a JPEG file has its end marker, without which the decoder silently paints the rest grey.
fn has_end(file: &[u8]) -> bool {
    // The segments before the first scan (0xda) are skipped, since a thumbnail in one has its own end.
    let mut rest = file.get(2..).unwrap_or_default();
    while let [0xff, 0xc0..=0xd9 | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    memchr::memmem::rfind(rest, b"\xff\xd9").is_some()
}
