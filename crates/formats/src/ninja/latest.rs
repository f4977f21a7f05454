//! Finds the latest build in a log that marks none.
//!
//! Steps are logged as they end, so a time that goes back begins a build. File times find the builds that this misses,
//! and the latest one in a log that ninja has rewritten in no order.

use std::collections::{BTreeMap, BTreeSet};

use tracewell_base::{FastMap, FastSet};

use super::step::Step;

/// File times come from a clock that may be this far behind.
const CLOCK_SLACK_MS: i64 = 20;
/// A build's first steps start within this of each other.
const TOGETHER_MS: i64 = 50;
/// Builds that began closer together than this cannot be told apart by file times.
const SHORTEST_BUILD_MS: i64 = 100;
/// Each look reads every step.
const MOST_CLOSE_LOOKS: usize = 64;

/// Where a step's file time mostly lies.
#[derive(Clone, Copy, PartialEq)]
enum Dating {
    /// It is the output's, and is older if the step left that as it was.
    NearEnd,
    /// From version 6 on. It is later for a step that ninja checks for having changed its output.
    AtStart,
}

/// What some steps say of when their build began, on the clock of file times.
#[derive(Clone, Copy)]
struct Beginning {
    earliest_ms: Option<i64>,
    latest_ms: Option<i64>,
    first_start_ms: i64,
}

impl Beginning {
    fn of(step: &Step) -> Self {
        Self {
            earliest_ms: step.modified_ms.map(|at_ms| at_ms - step.end_ms),
            latest_ms: step.modified_ms.map(|at_ms| at_ms - step.start_ms),
            first_start_ms: step.start_ms,
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            earliest_ms: self.earliest_ms.max(other.earliest_ms),
            latest_ms: self.latest_ms.into_iter().chain(other.latest_ms).min(),
            first_start_ms: self.first_start_ms.min(other.first_start_ms),
        }
    }

    /// That of the first step, of the first two, and so on.
    fn of_each_prefix<'a>(steps: impl Iterator<Item = &'a &'a Step>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for own in steps.map(|step| Self::of(step)) {
            all.push(all.last().map_or(own, |so_far| so_far.with(own)));
        }
        all
    }

    /// Whether these steps' build began once `earlier` had ended, with `last`.
    fn follows(self, earlier: Self, last: &Step, dating: Dating) -> bool {
        let between = |from_ms: Option<i64>, to_ms: Option<i64>| Some(to_ms? - from_ms?);
        let apart_ms = match dating {
            Dating::NearEnd => between(earlier.earliest_ms, self.earliest_ms),
            Dating::AtStart => {
                let began_ms = Self::of(last).latest_ms;
                let are_dated_at_ends =
                    between(began_ms, self.earliest_ms).is_some_and(|ms| ms.abs() <= CLOCK_SLACK_MS);
                between(began_ms, self.latest_ms).filter(|_| !are_dated_at_ends)
            }
        };
        self.first_start_ms <= earlier.first_start_ms + TOGETHER_MS
            && apart_ms.is_some_and(|ms| ms >= last.end_ms.max(SHORTEST_BUILD_MS) - CLOCK_SLACK_MS)
    }
}

/// The places among `steps` at which file times say that a build began, the last first.
fn beginnings<'a>(steps: &'a [&Step], dating: Dating) -> impl Iterator<Item = usize> + 'a {
    let from_start = Beginning::of_each_prefix(steps.iter());
    let from_end = Beginning::of_each_prefix(steps.iter().rev());
    (1..steps.len()).rev().filter(move |&first| {
        from_end[steps.len() - 1 - first].follows(from_start[first - 1], steps[first - 1], dating)
    })
}

/// Whether `earlier` are steps of `later`'s build, whose file times are old because they changed no output.
fn are_misdated(earlier: &[&Step], later: &[&Step]) -> bool {
    // After its first steps, a build starts one only when another ends.
    let mut early_starts: Vec<i64> =
        later.iter().map(|step| step.start_ms).filter(|&start_ms| start_ms < later[0].end_ms).collect();
    early_starts.sort_unstable();
    let is_awaited = |pair: &[i64]| {
        let ended = &earlier[..earlier.partition_point(|step| step.end_ms <= pair[1])];
        pair[1] - pair[0] > TOGETHER_MS
            && ended.last().is_some_and(|step| pair[1] - step.end_ms <= CLOCK_SLACK_MS)
    };
    // Compilers and linkers always write, and hardly a build that has them runs without.
    let are_custom = |steps: &[&Step]| steps.iter().all(|step| step.is_custom());
    early_starts.windows(2).any(is_awaited) || are_custom(earlier) && !are_custom(later)
}

