//! The views of things that start and end: processes, threads and loaded images.

use std::cmp::Reverse;
use std::sync::Arc;

use tracewell_model::tables::{Mapping, Module, Process, Thread};
use tracewell_model::{Names, ProcessId, Row};

use crate::relation::{Computed, Extended, FieldValue, PROCESS_ID, THREAD_ID};
use crate::{Analysis, Field, FieldKind, Relation, Result, Rows, Unit, process_tree};

impl Rows {
    /// Adds a column that a stored table has too, and describes there.
    pub(super) fn like<R: Row, T: FieldValue>(
        self,
        name: &'static str,
        values: impl Iterator<Item = Option<T>>,
    ) -> Self {
        self.with(
            name,
            R::TABLE.position(name).map_or("", |column| R::TABLE.columns[column].description()),
            values,
        )
    }

    pub(crate) fn of_processes(names: &Names, ids: impl Iterator<Item = Option<ProcessId>> + Clone) -> Self {
        let processes = || ids.clone().map(|id| Some(&names.processes[id?]));
        Self::default()
            .with("process", "The name of the process.", processes().map(|process| process?.name.as_deref()))
            .like::<Process, _>("pid", processes().map(|process| process?.pid))
            .with(PROCESS_ID, "", ids.clone())
    }
}

/// The busiest come first.
pub fn processes(analysis: &Analysis) -> Rows {
    let mut all: Vec<(ProcessId, &Process)> = analysis.trace.names.processes.entries().collect();
    // The idle process would always lead, and says least.
    all.sort_by_key(|(_, process)| (process.pid == Some(0), Reverse(process.cpu_ns), process.start_ns));
    list(&all)
}

/// A parent comes first, then its children in the order in which they started.
pub fn process_tree(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let members = process_tree::members(names);
    let all: Vec<_> =
        members.iter().map(|member| (member.process, &names.processes[member.process])).collect();
    list(&all).with(
        "depth",
        "How many ancestors it has in the trace.",
        members.iter().map(|member| Some(member.depth)),
    )
}

/// Adds the command line of each row's process, when it is read: those of a night's build fill hundreds of megabytes.
pub fn with_command_lines(analysis: &Analysis, rows: Rows) -> Result<Arc<dyn Relation>> {
    let (mut relation, trace) = (Extended::new(Arc::new(rows)), analysis.trace.clone());
    let column = Computed::new(vec![relation.find(PROCESS_ID)?], move |_, batch| {
        let process = |row| trace.names.processes.get(batch.columns[0].int(row)? as usize);
        <&str>::column((0..batch.rows).map(|row| process(row)?.command_line.as_deref()))
    });
    relation.add(Field::new("command_line", "The program and its arguments.", FieldKind::Text), column);
    Ok(Arc::new(relation))
}

fn list(all: &[(ProcessId, &Process)]) -> Rows {
    let rows = || all.iter().map(|(_, process)| process);
    Rows::default()
        .like::<Process, _>("pid", rows().map(|process| process.pid))
        .like::<Process, _>("parent_pid", rows().map(|process| process.parent_pid))
        .like::<Process, _>("name", rows().map(|process| process.name.as_deref()))
        .like::<Process, _>("start_ns", rows().map(|process| process.start_ns))
        .like::<Process, _>("end_ns", rows().map(|process| process.end_ns))
        .like::<Process, _>("cpu_ns", rows().map(|process| process.cpu_ns))
        .like::<Process, _>("exit_code", rows().map(|process| process.exit_code))
        .like::<Process, _>("bits", rows().map(|process| process.bits))
        .like::<Process, _>("working_folder", rows().map(|process| process.working_folder.as_deref()))
        .like::<Process, _>("peak_memory_bytes", rows().map(|process| process.peak_memory_bytes))
        .like::<Process, _>("read_bytes", rows().map(|process| process.read_bytes))
        .like::<Process, _>("written_bytes", rows().map(|process| process.written_bytes))
        .with(PROCESS_ID, "", all.iter().map(|&(id, _)| Some(id)))
}

pub fn threads(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let rows = || names.threads.iter();
    Rows::of_processes(names, rows().map(|thread| thread.process))
        .like::<Thread, _>("tid", rows().map(|thread| thread.tid))
        .like::<Thread, _>("name", rows().map(|thread| thread.name.as_deref()))
        .like::<Thread, _>("start_ns", rows().map(|thread| thread.start_ns))
        .like::<Thread, _>("end_ns", rows().map(|thread| thread.end_ns))
        .with(THREAD_ID, "", names.threads.entries().map(|(id, _)| Some(id)))
}

pub fn images(analysis: &Analysis) -> Rows {
    let names = &analysis.trace.names;
    let rows = || names.mappings.iter();
    let modules = || rows().map(|mapping| &names.modules[mapping.module]);
    Rows::of_processes(names, rows().map(|mapping| mapping.process))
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
        .in_unit(Unit::Identifier)
}
