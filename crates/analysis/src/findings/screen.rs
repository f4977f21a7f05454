//! What a person sees go wrong: a frozen window, frames that stutter or are dropped, and a GPU with too much to do.

use std::collections::BTreeMap;

use tracewell_model::ThreadId;

use super::finding::{Cost, Finding, FollowUp, Listing};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::{Cover, Need, Part, Pause, State, Stretch};
use crate::views::desktop::{self, Delay, UI_DELAYS};
use crate::views::gpu::{self, GPU};
use crate::views::presents::{self, FRAMES, Fate, Frame};
use crate::{Result, human};

/// A shorter freeze is only a note.
const FROZEN_NS: i64 = 1_000_000_000;
/// A swap chain is judged if it has this many frames, and this share of them keep near their usual time.
const FEWEST_FRAMES: usize = 30;
const STEADY_SHARE: f64 = 0.8;
const NEAR: f64 = 1.5;
/// A frame stutters if it takes this many times the usual, and this much longer.
const STUTTER: f64 = 2.5;
const LEAST_DELAY_NS: i64 = 25_000_000;
const DROPPED_SHARE: f64 = 0.1;
const SATURATED_SHARE: f64 = 0.85;

pub(super) fn frozen_window(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let delays = desktop::delays(scope.analysis)?;
    let time_of = |delay: &Delay| Stretch::lasting(delay.time_ns, delay.duration_ns);
    let noticed = || {
        let is_chosen = |delay: &&Delay| delay.thread.is_some_and(|thread| scope.has(thread));
        delays
            .iter()
            .filter(is_chosen)
            .filter(|delay| delay.is_noticeable && scope.selected_ns(time_of(delay)) > 0.0)
    };
    let longest = noticed().max_by_key(|delay| delay.duration_ns);
    let Some((delay, thread)) = longest.and_then(|delay| Some((delay, delay.thread?))) else {
        return Ok(Vec::new());
    };
    let mut frozen = Cover::default();
    for own in noticed().filter(|other| other.thread == delay.thread) {
        frozen.add(time_of(own).within(scope.span.into()));
    }
    let time = time_of(delay);
    let mut evidence = scope.doing(thread, time)?;
    if delay.time_ns <= scope.analysis.trace.manifest.start_ns {
        evidence += " It began before the trace, and only the part within that is counted.";
    }
    if frozen.length_ns() > delay.duration_ns as f64 {
        evidence += &format!(" In all, it did not answer for {}.", human::duration(frozen.length_ns()));
    }
    let follow_up = scope.chain_or(Some(thread), time, FollowUp::Table(Listing::of(&UI_DELAYS)));
    let finding = Finding {
        title: format!(
            "A window of {} {} for {}",
            scope.analysis.describe_thread(thread),
            if delay.is_of_input { "left input waiting" } else { "was frozen" },
            human::duration(delay.duration_ns as f64)
        ),
        evidence,
        next_step: "Move that work or that wait off the window's thread.".into(),
        ..Finding::new("frozen_window", Cost::Time { ns: frozen.length_ns() }, follow_up)
    };
    Ok(vec![finding.note_unless(delay.duration_ns >= FROZEN_NS)])
}

/// For a part in which the thread slept or waited for something to do, its pause.
fn rest_in<'a>(scope: &Scope<'_>, part: &Part<'a>) -> Option<&'a Pause> {
    match part.state {
        State::Blocked(pause) if matches!(scope.schedule.need(pause), Need::Work | Need::Sleep) => {
            Some(pause)
        }
        _ => None,
    }
}

fn was_busy(scope: &Scope<'_>, thread: ThreadId, time: Stretch) -> bool {
    let is_busy = |part: &Part<'_>| {
        matches!(part.state, State::Running | State::Ready(_) | State::Blocked(_))
            && rest_in(scope, part).is_none()
    };
    let busy = scope.schedule.parts(thread, time).filter(is_busy);
    busy.map(|part| part.time.length_ns()).sum::<i64>() > time.length_ns() / 2
}

/// Many programs draw only when something has changed, so a long frame may be a rest. It is none if another of the
/// program's threads was at work on what this one waited for.
fn was_resting(scope: &Scope<'_>, thread: ThreadId, time: Stretch) -> bool {
    let is_rest = |part: &Part<'_>| {
        rest_in(scope, part).is_some_and(|pause| {
            let colleague = pause.waker.filter(|&waker| scope.process_of(waker) == scope.process_of(thread));
            !colleague.is_some_and(|colleague| was_busy(scope, colleague, part.time))
        })
    };
    let rests = scope.schedule.parts(thread, time).filter(is_rest);
    rests.map(|part| part.time.length_ns()).sum::<i64>() > time.length_ns() / 2
}

