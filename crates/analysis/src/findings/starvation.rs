//! Threads that could have run and had no CPU: since others had them all, or since their cgroup had used up its limit.

use tracewell_base::FastMap;
use tracewell_model::tables::{Counter, Slice};
use tracewell_model::{ProcessId, Row, ThreadId};

use super::causes::{Cause, Causes, Code, Sorted, Sorter, cost_of};
use super::finding::{Finding, FollowUp, Listing};
use super::ledger::Ledger;
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::Stretch;
use crate::views::counters::COUNTERS;
use crate::views::cpu::THREAD_TIME;
use crate::{Result, human};

/// A recorder reads the counters at least this often, and writes a row only for a change.
const READING_NS: i64 = 1_000_000_000;
/// Throttling for this share of the time spent waiting for a CPU stands for all of it.
const EXPLAINING_SHARE: f64 = 0.75;

/// Whose fault the waiting for a CPU was.
#[derive(Default)]
pub(super) struct Crowding<'a> {
    /// The code that the starved threads run themselves. Making it cheaper saves the waiting too.
    pub own: Tally<Code<'a>>,
    pub findings: Vec<Finding>,
}

struct Throttled {
    process: ProcessId,
    stopped_ns: f64,
    limit_percent: f64,
}

/// The process whose cgroup stood still for longest.
fn most_throttled(scope: &Scope<'_>) -> Result<Option<Throttled>> {
    let names = &scope.analysis.trace.names;
    let mut readings: FastMap<ProcessId, Vec<(i64, f64)>> = FastMap::default();
    let mut limits = FastMap::default();
    scope.analysis.trace.for_each(|row: Counter| {
        match (row.process.filter(|&id| scope.has_process(id)), names.text(row.name)) {
            (Some(process), Counter::CPU_THROTTLED) => {
                readings.entry(process).or_default().push((row.time_ns, row.value))
            }
            (Some(process), Counter::CPU_LIMIT) => _ = limits.insert(process, row.value),
            _ => {}
        }
    })?;
    let stopped_ns = |process: ProcessId, readings: &[(i64, f64)]| {
        let row = &names.processes[process];
        let mut until_ns = row.end_ns.unwrap_or(scope.span.to_ns);
        let mut total_ns = 0.0;
        // A reading tells of the time before it.
        for (position, &(time_ns, percent)) in readings.iter().enumerate().rev() {
            let before_ns =
                position.checked_sub(1).map_or(row.start_ns.unwrap_or(0), |before| readings[before].0);
            let from_ns = before_ns.max(time_ns.saturating_sub(READING_NS));
            total_ns +=
                percent / 100.0 * scope.span.overlap_ns(from_ns, until_ns.saturating_sub(from_ns)) as f64;
            until_ns = from_ns;
        }
        total_ns
    };
    let stopped: Tally<ProcessId> =
        readings.iter().map(|(&process, readings)| (process, stopped_ns(process, readings))).collect();
    let is_near_most =
        |&(_, ns): &(ProcessId, f64)| stopped.largest().is_some_and(|(_, most_ns)| ns >= most_ns / 2.0);
    let busiest = stopped
        .ranked()
        .into_iter()
        .take_while(is_near_most)
        .max_by_key(|&(process, _)| names.processes[process].cpu_ns);
    Ok(busiest.map(|(process, stopped_ns)| Throttled {
        process,
        stopped_ns,
        limit_percent: limits.get(&process).copied().unwrap_or(0.0),
    }))
}

fn throttling<'a>(scope: &Scope<'a>, causes: &Causes<'a>, throttled: &Throttled, cost_ns: f64) -> Finding {
    let work = causes.iter().filter_map(|(cause, charges)| match cause {
        Cause::Work(code) => {
            let own = charges
                .iter()
                .filter(|sorted| scope.process_of(sorted.charge.thread) == Some(throttled.process));
            Some((*code, own.map(|sorted| sorted.charge.cost_ns).sum()))
        }
        _ => None,
    });
    let dearest = work.collect::<Tally<Code<'a>>>().largest().filter(|&(_, ns)| ns > 0.0);
    let pid = scope.analysis.trace.names.processes[throttled.process].pid;
    Finding {
        title: format!("{} was throttled for {} by its cgroup's CPU limit", scope.analysis.describe_process(Some(throttled.process)), human::duration(cost_ns)),
        evidence: format!(
            "The limit is {} of a CPU, and all its threads are stopped whenever that is used up.{}",
            format_args!("{}%", human::count(throttled.limit_percent)),
            dearest.map_or(String::new(), |(code, _)| format!(" Most of its CPU time goes to {}.", code.name()))
        ),
        next_step: "Raise the limit (`cpu.max`, `docker --cpus`, or `limits.cpu` in Kubernetes), or use less CPU time.".into(),
        ..scope.finding("cpu_throttling", cost_ns, FollowUp::Table(Listing { pid, ..Listing::of(&COUNTERS) }))
    }
}

/// If all threads together ran for less time than one seems to have waited, switches are missing.
fn is_believable(scope: &Scope<'_>, starved_ns: f64) -> Result<bool> {
    if !scope.analysis.trace.manifest.capabilities.switches_every_thread {
        return Ok(true);
    }
    let running = scope.rows(Slice::TABLE).sum_up(&[], &["duration_ns"])?;
    Ok(running.first().and_then(|row| row.number("duration_ns")) >= Some(starved_ns))
}

