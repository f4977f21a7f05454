//! Registry operations. They name a key by its control block, and an open adds a path below that.

use tracewell_fields::Decoded;
use tracewell_model::TraceWriter;
use tracewell_model::tables::Registry;

use super::paths::{Naming, Paths};
use crate::events::event::{Event, Outcome};
use crate::events::sink::Sink;

#[derive(Default)]
pub struct Keys(Paths);

/// What a record's text is.
enum Text {
    Subkey,
    Value,
    Nothing,
}

impl Keys {
    pub fn add(&mut self, sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let paths = &mut self.0;
        let handle = fields.int("KeyHandle")?;
        let text = fields.bytes("KeyName").unwrap_or_default();
        let (operation, meaning) = match id & 0xFF {
            10 => ("create", Text::Subkey),
            11 => ("open", Text::Subkey),
            12 => ("delete", Text::Nothing),
            13 => ("query", Text::Nothing),
            14 => ("set_value", Text::Value),
            15 => ("delete_value", Text::Value),
            16 => ("query_value", Text::Value),
            17 => ("list_keys", Text::Nothing),
            18 => ("list_values", Text::Nothing),
            19 => ("query_values", Text::Nothing),
            20 => ("set_info", Text::Nothing),
            21 => ("flush", Text::Nothing),
            opcode @ 22..=25 => {
                let naming = [Naming::Created, Naming::Freed].get(usize::from(opcode - 22));
                paths.name_handle(handle, text, naming.copied().unwrap_or(Naming::Present));
                return Some(Outcome::Noted);
            }
            26 => ("virtualize", Text::Nothing),
            27 => ("close", Text::Nothing),
            28 => ("set_security", Text::Nothing),
            _ => ("query_security", Text::Nothing),
        };
        let (key, value) = match (meaning, paths.of_handle(handle), paths.text(text)) {
            (Text::Value, key, value) => (key, value),
            (Text::Subkey, Some(parent), Some(relative)) => (Some(paths.below(parent, relative)), None),
            (_, key, text) => (key.or(text), None),
        };
        let (time_ns, duration_ns) =
            fields.int("InitialTime").filter(|&ticks| ticks != 0).map(|ticks| event.since(ticks)).unzip();
        let row = Registry {
            time_ns: time_ns.unwrap_or(event.time_ns),
            duration_ns,
            thread: event.actor(),
            operation: sink.word(operation),
            key: paths.name(sink.writer, key),
            value: paths.name(sink.writer, value),
            result: fields.int("Status").map(|status| (status as u32).into()),
            stack: None,
        };
        sink.push(&row);
        Some(Outcome::Row)
    }

    pub fn finish(self, writer: &mut TraceWriter) {
        self.0.finish(writer, |_| {});
    }
}
