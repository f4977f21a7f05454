//! Tells whether two traces hold the same data, so that it is not counted twice.
//!
//! Rows decide, and never files: a copy may be packed, converted, trimmed or saved earlier. Two traces share data if
//!
//! - they have the same rows altogether;
//! - one is an export of the other, with the same cost in each stack;
//! - one is another tool's text of the other, with samples at the same intervals on the same threads;
//! - one has samples at the very moments of the other's, as a part of it in another format has;
//! - they are on one clock, and have rows in common where they overlap; or
//! - they have no clock, and where they overlap one has no row that the other lacks.
//!
//! Traces of two machines never do, nor do equal rows at other times of day.

mod contents;
mod keys;
mod moments;
mod profiles;
mod rhythm;
mod runs;

use tracewell_model::{Manifest, Result, Trace};

pub use contents::Contents;
use keys::of_text;
pub use runs::{Likeness, RunIdentity};

/// Tells a whole copy of a recording from the original, which nothing replaces unasked.
pub fn mark_as_copy(trace: &mut Trace) -> Result<()> {
    if is_original_recording(&trace.manifest) {
        trace.manifest.made_from = Contents::of(trace)?.originals();
    }
    Ok(())
}

pub fn is_original_recording(manifest: &Manifest) -> bool {
    manifest.source == "recording" && manifest.made_from.is_empty()
}

/// A short name for some text, which may be a file's.
pub fn digest(text: &str) -> String {
    format!("{:016x}", of_text(text))
}
