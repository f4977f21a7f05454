//! Disks and files that hold work up, and interrupts that take CPUs from it.

use tracewell_model::tables::{FileIo, Interrupt};
use tracewell_model::{Id, Row, ThreadId};

use super::{Finding, Link, Scope};
use crate::pivot::Measure;
use crate::relation::THREAD_ID;
use crate::{Analysis, Result, Rows, Selection, Value, human, views};

/// A disk is slow if it was busy for this share of the time, or for a third of that with requests this long.
const BUSY_SHARE: f64 = 0.3;
const SLOW_REQUEST_NS: f64 = 20e6;
/// A file is slow if one thread spent this share of the time, and this long, in one kind of call on it.
const FILE_SHARE: f64 = 0.25;
const MIN_FILE_NS: f64 = 50e6;
const STORM_SHARE: f64 = 0.1;

/// Some cells of a pivot's first row, in words.
fn top(analysis: &Analysis, rows: &Rows, columns: std::ops::Range<usize>) -> String {
    let values = columns.map(|column| rows.fields[column].value(analysis, &rows.batch.columns[column], 0));
    values.filter(|value| *value != Value::Null).map(|value| value.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn slow_disks(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let selection = Selection { processes: Vec::new(), ..scope.selection.clone() };
    let requests = views::find("disk_io")?.open(analysis, &selection, &[])?;
    let sum_up = |by: &[&str], measures: &[&str]| {
        analysis.pivot(&requests.scan()?, by, &Measure::parse_all(measures)?, usize::MAX)
    };
    let disks =
        sum_up(&["disk"], &["service_ns", "mean(duration_ns)", "max(duration_ns)", "count", "bytes"])?;
    let [busy_ns, mean_ns, longest_ns, count, bytes] =
        [1, 2, 3, 4, 5].map(|column| disks.batch.columns[column].number(0).unwrap_or(0.0));
    let share = busy_ns / scope.span_ns();
    if share < BUSY_SHARE && (share < BUSY_SHARE / 3.0 || mean_ns < SLOW_REQUEST_NS) {
        return Ok(Vec::new());
    }
    let most = top(analysis, &sum_up(&["process", "path"], &["service_ns"])?, 0..2);
    let evidence = format!(
        "{} moved {}, taking {} on average and {} at worst.{}",
        human::counted(count, "request"),
        human::bytes(bytes),
        human::duration(mean_ns),
        human::duration(longest_ns),
        if most.is_empty() { String::new() } else { format!(" The most time went to {most}.") }
    );
    let title = format!("Disk {} was busy {:.0}% of the time", top(analysis, &disks, 0..1), 100.0 * share);
    Ok(vec![
        Finding::problem("slow_disk", 1.5 * share, title, evidence)
            .shown_in("disk_io", &["--by", "process,operation,path"]),
    ])
}

/// A call on a pipe, a socket or a terminal waits for another program, and not for storage.
fn is_stored(path: &str) -> bool {
    let is_on_drive = path.get(1..3) == Some(":\\") || path.starts_with("\\Device\\Harddisk");
    is_on_drive
        || path.starts_with('/') && !["/dev/", "/proc/", "/sys/"].iter().any(|top| path.starts_with(top))
}

pub(super) fn slow_files(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let by = [THREAD_ID, "operation", "path"];
    let rows = analysis.sum_up(FileIo::TABLE, scope.span, &[], &by, &["duration_ns", "count"])?;
    let columns = &rows.batch.columns;
    let is_long = |total_ns: &f64| *total_ns >= MIN_FILE_NS.max(FILE_SHARE * scope.span_ns());
    let long = (0..rows.batch.rows).map_while(|row| Some((row, columns[3].number(row).filter(is_long)?)));
    let mut findings = long.filter_map(|(row, total_ns)| {
        let thread =
            Some(ThreadId::new(columns[0].int(row)? as usize)).filter(|&thread| scope.has(thread))?;
        let [operation, path] =
            [1, 2].map(|column| rows.fields[column].value(analysis, &columns[column], row).to_string());
        (["read", "write", "flush"].contains(&&*operation) && is_stored(&path)).then_some(())?;
        let (share, count) = (total_ns / scope.span_ns(), columns[4].number(row)?);
        let title = format!("Calls to {operation} {path} took {:.0}% of the time", 100.0 * share);
        let evidence = format!(
            "{} spent {} in {}.",
            analysis.describe_thread(thread),
            human::duration(total_ns),
            human::counted(count, "call")
        );
        let link = Link { page: "view", view: Some("file_io"), ..Link::default() };
        let command = ["report", "file_io", "--by", "operation,path,stack", "--measure", "duration_ns,count"];
        Some(Finding::problem("slow_file", share.min(1.0), title, evidence).shown_by(&command, link))
    });
    Ok(findings.next().into_iter().collect())
}

pub(super) fn interrupt_storms(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let sum_up = |by: &[&str]| {
        scope.analysis.sum_up(
            Interrupt::TABLE,
            scope.span,
            &[],
            by,
            &["duration_ns", "count", "max(duration_ns)"],
        )
    };
    let cpus = sum_up(&["cpu"])?;
    let [total_ns, count, longest_ns] =
        [1, 2, 3].map(|column| cpus.batch.columns[column].number(0).unwrap_or(0.0));
    let share = total_ns / scope.span_ns();
    if share < STORM_SHARE {
        return Ok(Vec::new());
    }
    let title = format!("Interrupts took {:.0}% of CPU {}", 100.0 * share, top(scope.analysis, &cpus, 0..1));
    let evidence = format!(
        "It served {} of them, the longest for {}. The most time went to: {}.",
        human::count(count),
        human::duration(longest_ns),
        top(scope.analysis, &sum_up(&["kind", "module", "name"])?, 0..3)
    );
    Ok(vec![
        Finding::problem("interrupt_storm", (5.0 * share).min(3.0), title, evidence)
            .shown_in("interrupts", &["--by", "kind,module,name"]),
    ])
}
