//! Attention with one head, between the pixels of an image.

use candle_core::{D, Result, Tensor};
use fearless_simd::{Level, Simd, dispatch};

use super::{Backward, Forward, Image, Lowering, Op, Portable};
use crate::Real;
use crate::fused::{Matrix, Panel, Start, TILE, WIDEST, multiply, read_rows};
use crate::gpu::{Factor, Plan, launch};
use crate::real::Lanes;

pub(super) struct Attention {
    pub q: Image,
    pub k: Image,
    pub v: Image,
    pub y: Image,
}

impl Attention {
    /// The stride of a matrix with a column for each pixel.
    fn stride(&self) -> usize {
        self.q.pixels().next_multiple_of(WIDEST)
    }

    /// The numbers in a matrix of pixels by pixels.
    fn square(&self) -> usize {
        self.q.pixels() * self.stride()
    }

    fn scale(&self) -> f64 {
        (self.q.channels() as f64).sqrt().recip()
    }

    /// Sets `square` to the product of each pixel of one image with each of another.
    fn products(&self, level: Level, [left, right]: [&[f32]; 2], square: &mut [f32], room: &mut [f32]) {
        let (pixels, channels, stride) = (self.q.pixels(), self.q.channels(), self.stride());
        let lines = bytemuck::cast_slice_mut(&mut room[..self.q.stride() * TILE]);
        square.fill(0.);
        for (tile, right) in right.chunks(TILE * self.q.stride()).enumerate() {
            read_rows(level, right, lines);
            let (left, first) = (Matrix::strided(left, [pixels, channels], self.q.stride()), tile * TILE);
            let columns = TILE.min(stride - first);
            multiply(level, left, Panel::of(lines), columns, Start::Output, &mut square[first..], stride);
        }
    }

    /// Adds `square`, or its transpose, times an image to another.
    fn mix(&self, level: Level, (square, transposed): (&[f32], bool), image: &[f32], out: &mut [f32]) {
        let stride = self.q.stride();
        let left = Matrix::strided(square, [self.q.pixels(); 2], self.stride());
        let left = if transposed { left.transposed() } else { left };
        multiply(level, left, Panel { data: image, stride }, stride, Start::Output, out, stride);
    }

    /// Sets `shares` to how much each pixel of one image attends to each other.
    fn shares(&self, level: Level, values: &[f32], member: usize, shares: &mut [f32], room: &mut [f32]) {
        self.products(level, [self.q, self.k].map(|image| &values[image.places_of(member)]), shares, room);
        dispatch!(level, simd => self.softmax(simd, shares));
    }

    #[inline(always)]
    fn softmax<S: Simd>(&self, simd: S, square: &mut [f32]) {
        let vectors = (0..self.stride()).step_by(Lanes::<S>::COUNT);
        for row in square.chunks_exact_mut(self.stride()) {
            row[self.q.pixels()..].fill(f32::MIN);
            let (mut most, mut total) = (Lanes::splat(simd, f32::MIN), Lanes::splat(simd, 0.));
            for at in vectors.clone() {
                most = Lanes::load(simd, row, at).at_least(most);
            }
            let most = Lanes::splat(simd, most.greatest());
            for at in vectors.clone() {
                let odds = ((Lanes::load(simd, row, at) - most) * self.scale()).exp();
                odds.store(row, at);
                total = total + odds;
            }
            let inverse = f64::from(total.sum()).recip();
            for at in vectors.clone() {
                (Lanes::load(simd, row, at) * inverse).store(row, at);
            }
        }
    }

    /// Turns the gradient by the shares into that by the products.
    #[inline(always)]
    fn pull_back<S: Simd>(&self, simd: S, shares: &[f32], by: &mut [f32]) {
        let vectors = (0..self.stride()).step_by(Lanes::<S>::COUNT);
        for (shares, by) in shares.chunks_exact(self.stride()).zip(by.chunks_exact_mut(self.stride())) {
            by[self.q.pixels()..].fill(0.);
            let mut mean = Lanes::splat(simd, 0.);
            for at in vectors.clone() {
                mean = Lanes::load(simd, shares, at).mul_add(Lanes::load(simd, by, at), mean);
            }
            let mean = Lanes::splat(simd, mean.sum());
            for at in vectors.clone() {
                ((Lanes::load(simd, by, at) - mean) * Lanes::load(simd, shares, at) * self.scale())
                    .store(by, at);
            }
        }
    }
}

