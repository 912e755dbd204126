//! The gradients by a group's images. Each lives only from its last reader back to its writer.

use std::collections::HashMap;

use super::Image;
use crate::fused::Aligned;

#[derive(Default)]
pub(super) struct ByImages {
    /// By each image's start.
    live: HashMap<usize, Aligned>,
}

impl ByImages {
    /// The gradient by `image` so far, to add to.
    pub fn of(&mut self, image: Image) -> &mut [f32] {
        let size = image.places().len();
        &mut self.live.entry(image.start).or_insert_with(|| Aligned::zeros(size))[..size]
    }

    pub fn add(&mut self, image: Image, by: Aligned) {
        match self.live.get_mut(&image.start) {
            Some(total) => total.iter_mut().zip(by.iter()).for_each(|(total, by)| *total += by),
            None => _ = self.live.insert(image.start, by),
        }
    }

    /// The whole gradient by `image`. It may be a little longer than the image.
    pub fn take(&mut self, image: Image) -> Aligned {
        self.live.remove(&image.start).unwrap_or_else(|| Aligned::zeros(image.places().len()))
    }
}
