//! Lets a front end withdraw a question. Scans look between row groups, on the thread that asked.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const, which the lint misses there"))]
    static IS_CANCELLED: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Runs `work`, whose questions fail with [`Error::Cancelled`] once `is_cancelled` is set.
pub fn with_cancellation<T>(is_cancelled: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
    IS_CANCELLED.set(Some(is_cancelled));
    let result = work();
    IS_CANCELLED.set(None);
    result
}

/// The current question's, for other threads that work on it.
pub struct Cancellation(Option<Arc<AtomicBool>>);

impl Cancellation {
    pub fn current() -> Self {
        Self(IS_CANCELLED.with_borrow(Clone::clone))
    }

    #[inline]
    pub fn is_asked(&self) -> bool {
        self.0.as_ref().is_some_and(|flag| flag.load(Relaxed))
    }
}

pub fn check_cancelled() -> Result<()> {
    if Cancellation::current().is_asked() { Err(Error::Cancelled) } else { Ok(()) }
}
