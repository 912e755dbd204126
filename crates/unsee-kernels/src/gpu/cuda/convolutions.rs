//! Convolutions by cuDNN.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use candle_core::Result;
use cudarc::cudnn::result::{self as dnn, CudnnError};
use cudarc::cudnn::sys::{self, cudnnDataType_t, cudnnMathType_t};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::{failure, require};
use crate::gpu::{Convolution, Pass, Precision};

/// The bytes that all convolutions share. Graphs hold its address, so it cannot grow.
const WORKSPACE: usize = 1 << 30;
const CANDIDATES: usize = 16;

type Key = (Pass, [[usize; 4]; 3], usize, u8);

fn key(convolution: &Convolution, precision: Precision) -> Key {
    (convolution.pass, convolution.shapes, convolution.stride, precision as u8)
}

/// Like their card, they last as long as the process.
pub(super) struct Convolutions {
    stream: Arc<CudaStream>,
    handle: sys::cudnnHandle_t,
    workspace: CudaSlice<u8>,
    prepared: HashMap<Key, (Descriptors, Algorithm)>,
}

// SAFETY: cuDNN's handles may be used by any one thread at a time, and these lie under the card's lock.
unsafe impl Send for Convolutions {}

struct Descriptors {
    x: sys::cudnnTensorDescriptor_t,
    kernel: sys::cudnnFilterDescriptor_t,
    y: sys::cudnnTensorDescriptor_t,
    operation: sys::cudnnConvolutionDescriptor_t,
}

#[derive(Clone, Copy)]
enum Algorithm {
    Forward(sys::cudnnConvolutionFwdAlgo_t),
    ByInput(sys::cudnnConvolutionBwdDataAlgo_t),
    ByKernel(sys::cudnnConvolutionBwdFilterAlgo_t),
}

impl Descriptors {
    fn new(convolution: &Convolution, precision: Precision) -> std::result::Result<Self, CudnnError> {
        let (stored, rounding) = match precision {
            Precision::Single => (cudnnDataType_t::CUDNN_DATA_FLOAT, cudnnMathType_t::CUDNN_FMA_MATH),
            Precision::Tf32 => (cudnnDataType_t::CUDNN_DATA_FLOAT, cudnnMathType_t::CUDNN_DEFAULT_MATH),
            Precision::Bf16 => (cudnnDataType_t::CUDNN_DATA_BFLOAT16, cudnnMathType_t::CUDNN_TENSOR_OP_MATH),
        };
        let [x, kernel, y] = convolution
            .shapes
            .map(|[n, height, width, channels]| [n, channels, height, width].map(|size| size as c_int));
        let (layout, stride) = (sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC, convolution.stride as c_int);
        let this = Self {
            x: dnn::create_tensor_descriptor()?,
            kernel: dnn::create_filter_descriptor()?,
            y: dnn::create_tensor_descriptor()?,
            operation: dnn::create_convolution_descriptor()?,
        };
        let (mode, sums) =
            (sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION, cudnnDataType_t::CUDNN_DATA_FLOAT);
        // SAFETY: the descriptors have just been made.
        unsafe {
            dnn::set_tensor4d_descriptor(this.x, layout, stored, x)?;
            dnn::set_filter4d_descriptor(this.kernel, stored, layout, kernel)?;
            dnn::set_tensor4d_descriptor(this.y, layout, stored, y)?;
            dnn::set_convolution2d_descriptor(this.operation, 0, 0, stride, stride, 1, 1, mode, sums)?;
            dnn::set_convolution_math_type(this.operation, rounding)?;
        }
        Ok(this)
    }
}

