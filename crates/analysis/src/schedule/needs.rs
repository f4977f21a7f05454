//! Gives each wait the need that its own signs and those of other waits in the same place show.

use tracewell_base::FastSet;
use tracewell_model::{Id, StackId, ThreadId};

use super::signs::Signs;
use super::tracks::{Ending, Manner, Need, Pause, Schedule};

/// A thread that waits again within this did nothing meanwhile.
const IN_VAIN_NS: i64 = 100_000;

/// A thread that never answers, as a collector of logs does not, always has a request unanswered: also where it waits
/// for the next one.
fn answers_requests(pauses: &[Pause], is_serving_at_arrival: impl Fn(&Pause) -> Option<bool>) -> bool {
    let votes = pauses.iter().filter_map(is_serving_at_arrival);
    votes.map(|is_serving| if is_serving { -1 } else { 1 }).sum::<i64>() >= 0
}

pub(super) fn decide(schedule: &mut Schedule, signs: &[Signs<'_>]) {
    // Where work ever arrived, a wait that ended otherwise was for work too.
    let homes: FastSet<StackId> =
        signs.iter().filter(|own| own.is_for_arrival).filter_map(|own| own.site).collect();
    let Schedule { tracks, facts, manners, .. } = schedule;
    let manner_of = |(position, own): (usize, &Signs<'_>)| {
        let is_at_home = own.site.is_some_and(|site| homes.contains(&site));
        let need = match own.need {
            _ if own.lock.is_some() => Need::Open,
            Need::Open if is_at_home => Need::Work,
            need => need,
        };
        let plain = Manner {
            facts: position as u32,
            need,
            ending: own.ending,
            is_mid_request: false,
            queue: 0,
            is_for_arrival: own.is_for_arrival,
        };
        let is_mid_request = facts[position].is_serving && !is_at_home && need != Need::Work;
        [plain, Manner { is_mid_request, ..plain }].map(|manner| manners.id_of(manner))
    };
    let by_facts: Vec<_> = signs.iter().enumerate().map(manner_of).collect();
    for track in tracks.iter_mut() {
        let is_serving_at_arrival = |pause: &Pause| {
            let position = pause.manner.0 as usize;
            signs[position].is_for_arrival.then(|| facts[position].is_serving)
        };
        let answers = answers_requests(&track.pauses, is_serving_at_arrival);
        for pause in &mut track.pauses {
            pause.manner = by_facts[pause.manner.0 as usize][usize::from(answers)];
        }
    }
}

/// What no evidence has shown to hold a thread up does not.
pub(super) fn settle(schedule: &mut Schedule, signs: &[Signs<'_>]) {
    let Schedule { tracks, manners, .. } = schedule;
    for thread in (0..tracks.len()).map(ThreadId::new) {
        let mut pauses = std::mem::take(&mut tracks[thread].pauses);
        // A thread that was itself waiting for this one was not what this one waited for.
        let was_waiting_for_it = |other: Option<ThreadId>, time_ns: i64| {
            let others = other.map_or(&[][..], |other| &tracks[other].pauses);
            let pause = others.get(others.partition_point(|pause| pause.to_ns <= time_ns));
            pause.is_some_and(|pause| pause.from_ns <= time_ns && pause.waker == Some(thread))
        };
        let site_of = |manner: Manner| signs[manner.facts as usize].site;
        let open =
            pauses.iter().map(|pause| manners.get(pause.manner)).filter(|manner| manner.need == Need::Open);
        let ever_woken: FastSet<_> =
            open.filter(|manner| manner.ending == Ending::Woken).map(site_of).collect();
        // From the last one back, so that a wait which timed out and was taken up again learns who ended it.
        let mut later: Option<(Manner, Option<ThreadId>)> = None;
        let mut later_from_ns = i64::MAX;
        for pause in pauses.iter_mut().rev() {
            let mut manner = manners.get(pause.manner);
            if matches!(manner.need, Need::Cpu | Need::Lock(_)) {
                later_from_ns -= pause.to_ns - pause.from_ns;
                continue;
            }
            let is_timed_out = manner.ending == Ending::Timer;
            let goes_on = later.filter(|&(later, waker)| {
                is_timed_out
                    && site_of(later) == site_of(manner)
                    && !was_waiting_for_it(waker, pause.blocked().middle_ns())
            });
            match goes_on {
                Some((later, waker))
                    if matches!(later.need, Need::Reply | Need::End)
                        && [Need::Open, later.need].contains(&manner.need) =>
                {
                    pause.waker = waker;
                    manners.set_need(pause, later.need);
                }
                _ if manner.need != Need::Open => {}
                _ if is_timed_out && !ever_woken.contains(&site_of(manner)) => {
                    manners.set_need(pause, Need::Sleep)
                }
                _ => manners.set_need(pause, if manner.is_mid_request { Need::Reply } else { Need::Work }),
            }
            manner = manners.get(pause.manner);
            // Woken for nothing, it went straight back to the same condition.
            if let Some((again, waker @ Some(_))) = later.filter(|_| later_from_ns - pause.to_ns < IN_VAIN_NS)
                && (manner.need, again.need) == (Need::Work, Need::Work)
                && site_of(again) == site_of(manner)
                && signs[manner.facts as usize].kind == "condition"
            {
                pause.waker = waker;
            }
            later_from_ns = pause.from_ns;
            later = Some((
                manner,
                pause.waker.filter(|_| matches!(manner.ending, Ending::Woken | Ending::Timer)),
            ));
        }
        tracks[thread].pauses = pauses;
    }
}
