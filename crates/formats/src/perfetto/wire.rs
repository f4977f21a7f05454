//! Protocol buffers, read in place. A trace has millions of small messages, of which we need a few fields each.

use std::borrow::Cow;

use tracewell_base::Cursor;

/// A field's content. Asking for the wrong type gives zero or nothing.
#[derive(Clone, Copy, Default)]
pub struct Value<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
}

impl<'a> Value<'a> {
    #[inline]
    pub fn fields(self) -> Fields<'a> {
        Fields::of(self.bytes)
    }

    /// The first field with this number.
    #[inline]
    pub fn find(self, wanted: u32) -> Option<Self> {
        self.fields().find(|&(number, _)| number == wanted).map(|(_, value)| value)
    }

    #[inline]
    pub fn get(self, wanted: u32) -> Self {
        self.find(wanted).unwrap_or_default()
    }

    pub fn all(self, wanted: u32) -> impl Iterator<Item = Self> {
        self.fields().filter(move |&(number, _)| number == wanted).map(|(_, value)| value)
    }

    /// The fields numbered below `N`, by their numbers.
    #[inline]
    pub fn first_fields<const N: usize>(self) -> [Self; N] {
        let mut values = [Self::default(); N];
        for (number, value) in self.fields() {
            if let Some(place) = values.get_mut(number as usize) {
                *place = value;
            }
        }
        values
    }

    /// The items of a repeated number that is declared as packed.
    pub fn packed(self) -> impl Iterator<Item = u64> {
        let mut items = Cursor::new(self.bytes);
        std::iter::from_fn(move || varint(&mut items))
    }

    /// The items that one occurrence of any other repeated number holds. A writer may still pack them.
    pub fn numbers(self) -> impl Iterator<Item = u64> {
        self.bytes.is_empty().then_some(self.number).into_iter().chain(self.packed())
    }

    pub fn all_numbers(self, wanted: u32) -> impl Iterator<Item = u64> {
        self.all(wanted).flat_map(Self::numbers)
    }

    pub fn text(self) -> Cow<'a, str> {
        str::from_utf8(self.bytes).map_or_else(|_| String::from_utf8_lossy(self.bytes), Cow::Borrowed)
    }

    /// `None` if it is empty.
    pub fn name(self) -> Option<String> {
        (!self.bytes.is_empty()).then(|| self.text().into())
    }

    pub fn id(self) -> u32 {
        self.number as u32
    }

    pub fn signed(self) -> i64 {
        self.number as i64
    }

    pub fn float(self) -> f64 {
        f64::from_bits(self.number)
    }
}

/// Nearly every key and length has one byte.
#[inline(always)]
fn varint(cursor: &mut Cursor<'_>) -> Option<u64> {
    match cursor.rest().first() {
        Some(..0x80) => cursor.u8().map(Into::into),
        _ => cursor.varint(),
    }
}

/// Gives each field with its number, up to any damage.
pub struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// What is not yet read. After the last field, that is the damage.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut cursor = Cursor::new(self.rest);
        let key = varint(&mut cursor)?;
        let mut value = Value::default();
        match key & 7 {
            0 => value.number = varint(&mut cursor)?,
            1 => value.number = cursor.u64()?,
            2 => {
                let length = varint(&mut cursor)?;
                value.bytes = cursor.bytes(length.try_into().ok()?)?;
            }
            5 => value.number = cursor.u32()?.into(),
            _ => return None,
        }
        let number = u32::try_from(key >> 3).ok().filter(|&number| number > 0)?;
        self.rest = cursor.rest();
        Some((number, value))
    }
}
