//! Other profilers' files, in and out: a module for each format. Internal: use the `tracewell` crate.
//!
//! Nothing here knows a view.

pub mod counter_log;
mod diagnostics;
mod earlier_export;
mod error;
mod export_format;
mod folded;
pub mod heap;
mod json;
mod outline;
mod perf;
mod perfview;
mod pprof;
mod registry;
mod resembling;
mod source;
mod text;
mod tree;

use std::io::Write;

use tracewell_model::Trace;

pub use earlier_export::is_export;
pub use error::{Error, Result};
pub use export_format::Export;
use outline::{Detail, Outline};
pub use perf::is_jit_map;
pub use registry::{Format, Rank, Source, detect, names};
pub use text::HEAD_BYTES;
pub use tree::Tree;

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
