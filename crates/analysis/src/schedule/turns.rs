//! Who held a lock while others waited.
//!
//! Whoever wakes a waiter has just let go of the lock, and so has held it since the wake-up before. That goes straight to
//! the holder, however long the queue.

use super::tracks::{Ending, Pause, Turn};
use tracewell_model::ThreadId;

/// A thread whose wait timed out is back at the lock within this, if it tries again.
pub(super) const RETRY_NS: i64 = 20_000_000;

impl Turn {
    /// A wait, as [`settle`] takes it. `named_holder` is whom the lock itself named as the wait began.
    pub(super) fn of_wait(
        waiter: ThreadId,
        pause: &Pause,
        ending: Ending,
        named_holder: Option<ThreadId>,
    ) -> Self {
        match pause.waker.filter(|_| ending == Ending::Woken) {
            Some(waker) => Self { time: pause.blocked(), holder: Some(waker), next: Some(waiter) },
            None => Self { time: pause.blocked(), holder: named_holder, next: None },
        }
    }
}

/// Makes turns of the waits for one lock.
pub(super) fn settle(turns: &mut Vec<Turn>) {
    sort(turns);

    // A holder that was named is out of date once the lock has been handed on. Its heir is then the best guess.
    let mut latest_release = None;
    for turn in turns.iter_mut() {
        match (turn.next, latest_release) {
            (Some(heir), _) => latest_release = Some((turn.time.to_ns, heir)),
            (None, Some((released_ns, heir))) if released_ns > turn.time.from_ns => turn.holder = Some(heir),
            (None, _) => {}
        }
    }

    // From the last one back: since when it has had waiters, and who lets go of it next.
    let mut later: Option<Turn> = None;
    for turn in turns.iter_mut().rev() {
        if let Some(later) = later {
            let goes_on = later.time.from_ns <= turn.time.to_ns.saturating_add(RETRY_NS);
            let overlaps = later.time.from_ns < turn.time.to_ns;
            if turn.next.is_none() && (overlaps || goes_on && turn.holder.is_none()) {
                turn.holder = later.holder.or(turn.holder);
            }
            turn.time.from_ns = turn.time.from_ns.min(later.time.from_ns);
        }
        later = Some(*turn);
    }

    remove_overlaps(turns);
}

/// The same where no wake-up shows when the lock changed hands, so that one wait's holder says nothing of another's.
pub(super) fn settle_as_named(turns: &mut Vec<Turn>) {
    sort(turns);
    remove_overlaps(turns);
}

fn sort(turns: &mut [Turn]) {
    turns.sort_unstable_by_key(|turn| (turn.time.to_ns, turn.next.is_none(), turn.time.from_ns));
}

fn remove_overlaps(turns: &mut Vec<Turn>) {
    let mut covered_ns = i64::MIN;
    turns.retain_mut(|turn| {
        turn.time.from_ns = turn.time.from_ns.max(std::mem::replace(&mut covered_ns, turn.time.to_ns));
        turn.time.length_ns() > 0
    });
}
