//! Finds what a record is called and how its payload is laid out. A schema is taken from the first of:
//! the record itself (TraceLogging), the built-in layouts of the kernel and of .NET, a file that the user gave,
//! the trace (an EventSource's manifest, or what merging added), this machine, and the built-in layouts of other providers.

mod built_in;
mod elsewhere;
mod embedded;
mod in_trace;
pub mod manifest;
mod message;
mod schema;
pub mod tmf;
mod tracelogging;
mod types;

use crate::container::index::Index;
use crate::container::record::{Record, Source, item};
pub use built_in::{equivalent_hook, is_providers};
pub use elsewhere::Elsewhere;
use in_trace::InTrace;
pub use schema::{Schema, SchemaSet};

pub struct Schemas<'a> {
    given: &'a SchemaSet,
    elsewhere: &'a Elsewhere,
    index: &'a Index<'a>,
    /// Read when first needed, in a pass of its own: a schema may follow the events that it describes.
    in_trace: Option<InTrace>,
    in_pdbs: Option<SchemaSet>,
}

impl<'a> Schemas<'a> {
    pub fn new(given: &'a SchemaSet, elsewhere: &'a Elsewhere, index: &'a Index<'a>) -> Self {
        Self { given, elsewhere, index, in_trace: None, in_pdbs: None }
    }

    fn in_trace(&mut self) -> &InTrace {
        self.in_trace.get_or_insert_with(|| InTrace::read(self.index))
    }

    /// Tells apart the records of one source and version whose schemas differ.
    pub fn variant(&mut self, source: Source, record: &Record) -> u64 {
        let Source::Event { provider, .. } = source else { return 0 };
        if let Some(schema) = record.item(item::TRACELOGGING_SCHEMA) {
            return xxhash_rust::xxh3::xxh3_64(schema);
        }
        let pid = record.writer.filter(|_| tracewell_dotnet::Provider::from_guid(provider).is_none());
        pid.and_then(|(pid, _)| self.in_trace().manifest_number(provider, pid))
            .map_or(0, |number| number as u64)
    }

    pub fn find(&mut self, source: Source, record: &Record) -> Schema {
        let described = tracelogging::schema(record).or_else(|| built_in::fixed(source, record.version));
        let mut schema = described.or_else(|| self.described_elsewhere(source, record)).unwrap_or_default();
        let (provider, name) = built_in::names(source);
        if schema.provider.is_empty() {
            let in_trace = |guid| self.in_trace.as_ref()?.provider_name(guid);
            let named = |guid| self.given.providers.get(&guid).or_else(|| in_trace(guid)).cloned();
            let own = tracelogging::provider_name(record);
            schema.provider = own.or_else(|| named(source.provider()?)).unwrap_or(provider);
        }
        if schema.name.is_empty() {
            schema.name = name;
        }
        schema
    }

    fn on_this_machine(&mut self, source: Source, version: u16) -> Option<Schema> {
        if !matches!(source, Source::Message { .. }) {
            return self.elsewhere.registered(source, version);
        }
        self.in_pdbs.get_or_insert_with(|| self.elsewhere.formats(self.index)).get(source, version).cloned()
    }

    fn described_elsewhere(&mut self, source: Source, record: &Record) -> Option<Schema> {
        if !built_in::is_providers(source) {
            return None;
        }
        let given = self.given.get(source, record.version);
        let built_in = built_in::provider(source, record.version);
        let described = given.or_else(|| self.in_trace().get(source, record)).cloned();
        match (described.or_else(|| self.on_this_machine(source, record.version)), built_in) {
            // An event keeps its name and the names of its values, whatever describes it.
            (Some(mut described), Some(built_in)) => {
                if let (Some(layout), Some(ours)) = (&mut described.layout, &built_in.layout) {
                    layout.take_value_names(ours);
                }
                Some(Schema { name: built_in.name, ..described })
            }
            (described, built_in) => described.or(built_in).or_else(|| built_in::lone_text(record)),
        }
    }
}
