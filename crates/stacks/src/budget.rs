//! Limits on the memory that patterns take, compiled and in the names that they make.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fancy_regex::Expr;

/// For all the patterns of one question.
pub(crate) const MAX_COMPILED_BYTES: usize = 512 << 20;
/// For one group's name, and for those of all frames.
pub(crate) const MAX_NAME_BYTES: usize = 1 << 20;
pub(crate) const MAX_ALL_NAMES_BYTES: usize = 1 << 30;

/// About what a class such as `\w` takes, since it covers all of Unicode; and what a single letter does.
const CLASS_BYTES: usize = 50_000;
const LETTER_BYTES: usize = 100;

/// About what an expression takes once it is compiled. A counted repeat is compiled as that many copies.
pub(crate) fn compiled_bytes(expression: &Expr) -> usize {
    let of_parts =
        || expression.children_iter().map(compiled_bytes).fold(LETTER_BYTES, usize::saturating_add);
    match expression {
        Expr::Delegate { .. } => CLASS_BYTES,
        Expr::Repeat { lo, hi, .. } => {
            of_parts().saturating_mul(if *hi == usize::MAX { *lo } else { *hi }.max(1))
        }
        _ => of_parts(),
    }
}

/// What is left of a limit. Threads may share it.
pub(crate) struct Budget(AtomicUsize);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }

    /// Whether there was that much left.
    pub fn spend(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}
