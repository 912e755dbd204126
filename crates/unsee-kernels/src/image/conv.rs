//! The convolution, with its norm, activation, bias and skip.

use candle_core::{Result, Tensor};
use fearless_simd::{Simd, dispatch};

use super::kernel::Method;
use super::norm::Prelude;
use super::{Backward, Forward, GroupNorm, Image, Lowering, Op, Portable};
use crate::real::{Lanes, Tape};
use crate::{Dense, Formula};

/// A square convolution, padded with zeros.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    /// The weights in PyTorch's order: a dense layer whose inputs are `channels × side × side`.
    pub kernel: Dense,
    /// The kernel's side.
    pub side: usize,
    /// The distance between its positions.
    pub stride: usize,
    /// The pixels added above and left of the image, and below and right of it. Each is below `side`.
    pub padding: [usize; 2],
}

impl Conv {
    /// The one that keeps an image's size. `side` is odd.
    pub fn same(kernel: Dense, side: usize) -> Self {
        Self { kernel, side, stride: 1, padding: [side / 2; 2] }
    }

    pub(super) fn output(self, [height, width, _]: [usize; 3]) -> [usize; 3] {
        assert!(self.padding.iter().all(|&padding| padding < self.side), "{self:?}");
        let [height, width] = [height, width]
            .map(|own| (own + self.padding[0] + self.padding[1] - self.side) / self.stride + 1);
        [height, width, self.kernel.outputs]
    }
}

/// Its packed weights are the kernel, the biases, the norm's scales and shifts, and then the flipped kernel.
pub(super) struct Convolution<F> {
    pub x: Image,
    pub norm: Option<GroupNorm>,
    pub activation: F,
    pub conv: Conv,
    pub skip: Option<Image>,
    pub y: Image,
    pub method: Box<dyn Method>,
}

impl<F: Formula<1, 1>> Convolution<F> {
    /// Where the biases, the norm's weights and the flipped kernel start.
    fn parts(&self) -> [usize; 3] {
        let bias = self.method.packed()[0];
        [bias, bias + self.y.stride(), bias + self.y.stride() + 2 * self.x.stride()]
    }

    /// Writes the convolution's input on the canvas.
    #[inline(always)]
    fn paint<'a, S: Simd>(
        &'a self,
        simd: S,
        packed: &'a [f32],
        values: &'a [f32],
        canvas: &mut [f32],
    ) -> Vec<Prelude<'a, F>> {
        let ([_, affine, end], mut preludes) = (self.parts(), Vec::new());
        self.method.window().clear_blanks(canvas);
        for (member, insides) in self.method.window().insides.chunks(self.x.pixels()).enumerate() {
            let x = (self.x, &values[self.x.places_of(member)]);
            preludes.push(Prelude::new(simd, x, (self.norm, &packed[affine..end]), &self.activation));
            preludes[member].forward(simd, canvas, insides);
        }
        preludes
    }

    #[inline(always)]
    fn forward_lanes<S: Simd>(&self, simd: S, Forward { level, packed, values, room }: Forward) {
        let ((earlier, y), stride) =
            (values[..self.y.places().end].split_at_mut(self.y.start), self.y.stride());
        let (canvas, room) = room.split_at_mut(self.method.window().size);
        self.paint(simd, packed, earlier, canvas);
        let biases = &packed[self.parts()[0]..];
        for pixel in (0..y.len()).step_by(stride) {
            for at in (0..stride).step_by(Lanes::<S>::COUNT) {
                let bias = Lanes::load(simd, biases, at);
                match self.skip {
                    Some(skip) => bias + Lanes::load(simd, earlier, skip.start + pixel + at),
                    None => bias,
                }
                .store(y, pixel + at);
            }
        }
        self.method.forward(level, [canvas, packed], [y, room]);
    }

    #[inline(always)]
    fn backward_lanes<S: Simd>(
        &self,
        simd: S,
        Backward { level, packed, values, by_packed, by_images, room }: Backward,
    ) {
        let by_y = &by_images.take(self.y)[..self.y.places().len()];
        let mut by_skip = self.skip.map(|skip| by_images.of(skip));
        let ((canvas, room), [bias, affine, flipped]) =
            (room.split_at_mut(self.method.window().size), self.parts());
        let ((by_input, room), stride) = (room.split_at_mut(self.x.places().len()), self.y.stride());
        for pixel in (0..by_y.len()).step_by(stride) {
            for at in (0..stride).step_by(Lanes::<S>::COUNT) {
                let by = Lanes::load(simd, by_y, pixel + at);
                by.add_to(by_packed, bias + at);
                if let Some(by_skip) = &mut by_skip {
                    by.add_to(by_skip, pixel + at);
                }
            }
        }
        let preludes = self.paint(simd, packed, values, canvas);
        by_input.fill(0.);
        self.method.backward(level, [canvas, &packed[flipped..], by_y], [by_packed, by_input, room]);
        for (member, by_input) in by_input.chunks_mut(self.x.places_of(0).len()).enumerate() {
            let by_x = &mut by_images.of(self.x)[self.x.within(member)];
            preludes[member].backward(simd, by_input, by_x, &mut by_packed[affine..flipped]);
        }
    }
}

