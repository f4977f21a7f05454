use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// How far some long work has come. The work updates it; a front end polls a clone.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    stage: Mutex<String>,
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Starts a stage of `total` steps, in any unit.
    pub fn begin(&self, stage: impl Into<String>, total: u64) {
        *self.0.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage.into();
        self.0.done.store(0, Relaxed);
        self.0.total.store(total, Relaxed);
    }

    pub fn advance(&self, steps: u64) {
        self.0.done.fetch_add(steps, Relaxed);
    }

    /// The stage, the steps done and the steps in all.
    pub fn snapshot(&self) -> (String, u64, u64) {
        let stage = self.0.stage.lock().unwrap_or_else(PoisonError::into_inner).clone();
        (stage, self.0.done.load(Relaxed), self.0.total.load(Relaxed))
    }
}
