//! Where no switch shows it, a runtime's spans say when a lock's holder was itself blocked.

use tracewell_base::FastMap;
use tracewell_model::tables::Span;
use tracewell_model::{NameId, Row, ThreadId, Trace};

use super::cover::Cover;
use super::facts::FactList;
use super::tracks::{Ending, Facts, Manner, Need, Pause, Schedule, Stretch, overlapping};
use crate::Result;

/// What a holder needed in each. Outside its turns the same spans may be a wait for work, so they are not used there.
const BLOCKING_SPANS: &[(&str, Need)] = &[
    ("jdk.ThreadSleep", Need::Sleep),
    ("jdk.FileRead", Need::Storage),
    ("jdk.FileWrite", Need::Storage),
    ("jdk.FileForce", Need::Storage),
    ("jdk.SocketRead", Need::Reply),
    ("jdk.SocketWrite", Need::Reply),
    ("jdk.ThreadPark", Need::Reply),
    ("jdk.JavaMonitorWait", Need::Reply),
];

/// The times in which each thread kept others from any lock.
fn held_times(schedule: &Schedule) -> FastMap<ThreadId, Cover> {
    let mut all: FastMap<ThreadId, Vec<Stretch>> = FastMap::default();
    for turn in schedule.locks.iter().flat_map(|lock| lock.queues.iter().flatten()) {
        if let Some(holder) = turn.holder.filter(|&holder| !schedule.tracks[holder].gaps.is_empty()) {
            all.entry(holder).or_default().push(turn.time);
        }
    }
    all.values_mut().for_each(|times| times.sort_unstable_by_key(|time| time.from_ns));
    all.into_iter().map(|(holder, times)| (holder, Cover::from_iter(times))).collect()
}

pub(super) fn find_their_waits(schedule: &mut Schedule, trace: &Trace) -> Result<()> {
    if trace.row_count(Span::TABLE) == 0 {
        return Ok(());
    }
    let held = held_times(schedule);
    if held.is_empty() {
        return Ok(());
    }
    let need_of = |name: NameId| BLOCKING_SPANS.iter().find(|(own, _)| *own == trace.names.text(name));
    let mut facts = FactList::default();
    let mut found: FastMap<ThreadId, Vec<Pause>> = FastMap::default();
    trace.for_each(|span: Span| {
        let Some((thread, &(_, need))) = span.thread.zip(span.name.and_then(need_of)) else { return };
        let Some(times) = held.get(&thread) else { return };
        let own_facts = facts.id_of(Facts { stack: span.stack, was_woken: true, ..Facts::default() });
        let manner = schedule.manners.id_of(Manner {
            facts: schedule.facts.len() as u32 + own_facts.0,
            need,
            ending: if need == Need::Sleep { Ending::Timer } else { Ending::Woken },
            is_mid_request: false,
            queue: 0,
            is_for_arrival: false,
        });
        let whole = Stretch::lasting(span.time_ns, span.duration_ns);
        let gaps = overlapping(&schedule.tracks[thread].gaps, whole, |gap| *gap);
        let unseen = gaps.iter().flat_map(|gap| times.within(gap.within(whole)));
        let pause =
            |Stretch { from_ns, to_ns }| Pause { from_ns, woken_ns: to_ns, to_ns, waker: None, manner };
        found.entry(thread).or_default().extend(unseen.map(pause));
    })?;
    schedule.facts.extend(facts.all);
    for (thread, mut pauses) in found {
        let track = &mut schedule.tracks[thread];
        pauses.append(&mut track.pauses);
        pauses.sort_by_key(|pause| pause.from_ns);
        pauses.into_iter().for_each(|pause| track.add(pause));
    }
    Ok(())
}
