//! The object stream that a `.gcdump` is written in. A read past the end, or of the wrong kind, gives `None`.

use tracewell_base::Cursor;

pub const NULL: u8 = 1;
const EARLIER: u8 = 2;
const BEGIN: u8 = 4;
const BEGIN_PRIVATE: u8 = 5;
pub const END: u8 = 6;

/// The version of an object's type, and the oldest reader that it suits.
#[derive(Clone, Copy)]
pub struct Versions {
    pub own: i32,
    pub reader: i32,
}

pub struct Stream<'a> {
    whole: &'a [u8],
    pub rest: Cursor<'a>,
}

impl<'a> Stream<'a> {
    pub fn new(whole: &'a [u8]) -> Self {
        Self { whole, rest: Cursor::new(whole) }
    }

    pub fn offset(&self) -> usize {
        self.whole.len() - self.rest.rest().len()
    }

    /// A count of items that each take at least `item_bytes` of what is left.
    pub fn count(&mut self, item_bytes: usize) -> Option<usize> {
        usize::try_from(self.rest.i32()?).ok().filter(|count| count * item_bytes <= self.rest.rest().len())
    }

    pub fn float(&mut self) -> Option<f32> {
        self.rest.u32().map(f32::from_bits)
    }

    /// Each UTF-16 unit is encoded by itself, as UTF-8 would. A null string is an empty one.
    pub fn string(&mut self) -> Option<String> {
        let unit = |rest: &mut Cursor<'_>| {
            let first = u16::from(rest.u8()?);
            let (bits, more) = match first {
                ..0x80 => (first, 0),
                0x80..0xE0 => (first & 0x1F, 1),
                _ => (first & 0x0F, 2),
            };
            Some(rest.bytes(more)?.iter().fold(bits, |bits, byte| bits << 6 | u16::from(byte & 0x3F)))
        };
        let units = (0..self.rest.i32()?).map(|_| unit(&mut self.rest)).collect::<Option<Vec<u16>>>()?;
        Some(String::from_utf16_lossy(&units))
    }

    fn type_here(&mut self) -> Option<Versions> {
        (self.rest.u8()? == NULL).then_some(())?;
        let versions = Versions { own: self.rest.i32()?, reader: self.rest.i32()? };
        self.string()?;
        self.end().map(|()| versions)
    }

    /// Reads up to an object's first field. The inner `None` is for one that is null or was given before.
    pub fn begin(&mut self) -> Option<Option<Versions>> {
        match self.rest.u8()? {
            NULL => return Some(None),
            EARLIER => return self.rest.u32().map(|_| None),
            BEGIN | BEGIN_PRIVATE => {}
            _ => return None,
        }
        match self.rest.u8()? {
            BEGIN | BEGIN_PRIVATE => self.type_here().map(Some),
            EARLIER => Self::new(self.whole.get(self.rest.u32()? as usize + 1..)?).type_here().map(Some),
            _ => None,
        }
    }

    /// Skips the tagged fields that later versions add, and the object's end.
    pub fn end(&mut self) -> Option<()> {
        loop {
            match self.rest.u8()? {
                END => return Some(()),
                NULL => {}
                tag @ 8..=11 => _ = self.rest.skip(1 << (tag - 8))?,
                13 => _ = self.string()?,
                14 => _ = self.count(1).and_then(|length| self.rest.bytes(length))?,
                _ => return None,
            }
        }
    }
}

/// Seven bits in each byte, the most significant first, with a sign.
#[inline]
pub fn varint(bytes: &mut Cursor<'_>) -> Option<i32> {
    let mut byte = bytes.u8()?;
    let mut value = i32::from((byte << 1) as i8 >> 1);
    for _ in 0..4 {
        if byte < 0x80 {
            break;
        }
        byte = bytes.u8()?;
        value = value << 7 | i32::from(byte & 0x7F);
    }
    Some(value)
}

/// Writes such a stream, in which no type is used twice.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.i32(text.encode_utf16().count() as i32);
        for unit in text.encode_utf16() {
            let low = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3F;
            match unit {
                ..0x80 => self.bytes(&[unit as u8]),
                0x80..0x800 => self.bytes(&[0xC0 | (unit >> 6) as u8, low(0)]),
                _ => self.bytes(&[0xE0 | (unit >> 12) as u8, low(6), low(0)]),
            };
        }
        self
    }

    pub fn begin(&mut self, type_name: &str, versions: Versions) -> &mut Self {
        self.bytes(&[BEGIN, BEGIN, NULL])
            .i32(versions.own)
            .i32(versions.reader)
            .string(type_name)
            .bytes(&[END])
    }

    pub fn varint(&mut self, value: i32) -> &mut Self {
        let bits = 33 - (value ^ value >> 31).leading_zeros();
        for group in (0..bits.div_ceil(7)).rev() {
            self.0.push((value >> (7 * group)) as u8 & 0x7F | if group > 0 { 0x80 } else { 0 });
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_strings_have_the_formats_own_encodings() {
        let cases: [(i32, &[u8]); 6] = [
            (63, &[0x3F]),
            (64, &[0x80, 0x40]),
            (300, &[0x82, 0x2C]),
            (-1, &[0x7F]),
            (-65, &[0xFF, 0x3F]),
            (i32::MAX, &[0x87, 0xFF, 0xFF, 0xFF, 0x7F]),
        ];
        for (value, bytes) in cases {
            assert_eq!(varint(&mut Cursor::new(bytes)), Some(value));
            assert_eq!(Writer::default().varint(value).0, bytes);
        }
        let bytes = b"\x04\0\0\0a\xC3\xA9\xED\xA0\xBD\xED\xB8\x80";
        assert_eq!(Stream::new(bytes).string().unwrap(), "aé😀");
        assert_eq!(Writer::default().string("aé😀").0, bytes);
    }
}
