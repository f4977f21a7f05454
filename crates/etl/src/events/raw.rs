//! Keeps a record in `events` as it is: its kind and its bytes.

use tracewell_model::tables::{self, EventType};
use tracewell_model::{EventTypeId, FastMap, RowRef, ThreadId, TraceWriter};
use xxhash_rust::xxh3::xxh3_64;

use super::Event;
use crate::container::record::{Source, item};
use crate::{ids, names};

#[derive(Default)]
pub struct RawEvents {
    /// By source, version, and the hash of a TraceLogging schema: those events mostly share the id 0.
    types: FastMap<(Source, u16, Option<u64>), EventTypeId>,
    payload: Vec<u8>,
}

impl RawEvents {
    pub(super) fn add(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        thread: Option<ThreadId>,
    ) -> RowRef {
        let key =
            (event.source, event.record.version, event.record.item(item::TRACELOGGING_SCHEMA).map(xxh3_64));
        let event_type = *self.types.entry(key).or_insert_with(|| writer.event_type(&event_type(event)));
        let mut payload = std::mem::take(&mut self.payload);
        event.record.payload.clone_into(&mut payload);
        let row = tables::Event {
            time_ns: event.time_ns,
            thread,
            cpu: Some(event.cpu),
            event: event_type,
            fields: None,
            payload: Some(payload),
            stack: None,
        };
        let written = writer.push(&row);
        self.payload = row.payload.unwrap_or_default();
        written
    }
}

fn event_type(event: &Event) -> EventType {
    let (guid, id, opcode) = match event.source {
        Source::Kernel(hook) => {
            let (group, opcode) = ids::group_and_opcode(hook);
            (group.map(|group| group.2), None, Some(opcode))
        }
        Source::Classic { class, opcode } => (Some(class), None, Some(opcode)),
        Source::Event { provider, id, opcode } => (Some(provider), Some(id), Some(opcode)),
        Source::Message { guid, number } => (Some(guid), Some(number), None),
        Source::Unknown(_) => (None, None, None),
    };
    let (provider, name) = names::of(event.source, &event.record);
    EventType {
        provider,
        name,
        provider_guid: guid.map(|guid| guid.to_string()),
        event_id: id.map(Into::into),
        version: opcode.map(|_| event.record.version),
        opcode: opcode.map(Into::into),
    }
}
