//! Two threads that wake each other in turn: one asks and is held up, and the other is idle until it is asked.
//!
//! From a pipe or a condition variable alone they look alike. But the one that serves is woken first, is still waiting
//! when the other is done, and was as a rule started by it.

use tracewell_base::FastMap;
use tracewell_model::{IdVec, Names, StackId, ThreadId};

use super::signs::Signs;
use super::tracks::{Ending, Need, Schedule};

/// Fewer waits than this on a futex are for something to be finished, and no exchange.
const FEWEST_EXCHANGES: usize = 3;
const MOST_ANCESTORS: usize = 16;

/// The waits of one thread in one place.
#[derive(Default)]
struct Spot {
    /// When the first of them ended, unless the thread was there before the trace.
    first_end_ns: Option<i64>,
    last_end_ns: i64,
    woken_count: usize,
    is_open: bool,
    is_on_stream: bool,
    /// A manner in which it waits here.
    example: usize,
    time_by_waker: FastMap<ThreadId, i64>,
}

type Spots = FastMap<Option<StackId>, Spot>;

fn spots_of(schedule: &Schedule, signs: &[Signs<'_>], thread: ThreadId, is_new: bool) -> Spots {
    let track = &schedule.tracks[thread];
    let mut spots = Spots::default();
    let after_start = &track.pauses[usize::from(track.creator.is_some())..];
    for pause in after_start {
        let manner = schedule.manner(pause.manner);
        let own = &signs[manner.facts as usize];
        if !matches!(manner.need, Need::Open | Need::Work | Need::Reply) || own.lock.is_some() {
            continue;
        }
        let spot = spots
            .entry(own.site)
            .or_insert_with(|| Spot { example: manner.facts as usize, ..Spot::default() });
        spot.is_open |= manner.need == Need::Open && own.site.is_some();
        spot.is_on_stream |= own.is_on_stream;
        spot.last_end_ns = pause.woken_ns;
        if let Some(waker) = pause.waker.filter(|_| manner.ending == Ending::Woken) {
            spot.first_end_ns = spot.first_end_ns.or(is_new.then_some(pause.woken_ns));
            spot.woken_count += 1;
            *spot.time_by_waker.entry(waker).or_default() += pause.blocked().length_ns();
        }
    }
    spots
}

struct Study<'a> {
    schedule: &'a Schedule,
    signs: &'a [Signs<'a>],
    spots: IdVec<ThreadId, Spots>,
}

impl Study<'_> {
    fn has_started(&self, elder: ThreadId, thread: ThreadId) -> bool {
        let tracks = &self.schedule.tracks;
        let above = std::iter::successors(Some(thread), |&id| tracks[id].predecessor.or(tracks[id].creator));
        above.skip(1).take(MOST_ANCESTORS).any(|id| id == elder)
    }

    /// Threads that wait in the same code take turns, and neither serves the other.
    fn are_peers(&self, one: &Spot, other: &Spot) -> bool {
        let [one_facts, other_facts] = [one, other].map(|spot| &self.schedule.facts[spot.example]);
        let [one, other] = [one, other].map(|spot| &self.signs[spot.example]);
        let is_one_semaphore = one.is_on_futex
            && one.kind != "condition"
            && (one_facts.address, one_facts.object) == (other_facts.address, other_facts.object);
        one.site == other.site || is_one_semaphore
    }

    fn is_asking(&self, thread: ThreadId, spot: &Spot) -> bool {
        let Some((&partner, _)) = spot.time_by_waker.iter().max_by_key(|&(waker, ns)| (ns, waker)) else {
            return false;
        };
        let is_elder = self.has_started(thread, partner);
        // It reads what a program that it started has to say.
        if spot.is_on_stream && is_elder && spot.woken_count <= FEWEST_EXCHANGES * spot.time_by_waker.len() {
            return true;
        }
        let woken_by_it =
            self.spots[partner].values().filter_map(|other| Some((other.time_by_waker.get(&thread)?, other)));
        let Some((_, other)) = woken_by_it.max_by_key(|&(ns, other)| (ns, other.example)) else {
            return false;
        };
        if self.are_peers(spot, other) || !spot.is_on_stream && spot.woken_count < FEWEST_EXCHANGES {
            return false;
        }
        if !other.is_open {
            return self.signs[other.example].is_for_arrival;
        }
        let vote = |is_for: bool| if is_for { 1 } else { -1 };
        let first = spot.first_end_ns.zip(other.first_end_ns).map_or(0, |(own, others)| vote(others < own));
        // The ends of a recording cut into an exchange anywhere.
        let has_ended = self.schedule.tracks[thread].life.to_ns < self.schedule.tracks[partner].life.to_ns;
        let last = if first != 0 || has_ended { vote(other.last_end_ns > spot.last_end_ns) } else { 0 };
        let seniority = i32::from(is_elder) - i32::from(self.has_started(partner, thread));
        2 * (first + last) + seniority > 0
    }
}

pub(super) fn find(schedule: &mut Schedule, signs: &[Signs<'_>], names: &Names) {
    let threads = || names.threads.entries();
    let spots = threads().map(|(id, row)| spots_of(schedule, signs, id, row.start_ns.is_some())).collect();
    let study = Study { schedule, signs, spots };
    let asking_in = |(thread, _)| {
        let spots = study.spots[thread].iter();
        let asking = spots.filter(|(_, spot)| spot.is_open && study.is_asking(thread, spot));
        asking.map(|(site, _)| *site).collect::<Vec<Option<StackId>>>()
    };
    let asking: Vec<_> = threads().map(asking_in).collect();

    let Schedule { tracks, manners, .. } = schedule;
    for (track, sites) in tracks.iter_mut().zip(asking).filter(|(_, sites)| !sites.is_empty()) {
        for pause in &mut track.pauses {
            let manner = manners.get(pause.manner);
            let own = &signs[manner.facts as usize];
            // An event loop waits for its timers in the same place. Whether such a wait was for the reply shows by the next one.
            let may_be_reply =
                manner.need == Need::Open && manner.ending != Ending::Timer && own.lock.is_none();
            if may_be_reply && sites.contains(&own.site) {
                manners.set_need(pause, Need::Reply);
            }
        }
    }
}
