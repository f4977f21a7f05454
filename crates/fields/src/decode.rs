//! Reads the values of a layout's fields.

use tracewell_base::{Cursor, terminated_utf16};

use crate::layout::{Amount, Field, Layout, Plain, Shown, Type};

/// No payload has more values than bytes, unless a schema repeats fields that take no room.
const SPARE_VALUES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    /// Text too, in its stored encoding and with no terminator.
    Bytes(&'a [u8]),
    /// An array of unsigned integers of this many bytes each, as it is stored.
    Numbers(u8, &'a [u8]),
    /// The items of any other array, or the members of a struct.
    List(Vec<Value<'a>>),
}

impl Value<'_> {
    /// An integer's bits.
    #[inline]
    pub fn bits(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(value) => Some(value),
            Self::Signed(value) => Some(value as u64),
            _ => None,
        }
    }

    /// The bits of an array's integers.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        let (size, bytes, items) = match self {
            &Self::Numbers(size, bytes) => (size, bytes, &[][..]),
            Self::List(items) => (1, &[][..], &items[..]),
            _ => (1, &[][..], &[][..]),
        };
        let mut bytes = Cursor::new(bytes);
        std::iter::from_fn(move || unsigned(&mut bytes, size)).chain(items.iter().filter_map(Self::bits))
    }
}

#[inline]
fn unsigned(payload: &mut Cursor, size: u8) -> Option<u64> {
    match size {
        1 => payload.u8().map(u64::from),
        2 => payload.u16().map(u64::from),
        4 => payload.u32().map(u64::from),
        _ => payload.u64(),
    }
}

/// The fields that a payload holds. Payloads grow from version to version, so the last may be absent.
pub struct Decoded<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) values: Vec<Value<'a>>,
    /// What follows the last whole field.
    pub rest: &'a [u8],
}

/// The fields read so far, in a struct and in those around it.
struct Scope<'s, 'a> {
    fields: &'s [Field],
    values: &'s [Value<'a>],
    outer: Option<&'s Scope<'s, 'a>>,
}

impl Scope<'_, '_> {
    fn number(&self, name: &str) -> Option<usize> {
        match self.fields.iter().zip(self.values).rfind(|(field, _)| field.name == name) {
            Some((_, value)) => value.bits()?.try_into().ok(),
            None => self.outer?.number(name),
        }
    }
}

struct Reader<'a> {
    payload: Cursor<'a>,
    values_left: usize,
}

impl Layout {
    pub fn decode<'a>(&'a self, mut payload: Cursor<'a>) -> Decoded<'a> {
        let most_values = 4 * payload.rest().len() + SPARE_VALUES;
        let mut values = Vec::with_capacity(self.fields.len().min(most_values));
        for &plain in &self.plain {
            let number = match plain {
                Plain::Unsigned(size) => unsigned(&mut payload, size),
                Plain::Pointer => payload.pointer(),
                Plain::Utf16 if payload.rest().len() < 2 => None,
                Plain::Utf16 => {
                    values.push(Value::Bytes(payload.utf16_bytes()));
                    continue;
                }
            };
            let Some(number) = number else { break };
            values.push(Value::Unsigned(number));
        }
        let mut reader = Reader { payload, values_left: most_values - values.len() };
        reader.add_members(&self.fields, &mut values, None);
        Decoded { layout: self, values, rest: reader.payload.rest() }
    }
}

impl<'a> Reader<'a> {
    /// Adds those that `values` lacks, as many as are whole.
    fn add_members(&mut self, fields: &[Field], values: &mut Vec<Value<'a>>, outer: Option<&Scope<'_, 'a>>) {
        for field in &fields[values.len()..] {
            let before = self.payload;
            let Some(value) = self.field(field, &Scope { fields, values, outer }) else {
                self.payload = before;
                break;
            };
            values.push(value);
        }
    }