impl Convolutions {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        // SAFETY: this only tries to load the library.
        require(unsafe { sys::is_culib_present() } && dnn::get_version() >= 90_000, "libcudnn 9 for images")?;
        let workspace = stream.alloc_zeros(WORKSPACE).map_err(failure)?;
        let handle = dnn::create_handle().map_err(failure)?;
        let this = Self { stream: stream.clone(), handle, workspace, prepared: HashMap::new() };
        // SAFETY: the stream lives as long as the handle.
        unsafe { dnn::set_stream(handle, stream.cu_stream().cast()) }.map_err(failure)?;
        Ok(this)
    }

    /// Takes the first algorithm in cuDNN's ranking that fits in the workspace; if possible, one that repeats exactly.
    pub fn prepare(&mut self, convolution: &Convolution, precision: Precision) -> Result<()> {
        if self.prepared.contains_key(&key(convolution, precision)) {
            return Ok(());
        }
        let descriptors = Descriptors::new(convolution, precision).map_err(failure)?;
        let (Descriptors { x, kernel, y, operation }, handle) = (&descriptors, self.handle);
        macro_rules! choose {
            ($rank:ident, $size:ident, $first:expr, $second:expr, $written:expr) => {{
                let (mut ranking, mut count) = (Vec::with_capacity(CANDIDATES), 0);
                dnn::$rank(
                    handle,
                    *$first,
                    *$second,
                    *operation,
                    *$written,
                    CANDIDATES as c_int,
                    &mut count,
                    ranking.as_mut_ptr(),
                )
                .map_err(failure)?;
                ranking.set_len(count as usize);
                ranking.sort_by_key(|own| own.determinism != sys::cudnnDeterminism_t::CUDNN_DETERMINISTIC);
                let usable = ranking.into_iter().filter(|own| own.status.result().is_ok());
                usable.map(|own| own.algo).find(|&own| {
                    dnn::$size(handle, *$first, *$second, *operation, *$written, own)
                        .is_ok_and(|size| size <= WORKSPACE)
                })
            }};
        }
        // SAFETY: the descriptors are set, and cuDNN fills in as many candidates as it says.
        #[rustfmt::skip]
        let algorithm = unsafe {
            match convolution.pass {
                Pass::Forward => choose!(get_convolution_forward_algorithm, get_convolution_forward_workspace_size, x, kernel, y)
                    .map(Algorithm::Forward),
                Pass::ByInput => choose!(get_convolution_backward_data_algorithm, get_convolution_backward_data_workspace_size, kernel, y, x)
                    .map(Algorithm::ByInput),
                Pass::ByKernel => choose!(get_convolution_backward_filter_algorithm, get_convolution_backward_filter_workspace_size, x, y, kernel)
                    .map(Algorithm::ByKernel),
            }
        };
        let algorithm =
            algorithm.ok_or_else(|| failure(format!("cuDNN has no algorithm for {convolution:?}")))?;
        self.prepared.insert(key(convolution, precision), (descriptors, algorithm));
        Ok(())
    }

    /// # Safety
    ///
    /// The convolution must be prepared, and its operands must lie at these addresses.
    #[rustfmt::skip]
    pub unsafe fn issue(&self, convolution: &Convolution, [x, kernel, y]: [*mut c_void; 3], precision: Precision) -> Result<()> {
        let ((of, algorithm), handle) = (&self.prepared[&key(convolution, precision)], self.handle);
        let room = self.workspace.device_ptr(&self.stream).0 as *mut c_void;
        let [one, zero] = [&1f32, &0f32].map(|scale| std::ptr::from_ref(scale).cast());
        // SAFETY: see above.
        let result = unsafe {
            match *algorithm {
                Algorithm::Forward(own) =>
                    dnn::convolution_forward(handle, one, of.x, x, of.kernel, kernel, of.operation, own, room, WORKSPACE, zero, of.y, y),
                Algorithm::ByInput(own) =>
                    dnn::convolution_backward_data(handle, one, of.kernel, kernel, of.y, y, of.operation, own, room, WORKSPACE, zero, of.x, x),
                Algorithm::ByKernel(own) =>
                    dnn::convolution_backward_filter(handle, one, of.x, x, of.y, y, of.operation, own, room, WORKSPACE, zero, of.kernel, kernel),
            }
        };
        result.map_err(failure)
    }
}
