//! Whether samples came at the very same moments in two traces. That shows a part of a recording in any format that
//! keeps times, whatever it calls the frames.

use tracewell_model::tables::Sample;
use tracewell_model::{Id, Result, Row, ThreadId, TimeRange, Trace};

const COMPARED_SAMPLES: usize = 256;
/// Fewer might agree by accident.
const CONVINCING_SAMPLES: usize = 8;
/// Some formats have whole microseconds.
const ROUNDING_NS: i64 = 1000;

#[derive(Clone, Copy)]
struct Moment {
    time_ns: i64,
    tid: Option<u32>,
}

/// A trace, and what takes its times to the clock that it shares with another.
#[derive(Clone, Copy)]
struct Timeline<'a> {
    trace: &'a Trace,
    origin_ns: i64,
}

impl Timeline<'_> {
    /// From its first sample to its last.
    fn extent(self) -> Option<TimeRange> {
        let groups = self.trace.store.groups(Sample::TABLE);
        Some(TimeRange {
            from_ns: groups.first()?.first_ns.saturating_add(self.origin_ns),
            to_ns: groups.last()?.end_ns.saturating_add(self.origin_ns),
        })
    }

    /// Its first samples in a range, in time order.
    fn moments(self, range: TimeRange, most: usize) -> Result<Vec<Moment>> {
        let table = Sample::TABLE;
        let own = TimeRange {
            from_ns: range.from_ns.saturating_sub(self.origin_ns),
            to_ns: range.to_ns.saturating_sub(self.origin_ns),
        };
        let columns: Vec<usize> =
            ["time_ns", "thread"].iter().filter_map(|name| table.position(name)).collect();
        let mut moments = Vec::new();
        for group in self.trace.groups_in(table, own) {
            let batch = self.trace.store.read(table, group, &columns)?;
            for (row, &time_ns) in batch.columns[0].ints().iter().enumerate() {
                if moments.len() == most || time_ns > own.to_ns {
                    return Ok(moments);
                }
                if time_ns >= own.from_ns {
                    let thread = batch.columns[1].int(row).map(|thread| ThreadId::new(thread as usize));
                    let tid = thread.and_then(|thread| self.trace.names.threads[thread].tid);
                    moments.push(Moment { time_ns: time_ns.saturating_add(self.origin_ns), tid });
                }
            }
        }
        Ok(moments)
    }
}

fn has_sample_at(moments: &[Moment], wanted: Moment) -> bool {
    let first = moments.partition_point(|own| own.time_ns < wanted.time_ns.saturating_sub(ROUNDING_NS));
    let mut near =
        moments[first..].iter().take_while(|own| own.time_ns <= wanted.time_ns.saturating_add(ROUNDING_NS));
    near.any(|own| own.tid.zip(wanted.tid).is_none_or(|(own, wanted)| own == wanted))
}

/// Samples on a regular grid, or very dense ones, agree just as well when they are moved by a step.
fn would_fit_elsewhere(part: &[Moment], whole: &[Moment]) -> bool {
    let mut steps = part.windows(2).map(|pair| pair[1].time_ns.saturating_sub(pair[0].time_ns));
    let (Some(step_ns), Some(last)) = (steps.find(|&step_ns| step_ns > 2 * ROUNDING_NS), part.last()) else {
        return true;
    };
    let moved = part.iter().map(|own| Moment { time_ns: own.time_ns.saturating_add(step_ns), ..*own });
    let misses = moved.filter(|&moved| moved.time_ns <= last.time_ns && !has_sample_at(whole, moved));
    misses.count() < CONVINCING_SAMPLES / 2
}

/// Whether `whole` has each of the first samples that `part` has where they overlap.
fn is_within(part: Timeline<'_>, whole: Timeline<'_>, is_clock_known: bool) -> Result<bool> {
    let widened = |from_ns: i64, to_ns: i64| TimeRange {
        from_ns: from_ns.saturating_sub(ROUNDING_NS),
        to_ns: to_ns.saturating_add(ROUNDING_NS),
    };
    let Some(extent) = whole.extent() else { return Ok(false) };
    let own = part.moments(widened(extent.from_ns, extent.to_ns), COMPARED_SAMPLES)?;
    let [first, .., last] = own[..] else { return Ok(false) };
    if own.len() < CONVINCING_SAMPLES || first.time_ns == last.time_ns {
        return Ok(false);
    }
    // Most traces differ at once, and need not be read further.
    let at_last = whole.moments(widened(last.time_ns, last.time_ns), COMPARED_SAMPLES)?;
    if !has_sample_at(&at_last, last) {
        return Ok(false);
    }
    let theirs = whole.moments(widened(first.time_ns, last.time_ns), usize::MAX)?;
    let are_all_there = own.iter().all(|&moment| has_sample_at(&theirs, moment));
    Ok(are_all_there && (is_clock_known || !would_fit_elsewhere(&own, &theirs)))
}

/// Outputs of one tool are compared on its clock. An export keeps the times that its trace had.
pub fn are_shared(one: &Trace, other: &Trace) -> Result<bool> {
    let origins = one.manifest.origin_on_own_clock_ns.zip(other.manifest.origin_on_own_clock_ns);
    if origins.is_none() && one.manifest.source == other.manifest.source {
        return Ok(false);
    }
    let (one_origin_ns, other_origin_ns) = origins.unwrap_or_default();
    let one = Timeline { trace: one, origin_ns: one_origin_ns };
    let other = Timeline { trace: other, origin_ns: other_origin_ns };
    Ok(is_within(one, other, origins.is_some())? || is_within(other, one, origins.is_some())?)
}