impl<F: Formula<1, 1>> Op for Convolution<F> {
    fn room(&self) -> usize {
        self.method.window().size + self.x.places().len() + self.method.room()
    }

    fn packed(&self) -> [usize; 2] {
        [self.parts()[2], self.method.packed()[1]]
    }

    fn pack(&self, weights: &[f32], packed: &mut [f32]) {
        let ([bias, affine, flipped], Dense { offset, outputs, .. }) = (self.parts(), self.conv.kernel);
        self.method.pack(&weights[offset..], false, packed);
        packed[bias..][..outputs].copy_from_slice(&weights[self.conv.kernel.bias_offset()..][..outputs]);
        packed[affine..][..self.x.stride()].fill(1.);
        if let Some(norm) = self.norm {
            let parts = weights[norm.offset..].chunks(self.x.channels());
            for (to, from) in packed[affine..flipped].chunks_mut(self.x.stride()).zip(parts) {
                to[..from.len()].copy_from_slice(from);
            }
        }
        if packed.len() >= flipped + self.packed()[1] {
            self.method.pack(&weights[offset..], true, &mut packed[flipped..]);
        }
    }

    fn unpack(&self, by_packed: &[f32]) -> Vec<(usize, Vec<f32>)> {
        let ([bias, affine, end], kernel) = (self.parts(), self.conv.kernel);
        let mut by_kernel = vec![0.; kernel.inputs * kernel.outputs];
        self.method.unpack(by_packed, &mut by_kernel);
        let by_norm =
            by_packed[affine..end].chunks(self.x.stride()).flat_map(|part| &part[..self.x.channels()]);
        let mut runs = vec![
            (kernel.offset, by_kernel),
            (kernel.bias_offset(), by_packed[bias..][..kernel.outputs].into()),
        ];
        runs.extend(self.norm.map(|norm| (norm.offset, by_norm.copied().collect())));
        runs
    }

    fn forward(&self, pass: Forward) {
        dispatch!(pass.level, simd => self.forward_lanes(simd, pass));
    }

    fn backward(&self, pass: Backward) {
        dispatch!(pass.level, simd => self.backward_lanes(simd, pass));
    }

    fn portable(&self, weights: &Tensor, images: &mut Portable) -> Result<()> {
        let Conv { kernel, side, stride, padding: [before, after] } = self.conv;
        let (x, tape) = (images[&self.x.start].permute((0, 3, 1, 2))?.contiguous()?, Tape::default());
        let x = self.norm.map_or(Ok(x.clone()), |norm| norm.portable(&x, weights))?;
        let x = tape.finish(&self.activation.eval([tape.trace(x)]))?.remove(0);
        let x = x.pad_with_zeros(2, before, after)?.pad_with_zeros(3, before, after)?;
        let matrix = weights.narrow(0, kernel.offset, kernel.inputs * kernel.outputs)?;
        let y = x
            .conv2d(&matrix.reshape((kernel.outputs, (), side, side))?, 0, stride, 1, 1)?
            .permute((0, 2, 3, 1))?;
        let y = y.broadcast_add(&weights.narrow(0, kernel.bias_offset(), kernel.outputs)?)?;
        images.insert(self.y.start, self.skip.map_or(Ok(y.clone()), |skip| y + &images[&skip.start])?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        self.lower_steps(pass);
    }
}