/// The position after the last step that cannot be in one build with those after it: it cleans, or its output is made again.
fn after_other_builds(steps: &[&Step]) -> usize {
    let mut ends = FastMap::default();
    let is_repeated = |step: &&Step| {
        ends.insert(step.output.clone(), step.end_ms).is_some_and(|end_ms| end_ms != step.end_ms)
    };
    let cleaning =
        steps.iter().rposition(|step| step.output == "clean").filter(|position| position + 1 < steps.len());
    steps.iter().rposition(is_repeated).max(cleaning).map_or(0, |position| position + 1)
}

/// The steps at the end whose times never go back.
fn last_in_order<'a, 'b>(steps: &'b [&'a Step]) -> &'b [&'a Step] {
    steps.chunk_by(|a, b| a.end_ms <= b.end_ms).next_back().unwrap_or_default()
}

/// Adds the custom steps that `build` must have waited for, since nothing else ended when one of its steps began.
fn add_awaited<'a>(build: &mut Vec<&'a Step>, others: Vec<&'a Step>) {
    let mut by_end: BTreeMap<i64, Vec<&Step>> = BTreeMap::new();
    for step in others.into_iter().filter(|step| step.is_custom()) {
        by_end.entry(step.end_ms).or_default().push(step);
    }
    let mut ends: BTreeSet<i64> = build.iter().map(|step| step.end_ms).collect();
    let mut starts: Vec<i64> = build.iter().map(|step| step.start_ms).collect();
    while let Some(start_ms) = starts.pop() {
        let just_before = start_ms - CLOCK_SLACK_MS..=start_ms;
        if start_ms > TOGETHER_MS
            && ends.range(just_before.clone()).next().is_none()
            && let Some((&end_ms, awaited)) = by_end.range(just_before).next_back()
        {
            ends.insert(end_ms);
            starts.extend(awaited.iter().map(|step| step.start_ms));
            build.extend(awaited);
        }
    }
}

/// The latest build, if ninja has since rewritten the log with one line for each output. CMake has it do that.
fn of_rewritten_log<'a>(steps: &[&'a Step], dating: Dating) -> Option<Vec<&'a Step>> {
    if steps.iter().map(|step| &step.output).collect::<FastSet<_>>().len() < steps.len() {
        return None;
    }
    let began_ms = steps.iter().filter_map(|step| Beginning::of(step).earliest_ms).max()?;
    let is_recent = |step: &&Step| {
        // A compiler or a linker does not write as it starts.
        let writes_late =
            dating == Dating::NearEnd && !step.is_custom() && step.end_ms - step.start_ms > SHORTEST_BUILD_MS;
        Beginning::of(step).latest_ms
            >= Some(began_ms + if writes_late { CLOCK_SLACK_MS } else { -CLOCK_SLACK_MS })
    };
    let since_first = &steps[steps.iter().position(is_recent)?..];
    let earlier_count = since_first.len().saturating_sub(last_in_order(steps).len());
    let may_be_own = |step: &&Step| is_recent(step) || step.is_custom() || step.modified_ms.is_none();
    // The last step of a build that had just ended passes for recent too.
    let is_one_build =
        earlier_count == 0 || beginnings(since_first, dating).any(|first| first == earlier_count);
    if is_one_build && since_first.iter().all(may_be_own) {
        return None;
    }
    let (mut build, others) = steps.iter().copied().partition(is_recent);
    add_awaited(&mut build, others);
    Some(build)
}

/// Ninja makes its own input anew in a run of its own, before the build.
fn without_regeneration(steps: &[Step]) -> Vec<&Step> {
    let is_manifest = |step: &&Step| step.output.trim_end_matches(".stamp") == "build.ninja";
    let commands: FastSet<&str> = steps.iter().filter(is_manifest).map(|step| &*step.command).collect();
    let others: Vec<&Step> = steps.iter().filter(|step| !commands.contains(&*step.command)).collect();
    if others.is_empty() { steps.iter().collect() } else { others }
}

pub fn build(steps: &[Step], version: u32) -> Vec<&Step> {
    let dating = if version >= 6 { Dating::AtStart } else { Dating::NearEnd };
    let steps = without_regeneration(steps);
    if let Some(build) = of_rewritten_log(&steps, dating) {
        return build;
    }
    let in_order = last_in_order(&steps);
    let not_before = after_other_builds(in_order);
    let is_real = |&first: &usize| {
        dating == Dating::AtStart || !are_misdated(&in_order[not_before..first], &in_order[first..])
    };
    let places = beginnings(in_order, dating).take_while(|&first| first > not_before);
    in_order[places.take(MOST_CLOSE_LOOKS).find(is_real).unwrap_or(not_before)..].into()
}
