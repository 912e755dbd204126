//! The networks that give a coupling its parameters.

use unsee_kernels::{HardSwish, ImageNet};

use crate::flow::extent::Extent;
use crate::nn::{Layout, Mlp, Pictures};

/// GroupNorm's groups have this many channels, where the width allows.
const GROUP: usize = 8;
/// Small images go through together, up to about this many pixels.
const GROUP_PIXELS: usize = 512;

pub(in crate::flow) enum Conditioner {
    /// Of each pixel alone.
    Dense(Mlp),
    Convolutional(ImageNet),
}

impl Conditioner {
    /// For an image, each hidden layer is a 3×3 convolution, and after the first they pair up into residual
    /// blocks with GroupNorm. The last layer is 1×1, and starts at zero.
    pub fn new(layout: &mut Layout, name: &str, given: Extent, hidden: &[usize], outputs: usize) -> Self {
        if given.pixels() == 1 || given.channels == 0 || hidden.is_empty() {
            return Self::Dense(Mlp::new(layout, name, given.channels, hidden, outputs));
        }
        let (mut net, [x]) = Pictures::new(
            layout,
            (GROUP_PIXELS / given.pixels()).clamp(1, 8),
            [[given.height, given.width, given.channels]],
        );
        let mut x = net.conv(&format!("{name}.0"), x, hidden[0]).plain();
        let mut start = x;
        for (index, &width) in hidden.iter().enumerate().skip(1) {
            let groups = if x.channels().is_multiple_of(GROUP) { x.channels() / GROUP } else { 1 };
            let (name, closes_block) = (format!("{name}.{index}"), index % 2 == 0);
            let skip = Some(start).filter(|start| closes_block && start.channels() == width);
            x = net
                .conv(&name, x, width)
                .norm(&format!("{name}.norm"), Some((groups, 1e-5)))
                .skip(skip)
                .after(HardSwish);
            if closes_block {
                start = x;
            }
        }
        let y = net.conv(&format!("{name}.{}", hidden.len()), x, outputs).side(1).zeroed().after(HardSwish);
        Self::Convolutional(net.graph.finish(&[y]))
    }
}
