//! Counts the recordings of this process that are not saved yet, for which a closing console waits.

use std::sync::atomic::{AtomicUsize, Ordering};

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// One of them, until it is dropped.
pub struct Unsaved(());

impl Unsaved {
    pub fn new() -> Self {
        COUNT.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Unsaved {
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cfg(windows)]
pub fn wait_for_all() {
    while COUNT.load(Ordering::SeqCst) > 0 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
