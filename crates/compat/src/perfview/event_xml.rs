//! Every event as an XML element, as `DumpEventsAsXml` writes them.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use quick_xml::escape::escape;
use serde_json::{Map, Value};
use tracewell_analysis::Analysis;
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_query::{Row, Rows};

pub const START: &str = "<Events>\n";
/// The attributes after `MSec` that every event has, and their columns.
const SHARED: [(&str, &str); 5] = [
    ("PID", "pid"),
    ("PName", "process"),
    ("TID", "tid"),
    ("ProviderName", "provider"),
    ("EventName", "event"),
];

#[derive(Default)]
struct Attributes {
    text: String,
    names: HashSet<String>,
}

impl Attributes {
    /// A name that is taken gets a number, as in `PID_2`.
    fn add(&mut self, name: &str, value: &str) {
        let mut stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if !stem.starts_with(char::is_alphabetic) {
            stem.insert(0, '_');
        }
        let mut name = stem.clone();
        let mut number = 1;
        while self.names.contains(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        // XML cannot hold most control characters, even escaped.
        self.text += &format!(" {name}=\"{}\"", escape(value.replace(char::is_control, " ")));
        self.names.insert(name);
    }
}

fn element(event: Row<'_>) -> String {
    let mut attributes = Attributes::default();
    attributes.add("MSec", &format!("{:.4}", event.number("time_ns").unwrap_or(0.0) / 1e6));
    for (name, column) in SHARED {
        attributes.add(name, &event.value(column).to_string());
    }
    let own: Option<Map<String, Value>> =
        event.text("fields").and_then(|json| serde_json::from_str(&json).ok());
    for (name, value) in own.unwrap_or_default() {
        match value {
            Value::String(text) => attributes.add(&name, &text),
            other => attributes.add(&name, &other.to_string()),
        }
    }
    format!("  <Event{}/>\n", attributes.text)
}

pub fn write(analysis: &Analysis, out: &mut dyn Write) -> Result<()> {
    let columns = [&["time_ns", "fields"][..], &SHARED.map(|(_, column)| column)].concat();
    let render = |events: Rows| events.iter().map(element).collect::<String>();
    write!(out, "{START}")?;
    ALL_EVENTS
        .whole(analysis)?
        .map_rows(&columns, render, |text| anyhow::Ok(out.write_all(text.as_bytes())?))?;
    Ok(writeln!(out, "</Events>")?)
}
