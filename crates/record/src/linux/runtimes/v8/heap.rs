//! Reads V8's objects. A value is a small integer in its upper half, or an address with its lowest bit set.

use super::layout::Layout;
use crate::linux::runtimes::memory::Memory;

const TAGS: u64 = 3;
/// In an array or a string.
const LENGTH_OF_ARRAY: u64 = 8;
const LENGTH_OF_STRING: u64 = 12;
const BODY: u64 = 16;
/// Parts of a string's type.
const IS_ONE_BYTE: u64 = 8;
const FORM: u64 = 7;
const SEQUENCE: u64 = 0;
const PAIR: u64 = 1;
const EXTERNAL: u64 = 2;
const FORWARDED: u64 = 5;
const MOST_PIECES: usize = 256;

pub(super) struct Heap {
    pub memory: Memory,
    pub layout: Layout,
}

pub(super) fn is_object(value: u64) -> bool {
    value & 1 == 1
}

impl Heap {
    pub fn field(&self, object: u64, offset: u64) -> Option<u64> {
        self.memory.word(Some(object & !TAGS).filter(|_| is_object(object))?, offset)
    }

    pub fn integer(&self, object: u64, offset: u64) -> Option<u64> {
        self.field(object, offset).filter(|&value| value as u32 == 0).map(|value| value >> 32)
    }

    pub fn element(&self, array: u64, index: u64) -> Option<u64> {
        (index < self.integer(array, LENGTH_OF_ARRAY)?).then_some(())?;
        self.field(array, BODY + 8 * index)
    }

    pub fn bytes(&self, array: u64) -> Option<Vec<u8>> {
        let count = self.integer(array, LENGTH_OF_ARRAY)?;
        self.memory.bytes((array & !TAGS) + BODY, count as usize)
    }

    pub fn type_by_map(&self, map: u64) -> Option<u64> {
        self.field(map, self.layout.type_in_map).map(|word| word & 0xffff)
    }

    pub fn type_of(&self, object: u64) -> Option<u64> {
        self.type_by_map(self.field(object, 0)?)
    }

    /// The object, if it is of that type.
    pub fn checked(&self, object: u64, wanted_type: u64) -> Option<u64> {
        (self.type_of(object)? == wanted_type).then_some(object)
    }

    /// In UTF-16, by which positions in a script count.
    pub fn units(&self, string: u64) -> Option<Vec<u16>> {
        let (mut units, mut pending) = (Vec::new(), vec![string]);
        for _ in 0..MOST_PIECES {
            let Some(piece) = pending.pop() else { return Some(units) };
            let kind = self.type_of(piece).filter(|&kind| kind < self.layout.first_other_than_string)?;
            let characters = match kind & FORM {
                SEQUENCE => (piece & !TAGS) + BODY,
                EXTERNAL => self.field(piece, BODY + 8)?,
                PAIR => {
                    pending.extend([self.field(piece, BODY + 8)?, self.field(piece, BODY)?]);
                    continue;
                }
                FORWARDED => {
                    pending.push(self.field(piece, BODY)?);
                    continue;
                }
                _ => return None,
            };
            let length = self.memory.u32(piece & !TAGS, LENGTH_OF_STRING)? as usize;
            if kind & IS_ONE_BYTE != 0 {
                units.extend(self.memory.bytes(characters, length)?.into_iter().map(u16::from));
            } else {
                units.extend(
                    self.memory
                        .bytes(characters, 2 * length)?
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(u16::from_le_bytes),
                );
            }
        }
        None
    }

    pub fn text(&self, string: u64) -> Option<String> {
        self.units(string).map(|units| String::from_utf16_lossy(&units))
    }
}
