//! Readers hold a lock side by side. The one that wakes a writer was the last to let go, and may have come in at any time.

use crate::schedule::tracks::{Need, Pause, Schedule, Stretch, Turn};

/// Since when a reader had been doing what it did last, in a turn that ends at `to_ns`: waiting in one place, or running.
fn last_activity_ns(schedule: &Schedule, pauses: &[Pause], to_ns: i64) -> Option<i64> {
    /// Less running than this after a wait is only the way to the unlock.
    const AT_ONCE_NS: i64 = 1_000_000;
    let stack_of = |pause: &Pause| schedule.facts(pause.manner).stack;
    let mut waits = pauses.iter().rev().filter(|pause| schedule.need(pause) != Need::Cpu);
    let last = waits.next()?;
    if to_ns - last.to_ns > AT_ONCE_NS {
        return Some(last.to_ns);
    }
    waits.find(|pause| stack_of(pause) != stack_of(last)).map(|pause| pause.to_ns)
}

/// Leaves the holder open wherever only a reader's release would name it.
pub(super) fn doubt(schedule: &Schedule, turns: &[Turn]) -> Vec<Turn> {
    let mut all: Vec<Turn> = Vec::with_capacity(turns.len());
    for &turn in turns {
        let is_heir = all
            .last()
            .is_some_and(|before| before.next == turn.holder && before.time.to_ns == turn.time.from_ns);
        let wait = turn.next.and_then(|waiter| schedule.pause_at(waiter, turn.time.to_ns - 1));
        let is_writer = wait.is_none_or(|wait| schedule.facts(wait.manner).holder == turn.holder);
        let since_ns = turn.holder.filter(|_| !is_heir && !is_writer).and_then(|reader| {
            last_activity_ns(schedule, schedule.pauses(reader, turn.time), turn.time.to_ns)
        });
        match since_ns.filter(|&since_ns| since_ns > turn.time.from_ns && since_ns < turn.time.to_ns) {
            Some(since_ns) => all.extend([
                Turn { time: Stretch { to_ns: since_ns, ..turn.time }, holder: None, next: None },
                Turn { time: Stretch { from_ns: since_ns, ..turn.time }, ..turn },
            ]),
            None => all.push(turn),
        }
    }
    all
}
