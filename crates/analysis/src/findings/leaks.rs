//! Memory that keeps growing, by the stack that took it.

use std::collections::BTreeMap;

use tracewell_base::FastMap;
use tracewell_model::tables::Counter;
use tracewell_model::{Id, ProcessId, StackId};

use super::finding::{Cost, Finding, FollowUp};
use super::growth::{self, Growth};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::Stretch;
use crate::views::View;
use crate::views::net_memory::{NET_HEAP, NET_VIRTUAL};
use crate::{PROCESS_ID, Result, Selection, human};

const MIN_BYTES: f64 = 2e6;
/// The stacks of a process that each took less than this are judged together.
const OWN_SERIES_BYTES: f64 = 1e6;
/// Less than this is too short to tell a leak from a start-up.
pub(super) const MIN_GROWING_NS: i64 = 700_000_000;
/// Where other stacks give back as much, bit by bit, a cache is replacing its entries.
const REPLACED_SHARES: std::ops::Range<f64> = 0.7..1.3;
const STEPS: usize = 100;
const MOST_NAMED: usize = 5;
const ALLOCATORS: &[&str] =
    &["malloc", "calloc", "realloc", "memalign", "aligned_alloc", "operator new", "Heap"];

/// The memory that one stack, or a process's small ones together, took and kept.
struct Kept {
    view: &'static View,
    /// Of the small ones, the largest.
    stack: Option<StackId>,
    growth: Growth,
}

fn life_of(scope: &Scope<'_>, process: ProcessId) -> Stretch {
    let row = &scope.analysis.trace.names.processes[process];
    Stretch { from_ns: row.start_ns.unwrap_or(0), to_ns: row.end_ns.unwrap_or(i64::MAX) }
        .within(scope.span.into())
}

/// Calls `visit` with each row's process, stack, step of that process's time, and bytes.
fn each_row(
    scope: &Scope<'_>,
    view: &View,
    mut visit: impl FnMut(ProcessId, Option<StackId>, usize, f64),
) -> Result<()> {
    let scan = view.scan(scope.analysis, &scope.selection.without_conditions(), &[])?;
    let fields = scan.relation.find_all(&[PROCESS_ID, "stack", "time_ns", "bytes"].map(String::from))?;
    scan.map_each(&fields, std::convert::identity, |batch| {
        for row in 0..batch.rows {
            let [process, stack, time_ns, bytes] = [0, 1, 2, 3].map(|column| batch.columns[column].int(row));
            let Some(process) = process.map(|id| ProcessId::new(id as usize)) else { continue };
            let life = life_of(scope, process);
            let place =
                time_ns.unwrap_or(0).saturating_sub(life.from_ns) as f64 / life.length_ns().max(1) as f64;
            let step = ((place * STEPS as f64) as usize).min(STEPS - 1);
            visit(process, stack.map(|id| StackId::new(id as usize)), step, bytes.unwrap_or(0) as f64);
        }
    })
}

/// What is known of a process beside its growths.
#[derive(Default)]
struct Background {
    /// How many rows it has in each step.
    activity: Vec<f64>,
    heap_peak_bytes: f64,
}

fn kept_in(
    scope: &Scope<'_>,
    view: &'static View,
    backgrounds: &mut FastMap<ProcessId, Background>,
) -> Result<Vec<(ProcessId, Kept)>> {
    /// What a stack took in all, and what it has left.
    type Totals = (f64, f64);
    let mut totals: FastMap<(ProcessId, Option<StackId>), Totals> = FastMap::default();
    each_row(scope, view, |process, stack, _, bytes| {
        let (taken, left) = totals.entry((process, stack)).or_default();
        *taken += bytes.max(0.0);
        *left += bytes;
    })?;
    let mut series: BTreeMap<(ProcessId, Option<Option<StackId>>), Vec<f64>> = BTreeMap::new();
    each_row(scope, view, |process, stack, step, bytes| {
        if life_of(scope, process).length_ns() >= MIN_GROWING_NS {
            let own = (totals[&(process, stack)].0 >= OWN_SERIES_BYTES).then_some(stack);
            series.entry((process, own)).or_insert_with(|| vec![0.0; STEPS + 1])[step + 1] += bytes;
            let activity = &mut backgrounds.entry(process).or_default().activity;
            activity.resize(STEPS, 0.0);
            activity[step] += 1.0;
        }
    })?;
    for (&(process, _), levels) in &mut series {
        (1..levels.len()).for_each(|step| levels[step] += levels[step - 1]);
        if view == &NET_HEAP {
            backgrounds.entry(process).or_default().heap_peak_bytes +=
                levels.iter().copied().fold(0.0, f64::max);
        }
    }
    let kept = series.iter().filter_map(|(&(process, own), levels)| {
        let step_ns = life_of(scope, process).length_ns() / STEPS as i64;
        let growth = growth::find(levels)
            .filter(|growth| (growth.to - growth.from) as i64 * step_ns >= MIN_GROWING_NS * 9 / 10)?;
        let siblings = series.range((process, None)..).take_while(|((owner, _), _)| *owner == process);
        let given_back: f64 = siblings.map(|(_, levels)| growth.steady_fall(levels)).sum();
        (!REPLACED_SHARES.contains(&(given_back / growth.bytes))).then_some(())?;
        let stack = own.unwrap_or_else(|| {
            let small = totals
                .iter()
                .filter(|((owner, _), (taken, _))| *owner == process && *taken < OWN_SERIES_BYTES);
            small
                .map(|(&(_, stack), &(_, left))| (stack, left))
                .collect::<Tally<_>>()
                .largest()
                .and_then(|(stack, _)| stack)
        });
        Some((process, Kept { view, stack, growth }))
    });
    Ok(kept.collect())
}

