//! The views of things that start and end: processes, threads and loaded images.

use std::cmp::Reverse;

use tracewell_base::FastMap;
use tracewell_model::tables::{Mapping, Module, Process, Thread};
use tracewell_model::{IdVec, ProcessId, TimeRange, flags};
use tracewell_query::graph::{Graph, LaneStyle, LaneTitle};
use tracewell_query::{Role, Rows, Unit};

use super::needs::Needs;
use super::view::{Source, View};
use crate::columns::{StoredColumns, of_processes};
use crate::stored::{process_id_field, thread_id_field};
use crate::{Analysis, PROCESS_ID, Result, process_tree};

pub const VIEWS: &[View] = &[PROCESSES, PROCESS_TREE, THREADS, IMAGES];

pub const PROCESSES: View = View {
    name: "processes",
    title: "Processes",
    question: "Which programs ran, with what command line, and for how long?",
    source: Source::Processes(processes),
    main_columns: &["pid", "parent_pid", "name", "cpu_ns", "start_ns", "end_ns", "exit_code", "command_line"],
    default_measures: &["sum(cpu_ns)", "count"],
    graph: Some(Graph::Lanes(LaneStyle {
        title: LaneTitle::With("name"),
        label: "name",
        largest_by: Some("cpu_ns"),
        ..LaneStyle::by("pid")
    })),
    needs: Needs::kernel(&[flags::PROC_THREAD], &[], "--preset cpu"),
    note_on_range: Some(
        "These figures are of each process's whole life; `report utilization` gives the CPU time in a range.",
    ),
    ..View::SECONDARY
};

pub const PROCESS_TREE: View = View {
    name: "process_tree",
    title: "Process tree",
    question: "Which process started which?",
    source: Source::Processes(process_tree),
    main_columns: &["pid", "cpu_ns", "start_ns", "end_ns", "exit_code", "name"],
    graph: None,
    ..PROCESSES
};

pub const THREADS: View = View {
    name: "threads",
    title: "Threads",
    question: "Which threads did each process have?",
    source: Source::Names(threads),
    main_columns: &["process", "pid", "tid", "start_ns", "end_ns", "name"],
    default_by: &["process"],
    graph: Some(Graph::Lanes(LaneStyle {
        title: LaneTitle::With("process"),
        label: "name",
        largest_by: Some("count"),
        ..LaneStyle::by("tid")
    })),
    needs: PROCESSES.needs,
    ..View::SECONDARY
};

pub const IMAGES: View = View {
    name: "images",
    title: "Images",
    question: "Which binaries were loaded, and where?",
    source: Source::Names(images),
    main_columns: &["process", "pid", "address", "bytes", "start_ns", "end_ns", "path"],
    default_by: &["process"],
    default_measures: &["count", "sum(bytes)"],
    needs: Needs::kernel(&[flags::LOADER], &[], "--preset cpu"),
    ..View::SECONDARY
};

/// What the trace's rows say that each process used.
fn summed_cpu_times(analysis: &Analysis, range: TimeRange) -> Result<FastMap<ProcessId, i64>> {
    let cpu_time = analysis.cpu_time(range)?;
    let sums = cpu_time.scan.sum_up(&[PROCESS_ID], &[cpu_time.used])?;
    Ok(sums.iter().filter_map(|row| Some((row.id(PROCESS_ID)?, row.number(cpu_time.used)? as i64))).collect())
}

/// A process's own figure, unless its source gives none or trimming has cut its life.
fn cpu_times(analysis: &Analysis) -> IdVec<ProcessId, Option<i64>> {
    let (trace, processes) = (&analysis.trace, &analysis.trace.names.processes);
    let is_trimmed = !trace.manifest.made_from.is_empty();
    let kept = if is_trimmed { trace.manifest.covered(TimeRange::ALL) } else { TimeRange::ALL };
    let cuts = trace.within_cuts(TimeRange::ALL);
    let is_cut = |process: &Process| {
        let ends_later = process.end_ns.map_or(cuts.to_ns < i64::MAX, |end_ns| end_ns > kept.to_ns);
        ends_later || process.start_ns.unwrap_or(0) < cuts.from_ns
    };
    let has_figures = processes.iter().any(|process| process.cpu_ns.is_some());
    let is_summed = |process: &Process| !has_figures || is_cut(process);
    // Rows that cannot be read are reported by the views that show them.
    let summed = if processes.iter().any(is_summed) {
        summed_cpu_times(analysis, cuts).unwrap_or_default()
    } else {
        FastMap::default()
    };
    let cpu_ns = |(id, process): (ProcessId, &Process)| match is_summed(process) && !summed.is_empty() {
        true => Some(summed.get(&id).copied().unwrap_or(0)),
        false => process.cpu_ns,
    };
    processes.entries().map(cpu_ns).collect()
}

