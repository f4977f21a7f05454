//! A runtime's word that a thread waited for a lock marks its waits of that time, or else stands for them.

use tracewell_base::FastMap;
use tracewell_model::tables::{Contention, Gc};
use tracewell_model::{Address, Id, IdVec, Row, StackId, ThreadId, Trace};

use super::facts::FactList;
use super::tracks::{Facts, Pause, Track};
use crate::Result;

/// Java knows a lock that parks by its place in the heap, which a collection changes. So a new place that is waited
/// for in the same code, after a collection, is taken for the same lock.
struct MovingLocks {
    /// When each collection ended, in order.
    collected_ns: Vec<i64>,
    first_places: FastMap<Address, Address>,
    latest_waits: FastMap<Option<StackId>, (Address, i64)>,
}

impl MovingLocks {
    fn new(trace: &Trace) -> Result<Self> {
        let mut collected_ns = Vec::new();
        if trace.row_count(Contention::TABLE) > 0 {
            trace.for_each(|row: Gc| collected_ns.push(row.time_ns.saturating_add(row.duration_ns)))?;
        }
        collected_ns.sort_unstable();
        Ok(Self { collected_ns, first_places: FastMap::default(), latest_waits: FastMap::default() })
    }

    /// The place is noted as a wait ends.
    fn first_place(&mut self, row: &Contention, end_ns: i64) -> Option<Address> {
        let collections = |time_ns: i64| self.collected_ns.partition_point(|&own_ns| own_ns <= time_ns);
        let earlier = self
            .latest_waits
            .get(&row.stack)
            .filter(|&&(_, then_ns)| collections(then_ns) < collections(end_ns));
        let first =
            *self.first_places.entry(row.lock?).or_insert(earlier.map_or(row.lock?, |&(place, _)| place));
        self.latest_waits.insert(row.stack, (first, end_ns));
        Some(first)
    }
}

/// Returns the owners of locks whose waits no switch shows.
pub(super) fn read(
    trace: &Trace,
    tracks: &mut IdVec<ThreadId, Track>,
    facts: &mut FactList,
) -> Result<Vec<ThreadId>> {
    let has_waits: Vec<bool> = tracks.iter().map(|track| !track.pauses.is_empty()).collect();
    let mut moving = MovingLocks::new(trace)?;
    let mut owners = Vec::new();
    trace.for_each(|row: Contention| {
        let Some(thread) = row.thread else { return };
        let track = &mut tracks[thread];
        let end_ns = row.duration_ns.map_or(track.life.to_ns, |ns| row.time_ns.saturating_add(ns.max(0)));
        let kind = row.kind.map(|kind| trace.names.text(kind));
        let is_parked = kind == Some(Contention::PARK);
        // Java names who let go of it last, and .NET who held it first.
        let (waker, holder) =
            if kind == Some(Contention::MONITOR) { (row.owner, None) } else { (None, row.owner) };
        let address = if is_parked { moving.first_place(&row, end_ns) } else { row.lock };
        let of_lock = |own: Facts| Facts {
            address,
            object: None,
            holder,
            stack: row.stack.or(own.stack),
            runtime_lock: Some(if is_parked { "lock" } else { "monitor" }),
            ..own
        };
        if has_waits[thread.index()] {
            let first = track.pauses.partition_point(|pause| pause.from_ns < row.time_ns);
            for pause in track.pauses[first..].iter_mut().take_while(|pause| pause.from_ns < end_ns) {
                pause.manner = facts.id_of(of_lock(facts.all[pause.manner.0 as usize]));
            }
        } else {
            let own = Facts { was_woken: row.duration_ns.is_some(), ..Facts::default() };
            let manner = facts.id_of(of_lock(own));
            track.add(Pause { from_ns: row.time_ns, woken_ns: end_ns, to_ns: end_ns, waker, manner });
            owners.extend(row.owner);
        }
    })?;
    Ok(owners)
}
