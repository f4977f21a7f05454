//! What a sequence of packets says once and then refers to by number: names, places in the source, and stacks.

use tracewell_base::{FastMap, hex};
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{Address, FrameId, StackId, TraceWriter};

use super::wire::Value;
use crate::source;

/// The numbers of `InternedData`'s fields.
pub mod table {
    pub const CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const SOURCE_LOCATIONS: u32 = 4;
    pub const FUNCTION_NAMES: u32 = 5;
    pub const FRAMES: u32 = 6;
    pub const CALLSTACKS: u32 = 7;
    pub const BUILD_IDS: u32 = 16;
    pub const MAPPING_PATHS: u32 = 17;
    pub const SOURCE_PATHS: u32 = 18;
    pub const MAPPINGS: u32 = 19;
    pub const LOG_BODIES: u32 = 20;
    pub const ANNOTATION_TEXTS: u32 = 29;
    pub const GPU_COUNTERS: u32 = 47;
    pub const TASK_CONTEXTS: u32 = 48;
    pub const EXECUTION_CONTEXTS: u32 = 49;
    pub const SAMPLED_COUNTERS: u32 = 50;
}

/// The `AddressSymbols` that `traceconv symbolize` appends to a trace, by their binary's path and their address.
#[derive(Default)]
pub struct AddedSymbols(FastMap<String, FastMap<u64, Box<[u8]>>>);

impl AddedSymbols {
    pub fn add(&mut self, module: Value<'_>) {
        let known = self.0.entry(module.get(1).text().into()).or_default();
        known.extend(module.all(3).map(|symbols| (symbols.get(1).number, symbols.bytes.into())));
    }
}

#[derive(Default)]
pub struct Interned {
    /// By their table and their id.
    entries: FastMap<(u32, u64), Box<[u8]>>,
    event_names: FastMap<u64, FrameId>,
    /// Outermost first: a frame in inlined code is several.
    frames: FastMap<u64, Vec<FrameId>>,
    stacks: FastMap<(u64, bool), Option<StackId>>,
}

impl Interned {
    pub fn add(&mut self, data: Value<'_>) {
        for (table, entry) in data.fields() {
            self.entries.insert((table, entry.get(1).number), entry.bytes.into());
        }
    }

    pub fn entry(&self, table: u32, id: u64) -> Option<Value<'_>> {
        self.entries.get(&(table, id)).map(|bytes| Value { number: 0, bytes })
    }

    /// Empty if there is none.
    pub fn string(&self, table: u32, id: u64) -> Value<'_> {
        self.entry(table, id).unwrap_or_default().get(2)
    }

    #[inline]
    pub fn event_name(&mut self, id: u64, writer: &mut TraceWriter) -> Option<FrameId> {
        if let Some(&known) = self.event_names.get(&id) {
            return Some(known);
        }
        let frame = writer.named_frame(&self.entry(table::EVENT_NAMES, id)?.get(2).text());
        self.event_names.insert(id, frame);
        Some(frame)
    }

    fn module(&self, mapping: Value<'_>) -> Option<Module> {
        /// Chrome gives a build id as hex digits, and Android as its bytes.
        const SHORTEST_SPELLED_ID: usize = 32;
        let parts: Vec<_> =
            mapping.all_numbers(7).map(|id| self.string(table::MAPPING_PATHS, id).text()).collect();
        let path = match &parts[..] {
            [] => return None,
            [only] => Some(only.to_string()).filter(|only| !only.is_empty())?,
            _ => format!("/{}", parts.join("/").trim_start_matches('/')),
        };
        let id = self.string(table::BUILD_IDS, mapping.get(2).number);
        let is_spelled = id.bytes.len() >= SHORTEST_SPELLED_ID && id.bytes.iter().all(u8::is_ascii_hexdigit);
        let build_id = if is_spelled { id.text().into() } else { hex(id.bytes) }.to_lowercase();
        Some(Module {
            is_kernel: path == "kernel",
            build_id: Some(build_id).filter(|id| !id.is_empty()),
            ..Module::at(path)
        })
    }

    fn frames_of(&self, frame: Value<'_>, added: &AddedSymbols, writer: &mut TraceWriter) -> Vec<FrameId> {
        let [_, _, name, mapping, address, file, line] = frame.first_fields();
        let mapping = self.entry(table::MAPPINGS, mapping.number).unwrap_or_default();
        let row = self.module(mapping);
        let module = row.as_ref().map(|row| writer.module(row));
        let mut named = |name: Value<'_>, file: Value<'_>, line: Value<'_>| {
            let name = tracewell_symbols::demangle(&name.text());
            source::frame(writer, module, &name, &file.text(), Some(line.id()).filter(|&line| line > 0))
        };
        let symbols = row.and_then(|row| added.0.get(&row.path)?.get(&address.number));
        let lines = Value { number: 0, bytes: symbols.map_or(&[], |bytes| bytes) }.all(2);
        let mut frames: Vec<_> =
            lines.map(Value::first_fields).map(|[_, name, file, line]| named(name, file, line)).collect();
        frames.reverse();
        let name = self.string(table::FUNCTION_NAMES, name.number);
        if frames.is_empty() && !name.bytes.is_empty() {
            frames.push(named(name, self.string(table::SOURCE_PATHS, file.number), line));
        } else if frames.is_empty() {
            // The address is the linker's, which is the load bias above the offset in the file.
            let address = Some(Address(address.number.wrapping_sub(mapping.get(6).number)));
            frames.push(writer.frame(Frame { module, address, name: None }));
        }
        frames
    }

    /// `None` if the sequence lacks it, or a frame of it.
    pub fn stack(
        &mut self,
        id: u64,
        is_broken: bool,
        added: &AddedSymbols,
        writer: &mut TraceWriter,
    ) -> Option<Option<StackId>> {
        if let Some(&known) = self.stacks.get(&(id, is_broken)) {
            return Some(known);
        }
        let mut stack = is_broken.then(|| writer.broken_root());
        for frame in self.entry(table::CALLSTACKS, id)?.all_numbers(2).collect::<Vec<_>>() {
            if !self.frames.contains_key(&frame) {
                let frames = self.frames_of(self.entry(table::FRAMES, frame)?, added, writer);
                self.frames.insert(frame, frames);
            }
            stack = writer.stack_of(stack, self.frames[&frame].iter().copied());
        }
        self.stacks.insert((id, is_broken), stack);
        Some(stack)
    }
}

/// A stack that a packet spells out, outermost frame first.
pub fn inline_stack(callstack: Value<'_>, writer: &mut TraceWriter) -> Option<StackId> {
    callstack.all(1).map(Value::first_fields).fold(None, |stack, [_, name, file, line]| {
        let frame =
            source::frame(writer, None, &name.text(), &file.text(), Some(line.id()).filter(|&line| line > 0));
        Some(writer.stack(stack, frame))
    })
}
