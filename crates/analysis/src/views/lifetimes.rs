//! The views of things that start and end: processes, threads and loaded images.

use std::cmp::Reverse;

use tracewell_model::tables::{Mapping, Module, Process, Thread};
use tracewell_model::{Names, ProcessId, Row};

use crate::relation::{FieldValue, PROCESS_ID, THREAD_ID};
use crate::{Analysis, Result, Rows, Unit};

impl Rows {
    /// Adds a column that a stored table has too, and describes there.
    fn like<R: Row, T: FieldValue>(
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

    fn of_processes(names: &Names, ids: impl Iterator<Item = Option<ProcessId>> + Clone) -> Self {
        let processes = || ids.clone().map(|id| Some(&names.processes[id?]));
        Self::default()
            .with("process", "The name of the process.", processes().map(|process| process?.name.as_deref()))
            .like::<Process, _>("pid", processes().map(|process| process?.pid))
            .with(PROCESS_ID, "", ids.clone())
    }
}

/// The busiest come first.
pub fn processes(analysis: &Analysis) -> Result<Rows> {
    let mut all: Vec<(ProcessId, &Process)> = analysis.trace.names.processes.entries().collect();
    // The idle process would always lead, and says least.
    all.sort_by_key(|(_, process)| (process.pid == Some(0), Reverse(process.cpu_ns), process.start_ns));
    let rows = || all.iter().map(|(_, process)| process);
    Ok(Rows::default()
        .like::<Process, _>("pid", rows().map(|process| process.pid))
        .like::<Process, _>("parent_pid", rows().map(|process| process.parent_pid))
        .like::<Process, _>("name", rows().map(|process| process.name.as_deref()))
        .like::<Process, _>("command_line", rows().map(|process| process.command_line.as_deref()))
        .like::<Process, _>("start_ns", rows().map(|process| process.start_ns))
        .like::<Process, _>("end_ns", rows().map(|process| process.end_ns))
        .like::<Process, _>("cpu_ns", rows().map(|process| process.cpu_ns))
        .like::<Process, _>("exit_code", rows().map(|process| process.exit_code))
        .like::<Process, _>("bits", rows().map(|process| process.bits))
        .with(PROCESS_ID, "", all.iter().map(|&(id, _)| Some(id))))
}

pub fn threads(analysis: &Analysis) -> Result<Rows> {
    let names = &analysis.trace.names;
    let rows = || names.threads.iter();
    Ok(Rows::of_processes(names, rows().map(|thread| thread.process))
        .like::<Thread, _>("tid", rows().map(|thread| thread.tid))
        .like::<Thread, _>("name", rows().map(|thread| thread.name.as_deref()))
        .like::<Thread, _>("start_ns", rows().map(|thread| thread.start_ns))
        .like::<Thread, _>("end_ns", rows().map(|thread| thread.end_ns))
        .with(THREAD_ID, "", names.threads.entries().map(|(id, _)| Some(id))))
}

pub fn images(analysis: &Analysis) -> Result<Rows> {
    let names = &analysis.trace.names;
    let rows = || names.mappings.iter();
    let modules = || rows().map(|mapping| &names.modules[mapping.module]);
    Ok(Rows::of_processes(names, rows().map(|mapping| mapping.process))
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
        .in_unit(Unit::Identifier))
}
