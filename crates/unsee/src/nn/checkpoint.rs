//! The state of a training run, kept on disk so that the run can go on after an interruption.

use std::path::{Path, PathBuf};
use std::time::Instant;

use candle_core::Tensor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use unsee_io::AtomicFile;
use xxhash_rust::xxh3::Xxh3;

use crate::run::random;
use crate::{Result, Run, archive};

const EXTENSION: &str = "unsee-checkpoint";

/// Deletes the checkpoints in `folder`, and the folder if that was all it held.
pub fn discard_checkpoints(folder: &Path) {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // What cannot be deleted does no harm.
    paths
        .filter(|path| path.extension().is_some_and(|own| own == EXTENSION))
        .for_each(|path| _ = std::fs::remove_file(path));
    _ = std::fs::remove_dir(folder);
}

/// A file that is named by everything that decides a run, so it is never taken up by another.
pub(super) struct Checkpoint<'a> {
    run: &'a Run,
    path: Option<PathBuf>,
    saved: Instant,
}

impl<'a> Checkpoint<'a> {
    pub fn new(run: &'a Run, settings: &str, tensors: &[&Tensor]) -> Result<Self> {
        let name = || -> Result<String> {
            let mut hash = Xxh3::new();
            hash.update(
                format!("{} {:?} {settings}", env!("CARGO_PKG_VERSION"), run.rng(random::CHECKPOINT))
                    .as_bytes(),
            );
            for tensor in tensors {
                hash.update(bytemuck::cast_slice(&tensor.flatten_all()?.to_vec1::<f32>()?));
            }
            Ok(format!("{:032x}.{EXTENSION}", hash.digest128()))
        };
        let path = run
            .checkpoints()
            .map(|checkpoints| Ok::<_, crate::Error>(checkpoints.folder.join(name()?)))
            .transpose()?;
        Ok(Self { run, path, saved: Instant::now() })
    }

    /// A file that is missing or damaged only means starting again.
    pub fn load<State: DeserializeOwned>(&self) -> Option<State> {
        archive::decode(&std::fs::read(self.path.as_ref()?).ok()?).ok()
    }

    /// Saves the state if that has not been done for a while, or if it is the last of long work.
    pub fn offer<State: Serialize>(
        &mut self,
        is_last: bool,
        state: impl FnOnce() -> Result<State>,
    ) -> Result<()> {
        let (Some(path), Some(checkpoints)) = (&self.path, self.run.checkpoints()) else { return Ok(()) };
        if if is_last { checkpoints.started } else { self.saved }.elapsed() >= checkpoints.interval {
            AtomicFile::with(path, &archive::encode(&state()?)?)?.commit()?;
            self.saved = Instant::now();
        }
        Ok(())
    }
}
