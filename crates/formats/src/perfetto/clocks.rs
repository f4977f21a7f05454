//! Puts the times of every clock on the trace's own, by the snapshots that read several clocks at once.

use tracewell_base::FastMap;

use super::wire::Value;
use crate::source::MOST_NS;

pub const REALTIME: u32 = 1;
pub const MONOTONIC: u32 = 3;
pub const MONOTONIC_RAW: u32 = 5;
pub const BOOTTIME: u32 = 6;
/// These mean something else in each sequence of packets.
const SEQUENCE_CLOCKS: std::ops::Range<u32> = 64..128;

/// A time that can be added to another.
#[inline]
pub fn bounded(time: u64) -> i64 {
    time.min(MOST_NS as u64) as i64
}

#[inline]
pub fn shifted(time_ns: i64, by_ns: i64) -> i64 {
    time_ns.saturating_add(by_ns).clamp(-MOST_NS, MOST_NS)
}

#[derive(Clone, Copy)]
struct Reading {
    clock: u32,
    time_ns: i64,
    unit_ns: u64,
    is_incremental: bool,
}

fn readings(snapshot: Value<'_>) -> impl Iterator<Item = Reading> {
    snapshot.all(1).map(|clock| {
        let [_, id, time, is_incremental, unit] = clock.first_fields();
        let unit_ns = unit.number.max(1);
        let time_ns = bounded(time.number.saturating_mul(unit_ns));
        Reading { clock: id.id(), time_ns, unit_ns, is_incremental: is_incremental.number != 0 }
    })
}

#[derive(Default)]
pub struct Snapshots {
    primary: Option<u32>,
    all: Vec<Vec<Reading>>,
}

impl Snapshots {
    pub fn add(&mut self, snapshot: Value<'_>) {
        self.primary = self.primary.or(snapshot.find(2).map(Value::id));
        let shared: Vec<_> = readings(snapshot).filter(|own| !SEQUENCE_CLOCKS.contains(&own.clock)).collect();
        if shared.len() > 1 {
            self.all.push(shared);
        }
    }
}

pub struct Clocks {
    primary: u32,
    /// For each other clock, its readings in order, and what to add from each on.
    offsets: FastMap<u32, Vec<(i64, i64)>>,
}

impl Clocks {
    pub fn new(snapshots: Snapshots) -> Self {
        /// A clock may be tied to the trace's only through others.
        const MOST_STEPS: usize = 3;
        let mut clocks = Self { primary: snapshots.primary.unwrap_or(BOOTTIME), offsets: FastMap::default() };
        for _ in 0..MOST_STEPS {
            let mut found = FastMap::<u32, Vec<(i64, i64)>>::default();
            for snapshot in &snapshots.all {
                let Some(known) = clocks.best_known(snapshot.iter().copied()) else { continue };
                let trace_ns = clocks.convert(known.clock, known.time_ns);
                for other in snapshot.iter().filter(|other| !clocks.knows(other.clock)) {
                    found.entry(other.clock).or_default().push((other.time_ns, trace_ns - other.time_ns));
                }
            }
            found.values_mut().for_each(|offsets| offsets.sort_unstable());
            clocks.offsets.extend(found);
        }
        clocks
    }

    fn knows(&self, clock: u32) -> bool {
        clock == self.primary || self.offsets.contains_key(&clock)
    }

    fn best_known(&self, readings: impl Iterator<Item = Reading>) -> Option<Reading> {
        readings
            .filter(|reading| self.knows(reading.clock))
            .min_by_key(|reading| reading.clock != self.primary)
    }

    /// A clock that no snapshot ties to the trace's is taken to be the trace's.
    #[inline]
    pub fn convert(&self, clock: u32, time_ns: i64) -> i64 {
        if clock == self.primary {
            return time_ns;
        }
        let Some(offsets) = self.offsets.get(&clock) else { return time_ns };
        let latest = offsets.partition_point(|&(from_ns, _)| from_ns <= time_ns).saturating_sub(1);
        shifted(time_ns, offsets[latest].1)
    }

    pub fn unix_ns(&self, trace_ns: i64) -> Option<i64> {
        match self.primary {
            REALTIME => Some(trace_ns),
            _ => Some(trace_ns.saturating_sub(self.offsets.get(&REALTIME)?.first()?.1)),
        }
    }
}

struct OwnClock {
    latest: Reading,
    /// A shared clock, and how far that is ahead.
    anchor: u32,
    offset_ns: i64,
}

/// The clocks that one sequence of packets defines for itself.
#[derive(Default)]
pub struct SequenceClocks(Vec<OwnClock>);

impl SequenceClocks {
    pub fn add(&mut self, snapshot: Value<'_>, clocks: &Clocks) {
        let is_own = |reading: &Reading| SEQUENCE_CLOCKS.contains(&reading.clock);
        let shared = || readings(snapshot).filter(|reading| !is_own(reading));
        let anchor = clocks.best_known(shared()).or_else(|| shared().next());
        for latest in readings(snapshot).filter(is_own) {
            let anchor = anchor.unwrap_or(latest);
            self.0.retain(|own| own.latest.clock != latest.clock);
            self.0.push(OwnClock {
                latest,
                anchor: anchor.clock,
                offset_ns: anchor.time_ns - latest.time_ns,
            });
        }
    }

    /// Each packet's time must come here once, since it may count from the one before.
    #[inline]
    pub fn time_ns(&mut self, clock: Option<u32>, timestamp: u64, clocks: &Clocks) -> Option<i64> {
        let Some(clock) = clock else { return Some(bounded(timestamp)) };
        if !SEQUENCE_CLOCKS.contains(&clock) {
            return Some(clocks.convert(clock, bounded(timestamp)));
        }
        let own = self.0.iter_mut().find(|own| own.latest.clock == clock)?;
        let mut time_ns = bounded(timestamp.saturating_mul(own.latest.unit_ns));
        if own.latest.is_incremental {
            time_ns = shifted(time_ns, own.latest.time_ns);
            own.latest.time_ns = time_ns;
        }
        Some(clocks.convert(own.anchor, shifted(time_ns, own.offset_ns)))
    }
}