/// What had the CPUs, weighted by how much waiting for them cost at the time, and a thread that ran it.
fn rivals<'a>(
    scope: &Scope<'a>,
    ledger: &Ledger,
    sorter: &mut Sorter<'a, '_>,
) -> Result<Tally<(Code<'a>, ThreadId)>> {
    let samples = scope.analysis.samples()?;
    let mut by_stack = FastMap::default();
    for (thread, _) in scope.schedule.tracks.entries() {
        for taken in samples.of(thread, Stretch::from(scope.span)) {
            *by_stack.entry((thread, taken.stack)).or_insert(0.0) +=
                f64::from(taken.weight_ns) * ledger.starvation.at(taken.time_ns);
        }
    }
    Ok(by_stack
        .into_iter()
        .map(|((thread, stack), ns)| ((sorter.code_of(thread, stack).0, thread), ns))
        .collect())
}

fn starvation<'a>(
    scope: &Scope<'a>,
    charges: &[Sorted<'a>],
    cost_ns: f64,
    rival: Option<(Code<'a>, ThreadId)>,
) -> Option<Finding> {
    let typical = scope.typical(charges)?;
    let threads: Tally<ThreadId> =
        charges.iter().map(|sorted| (sorted.charge.thread, sorted.charge.cost_ns)).collect();
    let count = threads.ranked().iter().filter(|(_, ns)| *ns >= cost_ns / 100.0).count();
    let starved = match count {
        0 | 1 => scope.analysis.describe_thread(typical.thread),
        count => human::counted(count as f64, "thread"),
    };
    // A thread cannot keep a CPU from itself.
    let rival = rival.filter(|&(_, thread)| count > 1 || thread != typical.thread);
    let (taken_by, user) = match rival {
        Some((code, thread)) => (
            code.name(),
            format!(
                "The CPUs were mostly busy in {}, in {}.",
                scope.analysis.describe_process(scope.process_of(thread)),
                code.name()
            ),
        ),
        None if scope.analysis.trace.manifest.capabilities.switches_every_thread => {
            ("others", "`report utilization` shows which processes had the CPUs.".into())
        }
        None => (
            "others",
            "The trace does not show what had the CPUs: programs outside it, or a limit on this one.".into(),
        ),
    };
    Some(Finding {
        title: format!("{starved} waited {} for a CPU, taken by {taken_by}", human::duration(cost_ns)),
        evidence: format!(
            "{} was ready to run{}. {user}",
            scope.analysis.describe_thread(typical.thread),
            scope.place_of(&typical).in_full()
        ),
        next_step: "Run less at once, lower the other work's priority, or give it more CPUs.".into(),
        ..scope.finding("cpu_starvation", cost_ns, FollowUp::Table(Listing::of(&THREAD_TIME)))
    })
}

pub(super) fn crowding<'a>(
    scope: &Scope<'a>,
    ledger: &Ledger,
    causes: &Causes<'a>,
    sorter: &mut Sorter<'a, '_>,
) -> Result<Crowding<'a>> {
    let charges = causes.get(&Cause::NoCpu).map_or(&[][..], Vec::as_slice);
    let mut starved_ns = cost_of(charges);
    let mut crowding = Crowding::default();
    if let Some(throttled) = most_throttled(scope)? {
        // The counters are coarse, and miss the start.
        let explains_all = scope.has_waits() && throttled.stopped_ns >= EXPLAINING_SHARE * starved_ns;
        let cost_ns = if explains_all { starved_ns } else { throttled.stopped_ns };
        crowding
            .findings
            .extend(scope.is_worth_noting(cost_ns).then(|| throttling(scope, causes, &throttled, cost_ns)));
        starved_ns -= cost_ns;
    }
    if !scope.is_worth_noting(starved_ns) || !is_believable(scope, starved_ns)? {
        return Ok(crowding);
    }

    let rivals = rivals(scope, ledger, sorter)?;
    // With less than one CPU's worth of samples meanwhile, the rest was taken from outside.
    let whole_ns = rivals.total().max(cost_of(charges));
    let by_code: Tally<Code<'a>> = rivals.ranked().into_iter().map(|((code, _), ns)| (code, ns)).collect();
    let running = causes.values().flatten().filter_map(|sorted| match sorted.own_cause {
        Some(Cause::Work(code)) => Some((code, sorted.charge.cost_ns)),
        _ => None,
    });
    let running: Tally<Code<'a>> = running.collect();
    let mut foreign = Tally::default();
    let all_running_ns = running.total().max(1.0);
    for (code, ns) in by_code.ranked() {
        let is_own = running.get(&code) / all_running_ns >= ns / whole_ns / 2.0;
        if is_own { &mut crowding.own } else { &mut foreign }.add(code, starved_ns * ns / whole_ns);
    }
    // The first sample after a wait can seem to have been taken during it.
    if crowding.own.total() < starved_ns / 100.0 {
        crowding.own = Tally::default();
    }
    let foreign_ns = starved_ns - crowding.own.total();
    let is_crowded_by_itself = crowding.own.total() > foreign_ns;
    let blamed = if is_crowded_by_itself { &crowding.own } else { &foreign };
    let code = blamed.largest().filter(|_| is_crowded_by_itself || foreign.total() >= foreign_ns / 2.0);
    let rival = rivals
        .ranked()
        .into_iter()
        .map(|(rival, _)| rival)
        .find(|rival| Some(rival.0) == code.map(|(code, _)| code));
    let finding =
        starvation(scope, charges, if is_crowded_by_itself { starved_ns } else { foreign_ns }, rival);
    // More threads than CPUs get the same work done in the same time.
    crowding.findings.extend(finding.map(|finding| finding.note_unless(!is_crowded_by_itself)));
    Ok(crowding)
}
