//! A fence around other people's parsers, some of which trust their input.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const, which the lint misses there"))]
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// For a program, which owns its panic hook. The caller of [`contained`] says what was damaged.
pub fn silence_contained_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_INSIDE.get() {
            usual(panic);
        }
    }));
}

/// What `parse` returns, or `None` if it panics.
pub fn contained<T>(parse: impl FnOnce() -> T) -> Option<T> {
    let was_inside = IS_INSIDE.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_INSIDE.set(was_inside);
    outcome.ok()
}
