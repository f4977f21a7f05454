//! The packets of a trace, in the file's order, with those that were compressed in their place.

use std::io::Read;

use tracewell_base::{Allowance, Cursor, Input, Progress};

use super::wire::{Fields, Value};
use crate::error::Result;

/// The numbers of `TracePacket`'s fields, as in Perfetto's `trace_packet.proto`.
pub mod field {
    pub const FTRACE_EVENTS: u32 = 1;
    pub const PROCESS_TREE: u32 = 2;
    pub const CHROME_EVENTS: u32 = 5;
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const SYS_STATS: u32 = 7;
    pub const TIMESTAMP: u32 = 8;
    pub const PROCESS_STATS: u32 = 9;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACE_CONFIG: u32 = 33;
    pub const HEAP_PROFILE: u32 = 37;
    pub const BATTERY: u32 = 38;
    pub const ANDROID_LOG: u32 = 39;
    pub const STATE_CLEARED: u32 = 41;
    pub const PREVIOUS_DROPPED: u32 = 42;
    pub const PROCESS_DESCRIPTOR: u32 = 43;
    pub const THREAD_DESCRIPTOR: u32 = 44;
    pub const SYSTEM_INFO: u32 = 45;
    pub const TRIGGER: u32 = 46;
    pub const DEFLATED_PACKETS: u32 = 50;
    pub const GPU_COUNTERS: u32 = 52;
    pub const GPU_RENDER_STAGE: u32 = 53;
    pub const STREAMING_PROFILE: u32 = 54;
    pub const HEAP_GRAPH: u32 = 56;
    pub const CLOCK_ID: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const MODULE_SYMBOLS: u32 = 61;
    pub const PERF_SAMPLE: u32 = 66;
    pub const SERVICE_EVENT: u32 = 69;
    pub const FRAME_TIMELINE: u32 = 76;
    pub const ETW_EVENTS: u32 = 95;
    pub const MACHINE_ID: u32 = 98;
    pub const ZSTD_PACKETS: u32 = 133;
    pub const STACK_SAMPLE: u32 = 135;
}

/// The key of `Trace.packet`, which is the only field of a trace.
const PACKET_KEY: u8 = 0x0A;
const BLOCK_BYTES: usize = 1 << 20;
/// Perfetto itself writes no larger message.
const MAX_PACKET_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Default)]
pub struct Packet<'a> {
    pub timestamp: Option<u64>,
    pub clock: Option<u32>,
    pub sequence: u32,
    pub machine: u32,
    pub clears_state: bool,
    pub needs_state: bool,
    pub follows_loss: bool,
    pub interned: Option<Value<'a>>,
    pub defaults: Option<Value<'a>>,
    /// The number of the field that holds `content`.
    pub kind: u32,
    pub content: Value<'a>,
    pub is_damaged: bool,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    fn parse(bytes: &'a [u8]) -> Self {
        let mut packet = Self::default();
        let mut fields = Fields::of(bytes);
        for (number, value) in &mut fields {
            match number {
                field::TIMESTAMP => packet.timestamp = Some(value.number),
                field::CLOCK_ID => packet.clock = Some(value.id()).filter(|&id| id != 0),
                field::SEQUENCE_ID => packet.sequence = value.id(),
                field::MACHINE_ID => packet.machine = value.id(),
                field::SEQUENCE_FLAGS => {
                    packet.clears_state |= value.number & 1 != 0;
                    packet.needs_state = value.number & 2 != 0;
                }
                field::STATE_CLEARED => packet.clears_state |= value.number != 0,
                field::PREVIOUS_DROPPED => packet.follows_loss = value.number != 0,
                field::INTERNED_DATA => packet.interned = Some(value),
                field::DEFAULTS => packet.defaults = Some(value),
                _ if !value.bytes.is_empty() => (packet.kind, packet.content) = (number, value),
                _ => {}
            }
        }
        packet.is_damaged = !fields.rest().is_empty();
        packet
    }
}

