//! Other profilers' files, in and out: a module for each format. Internal: use the `tracewell` crate.
//!
//! Nothing here knows a view.

mod apple;
mod call_graph;
mod callgrind;
pub mod counter_log;
mod diagnostics;
mod earlier_export;
mod error;
mod export_format;
mod folded;
pub mod heap;
mod jfr;
mod json;
mod ninja;
mod outline;
mod perf;
mod perfetto;
mod perfview;
mod pprof;
mod pstats;
mod registry;
mod resembling;
mod shard;
mod source;
mod stack_text;
mod text;
mod tree;

use std::io::Write;

use tracewell_frames::Detail;
use tracewell_model::Trace;

pub use earlier_export::is_export;
pub use error::{Error, Result};
pub use export_format::Export;
pub use json::clang;
use outline::Outline;
pub use perf::data::{PERF_HEADER_FILE, is_perf_part};
pub use perf::is_jit_map;
pub use registry::{Format, Rank, Source, detect, names};
pub use text::HEAD_BYTES;
pub use tree::Tree;

/// What goes into an export.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents<'a> {
    /// The sampling event; by default the trace's first.
    pub event: Option<&'a str>,
    pub has_command_lines: bool,
}

pub fn export(format: Export, trace: &Trace, contents: Contents<'_>, out: &mut dyn Write) -> Result<()> {
    let detail = Detail {
        // The other formats have a place of their own for threads.
        has_task_frames: matches!(format, Export::Folded | Export::PerfViewXml),
        has_lines: format == Export::Pprof,
        has_interpreter: false,
        drops_folders: false,
        drops_arguments: !contents.has_command_lines,
    };
    let write = match format {
        Export::Folded => folded::write,
        Export::Pprof => pprof::write,
        Export::Speedscope => json::speedscope::write,
        Export::Firefox => json::firefox::write,
        Export::Chrome => json::chrome_write::write,
        Export::PerfViewXml => perfview::write,
    };
    write(&Outline::new(trace, contents.event, detail)?, out)
}
