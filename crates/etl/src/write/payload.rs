//! Builds a payload field by field: little-endian and unpadded.

use tracewell_base::Guid;

use crate::container::record::ALIGNMENT;

#[derive(Clone, Debug)]
#[must_use]
pub struct Payload {
    bytes: Vec<u8>,
    is_64_bit: bool,
}

impl Payload {
    pub fn new(is_64_bit: bool) -> Self {
        Self { bytes: Vec::with_capacity(320), is_64_bit }
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn zeros(mut self, count: usize) -> Self {
        self.bytes.resize(self.bytes.len() + count, 0);
        self
    }

    /// Pads to a multiple of eight bytes.
    pub fn aligned(self) -> Self {
        let padding = self.len().next_multiple_of(ALIGNMENT) - self.len();
        self.zeros(padding)
    }

    pub fn u8(self, value: u8) -> Self {
        self.bytes(&[value])
    }

    pub fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn pointer(self, value: u64) -> Self {
        if self.is_64_bit { self.u64(value) } else { self.u32(value as u32) }
    }

    pub fn pointers(self, values: &[u64]) -> Self {
        values.iter().fold(self, |payload, &value| payload.pointer(value))
    }

    pub fn guid(self, guid: Guid) -> Self {
        self.bytes(&guid.0)
    }

    /// Zero-terminated UTF-16.
    pub fn utf16(self, text: &str) -> Self {
        text.encode_utf16().fold(self, Self::u16).u16(0)
    }

    /// Zero-terminated 8-bit text.
    pub fn utf8(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).u8(0)
    }
}

impl std::ops::Deref for Payload {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
