//! Running the libraries: without the interpreter's lock, and on threads that a fork has not lost.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use bda_hmm::Progress;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::data::value_error;

/// Work on fewer values than this takes less time than waking a thread.
const SMALL: usize = 4096;

/// How often a long job looks for Ctrl-C.
const PATIENCE: Duration = Duration::from_millis(50);

/// The pool of this process. A forked one has none of its parent's threads, so it makes its own.
/// Holding the interpreter's lock means that no fork happens while the mutex is locked.
fn pool(_: Python) -> PyResult<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut known = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match *known {
        Some((process, pool)) if process == std::process::id() => Ok(pool),
        _ => {
            let pool = Box::leak(Box::new(ThreadPoolBuilder::new().build().map_err(value_error)?));
            Ok(known.insert((std::process::id(), pool)).1)
        }
    }
}

thread_local! {
    /// A pool of just the calling thread, so that small work stays on it.
    static ALONE: Option<ThreadPool> =
        ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok();
}

fn caught<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(value_error("bda failed on this input")))
}

/// Does `work` on about `size` values.
pub(crate) fn run<T: Send>(
    py: Python,
    size: usize,
    work: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    if size < SMALL && ALONE.with(Option::is_some) {
        return caught(work);
    }
    let pool = pool(py)?;
    py.detach(|| pool.install(|| caught(work)))
}

/// Tells a fit whether to go on.
pub(crate) type Watch<'a> = &'a (dyn Fn(&Progress) -> std::ops::ControlFlow<()> + Sync);

/// Does `work`, which Ctrl-C stops when it next reports its progress.
pub(crate) fn run_fit<T: Send>(
    py: Python,
    work: impl FnOnce(Watch) -> PyResult<T> + Send,
) -> PyResult<T> {
    let (pool, stopped) = (pool(py)?, AtomicBool::new(false));
    let watch = |_: &Progress| match stopped.load(Ordering::Relaxed) {
        true => std::ops::ControlFlow::Break(()),
        false => std::ops::ControlFlow::Continue(()),
    };
    py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(|_| drop(sender.send(caught(|| work(&watch)))));
            loop {
                if let Ok(result) = receiver.recv_timeout(PATIENCE) {
                    return result;
                }
                if let Err(signal) = Python::attach(|py| py.check_signals()) {
                    stopped.store(true, Ordering::Relaxed);
                    return Err(signal);
                }
            }
        })
    })
}
