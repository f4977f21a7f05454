//! The schemas that a trace holds in records of their own.

use tracewell_base::{Cursor, FastMap, Guid};
use xxhash_rust::xxh3::xxh3_128;

use super::built_in::EVENT_SOURCE_MANIFEST;
use super::schema::{Schema, SchemaSet};
use super::{embedded, manifest};
use crate::container::index::Index;
use crate::container::merge;
use crate::container::record::{Record, Source};
use crate::ids::{class, merged};

/// A record that holds a schema, or a part of one.
pub struct Description {
    source: Source,
    pid: u32,
    payload: Vec<u8>,
}

impl Description {
    #[inline]
    pub fn of(record: &Record) -> Option<Self> {
        let is_schema = matches!(
            record.source,
            Source::Classic { class: class::METADATA, .. } | Source::Event { id: EVENT_SOURCE_MANIFEST, .. }
        );
        is_schema.then(|| Self {
            source: record.source,
            pid: record.writer.unwrap_or_default().0,
            payload: record.payload.to_vec(),
        })
    }
}

/// What chooses a record's schema.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    pub source: Source,
    pub version: u16,
    pub pid: Option<u32>,
}

impl Kind {
    pub fn of(source: Source, record: &Record) -> Self {
        Self { source, version: record.version, pid: record.writer.map(|(pid, _)| pid) }
    }
}

#[derive(Default)]
pub struct InTrace {
    merged: SchemaSet,
    /// What `merged` is made from.
    maps: embedded::Maps,
    event_schemas: Vec<Vec<u8>>,
    /// Each distinct manifest. Two programs may use one provider name for different events.
    manifests: Vec<SchemaSet>,
    /// A manifest's place by the hash of its text; `None` if that makes no sense.
    places: FastMap<u128, Option<usize>>,
    /// A manifest's place, by its provider and the pid that wrote it; and with no pid, the provider's last.
    writers: FastMap<(Guid, Option<u32>), usize>,
    chunks: FastMap<(Guid, u32), FastMap<u16, Vec<u8>>>,
}

impl InTrace {
    /// All that the trace holds, in a pass of its own.
    pub fn read(index: &Index) -> Self {
        let mut whole = Self::default();
        whole.add(merge::pick(index, Description::of));
        whole
    }

    /// Calls come in the order of the buffers.
    pub fn add(&mut self, descriptions: Vec<Description>) {
        let known = self.event_schemas.len();
        for Description { source, pid, payload } in descriptions {
            match source {
                Source::Event { provider, .. } => self.add_manifest_chunk(provider, pid, &payload),
                Source::Classic { opcode: merged::VALUE_MAP, .. } => {
                    _ = embedded::add_map(&mut self.maps, &payload)
                }
                Source::Classic { opcode: merged::EVENT_SCHEMA, .. } => self.event_schemas.push(payload),
                _ => {}
            }
        }
        self.read_event_schemas(known);
    }

    /// Gives each event the names of values that came after it.
    pub fn finish(&mut self) {
        if !self.maps.is_empty() {
            self.read_event_schemas(0);
        }
    }

    fn read_event_schemas(&mut self, first: usize) {
        for info in &self.event_schemas[first..] {
            embedded::add_event(&mut self.merged, &self.maps, info);
        }
    }

    fn add_manifest_chunk(&mut self, provider: Guid, pid: u32, payload: &[u8]) {
        let Some(xml) = add_chunk(self.chunks.entry((provider, pid)).or_default(), payload) else { return };
        let place = *self.places.entry(xxh3_128(&xml)).or_insert_with(|| {
            let mut schemas = SchemaSet::default();
            manifest::add(&mut schemas, String::from_utf8_lossy(&xml).trim_end_matches('\0')).ok()?;
            self.manifests.push(schemas);
            Some(self.manifests.len() - 1)
        });
        if let Some(place) = place {
            self.writers.extend([Some(pid), None].map(|pid| ((provider, pid), place)));
        }
    }

    pub fn manifest_number(&self, provider: Guid, pid: u32) -> Option<usize> {
        self.writers.get(&(provider, Some(pid))).or_else(|| self.writers.get(&(provider, None))).copied()
    }

    pub fn get(&self, Kind { source, version, pid }: Kind) -> Option<&Schema> {
        let own = || self.manifests[self.manifest_number(source.provider()?, pid?)?].get(source, version);
        own().or_else(|| self.merged.get(source, version))
    }

    pub fn provider_name(&self, provider: Guid) -> Option<&String> {
        self.manifests.iter().chain([&self.merged]).find_map(|schemas| schemas.providers.get(&provider))
    }
}

/// Keeps a chunk of a manifest, and returns the manifest if it is now whole. Chunks come in any order.
fn add_chunk(chunks: &mut FastMap<u16, Vec<u8>>, payload: &[u8]) -> Option<Vec<u8>> {
    let mut fields = Cursor::new(payload);
    let count = fields.skip(4)?.u16()?;
    let number = fields.u16()?;
    chunks.insert(number, fields.rest().to_vec());
    let parts = (chunks.len() >= count.into())
        .then(|| (0..count).map(|number| chunks.get(&number).map(Vec::as_slice)))?;
    let whole = parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat());
    chunks.clear();
    whole
}
