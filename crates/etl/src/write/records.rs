//! A record of each header kind, around any payload.

use std::io::{Seek, Write};

use tracewell_base::Guid;

use super::writer::{EtlWriter, KernelHeader};
use crate::container::record::{ALIGNMENT, EVENT_FLAG_EXTENDED, MARKER_MESSAGE, kind, message};

/// The header of a manifest or TraceLogging event.
#[derive(Clone, Debug, Default)]
pub struct Event<'a> {
    pub provider: Guid,
    pub id: u16,
    pub version: u8,
    pub level: u8,
    pub opcode: u8,
    pub task: u16,
    pub keywords: u64,
    pub activity: Guid,
    /// Extended items: the type and data of each.
    pub items: &'a [(u16, &'a [u8])],
}

impl<W: Write + Seek> EtlWriter<W> {
    /// A kernel record. `hook` has the group in its high byte and the opcode in its low.
    pub fn kernel(&mut self, header: KernelHeader, hook: u16, version: u16, payload: &[u8]) -> &mut Self {
        self.raw_record(&self.kernel_header(header, hook, version, payload.len()), payload)
    }

    pub fn classic(&mut self, class: Guid, opcode: u8, version: u16, payload: &[u8]) -> &mut Self {
        let header = self.opening(48 + payload.len(), [kind::FULL_32, kind::FULL_64]);
        let header = self.writer_and_time(header.u8(opcode).u8(0).u16(version));
        self.raw_record(&header.guid(class).zeros(8), payload)
    }

    /// A classic record with an instance header.
    pub fn instance(&mut self, class: Guid, opcode: u8, payload: &[u8]) -> &mut Self {
        let header = self.opening(72 + payload.len(), [kind::INSTANCE_32, kind::INSTANCE_64]);
        let header = self.writer_and_time(header.u8(opcode).zeros(3));
        self.raw_record(&header.guid(class).zeros(32), payload)
    }

    pub fn event(&mut self, event: &Event, payload: &[u8]) -> &mut Self {
        let mut items = self.payload();
        for (index, &(kind, data)) in event.items.iter().enumerate() {
            let size = 8 + data.len().next_multiple_of(ALIGNMENT);
            items = items.u16(size as u16).u16(kind).u16((index + 1 < event.items.len()).into());
            items = items.u16(data.len() as u16).bytes(data).aligned();
        }
        let flags = if items.is_empty() { 0 } else { EVENT_FLAG_EXTENDED };
        let header = self.opening(80 + items.len() + payload.len(), [kind::EVENT_32, kind::EVENT_64]);
        let header = self.writer_and_time(header.u16(flags).u16(0)).guid(event.provider).u16(event.id);
        let header = header.bytes(&[event.version, 0, event.level, event.opcode]).u16(event.task);
        self.raw_record(&header.u64(event.keywords).zeros(8).guid(event.activity).bytes(&items), payload)
    }

    /// A WPP message.
    pub fn message(&mut self, guid: Guid, number: u16, arguments: &[u8]) -> &mut Self {
        let width = if self.is_64_bit { message::POINTER_64 } else { message::POINTER_32 };
        let header = self.payload().u16((40 + arguments.len()) as u16).u8(0).u8(MARKER_MESSAGE).u16(number);
        let header = header.u16(message::GUID | message::TIME | message::THREAD | width).guid(guid);
        self.raw_record(&header.u64(self.ticks(self.time_ns)).u32(self.tid).u32(self.pid), arguments)
    }
}
