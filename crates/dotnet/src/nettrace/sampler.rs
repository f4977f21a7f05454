//! How much time each sample of EventPipe's sampler stands for.
//!
//! The sampler stops the process, takes every managed thread, and then sleeps for the interval. So its rounds are
//! further apart than that, often by half, and a sample stands for the time since the round before.

use tracewell_base::FastMap;
use tracewell_model::ThreadId;

/// A longer gap is a time in which no thread had managed frames, or whose samples were lost.
const LONGEST_GAP_NS: i64 = 1_000_000_000;

#[derive(Default)]
pub struct Rounds {
    /// When each thread was last taken.
    latest_ns: FastMap<ThreadId, i64>,
    /// Of the current round.
    start_ns: i64,
    gap_ns: i64,
}

impl Rounds {
    /// For one process's samples, in time order. `None` for a thread's first, and after a long gap.
    #[inline]
    pub fn weigh(&mut self, thread: ThreadId, time_ns: i64) -> Option<i64> {
        if self.latest_ns.is_empty() {
            self.start_ns = time_ns;
        }
        let previous_ns = self.latest_ns.insert(thread, time_ns)?;
        if previous_ns >= self.start_ns {
            self.gap_ns = time_ns - self.start_ns;
            self.start_ns = time_ns;
        }
        // A thread that missed some rounds had no managed frames in them.
        Some(self.gap_ns.min(time_ns - previous_ns)).filter(|gap_ns| (1..=LONGEST_GAP_NS).contains(gap_ns))
    }
}
