//! What a payload holds: little-endian fields, one after another, with no padding.

use std::sync::Arc;

/// How a value is stored.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Of this many bytes.
    Unsigned(u8),
    Signed(u8),
    /// An unsigned integer as wide as the writer's pointers.
    Pointer,
    /// LEB128.
    Varint,
    ZigzagVarint,
    Float,
    Double,
    Guid,
    /// 100 ns units since 1601.
    FileTime,
    /// Eight 16-bit parts, from the year to the millisecond.
    SystemTime,
    Sid,
    /// Two pointers and a SID, or four zero bytes for none.
    TokenUser,
    /// 8-bit text. Without a length it ends at a zero.
    Text,
    Utf16,
    /// Without a length, the rest of the payload.
    Bytes,
    Struct(Vec<Field>),
}

/// How a value is shown, where its type allows more than one way.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shown {
    #[default]
    Plain,
    Hidden,
    Hex,
    Bool,
    /// Integers that are the units of a text.
    Characters,
    /// Stored big-endian.
    Port,
    IpAddress,
    SocketAddress,
    Named(Arc<ValueNames>),
}

/// The names of an enumeration's values, or of a set's bits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ValueNames {
    pub are_bits: bool,
    pub names: Vec<(u64, String)>,
}

/// An array's count, or the length of a text in characters or of bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Amount {
    Fixed(usize),
    /// The value of an earlier field.
    Field(String),
    /// A 16-bit number just before. For a text it counts bytes.
    Prefixed,
    /// As many as the payload still holds.
    Rest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub stored: Type,
    pub shown: Shown,
    pub length: Option<Amount>,
    /// `None` if it is not an array.
    pub count: Option<Amount>,
}

impl Field {
    pub fn new(name: impl Into<String>, stored: Type) -> Self {
        let shown = if stored == Type::Pointer { Shown::Hex } else { Shown::Plain };
        Self { name: name.into(), stored, shown, length: None, count: None }
    }

    pub fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    pub fn with_length(self, length: Amount) -> Self {
        Self { length: Some(length), ..self }
    }
}

/// A single value that needs no other field, as nearly all of a trace's are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Plain {
    Unsigned(u8),
    Pointer,
    /// It ends at a zero.
    Utf16,
}

impl Plain {
    fn of(field: &Field) -> Option<Self> {
        match (&field.stored, &field.shown, &field.length, &field.count) {
            (_, Shown::Port | Shown::IpAddress, ..) | (.., Some(_)) => None,
            (&Type::Unsigned(size), ..) => Some(Self::Unsigned(size)),
            (Type::Pointer, ..) => Some(Self::Pointer),
            (Type::Utf16, _, None, _) => Some(Self::Utf16),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub(crate) fields: Vec<Field>,
    /// The first fields, as far as they are plain.
    pub(crate) plain: Vec<Plain>,
    /// Each field's name as it opens a JSON member. A name that repeats gets a number.
    pub(crate) keys: Vec<String>,
    /// Whether it is from a catalog.
    pub(crate) is_built_in: bool,
}

impl Layout {
    pub fn new(fields: Vec<Field>) -> Self {
        let mut uses = tracewell_base::FastMap::<&str, usize>::default();
        let keys = fields.iter().map(|field| {
            let name = match *uses.entry(&field.name).and_modify(|uses| *uses += 1).or_insert(1) {
                1 => field.name.clone(),
                uses => format!("{}_{uses}", field.name),
            };
            format!("{}:", serde_json::Value::from(name))
        });
        let keys = keys.collect();
        drop(uses);
        Self { plain: fields.iter().map_while(Plain::of).collect(), fields, keys, is_built_in: false }
    }

    /// Gives plain numbers the names that `other` has for them, in its fields of the same name and type.
    pub fn take_value_names(&mut self, other: &Self) {
        for field in self.fields.iter_mut().filter(|field| field.shown == Shown::Plain) {
            let same = other.fields.iter().find(|own| own.name == field.name && own.stored == field.stored);
            if let Some(Field { shown: named @ Shown::Named(_), .. }) = same {
                field.shown = named.clone();
            }
        }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}
