//! Compiling kernels for a card, and issuing a program's steps to it.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use candle_core::{Result, bail};
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};
use cudarc::cublas::{self, CudaBlas};
use cudarc::driver::{
    self, CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig,
    PushKernelArg,
};
use cudarc::nvrtc;

use super::compile::{BLOCK, compile};
use super::convolutions::Convolutions;
use super::{failure, require};
use crate::gpu::program::ARGUMENTS;
use crate::gpu::{Gemm, Precision, Program, Step};

/// The bytes that cuBLAS works in. With these it allocates nothing during a capture.
const WORKSPACE: usize = 32 << 20;

#[repr(C)]
struct Arguments([usize; ARGUMENTS]);

// SAFETY: it has the layout of the prelude's `Arguments`, as CUDA needs a 64-bit host.
unsafe impl DeviceRepr for Arguments {}

pub(super) struct Card {
    pub stream: Arc<CudaStream>,
    blas: CudaBlas,
    _workspace: CudaSlice<u8>,
    /// Only networks of images need cuDNN.
    convolutions: Option<Convolutions>,
    /// By their source.
    kernels: HashMap<String, CudaFunction>,
}

impl Card {
    pub fn open(number: usize) -> Result<Self> {
        // SAFETY: these only try to load NVIDIA's libraries.
        unsafe {
            require(driver::sys::is_culib_present(), "a GPU and NVIDIA's driver, libcuda")?;
            require(nvrtc::sys::is_culib_present(), "libnvrtc")?;
            require(cublas::sys::is_culib_present(), "libcublas")?;
        }
        let count = match CudaContext::device_count() {
            Err(driver::DriverError(driver::sys::CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
            count => count.map_err(failure)?,
        };
        if number >= count as usize {
            bail!(
                "there is no CUDA card number {number}: the driver finds {count}; choose another, or use the device cpu"
            );
        }
        let context = CudaContext::new(number).map_err(failure)?;
        // SAFETY: there is only one stream, so no events are needed to order work.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream().map_err(failure)?;
        let blas = CudaBlas::new(stream.clone()).map_err(failure)?;
        let workspace = stream.alloc_zeros::<u8>(WORKSPACE).map_err(failure)?;
        let (start, _) = workspace.device_ptr(&stream);
        // SAFETY: the workspace has this size, and lives as long as the handle.
        unsafe { cublas::sys::cublasSetWorkspace_v2(*blas.handle(), start as _, WORKSPACE) }
            .result()
            .map_err(failure)?;
        Ok(Self { stream, blas, _workspace: workspace, convolutions: None, kernels: HashMap::new() })
    }

    /// Does all that may not be done during a capture, and gives the program's kernels.
    pub fn prepare(&mut self, program: &Program) -> Result<Vec<CudaFunction>> {
        let context = self.stream.context().clone();
        context.bind_to_thread().map_err(failure)?;
        let new: Vec<_> =
            program.kernels.iter().filter(|source| !self.kernels.contains_key(*source)).collect();
        if !new.is_empty() {
            let ptx = compile(&new, context.compute_capability().map_err(failure)?)?;
            let module = context.load_module(ptx).map_err(failure)?;
            for (index, source) in new.into_iter().enumerate() {
                let function = module.load_function(&format!("kernel{index}")).map_err(failure)?;
                self.kernels.insert(source.clone(), function);
            }
        }
        for step in &program.steps {
            if let Step::Convolve(convolution) = step {
                let convolutions =
                    self.convolutions.take().map_or_else(|| Convolutions::new(&self.stream), Ok)?;
                self.convolutions.insert(convolutions).prepare(convolution, program.precision)?;
            }
        }
        Ok(program.kernels.iter().map(|source| self.kernels[source].clone()).collect())
    }

    /// # Safety
    ///
    /// The program must be prepared, with these `functions`, and `memory` must be the address of its places.
    pub unsafe fn issue(&self, program: &Program, functions: &[CudaFunction], memory: u64) -> Result<()> {
        self.stream.context().bind_to_thread().map_err(failure)?;
        let addresses = |places: [usize; 3]| places.map(|place| (memory + 4 * place as u64) as *mut c_void);
        // SAFETY: lowering keeps every step within the program's places, which the emulator checks.
        program.steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Launch(kernel, arguments) => {
                    let grid_dim = ((arguments[0] as u32).div_ceil(BLOCK), 1, 1);
                    let config = LaunchConfig { grid_dim, block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };
                    let (mut launch, arguments) =
                        (self.stream.launch_builder(&functions[*kernel]), Arguments(**arguments));
                    launch.arg(&memory).arg(&arguments).launch(config).map(drop).map_err(failure)
                }
                Step::Multiply(product) => {
                    self.multiply(product, addresses(product.places), program.precision)
                }
                Step::Convolve(own) => {
                    let convolutions = self.convolutions.as_ref().expect("the program is prepared");
                    convolutions.issue(own, addresses(own.places), program.precision)
                }
            }
        })
    }

    unsafe fn multiply(
        &self,
        product: &Gemm,
        [a, b, c]: [*mut c_void; 3],
        precision: Precision,
    ) -> Result<()> {
        use cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
        use cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
        let [[m, n, k], leading] = [product.sizes, product.leading].map(|own| own.map(|size| size as c_int));
        let (strides, single) = (product.strides.map(|stride| stride as i64), cudaDataType::CUDA_R_32F);
        let ways = product.transposes.map(|transposes| if transposes { CUBLAS_OP_T } else { CUBLAS_OP_N });
        let (alpha, beta) = (1f32, f32::from(product.adds));
        // SAFETY: as in `issue`.
        #[rustfmt::skip]
        let result = unsafe {
            cublas::result::gemm_strided_batched_ex(
                *self.blas.handle(), ways[0], ways[1], m, n, k,
                (&raw const alpha).cast(), a, single, leading[0], strides[0], b, single, leading[1], strides[1],
                (&raw const beta).cast(), c, single, leading[2], strides[2], product.count as c_int,
                if precision == Precision::Single { CUBLAS_COMPUTE_32F } else { CUBLAS_COMPUTE_32F_FAST_TF32 },
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        result.map_err(failure)
    }
}
