//! One of Chrome's trace events, as the Trace Event Format has it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::values::{Number, Time, key};

const NS_PER_MICROSECOND: f64 = 1e3;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TraceEvent<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, str>,
    name: Option<String>,
    pub cat: Option<String>,
    pub pid: Value,
    pub tid: Value,
    pub id: Value,
    /// An id that says whether it is `local` to its process or `global`.
    id2: Value,
    scope: Value,
    /// A key of `stackFrames`.
    pub sf: Value,
    /// Names of frames, outermost first.
    pub stack: Value,
    ts: Time,
    dur: Option<Time>,
    tdur: Option<Time>,
    args: Option<&'a RawValue>,
}

impl<'a> TraceEvent<'a> {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }

    pub fn time_ns(&self) -> i64 {
        self.ts.in_ns(NS_PER_MICROSECOND)
    }

    pub fn length_ns(&self) -> i64 {
        self.dur.or(self.tdur).unwrap_or_default().in_ns(NS_PER_MICROSECOND)
    }

    /// As JSON.
    pub fn arguments(&self) -> &'a str {
        self.args.map_or("{}", RawValue::get)
    }

    fn argument_values(&self) -> Map<String, Value> {
        serde_json::from_str(self.arguments()).unwrap_or_default()
    }

    /// What tells it from others of its name: the argument `detail`, as clang has it, or else the first text.
    pub fn detail(&self) -> Option<String> {
        let arguments = self.args.map(|_| self.argument_values())?;
        arguments.get("detail").into_iter().chain(arguments.values()).find_map(Value::as_str).map(Into::into)
    }

    /// `-ftime-trace` ends with a sum for each kind of work, drawn as a slice on a thread that does not exist.
    pub fn is_clangs_total(&self) -> bool {
        self.name().is_some_and(|name| name.starts_with("Total "))
            && self.argument_values().contains_key("avg ms")
    }

    /// What an asynchronous beginning shares with its end.
    pub fn operation(&self) -> [String; 5] {
        let global = self.id2.get("global");
        let process = if global.is_some() { String::new() } else { key(&self.pid) };
        let id = global.or(self.id2.get("local")).unwrap_or(&self.id);
        [
            process,
            key(&self.scope),
            self.cat.clone().unwrap_or_default(),
            key(id),
            self.name().unwrap_or_default().into(),
        ]
    }

    /// The name and the value of each series of a counter.
    pub fn readings(&self) -> Vec<(String, f64)> {
        let mut counter = self.name().unwrap_or("(unnamed)").to_owned();
        if !self.id.is_null() {
            counter = format!("{counter}[{}]", key(&self.id));
        }
        let reading = |(series, value): (String, Value)| {
            let name = if series == "value" { counter.clone() } else { format!("{counter}.{series}") };
            Some((name, Number::deserialize(value).ok()?.0))
        };
        self.argument_values().into_iter().filter_map(reading).collect()
    }
}