fn stutter(scope: &Scope<'_>, frames: &[&Frame], usual_ns: i64) -> Result<Option<Finding>> {
    let time_of = |frame: &Frame| Stretch::lasting(frame.time_ns, frame.duration_ns.unwrap_or(0));
    let is_late = |frame: &&Frame| {
        let time = time_of(frame);
        time.length_ns() as f64 >= STUTTER * usual_ns as f64
            && time.length_ns() >= usual_ns + LEAST_DELAY_NS
            && frame.thread.is_some_and(|thread| !was_resting(scope, thread, time))
    };
    let late: Vec<&Frame> = frames.iter().copied().filter(is_late).collect();
    let worst = late.iter().max_by_key(|frame| frame.duration_ns);
    let Some((time, thread)) = worst.and_then(|frame| Some((time_of(frame), frame.thread?))) else {
        return Ok(None);
    };
    let lost_ns = late.iter().map(|frame| (time_of(frame).length_ns() - usual_ns) as f64).sum();
    let finding = Finding {
        title: format!(
            "{} stuttered in {}, for up to {} where {} is usual",
            scope.analysis.describe_process(scope.process_of(thread)),
            human::counted(late.len() as f64, "frame"),
            human::duration(time.length_ns() as f64),
            human::duration(usual_ns as f64)
        ),
        evidence: format!("In the longest: {}", scope.doing(thread, time)?),
        next_step: "Spread that work over several frames, or move it off the thread that presents.".into(),
        ..Finding::new(
            "stutter",
            Cost::Time { ns: lost_ns },
            scope.chain_or(Some(thread), time, FollowUp::Table(Listing::of(&FRAMES))),
        )
    };
    Ok(Some(finding.note_unless(scope.has_waits())))
}

/// A program that does not wait for the screen means to draw more than is shown.
fn dropped(scope: &Scope<'_>, frames: &[&Frame], usual_ns: i64) -> Option<Finding> {
    let is_lost =
        |frame: &&&Frame| frame.fate == Fate::Replaced && frame.sync_interval.is_some_and(|wait| wait > 0);
    let count = frames.iter().filter(is_lost).count() as f64;
    let process = scope.analysis.describe_process(frames.first()?.chain.0);
    (count >= DROPPED_SHARE * frames.len() as f64).then(|| Finding {
        title: format!(
            "{:.0}% of the frames of {process} were never shown",
            100.0 * count / frames.len() as f64
        ),
        evidence: format!(
            "The compositor discarded {} that were to wait for the screen.",
            human::counted(count, "frame")
        ),
        next_step:
            "See with `tracewell report gpu` whether the GPU was busy, and whether dwm.exe was held up."
                .into(),
        ..Finding::new(
            "dropped_frames",
            Cost::Time { ns: count * usual_ns as f64 },
            FollowUp::Table(Listing::of(&FRAMES)),
        )
    })
}

pub(super) fn uneven_frames(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let all = presents::frames(scope.analysis)?;
    let mut chains: BTreeMap<_, Vec<&Frame>> = BTreeMap::new();
    for frame in all.iter().filter(|frame| frame.thread.is_some_and(|thread| scope.has(thread))) {
        if frame
            .duration_ns
            .is_some_and(|length_ns| scope.span.holds(Stretch::lasting(frame.time_ns, length_ns).into()))
        {
            chains.entry(frame.chain).or_default().push(frame);
        }
    }
    let mut findings = Vec::new();
    for frames in chains.values().filter(|frames| frames.len() >= FEWEST_FRAMES) {
        let mut lengths: Vec<i64> = frames.iter().filter_map(|frame| frame.duration_ns).collect();
        lengths.sort_unstable();
        let usual_ns = lengths[lengths.len() / 2];
        let steady = lengths.partition_point(|&length_ns| length_ns as f64 <= NEAR * usual_ns as f64);
        if steady as f64 >= STEADY_SHARE * lengths.len() as f64 {
            findings.extend(stutter(scope, frames, usual_ns)?);
        }
        findings.extend(dropped(scope, frames, usual_ns));
    }
    Ok(findings)
}

pub(super) fn busy_gpu(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let work = gpu::work(scope.analysis)?;
    let mut engines: Vec<(Cover, Tally<_>)> = work.engines.iter().map(|_| Default::default()).collect();
    for run in &work.runs {
        let time = Stretch::lasting(run.time_ns, run.duration_ns).within(scope.span.into());
        let (busy, users) = &mut engines[run.engine];
        busy.add(time);
        users.add(run.thread.and_then(|thread| scope.process_of(thread)), time.length_ns() as f64);
    }
    let busiest =
        engines.iter().zip(&work.engines).max_by(|a, b| a.0.0.length_ns().total_cmp(&b.0.0.length_ns()));
    let Some(((busy, users), (adapter, engine))) = busiest else { return Ok(Vec::new()) };
    let busy_ns = busy.length_ns();
    let largest = users.largest().filter(|_| busy_ns >= SATURATED_SHARE * scope.span_ns());
    let Some((process, used_ns)) = largest else { return Ok(Vec::new()) };
    Ok(vec![Finding {
        title: format!("The engine {engine} of GPU {adapter} was busy {}", scope.share_in_words(busy_ns)),
        evidence: format!(
            "{:.0}% of its work was for {}.",
            100.0 * used_ns / users.total(),
            scope.analysis.describe_process(process)
        ),
        next_step: "A faster CPU will not help. Give the GPU less to do, or limit the frame rate.".into(),
        ..scope.finding("gpu_bound", busy_ns, FollowUp::Table(Listing::of(&GPU)))
    }])
}
