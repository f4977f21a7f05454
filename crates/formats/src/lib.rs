//! Other profilers' files, in and out: a module for each format. Internal: use the `tracewell` crate.
//!
//! Nothing here knows a view.

mod diagnostics;
mod folded;
mod text;

use tracewell_model::{Input, Progress, TraceWriter};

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
    Folded,
}

/// The format of a file that begins with `head`.
pub fn detect(head: &[u8]) -> Option<Format> {
    folded::recognises(&text::of_head(head)).then_some(Format::Folded)
}

pub fn import(format: Format, input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    progress.begin("Reading", input.len());
    match format {
        Format::Folded => folded::read(text::open(input, progress), writer),
    }
}
