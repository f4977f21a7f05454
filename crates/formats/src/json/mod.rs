//! The formats that are JSON. They are told apart by their top-level keys, which can come in any order.

pub mod chrome;
pub mod chrome_write;
pub mod firefox;
mod spans;
pub mod speedscope;
mod v8;

use std::collections::HashMap;
use std::io::Read;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tracewell_model::TraceWriter;
use tracewell_model::tables::Sample;

use crate::source::whole_ns;
use crate::{Error, Result, perfview, text};

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        match cause.is_io() {
            true => Self::Io(cause.into()),
            // The library's own limit, which it does not state.
            false if cause.to_string().starts_with("recursion limit") => {
                Self::Invalid("this JSON nests past the limit of 128".into())
            }
            false => Self::Invalid(format!("this JSON is damaged or is not a profile: {cause}")),
        }
    }
}

/// A number, bare or in quotes.
#[derive(Clone, Copy, Default)]
struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| text::finite(value.as_str()?));
        number.map(Self).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a number")))
    }
}

/// An id, which one producer writes as a number and another as text.
fn key(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.as_f64().filter(|_| value.is_f64()).map_or_else(|| value.to_string(), |id| id.to_string()),
    }
}

/// The keys of an object, with their values not yet read.
struct Fields<'a>(HashMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|value| value.get())
    }

    fn get<T: Deserialize<'a> + Default>(&self, name: &str) -> Result<T> {
        Ok(self.raw(name).map(serde_json::from_str).transpose()?.unwrap_or_default())
    }
}

/// A mention of a key that some profile has keeps other JSON in an archive from passing for one.
pub fn recognises(head: &str) -> bool {
    const KEYS: &str = "traceEvents ph stackFrames systemTraceEvents metadata callFrame functionName $schema shared \
                        profiles frames StackSource meta libs";
    let start: String = head.chars().filter(|letter| !letter.is_whitespace()).take(2).collect();
    matches!(&*start, "{\"" | "[{") && KEYS.split_whitespace().any(|key| head.contains(&format!("\"{key}\"")))
}

pub fn read(mut text: impl Read, writer: &mut TraceWriter) -> Result<()> {
    let mut bytes = Vec::new();
    text.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.trim_start().starts_with('[') {
        return chrome::read(&text, None, writer);
    }
    let fields = match serde_json::from_str(&text) {
        Ok(fields) => Fields(fields),
        Err(cause) => {
            let events =
                text.split_once("\"traceEvents\"").and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
            let Some(events) = events.filter(|_| cause.is_eof()) else { return Err(cause.into()) };
            writer.diagnose_with(&crate::diagnostics::CUT_SHORT, None, || cause.to_string());
            return chrome::read(events, None, writer);
        }
    };
    let has = |name| fields.raw(name).is_some();
    if has("traceEvents") || has("stackFrames") {
        chrome::read(fields.raw("traceEvents").unwrap_or("[]"), Some(&fields), writer)
    } else if has("shared") && has("profiles") {
        speedscope::read(&fields, writer)
    } else if has("nodes") || has("head") {
        v8::read(&text, writer)
    } else if has("meta") && has("threads") {
        firefox::read(&fields, writer)
    } else if has("StackSource") {
        read_perfview(fields.get("StackSource")?, writer);
        Ok(())
    } else {
        Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into()))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PerfViewSource {
    samples: Vec<PerfViewSample>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct PerfViewSample {
    time: Number,
    metric: Option<Number>,
    stack: Vec<String>,
}

fn read_perfview(source: PerfViewSource, writer: &mut TraceWriter) {
    (writer.manifest.source, writer.manifest.records) = ("perfview".into(), source.samples.len() as u64);
    let kind = writer.sample_kind(&perfview::unknown_kind());
    for sample in source.samples {
        let stack = perfview::stack_of(sample.stack.iter().map(String::as_str), writer);
        let weight = sample.metric.map_or(1.0, |metric| metric.0);
        writer.push(&Sample { stack, ..Sample::new(whole_ns(sample.time.0 * 1e6), kind, weight) });
    }
}
