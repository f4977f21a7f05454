//! The 72-byte header that opens each buffer. A file is a chain of buffers, with no magic number or index.

use tracewell_base::Cursor;

pub const HEADER_SIZE: usize = 72;
/// Windows allows buffers of 16 MB at most (`EVENT_TRACE_PROPERTIES.BufferSize`).
pub const MAX_SIZE: usize = 16 << 20;

pub const FLAG_EVENTS_LOST: u16 = 0x02;
pub const FLAG_BUFFER_LOST: u16 = 0x04;
pub const FLAG_PROCESSOR_INDEX: u16 = 0x20;
pub const FLAG_COMPRESSED: u16 = 0x40;

#[derive(Clone, Copy, Debug)]
pub struct BufferHeader {
    /// Bytes in the file, header included.
    pub size: u32,
    /// The end of the records, from the buffer's start, after decompression.
    pub filled: u32,
    pub cpu: u16,
    pub flags: u16,
}

impl BufferHeader {
    /// Returns `None` unless `bytes` start with a header whose sizes make sense.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Cursor::new(bytes.get(..HEADER_SIZE)?);
        let size = fields.u32()?;
        let processor = fields.skip(36)?.u16()?;
        let filled = fields.skip(6)?.u32()?;
        let flags = fields.u16()?;
        // Without the flag, Windows 7 keeps an alignment in the high byte.
        let cpu = if flags & FLAG_PROCESSOR_INDEX == 0 { processor & 0xFF } else { processor };
        let header = Self { size, filled, cpu, flags };
        let room = if header.is_compressed() { MAX_SIZE } else { size as usize };
        ((HEADER_SIZE..=MAX_SIZE).contains(&(size as usize)) && filled as usize <= room).then_some(header)
    }

    pub fn is_compressed(&self) -> bool {
        self.flags & FLAG_COMPRESSED != 0
    }

    /// Bytes of records, after decompression.
    pub fn data_len(&self) -> usize {
        (self.filled as usize).saturating_sub(HEADER_SIZE)
    }
}

/// The name of a compressed file's format, unless it is plain XPRESS. Its first buffer has the number (ntwmi.h).
pub fn other_compression(head: &[u8]) -> Option<&'static str> {
    match Cursor::new(head).skip(0x2C)?.u32()? {
        2 => Some("LZNT1"),
        4 => Some("XPRESS Huffman"),
        _ => None,
    }
}
