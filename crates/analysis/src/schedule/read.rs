//! Reads each thread's waits, and finds the times of which nothing is known.

use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::tables::{Slice, Wait};
use tracewell_model::{Batch, Id, IdVec, Names, Row, Table, ThreadId, Trace};
use tracewell_query::check_cancelled;

use super::contentions;
use super::facts::FactList;
use super::tracks::{Facts, MannerId, Pause, Schedule, Stretch, Track};
use crate::{Analysis, Result};

/// Gives `visit` what `map` makes of each group, in order. A few groups are read and mapped at once.
pub(super) fn each_group<T: Send>(
    trace: &Trace,
    table: &Table,
    columns: &[&str],
    map: impl Fn(Batch) -> T + Sync,
    mut visit: impl FnMut(T),
) -> Result<()> {
    let columns: Vec<usize> = columns.iter().filter_map(|name| table.position(name)).collect();
    let groups: Vec<usize> = (0..trace.store.groups(table).len()).collect();
    for window in groups.chunks(rayon::current_num_threads().min(4)) {
        check_cancelled()?;
        let read = |&group: &usize| Ok(map(trace.store.read_once(table, group, &columns)?));
        window.par_iter().map(read).collect::<Result<Vec<T>>>()?.into_iter().for_each(&mut visit);
    }
    Ok(())
}

fn facts_of(wait: &Wait) -> Facts {
    Facts {
        stack: wait.stack,
        waker_stack: wait.waker_stack,
        reason: wait.reason,
        woken_by: wait.woken_by,
        call: wait.call,
        awaited: wait.awaited,
        address: wait.address,
        object: wait.object,
        holder: wait.holder,
        signal: wait.signal,
        is_preempted: wait.preempted,
        is_serving: wait.serving == Some(true),
        was_woken: wait.ready_ns.is_some() || wait.waker.is_some() || wait.woken_by.is_some(),
        runtime_lock: None,
    }
}

fn pauses_of(batch: Batch) -> (Vec<(ThreadId, Pause)>, Vec<Facts>) {
    let mut facts = FactList::default();
    let waits = (0..batch.rows).map(|row| Wait::decode(&batch.columns, row));
    let pauses = waits.filter_map(|wait| {
        let duration_ns = wait.duration_ns.max(0);
        let ready_ns =
            if wait.preempted { duration_ns } else { wait.ready_ns.unwrap_or(0).clamp(0, duration_ns) };
        let to_ns = wait.time_ns.saturating_add(duration_ns);
        let pause = Pause {
            from_ns: wait.time_ns,
            woken_ns: to_ns.saturating_sub(ready_ns),
            to_ns,
            waker: wait.waker.filter(|&waker| Some(waker) != wait.thread),
            manner: facts.id_of(facts_of(&wait)),
        };
        Some((wait.thread?, pause))
    });
    (pauses.collect(), facts.all)
}

fn read_waits(trace: &Trace, tracks: &mut IdVec<ThreadId, Track>, facts: &mut FactList) -> Result<()> {
    // Growing the lists as they fill would take up to twice the memory.
    let mut counts = vec![0; tracks.len()];
    each_group(trace, Wait::TABLE, &["thread"], std::convert::identity, |batch| {
        (0..batch.rows).filter_map(|row| batch.columns[0].int(row)).for_each(|id| counts[id as usize] += 1);
    })?;
    tracks.iter_mut().zip(counts).for_each(|(track, count)| track.pauses.reserve_exact(count));

    let columns: Vec<&str> = Wait::TABLE.columns.iter().map(|column| column.name).collect();
    each_group(trace, Wait::TABLE, &columns, pauses_of, |(pauses, own_facts)| {
        let ids: Vec<MannerId> = own_facts.into_iter().map(|own| facts.id_of(own)).collect();
        for (thread, pause) in pauses {
            tracks[thread].add(Pause { manner: ids[pause.manner.0 as usize], ..pause });
        }
    })
}

