//! The formats that are JSON. They are told apart by their top-level keys, which can come in any order.

pub mod chrome;
mod chrome_event;
pub mod chrome_write;
pub mod clang;
pub mod firefox;
mod intervals;
mod nesting;
mod perfview;
mod spans;
pub mod speedscope;
pub mod unread;
pub mod v8;
mod values;

use tracewell_base::{Input, Progress};
use tracewell_model::TraceWriter;

use crate::error::{Error, Result};
use chrome::Surroundings;
use unread::{Fields, Json};

struct Dialect {
    name: &'static str,
    /// The object has every key of one of these lists.
    keys: &'static [&'static [&'static str]],
    /// Other keys, at any depth, that may come so early that they hide those in a large file's head.
    early_keys: &'static [&'static str],
    read: fn(&Fields, &mut TraceWriter) -> Result<()>,
}

const DIALECTS: [Dialect; 5] = [
    Dialect {
        name: "Chrome traces",
        keys: &[&["traceEvents"], &["stackFrames"]],
        early_keys: &["ph", "systemTraceEvents", "metadata"],
        read: |file, writer| chrome::read(file.unread("traceEvents"), Surroundings::Whole(file), writer),
    },
    Dialect {
        name: "speedscope",
        keys: &[&["shared", "profiles"]],
        early_keys: &["$schema", "frames"],
        read: speedscope::read,
    },
    Dialect {
        name: "V8 profiles",
        keys: &[&["nodes"], &["head"]],
        early_keys: &["callFrame", "functionName"],
        read: v8::read,
    },
    Dialect {
        name: "Firefox profiles",
        keys: &[&["meta", "threads"], &["profile", "fileType"]],
        early_keys: &["libs", "frameTable", "stackTable", "processType"],
        read: firefox::read,
    },
    Dialect { name: "PerfView's JSON", keys: &[&["StackSource"]], early_keys: &[], read: perfview::read },
];
/// Keys that too much other JSON has, for their mention to mean anything.
const COMMON_KEYS: [&str; 5] = ["nodes", "head", "threads", "profile", "fileType"];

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

pub fn read(input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    let whole = Json::of_file(input, progress)?;
    // Only Chrome's events may be a bare array, and only they are of use when the file is cut short.
    if whole.is_array()? {
        return chrome::read(Some(&whole), Surroundings::None, writer);
    }
    let (file, is_whole) = whole.fields_so_far()?;
    if !is_whole && let Some(cause) = whole.damage() {
        let Some(events) = file.unread("traceEvents") else { return Err(cause.into()) };
        return chrome::read(Some(events), Surroundings::Damaged(cause), writer);
    }
    let has_all = |keys: &&[&str]| keys.iter().all(|key| file.unread(key).is_some());
    let outcome = match DIALECTS.iter().find(|dialect| dialect.keys.iter().any(has_all)) {
        Some(dialect) => (dialect.read)(&file, writer),
        None => Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into())),
    };
    outcome.map_err(|error| whole.explain(error))
}