/// The busiest come first.
fn processes(analysis: &Analysis) -> Rows {
    let mut all: Vec<(ProcessId, &Process)> = analysis.trace.names.processes.entries().collect();
    let cpu_times = cpu_times(analysis);
    // The idle process would always lead, and says least.
    all.sort_by_key(|&(id, process)| (process.pid == Some(0), Reverse(cpu_times[id]), process.start_ns));
    list(&all, &cpu_times)
}

/// A parent comes first, then its children in the order in which they started.
fn process_tree(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let members = process_tree::members(names);
    let all: Vec<_> =
        members.iter().map(|member| (member.process, &names.processes[member.process])).collect();
    let depths = members.iter().map(|member| Some(member.depth));
    list(&all, &cpu_times(analysis))
        .with_numbers("depth", Unit::Identifier, "How many ancestors it has in the trace.", depths)
        .in_role(Role::Depth)
}

fn list(all: &[(ProcessId, &Process)], cpu_times: &IdVec<ProcessId, Option<i64>>) -> Rows {
    let rows = || all.iter().map(|(_, process)| process);
    Rows::default()
        .like::<Process, _>("pid", rows().map(|process| process.pid))
        .like::<Process, _>("parent_pid", rows().map(|process| process.parent_pid))
        .like::<Process, _>("name", rows().map(|process| process.name.as_deref()))
        .like::<Process, _>("start_ns", rows().map(|process| process.start_ns))
        .like::<Process, _>("end_ns", rows().map(|process| process.end_ns))
        .like::<Process, _>("cpu_ns", all.iter().map(|&(id, _)| cpu_times[id]))
        .like::<Process, _>("exit_code", rows().map(|process| process.exit_code))
        .like::<Process, _>("bits", rows().map(|process| process.bits))
        .like::<Process, _>("working_folder", rows().map(|process| process.working_folder.as_deref()))
        .like::<Process, _>("peak_memory_bytes", rows().map(|process| process.peak_memory_bytes))
        .like::<Process, _>("read_bytes", rows().map(|process| process.read_bytes))
        .like::<Process, _>("written_bytes", rows().map(|process| process.written_bytes))
        .with_ids(process_id_field(), all.iter().map(|&(id, _)| Some(id)))
}

fn threads(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let rows = || names.threads.iter();
    of_processes(names, rows().map(|thread| thread.process))
        .like::<Thread, _>("tid", rows().map(|thread| thread.tid))
        .like::<Thread, _>("name", rows().map(|thread| thread.name.as_deref()))
        .like::<Thread, _>("start_ns", rows().map(|thread| thread.start_ns))
        .like::<Thread, _>("end_ns", rows().map(|thread| thread.end_ns))
        .with_ids(thread_id_field(), names.threads.entries().map(|(id, _)| Some(id)))
}

fn images(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let rows = || names.mappings.iter();
    let modules = || rows().map(|mapping| &names.modules[mapping.module]);
    of_processes(names, rows().map(|mapping| mapping.process))
        .with("module", "The name that its frames have.", modules().map(|module| Some(module.short_name())))
        .like::<Module, _>("path", modules().map(|module| Some(&*module.path)))
        .like::<Mapping, _>("address", rows().map(|mapping| Some(mapping.address)))
        .like::<Mapping, _>("bytes", rows().map(|mapping| Some(mapping.bytes)))
        .like::<Mapping, _>("start_ns", rows().map(|mapping| mapping.start_ns))
        .like::<Mapping, _>("end_ns", rows().map(|mapping| mapping.end_ns))
        .like::<Module, _>("build_id", modules().map(|module| module.build_id.as_deref()))
        .like::<Module, _>("pdb_path", modules().map(|module| module.pdb_path.as_deref()))
        .like::<Module, _>("pdb_guid", modules().map(|module| module.pdb_guid.as_deref()))
        .like::<Module, _>("pdb_age", modules().map(|module| module.pdb_age))
}
