//! The chain of processes that set the total time.
//!
//! A trace holds no dependencies, so they are inferred backwards from the end: a process was waiting for the child
//! that ended last, and that child was started when the one before it ended.

use tracewell_model::TimeRange;

use super::steps::{Link, Step, is_idle, length_ns};

/// The members of a pipeline end within this of each other.
const TOGETHER_NS: i64 = 50_000_000;

/// A step that is being walked, with the children that may yet be chosen, the last to end last.
struct Visit {
    step: usize,
    candidates: Vec<usize>,
}

impl Visit {
    fn new(steps: &[Step], step: usize) -> Self {
        let mut candidates = steps[step].children.clone();
        candidates.retain(|&child| !steps[child].is_background);
        candidates.sort_by_key(|&child| steps[child].life.to_ns);
        Self { step, candidates }
    }

    /// The child that it was waiting for just before `now_ns`.
    fn awaited(&mut self, steps: &[Step], now_ns: i64) -> Option<usize> {
        let ended = self.candidates.partition_point(|&child| steps[child].life.to_ns <= now_ns);
        self.candidates.truncate(ended);
        let last = self.candidates.pop()?;
        // In `make | tee`, it is `tee` that ends last.
        let only_waits = |child: usize| is_idle(steps[child].total_cpu_ns, length_ns(steps[child].life));
        let life = steps[last].life;
        let ended_with_it =
            |&child: &usize| steps[child].life.to_ns > life.from_ns.max(life.to_ns - TOGETHER_NS);
        let mut others = self.candidates.iter().copied().rev().take_while(ended_with_it);
        Some(if only_waits(last) { others.find(|&child| !only_waits(child)).unwrap_or(last) } else { last })
    }
}

/// In the order of time.
pub(super) fn find(steps: &[Step]) -> Vec<Link> {
    let mut links = Vec::new();
    let mut now_ns = steps[0].life.to_ns;
    let mut path = vec![Visit::new(steps, 0)];
    while let Some(visit) = path.last_mut() {
        let step = visit.step;
        let child = visit.awaited(steps, now_ns);
        let from_ns = child.map_or(steps[step].life.from_ns, |child| steps[child].life.to_ns).min(now_ns);
        if from_ns < now_ns {
            links.push(Link { step, time: TimeRange { from_ns, to_ns: now_ns } });
        }
        now_ns = from_ns;
        match child {
            Some(child) => path.push(Visit::new(steps, child)),
            None => _ = path.pop(),
        }
    }
    links.reverse();
    links
}
