//! Writes a gzipped profile, with processes and threads as labels.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use tracewell_base::{FastMap, without_options, without_url_secrets};
use tracewell_model::Id;
use tracewell_model::tables::SampleKind;

use super::schema::*;
use crate::error::Result;
use crate::outline::Outline;

#[derive(Default)]
struct Strings(Vec<Vec<u8>>, FastMap<String, u64>);

impl Strings {
    fn id(&mut self, text: &str) -> u64 {
        *self.1.entry_ref(text).or_insert_with(|| {
            self.0.push(text.into());
            self.0.len() as u64 - 1
        })
    }
}

/// Off Windows, pprof takes `C:` for a URL's scheme and drops the path, and it finds a file's name only after a `/`.
fn portable_path(path: &str) -> String {
    match path.as_bytes() {
        [_, b':', b'\\' | b'/', ..] => format!("/{}", path.replace('\\', "/")),
        [b'\\', ..] => path.replace('\\', "/"),
        _ => path.into(),
    }
}

fn add_code(outline: &Outline<'_>, profile: &mut Profile, strings: &mut Strings) {
    let names = &outline.trace.names;
    let mut mappings = BTreeMap::new();
    let mut functions = FastMap::default();
    for (id, origin) in (1..).zip(&outline.functions) {
        let module = origin.module.map(|module| &names.modules[module]);
        let own_name =
            if module.is_some() { origin.function.function() } else { Some(origin.function.long()) };
        let mapping = origin.module.map_or(0, |module| module.index() as u64 + 1);
        mappings.extend(module.map(|module| (mapping, module)));
        // With no line, pprof shows a location by its module.
        let line = own_name.map(|own_name| {
            let name = strings.id(own_name);
            let (file, line) = origin.file_and_line.map_or(("", 0), |(file, line)| (names.text(file), line));
            let file = strings.id(&without_url_secrets(file));
            let known = *functions.entry((name, file)).or_insert_with(|| {
                profile.functions.push(Function { id, name, system_name: name, file });
                id
            });
            Line { function: known, line: line.into() }
        });
        profile.locations.push(Location { id, mapping, address: 0, lines: line.into_iter().collect() });
    }
    for (id, module) in mappings {
        let path = strings.id(&portable_path(&without_url_secrets(without_options(&module.path))));
        let build_id = strings.id(module.build_id.as_deref().unwrap_or(""));
        profile.mappings.push(Mapping { id, path, build_id, has_functions: true, ..Mapping::default() });
    }
}

pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    let mut profile = Profile::default();
    let mut strings = Strings::default();
    strings.id("");
    let has_counts = outline.kind.name != SampleKind::COUNTED;
    let weight = (&*outline.kind.name, if outline.is_time() { "nanoseconds" } else { &outline.kind.unit });
    for (name, unit) in has_counts.then_some((SampleKind::COUNTED, "count")).into_iter().chain([weight]) {
        profile.sample_types.push(ValueType { name: strings.id(name), unit: strings.id(unit) });
    }
    add_code(outline, &mut profile, &mut strings);

    let mut totals = BTreeMap::<_, (i64, f64)>::new();
    for (sample, call) in &outline.leaves {
        let (count, weight) = totals.entry((sample.thread, *call)).or_default();
        (*count, *weight) = (*count + i64::from(sample.count), *weight + sample.weight);
    }
    // Values are whole numbers. What rounding takes from one goes to the next, so that the total holds.
    let mut owed = 0.0;
    for ((thread, call), (count, weight)) in totals {
        let task = outline.task(thread);
        let value = (weight + owed).round();
        owed += weight - value;
        let mut labels = Vec::new();
        for (id_key, id, name_key, name) in
            [("pid", task.pid, "process", task.process), ("tid", task.tid, "thread", task.thread)]
        {
            labels.extend(id.map(|id| Label { key: strings.id(id_key), text: 0, number: id.into() }));
            labels.extend(name.map(|name| Label {
                key: strings.id(name_key),
                text: strings.id(name),
                number: 0,
            }));
        }
        profile.samples.push(Sample {
            locations: outline.path(call).into_iter().rev().map(|function| function as u64 + 1).collect(),
            values: has_counts.then_some(count).into_iter().chain([value as i64]).collect(),
            labels,
        });
    }
    let manifest = &outline.trace.manifest;
    (profile.time_ns, profile.duration_ns) = (manifest.origin_unix_ns.unwrap_or(0), manifest.duration_ns);
    profile.strings = strings.0;
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&profile.encode_to_vec())?;
    Ok(packed.finish().map(drop)?)
}
