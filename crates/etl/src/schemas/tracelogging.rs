//! Events that carry their own schema.

use tracewell_base::Cursor;
use tracewell_fields::{Amount, Field, Layout, Type};

use super::schema::Schema;
use super::types::{self, MAX_DEPTH};
use crate::container::record::{Record, item};

const STRUCT: u8 = 24;
/// In a type or a tag: another byte follows.
const CHAINED: u8 = 0x80;
const COUNT_IN_SCHEMA: u8 = 0x20;
const COUNT_IN_PAYLOAD: u8 = 0x40;
/// Bytes in a format of the provider's own.
const CUSTOM: u8 = 0x60;

pub fn provider_name(record: &Record) -> Option<String> {
    Some(Cursor::new(record.item(item::PROVIDER_TRAITS)?).skip(2)?.utf8()).filter(|name| !name.is_empty())
}

/// Its layout ends before any field that cannot be read.
pub fn schema(record: &Record) -> Option<Schema> {
    let mut schema = Cursor::new(record.item(item::TRACELOGGING_SCHEMA)?);
    skip_tags(schema.skip(2)?)?;
    let name = schema.utf8();
    let mut is_partial = false;
    let fields = std::iter::from_fn(|| {
        is_partial = !schema.rest().is_empty();
        field(&mut schema, 0)
    })
    .collect();
    Some(Schema { name, layout: Some(Layout::new(fields)), is_partial, ..Schema::default() })
}

fn skip_tags(schema: &mut Cursor) -> Option<()> {
    while schema.u8()? & CHAINED != 0 {}
    Some(())
}

fn field(schema: &mut Cursor, depth: usize) -> Option<Field> {
    let name = schema.utf8();
    let in_byte = schema.u8()?;
    let out_byte = if in_byte & CHAINED != 0 { schema.u8()? } else { 0 };
    if out_byte & CHAINED != 0 {
        skip_tags(schema)?;
    }
    let in_type = in_byte & 0x1F;
    let out_type = out_byte & !CHAINED;
    let count = match in_byte & CUSTOM {
        COUNT_IN_SCHEMA => Some(Amount::Fixed(schema.u16()?.into())),
        COUNT_IN_PAYLOAD => Some(Amount::Prefixed),
        CUSTOM => {
            let size = schema.u16()?;
            schema.skip(size.into())?;
            return types::field(name, types::COUNTED_BINARY);
        }
        _ => None,
    };
    if in_type == STRUCT {
        let members = (0..out_type).map(|_| (depth < MAX_DEPTH).then(|| field(schema, depth + 1))?);
        return Some(Field { count, ..Field::new(name, Type::Struct(members.collect::<Option<_>>()?)) });
    }
    let in_type = if u16::from(in_type) == types::BINARY { types::COUNTED_BINARY } else { in_type.into() };
    let mut field = Field { count, ..types::field(name, in_type)? };
    let shown = match out_type {
        2 | 35 => "string",
        3 => "boolean",
        4 | 14 | 15 | 37 => "hex",
        7 => "port",
        8 => "ipv4",
        9 => "ipv6",
        10 => "socketaddress",
        _ => "",
    };
    types::show_as(&mut field, shown);
    Some(field)
}
