//! Other profilers' files, in and out: a module for each format. Internal: use the `tracewell` crate.
//!
//! Nothing here knows a view.

pub mod counter_log;
mod diagnostics;
mod earlier_export;
mod folded;
pub mod heap;
mod json;
mod outline;
mod perf;
mod perfview;
mod pprof;
mod source;
mod text;
mod tree;

use std::io::Write;

use tracewell_base::{Input, Progress};
use tracewell_model::{Trace, TraceWriter};

pub use earlier_export::is_export;
use outline::{Detail, Outline};
use perf::JitMaps;
pub use perf::is_jit_map;
pub use tree::Tree;

/// How much of a file [`detect`] needs.
pub const HEAD_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// A format that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    PerfData,
    PerfScript,
    Pprof,
    PerfViewXml,
    GcDump,
    V8Heap,
    /// Chrome, V8, speedscope, Firefox Profiler or PerfView.
    Json,
    /// perfmon's CSV or TSV.
    CounterLog,
    Folded,
}

/// The format of a file that begins with `head`.
pub fn detect(head: &[u8]) -> Option<Format> {
    let text = text::of_head(head);
    let matches = [
        (Format::PerfData, perf::data::recognises(head)),
        (Format::GcDump, heap::gcdump::recognises(head)),
        (Format::V8Heap, heap::v8::recognises(&text)),
        (Format::Pprof, pprof::recognises(head)),
        (Format::PerfViewXml, perfview::recognises(&text)),
        (Format::Json, json::recognises(&text)),
        (Format::CounterLog, counter_log::recognises(&text)),
        (Format::PerfScript, perf::script::recognises(&text)),
        (Format::Folded, folded::recognises(&text)),
    ];
    matches.into_iter().find_map(|(format, is_match)| is_match.then_some(format))
}

/// `jit_maps` are the files that lay beside it in an archive, and that [`is_jit_map`] accepts.
pub fn import(
    format: Format,
    input: &Input,
    jit_maps: &[Input],
    log_options: &counter_log::LogOptions,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> Result<()> {
    progress.begin("Reading", input.len());
    let text = || text::open(input, progress);
    match format {
        Format::PerfData => perf::data::read(input, &JitMaps::read(jit_maps)?, writer, progress),
        Format::PerfScript => perf::script::read(text(), &JitMaps::read(jit_maps)?, writer),
        Format::Pprof => pprof::read(input, writer),
        Format::PerfViewXml => perfview::read(text(), writer),
        Format::GcDump => heap::gcdump::read(input, writer),
        Format::V8Heap => heap::v8::read(text(), writer),
        Format::Json => json::read(text(), writer),
        Format::CounterLog => counter_log::read(input, log_options, writer, progress),
        Format::Folded => folded::read(text(), writer),
    }
}

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Folded,
    Pprof,
    Speedscope,
    Firefox,
    Chrome,
    PerfViewXml,
}

/// Writes the samples of one event, by default the trace's first.
pub fn export(format: Export, trace: &Trace, event: Option<&str>, out: &mut dyn Write) -> Result<()> {
    let outline = |detail| Outline::new(trace, event, detail);
    match format {
        Export::Folded => folded::write(&outline(Detail::TaskFrames)?, out),
        Export::Pprof => pprof::write(&outline(Detail::Lines)?, out),
        Export::Speedscope => json::speedscope::write(&outline(Detail::Functions)?, out),
        Export::Firefox => json::firefox::write(&outline(Detail::Functions)?, out),
        Export::Chrome => json::chrome_write::write(&outline(Detail::Functions)?, out),
        Export::PerfViewXml => perfview::write(&outline(Detail::TaskFrames)?, out),
    }
}
