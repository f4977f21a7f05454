//! Blocked time by the function of the user's own that waited, where a list by name would give only the scheduler.

use tracewell_base::FastMap;
use tracewell_model::tables::Wait;
use tracewell_model::{ProcessId, StackId};
use tracewell_query::{Rows, Unit};

use crate::{Analysis, Result};

#[derive(Clone, Copy, Default)]
struct Waited {
    blocked_ns: i64,
    count: i64,
}

impl Waited {
    fn add(&mut self, other: Self) {
        self.blocked_ns = self.blocked_ns.saturating_add(other.blocked_ns);
        self.count += other.count;
    }
}

impl Analysis {
    /// Of the whole trace, the longest first.
    pub fn waits_by_place(&self) -> Result<Rows> {
        let names = &self.trace.names;
        let mut by_stack: FastMap<(Option<ProcessId>, Option<StackId>), Waited> = FastMap::default();
        self.trace.for_each(|wait: Wait| {
            let blocked_ns = wait.duration_ns.saturating_sub(wait.ready_ns.unwrap_or(0));
            if !wait.preempted && blocked_ns > 0 {
                let process = wait.thread.and_then(|thread| names.threads[thread].process);
                by_stack.entry((process, wait.stack)).or_default().add(Waited { blocked_ns, count: 1 });
            }
        })?;
        let mut by_place: FastMap<[Option<&str>; 3], Waited> = FastMap::default();
        for ((process, stack), waited) in by_stack {
            let place = self.place(stack);
            let process = process.and_then(|process| names.processes[process].name.as_deref());
            let call = place.function.and(place.call).map(|call| call.bare());
            by_place
                .entry([process, call, place.frame().map(|frame| frame.short())])
                .or_default()
                .add(waited);
        }
        let mut all: Vec<_> = by_place.into_iter().collect();
        all.sort_by_key(|&(texts, waited)| (-waited.blocked_ns, texts));

        let sums = || all.iter().map(|(_, waited)| waited);
        let texts = |position: usize| all.iter().map(move |(texts, _)| texts[position]);
        Ok(Rows::default()
            .with_numbers(
                "blocked_ns",
                Unit::Duration,
                "Of all threads together.",
                sums().map(|sum| Some(sum.blocked_ns)),
            )
            .with_numbers("waits", Unit::Count, "How many waits that was.", sums().map(|sum| Some(sum.count)))
            .with("process", "The name of the process.", texts(0))
            .with("call", "What the function called.", texts(1))
            .with("name", "The function that waited.", texts(2)))
    }
}
