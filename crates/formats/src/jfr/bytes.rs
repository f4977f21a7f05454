//! The numbers and texts of a chunk.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

#[derive(Clone, Copy)]
pub enum Text<'a> {
    Null,
    /// Its key in the pool of strings.
    Pooled(u64),
    Utf8(&'a [u8]),
    /// A number for each UTF-16 unit.
    Units(&'a [u8]),
    Latin1(&'a [u8]),
}

impl<'a> Bytes<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// As LEB128, but a ninth byte is the last and has eight bits.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for position in 0..8 {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << (7 * position);
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.byte()?) << 56)
    }

    /// A number of things that follow, each of at least a byte.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        usize::try_from(self.number()?).ok().filter(|&count| count <= self.0.len())
    }

    /// What was read since this was `earlier`.
    #[inline]
    pub fn since(self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(match self.byte()? {
            0 => Text::Null,
            1 => Text::Utf8(&[]),
            2 => Text::Pooled(self.number()?),
            3 => Text::Utf8(self.count().and_then(|length| self.0.split_off(..length))?),
            4 => {
                let count = self.count()?;
                let start = *self;
                (0..count).try_for_each(|_| self.number().map(drop))?;
                Text::Units(self.since(start))
            }
            5 => Text::Latin1(self.count().and_then(|length| self.0.split_off(..length))?),
            _ => return None,
        })
    }

    /// The type of the next event, and what follows that. Its size counts itself.
    #[inline(always)]
    pub fn event(&mut self) -> Option<(u64, Self)> {
        let mut ahead = *self;
        let size = usize::try_from(ahead.number()?).ok()?;
        let mut body = Self(self.0.get(ahead.since(*self).len()..size)?);
        let kind = body.number()?;
        self.0 = &self.0[size..];
        Some((kind, body))
    }
}

impl<'a> Text<'a> {
    pub fn spelled(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Null | Self::Pooled(_) => None,
            Self::Utf8(bytes) => Some(String::from_utf8_lossy(bytes)),
            Self::Latin1(bytes) => Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::Units(bytes) => {
                let mut bytes = Bytes(bytes);
                let units: Vec<u16> = std::iter::from_fn(|| bytes.number()).map(|unit| unit as u16).collect();
                Some(String::from_utf16_lossy(&units).into())
            }
        }
    }
}
