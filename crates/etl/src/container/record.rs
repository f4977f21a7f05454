//! The seven kinds of record header, read into one shape.
//!
//! Pointer width belongs to the record and not to the file: one trace mixes both.

use tracewell_base::{Cursor, Guid};

pub const MARKER: u8 = 0xC0;
pub const MARKER_MESSAGE: u8 = 0x90;
pub const ALIGNMENT: usize = 8;

/// Header types (`TRACE_HEADER_TYPE_*` in ntwmi.h), each in a 32-bit and a 64-bit form.
pub mod kind {
    pub const SYSTEM_32: u8 = 1;
    pub const SYSTEM_64: u8 = 2;
    pub const COMPACT_32: u8 = 3;
    pub const COMPACT_64: u8 = 4;
    pub const FULL_32: u8 = 10;
    pub const INSTANCE_32: u8 = 11;
    pub const PERFINFO_32: u8 = 16;
    pub const PERFINFO_64: u8 = 17;
    pub const EVENT_32: u8 = 18;
    pub const EVENT_64: u8 = 19;
    pub const FULL_64: u8 = 20;
    pub const INSTANCE_64: u8 = 21;
}

pub const EVENT_FLAG_EXTENDED: u16 = 0x01;
const EVENT_FLAG_LONE_TEXT: u16 = 0x04;
const EVENT_HEADER_SIZE: usize = 80;

/// Extended item types (`EVENT_HEADER_EXT_TYPE_*`).
pub mod item {
    pub const RELATED_ACTIVITY: u16 = 1;
    pub const STACK_32: u16 = 5;
    pub const STACK_64: u16 = 6;
    pub const TRACELOGGING_SCHEMA: u16 = 11;
    pub const PROVIDER_TRAITS: u16 = 12;
    pub const STACK_KEY_32: u16 = 17;
    pub const STACK_KEY_64: u16 = 18;
}

/// Which parts follow a WPP header (`TRACE_MESSAGE_*`).
pub mod message {
    pub const SEQUENCE: u16 = 0x01;
    pub const GUID: u16 = 0x02;
    pub const COMPONENT: u16 = 0x04;
    pub const TIME: u16 = 0x08;
    pub const ROOM_FOR_TIME: u16 = 0x10;
    pub const THREAD: u16 = 0x20;
    pub const POINTER_32: u16 = 0x40;
    pub const POINTER_64: u16 = 0x80;
}

/// What says how to read a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A hook id: the group in the high byte, the opcode in the low.
    Kernel(u16),
    Classic {
        class: Guid,
        opcode: u8,
    },
    /// A manifest or TraceLogging event.
    Event {
        provider: Guid,
        id: u16,
        opcode: u8,
    },
    /// A WPP message.
    Message {
        guid: Guid,
        number: u16,
    },
    /// A header type that files are not known to hold. The payload is the whole record.
    Unknown(u8),
}

