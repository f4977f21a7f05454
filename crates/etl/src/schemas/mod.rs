//! Finds what a record is called and how its payload is laid out. A schema is taken from the first of:
//! the record itself (TraceLogging), the built-in layouts of the kernel and of .NET, a file that the user gave,
//! the trace (an EventSource's manifest, or what merging added), this machine, and the built-in layouts of other providers.
//!
//! A trace's own schemas nearly always come before their events, so they are taken as they come, and the trace is
//! expanded once. Only an event that nothing describes yet has the rest searched. In the end every answer is checked
//! against all that the trace holds, and if one was wrong the import starts again.

pub mod binary;
mod built_in;
mod dumped;
mod elsewhere;
mod embedded;
mod in_trace;
pub mod manifest;
mod message;
mod providers;
mod schema;
pub mod tmf;
mod tracelogging;
mod types;

use tracewell_base::{FastMap, Guid};

use crate::container::index::Index;
use crate::container::record::{Record, Source, item};
pub use built_in::{equivalent_hook, is_providers};
pub use elsewhere::Elsewhere;
pub use in_trace::Description;
use in_trace::{InTrace, Kind};
pub use schema::{Schema, SchemaSet};

/// What has been taken from the trace's schemas.
#[derive(Default)]
struct Answers {
    manifest_numbers: FastMap<Kind, usize>,
    schemas: Vec<(Kind, Option<Schema>)>,
    provider_names: Vec<(Guid, Option<String>)>,
}

pub struct Schemas<'a> {
    given: &'a SchemaSet,
    elsewhere: &'a Elsewhere,
    index: &'a Index<'a>,
    in_trace: InTrace,
    /// Whether `in_trace` has also those that are still to come.
    has_all: bool,
    answers: Answers,
    in_pdbs: Option<SchemaSet>,
}

fn manifest_number(in_trace: &InTrace, Kind { source, pid, .. }: Kind) -> usize {
    source
        .provider()
        .zip(pid)
        .and_then(|(provider, pid)| in_trace.manifest_number(provider, pid))
        .unwrap_or(0)
}

impl<'a> Schemas<'a> {
    pub fn new(given: &'a SchemaSet, elsewhere: &'a Elsewhere, index: &'a Index<'a>) -> Self {
        Self {
            given,
            elsewhere,
            index,
            in_pdbs: None,
            in_trace: InTrace::default(),
            has_all: false,
            answers: Answers::default(),
        }
    }

    pub fn learn(&mut self, descriptions: Vec<Description>) {
        if !self.has_all {
            self.in_trace.add(descriptions);
        }
    }

    /// After the last record: whether every answer holds. If not, they will from now on.
    pub fn confirm(&mut self) -> bool {
        if !std::mem::replace(&mut self.has_all, true) {
            self.in_trace.finish();
        }
        let Answers { manifest_numbers, schemas, provider_names } = std::mem::take(&mut self.answers);
        let in_trace = &self.in_trace;
        manifest_numbers.into_iter().all(|(kind, number)| manifest_number(in_trace, kind) == number)
            && schemas.iter().all(|(kind, schema)| in_trace.get(*kind) == schema.as_ref())
            && provider_names
                .iter()
                .all(|(provider, name)| in_trace.provider_name(*provider) == name.as_ref())
    }

    fn search_unless_described(&mut self, kind: Kind, record: &Record) {
        let Kind { source, version, .. } = kind;
        let is_needless = self.has_all
            || matches!(source, Source::Message { .. })
            || record.is_lone_text()
            || self.in_trace.get(kind).or(self.given.get(source, version)).is_some()
            || built_in::fixed(source, version).or_else(|| providers::schema(source, version)).is_some();
        if !is_needless {
            self.in_trace = InTrace::read(self.index);
            self.has_all = true;
        }
    }

    /// Tells apart the records of one source and version whose schemas differ.
    pub fn variant(&mut self, source: Source, record: &Record) -> u64 {
        let Source::Event { provider, id, .. } = source else { return 0 };
        if let Some(schema) = record.item(item::TRACELOGGING_SCHEMA) {
            return xxhash_rust::xxh3::xxh3_64(schema);
        }
        if id == built_in::EVENT_SOURCE_MANIFEST || tracewell_dotnet::Provider::from_guid(provider).is_some()
        {
            return 0;
        }
        let kind = Kind::of(source, record);
        self.answers.manifest_numbers.get(&kind).copied().unwrap_or_else(|| {
            self.search_unless_described(kind, record);
            *self.answers.manifest_numbers.entry(kind).or_insert(manifest_number(&self.in_trace, kind))
        }) as u64
    }

    pub fn find(&mut self, source: Source, record: &Record) -> Schema {
        let described = tracelogging::schema(record).or_else(|| built_in::fixed(source, record.version));
        let mut schema = described.or_else(|| self.described_elsewhere(source, record)).unwrap_or_default();
        let (provider, name) = built_in::names(source);
        if schema.provider.is_empty() {
            let own = tracelogging::provider_name(record);
            schema.provider = own.or_else(|| self.provider_name(source.provider()?)).unwrap_or(provider);
        }
        if schema.name.is_empty() {
            schema.name = name;
        }
        schema
    }

    fn provider_name(&mut self, provider: Guid) -> Option<String> {
        if let Some(given) = self.given.providers.get(&provider) {
            return Some(given.clone());
        } else if tracewell_dotnet::Provider::from_guid(provider).is_some() {
            return None;
        }
        let name = self.in_trace.provider_name(provider).cloned();
        self.answers.provider_names.push((provider, name.clone()));
        name
    }

    fn described_in_trace(&mut self, kind: Kind, record: &Record) -> Option<Schema> {
        self.search_unless_described(kind, record);
        let schema = self.in_trace.get(kind).cloned();
        self.answers.schemas.push((kind, schema.clone()));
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
        let given = self.given.get(source, record.version).cloned();
        let built_in = providers::schema(source, record.version);
        let described = given.or_else(|| self.described_in_trace(Kind::of(source, record), record));
        match (described.or_else(|| self.on_this_machine(source, record.version)), built_in) {
            // An event keeps its name and the names of its values, whatever describes it.
            (Some(mut described), Some(built_in)) => {
                if let (Some(layout), Some(ours)) = (&mut described.layout, &built_in.layout) {
                    layout.take_value_names(ours);
                }
                let name = if built_in.name.is_empty() { described.name } else { built_in.name };
                Some(Schema { name, ..described })
            }
            (described, built_in) => described.or(built_in).or_else(|| built_in::lone_text(record)),
        }
    }
}
