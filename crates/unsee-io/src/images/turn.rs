//! The symmetries of an image that has no up.

use super::ImageShape;

/// Mirrors an image along each axis, and a square one along its diagonal, as the lowest bits of `how` say.
pub fn turn(pixels: &mut [f32], ImageShape { height, width, channels }: ImageShape, how: u8) {
    if how.is_multiple_of(8) {
        return;
    }
    let original = pixels.to_vec();
    for (pixel, to) in pixels.chunks_exact_mut(channels).enumerate() {
        let [row, column] = if how & 4 > 0 && height == width {
            [pixel % width, pixel / width]
        } else {
            [pixel / width, pixel % width]
        };
        let (row, column) = (
            if how & 1 > 0 { height - 1 - row } else { row },
            if how & 2 > 0 { width - 1 - column } else { column },
        );
        to.copy_from_slice(&original[(row * width + column) * channels..][..channels]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn turns_are_the_eight_symmetries_of_a_square() {
        let turned = (0..8).map(|how| {
            let mut pixels = [0., 1., 2., 3.];
            super::turn(&mut pixels, super::ImageShape { height: 2, width: 2, channels: 1 }, how);
            // Opposite corners stay opposite.
            assert_eq!([pixels[0] + pixels[3], pixels[1] + pixels[2]], [3., 3.]);
            pixels.map(|pixel| pixel as u8)
        });
        assert_eq!(turned.collect::<std::collections::HashSet<_>>().len(), 8);
    }
}
