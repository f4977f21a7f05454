//! Sorts out the waits of locks that are known only by where they are waited for.
//!
//! All rows of a database are waited for in one place, and one row's holder says nothing of another's. So waits are of one
//! queue only if hand-overs link them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracewell_base::FastMap;
use tracewell_model::ThreadId;

use super::tracks::{Stretch, Turn};
use super::turns::RETRY_NS;

/// Sets of waits, each led by its earliest member.
struct Sets(Vec<u32>);

impl Sets {
    fn leader(&mut self, mut wait: usize) -> usize {
        while self.0[wait] as usize != wait {
            self.0[wait] = self.0[self.0[wait] as usize];
            wait = self.0[wait] as usize;
        }
        wait
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.leader(one), self.leader(other));
        self.0[one.max(other)] = one.min(other) as u32;
    }
}

fn linked(waits: &[Turn], waiters: &[ThreadId]) -> Sets {
    let mut sets = Sets((0..waits.len() as u32).collect());
    let mut by_end: Vec<usize> = (0..waits.len()).collect();
    by_end.sort_unstable_by_key(|&wait| (waits[wait].time.to_ns, wait));
    // For each thread, its latest wait, and the latest that it ended.
    let mut own: FastMap<ThreadId, usize> = FastMap::default();
    let mut ended: FastMap<ThreadId, usize> = FastMap::default();
    for wait in by_end {
        let Turn { time, holder, next } = waits[wait];
        if let Some(holder) = holder.filter(|_| next.is_some()) {
            for earlier in [own.get(&holder).copied(), ended.insert(holder, wait)].into_iter().flatten() {
                if waits[earlier].time.to_ns > time.from_ns {
                    sets.join(wait, earlier);
                }
            }
        }
        let is_retried = |&earlier: &usize| {
            waits[earlier].next.is_none() && time.from_ns - waits[earlier].time.to_ns < RETRY_NS
        };
        own.insert(waiters[wait], wait).filter(is_retried).inspect(|&earlier| sets.join(wait, earlier));
    }
    sets
}

/// A number for each wait, as [`Turn::of_wait`] gives them. Queues that are never there at one time share a number.
pub(super) fn numbers(waits: &[Turn], waiters: &[ThreadId]) -> Vec<u32> {
    let mut sets = linked(waits, waiters);
    let leaders: Vec<usize> = (0..waits.len()).map(|wait| sets.leader(wait)).collect();
    let mut times: FastMap<usize, Stretch> = FastMap::default();
    for (&leader, wait) in leaders.iter().zip(waits) {
        let time = times.entry(leader).or_insert(wait.time);
        *time =
            Stretch { from_ns: time.from_ns.min(wait.time.from_ns), to_ns: time.to_ns.max(wait.time.to_ns) };
    }
    let mut times: Vec<(usize, Stretch)> = times.into_iter().collect();
    times.sort_unstable_by_key(|&(leader, time)| (time.from_ns, leader));

    let mut free_from: BinaryHeap<Reverse<(i64, u32)>> = BinaryHeap::new();
    let mut number_of = vec![0; waits.len()];
    for (leader, time) in times {
        let is_free = free_from.peek().is_some_and(|Reverse((free_ns, _))| *free_ns <= time.from_ns);
        let reused = if is_free { free_from.pop() } else { None };
        number_of[leader] = reused.map_or(free_from.len() as u32, |Reverse((_, number))| number);
        let is_released = waits[leader].next.is_some();
        free_from.push(Reverse((
            time.to_ns.saturating_add(if is_released { 0 } else { RETRY_NS }),
            number_of[leader],
        )));
    }
    leaders.into_iter().map(|leader| number_of[leader]).collect()
}
