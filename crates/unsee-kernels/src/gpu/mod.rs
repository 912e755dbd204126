//! Networks as programs for a GPU.
//!
//! A network is *lowered* to a fixed list of steps on one block of memory: kernels whose C source is written from the
//! [`Formula`](crate::Formula)s, matrix products and convolutions. A [`Machine`] runs that list. CUDA replays it as one
//! graph, and the tests' emulator runs the same source on the CPU.
//!
//! The threads of a kernel never write to the same place, and sums have a fixed order, so a run repeats exactly.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod elementwise;
mod forward;
mod moves;
mod plan;
mod product;
mod program;
mod sums;
mod training;

use candle_core::Result;

pub(crate) use self::elementwise::Operand;
pub(crate) use self::forward::Forwards;
pub(crate) use self::moves::View;
pub(crate) use self::plan::{At, Plan, launch};
pub(crate) use self::product::Factor;
pub use self::program::{Convolution, Gemm, PRELUDE, Pass, Precision, Program, Step};
pub(crate) use self::training::Training;

/// What runs [`Program`]s.
pub trait Machine: Send + Sync {
    /// Compiles a program, and gives it memory that is all zeros.
    fn load(&self, program: Program) -> Result<Box<dyn Loaded>>;
}

/// A [`Program`] and its memory, in which a place counts `f32`s.
pub trait Loaded: Send {
    /// Copies `numbers` to the memory.
    fn write(&mut self, place: usize, numbers: &[f32]) -> Result<()>;

    /// Starts all steps. It need not wait for them.
    fn start(&mut self) -> Result<()>;

    /// Waits for the steps, and fills `numbers` from the memory.
    fn read(&mut self, place: usize, numbers: &mut [f32]) -> Result<()>;
}
