//! Spaces out what need not be done in every round. Rounds can be 5 ms apart, and each system call in them shows.

use super::os;

const INTERVAL_NS: u64 = 50_000_000;

#[derive(Default)]
pub struct Pace {
    due_ns: u64,
}

impl Pace {
    pub fn is_due(&mut self) -> bool {
        let now_ns = os::monotonic_ns();
        let is_due = now_ns >= self.due_ns;
        if is_due {
            self.due_ns = now_ns + INTERVAL_NS;
        }
        is_due
    }
}
