//! What is known of one kind of record, and sets of that.

use tracewell_base::{Cursor, FastMap, Guid};
use tracewell_fields::{Decoded, Layout};

use super::message::Message;
use crate::container::record::Source;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub provider: String,
    pub name: String,
    /// `None` if only the names are known.
    pub layout: Option<Layout>,
    /// Whether the layout stops at a field that could not be read, as one that nests too deep.
    pub is_partial: bool,
    /// Whether the layout says nothing of a payload that it does not fit exactly.
    pub must_fit: bool,
    pub message: Option<Message>,
    /// What the schema says of every such event, such as the function that writes it.
    pub constants: Vec<(&'static str, String)>,
}

impl Schema {
    #[inline]
    pub fn decode<'a>(&'a self, payload: Cursor<'a>) -> Option<Decoded<'a>> {
        Some(self.layout.as_ref()?.decode(payload)).filter(|fields| !self.must_fit || fields.fits())
    }
}

/// Schemas by what records say of themselves.
#[derive(Clone, Debug, Default)]
pub struct SchemaSet {
    pub(super) events: FastMap<(Source, u16), Schema>,
    pub(super) providers: FastMap<Guid, String>,
}

impl SchemaSet {
    fn key(source: Source, version: u16) -> (Source, u16) {
        match source {
            Source::Event { provider, id, .. } => (Source::Event { provider, id, opcode: 0 }, version),
            _ => (source, version),
        }
    }

    pub(super) fn insert(&mut self, source: Source, version: u16, schema: Schema) {
        if let Source::Event { provider, .. } = source
            && !schema.provider.is_empty()
        {
            self.providers.entry(provider).or_insert_with(|| schema.provider.clone());
        }
        self.events.insert(Self::key(source, version), schema);
    }

    pub(super) fn get(&self, source: Source, version: u16) -> Option<&Schema> {
        self.events.get(&Self::key(source, version))
    }
}

/// `Task/Opcode`, as PerfView has it. The opcode `Info` says nothing.
pub fn event_name(task: Option<&str>, opcode: Option<&str>) -> Option<String> {
    let parts = [task, opcode].map(|part| Some(part?.trim().trim_start_matches("win:")));
    let parts = parts.into_iter().flatten().filter(|part| !["", "Info", "None"].contains(part));
    Some(parts.collect::<Vec<_>>().join("/")).filter(|name| !name.is_empty())
}
