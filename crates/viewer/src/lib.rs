//! The local server, and the page that it serves. Internal, routes included: use the `tracewell` crate.
//!
//! The data stays here, and the page asks for what is on screen. Nothing here knows how an answer is computed.

mod assets;
mod document;
mod report;
mod routes;
mod server;

use tracewell_analysis::relation::Scan;
use tracewell_analysis::{Analysis, Rows};
use tracewell_base::Progress;
use tracewell_engine::{ModuleReport, SymbolOptions};
use tracewell_model::Names;

pub use document::Document;
pub use report::report;
pub use server::Server;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Viewer {
    /// One trace, or two to compare.
    pub documents: Vec<Document>,
    pub symbols: SymbolOptions,
    pub progress: Progress,
    /// The command line's own tables, so that the two front ends cannot differ.
    pub symbol_rows: fn(&Names, &[ModuleReport]) -> Rows,
    pub write_csv: WriteCsv,
}

/// Writes these columns of a scan, or with none all.
pub type WriteCsv = for<'a> fn(&'a Analysis, Scan<'a>, &'a [&'a str], &mut Vec<u8>) -> Result<(), Failure>;