impl Source {
    pub fn provider(self) -> Option<Guid> {
        if let Self::Event { provider, .. } = self { Some(provider) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub source: Source,
    pub version: u16,
    /// Bytes in the buffer, without padding.
    pub size: usize,
    pub is_64_bit: bool,
    pub ticks: Option<i64>,
    /// The pid and tid of the thread that wrote the record.
    pub writer: Option<(u32, u32)>,
    /// All that comes before the payload.
    header: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// Reads the record that `bytes` start with, or `None` if it is damaged or not all there.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        Self::parse_prefix(bytes).filter(|record| record.size <= bytes.len())
    }

    /// The same, but the payload may be cut short.
    #[inline(always)]
    pub fn parse_prefix(bytes: &'a [u8]) -> Option<Self> {
        use kind::*;
        let &[a, b, kind, marker, c, d, e, f] = bytes.first_chunk()?;
        let words = [[a, b], [c, d], [e, f]].map(u16::from_le_bytes);
        let is_kernel =
            marker == MARKER && matches!(kind, SYSTEM_32..=COMPACT_64 | PERFINFO_32 | PERFINFO_64);
        let size = usize::from(if is_kernel { words[1] } else { words[0] });
        let whole = &bytes[..size.min(bytes.len())];
        let mut fields = Cursor::new(whole.get(8..)?);
        let mut record = Self {
            source: Source::Unknown(kind),
            version: 0,
            size,
            is_64_bit: matches!(kind, SYSTEM_64 | COMPACT_64 | PERFINFO_64 | EVENT_64..=INSTANCE_64),
            ticks: None,
            writer: None,
            header: &[],
            payload: &[],
        };
        match (marker, kind) {
            _ if is_kernel => record.read_kernel(kind, words, &mut fields)?,
            (MARKER, FULL_32 | FULL_64 | INSTANCE_32 | INSTANCE_64) => {
                record.read_writer_and_time(&mut fields)?;
                record.source = Source::Classic { class: fields.guid()?, opcode: c };
                record.version = words[2];
                fields.skip(if matches!(kind, FULL_32 | FULL_64) { 8 } else { 32 })?;
            }
            (MARKER, EVENT_32 | EVENT_64) => record.read_event(words[1], &mut fields)?,
            (MARKER_MESSAGE, _) => record.read_message(words[1], words[2], &mut fields)?,
            (MARKER, _) => fields = Cursor::new(whole),
            _ => return None,
        }
        (record.header, record.payload) = whole.split_at(whole.len() - fields.rest().len());
        Some(record)
    }

    /// The time of the record that `bytes` start with, of which only the first few need be there.
    pub fn ticks_of(bytes: &'a [u8]) -> Option<i64> {
        match bytes {
            // Its extended items may run past `bytes`.
            [_, _, kind::EVENT_32 | kind::EVENT_64, MARKER, ..] => Cursor::new(bytes).skip(16)?.i64(),
            _ => Self::parse_prefix(bytes)?.ticks,
        }
    }

    #[inline]
    fn read_writer_and_time(&mut self, fields: &mut Cursor) -> Option<()> {
        let tid = fields.u32()?;
        self.writer = Some((fields.u32()?, tid));
        self.ticks = Some(fields.i64()?);
        Some(())
    }

    #[inline(always)]
    fn read_kernel(&mut self, kind: u8, [version, _, hook]: [u16; 3], fields: &mut Cursor) -> Option<()> {
        self.source = Source::Kernel(hook);
        self.version = version & 0xFF;
        match kind {
            kind::PERFINFO_32 | kind::PERFINFO_64 => self.ticks = Some(fields.i64()?),
            _ => self.read_writer_and_time(fields)?,
        }
        let cpu_times = usize::from(matches!(kind, kind::SYSTEM_32 | kind::SYSTEM_64));
        // The version word also counts hardware counter values (bits 8 to 10) and a PEBS index (bit 15).
        let counters = usize::from((version >> 8 & 7) + (version >> 15));
        fields.skip(8 * (cpu_times + counters))?;
        Some(())
    }

    fn read_event(&mut self, flags: u16, fields: &mut Cursor<'a>) -> Option<()> {
        self.read_writer_and_time(fields)?;
        let provider = fields.guid()?;
        let id = fields.u16()?;
        self.version = fields.u8()?.into();
        self.source = Source::Event { provider, id, opcode: fields.skip(2)?.u8()? };
        fields.skip(34)?;
        if flags & EVENT_FLAG_EXTENDED != 0 {
            while next_item(fields)?.2 {}
        }
        Some(())
    }

    fn read_message(&mut self, number: u16, options: u16, fields: &mut Cursor) -> Option<()> {
        let has = |part| options & part != 0;
        self.is_64_bit = !has(message::POINTER_32);
        if has(message::SEQUENCE) {
            fields.skip(4)?;
        }
        let mut guid = Guid::default();
        if has(message::COMPONENT) {
            guid = Guid::from_u128(u128::from(fields.u32()?) << 96);
        } else if has(message::GUID) {
            guid = fields.guid()?;
        }
        self.source = Source::Message { guid, number };
        if has(message::TIME | message::ROOM_FOR_TIME) {
            self.ticks = Some(fields.i64()?).filter(|_| has(message::TIME));
        }
        if has(message::THREAD) {
            let tid = fields.u32()?;
            self.writer = Some((fields.u32()?, tid));
        }
        Some(())
    }

    /// A cursor over the payload that reads pointers of this record's width.
    #[inline]
    pub fn fields(&self) -> Cursor<'a> {
        Cursor::new(self.payload).with_64_bit_pointers(self.is_64_bit)
    }

    /// The header from an offset, if this is a manifest or TraceLogging event.
    #[inline]
    fn event_header(&self, offset: usize) -> Option<Cursor<'a>> {
        self.source.provider().and_then(|_| self.header.get(offset..)).map(Cursor::new)
    }

    /// Whether the payload is one UTF-16 text, as `EventWriteString` writes.
    pub fn is_lone_text(&self) -> bool {
        self.event_header(4)
            .and_then(|mut at| at.u16())
            .is_some_and(|flags| flags & EVENT_FLAG_LONE_TEXT != 0)
    }

    pub fn task(&self) -> u16 {
        self.event_header(46).and_then(|mut at| at.u16()).unwrap_or(0)
    }

    pub fn activity(&self) -> Option<Guid> {
        self.event_header(64)?.guid().filter(|&guid| guid != Guid::default())
    }

    pub fn related_activity(&self) -> Option<Guid> {
        Cursor::new(self.item(item::RELATED_ACTIVITY)?).guid()
    }

    /// The running totals of the processor's counters, which a kernel record's header may end with.
    #[inline]
    pub fn counters(&self) -> impl ExactSizeIterator<Item = u64> {
        let count = match (self.source, self.header) {
            (Source::Kernel(_), [_, high, ..]) => usize::from(high & 7),
            _ => 0,
        };
        self.header[self.header.len() - 8 * count..]
            .as_chunks()
            .0
            .iter()
            .map(|&total| u64::from_le_bytes(total))
    }

    /// The data of the extended item of this type.
    #[inline]
    pub fn item(&self, wanted: u16) -> Option<&'a [u8]> {
        let mut items = self.event_header(EVENT_HEADER_SIZE)?;
        std::iter::from_fn(|| next_item(&mut items)).find(|item| item.0 == wanted).map(|item| item.1)
    }
}

/// An item's type, its data, and whether another follows.
fn next_item<'a>(items: &mut Cursor<'a>) -> Option<(u16, &'a [u8], bool)> {
    let _ = items.u16()?;
    let kind = items.u16()?;
    let linkage = items.u16()?;
    let len = usize::from(items.u16()?);
    let data = items.bytes(len)?;
    items.skip((len.next_multiple_of(ALIGNMENT) - len).min(items.rest().len()))?;
    Some((kind, data, linkage & 1 != 0))
}
