//! The seed, the reports and the checkpoints of one piece of work.

pub mod random;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use candle_core::{Device, Tensor};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The random generator behind everything. Its stream is the same on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// How far a stage of the work has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// The stage, such as `density 2/5`.
    pub stage: &'a str,
    /// The steps or rows that are done.
    pub done: usize,
    /// How many there are at most.
    pub total: usize,
}

type Watcher = dyn Fn(Progress) + Send + Sync;
type Listener = dyn Fn(&str) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Checkpoints {
    pub folder: PathBuf,
    pub interval: Duration,
    pub started: Instant,
}

/// A seed, and someone to tell about progress. Work runs on rayon's current thread pool, and its networks on that
/// pool's [`Device`](crate::Device).
#[derive(Clone, Default)]
pub struct Run {
    seed: u64,
    /// The keys of the enclosing stages, which seed the random streams.
    key_path: String,
    /// The labels of the enclosing stages, which appear in progress reports and warnings.
    label_path: String,
    watcher: Option<Arc<Watcher>>,
    listener: Option<Arc<Listener>>,
    checkpoints: Option<Checkpoints>,
    stop: Option<Arc<AtomicBool>>,
}

impl Run {
    /// A silent run. The same seed gives the same results, on any number of threads.
    pub fn seeded(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// Calls `watcher` as the work goes on.
    pub fn watched(self, watcher: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watcher)), ..self }
    }

    /// Calls `listener` with anything that the user should know at once.
    pub fn heard(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Saves training's state in `folder` every `interval`. The same work, started again with the same
    /// folder, goes on from there and ends with the same model. See [`crate::nn::discard_checkpoints`].
    pub fn checkpointed(self, folder: impl Into<PathBuf>, interval: Duration) -> Self {
        Self {
            checkpoints: Some(Checkpoints { folder: folder.into(), interval, started: Instant::now() }),
            ..self
        }
    }

    /// Once `flag` is set, the work soon ends with [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn stopped_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: Some(flag), ..self }
    }

    /// Reports, and says whether to go on.
    pub(crate) fn advance(&self, done: usize, total: usize) -> crate::Result<()> {
        self.report(done, total);
        let is_stopped = self.stop.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        if is_stopped { Err(crate::Error::Interrupted) } else { Ok(()) }
    }

    /// The same run without its notes, for work that would repeat them.
    pub(crate) fn unheard(&self) -> Self {
        Self { listener: None, ..self.clone() }
    }

    pub(crate) fn checkpoints(&self) -> Option<&Checkpoints> {
        self.checkpoints.as_ref()
    }

    pub(crate) fn note(&self, text: &str) {
        if let Some(listener) = &self.listener {
            listener(&if self.label_path.is_empty() {
                text.to_owned()
            } else {
                format!("{}: {text}", self.label_path)
            });
        }
    }

    /// Sends `text` to the listener as a warning about the whole run, without a stage label.
    pub(crate) fn warn(&self, text: &str) {
        if let Some(listener) = &self.listener {
            listener(&format!("warning: {text}"));
        }
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Returns a nested stage. `key` (see [`random`]) selects its random streams. `label` names it in progress
    /// reports and warnings, and has no effect on results.
    pub fn stage(&self, key: &str, label: &str) -> Self {
        let label_path = match self.label_path.as_str() {
            "" => label.to_owned(),
            parent => format!("{parent}: {label}"),
        };
        Self { key_path: random::join_keys(&self.key_path, key), label_path, ..self.clone() }
    }

    /// The same run for a short piece of work, without progress or checkpoints.
    pub(crate) fn silent(&self) -> Self {
        Self { watcher: None, checkpoints: None, ..self.clone() }
    }

    /// Returns this stage's random stream for `key` (see [`random`]).
    pub fn rng(&self, key: &str) -> Rng {
        Rng::seed_from_u64(xxh3_64_with_seed(format!("{}/{key}", self.key_path).as_bytes(), self.seed))
    }

    /// Returns stream number `index` of the family `key`, such as the stream of one training step.
    pub(crate) fn indexed_rng(&self, key: &str, index: usize) -> Rng {
        self.rng(&format!("{key} {index}"))
    }

    /// A uniform number strictly between 0 and 1, which depends on the seed and the `key` alone.
    pub(crate) fn chance(&self, key: u64) -> f64 {
        ((xxh3_64_with_seed(&key.to_le_bytes(), self.seed) >> 12) as f64 + 0.5) / 2f64.powi(52)
    }

    /// Tells the watcher how far this stage has come.
    pub fn report(&self, done: usize, total: usize) {
        if let Some(watcher) = &self.watcher {
            watcher(Progress { stage: &self.label_path, done, total });
        }
    }
}

/// A matrix of standard normal numbers. Each chunk has a stream of its own, so threads change nothing.
pub(crate) fn normal(rng: &mut Rng, rows: usize, columns: usize) -> candle_core::Result<Tensor> {
    const CHUNK: usize = 4096;
    let mut numbers = vec![0f32; rows * columns];
    let seeds: Vec<u64> = numbers.chunks(CHUNK).map(|_| rng.random()).collect();
    numbers.par_chunks_mut(CHUNK).zip(seeds).for_each(|(chunk, seed)| {
        let mut rng = Rng::seed_from_u64(seed);
        chunk.fill_with(|| rng.sample(StandardNormal));
    });
    Tensor::from_vec(numbers, (rows, columns), &Device::Cpu)
}
