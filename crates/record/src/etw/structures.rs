//! The structures of evntrace.h and evntprov.h, as bytes. `windows` checks these offsets against the system's.

use std::path::Path;

use tracewell_base::{Cursor, Guid};
use tracewell_etl::write::Payload;

use crate::provider::Choice;

/// `EVENT_TRACE_*_MODE`.
pub mod mode {
    pub const SEQUENTIAL: u32 = 0x1;
    pub const CIRCULAR: u32 = 0x2;
    pub const REAL_TIME: u32 = 0x100;
    pub const IN_MEMORY: u32 = 0x400;
    pub const SYSTEM_LOGGER: u32 = 0x0200_0000;
}

/// `EVENT_TRACE_CONTROL_*`, and `EVENT_CONTROL_CODE_*` for a provider.
pub mod control {
    pub const QUERY: u32 = 0;
    pub const STOP: u32 = 1;
    pub const FLUSH: u32 = 3;
    pub const ENABLE: u32 = 1;
    pub const CAPTURE_STATE: u32 = 2;
}

/// `TRACE_QUERY_INFO_CLASS`.
pub mod class {
    pub const STACKS: i32 = 3;
    pub const GROUP_MASKS: i32 = 4;
    pub const INTERVAL: i32 = 5;
    pub const SAMPLED_COUNTERS: i32 = 6;
    pub const COUNTER_LIST: i32 = 7;
}

/// `EVENT_ENABLE_PROPERTY_*`.
pub mod property {
    pub const USER_SID: u32 = 1;
    pub const TERMINAL_SESSION: u32 = 2;
    pub const STACK: u32 = 4;
}

/// `EVENT_FILTER_TYPE_*`.
pub mod filter {
    /// What an EventSource reads its arguments from.
    pub const ARGUMENTS: u32 = 0;
    pub const PIDS: u32 = 0x8000_0004;
    pub const PROGRAMS: u32 = 0x8000_0008;
    pub const EVENT_IDS: u32 = 0x8000_0200;
    pub const EVENT_NAMES: u32 = 0x8000_0400;
    pub const STACK_IDS: u32 = 0x8000_1000;
}

/// Offsets in `EVENT_TRACE_PROPERTIES`.
pub mod at {
    pub const GUID: usize = 24;
    pub const BUFFER_SIZE: usize = 48;
    pub const MODE: usize = 64;
    pub const EVENTS_LOST: usize = 88;
    pub const BUFFERS_WRITTEN: usize = 92;
    pub const FILE_NAME_OFFSET: usize = 104 + size_of::<usize>();
    pub const END: usize = 120;
}

/// Room for the longest name of a session or of its file, which is 1,024 characters.
const NAME_BYTES: usize = 2 * 1024 + 8;
const IS_TRACED_GUID: u32 = 0x2_0000;
const PERFORMANCE_COUNTER_CLOCK: u32 = 1;

fn fields() -> Payload {
    Payload::new(true)
}

pub fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn word_at(bytes: &[u8], offset: usize) -> u32 {
    Cursor::new(bytes).skip(offset).and_then(Cursor::u32).unwrap_or(0)
}

/// `EVENT_TRACE_PROPERTIES`, with the room for two names that must follow it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Properties {
    pub guid: Guid,
    pub buffer_kb: u32,
    pub fewest_buffers: u32,
    pub most_buffers: u32,
    pub file_mb: u32,
    pub mode: u32,
    pub flush_seconds: u32,
    pub flags: u32,
}

impl Properties {
    pub fn bytes(&self, file: Option<&Path>) -> Vec<u8> {
        let path = file.map_or_else(fields, |file| fields().utf16(&file.to_string_lossy()));
        let size = at::END + NAME_BYTES + path.len().max(NAME_BYTES);
        let Self { buffer_kb, fewest_buffers, most_buffers, file_mb, mode, flush_seconds, flags, guid } =
            *self;
        let head = fields().u32(size as u32).zeros(at::GUID - 4).guid(guid);
        let head = head.u32(PERFORMANCE_COUNTER_CLOCK).u32(IS_TRACED_GUID);
        let settings = [buffer_kb, fewest_buffers, most_buffers, file_mb, mode, flush_seconds, flags];
        let mut bytes = head.bytes(&words(settings)).to_vec();
        bytes.resize(at::FILE_NAME_OFFSET, 0);
        bytes.extend(words([file.map_or(0, |_| at::END + NAME_BYTES), at::END].map(|offset| offset as u32)));
        bytes.resize(at::END + NAME_BYTES, 0);
        bytes.extend_from_slice(&path);
        bytes.resize(size, 0);
        bytes
    }

    /// For Windows to fill in.
    pub fn blank() -> Vec<u8> {
        Self::default().bytes(Some(Path::new("")))
    }
}

pub fn session_name(properties: &[u8]) -> String {
    Cursor::new(properties.get(at::END..).unwrap_or_default()).utf16()
}

/// An array of `CLASSIC_EVENT_ID`.
pub fn stack_events(events: &[(Guid, u8)]) -> Vec<u8> {
    events.iter().fold(fields(), |all, &(class, opcode)| all.guid(class).u8(opcode).zeros(7)).to_vec()
}

/// A `PROFILE_SOURCE_INFO`.
pub struct CounterSource {
    pub id: u32,
    pub name: String,
}

pub fn counter_sources(mut list: &[u8]) -> Vec<CounterSource> {
    let mut sources = Vec::new();
    while let Some(name) = list.get(24..) {
        sources.push(CounterSource { id: word_at(list, 4), name: Cursor::new(name).utf16() });
        list =
            list.get(word_at(list, 0) as usize..).filter(|rest| rest.len() < list.len()).unwrap_or_default();
    }
    sources
}

/// The arguments of `EnableTraceEx2`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Enable {
    pub provider: Guid,
    pub level: u8,
    pub keywords: u64,
    pub properties: u32,
    /// The type and the data of each `EVENT_FILTER_DESCRIPTOR`.
    pub filters: Vec<(u32, Vec<u8>)>,
}

/// `EVENT_FILTER_EVENT_ID`.
pub fn id_filter(ids: &Choice<u16>) -> Vec<u8> {
    let head = fields().u8(ids.keeps.into()).u8(0).u16(ids.items.len() as u16);
    ids.items.iter().copied().fold(head, Payload::u16).to_vec()
}

/// `EVENT_FILTER_EVENT_NAME`, for every keyword and level.
pub fn name_filter(names: &Choice<String>) -> Vec<u8> {
    let head = fields().u64(0).u64(0).u8(0).u8(names.keeps.into()).u16(names.items.len() as u16);
    names.items.iter().fold(head, |all, name| all.utf8(name)).to_vec()
}

pub fn program_filter(programs: &[String]) -> Vec<u8> {
    fields().utf16(&programs.join(";")).to_vec()
}

pub fn argument_filter(arguments: &[(String, String)]) -> Vec<u8> {
    arguments.iter().fold(fields(), |all, (key, value)| all.utf8(key).utf8(value)).to_vec()
}
