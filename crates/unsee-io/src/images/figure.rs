//! An image as a file to look at.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

use super::{EIGHT_BITS, ImageError, ImageShape, Images};

const EXACT_SIDE: usize = 40;
const THUMBNAIL_SIDE: usize = 128;

/// One of the images as a PNG file, with NaN as zero.
///
/// Images that have levels and up to four channels keep their values. Of others, the first three bands are shown,
/// or the first if there are fewer, stretched from the image's least value to its greatest.
pub fn png(images: &Images, index: usize) -> Result<Vec<u8>, ImageError> {
    use ExtendedColorType::*;
    let error = |problem| ImageError { row: index, problem };
    let ImageShape { height, width, channels } = images.shape;
    let image = images.pixels.chunks_exact(images.shape.values().max(1)).nth(index);
    let image = image.ok_or_else(|| error(format!("there is no image {index}")))?;
    let (bytes, colour): (Vec<u8>, _) = match (images.levels, channels) {
        (Some(..=EIGHT_BITS), 1..=4) => {
            (image.iter().map(|value| value.round() as u8).collect(), [L8, La8, Rgb8, Rgba8][channels - 1])
        }
        (Some(_), 1..=4) => (
            image.iter().flat_map(|value| (value.round() as u16).to_ne_bytes()).collect(),
            [L16, La16, Rgb16, Rgba16][channels - 1],
        ),
        (_, ..3) => (stretched(image.iter().step_by(channels.max(1))), L8),
        _ => (stretched(image.chunks_exact(channels).flat_map(|pixel| &pixel[..3])), Rgb8),
    };
    let mut file = Vec::new();
    let written = PngEncoder::new(&mut file).write_image(&bytes, width as u32, height as u32, colour);
    written.map_err(|cause| error(cause.to_string()))?;
    Ok(file)
}

/// What [`png`] shows, as a `data:` URL: that file for a small image, and else a JPEG file of up to 128 pixels a side.
pub fn thumbnail(images: &Images, index: usize) -> Result<String, ImageError> {
    let (file, ImageShape { height, width, .. }) = (png(images, index)?, images.shape);
    if height.max(width) <= EXACT_SIDE {
        return Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)));
    }
    let (side, mut small) = (height.max(width).min(THUMBNAIL_SIDE) as u32, Vec::new());
    let written = image::load_from_memory(&file).and_then(|picture| {
        JpegEncoder::new_with_quality(&mut small, 85).encode_image(&picture.thumbnail(side, side).to_rgb8())
    });
    written.map_err(|cause| ImageError { row: index, problem: cause.to_string() })?;
    Ok(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(small)))
}

fn stretched<'a>(values: impl Iterator<Item = &'a f32> + Clone) -> Vec<u8> {
    let finite = values.clone().copied().filter(|value| value.is_finite());
    let (least, most) = (finite.clone().fold(f32::MAX, f32::min), finite.fold(f32::MIN, f32::max));
    values.map(|value| ((value - least) / (most - least) * 255.).round() as u8).collect()
}
