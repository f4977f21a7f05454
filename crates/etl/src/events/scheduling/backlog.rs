//! Puts compact switches back in order. Each CPU writes a batch of them after the last, so every step waits
//! here until all CPUs have reported past its time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::step::Step;

/// Past this, a silent CPU is not waited for.
const MAX_STEPS: usize = 1 << 20;

#[derive(Default)]
pub struct Backlog {
    /// Each step's time, its rank among arrivals and its place in `steps`.
    order: BinaryHeap<Reverse<(i64, u64, u32)>>,
    steps: Vec<Step>,
    free: Vec<u32>,
    arrivals: u64,
}

impl Backlog {
    pub(super) fn push(&mut self, time_ns: i64, step: Step) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() as u32 - 1
        });
        self.steps[place as usize] = step;
        self.order.push(Reverse((time_ns, self.arrivals, place)));
        self.arrivals += 1;
    }

    /// The earliest step, if it comes before `limit_ns` or too many wait.
    #[inline]
    pub(super) fn pop_before(&mut self, limit_ns: i64) -> Option<(i64, Step)> {
        let &Reverse((time_ns, _, place)) = self.order.peek()?;
        (time_ns < limit_ns || self.order.len() > MAX_STEPS).then(|| {
            self.order.pop();
            self.free.push(place);
            (time_ns, self.steps[place as usize])
        })
    }
}
