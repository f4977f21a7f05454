//! Whom a parent was waiting for, where a signal or the end of the trace came before the child's end.

use tracewell_base::FastMap;
use tracewell_model::{Names, ProcessId, ThreadId};

use super::tracks::{Ending, Need, Schedule, Stretch};

/// For each process, the first threads of its children, in the order of their starts.
fn children(schedule: &Schedule, names: &Names) -> FastMap<ProcessId, Vec<(Stretch, ThreadId)>> {
    let mut all: FastMap<ProcessId, Vec<(Stretch, ThreadId)>> = FastMap::default();
    for (thread, row) in names.threads.entries() {
        let process = names.process_of(thread).filter(|process| process.pid == row.tid);
        if let Some(parent) = process.and_then(|process| process.parent) {
            all.entry(parent).or_default().push((schedule.tracks[thread].life, thread));
        }
    }
    all.values_mut().for_each(|lives| lives.sort_unstable_by_key(|&(life, thread)| (life.from_ns, thread)));
    all
}

/// Makes the youngest child that was still there the waker of each such wait.
pub(super) fn find(schedule: &mut Schedule, names: &Names) {
    const MOST_STUDIED: usize = 1000;
    let children = children(schedule, names);
    let Schedule { tracks, manners, facts, .. } = schedule;
    for (track, row) in tracks.iter_mut().zip(names.threads.iter()) {
        let lives = row.process.and_then(|process| children.get(&process)).map_or(&[][..], Vec::as_slice);
        for pause in &mut track.pauses {
            let manner = manners.get(pause.manner);
            if manner.need != Need::End || matches!(manner.ending, Ending::Woken | Ending::Timer) {
                continue;
            }
            // Not its end, since a parent and its children are killed one after another.
            let middle_ns = pause.blocked().middle_ns();
            let started = &lives[..lives.partition_point(|(life, _)| life.from_ns <= middle_ns)];
            let living = started.iter().rev().take(MOST_STUDIED).find(|(life, _)| life.to_ns > middle_ns);
            let is_for_thread = facts[manner.facts as usize].address.is_some();
            pause.waker = living.map(|&(_, child)| child).filter(|_| !is_for_thread);
        }
    }
}