/// The format has no mark of its own, so its first packets must be whole, and hold something that only a packet does.
pub fn recognises(head: &[u8]) -> bool {
    const PACKETS_TRIED: usize = 4;
    use field::*;
    let is_text = !head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let mut cursor = Cursor::new(head);
    let mut is_marked = false;
    for _ in 0..PACKETS_TRIED {
        let (Some(key), Some(length)) = (cursor.u8(), cursor.varint()) else { break };
        if key != PACKET_KEY || is_text {
            return false;
        }
        let Some(bytes) = usize::try_from(length).ok().and_then(|length| cursor.bytes(length)) else {
            let mut fields = Fields::of(cursor.rest());
            is_marked |= fields.any(|(number, _)| number == SEQUENCE_ID);
            let cut_field = Cursor::new(fields.rest()).varint().map(|key| (key >> 3) as u32);
            return is_marked || matches!(cut_field, Some(DEFLATED_PACKETS | ZSTD_PACKETS | TRACE_CONFIG));
        };
        let packet = Packet::parse(bytes);
        if packet.is_damaged {
            return is_marked;
        }
        let kinds =
            [FTRACE_EVENTS, PROCESS_TREE, CLOCK_SNAPSHOT, TRACK_DESCRIPTOR, DEFLATED_PACKETS, ZSTD_PACKETS];
        is_marked |= packet.sequence != 0 || packet.timestamp.is_some() || kinds.contains(&packet.kind);
    }
    is_marked
}

/// Where some bytes of a packet can be found again.
pub enum Kept {
    InFile { offset: u64, length: usize },
    Unpacked(Box<[u8]>),
}

/// The bytes that a packet was read from.
pub struct Block<'a> {
    bytes: &'a [u8],
    /// `None` if they were compressed.
    offset: Option<u64>,
}

impl Block<'_> {
    /// `part` lies in the block.
    pub fn keep(&self, part: &[u8]) -> Kept {
        match self.offset {
            Some(offset) => {
                let within = part.as_ptr().addr() - self.bytes.as_ptr().addr();
                Kept::InFile { offset: offset + within as u64, length: part.len() }
            }
            None => Kept::Unpacked(part.into()),
        }
    }
}

fn unpack(packet: &Packet<'_>, allowance: &mut Allowance, bytes: &mut Vec<u8>) -> Result<bool> {
    let packed = packet.content.bytes;
    let unpacked: Box<dyn Read> = match packet.kind {
        field::ZSTD_PACKETS => Box::new(zstd::Decoder::with_buffer(packed)?),
        _ => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
    };
    bytes.clear();
    let is_whole = unpacked.take(MAX_PACKET_BYTES).read_to_end(bytes).is_ok();
    allowance.spend(bytes.len() as u64)?;
    Ok(is_whole)
}

/// Returns the offset of the damage that ended the file early, if any did.
pub fn each(
    input: &Input,
    progress: &Progress,
    mut visit: impl FnMut(&Packet<'_>, &Block<'_>),
) -> Result<Option<u64>> {
    let mut allowance = Allowance::new(input.len());
    let mut unpacked = Vec::new();
    let mut offset = 0;
    let mut block_bytes = BLOCK_BYTES;
    while offset < input.len() {
        let bytes = input.read_at_most(offset, block_bytes)?;
        let block = Block { bytes: &bytes, offset: Some(offset) };
        let mut fields = Fields::of(&bytes);
        while fields.rest().first() == Some(&PACKET_KEY)
            && let Some((_, value)) = fields.next()
        {
            let packet = Packet::parse(value.bytes);
            if !matches!(packet.kind, field::DEFLATED_PACKETS | field::ZSTD_PACKETS) {
                visit(&packet, &block);
                continue;
            }
            let is_whole = unpack(&packet, &mut allowance, &mut unpacked)?;
            let block = Block { bytes: &unpacked, offset: None };
            let mut inner = Fields::of(&unpacked);
            inner.by_ref().for_each(|(_, value)| visit(&Packet::parse(value.bytes), &block));
            if !is_whole || !inner.rest().is_empty() {
                visit(&Packet { is_damaged: true, ..Packet::default() }, &block);
            }
        }
        let used = (bytes.len() - fields.rest().len()) as u64;
        progress.advance(used);
        offset += used;
        block_bytes = BLOCK_BYTES;
        if used == 0 {
            let mut cursor = Cursor::new(&bytes);
            let length = cursor.u8().filter(|&key| key == PACKET_KEY).and_then(|_| cursor.varint());
            let header_bytes = bytes.len() - cursor.rest().len();
            match length
                .filter(|&length| length <= MAX_PACKET_BYTES)
                .map(|length| header_bytes + length as usize)
            {
                Some(whole) if offset + whole as u64 <= input.len() => block_bytes = whole,
                _ => return Ok(Some(offset)),
            }
        }
    }
    Ok(None)
}
