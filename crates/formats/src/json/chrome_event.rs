//! One of Chrome's trace events, as the Trace Event Format has it.

use std::borrow::Cow;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::values::{Number, Time, key};
use crate::source::MOST_NS;

const NS_PER_MICROSECOND: f64 = 1e3;
const SHORT_EVENT_BYTES: usize = 64;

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
    /// Its pid and tid as text.
    #[serde(skip)]
    pub task: (String, String),
    /// For the start of a span.
    #[serde(skip)]
    pub detail: Option<String>,
    /// What puts its time among those of other files.
    #[serde(skip)]
    pub shift_ns: i64,
}

impl<'a> TraceEvent<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        let mut event: Self = serde_json::from_str(text)?;
        event.task = (key(&event.pid), key(&event.tid));
        if matches!(&*event.ph, "B" | "X" | "b" | "S") {
            event.detail = event.find_detail();
        }
        Ok(event)
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }

    pub fn time_ns(&self) -> i64 {
        self.ts.in_ns(NS_PER_MICROSECOND).saturating_add(self.shift_ns).min(MOST_NS)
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
    fn find_detail(&self) -> Option<String> {
        let arguments = self.args.map(|_| self.argument_values())?;
        let detail = arguments.get("detail").into_iter().chain(arguments.values()).find_map(Value::as_str)?;
        // clang's optimiser knows a function only by its linker name.
        Some(if self.name() == Some("OptFunction") {
            tracewell_symbols::demangle(detail)
        } else {
            detail.into()
        })
    }

    /// `-ftime-trace` ends with a sum for each kind of work, drawn as a slice on a thread that does not exist.
    pub fn is_clangs_total(&self) -> bool {
        self.name().is_some_and(|name| name.starts_with("Total "))
            && self.argument_values().contains_key("avg ms")
    }

    /// From version 19, clang writes the reading of a header as a beginning that its end follows at once.
    pub fn is_clangs_source(&self) -> bool {
        self.name() == Some("Source") && self.cat.as_deref() == Some("Source")
    }

    /// What an asynchronous beginning shares with its end.
    pub fn operation(&self) -> Box<str> {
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
        .join("\0")
        .into()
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

/// The events of an array, as far as it makes sense.
pub struct Events<'a> {
    pub all: Vec<serde_json::Result<TraceEvent<'a>>>,
    pub damage: Option<serde_json::Error>,
}

impl<'a> Events<'a> {
    pub fn parse(array: &'a str) -> Self {
        let mut events = Self { all: Vec::with_capacity(array.len() / SHORT_EVENT_BYTES), damage: None };
        events.damage = serde_json::Deserializer::from_str(array).deserialize_seq(&mut events).err();
        events
    }
}

impl<'de> Visitor<'de> for &mut Events<'de> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an array of trace events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.all.push(TraceEvent::parse(item.get()));
        }
        Ok(())
    }
}
