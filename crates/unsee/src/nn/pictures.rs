//! Networks of images, whose layers are declared as they are applied. A name that comes again has the same weights.

use unsee_kernels::{Conv, Formula, GroupNorm, Identity, Image, ImageGraph, Silu};

use super::Layout;

/// GroupNorm's groups, and what it adds to a variance.
pub(crate) type Norm = (usize, f64);

pub(crate) struct Pictures<'a> {
    layout: &'a mut Layout,
    pub graph: ImageGraph,
}

/// A convolution that is being described: 3×3 and of stride 1, unless it is told otherwise.
#[must_use]
pub(crate) struct Layer<'n, 'a> {
    net: &'n mut Pictures<'a>,
    name: String,
    x: Image,
    outputs: usize,
    /// None for a linear layer of each pixel, whose weights are a matrix.
    side: Option<usize>,
    /// The padding of a convolution of stride 2.
    halving: Option<[usize; 2]>,
    gain: f64,
    norm: Option<GroupNorm>,
    skip: Option<Image>,
}

/// The names of a residual block's parts: two norms, each before a convolution, and the shortcut.
pub(crate) struct Residual {
    pub names: [&'static str; 5],
    pub norm: Option<Norm>,
    /// Whether the block starts as the identity.
    pub zeroed: bool,
}

impl<'a> Pictures<'a> {
    /// See [`ImageGraph::new`].
    pub fn new<const N: usize>(
        layout: &'a mut Layout,
        group: usize,
        shapes: [[usize; 3]; N],
    ) -> (Self, [Image; N]) {
        let (graph, inputs) = ImageGraph::new(group, shapes);
        (Self { layout, graph }, inputs)
    }

    pub fn conv(&mut self, name: &str, x: Image, outputs: usize) -> Layer<'_, 'a> {
        Layer {
            net: self,
            name: name.into(),
            x,
            outputs,
            side: Some(3),
            halving: None,
            gain: 1.,
            norm: None,
            skip: None,
        }
    }

    pub fn linear(&mut self, name: &str, x: Image, outputs: usize) -> Layer<'_, 'a> {
        Layer { side: None, ..self.conv(name, x, outputs) }
    }

    /// `shortcut(x) + conv(silu(norm(conv(silu(norm(x))) + shift)))`, where `shift` is a vector.
    pub fn residual(
        &mut self,
        name: &str,
        block: &Residual,
        x: Image,
        outputs: usize,
        shift: Option<Image>,
    ) -> Image {
        let [first_norm, first, second_norm, second, shortcut] =
            block.names.map(|part| format!("{name}.{part}"));
        let shift = shift.map(|shift| self.graph.resize(shift, [x.shape()[0], x.shape()[1]]));
        let inner = self.conv(&first, x, outputs).norm(&first_norm, block.norm).skip(shift).after(Silu);
        let x = if x.channels() == outputs { x } else { self.conv(&shortcut, x, outputs).side(1).plain() };
        let layer = self.conv(&second, inner, outputs).norm(&second_norm, block.norm).skip(Some(x));
        if block.zeroed { layer.zeroed() } else { layer }.after(Silu)
    }

    /// `x` at a larger size, and then a convolution.
    pub fn upsample(&mut self, name: &str, x: Image, size: [usize; 2]) -> Image {
        let large = self.graph.resize(x, size);
        self.conv(name, large, x.channels()).plain()
    }
}

impl Layer<'_, '_> {
    pub fn side(self, side: usize) -> Self {
        Self { side: Some(side), ..self }
    }

    /// With stride 2, and this padding before and after.
    pub fn halving(self, padding: [usize; 2]) -> Self {
        Self { halving: Some(padding), ..self }
    }

    pub fn gain(self, gain: f64) -> Self {
        Self { gain, ..self }
    }

    pub fn zeroed(self) -> Self {
        self.gain(0.)
    }

    pub fn norm(self, name: &str, norm: Option<Norm>) -> Self {
        Self {
            norm: norm.map(|norm| self.net.layout.group_norm(name.into(), self.x.channels(), norm)),
            ..self
        }
    }

    pub fn skip(self, skip: Option<Image>) -> Self {
        Self { skip, ..self }
    }

    /// Applies it, after any norm and then this activation.
    pub fn after(self, activation: impl Formula<1, 1>) -> Image {
        let Self { net, name, x, outputs, gain, .. } = self;
        let kernel = match self.side {
            Some(side) => net.layout.convolution(name, [x.channels(), outputs], side, gain),
            None => net.layout.dense(name, x.channels(), outputs, gain),
        };
        let conv = Conv::same(kernel, self.side.unwrap_or(1));
        let conv = self.halving.map_or(conv, |padding| Conv { stride: 2, padding, ..conv });
        net.graph.conv(x, (self.norm, activation), conv, self.skip)
    }

    pub fn plain(self) -> Image {
        self.after(Identity)
    }
}