impl Op for Attention {
    fn room(&self) -> usize {
        2 * self.square() + self.q.stride() * TILE
    }

    fn forward(&self, Forward { level, values, room, .. }: Forward) {
        let (shares, room) = room.split_at_mut(self.square());
        for member in 0..self.y.group {
            let (earlier, y) =
                values[..self.y.places_of(member).end].split_at_mut(self.y.places_of(member).start);
            self.shares(level, earlier, member, shares, room);
            y.fill(0.);
            self.mix(level, (shares, false), &earlier[self.v.places_of(member)], y);
        }
    }

    fn backward(&self, Backward { level, values, by_images, room, .. }: Backward) {
        let (shares, room) = room.split_at_mut(self.square());
        let ((by, room), by_y) = (room.split_at_mut(self.square()), by_images.take(self.y));
        for member in 0..self.y.group {
            let [q, k, v] = [self.q, self.k, self.v].map(|image| &values[image.places_of(member)]);
            let own = || self.y.within(member);
            self.shares(level, values, member, shares, room);
            self.mix(level, (shares, true), &by_y[own()], &mut by_images.of(self.v)[own()]);
            self.products(level, [&by_y[own()], v], by, room);
            dispatch!(level, simd => self.pull_back(simd, shares, by));
            self.mix(level, (by, false), k, &mut by_images.of(self.q)[own()]);
            self.mix(level, (by, true), q, &mut by_images.of(self.k)[own()]);
        }
    }

    fn portable(&self, _: &Tensor, images: &mut Portable) -> Result<()> {
        let flat = |image: Image| images[&image.start].flatten(1, 2)?.contiguous();
        let products = (flat(self.q)?.matmul(&flat(self.k)?.t()?)? * self.scale())?;
        let odds = products.broadcast_sub(&products.max_keepdim(D::Minus1)?.detach())?.exp()?;
        let y = odds.broadcast_div(&odds.sum_keepdim(D::Minus1)?)?.matmul(&flat(self.v)?)?;
        images.insert(self.y.start, y.reshape(images[&self.q.start].shape())?);
        Ok(())
    }

    fn lower(&self, pass: &mut Lowering) {
        let (pixels, channels, rows) = (self.q.pixels(), self.q.channels(), pass.plan.rows);
        let [q, k, v, y] =
            [self.q, self.k, self.v, self.y].map(|image| Factor::each(pass.at(image), [pixels, channels]));
        // The shares have a row for each key, so that the threads of neighbouring queries read side by side.
        let at = pass.plan.values(rows * pixels * pixels);
        let (shares, square, wide) =
            (Factor::each(at, [pixels; 2]), [pixels, pixels, channels], [pixels, channels, pixels]);
        let each_query = |plan: &mut Plan, body: &str| {
            let body = format!(
                "float* s = at + i / pixels * pixels * pixels + i % pixels;\nfloat scale = {:e}f;\n{body}",
                self.scale()
            );
            launch!(plan, rows * pixels, [at, pixels, end = pixels * pixels], &body);
        };
        pass.plan.multiply([shares, k, q.transposed()], square, rows, false);
        each_query(
            pass.plan,
            "float most = s[0], total = 0.f;
     for (int k = 0; k < end; k += pixels) most = s[k] > most ? s[k] : most;
     for (int k = 0; k < end; k += pixels) total += s[k] = expf((s[k] - most) * scale);
     for (int k = 0; k < end; k += pixels) s[k] /= total;",
        );
        pass.plan.multiply([y, shares.transposed(), v], wide, rows, false);
        pass.plan.backward(|plan| {
            plan.multiply([v.by(), shares, y.by()], wide, rows, true);
            plan.multiply([shares.by(), v, y.by().transposed()], square, rows, false);
            each_query(
                plan,
                "float mean = 0.f;
         for (int k = 0; k < end; k += pixels) mean += s[k] * BY(s)[k];
         for (int k = 0; k < end; k += pixels) BY(s)[k] = s[k] * (BY(s)[k] - mean) * scale;",
            );
            plan.multiply([k.by(), shares.by(), q], wide, rows, true);
            plan.multiply([q.by(), shares.by().transposed(), k], wide, rows, true);
        });
    }
}
