//! Memory that keeps growing, and an object that holds most of a heap.

use tracewell_model::tables::Counter;
use tracewell_model::{Id, ProcessId};
use tracewell_stacks::FrameName;

use super::finding::{Finding, FollowUp, Scope};
use crate::heap::{Target, Tie};
use crate::views::View;
use crate::views::net_memory::{NET_HEAP, NET_VIRTUAL};
use crate::{Analysis, PROCESS_ID, Result, Selection, human};

const MIN_BYTES: f64 = 4e6;
/// A leak grows in each of this many parts of the time, by at least half of its due. A start-up does not.
const PARTS: i64 = 5;
/// Less than this is too short to tell the two apart.
const MIN_GROWING_NS: i64 = 1_000_000_000;

/// How the names of those that allocate for others begin.
const SYSTEM_MODULES: [&str; 7] =
    ["libc.", "libc-", "libstdc++", "libtracewell", "kernel", "ntdll", "ucrtbase"];

/// The id in the column `by` under which most bytes were kept, and how many.
fn largest(analysis: &Analysis, view: &View, selection: &Selection, by: &str) -> Result<Option<(i64, f64)>> {
    let sums = view.scan(analysis, selection, &[])?.sum_up(&[by], &["bytes"])?;
    Ok(sums.iter().find_map(|row| row.int(by).zip(row.number("bytes"))))
}

/// How much a process grew by measures that also see the frees of what it had before the trace.
struct WholeGrowth {
    pages_bytes: Option<f64>,
    resident_bytes: Option<f64>,
}

impl WholeGrowth {
    fn of(scope: &Scope<'_>, process: ProcessId, own: &Selection) -> Result<Self> {
        let analysis = scope.analysis;
        let pages =
            NET_VIRTUAL.scan(analysis, own, &[])?.sum_up(&[PROCESS_ID], &["bytes", "unmatched_bytes"])?;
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
        Ok(Self { pages_bytes, resident_bytes: first.zip(last).map(|(first, last)| last - first) })
    }

    /// A cache that replaces its entries keeps new blocks all the time, and does not grow.
    fn refutes(&self, kept_bytes: f64) -> bool {
        let largest = self.pages_bytes.into_iter().chain(self.resident_bytes).reduce(f64::max);
        largest.is_some_and(|grown_bytes| grown_bytes < kept_bytes / 4.0)
    }
}

/// The innermost frame of the program's own, or else the one that called the system's libraries.
fn allocating_frame<'a>(frames: &[&'a FrameName], program: &str) -> Option<&'a FrameName> {
    let is_in =
        |frame: &FrameName, start: &str| frame.module().is_some_and(|module| module.starts_with(start));
    let callers = || frames.iter().copied().filter(|frame| frame.function() != Some("_start"));
    let own = callers().find(|frame| is_in(frame, program));
    let outside = callers().find(|frame| !SYSTEM_MODULES.iter().any(|module| is_in(frame, module)));
    own.or(outside).or(frames.first().copied())
}

/// With how many bytes were kept.
fn growth_in(
    scope: &Scope<'_>,
    view: &'static View,
    what: &str,
    least_bytes: f64,
) -> Result<Option<(Finding, f64)>> {
    let analysis = scope.analysis;
    let Some((process, bytes)) = largest(analysis, view, scope.selection, PROCESS_ID)? else {
        return Ok(None);
    };
    let process_id = ProcessId::new(process as usize);
    let process = &analysis.trace.names.processes[process_id];
    let from_ns = scope.span.from_ns.max(process.start_ns.unwrap_or(0));
    let life_ns = scope.span.to_ns.min(process.end_ns.unwrap_or(i64::MAX)).saturating_sub(from_ns);
    let Some(pid) = process.pid.filter(|_| bytes >= least_bytes && life_ns >= MIN_GROWING_NS) else {
        return Ok(None);
    };
    let own = Selection { processes: vec![pid.to_string()], ..scope.selection.clone() };
    for part in 0..PARTS {
        let [from_ns, to_ns] = [part, part + 1].map(|part| Some(from_ns + life_ns / PARTS * part));
        let grown = largest(analysis, view, &Selection { from_ns, to_ns, ..own.clone() }, PROCESS_ID)?;
        if grown.is_none_or(|(_, grown)| grown < bytes / (2 * PARTS) as f64) {
            return Ok(None);
        }
    }
    let has_earlier_blocks = process.start_ns.is_none();
    if has_earlier_blocks && WholeGrowth::of(scope, process_id, &own)?.refutes(bytes) {
        return Ok(None);
    }
    let name = process.name.as_deref().unwrap_or("A process");
    let most = largest(analysis, view, &own, "stack")?.map_or(String::new(), |(node, most)| {
        let frames: Vec<&FrameName> = analysis.named_stacks().walk(node as u32).collect();
        let place = allocating_frame(&frames, name).map_or("an unknown place", FrameName::short);
        format!(" {} of it was allocated in {place}.", human::bytes(most))
    });
    let title = format!("{name} ({pid}) kept {} more {what}", human::bytes(bytes));
    let caveat =
        if has_earlier_blocks { " What it freed of its earlier memory is not subtracted." } else { "" };
    let evidence =
        format!("It grew throughout {}, which may be a leak.{most}{caveat}", human::duration(life_ns as f64));
    Ok(Some((
        Finding::problem("leak", 1.2, title, evidence, FollowUp::CallTree { view, pid: Some(pid) }),
        bytes,
    )))
}

/// A heap's growth shows in its pages too, and its own stacks say more. So pages count only well beyond that.
pub(super) fn growth(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let heap = growth_in(scope, &NET_HEAP, "heap memory", MIN_BYTES)?;
    let least_bytes = MIN_BYTES + heap.as_ref().map_or(0.0, |(_, bytes)| 1.5 * bytes);
    let pages = growth_in(scope, &NET_VIRTUAL, "committed memory", least_bytes)?;
    Ok(heap.into_iter().chain(pages).map(|(finding, _)| finding).collect())
}

pub(super) fn large_retainers(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let Some(holder) = analysis.main_retainer(scope.selection)?.filter(|holder| holder.bytes >= MIN_BYTES)
    else {
        return Ok(Vec::new());
    };
    let names = &analysis.trace.names;
    let ties = analysis.ties_of(scope.selection, &Target::Number(holder.object))?;
    let path = ties.iter().filter(|(line, _)| matches!(line.tie, Tie::Owner | Tie::Itself));
    let steps = path.map(|(line, object)| match line.field {
        Some(field) => format!("{}: {}", names.text(field), names.text(object.r#type)),
        None => names.text(object.r#type).into(),
    });
    let steps: Vec<String> = steps.collect();
    let title = format!("One {} holds {:.0}% of the heap", holder.type_name, 100.0 * holder.share);
    let evidence = format!(
        "{} would be freed with it. It is kept by {}.",
        human::bytes(holder.bytes),
        steps.join(" → ")
    );
    let finding =
        Finding::problem("leak", holder.share, title, evidence, FollowUp::HeapObject(holder.object));
    // One large buffer is as a rule meant.
    Ok(vec![finding.note_unless(holder.is_collection)])
}
