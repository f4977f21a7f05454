//! pprof's protocol buffer. A sample has a value of each type, and its locations come innermost first.

mod labels;
pub mod legacy_cpu;
pub mod legacy_text;
mod memory_map;
mod schema;
mod stream;
mod write;

use prost::encoding::decode_varint;
use tracewell_base::{FastMap, Input};
use tracewell_model::tables::{Frame, Module, Sample, SampleKind};
use tracewell_model::{Address, FrameId, TraceWriter};

use crate::error::Result;
use crate::text::HEAD_BYTES;
use crate::{diagnostics, source};
use labels::Labels;
use schema::Profile;
pub use write::write;

/// The format has no mark of its own, so every field in `head` must be one that a profile has.
pub fn recognises(head: &[u8]) -> bool {
    let mut rest = head;
    let mut fields = 0;
    let mut has_strings = false;
    while let Ok(key) = decode_varint(&mut rest) {
        let Ok(value) = decode_varint(&mut rest) else { break };
        match (key >> 3, key & 7) {
            (7..=10 | 12..=15, 0) => {}
            (field @ (1..=6 | 11 | 13), 2) => {
                let Some(body) = usize::try_from(value).ok().and_then(|size| rest.split_off(..size)) else {
                    break;
                };
                has_strings |= field == 6 && body.is_empty();
                // A nested message begins with one of its own first few fields.
                if field <= 5 && body.first().is_some_and(|&key| !(8..0x60).contains(&key) || key & 5 != 0) {
                    return false;
                }
            }
            _ => return false,
        }
        fields += 1;
    }
    (has_strings && fields > 1) || (head.len() >= HEAD_BYTES && fields > 16)
}

/// The frames of each location, outermost first.
fn locations(
    profile: &Profile,
    text: &impl Fn(u64) -> String,
    writer: &mut TraceWriter,
) -> FastMap<u64, Vec<FrameId>> {
    let functions: FastMap<_, _> = profile.functions.iter().map(|function| (function.id, function)).collect();
    let mut mappings = FastMap::default();
    for mapping in profile.mappings.iter().filter(|mapping| !text(mapping.path).is_empty()) {
        // A Go build id is of another kind than the ELF one by which symbols are found.
        let is_hex = |id: &String| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let build_id = Some(text(mapping.build_id).to_lowercase()).filter(is_hex);
        let module = writer.module(&Module { build_id, ..Module::at(text(mapping.path)) });
        mappings.insert(mapping.id, (module, mapping.start.wrapping_sub(mapping.file_offset)));
    }
    let frames = |location: &schema::Location| {
        let (module, bias) = mappings.get(&location.mapping).copied().unzip();
        let mut frames = Vec::new();
        for line in location.lines.iter().rev() {
            let Some(function) = functions.get(&line.function) else { continue };
            let name =
                [function.name, function.system_name].map(text).into_iter().find(|name| !name.is_empty());
            let name = tracewell_symbols::demangle(name.as_deref().unwrap_or("?"));
            let number = u32::try_from(line.line).ok().filter(|&number| number > 0);
            frames.push(source::frame(writer, module, &name, &text(function.file), number));
        }
        if frames.is_empty() {
            let address = Some(Address(location.address.wrapping_sub(bias.unwrap_or(0))));
            frames.push(writer.frame(Frame { module, address, name: None }));
        }
        (location.id, frames)
    };
    profile.locations.iter().map(frames).collect()
}

pub fn read(input: &Input, writer: &mut TraceWriter) -> Result<()> {
    let profile = stream::all_but_samples(input)?;
    let text = |position: u64| {
        let bytes = usize::try_from(position).ok().and_then(|position| profile.strings.get(position));
        bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()).unwrap_or_default()
    };
    writer.manifest.source = "pprof".into();
    writer.manifest.duration_ns = profile.duration_ns.max(0);
    writer.manifest.origin_unix_ns = Some(profile.time_ns).filter(|&time_ns| time_ns > 0);

    // As in pprof, the main type is the one that the profile names, or else the last.
    let types = &profile.sample_types;
    let named = types.iter().rposition(|kind| kind.name != 0 && kind.name == profile.default_sample_type);
    let main = named.or(types.len().checked_sub(1));
    let counts = types.iter().position(|kind| text(kind.name) == SampleKind::COUNTED);
    let others = (0..types.len()).filter(|&position| Some(position) != main && Some(position) != counts);
    let declare = |position: usize| {
        let name = text(types[position].name);
        let unit = text(types[position].unit);
        let scale = source::ns_in(&unit);
        let unit = if scale.is_some() {
            "ns"
        } else if unit == "bytes" {
            "bytes"
        } else {
            "count"
        };
        (position, writer.sample_kind(&SampleKind::new(&name, unit)), scale.unwrap_or(1.0))
    };
    let kinds: Vec<_> = main.into_iter().chain(others).map(declare).collect();

    let locations = locations(&profile, &text, writer);
    let mut labels = Labels::new(&profile.strings);
    let mut frames = Vec::new();
    stream::each_sample(input, |sample| {
        writer.manifest.records += 1;
        frames.clear();
        let add = |id: &u64| locations.get(id).map(|own| frames.extend(own.iter().copied()));
        if sample.locations.iter().rev().try_for_each(add).is_none() || sample.values.len() != types.len() {
            return writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
        }
        let stack = writer.stack_of(None, frames.iter().copied());
        let thread = labels.thread(&sample.labels, &text, writer);
        let count = counts
            .map_or(1, |counts| sample.values[counts].clamp(-i64::from(i32::MAX), i32::MAX.into()) as i32);
        for &(position, kind, scale) in kinds.iter().filter(|&&(position, ..)| sample.values[position] != 0) {
            writer.push(&Sample {
                thread,
                stack,
                count,
                ..Sample::new(0, kind, sample.values[position] as f64 * scale)
            });
        }
    })
}