/// A process that was running already may have freed as much of what it had before. Its pages and its resident memory
/// show that, as a cache that replaces its entries keeps new blocks all the time and does not grow.
fn is_refuted(scope: &Scope<'_>, process: ProcessId, kept_bytes: f64) -> Result<bool> {
    let analysis = scope.analysis;
    let pid = analysis.trace.names.processes[process].pid;
    let own = Selection { processes: pid.iter().map(u32::to_string).collect(), ..scope.selection.clone() };
    let pages =
        NET_VIRTUAL.scan(analysis, &own, &[])?.sum_up(&[PROCESS_ID], &["bytes", "unmatched_bytes"])?;
    let pages_bytes = pages
        .first()
        .map(|row| row.number("bytes").unwrap_or(0.0) - row.number("unmatched_bytes").unwrap_or(0.0));
    let mut first = None;
    let mut last = None;
    analysis.trace.for_each(|reading: Counter| {
        if reading.process == Some(process)
            && reading.time_ns <= scope.span.to_ns
            && analysis.trace.names.text(reading.name) == "working_set_bytes"
        {
            if first.is_none() || reading.time_ns <= scope.span.from_ns {
                first = Some(reading.value);
            }
            last = Some(reading.value);
        }
    })?;
    let resident_bytes = first.zip(last).map(|(first, last)| last - first);
    Ok(pages_bytes
        .into_iter()
        .chain(resident_bytes)
        .reduce(f64::max)
        .is_some_and(|grown| grown < kept_bytes / 4.0))
}

/// Whether it grew under a load that came and went, and stopped only because the process had nothing more to do.
fn ends_with_load(
    scope: &Scope<'_>,
    process: ProcessId,
    growth: &Growth,
    rows_by_step: &[f64],
) -> Result<bool> {
    let (life, samples) = (life_of(scope, process), scope.analysis.samples()?);
    let time_of = |step: usize| life.from_ns + (life.length_ns() as f64 * step as f64 / STEPS as f64) as i64;
    let rate = |from: usize, to: usize| {
        let threads =
            scope.analysis.trace.names.threads.entries().filter(|(_, row)| row.process == Some(process));
        let time = Stretch { from_ns: time_of(from), to_ns: time_of(to) };
        let sampled: usize = threads.map(|(thread, _)| samples.of(thread, time).len()).sum();
        (sampled as f64 + rows_by_step[from..to].iter().sum::<f64>()) / (to - from).max(1) as f64
    };
    // The last of the growth lies after its end, and the last of the time is the shutdown.
    let quiet_from = growth.to + (growth.to - growth.from).div_ceil(10);
    let began_later = growth.from > (growth.to - growth.from) / 10 + 2
        || scope.analysis.trace.names.processes[process].start_ns.is_none();
    Ok(began_later
        && quiet_from < STEPS - 3
        && rate(quiet_from, STEPS - 3) < rate(growth.from, growth.to) / 200.0)
}

