//! A fence around other people's parsers, some of which trust their input.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// What `parse` returns, or `None` if it panics. Nothing is printed then: the caller says what was damaged.
pub fn contained<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| _ = (!IS_INSIDE.get()).then(|| usual(panic))));
    });
    let was_inside = IS_INSIDE.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_INSIDE.set(was_inside);
    outcome.ok()
}
