//! Kernels to machine code, by NVRTC.

use std::ffi::{CStr, CString};

use candle_core::Result;
use cudarc::nvrtc::{Ptx, result, sys};

use super::failure;
use crate::gpu::PRELUDE;

/// The threads of a block.
pub(super) const BLOCK: u32 = 128;

/// A module with these kernels, as `kernel0` and so on, for a compute capability. It is not PTX, which a driver refuses
/// from an NVRTC that is newer than itself.
pub(super) fn compile(kernels: &[&String], (major, minor): (i32, i32)) -> Result<Ptx> {
    let mut source = format!("#define HELPER static __device__ inline\n{PRELUDE}");
    for (index, body) in kernels.iter().enumerate() {
        source += &format!(
            "extern \"C\" __global__ void __launch_bounds__({BLOCK}) kernel{index}(float* m, const Arguments a) {{
               int i = blockIdx.x * {BLOCK} + threadIdx.x;
               if (i < a.v[0]) {{ {body} }}
             }}\n"
        );
    }
    let source = CString::new(source).map_err(failure)?;
    let program = result::create_program(&source, None).map_err(failure)?;
    // SAFETY: the program lives until the end of this block, and the binary has the size that NVRTC gives.
    unsafe {
        let binary = || {
            result::compile_program(program, &[format!("--gpu-architecture=sm_{major}{minor}")])?;
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut binary = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, binary.as_mut_ptr().cast())
                .result()
                .map(|()| Ptx::from_binary(binary))
        };
        let binary = binary().map_err(|error| {
            let log = result::get_program_log(program).unwrap_or(vec![0]);
            failure(format!("{error}: {}", CStr::from_ptr(log.as_ptr()).to_string_lossy()))
        });
        result::destroy_program(program).map_err(failure).and(binary)
    }
}
