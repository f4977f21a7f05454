//! A file system filter that takes much of the time of file operations.

use std::collections::BTreeMap;

use tracewell_model::tables::{DriverCall, FileIo};
use tracewell_model::{ModuleId, NameId, Names, Row, ThreadId};

use super::finding::{Cost, Finding, FollowUp, Listing, Severity};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::{Cover, Stretch};
use crate::views::drivers::MINIFILTERS;
use crate::{Result, human};

/// A filter is a problem if it has this share of file time.
const LARGE_SHARE: f64 = 0.25;
/// A callback is stuck if it has not returned for this long when the events end.
const STUCK_NS: i64 = 2_000_000_000;

/// A filter's own I/O passes through filters again, so each moment of a thread counts once.
#[derive(Default)]
struct Filter {
    threads: BTreeMap<ThreadId, Cover>,
    /// On any thread.
    clock: Cover,
    operations: Tally<Option<NameId>>,
}

impl Filter {
    fn time_ns(&self) -> f64 {
        self.threads.values().map(Cover::length_ns).sum()
    }
}

fn is_callback(call: &DriverCall, names: &Names) -> bool {
    call.kind.is_some_and(|kind| names.text(kind) != "dispatch")
}

fn driver_of(call: &DriverCall, names: &Names) -> Option<ModuleId> {
    names.frames[call.routine?].module
}

fn driver_name(driver: Option<ModuleId>, names: &Names) -> &str {
    driver.map_or("with no name", |module| names.modules[module].short_name())
}

pub(super) fn slow_filter(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let trace = &scope.analysis.trace;
    if trace.row_count(DriverCall::TABLE) == 0 {
        return Ok(Vec::new());
    }
    let names = &trace.names;
    let selected = |time_ns, duration_ns: Option<i64>| {
        Stretch::lasting(time_ns, duration_ns.unwrap_or(0)).within(scope.span.into())
    };
    let mut filters: BTreeMap<Option<ModuleId>, Filter> = BTreeMap::new();
    trace.for_each(|call: DriverCall| {
        if let Some(thread) = call.thread.filter(|&thread| is_callback(&call, names) && scope.has(thread)) {
            let time = selected(call.time_ns, call.duration_ns);
            let filter = filters.entry(driver_of(&call, names)).or_default();
            filter.threads.entry(thread).or_default().add(time);
            filter.clock.add(time);
            filter.operations.add(call.operation, time.length_ns() as f64);
        }
    })?;
    let slowest = filters.iter().max_by(|a, b| a.1.time_ns().total_cmp(&b.1.time_ns()));
    let Some((&module, filter)) =
        slowest.filter(|(_, filter)| scope.is_worth_noting(filter.clock.length_ns()))
    else {
        return Ok(Vec::new());
    };

    // The filters above the one that logs file operations run outside those, so file time is both together.
    let mut operations: BTreeMap<ThreadId, Cover> = BTreeMap::new();
    trace.for_each(|row: FileIo| {
        let is_watching = row.operation.is_some_and(|name| names.text(name) == "notify");
        if let Some(thread) = row.thread.filter(|thread| !is_watching && filter.threads.contains_key(thread))
        {
            operations.entry(thread).or_default().add(selected(row.time_ns, row.duration_ns));
        }
    })?;
    let own_ns = filter.time_ns();
    let others_ns: f64 = operations
        .iter()
        .map(|(thread, time)| time.length_ns() - time.shared_ns(&filter.threads[thread]))
        .sum();
    let share = (!operations.is_empty()).then(|| own_ns / (own_ns + others_ns));

    let driver = driver_name(module, names);
    let title = match share {
        Some(share) => format!("The filter driver {driver} took {:.0}% of file time", 100.0 * share),
        None => format!("The filter driver {driver} took {}", human::duration(own_ns)),
    };
    let mut evidence = format!("Its callbacks held up threads for {}.", human::duration(own_ns));
    if let Some((Some(operation), _)) = filter.operations.largest() {
        evidence += &format!(" The most time went to the operation {}.", names.text(operation));
    }
    let processes: Tally<_> =
        filter.threads.iter().map(|(&thread, time)| (scope.process_of(thread), time.length_ns())).collect();
    if let Some((process, _)) = processes.largest() {
        evidence += &format!(" {} waited longest.", scope.analysis.describe_process(process));
    }
    let listing = Listing { by: &["module", "operation", "process", "path"], ..Listing::of(&MINIFILTERS) };
    let finding = Finding {
        title,
        evidence,
        next_step:
            "If it scans files, exclude those that you trust, or open fewer. Otherwise update or remove it."
                .into(),
        ..scope.finding("slow_filter", filter.clock.length_ns(), FollowUp::Table(listing))
    };
    Ok(vec![finding.note_unless(share.is_none_or(|share| share >= LARGE_SHARE))])
}

/// A callback that its thread entered and never left.
pub(super) fn stuck_filter(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let trace = &scope.analysis.trace;
    let names = &trace.names;
    let mut latest: BTreeMap<ThreadId, DriverCall> = BTreeMap::new();
    let mut has_returns = false;
    let mut end_ns = scope.end_of_events_ns();
    trace.for_each(|call: DriverCall| {
        end_ns = end_ns.max(call.time_ns.min(scope.span.to_ns));
        if let Some(thread) = call.thread.filter(|_| is_callback(&call, names)) {
            has_returns |= call.duration_ns.is_some();
            latest.insert(thread, call);
        }
    })?;
    let is_stuck = |(thread, call): &(ThreadId, DriverCall)| {
        let is_alive = names.threads[*thread].end_ns.is_none();
        has_returns
            && call.duration_ns.is_none()
            && is_alive
            && scope.has(*thread)
            && end_ns - call.time_ns >= STUCK_NS
    };
    let Some((thread, call)) = latest.into_iter().filter(is_stuck).min_by_key(|(_, call)| call.time_ns)
    else {
        return Ok(Vec::new());
    };
    let time = Stretch::lasting(call.time_ns, end_ns - call.time_ns);
    let finding = Finding {
        title: format!(
            "{} entered the filter driver {} and had not left it after {}",
            scope.analysis.describe_thread(thread),
            driver_name(driver_of(&call, names), names),
            human::duration(time.length_ns() as f64)
        ),
        evidence: scope.doing(thread, time)?,
        next_step: "Update or remove that driver, or mend what it waits for.".into(),
        ..Finding::new(
            "slow_filter",
            Cost::Time { ns: scope.selected_ns(time) },
            scope.chain_or(Some(thread), time, FollowUp::Table(Listing::of(&MINIFILTERS))),
        )
    };
    // Its return may have been among lost events.
    Ok(vec![finding.note_unless(trace.manifest.lost_events == 0)])
}

/// Slow file operations are only a sign of a filter that takes most of their time.
pub(super) fn put_before_its_signs(findings: &mut [Finding]) {
    let time_ns = |finding: &Finding| if let Cost::Time { ns } = finding.cost { ns } else { 0.0 };
    let filters = findings
        .iter()
        .filter(|finding| finding.kind == "slow_filter" && finding.severity == Severity::Problem);
    let filter_ns = filters.map(time_ns).fold(0.0, f64::max);
    for finding in findings.iter_mut().filter(|finding| finding.kind == "slow_file") {
        if filter_ns > time_ns(finding) / 2.0 {
            finding.severity = Severity::Note;
        }
    }
}
