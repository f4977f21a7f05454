//! The formats that are JSON. They are told apart by their top-level keys, which can come in any order.

pub mod chrome;
mod chrome_event;
pub mod chrome_write;
pub mod firefox;
mod perfview;
mod spans;
pub mod speedscope;
mod v8;
mod values;

use std::io::Read;

use tracewell_model::TraceWriter;

use crate::diagnostics;
use crate::error::{Error, Result};
use values::Fields;

struct Dialect {
    name: &'static str,
    /// The object has every key of one of these lists.
    keys: &'static [&'static [&'static str]],
    /// Other keys, at any depth, that may come so early that they hide those in a large file's head.
    early_keys: &'static [&'static str],
    /// Takes the whole text, and its keys.
    read: for<'a> fn(&'a str, &Fields<'a>, &mut TraceWriter) -> Result<()>,
}

const DIALECTS: [Dialect; 5] = [
    Dialect {
        name: "Chrome traces",
        keys: &[&["traceEvents"], &["stackFrames"]],
        early_keys: &["ph", "systemTraceEvents", "metadata"],
        read: |_, file, writer| chrome::read(file.raw("traceEvents").unwrap_or("[]"), Some(file), writer),
    },
    Dialect {
        name: "speedscope",
        keys: &[&["shared", "profiles"]],
        early_keys: &["$schema", "frames"],
        read: |_, file, writer| speedscope::read(file, writer),
    },
    Dialect {
        name: "V8 profiles",
        keys: &[&["nodes"], &["head"]],
        early_keys: &["callFrame", "functionName"],
        read: |text, _, writer| v8::read(text, writer),
    },
    Dialect {
        name: "Firefox profiles",
        keys: &[&["meta", "threads"]],
        early_keys: &["libs"],
        read: |_, file, writer| firefox::read(file, writer),
    },
    Dialect {
        name: "PerfView's JSON",
        keys: &[&["StackSource"]],
        early_keys: &[],
        read: |_, file, writer| perfview::read(file, writer),
    },
];
/// Keys that too much other JSON has, for their mention to mean anything.
const COMMON_KEYS: [&str; 3] = ["nodes", "head", "threads"];

pub fn names() -> impl Iterator<Item = &'static str> {
    DIALECTS.iter().map(|dialect| dialect.name)
}

/// A mention of a key that some profile has keeps other JSON in an archive from passing for one.
pub fn recognises(head: &str) -> bool {
    let start: String = head.chars().filter(|letter| !letter.is_whitespace()).take(2).collect();
    let mut keys =
        DIALECTS.iter().flat_map(|dialect| dialect.keys.iter().copied().flatten().chain(dialect.early_keys));
    matches!(&*start, "{\"" | "[{")
        && keys.any(|key| !COMMON_KEYS.contains(key) && head.contains(&format!("\"{key}\"")))
}

pub fn read(mut text: impl Read, writer: &mut TraceWriter) -> Result<()> {
    let mut bytes = Vec::new();
    text.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // Only Chrome's events may be a bare array, and only they are of use when the file is cut short.
    if text.trim_start().starts_with('[') {
        return chrome::read(&text, None, writer);
    }
    let file = match serde_json::from_str(&text) {
        Ok(fields) => Fields(fields),
        Err(cause) => {
            let events =
                text.split_once("\"traceEvents\"").and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
            let Some(events) = events.filter(|_| cause.is_eof()) else { return Err(cause.into()) };
            writer.diagnose_with(&diagnostics::CUT_SHORT, None, || cause.to_string());
            return chrome::read(events, None, writer);
        }
    };
    let has_all = |keys: &&[&str]| keys.iter().all(|key| file.raw(key).is_some());
    match DIALECTS.iter().find(|dialect| dialect.keys.iter().any(has_all)) {
        Some(dialect) => (dialect.read)(&text, &file, writer),
        None => Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into())),
    }
}
