//! What a machine is given to run.

/// The C that every kernel relies on. A machine defines `HELPER` before it, as the qualifiers of a function.
pub const PRELUDE: &str = include_str!("prelude.h");
/// The length of `Arguments` there.
pub(super) const ARGUMENTS: usize = 40;

/// How matrix products and convolutions round. Everything else is in single precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Single precision throughout.
    Single,
    /// Factors may be rounded to ten bits.
    Tf32,
    /// As that, and the operands of a convolution are stored as bfloat16, two to a place.
    Bf16,
}

/// Steps on one block of memory.
pub struct Program {
    /// The places in that.
    pub places: usize,
    /// Each kernel's C statements for one thread, given the memory `float* m`, `Arguments a` and its number `int i`.
    pub kernels: Vec<String>,
    /// What to do, in order.
    pub steps: Vec<Step>,
    /// How to round.
    pub precision: Precision,
}

/// One call to a machine.
#[derive(Clone, Debug)]
pub enum Step {
    /// A kernel by its index, and its arguments. The first of those is the number of threads.
    Launch(usize, Box<[usize; ARGUMENTS]>),
    /// Matrix products.
    Multiply(Gemm),
    /// One pass of a convolution.
    Convolve(Convolution),
}

/// `C = op(A) op(B)`, or `+=`, for matrices that are stored by columns: BLAS's strided and batched `gemm`.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    /// `m`, `n` and `k`.
    pub sizes: [usize; 3],
    /// Where the first `A`, `B` and `C` start.
    pub places: [usize; 3],
    /// The distance between their columns.
    pub leading: [usize; 3],
    /// The distance from each to the next.
    pub strides: [usize; 3],
    /// Whether `op` transposes `A`, and `B`.
    pub transposes: [bool; 2],
    /// How many products there are.
    pub count: usize,
    /// Whether `C` is added to.
    pub adds: bool,
}

/// A cross-correlation without padding. Its operands are all stored as `n × height × width × channels`.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    /// Which operand it writes.
    pub pass: Pass,
    /// Those of the input, the kernel and the output. The kernel's `n` is the output's channels.
    pub shapes: [[usize; 4]; 3],
    /// Where they start.
    pub places: [usize; 3],
    /// The distance between the kernel's positions.
    pub stride: usize,
}

/// The operand that a [`Convolution`] writes, from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// The gradient by the input. The output holds that by itself.
    ByInput,
    /// The gradient by the kernel. So it does here.
    ByKernel,
    /// The output.
    Forward,
}
