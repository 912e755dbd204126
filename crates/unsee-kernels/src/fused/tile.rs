//! The memory of one tile.

use std::ops::{Add, Deref, DerefMut, Range};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd};

use crate::Value;
use crate::image::Trace;
use crate::real::Lanes;

/// The rows in a tile.
pub(crate) const TILE: usize = 64;

/// About how many numbers stay in a core's own cache.
pub(crate) const CACHED: usize = 1 << 18;

/// One number of each row of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line([f32; TILE]);

impl Line {
    pub const ZERO: Self = Self([0.; TILE]);
}

impl Deref for Line {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl DerefMut for Line {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.0
    }
}

impl Add for Line {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        for row in 0..TILE {
            self.0[row] += other.0[row];
        }
        self
    }
}

/// Numbers that start on a cache line. Their count is rounded up to whole [`Line`]s.
pub(crate) struct Aligned(Vec<Line>);

impl Aligned {
    pub fn zeros(count: usize) -> Self {
        Self(bytemuck::zeroed_vec(count.div_ceil(TILE)))
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// `range` in pieces of at most `size`.
pub(crate) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size.max(1)).map(move |start| start..range.end.min(start + size))
}

/// Where each SIMD vector of a line starts.
#[inline(always)]
pub(crate) fn vectors<S: Simd>() -> impl Iterator<Item = usize> {
    (0..TILE / Lanes::<S>::COUNT).map(|vector| vector * Lanes::<S>::COUNT)
}

/// One vector from each of the lines at `places`.
#[inline(always)]
pub(crate) fn load<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    places: [usize; N],
    at: usize,
) -> [Lanes<S>; N] {
    let mut loaded = [Lanes::splat(simd, 0.); N];
    for n in 0..N {
        loaded[n] = Lanes::load(simd, &lines[places[n]], at);
    }
    loaded
}

/// What an operation works on, going forward.
pub(crate) struct Forward<'a> {
    pub level: Level,
    /// How many of the tile's rows are real.
    pub rows: usize,
    pub weights: &'a [f32],
    pub values: &'a mut [Line],
    /// What convolutions leave for the backward pass, in order.
    pub traces: Vec<Trace>,
    pub backward_follows: bool,
}

/// What an operation works on, going backward. `by_x` is the gradient by `x`.
pub(crate) struct Backward<'a> {
    pub level: Level,
    pub rows: usize,
    pub weights: &'a [f32],
    pub values: &'a [Line],
    pub traces: Vec<Trace>,
    pub by_weights: &'a mut [f32],
    pub by_values: &'a mut [Line],
    pub wants_input: bool,
}

impl Backward<'_> {
    /// Whether anything needs the gradient by `value`.
    pub fn wants(&self, value: Value) -> bool {
        value.learned || self.wants_input
    }
}

/// Asks the processor to start loading `numbers[range]`. A range beyond them does no harm.
#[inline(always)]
pub(crate) fn prefetch(numbers: &[f32], range: Range<usize>) {
    #[cfg(target_arch = "x86_64")]
    for at in range.step_by(16) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: this is a hint, which reads nothing and which every x86-64 processor takes.
        #[allow(unsafe_code)]
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(numbers.as_ptr().wrapping_add(at).cast());
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (numbers, range);
}
