//! Bringing an image to the channels and levels of the others.

use super::{Form, ImageShape};
use crate::error::{Attempt, fail};

pub(super) fn check_size(found: ImageShape, wanted: ImageShape) -> Attempt<()> {
    let [found, wanted] = [found, wanted].map(|shape| format!("{}×{}", shape.height, shape.width));
    if found != wanted {
        fail!("the image is {found} pixels, but {wanted} is expected; crop or resize all images to one size");
    }
    Ok(())
}

/// Copies an image to `pixels`, which has the same height and width.
pub(super) fn convert<T: Copy + Into<f32>>(
    image: &[T],
    from: Form,
    pixels: &mut [f32],
    to: Form,
) -> Attempt<()> {
    let [top, wanted_top] = match (from.1, to.1) {
        (Some(found), Some(wanted)) => [found, wanted].map(|levels| levels as f32 - 1.),
        (None, None) => [1.; 2],
        // Floats have no agreed range to scale by.
        (found, wanted) => {
            fail!("the pixels are {}, but {} are expected; save all images alike", kind(found), kind(wanted))
        }
    };
    match (from.0.channels, to.0.channels) {
        (found, wanted) if found == wanted => {
            pixels.iter_mut().zip(image).for_each(|(pixel, &value)| *pixel = value.into());
        }
        (found @ 1..=4, wanted @ 1..=4) if to.1.is_some() => {
            let mut pairs = image.chunks_exact(found).zip(pixels.chunks_exact_mut(wanted));
            pairs.try_for_each(|(found, pixel)| recolour(found, top, pixel))?;
        }
        _ => fail!("the image is {}, but {} is expected; give every image the same bands", from.0, to.0),
    }
    if top != wanted_top {
        pixels.iter_mut().for_each(|value| *value = (*value * (wanted_top / top)).round());
    }
    Ok(())
}

fn kind(levels: Option<usize>) -> String {
    levels
        .map_or("floats or other numbers".into(), |levels| format!("{}-bit integers", levels.max(1).ilog2()))
}

/// Copies one pixel between grey, grey and alpha, RGB and RGBA.
fn recolour<T: Copy + Into<f32>>(found: &[T], opaque: f32, pixel: &mut [f32]) -> Result<(), &'static str> {
    let [red, green, blue] = if found.len() < 3 { [0; 3] } else { [0, 1, 2] }.map(|i| found[i].into());
    let alpha = if found.len().is_multiple_of(2) { found[found.len() - 1].into() } else { opaque };
    if pixel.len() >= 3 {
        pixel[..3].copy_from_slice(&[red, green, blue]);
    } else if (red == green && red == blue) || red.is_nan() {
        pixel[0] = red;
    } else {
        return Err(
            "the image has colour, but grey is expected; convert it to grey, or fit on colour images",
        );
    }
    if pixel.len().is_multiple_of(2) {
        pixel[pixel.len() - 1] = alpha;
    } else if alpha < opaque {
        return Err("the image has transparent pixels, but none are expected; save it on a background");
    }
    Ok(())
}
