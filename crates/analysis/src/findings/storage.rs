//! Files and disks that hold work up.

use tracewell_model::tables::FileIo;
use tracewell_model::{Id, Row as _, StackId, ThreadId};
use tracewell_query::{Row, Scan};

use super::causes::{Cause, Causes, Sorted, cost_of};
use super::finding::{Finding, FollowUp, Listing};
use super::ledger::Activity;
use super::scope::Scope;
use super::tally::Tally;
use crate::place::Place;
use crate::schedule::FLUSHING_CALLS;
use crate::views::scheduling::WAITS;
use crate::views::storage::{DISK_IO, FILE_IO};
use crate::{Result, Selection, THREAD_ID, human};

/// A disk is slow if it was busy for this share of the time, or for a third of that with requests this long.
const BUSY_SHARE: f64 = 0.3;
const SLOW_REQUEST_NS: f64 = 20e6;
/// Calls that are quicker than this, on average, did not wait for storage.
const CACHED_CALL_NS: f64 = 50e3;

const FLUSH_LESS: &str =
    "Flush once for a batch of writes, as in one transaction, or flush on a thread that nothing waits for.";
const MOVE_LESS: &str = "Read or write less, in larger pieces, or ahead of the need.";

/// One thread's calls of one kind, on the file that had most of their time.
pub(super) struct CallsOnFile {
    operation: &'static str,
    path: String,
    pub count: f64,
    pub bytes: f64,
}

impl CallsOnFile {
    pub fn sentence(&self, scope: &Scope<'_>) -> String {
        let at_least = if scope.analysis.trace.manifest.lost_events > 0 { "at least " } else { "" };
        let size = if self.bytes > 0.0 {
            format!(", of {} on average", human::bytes(self.bytes / self.count))
        } else {
            String::new()
        };
        format!(
            "One thread made {at_least}{} to {} {}{size}.",
            human::counted(self.count, "call"),
            self.operation,
            self.path
        )
    }
}

pub(super) fn calls_on_file(scope: &Scope<'_>, thread: ThreadId, call: &str) -> Result<Option<CallsOnFile>> {
    let operation = if FLUSHING_CALLS.contains(&call) {
        Some("flush")
    } else {
        ["read", "write", "open"].into_iter().find(|word| call.contains(word))
    };
    let Some(operation) = operation else { return Ok(None) };
    let mut scan = scope.rows(FileIo::TABLE).matching(&[format!("operation = {operation}")])?;
    scan.keep_ints(scan.relation.find(THREAD_ID)?, move |id| id == thread.index() as i64);
    let sums = scan.sum_up(&["path"], &["duration_ns", "count", "bytes"])?;
    let calls = |row: Row<'_>| {
        Some(CallsOnFile {
            operation,
            path: row.text("path")?,
            count: row.number("count")?,
            bytes: row.number("bytes").unwrap_or(0.0),
        })
    };
    Ok(sums.first().and_then(calls).filter(|calls| calls.count > 1.0))
}

