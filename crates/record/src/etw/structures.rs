//! The structures of evntrace.h and evntprov.h, as bytes. `windows` checks these offsets against the system's.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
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
    pub const COMPRESSED: u32 = 0x0400_0000;
    /// Without it, an event that another session has no room for is lost to ours too.
    pub const INDEPENDENT: u32 = 0x0800_0000;
}

/// `EVENT_TRACE_CONTROL_*`, and `EVENT_CONTROL_CODE_*` for a provider.
pub mod control {
    pub const QUERY: u32 = 0;
    pub const STOP: u32 = 1;
    pub const UPDATE: u32 = 2;
    pub const FLUSH: u32 = 3;
    pub const DISABLE: u32 = 0;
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
    pub const EVENTS_WITH_COUNTERS: i32 = 8;
    pub const COUNTERS_ON_EVENTS: i32 = 9;
    pub const STACK_CACHE: i32 = 24;
}

/// Win32's error codes.
pub mod code {
    pub const ACCESS_DENIED: i32 = 5;
    pub const DISK_FULL: i32 = 112;
    pub const ALREADY_EXISTS: i32 = 183;
    pub const NOT_ALL_ASSIGNED: i32 = 1300;
    pub const PRIVILEGE_NOT_HELD: i32 = 1314;
    pub const NO_SYSTEM_RESOURCES: i32 = 1450;
    pub const TIMEOUT: i32 = 1460;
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
    pub const HANDLE: usize = 8;
    pub const GUID: usize = 24;
    pub const BUFFER_SIZE: usize = 48;
    pub const MODE: usize = 64;
    pub const EVENTS_LOST: usize = 88;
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Properties {
    pub buffer_kb: u32,
    pub fewest_buffers: u32,
    pub most_buffers: u32,
    pub file_mb: u32,
    pub mode: u32,
    pub flush_seconds: u32,
    pub flags: u32,
}

impl Properties {
    pub fn is_in_memory(&self) -> bool {
        self.mode & mode::IN_MEMORY != 0
    }

    pub fn is_circular(&self) -> bool {
        self.mode & mode::CIRCULAR != 0
    }

    pub fn is_system_logger(&self) -> bool {
        self.mode & mode::SYSTEM_LOGGER != 0
    }

    pub fn bytes(&self, guid: Guid, file: Option<&Path>) -> Vec<u8> {
        let path = file.map_or_else(fields, |file| fields().utf16(&file.to_string_lossy()));
        let size = at::END + NAME_BYTES + path.len().max(NAME_BYTES);
        let Self { buffer_kb, fewest_buffers, most_buffers, file_mb, mode, flush_seconds, flags } = *self;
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
        Self::default().bytes(Guid::default(), Some(Path::new("")))
    }
}

/// `ETW_EXT_*` in ntwmi.h.
pub mod extension {
    pub const PIDS: u16 = 2;
    pub const STACK_HOOKS: u16 = 3;
}

/// Adds lists of words to properties. `EnableFlags` then says where they lie, and every length counts words.
pub fn extended(mut properties: Vec<u8>, lists: &[(u16, Vec<u32>)]) -> Vec<u8> {
    const FLAGS_ARE_EXTENDED: u32 = 0x80FF_0000;
    let offset = properties.len().next_multiple_of(8);
    let length = 1 + lists.iter().map(|(_, list)| 1 + list.len()).sum::<usize>();
    let mut all = fields().u16(length as u16).u16(lists.len() as u16);
    for (kind, list) in lists {
        all = all.u16(1 + list.len() as u16).u16(*kind).bytes(&words(list.iter().copied()));
    }
    properties.resize(offset, 0);
    properties.extend_from_slice(&all);
    for (place, word) in [(0, properties.len() as u32), (at::MODE + 8, FLAGS_ARE_EXTENDED | offset as u32)] {
        properties[place..][..4].copy_from_slice(&word.to_le_bytes());
    }
    properties
}

/// What Windows says of a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub name: String,
    pub handle: u64,
    pub guid: Guid,
    pub file: Option<PathBuf>,
    pub properties: Properties,
    pub events_lost: u32,
    pub buffers_written: u32,
    pub buffers_lost: u32,
}

impl Status {
    pub fn of(bytes: &[u8]) -> Self {
        let from = |offset: usize| Cursor::new(bytes.get(offset..).unwrap_or_default());
        let text_at = |offset: usize| match word_at(bytes, offset) {
            0 => String::new(),
            place => from(place as usize).utf16(),
        };
        let [buffer_kb, fewest_buffers, most_buffers, file_mb, mode, flush_seconds, flags] =
            std::array::from_fn(|index| word_at(bytes, at::BUFFER_SIZE + 4 * index));
        let [events_lost, buffers_written, buffers_lost] =
            std::array::from_fn(|index| word_at(bytes, at::EVENTS_LOST + 4 * index));
        Self {
            name: text_at(at::FILE_NAME_OFFSET + 4),
            handle: from(at::HANDLE).u64().unwrap_or(0),
            guid: from(at::GUID).guid().unwrap_or_default(),
            file: Some(text_at(at::FILE_NAME_OFFSET)).filter(|file| !file.is_empty()).map(PathBuf::from),
            properties: Properties {
                buffer_kb,
                fewest_buffers,
                most_buffers,
                file_mb,
                mode,
                flush_seconds,
                flags,
            },
            events_lost,
            buffers_written,
            buffers_lost,
        }
    }
}

/// An array of `CLASSIC_EVENT_ID`, from hook ids.
pub fn kernel_events(hooks: &[u16]) -> Vec<u8> {
    let events = hooks.iter().filter_map(|&hook| tracewell_etl::kernel::class_and_opcode(hook));
    events.fold(fields(), |all, (class, opcode)| all.guid(class).u8(opcode).zeros(7)).to_vec()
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Enable {
    #[serde(with = "GuidBytes")]
    pub provider: Guid,
    pub level: u8,
    pub keywords: u64,
    pub properties: u32,
    /// The type and the data of each `EVENT_FILTER_DESCRIPTOR`.
    pub filters: Vec<(u32, Vec<u8>)>,
    /// How long to wait for the provider's processes to act on it.
    pub timeout_ms: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Guid")]
struct GuidBytes([u8; 16]);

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
