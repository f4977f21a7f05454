//! What an activity's time is made of.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tracewell_model::TimeRange;
use tracewell_model::tables::Task;

use super::paths::PathId;

/// Where an activity waits, and the kind of wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Delay {
    pub path: PathId,
    pub leaf: &'static str,
}

/// A wait; or with no delay, work on the activity or on a part of it.
pub(super) struct Stretch {
    pub time: TimeRange,
    pub delay: Option<Delay>,
}

/// A stretch that has begun. Work comes first in their order, and then the wait that ends first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Open {
    is_wait: bool,
    end_ns: i64,
    delay: Option<Delay>,
}

#[derive(Default)]
pub(super) struct Story {
    pub whole: Option<Task>,
    pub stretches: Vec<Stretch>,
}

impl Story {
    /// Calls `found` with each stretch of no work. Of nested awaits the innermost, which ends first, is the cause.
    pub fn gaps(&mut self, mut found: impl FnMut(Stretch)) {
        let Some(whole) = self.whole else { return };
        let mut now_ns = whole.time_ns;
        let end_ns = whole.time_ns.saturating_add(whole.duration_ns);
        self.stretches.sort_by_key(|stretch| Reverse(stretch.time.from_ns));
        let mut open = BTreeSet::new();
        while now_ns < end_ns {
            while let Some(Stretch { time, delay }) =
                self.stretches.pop_if(|stretch| stretch.time.from_ns <= now_ns)
            {
                open.insert(Open { is_wait: delay.is_some(), end_ns: time.to_ns, delay });
            }
            while open.first().is_some_and(|first| first.end_ns <= now_ns) {
                open.pop_first();
            }
            let changes =
                [open.first().map(|first| first.end_ns), self.stretches.last().map(|next| next.time.from_ns)];
            let next_ns = changes.into_iter().flatten().fold(end_ns, i64::min);
            if open.first().is_none_or(|first| first.is_wait) {
                let time = TimeRange { from_ns: now_ns, to_ns: next_ns };
                found(Stretch { time, delay: open.first().and_then(|first| first.delay) });
            }
            now_ns = next_ns;
        }
    }
}
