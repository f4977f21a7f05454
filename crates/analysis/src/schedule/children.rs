//! Whom a parent was waiting for, where the wake-up does not say.

use tracewell_base::FastMap;
use tracewell_model::tables::Thread;
use tracewell_model::{Names, ProcessId, ThreadId};

use super::tracks::{DYING_NS, Ending, Need, Schedule, Stretch};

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

/// For the threads that were killed as their process's first thread ended it, that first thread.
fn killers(schedule: &Schedule, names: &Names) -> FastMap<ThreadId, ThreadId> {
    let is_first = |thread: ThreadId| {
        names.process_of(thread).is_some_and(|process| process.pid == names.threads[thread].tid)
    };
    let was_killed = |thread: ThreadId| {
        schedule.tracks[thread]
            .pauses
            .last()
            .is_some_and(|pause| schedule.manner(pause.manner).ending == Ending::Killed)
    };
    let firsts: FastMap<ProcessId, ThreadId> = (names.threads.entries())
        .filter(|&(thread, row)| row.end_ns.is_some() && is_first(thread) && !was_killed(thread))
        .filter_map(|(thread, row)| Some((row.process?, thread)))
        .collect();
    let with_killer = |(thread, row): (ThreadId, &Thread)| {
        let first = *firsts.get(&row.process?).filter(|&&first| first != thread)?;
        (row.end_ns?.abs_diff(names.threads[first].end_ns?) < DYING_NS.cast_unsigned())
            .then_some((thread, first))
    };
    names.threads.entries().filter_map(with_killer).collect()
}

/// A parent is woken by whichever thread of its child is the last to go, and waited for the one that ended the child. Where a
/// signal or the end of the trace came first, it is taken to have waited for the youngest child that was still there.
pub(super) fn find(schedule: &mut Schedule, names: &Names) {
    const MOST_STUDIED: usize = 1000;
    let children = children(schedule, names);
    let killers = killers(schedule, names);
    let Schedule { tracks, manners, facts, .. } = schedule;
    for (track, row) in tracks.iter_mut().zip(names.threads.iter()) {
        let lives = row.process.and_then(|process| children.get(&process)).map_or(&[][..], Vec::as_slice);
        for pause in &mut track.pauses {
            let manner = manners.get(pause.manner);
            if manner.need != Need::End {
                continue;
            }
            if matches!(manner.ending, Ending::Woken | Ending::Timer) {
                let is_of_child = |killer: &&ThreadId| names.threads[**killer].process != row.process;
                let killer = pause.waker.and_then(|waker| killers.get(&waker)).filter(is_of_child);
                pause.waker = killer.copied().or(pause.waker);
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
