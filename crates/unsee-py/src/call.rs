//! Work that runs on Rust's threads while Python's main one shows progress and watches for Ctrl-C.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::ThreadPool;
use unsee::{Device, Run};

use crate::error::exception;

const POLL: Duration = Duration::from_millis(100);

/// How to run one piece of work.
#[pyclass(frozen, module = "unsee._native")]
pub struct Call {
    seed: u64,
    pool: Arc<ThreadPool>,
    /// It has `progress(stage, done, total)` and `note(text)`.
    watcher: Py<PyAny>,
}

#[derive(Default)]
struct News {
    progress: Option<(String, usize, usize)>,
    notes: Vec<String>,
}

/// A forked process has none of its parent's threads, so it starts pools of its own.
fn pool(threads: usize, device: String) -> PyResult<Arc<ThreadPool>> {
    type Key = (u32, usize, String);
    static POOLS: Mutex<BTreeMap<Key, Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) =
        (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), threads, device));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let pool = Device::open(&key.2).and_then(|device| device.pool(threads));
    Ok(pools
        .entry(key)
        .or_insert(pool.map_err(|error| PyValueError::new_err(error.to_string()))?.into())
        .clone())
}

#[pymethods]
impl Call {
    /// 0 threads are all cores.
    #[new]
    fn new(seed: u64, threads: usize, device: String, watcher: Py<PyAny>) -> PyResult<Self> {
        Ok(Self { seed, pool: pool(threads, device)?, watcher })
    }
}

impl Call {
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Run) -> unsee::Result<T> + Send,
    ) -> PyResult<T> {
        let (news, stop) = (Arc::new(Mutex::new(News::default())), Arc::new(AtomicBool::new(false)));
        let [watched, heard] = [(); 2].map(|()| news.clone());
        let run = Run::seeded(self.seed)
            .watched(move |at| lock(&watched).progress = Some((at.stage.to_owned(), at.done, at.total)))
            .heard(move |note| lock(&heard).notes.push(note.to_owned()))
            .stopped_by(stop.clone());
        let (pool, (sender, receiver), mut failure) = (&self.pool, mpsc::channel(), None);
        let (run, news, failed) = (&run, &*news, &mut failure);
        let result = py.detach(move || {
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| _ = sender.send(work(run)));
                loop {
                    match receiver.recv_timeout(POLL) {
                        Err(mpsc::RecvTimeoutError::Timeout) if failed.is_none() => {
                            *failed =
                                Python::attach(|py| py.check_signals().and_then(|()| self.tell(py, news)))
                                    .err();
                            stop.store(failed.is_some(), Ordering::Relaxed);
                        }
                        Err(mpsc::RecvTimeoutError::Timeout) => {}
                        // The scope passes on the panic of work that gave nothing.
                        ended => break ended.unwrap_or(Err(unsee::Error::Interrupted)),
                    }
                }
            })
        });
        lock(news).progress = None;
        failure.map_or_else(|| self.tell(py, news), Err)?;
        result.map_err(|error| exception(&error))
    }

    fn tell(&self, py: Python, news: &Mutex<News>) -> PyResult<()> {
        let News { progress, notes } = std::mem::take(&mut *lock(news));
        progress.map(|progress| self.watcher.call_method1(py, "progress", progress)).transpose()?;
        notes.into_iter().try_for_each(|note| self.watcher.call_method1(py, "note", (note,)).map(drop))
    }
}

fn lock(news: &Mutex<News>) -> std::sync::MutexGuard<'_, News> {
    news.lock().unwrap_or_else(PoisonError::into_inner)
}
