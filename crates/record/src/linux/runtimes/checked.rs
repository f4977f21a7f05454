//! What was read of a running process. It outlasts the process, whose last samples are walked after its end.

use std::rc::Rc;

/// Code is unloaded or moved, and its memory is reused. So what was read is checked again after this long.
const TRUSTED_NS: i64 = 50_000_000;

pub struct Checked<T> {
    pub item: Rc<T>,
    pub at_ns: i64,
}

impl<T> Checked<T> {
    /// `has_changed` gives `None` if the process is gone.
    pub fn get(&mut self, now_ns: i64, has_changed: impl FnOnce(&T) -> Option<bool>) -> Option<Rc<T>> {
        if now_ns - self.at_ns >= TRUSTED_NS {
            (has_changed(&self.item) != Some(true)).then_some(())?;
            self.at_ns = now_ns;
        }
        Some(self.item.clone())
    }
}
