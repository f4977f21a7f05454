//! Reads little-endian fields from untrusted bytes. A read past the end gives `None`, never a panic.

use crate::{Guid, terminated_utf16, utf16};

#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    is_64_bit: bool,
}

macro_rules! integers {
    ($($name:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Option<$name> {
            self.array().map($name::from_le_bytes)
        }
    )*};
}

impl<'a> Cursor<'a> {
    /// A cursor whose pointers are 64 bits wide.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, is_64_bit: true }
    }

    #[inline]
    pub fn with_64_bit_pointers(self, is_64_bit: bool) -> Self {
        Self { is_64_bit, ..self }
    }

    #[inline]
    pub fn pointer_size(&self) -> usize {
        if self.is_64_bit { 8 } else { 4 }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Option<&mut Self> {
        self.bytes(count).map(|_| self)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*array)
    }

    integers!(u8, u16, u32, u64, i32, i64);

    /// Unsigned LEB128.
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline]
    pub fn pointer(&mut self) -> Option<u64> {
        if self.is_64_bit { self.u64() } else { self.u32().map(u64::from) }
    }

    #[inline]
    pub fn guid(&mut self) -> Option<Guid> {
        self.array().map(Guid)
    }

    /// The bytes of UTF-16 text up to a zero or the end; empty if nothing is left.
    #[inline]
    pub fn utf16_bytes(&mut self) -> &'a [u8] {
        let text = terminated_utf16(self.rest);
        self.rest = self.rest.get(text.len() + 2..).unwrap_or_default();
        text
    }

    pub fn utf16(&mut self) -> String {
        utf16(self.utf16_bytes())
    }

    /// UTF-8 text up to a zero or the end; empty if nothing is left.
    pub fn utf8(&mut self) -> String {
        let text = self.rest.split(|&byte| byte == 0).next().unwrap_or_default();
        self.rest = self.rest.get(text.len() + 1..).unwrap_or_default();
        String::from_utf8_lossy(text).into_owned()
    }
}
