//! NVIDIA's GPUs. Their libraries are loaded when they are needed, so a build needs none of them.
#![allow(unsafe_code)]

mod card;
mod compile;
mod convolutions;

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use candle_core::{Error, Result, bail};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaFunction, CudaGraph, CudaSlice, DevicePtr};

use self::card::Card;
use super::{Loaded, Machine, Precision, Program};

/// One card. All work on it goes through one stream, under one lock, so nothing else can get into a capture.
#[derive(Clone, Copy)]
pub(crate) struct Cuda(&'static Mutex<Card>);

/// The libraries' errors have only their names in common.
fn failure(error: impl std::fmt::Display) -> Error {
    let error = error.to_string();
    Error::Msg(if ["OUT_OF_MEMORY", "_ALLOC"].iter().any(|name| error.contains(name)) {
        "the GPU is out of memory; stop other work on it, or use fewer threads, another card or the device cpu".into()
    } else {
        format!("the GPU failed: {error}; check its driver and libraries, or use the device cpu")
    })
}

fn require(is_present: bool, library: &str) -> Result<()> {
    if !is_present {
        bail!(
            "CUDA needs {library}, which was not found; put its folder on LD_LIBRARY_PATH, or use the device cpu"
        );
    }
    Ok(())
}

impl Cuda {
    /// A card stays open, since closing it would race with the driver's own shutdown when the process ends.
    pub fn open(number: usize, precision: Precision) -> Result<Arc<dyn Machine>> {
        static OPEN: Mutex<BTreeMap<usize, Arc<Cuda>>> = Mutex::new(BTreeMap::new());
        static PROCESS: OnceLock<u32> = OnceLock::new();
        if *PROCESS.get_or_init(std::process::id) != std::process::id() {
            bail!("CUDA does not work after a fork; start the process with `spawn`");
        }
        let cuda = match OPEN.lock().unwrap_or_else(PoisonError::into_inner).entry(number) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(Self(Box::leak(Box::new(Mutex::new(Card::open(number)?)))).into()).clone()
            }
        };
        if precision == Precision::Bf16
            && cuda.card().stream.context().compute_capability().map_err(failure)?.0 < 8
        {
            bail!("bfloat16 needs a card of compute capability 8; use the device cuda");
        }
        Ok(cuda)
    }

    fn card(self) -> MutexGuard<'static, Card> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Machine for Cuda {
    fn load(&self, program: Program) -> Result<Box<dyn Loaded>> {
        let mut card = self.card();
        let functions = card.prepare(&program)?;
        let memory = card.stream.alloc_zeros(program.places).map_err(failure)?;
        Ok(Box::new(Resident {
            cuda: *self,
            program,
            functions,
            memory: Some(memory),
            has_run: false,
            graph: None,
        }))
    }
}

struct Resident {
    cuda: Cuda,
    program: Program,
    functions: Vec<CudaFunction>,
    /// It is there until this is dropped.
    memory: Option<CudaSlice<f32>>,
    has_run: bool,
    graph: Option<CudaGraph>,
}

// SAFETY: a CUDA graph may be used by any one thread at a time, and this one is only used under the card's lock.
unsafe impl Send for Resident {}

const ALLOCATED: &str = "only dropping frees the memory";

impl Loaded for Resident {
    fn write(&mut self, place: usize, numbers: &[f32]) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let mut target = self.memory.as_mut().expect(ALLOCATED).slice_mut(place..place + numbers.len());
        // Pageable memory is staged before this returns.
        self.cuda.card().stream.memcpy_htod(numbers, &mut target).map_err(failure)
    }

    /// The first run lets the libraries set themselves up. The second is captured, and all later ones replay it.
    fn start(&mut self) -> Result<()> {
        let card = self.cuda.card();
        let (memory, _) = self.memory.as_ref().expect(ALLOCATED).device_ptr(&card.stream);
        // SAFETY: the memory has the program's places, and the functions are its kernels.
        let issue = || unsafe { card.issue(&self.program, &self.functions, memory) };
        if !std::mem::replace(&mut self.has_run, true) {
            return issue();
        }
        if self.graph.is_none() {
            card.stream
                .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
                .map_err(failure)?;
            let (issued, graph) = (issue(), card.stream.end_capture(CUgraphInstantiate_flags(0)));
            self.graph = issued.and(graph.map_err(failure))?;
        }
        self.graph.as_ref().ok_or_else(|| failure("nothing was captured"))?.launch().map_err(failure)
    }

    fn read(&mut self, place: usize, numbers: &mut [f32]) -> Result<()> {
        let (card, source) =
            (self.cuda.card(), self.memory.as_ref().expect(ALLOCATED).slice(place..place + numbers.len()));
        card.stream.memcpy_dtoh(&source, numbers).and_then(|()| card.stream.synchronize()).map_err(failure)
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        let card = self.cuda.card();
        // An error here is the next call's too.
        _ = card.stream.synchronize();
        (self.graph, self.memory) = (None, None);
        // The driver takes freed memory back only at a synchronisation.
        _ = card.stream.synchronize();
    }
}
