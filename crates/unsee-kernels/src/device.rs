//! Where networks run.

use std::cell::RefCell;
use std::sync::Arc;

use candle_core::{Error, Result, bail};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::gpu::{Machine, Precision};

thread_local! {
    static CURRENT: RefCell<Device> = const { RefCell::new(Device::Cpu) };
}

/// Tensors and models always lie in the CPU's memory. A network runs on the device of the thread [`pool`](Self::pool) that
/// calls it, and outside any on the CPU.
#[derive(Clone, Default)]
pub enum Device {
    /// The fused kernels.
    #[default]
    Cpu,
    /// The portable definitions, on one of candle's devices.
    Portable(candle_core::Device),
    /// Lowered programs. They train in this precision, and are applied in single precision.
    Gpu(Arc<dyn Machine>, Precision),
}

impl Device {
    /// `cpu`, `cuda`, `cuda-bf16` or `metal`. A GPU's name may end in its number, as `cuda:1`.
    pub fn open(name: &str) -> Result<Self> {
        let lowered = name.to_lowercase();
        let (kind, number) = lowered.split_once(':').unwrap_or((&lowered, "0"));
        match (kind, number.parse::<u16>()) {
            ("cpu", Ok(0)) => Ok(Self::Cpu),
            #[cfg(feature = "cuda")]
            ("cuda" | "cuda-bf16", Ok(number)) => {
                let precision = if kind == "cuda" { Precision::Tf32 } else { Precision::Bf16 };
                Ok(Self::Gpu(crate::gpu::cuda::Cuda::open(number.into(), precision)?, precision))
            }
            ("metal", Ok(number)) if cfg!(feature = "metal") => {
                candle_core::Device::new_metal(number.into()).map(Self::Portable)
            }
            _ => match kind.trim_end_matches("-bf16") {
                feature @ "cuda" if !cfg!(feature = "cuda") => missing(feature),
                feature @ "metal" if !cfg!(feature = "metal") => missing(feature),
                _ => bail!(
                    "there is no device '{name}'; choose from cpu, cuda, cuda-bf16 and metal, or number one as cuda:1"
                ),
            },
        }
    }

    /// So many threads, whose networks run on this device. 0 is one for each core.
    pub fn pool(self, threads: usize) -> Result<ThreadPool> {
        let builder = ThreadPoolBuilder::new().num_threads(threads);
        builder.start_handler(move |_| CURRENT.set(self.clone())).build().map_err(Error::wrap)
    }

    /// That of this thread.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }
}

fn missing(feature: &str) -> Result<Device> {
    bail!("this build has no {feature} device; build it with the feature `{feature}`, or use the device cpu")
}
