//! Reads and writes Windows event trace logs, with no Windows API. Internal: use the `tracewell` crate.
//!
//! `container` turns files into records in time order, `events` turns records into rows, one module for each
//! family of events, `schemas` says how payloads are laid out, and `stacks` gives those rows their stacks.

mod annotator;
mod capabilities;
mod census;
mod container;
mod dense;
mod diagnostics;
pub mod diagsession;
mod error;
mod events;
mod flaws;
mod ids;
pub mod kernel;
mod options;
mod regions;
mod schemas;
mod stacks;
pub mod write;

use tracewell_base::{Input, Progress};
use tracewell_model::TraceWriter;

pub use census::{Census, census};
pub use container::clock::{filetime_to_unix_ns, unix_ns_to_filetime};
use container::index::Index;
use container::logfile::LogfileHeader;
pub use error::Error;
pub use ids::class::MERGED as CLASSES_OF_MERGING;
pub use options::{BadFile, Decoding, Options};

/// Whether a file that starts with `head` is an ETL. Its first 512 bytes are enough.
pub fn recognises(head: &[u8]) -> bool {
    LogfileHeader::record(head).is_some()
}

/// Sorts files into those of each machine, whose pids and addresses must not mix.
pub fn by_machine(inputs: Vec<Input>) -> Vec<Vec<Input>> {
    let mut machines: Vec<(Option<LogfileHeader>, Vec<Input>)> = Vec::new();
    for input in inputs {
        let header = input.read_at_most(0, 512).ok().and_then(|head| LogfileHeader::parse(&head));
        let is_same =
            |other: &LogfileHeader| header.as_ref().is_some_and(|own| own.shares_machine_with(other));
        match machines.iter_mut().find(|(other, _)| other.as_ref().is_some_and(is_same)) {
            Some((_, files)) => files.push(input),
            None => machines.push((header, vec![input])),
        }
    }
    machines.into_iter().map(|(_, files)| files).collect()
}

/// Fails if two of these files hold the same records.
pub fn refuse_repeats(inputs: &[Input]) -> Result<(), Error> {
    container::repeats::refuse(&Index::build(inputs)?)
}

/// Reads files of one machine as one trace, into an empty writer. A damaged file gives what it holds, and diagnostics.
pub fn import(
    inputs: &[Input],
    decoding: &Decoding,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> Result<(), Error> {
    let index = Index::build(inputs)?;
    container::repeats::refuse(&index)?;
    let mut schemas = schemas::Schemas::new(&decoding.schemas, &decoding.elsewhere, &index);
    let totals = loop {
        progress.begin("Reading", index.buffers.iter().map(|buffer| u64::from(buffer.header.size)).sum());
        let mut importer = events::Importer::new(writer, &index, decoding, schemas);
        let totals = container::merge::run(&index, &mut importer, progress)?;
        schemas = importer.finish();
        if schemas.confirm() {
            break totals;
        }
        writer.start_again();
    };
    writer.manifest.records += totals.records;
    diagnostics::of_container(writer, &index, &totals);
    Ok(())
}