fn slow_file(
    scope: &Scope<'_>,
    cost_ns: f64,
    (who, place): (&str, &Place<'_>),
    is_flush: bool,
    path: Option<&str>,
) -> Finding {
    let what = match (is_flush, path) {
        (true, Some(path)) => format!("fsync of {path}"),
        (true, None) => "fsync".into(),
        (false, Some(path)) => path.into(),
        (false, None) => "the disk".into(),
    };
    let has_calls = scope.analysis.trace.row_count(FileIo::TABLE) > 0 && path.is_some();
    let listing = match has_calls {
        true => Listing {
            by: &["operation", "path", "stack"],
            measures: &["duration_ns", "count"],
            ..Listing::of(&FILE_IO)
        },
        false => Listing { by: &["call", "object", "stack"], ..Listing::of(&WAITS) },
    };
    Finding {
        title: format!(
            "{} waits {} for {what}",
            place.function.map_or(who, |name| name.without_parameters()),
            human::duration(cost_ns)
        ),
        next_step: if is_flush { FLUSH_LESS } else { MOVE_LESS }.into(),
        ..scope.finding(
            if path.is_some() || is_flush { "slow_file" } else { "slow_disk" },
            cost_ns,
            FollowUp::Table(listing),
        )
    }
}

fn from_waits<'a>(scope: &Scope<'a>, charges: &[Sorted<'a>]) -> Result<Option<Finding>> {
    let names = &scope.analysis.trace.names;
    let waits = charges.iter().filter_map(|sorted| match sorted.charge.activity {
        Activity::Blocked(manner) => {
            let facts = scope.schedule.facts(manner);
            Some(([facts.call, facts.object].map(|name| Some(names.text(name?))), sorted.charge.cost_ns))
        }
        _ => None,
    });
    let waits: Tally<[Option<&str>; 2]> = waits.collect();
    let (Some(([call, path], _)), Some(typical)) = (waits.largest(), scope.typical(charges)) else {
        return Ok(None);
    };
    let (place, call) = (scope.place_of(&typical), call.unwrap_or_default());
    let counted =
        calls_on_file(scope, typical.thread, call)?.map(|calls| format!(" {}", calls.sentence(scope)));
    let paths: Tally<&str> =
        waits.ranked().into_iter().filter_map(|([_, path], ns)| Some((path?, ns))).collect();
    let others = (paths.len() > 1)
        .then(|| format!(" It waits for {} in all.", human::counted(paths.len() as f64, "file")));
    let thread = scope.analysis.describe_thread(typical.thread);
    let sentences = [
        Some(format!("{thread} was blocked{}.", place.in_full())),
        counted,
        others,
        Some(scope.kept_waiting(charges)),
    ];
    let found = slow_file(
        scope,
        cost_of(charges),
        (scope.program_of(typical.thread), &place),
        FLUSHING_CALLS.contains(&call),
        path,
    );
    Ok(Some(Finding { evidence: sentences.into_iter().flatten().collect(), ..found }))
}

/// A call on a pipe, a socket or a terminal waits for another program, and not for storage.
fn is_stored(path: &str) -> bool {
    let is_on_drive = path.get(1..3) == Some(":\\") || path.starts_with("\\Device\\Harddisk");
    is_on_drive
        || path.starts_with('/') && !["/dev/", "/proc/", "/sys/"].iter().any(|top| path.starts_with(top))
}

/// Where no wait shows it: the thread that spent longest in one kind of call on stored files.
fn from_calls(scope: &Scope<'_>) -> Result<Option<Finding>> {
    let names = &scope.analysis.trace.names;
    let mut by_kind: Tally<(ThreadId, &str)> = Tally::default();
    let mut by_place: Tally<(ThreadId, &str, &str, Option<StackId>)> = Tally::default();
    let mut counts = Tally::default();
    let mut is_stored_by_path = tracewell_base::FastMap::default();
    scope.analysis.trace.for_each(|row: FileIo| {
        let (Some(thread), Some(operation), Some(path), Some(duration_ns)) =
            (row.thread, row.operation, row.path, row.duration_ns)
        else {
            return;
        };
        let operation = names.text(operation);
        if duration_ns as f64 >= CACHED_CALL_NS
            && ["read", "write", "flush"].contains(&operation)
            && scope.has(thread)
            && *is_stored_by_path.entry(path).or_insert_with(|| is_stored(names.text(path)))
        {
            let ns = scope.span.overlap_ns(row.time_ns, duration_ns) as f64;
            by_kind.add((thread, operation), ns);
            by_place.add((thread, operation, names.text(path), row.stack), ns);
            counts.add((thread, operation), f64::from(u8::from(ns > 0.0)));
        }
    })?;
    let Some((kind @ (thread, operation), cost_ns)) =
        by_kind.largest().filter(|&(_, ns)| scope.is_worth_noting(ns))
    else {
        return Ok(None);
    };
    let Some(((.., path, stack), _)) =
        by_place.ranked().into_iter().find(|((own, done, ..), _)| (*own, *done) == kind)
    else {
        return Ok(None);
    };
    let place = scope.analysis.place(stack);
    let evidence = format!(
        "{} spent that in {} to {operation}{}.",
        scope.analysis.describe_thread(thread),
        human::counted(counts.get(&kind), "call"),
        place.in_full()
    );
    Ok(Some(Finding {
        evidence,
        ..slow_file(scope, cost_ns, (scope.program_of(thread), &place), operation == "flush", Some(path))
    }))
}

/// The group that has most of `measure`, in words.
pub(super) fn largest_group(scan: &Scan, by: &[&str], measure: &str) -> Result<String> {
    let groups = scan.sum_up(by, &[measure])?;
    let cells = groups.first().into_iter().flat_map(|row| by.iter().filter_map(move |name| row.text(name)));
    Ok(cells.collect::<Vec<_>>().join(", "))
}

/// `waited_ns` is how long anything is known to have waited for storage.
fn busy_disk(scope: &Scope<'_>, waited_ns: Option<f64>) -> Result<Option<Finding>> {
    let selection = Selection { processes: Vec::new(), ..scope.selection.clone() };
    let requests = DISK_IO.scan(scope.analysis, &selection, &[])?;
    let disks = requests
        .sum_up(&["disk"], &["service_ns", "mean(duration_ns)", "max(duration_ns)", "count", "bytes"])?;
    let Some(busiest) = disks.first() else { return Ok(None) };
    let number = |name| busiest.number(name).unwrap_or(0.0);
    let (busy_ns, mean_ns) = (number("service_ns"), number("mean_duration_ns"));
    let share = busy_ns / scope.span_ns();
    if share < BUSY_SHARE && (share < BUSY_SHARE / 3.0 || mean_ns < SLOW_REQUEST_NS) {
        return Ok(None);
    }
    let most = largest_group(&requests, &["process", "path"], "service_ns")?;
    let evidence = format!(
        "{} moved {}, taking {} on average and {} at worst.{}",
        human::counted(number("count"), "request"),
        human::bytes(number("bytes")),
        human::duration(mean_ns),
        human::duration(number("max_duration_ns")),
        if most.is_empty() { String::new() } else { format!(" The most time went to {most}.") }
    );
    let listing = Listing { by: &["process", "operation", "path"], ..Listing::of(&DISK_IO) };
    Ok(Some(Finding {
        title: format!("Disk {} was busy {:.0}% of the time", busiest.value("disk"), 100.0 * share),
        evidence,
        next_step: MOVE_LESS.into(),
        ..scope.finding(
            "slow_disk",
            waited_ns.map_or(busy_ns, |ns| ns.min(busy_ns)),
            FollowUp::Table(listing),
        )
    }))
}

pub(super) fn slow<'a>(scope: &Scope<'a>, causes: &Causes<'a>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let stored =
        || causes.iter().filter(|(cause, _)| matches!(cause, Cause::Storage(_))).map(|(_, charges)| charges);
    for charges in stored().filter(|charges| scope.is_worth_noting(cost_of(charges))) {
        findings.extend(from_waits(scope, charges)?);
    }
    // Only Linux's recorder says which file a wait was for.
    let names_files = scope.schedule.names_calls();
    if !names_files {
        findings.extend(from_calls(scope)?);
    }
    let by_file = findings.iter().filter_map(|finding| finding.cost.time_ns()).reduce(f64::max);
    let disk =
        busy_disk(scope, by_file.or(names_files.then(|| stored().map(|charges| cost_of(charges)).sum())))?;
    let is_told = by_file.is_some_and(|ns| scope.is_substantial(ns));
    findings.extend(disk.map(|finding| finding.note_unless(!is_told)));
    Ok(findings)
}
