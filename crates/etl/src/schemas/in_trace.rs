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

#[derive(Default)]
pub struct InTrace {
    merged: SchemaSet,
    /// Each distinct manifest. Two programs may use one provider name for different events.
    manifests: Vec<SchemaSet>,
    /// A manifest's place, by its provider and the pid that wrote it; and with no pid, the provider's last.
    writers: FastMap<(Guid, Option<u32>), usize>,
}

impl InTrace {
    pub fn read(index: &Index) -> Self {
        let records = merge::pick(index, |record| {
            let is_schema = matches!(
                record.source,
                Source::Classic { class: class::METADATA, .. }
                    | Source::Event { id: EVENT_SOURCE_MANIFEST, .. }
            );
            is_schema.then(|| (record.source, record.writer.unwrap_or_default().0, record.payload.to_vec()))
        });
        let with_opcode = |opcode| {
            let source = Source::Classic { class: class::METADATA, opcode };
            records.iter().filter(move |record| record.0 == source).map(|record| &record.2[..])
        };
        let mut found = Self::default();
        let mut maps = embedded::Maps::default();
        with_opcode(merged::VALUE_MAP).for_each(|map| _ = embedded::add_map(&mut maps, map));
        with_opcode(merged::EVENT_SCHEMA)
            .for_each(|info| _ = embedded::add_event(&mut found.merged, &maps, info));

        let mut partial = FastMap::default();
        let mut known = FastMap::default();
        for (source, pid, payload) in &records {
            let &Source::Event { provider, .. } = source else { continue };
            let Some(xml) = add_chunk(partial.entry((provider, *pid)).or_default(), payload) else {
                continue;
            };
            let place = *known.entry(xxh3_128(&xml)).or_insert_with(|| {
                let mut schemas = SchemaSet::default();
                manifest::add(&mut schemas, String::from_utf8_lossy(&xml).trim_end_matches('\0')).ok()?;
                found.manifests.push(schemas);
                Some(found.manifests.len() - 1)
            });
            if let Some(place) = place {
                found.writers.extend([Some(*pid), None].map(|pid| ((provider, pid), place)));
            }
        }
        found
    }

    pub fn manifest_number(&self, provider: Guid, pid: u32) -> Option<usize> {
        self.writers.get(&(provider, Some(pid))).or_else(|| self.writers.get(&(provider, None))).copied()
    }

    pub fn get(&self, source: Source, record: &Record) -> Option<&Schema> {
        let own = || {
            self.manifests[self.manifest_number(source.provider()?, record.writer?.0)?]
                .get(source, record.version)
        };
        own().or_else(|| self.merged.get(source, record.version))
    }

    pub fn provider_name(&self, provider: Guid) -> Option<&String> {
        self.manifests.iter().chain([&self.merged]).find_map(|schemas| schemas.providers.get(&provider))
    }
}

/// Keeps a chunk of a manifest, and returns the manifest if it is now whole. Chunks come in any order.
fn add_chunk<'a>(chunks: &mut FastMap<u16, &'a [u8]>, payload: &'a [u8]) -> Option<Vec<u8>> {
    let mut fields = Cursor::new(payload);
    let count = fields.skip(4)?.u16()?;
    let number = fields.u16()?;
    chunks.insert(number, fields.rest());
    let parts =
        (chunks.len() >= count.into()).then(|| (0..count).map(|number| chunks.get(&number).copied()))?;
    let whole = parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat());
    chunks.clear();
    whole
}
