//! The VGG-style encoder and decoder of "What We Don't C". They have no batch norm, which would make a row's
//! result depend on its batch.

use unsee_kernels::{HardSwish, Image, formula};

use super::{GAIN, mlp};
use crate::nn::Pictures;

/// The convolutions of each level, as multiples of the first one's channels.
const LEVELS: [&[usize]; 4] = [&[1], &[2], &[4, 4], &[8, 8]];

formula!(Greatest: 4 -> 1 = |a, b, c, d| [a.at_least(b).at_least(c.at_least(d))]);

fn pooled(net: &mut Pictures, x: Image) -> Image {
    let [height, width, channels] = x.shape();
    let corners = [0, 1, 2, 3].map(|corner| {
        let source =
            |[row, column, channel]: [usize; 3]| [2 * row + corner / 2, 2 * column + corner % 2, channel];
        net.graph.rearrange(&[x], [height / 2, width / 2, channels], source)
    });
    net.graph.map(Greatest, corners)[0]
}

pub(super) fn encode(
    net: &mut Pictures,
    mut x: Image,
    [width, latent]: [usize; 2],
    pools_last: bool,
) -> Image {
    x = net.conv("encoder.0.0", x, width).gain(GAIN).plain();
    for (level, layers) in LEVELS.iter().enumerate().skip(1) {
        x = pooled(net, x);
        for (index, times) in layers.iter().enumerate() {
            x = net.conv(&format!("encoder.{level}.{index}"), x, times * width).gain(GAIN).after(HardSwish);
        }
    }
    if pools_last && x.shape()[0].min(x.shape()[1]) > 1 {
        x = pooled(net, x);
    }
    let [active] = net.graph.map(HardSwish, [x]);
    mlp(net, "encoder.head", active, [4 * latent].iter(), [1, 1, 2 * latent])
}

pub(super) fn decode(
    net: &mut Pictures,
    z: Image,
    (width, pools_last): (usize, bool),
    [height, across, channels]: [usize; 3],
) -> Image {
    let halvings = 3 + usize::from(pools_last && height.min(across) >= 16);
    let mut x = mlp(net, "decoder.head", z, [].iter(), [height >> halvings, across >> halvings, 8 * width]);
    x = net.graph.resize(x, [height >> 3, across >> 3]);
    for (level, layers) in LEVELS.iter().enumerate().skip(1).rev() {
        let widths = layers[1..].iter().chain(LEVELS[level - 1].last());
        for (index, times) in widths.enumerate() {
            x = net.conv(&format!("decoder.{level}.{index}"), x, times * width).gain(GAIN).after(HardSwish);
        }
        x = net.graph.resize(x, [height >> (level - 1), across >> (level - 1)]);
    }
    x = net.conv("decoder.0.0", x, width).gain(GAIN).after(HardSwish);
    net.conv("decoder.0.1", x, channels).after(HardSwish)
}
