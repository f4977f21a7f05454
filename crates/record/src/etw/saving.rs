//! From the logs and the journal of a recording to its file.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use tracewell_base::{Input, Progress};
use tracewell_etl::write::{Annotator, NoAnnotations, merge};
use tracewell_model::tables::{Counter, Mark, Sample, SampleKind, Thread};
use tracewell_model::{DiagnosticKind, ProcessId, Row, Severity, Trace, TraceWriter};
use tracewell_store::Result;
use tracewell_store::journal::{self, Parts};

use super::Windows;
use super::collected::{Collected, logs_in};
use super::narrowing::narrowed;
use super::running::{self, Running};
use crate::flags;
use crate::sealed::{Log, Sealed};

pub const NO_SAMPLES: DiagnosticKind = DiagnosticKind {
    name: "no_samples",
    severity: Severity::Warning,
    message: "PROFILE was on, and the sampling timer gave no samples.",
    remedy: Some("Security software or a hypervisor can hold the timer. Update it, or restart Windows."),
};
/// In a shorter recording, having no samples says nothing.
const TIME_FOR_SAMPLES_NS: i64 = 200_000_000;

pub fn import(log: Input, scratch: &Path, progress: &Progress) -> Result<TraceWriter> {
    let mut writer = TraceWriter::new(scratch.into());
    tracewell_etl::import(&[log], &Default::default(), &mut writer, progress)
        .map_err(std::io::Error::other)?;
    Ok(writer)
}

/// Gives the journal's counters and CPU times to the processes that the log knows by those pids at those times.
fn add_polled(polled: &Trace, writer: &mut TraceWriter) -> Result<()> {
    let origins = polled.manifest.origin_unix_ns.zip(writer.manifest.origin_unix_ns);
    let shift_ns = origins.map_or(0, |(own, logged)| own - logged);
    let mut holders: HashMap<Option<u32>, Vec<(i64, ProcessId)>> = HashMap::new();
    for (row, process) in writer.names.processes.entries() {
        holders.entry(process.pid).or_default().push((process.start_ns.unwrap_or(i64::MIN), row));
    }
    holders.values_mut().for_each(|holders| holders.sort_unstable_by_key(|holder| holder.0));
    // Each is matched once, at the reading that first saw it.
    let mut matched: HashMap<ProcessId, Option<ProcessId>> = HashMap::new();
    let mut holder = |own: ProcessId, time_ns: i64| {
        *matched.entry(own).or_insert_with(|| {
            let holders = holders.get(&polled.names.processes[own].pid)?;
            Some(holders[holders.partition_point(|holder| holder.0 <= time_ns).saturating_sub(1)].1)
        })
    };
    polled.for_each(|row: Counter| {
        let time_ns = (row.time_ns + shift_ns).max(0);
        let process = row.process.and_then(|own| holder(own, time_ns));
        let name = writer.name(polled.names.text(row.name));
        if process.is_some() == row.process.is_some() {
            writer.push(&Counter { time_ns, process, name, ..row });
        }
    })?;
    let mut threads = HashMap::new();
    polled.for_each(|row: Sample| {
        let own = row.thread.and_then(|thread| polled.names.threads[thread].process);
        let time_ns = row.time_ns + shift_ns;
        let Some(process) = own.and_then(|own| holder(own, time_ns + row.weight as i64)) else { return };
        let described = &mut writer.names.processes[process];
        *described.cpu_ns.get_or_insert(0) += row.weight as i64;
        let time_ns = time_ns.max(described.start_ns.unwrap_or(0));
        let add = || writer.add_thread(Thread { process: Some(process), ..Thread::default() });
        let thread = Some(*threads.entry(process).or_insert_with(add));
        let kind = writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
        writer.push(&Sample { thread, ..Sample::new(time_ns, kind, row.weight) });
    })?;
    writer.names.diagnostics.extend(polled.names.diagnostics.iter().cloned());
    writer.manifest.command.clone_from(&polled.manifest.command);
    writer.manifest.requested.clone_from(&polled.manifest.requested);
    Ok(())
}

/// The logs as one, and what that holds. `marks` have times in nanoseconds since 1970.
pub fn merged(
    machine: &dyn Annotator,
    collected: &Collected,
    marks: Vec<(i64, String)>,
    scratch: &Path,
    progress: &Progress,
) -> Result<(File, TraceWriter)> {
    let inputs = collected.inputs()?;
    let mut merged = tempfile::tempfile_in(scratch)?;
    merge(&inputs, machine, &collected.additions(&inputs, marks), false, &mut merged, progress)?;
    let mut writer =
        import(Input::from_file("the merged log".to_owned(), merged.try_clone()?)?, scratch, progress)?;
    collected.warnings.give_to(&mut writer);
    Ok((merged, writer))
}

/// Reads a journal with its logs; `None` if it has none. A recording that runs goes on, and one whose recorder is
/// gone is ended.
pub fn read_journal(
    windows: Option<&dyn Windows>,
    folder: &Path,
    scratch: &Path,
    progress: &Progress,
) -> Option<Result<Trace>> {
    let noted = Running::read(folder);
    if noted.is_none() && logs_in(folder).is_empty() {
        return None;
    }
    let read = || {
        let parts = Parts::in_folder(folder)?;
        let collected = match (windows, noted) {
            (Some(windows), Some(running)) if journal::is_growing(folder) => {
                running.snapshot(windows, scratch)?
            }
            (Some(windows), Some(_)) => running::recover(windows, folder, None)?,
            (None, Some(running)) => running.as_it_lies(),
            (_, None) => Collected { files: logs_in(folder), ..Collected::default() },
        };
        let machine = windows.map_or(&NoAnnotations as &dyn Annotator, |windows| windows);
        Ok(seal(machine, &parts, &collected, scratch, progress)?.trace)
    };
    Some(read())
}

pub fn seal(
    machine: &dyn Annotator,
    parts: &Parts,
    collected: &Collected,
    scratch: &Path,
    progress: &Progress,
) -> Result<Sealed> {
    let polled = parts.read(scratch, progress)?;
    let origin_ns = polled.manifest.origin_unix_ns.unwrap_or(0);
    let marks =
        polled.rows::<Mark>()?.into_iter().map(|mark| (origin_ns + mark.time_ns, mark.text)).collect();
    let (merged, mut writer) = merged(machine, collected, marks, scratch, progress)?;
    add_polled(&polled, &mut writer)?;
    let mut trace = writer.seal()?;
    let manifest = &trace.manifest;
    if manifest.requested.iter().any(|flag| flag == flags::PROFILE)
        && manifest.duration_ns >= TIME_FOR_SAMPLES_NS
        && trace.row_count(Sample::TABLE) == 0
    {
        let mut noted = TraceWriter::for_journal();
        noted.diagnose(&NO_SAMPLES, 1, None);
        trace.names.diagnostics.extend(noted.into_names().diagnostics);
    }
    Ok(match &polled.manifest.followed {
        Some(followed) => Sealed { trace: narrowed(trace, followed, scratch, progress)?, log: Log::Withheld },
        None => Sealed { trace, log: Log::Merged(merged) },
    })
}