    #[inline]
    fn field(&mut self, field: &Field, scope: &Scope<'_, 'a>) -> Option<Value<'a>> {
        match &field.count {
            None => self.item(field, scope),
            Some(count) => self.array(field, count, scope),
        }
    }

    fn array(&mut self, field: &Field, count: &Amount, scope: &Scope<'_, 'a>) -> Option<Value<'a>> {
        let count = self.amount(count, scope)?;
        let size = match (&field.stored, &field.shown) {
            (_, Shown::Port | Shown::IpAddress) => None,
            (&Type::Unsigned(size @ (1 | 2 | 4 | 8)), _) => Some(size),
            (Type::Pointer, _) => Some(self.payload.pointer_size() as u8),
            _ => None,
        };
        if let Some(size) = size {
            let count = count.unwrap_or(self.payload.rest().len() / usize::from(size));
            return Some(Value::Numbers(size, self.payload.bytes(count.checked_mul(size.into())?)?));
        }
        let mut items = Vec::new();
        while if let Some(count) = count { items.len() < count } else { !self.payload.rest().is_empty() } {
            items.push(self.item(field, scope)?);
        }
        Some(Value::List(items))
    }

    /// The inner `None` is all that is left.
    fn amount(&mut self, amount: &Amount, scope: &Scope<'_, 'a>) -> Option<Option<usize>> {
        Some(match amount {
            Amount::Fixed(count) => Some(*count),
            Amount::Field(name) => Some(scope.number(name)?),
            Amount::Prefixed => Some(self.payload.u16()?.into()),
            Amount::Rest => None,
        })
    }

    #[inline]
    fn item(&mut self, field: &Field, scope: &Scope<'_, 'a>) -> Option<Value<'a>> {
        self.values_left = self.values_left.checked_sub(1)?;
        Some(match field.stored {
            Type::Unsigned(2) if matches!(field.shown, Shown::Port) => {
                Value::Unsigned(self.payload.u16()?.swap_bytes().into())
            }
            Type::Unsigned(4) if matches!(field.shown, Shown::IpAddress) => {
                Value::Bytes(self.payload.bytes(4)?)
            }
            Type::Unsigned(size) => Value::Unsigned(unsigned(&mut self.payload, size)?),
            Type::Pointer => Value::Unsigned(self.payload.pointer()?),
            _ => return self.less_common_item(field, scope),
        })
    }

    fn less_common_item(&mut self, field: &Field, scope: &Scope<'_, 'a>) -> Option<Value<'a>> {
        Some(match &field.stored {
            &Type::Signed(size) => {
                let spare_bits = 64 - 8 * size.clamp(1, 8);
                Value::Signed((unsigned(&mut self.payload, size)? as i64) << spare_bits >> spare_bits)
            }
            Type::Varint => Value::Unsigned(self.payload.varint()?),
            Type::ZigzagVarint => {
                self.payload.varint().map(|bits| Value::Signed((bits >> 1) as i64 ^ -(bits as i64 & 1)))?
            }
            Type::Float => Value::Float(f32::from_bits(self.payload.u32()?).into()),
            Type::Double => Value::Float(f64::from_bits(self.payload.u64()?)),
            Type::FileTime => Value::Signed(self.payload.i64()?),
            Type::Guid | Type::SystemTime => Value::Bytes(self.payload.bytes(16)?),
            Type::Sid => Value::Bytes(self.sid()?),
            Type::TokenUser => {
                const SID_REVISION: u8 = 1;
                let token_size = 2 * self.payload.pointer_size();
                let has_sid = self.payload.rest().get(token_size) == Some(&SID_REVISION);
                self.payload.skip(if has_sid { token_size } else { 4 })?;
                Value::Bytes(if has_sid { self.sid()? } else { &[] })
            }
            Type::Text => Value::Bytes(self.text::<1>(field, scope)?),
            Type::Utf16 => Value::Bytes(self.text::<2>(field, scope)?),
            Type::Struct(fields) => {
                let mut members = Vec::with_capacity(fields.len().min(self.values_left));
                self.add_members(fields, &mut members, Some(scope));
                (members.len() == fields.len()).then_some(Value::List(members))?
            }
            _ => {
                let length = self.amount(field.length.as_ref().unwrap_or(&Amount::Rest), scope)?;
                Value::Bytes(self.payload.bytes(length.unwrap_or(self.payload.rest().len()))?)
            }
        })
    }

    fn sid(&mut self) -> Option<&'a [u8]> {
        self.payload.bytes(8 + 4 * usize::from(*self.payload.rest().get(1)?))
    }

    fn text<const UNIT: usize>(&mut self, field: &Field, scope: &Scope<'_, 'a>) -> Option<&'a [u8]> {
        let terminated = |bytes: &'a [u8]| match UNIT {
            2 => terminated_utf16(bytes),
            _ => std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |text| text.to_bytes()),
        };
        let rest = self.payload.rest();
        let Some(length) = &field.length else {
            let text = terminated(Some(rest).filter(|rest| rest.len() >= UNIT)?);
            self.payload.skip((text.len() + UNIT).min(rest.len()))?;
            return Some(text);
        };
        let unit = if *length == Amount::Prefixed { 1 } else { UNIT };
        let size = self.amount(length, scope)?.map_or(rest.len(), |length| length.saturating_mul(unit));
        self.payload.bytes(size).map(terminated)
    }
}

impl<'a> Decoded<'a> {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&'a Field, &Value<'a>)> {
        self.layout.fields.iter().zip(&self.values)
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<(&'a Field, &Value<'a>)> {
        self.iter().find(|(field, _)| field.name == name)
    }

    #[inline]
    pub fn int(&self, name: &str) -> Option<u64> {
        self.get(name)?.1.bits()
    }

    /// Text too, as it is stored.
    #[inline]
    pub fn bytes(&self, name: &str) -> Option<&'a [u8]> {
        if let &Value::Bytes(bytes) = self.get(name)?.1 { Some(bytes) } else { None }
    }

    /// The fields of each item of an array of structs, by name.
    pub fn members(&self, name: &str) -> impl Iterator<Item = impl Fn(&str) -> Option<u64>> {
        let (fields, items) = match self.get(name) {
            Some((Field { stored: Type::Struct(fields), .. }, Value::List(items))) => {
                (&fields[..], &items[..])
            }
            _ => (&[][..], &[][..]),
        };
        items.iter().map(move |item| {
            move |name: &str| {
                let Value::List(values) = item else { return None };
                fields.iter().zip(values).find(|(field, _)| field.name == name)?.1.bits()
            }
        })
    }

    /// Whether the fields account for every byte but padding.
    pub fn is_exhaustive(&self) -> bool {
        self.rest.len() < 8 && self.rest.iter().all(|&byte| byte == 0)
    }

    /// Whether the payload is those fields, and no more.
    pub fn fits(&self) -> bool {
        self.is_complete() && self.is_exhaustive()
    }

    /// Whether the payload held every field.
    pub fn is_complete(&self) -> bool {
        self.values.len() == self.layout.fields.len()
    }
}