/// How far a thread's time has been accounted for.
#[derive(Clone, Copy)]
struct Progress {
    until_ns: i64,
    next_pause: usize,
    has_run: bool,
}

impl Progress {
    /// Up to `time_ns`, what is in no pause is a gap.
    fn advance(&mut self, track: &mut Track, time_ns: i64) {
        while self.until_ns < time_ns {
            let pause = track.pauses.get(self.next_pause).filter(|pause| pause.from_ns < time_ns);
            let gap = Stretch { from_ns: self.until_ns, to_ns: pause.map_or(time_ns, |pause| pause.from_ns) };
            self.until_ns = self.until_ns.max(pause.map_or(time_ns, |pause| pause.to_ns));
            self.next_pause += usize::from(pause.is_some());
            track.gaps.extend((gap.length_ns() > 0).then_some(gap));
        }
    }
}

fn find_gaps(trace: &Trace, tracks: &mut IdVec<ThreadId, Track>) -> Result<()> {
    let start = |track: &Track| Progress { until_ns: track.life.from_ns, next_pause: 0, has_run: false };
    let mut progress: IdVec<ThreadId, Progress> = tracks.iter().map(start).collect();
    each_group(
        trace,
        Slice::TABLE,
        &["time_ns", "duration_ns", "thread"],
        std::convert::identity,
        |batch| {
            for row in 0..batch.rows {
                let [time_ns, duration_ns, thread] = [0, 1, 2].map(|column| batch.columns[column].int(row));
                let (Some(time_ns), Some(thread)) = (time_ns, thread) else { continue };
                let thread = ThreadId::new(thread as usize);
                let own = &mut progress[thread];
                own.advance(&mut tracks[thread], time_ns);
                own.until_ns = own.until_ns.max(time_ns.saturating_add(duration_ns.unwrap_or(0)));
                own.has_run = true;
            }
        },
    )?;
    for ((track, own), row) in tracks.iter_mut().zip(progress.iter_mut()).zip(trace.names.threads.iter()) {
        own.advance(track, track.life.to_ns);
        track.is_outside = track.pauses.is_empty() && (!own.has_run || row.tid.is_none());
    }
    Ok(())
}

/// An exec after the first gives a task a new row.
fn link_lives(names: &Names, tracks: &mut IdVec<ThreadId, Track>) {
    let ends = names.threads.entries().filter_map(|(id, row)| Some(((row.tid?, row.end_ns?), id)));
    let ends: FastMap<(u32, i64), ThreadId> = ends.collect();
    for (id, row) in names.threads.entries() {
        let Some(start_ns) = row.start_ns else { continue };
        let track = &mut tracks[id];
        let earlier = row.tid.and_then(|tid| ends.get(&(tid, start_ns)).copied());
        track.predecessor = earlier.filter(|&earlier| earlier.index() < id.index());
        let first =
            track.pauses.first().filter(|pause| pause.from_ns == start_ns && track.predecessor.is_none());
        track.creator = first.and_then(|pause| pause.waker);
    }
}

pub(super) fn read(analysis: &Analysis) -> Result<Schedule> {
    let trace = &*analysis.trace;
    let lives = trace.names.threads.iter().map(|row| {
        let from_ns = row.start_ns.unwrap_or(0).max(0);
        Stretch { from_ns, to_ns: row.end_ns.unwrap_or(trace.manifest.duration_ns).max(from_ns) }
    });
    let mut tracks: IdVec<ThreadId, Track> = lives.map(|life| Track { life, ..Track::default() }).collect();
    let mut facts = FactList::default();
    read_waits(trace, &mut tracks, &mut facts)?;
    let owners = contentions::read(trace, &mut tracks, &mut facts)?;
    find_gaps(trace, &mut tracks)?;
    // Their samples say what they did.
    owners.into_iter().for_each(|owner| tracks[owner].is_outside = false);
    link_lives(&trace.names, &mut tracks);
    Ok(Schedule { tracks, facts: facts.all, ..Schedule::default() })
}