fn tell(scope: &Scope<'_>, process: ProcessId, all: &[&Kept], goes_on: bool) -> Option<Finding> {
    let analysis = scope.analysis;
    let largest = all.iter().max_by(|a, b| a.growth.bytes.total_cmp(&b.growth.bytes))?;
    let by_function: Tally<&str> = all
        .iter()
        .map(|kept| {
            (analysis.place_of_allocation(kept.stack).name().unwrap_or("an unknown place"), kept.growth.bytes)
        })
        .collect();
    let bytes = Some(by_function.total()).filter(|&bytes| bytes >= MIN_BYTES)?;
    let (place, life) = (analysis.place_of_allocation(largest.stack), life_of(scope, process));
    let [from, to] = [largest.growth.from, largest.growth.to].map(|step| {
        human::duration(life.from_ns as f64 + life.length_ns() as f64 * step as f64 / STEPS as f64)
    });
    let others =
        by_function.ranked().into_iter().filter(|(name, _)| Some(*name) != place.name()).take(MOST_NAMED);
    let others: Vec<String> =
        others.map(|(name, bytes)| format!("{} in {name}", human::bytes(bytes))).collect();
    let row = &analysis.trace.names.processes[process];
    let sentences = [
        Some(format!(
            "{} was taken{}, mostly from {from} to {to}.",
            human::bytes(largest.growth.bytes),
            place.in_full()
        )),
        (!others.is_empty()).then(|| format!("So was {}.", others.join(", "))),
        Some(
            if goes_on {
                "It did not level off while there was work."
            } else {
                "Then it levelled off, as a cache does."
            }
            .into(),
        ),
        row.start_ns.is_none().then(|| "What it freed of its earlier memory is not subtracted.".into()),
    ];
    let is_of_threads = place.call.is_some_and(|call| call.bare().contains("pthread_create"));
    let (how, cost, next_step) = match goes_on {
        true if is_of_threads => (
            "in the stacks of threads",
            Cost::Unbounded,
            "Join or detach those threads. Until then each keeps its stack, mostly as untouched address space.",
        ),
        true => (
            "which may be a leak",
            Cost::Unbounded,
            "Free those blocks when their work is done, or put a bound on what holds them.",
        ),
        false => {
            ("and then no more", Cost::None, "If that is more than it should keep, give it a smaller limit.")
        }
    };
    let finding = Finding {
        title: format!(
            "{} kept {} more memory{}, {how}",
            analysis.describe_process(Some(process)),
            human::bytes(bytes),
            place.within()
        ),
        evidence: sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
        next_step: next_step.into(),
        ..Finding::new("leak", cost, FollowUp::CallTree { view: largest.view, pid: row.pid })
    };
    Some(finding.note_unless(goes_on))
}

pub(super) fn growing(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let mut backgrounds = FastMap::default();
    let mut by_process: BTreeMap<ProcessId, Vec<Kept>> = BTreeMap::new();
    for view in [&NET_HEAP, &NET_VIRTUAL] {
        kept_in(scope, view, &mut backgrounds)?
            .into_iter()
            .for_each(|(process, kept)| by_process.entry(process).or_default().push(kept));
    }
    let mut findings = Vec::new();
    for (process, mut all) in by_process {
        let background = &backgrounds[&process];
        // A heap's growth shows in its pages too, and its own stacks say more. So its pages count only well beyond that.
        let is_heaps_pages = |kept: &Kept| {
            let calls = kept.stack.map(|stack| scope.analysis.calls(stack)).unwrap_or_default();
            let is_allocator = |name: &str| ALLOCATORS.iter().any(|part| name.contains(part));
            kept.view == &NET_VIRTUAL
                && (calls.is_empty()
                    || calls.iter().filter_map(|call| call.name.function()).any(is_allocator))
        };
        let pages_bytes: f64 =
            all.iter().filter(|kept| is_heaps_pages(kept)).map(|kept| kept.growth.bytes).sum();
        let has_more_pages = pages_bytes >= 2.0 * MIN_BYTES + 2.0 * background.heap_peak_bytes;
        all.retain(|kept| if has_more_pages { kept.view == &NET_VIRTUAL } else { !is_heaps_pages(kept) });

        let (mut leaking, mut level) = (Vec::new(), Vec::new());
        for kept in &all {
            let goes_on =
                kept.growth.goes_on || ends_with_load(scope, process, &kept.growth, &background.activity)?;
            if goes_on { &mut leaking } else { &mut level }.push(kept);
        }
        let leaked_bytes: f64 = leaking.iter().map(|kept| kept.growth.bytes).sum();
        if scope.analysis.trace.names.processes[process].start_ns.is_none()
            && is_refuted(scope, process, leaked_bytes)?
        {
            continue;
        }
        findings.extend(
            tell(scope, process, &leaking, true)
                .or_else(|| tell(scope, process, &level, false))
                .map(|finding| (leaked_bytes, finding)),
        );
    }
    findings.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(findings.into_iter().take(MOST_NAMED).map(|(_, finding)| finding).collect())
}
