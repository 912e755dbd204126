//! Describing a network of images: what happens to one row.

use std::collections::HashMap;
use std::sync::Arc;

use super::attention::Attention;
use super::conv::Convolution;
use super::direct::Direct;
use super::kernel::{Kernel, Method};
use super::map::Map;
use super::rearrange::Rearrange;
use super::window::{Layout, Window};
use super::winograd::Winograd;
use super::{Conv, GroupNorm, Image, ImageNet, Op};
use crate::Formula;

/// A network of images under construction. Its methods panic on shapes that do not fit together.
pub struct ImageGraph {
    pub(super) group: usize,
    pub(super) inputs: Vec<Image>,
    pub(super) ops: Vec<Box<dyn Op>>,
    /// How many numbers it computes for a group.
    pub(super) places: usize,
    pub(super) weights: usize,
    /// Layers of one shape share these.
    windows: HashMap<Layout, Arc<Window>>,
}

impl ImageGraph {
    /// A graph whose input rows are images of these heights, widths and channels, end to end.
    ///
    /// So many rows go through together as a `group`. Each weight is loaded once for all of them, which pays
    /// where layers are wide and images small.
    pub fn new<const N: usize>(group: usize, shapes: [[usize; 3]; N]) -> (Self, [Image; N]) {
        let (inputs, ops, windows) = (Vec::new(), Vec::new(), HashMap::new());
        let mut graph = Self { group, inputs, ops, places: 0, weights: 0, windows };
        let inputs = shapes.map(|shape| graph.allocate(shape));
        graph.inputs = inputs.into();
        (graph, inputs)
    }

    /// `conv(activation(norm(x))) + skip`.
    pub fn conv(
        &mut self,
        x: Image,
        (norm, activation): (Option<GroupNorm>, impl Formula<1, 1>),
        conv: Conv,
        skip: Option<Image>,
    ) -> Image {
        assert_eq!(conv.kernel.inputs, x.channels() * conv.side.pow(2), "the kernel's inputs");
        assert!(norm.is_none_or(|norm| x.channels().is_multiple_of(norm.groups)), "{norm:?} of {x:?}");
        let y = self.allocate(conv.output(x.shape));
        assert!(skip.is_none_or(|skip| skip.shape == y.shape), "{skip:?} cannot be added to {y:?}");
        let norm_end = norm.map_or(0, |norm| norm.offset + 2 * x.channels());
        self.weights = self.weights.max(conv.kernel.offset + conv.kernel.weights()).max(norm_end);
        let kernel = Kernel { x, y, taps: conv.side.pow(2) };
        let method: Box<dyn Method> = if (conv.side, conv.stride, conv.padding) == (3, 1, [1, 1])
            && Winograd::pays(kernel)
        {
            Box::new(Winograd {
                kernel,
                window: self.window(Layout::both(x, Conv::same(conv.kernel, 1), y)[0]),
            })
        } else {
            Box::new(Direct { kernel, windows: Layout::both(x, conv, y).map(|layout| self.window(layout)) })
        };
        self.ops.push(Box::new(Convolution { x, norm, activation, conv, skip, y, method }));
        y
    }

    /// `softmax(q kᵀ / √channels) v`, over the pixels.
    pub fn attention(&mut self, inputs @ [q, k, v]: [Image; 3]) -> Image {
        assert!(q.shape == k.shape && k.shape == v.shape, "unequal shapes: {inputs:?}");
        let y = self.allocate(q.shape);
        self.ops.push(Box::new(Attention { q, k, v, y }));
        y
    }

    /// Applies `formula` to each number.
    pub fn map<const N: usize, const M: usize>(
        &mut self,
        formula: impl Formula<N, M>,
        inputs: [Image; N],
    ) -> [Image; M] {
        assert!(inputs.iter().all(|input| input.shape == inputs[0].shape), "unequal shapes: {inputs:?}");
        let outputs = std::array::from_fn(|_| self.allocate(inputs[0].shape));
        self.ops.push(Box::new(Map { formula, inputs, outputs }));
        outputs
    }

    /// An image of `shape`. For each row, column and channel, `source` gives the cell that it comes from, counting
    /// the channels of all the `parts` in order.
    pub fn rearrange(
        &mut self,
        parts: &[Image],
        shape: [usize; 3],
        source: impl Fn([usize; 3]) -> [usize; 3],
    ) -> Image {
        assert!(parts.iter().all(|part| part.shape[..2] == parts[0].shape[..2]), "unequal sizes: {parts:?}");
        let y = self.allocate(shape);
        self.ops.push(Box::new(Rearrange::new(parts, y, source)));
        y
    }

    /// The channels of the parts, one after the other.
    pub fn concat(&mut self, parts: &[Image]) -> Image {
        let [height, width, _] = parts[0].shape;
        self.rearrange(parts, [height, width, parts.iter().map(|part| part.channels()).sum()], |cell| cell)
    }

    /// `x` cut into `N` equal runs of channels.
    pub fn chunks<const N: usize>(&mut self, x: Image) -> [Image; N] {
        let ([height, width, _], each) = (x.shape, x.channels() / N);
        std::array::from_fn(|n| {
            self.rearrange(&[x], [height, width, each], |[row, column, channel]| {
                [row, column, n * each + channel]
            })
        })
    }

    /// `x` at another size, by the nearest pixel.
    pub fn resize(&mut self, x: Image, [height, width]: [usize; 2]) -> Image {
        let [from_height, from_width, channels] = x.shape;
        self.rearrange(&[x], [height, width, channels], |[row, column, channel]| {
            [row * from_height / height, column * from_width / width, channel]
        })
    }

    /// The same numbers in the same order, in another shape.
    pub fn reshape(&mut self, x: Image, shape @ [_, width, channels]: [usize; 3]) -> Image {
        assert_eq!(x.size(), shape.iter().product::<usize>(), "the size of the image");
        self.rearrange(&[x], shape, |[row, column, channel]| {
            let index = (row * width + column) * channels + channel;
            [index / x.channels() / x.shape[1], index / x.channels() % x.shape[1], index % x.channels()]
        })
    }

    /// The network whose output rows are these images, end to end.
    pub fn finish(self, outputs: &[Image]) -> ImageNet {
        ImageNet::new(self, outputs)
    }

    fn window(&mut self, layout: Layout) -> Arc<Window> {
        self.windows.entry(layout).or_insert_with(|| Arc::new(Window::new(layout))).clone()
    }

    fn allocate(&mut self, shape: [usize; 3]) -> Image {
        assert!(self.group > 0 && !shape.contains(&0), "an empty image: {shape:?}");
        let image = Image { start: self.places, group: self.group, shape };
        self.places = image.places().end;
        image
    }
}
