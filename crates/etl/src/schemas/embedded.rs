//! The schemas that merging adds: Windows' `TRACE_EVENT_INFO` and `EVENT_MAP_INFO`.

use std::sync::Arc;

use tracewell_base::{Cursor, FastMap, Guid};
use tracewell_fields::{Amount, Field, Layout, Shown, Type, ValueNames};

use super::message::Message;
use super::schema::{Schema, SchemaSet, event_name};
use super::types::{self, MAX_DEPTH};
use crate::container::record::Source;

const FROM_MOF_CLASS: u32 = 1;
const PROPERTIES_AT: usize = 112;
const PROPERTY_SIZE: usize = 24;
const IS_STRUCT: u32 = 0x1;
const LENGTH_IS_PROPERTY: u32 = 0x2;
const COUNT_IS_PROPERTY: u32 = 0x4;
const COUNT_IS_FIXED: u32 = 0x20;
/// Structs can name the same members over and over.
const MAX_FIELDS: usize = 4096;

/// By provider and name.
pub type Maps = FastMap<(Guid, String), Arc<ValueNames>>;

fn text_at(bytes: &[u8], offset: u32) -> Option<String> {
    let text = Cursor::new(bytes.get(offset as usize..).filter(|_| offset != 0)?).utf16();
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn add_map(maps: &mut Maps, payload: &[u8]) -> Option<()> {
    const MANIFEST_BITS: u32 = 0x2;
    const MOF_BITS: u32 = 0x10;
    let mut fields = Cursor::new(payload);
    let provider = fields.guid()?;
    let map = fields.rest();
    let name = text_at(map, fields.u32()?)?;
    let kind = fields.u32()?;
    let count = fields.u32()?;
    fields.skip(4)?;
    let names = (0..count).map_while(|_| Some((text_at(map, fields.u32()?), fields.u32()?)));
    let names = names.filter_map(|(name, value)| Some((value.into(), name?))).collect();
    maps.insert(
        (provider, name),
        Arc::new(ValueNames { are_bits: kind & (MANIFEST_BITS | MOF_BITS) != 0, names }),
    );
    Some(())
}

pub fn add_event(schemas: &mut SchemaSet, maps: &Maps, info: &[u8]) -> Option<()> {
    let mut fields = Cursor::new(info);
    let provider = fields.guid()?;
    let class = fields.guid()?;
    let id = fields.u16()?;
    let [version, _, _, opcode] = fields.array()?;
    let source = match fields.skip(10)?.u32()? {
        FROM_MOF_CLASS => Source::Classic { class, opcode },
        _ => Source::Event { provider, id, opcode },
    };
    let word = |offset: usize| Cursor::new(info).skip(offset)?.u32();
    let text = |offset| text_at(info, word(offset)?);
    let mut properties = Properties { info, provider, maps, left: MAX_FIELDS };
    let fields = (0..word(104)?).map_while(|index| properties.field(index as usize, 0)).collect();
    let schema = Schema {
        provider: text(52).unwrap_or_default(),
        name: event_name(text(68).as_deref(), text(72).as_deref()).unwrap_or_default(),
        layout: Some(Layout::new(fields)),
        message: text(76).map(|text| Message::parse(&text, 1)),
        ..Schema::default()
    };
    schemas.insert(source, version.into(), schema);
    Some(())
}

struct Properties<'a> {
    info: &'a [u8],
    provider: Guid,
    maps: &'a Maps,
    left: usize,
}

impl<'a> Properties<'a> {
    fn at(&self, index: usize) -> Option<Cursor<'a>> {
        Some(Cursor::new(self.info.get(PROPERTIES_AT + index * PROPERTY_SIZE..)?))
    }

    fn name(&self, index: usize) -> Option<String> {
        Some(text_at(self.info, self.at(index)?.skip(4)?.u32()?).unwrap_or_default())
    }

    fn field(&mut self, index: usize, depth: usize) -> Option<Field> {
        self.left = self.left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let name = self.name(index)?;
        let mut fields = self.at(index)?;
        let flags = fields.u32()?;
        let in_type = fields.skip(4)?.u16()?;
        let out_type = fields.u16()?;
        let map = fields.u32()?;
        let count = usize::from(fields.u16()?);
        let length = usize::from(fields.u16()?);
        let count = match flags & COUNT_IS_PROPERTY {
            0 => (count > 1 || flags & COUNT_IS_FIXED != 0).then_some(Amount::Fixed(count)),
            _ => Some(Amount::Field(self.name(count)?)),
        };
        if flags & IS_STRUCT != 0 {
            let members =
                (0..usize::from(out_type)).map(|member| self.field(usize::from(in_type) + member, depth + 1));
            return Some(Field { count, ..Field::new(name, Type::Struct(members.collect::<Option<_>>()?)) });
        }
        let mut field = Field { count, ..types::field(name, in_type)? };
        if flags & LENGTH_IS_PROPERTY != 0 {
            field.length = Some(Amount::Field(self.name(length)?));
        } else if length > 0 {
            field.length = Some(Amount::Fixed(length));
        }
        types::show_as(&mut field, types::out_type_name(out_type));
        if let Some(names) = text_at(self.info, map).and_then(|name| self.maps.get(&(self.provider, name))) {
            field.shown = Shown::Named(names.clone());
        }
        Some(field)
    }
}
