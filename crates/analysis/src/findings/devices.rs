//! Disks and files that hold work up, and interrupts that take CPUs from it.

use tracewell_model::Row as _;
use tracewell_model::tables::{FileIo, Interrupt};
use tracewell_query::{Row, Scan};

use super::finding::{Finding, FollowUp, Listing, Scope};
use crate::views::scheduling::INTERRUPTS;
use crate::views::storage::{DISK_IO, FILE_IO};
use crate::{Result, Selection, THREAD_ID, human};

/// A disk is slow if it was busy for this share of the time, or for a third of that with requests this long.
const BUSY_SHARE: f64 = 0.3;
const SLOW_REQUEST_NS: f64 = 20e6;
/// A file is slow if one thread spent this share of the time, and this long, in one kind of call on it.
const FILE_SHARE: f64 = 0.25;
const MIN_FILE_NS: f64 = 50e6;
const STORM_SHARE: f64 = 0.1;

/// The group that has most of `measure`, in words.
fn largest_group(scan: &Scan, by: &[&str], measure: &str) -> Result<String> {
    let groups = scan.sum_up(by, &[measure])?;
    let cells = groups.first().into_iter().flat_map(|row| by.iter().filter_map(move |name| row.text(name)));
    Ok(cells.collect::<Vec<_>>().join(", "))
}

pub(super) fn slow_disks(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let selection = Selection { processes: Vec::new(), ..scope.selection.clone() };
    let requests = DISK_IO.scan(scope.analysis, &selection, &[])?;
    let disks = requests
        .sum_up(&["disk"], &["service_ns", "mean(duration_ns)", "max(duration_ns)", "count", "bytes"])?;
    let Some(busiest) = disks.first() else { return Ok(Vec::new()) };
    let number = |name| busiest.number(name).unwrap_or(0.0);
    let mean_ns = number("mean_duration_ns");
    let share = number("service_ns") / scope.span_ns();
    if share < BUSY_SHARE && (share < BUSY_SHARE / 3.0 || mean_ns < SLOW_REQUEST_NS) {
        return Ok(Vec::new());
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
    let title = format!("Disk {} was busy {:.0}% of the time", busiest.value("disk"), 100.0 * share);
    let listing = Listing { by: &["process", "operation", "path"], ..Listing::of(&DISK_IO) };
    Ok(vec![Finding::problem("slow_disk", 1.5 * share, title, evidence, FollowUp::Table(listing))])
}

/// A call on a pipe, a socket or a terminal waits for another program, and not for storage.
fn is_stored(path: &str) -> bool {
    let is_on_drive = path.get(1..3) == Some(":\\") || path.starts_with("\\Device\\Harddisk");
    is_on_drive
        || path.starts_with('/') && !["/dev/", "/proc/", "/sys/"].iter().any(|top| path.starts_with(top))
}

/// From one thread's calls of one kind on one file.
fn slow_file(scope: &Scope<'_>, calls: Row<'_>) -> Option<Finding> {
    let total_ns = calls
        .number("duration_ns")
        .filter(|&total_ns| total_ns >= MIN_FILE_NS.max(FILE_SHARE * scope.span_ns()))?;
    let thread = calls.id(THREAD_ID).filter(|&thread| scope.has(thread))?;
    let operation = calls
        .text("operation")
        .filter(|operation| ["read", "write", "flush"].contains(&operation.as_str()))?;
    let path = calls.text("path").filter(|path| is_stored(path))?;
    let share = total_ns / scope.span_ns();
    let title = format!("Calls to {operation} {path} took {:.0}% of the time", 100.0 * share);
    let evidence = format!(
        "{} spent {} in {}.",
        scope.analysis.describe_thread(thread),
        human::duration(total_ns),
        human::counted(calls.number("count")?, "call")
    );
    let listing = Listing {
        by: &["operation", "path", "stack"],
        measures: &["duration_ns", "count"],
        ..Listing::of(&FILE_IO)
    };
    Some(Finding::problem("slow_file", share.min(1.0), title, evidence, FollowUp::Table(listing)))
}

pub(super) fn slow_files(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let sums =
        scope.rows(FileIo::TABLE).sum_up(&[THREAD_ID, "operation", "path"], &["duration_ns", "count"])?;
    Ok(sums.iter().find_map(|calls| slow_file(scope, calls)).into_iter().collect())
}

pub(super) fn interrupt_storms(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    const SOURCE: &[&str] = &["kind", "module", "name"];
    let interrupts = scope.rows(Interrupt::TABLE);
    let cpus = interrupts.sum_up(&["cpu"], &["duration_ns", "count", "max(duration_ns)"])?;
    let Some(busiest) = cpus.first() else { return Ok(Vec::new()) };
    let number = |name| busiest.number(name).unwrap_or(0.0);
    let share = number("duration_ns") / scope.span_ns();
    if share < STORM_SHARE {
        return Ok(Vec::new());
    }
    let title = format!("Interrupts took {:.0}% of CPU {}", 100.0 * share, busiest.value("cpu"));
    let evidence = format!(
        "It served {} of them, the longest for {}. The most time went to: {}.",
        human::count(number("count")),
        human::duration(number("max_duration_ns")),
        largest_group(&interrupts, SOURCE, "duration_ns")?
    );
    let listing = Listing { by: SOURCE, ..Listing::of(&INTERRUPTS) };
    Ok(vec![Finding::problem(
        "interrupt_storm",
        (5.0 * share).min(3.0),
        title,
        evidence,
        FollowUp::Table(listing),
    )])
}
