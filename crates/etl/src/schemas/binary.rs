//! The compiled manifest in a Windows binary's `WEVT_TEMPLATE` resource, as libfwevt documents it. The flags of its
//! fields are as in .NET's `clretwrc.dll`, beside the manifest that was compiled into it.
//!
//! Messages and the names of values are in other files, one for each language, and are not read.

use std::fs::File;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, PeFile, ResourceDirectoryEntryData, ResourceNameOrId};
use object::{FileKind, LittleEndian, ReadCache, ReadRef, pe};
use tracewell_base::{Cursor, Guid};
use tracewell_fields::{Amount, Field, Layout, Type};

use super::schema::{Schema, SchemaSet, event_name};
use super::types::{self, MAX_DEPTH};
use crate::container::record::Source;

const RESOURCE_TYPE: &str = "WEVT_TEMPLATE";
const EVENT_SIZE: usize = 48;
const ITEM_SIZE: usize = 20;
const PROVIDER_NAME: u32 = 0x1000_0001;
const IS_STRUCT: u32 = 0x1;
const LENGTH_IS_ITEM: u32 = 0x4;
const COUNT_IS_FIXED: u32 = 0x8;
const COUNT_IS_ITEM: u32 = 0x10;
/// Offsets can name the same things over and over. Windows' largest provider has some ten thousand.
const MOST_PARTS: usize = 1 << 19;
const LONGEST_NAME: usize = 512;

/// The resource; `None` if the file is no Windows binary. Only its headers and its resources are read.
pub fn resource(path: &Path) -> Result<Option<Vec<u8>>, String> {
    if !path.is_file() {
        return Ok(None);
    }
    let file = ReadCache::new(File::open(path).map_err(|cause| cause.to_string())?);
    let found = match FileKind::parse(&file) {
        Ok(FileKind::Pe32) => resource_in::<pe::ImageNtHeaders32>(&file),
        Ok(FileKind::Pe64) => resource_in::<pe::ImageNtHeaders64>(&file),
        _ => return Ok(None),
    };
    found
        .map(Some)
        .ok_or_else(|| format!("it is a binary with no {RESOURCE_TYPE} resource, so it describes no events"))
}

fn resource_in<'a, Headers: ImageNtHeaders>(data: impl ReadRef<'a>) -> Option<Vec<u8>> {
    let file = PeFile::<Headers, _>::parse(data).ok()?;
    let sections = file.section_table();
    let directory = file.data_directories().resource_directory(data, &sections).ok()??;
    let mut entry = directory.root().ok()?.entries.iter().find(|entry| {
        matches!(entry.name_or_id(), ResourceNameOrId::Name(name)
            if name.to_string_lossy(directory).is_ok_and(|name| name == RESOURCE_TYPE))
    })?;
    // Below its type are its name and its language.
    for _ in 0..2 {
        entry = entry.data(directory).ok()?.table()?.entries.first()?;
    }
    let ResourceDirectoryEntryData::Data(place) = entry.data(directory).ok()? else { return None };
    let bytes = sections.pe_data_at(data, place.offset_to_data.get(LittleEndian))?;
    Some(bytes.get(..place.size.get(LittleEndian) as usize)?.to_vec())
}

/// Adds every event of every provider.
pub fn add(schemas: &mut SchemaSet, resource: &[u8]) -> Result<(), String> {
    let mut compiled = Compiled { bytes: resource, parts_left: MOST_PARTS };
    compiled.add_to(schemas).ok_or_else(|| format!("its {RESOURCE_TYPE} resource is damaged"))
}

/// Every offset counts from its start.
struct Compiled<'a> {
    bytes: &'a [u8],
    parts_left: usize,
}

impl<'a> Compiled<'a> {
    fn at(&self, offset: usize) -> Option<Cursor<'a>> {
        self.bytes.get(offset..).map(Cursor::new)
    }

    fn offset_at(&self, offset: usize) -> Option<usize> {
        Some(self.at(offset)?.u32()? as usize)
    }

    /// What follows a signature and a size.
    fn block(&self, offset: usize, signature: &[u8; 4]) -> Option<Cursor<'a>> {
        let mut block = self.at(offset)?;
        (block.array()? == *signature).then_some(())?;
        block.skip(4).copied()
    }

    fn text(&self, offset: usize) -> Option<String> {
        let rest = self.bytes.get(offset..)?;
        Some(Cursor::new(&rest[..rest.len().min(LONGEST_NAME)]).utf16())
    }

    /// The name whose offset is at this one. A size comes first.
    fn name(&self, offset: usize) -> Option<String> {
        self.text(self.offset_at(offset)? + 4)
    }

    fn spend(&mut self) -> Option<()> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        Some(())
    }

    fn add_to(&mut self, schemas: &mut SchemaSet) -> Option<()> {
        let mut providers = self.block(0, b"CRIM")?;
        for _ in 0..providers.skip(4)?.u32()? {
            let guid = providers.guid()?;
            let mut list = self.block(providers.u32()? as usize, b"WEVT")?;
            let mut blocks = Vec::new();
            for _ in 0..list.skip(4)?.u32()? {
                self.spend()?;
                blocks.push(list.skip(4)?.u32()? as usize);
            }
            let name = blocks.iter().find_map(|&block| self.provider_name(block)).unwrap_or_default();
            for block in blocks {
                let count = self.block(block, b"EVNT").and_then(|mut events| events.u32()).unwrap_or(0);
                for event in 0..count as usize {
                    self.add_event(schemas, (guid, &name), block + 16 + event * EVENT_SIZE)?;
                }
            }
        }
        Some(())
    }

    /// Older binaries lack it.
    fn provider_name(&self, block: usize) -> Option<String> {
        let mut attributes = self.block(block, b"PRVA")?;
        (attributes.u32()? > 0 && attributes.u32()? == PROVIDER_NAME).then_some(())?;
        self.text(attributes.u32()? as usize)
    }

    fn add_event(
        &mut self,
        schemas: &mut SchemaSet,
        (provider, name): (Guid, &str),
        at: usize,
    ) -> Option<()> {
        self.spend()?;
        let mut event = self.at(at)?;
        let id = event.u16()?;
        let version = event.u8()?;
        let template = self.offset_at(at + 20)?;
        let name_in =
            |definition, place| self.name(self.offset_at(at + definition).filter(|&at| at != 0)? + place);
        let (opcode, task) = (name_in(24, 8), name_in(32, 24));
        let mut fields = Vec::new();
        let mut count = 0;
        if template != 0 {
            let mut header = self.block(template, b"TEMP")?;
            count = header.u32()? as usize;
            let items = header.skip(4)?.u32()? as usize;
            fields.extend((0..count).map_while(|item| self.field(items, item, 0)));
        }
        let schema = Schema {
            provider: name.into(),
            name: task.and_then(|task| event_name(Some(&task), opcode.as_deref())).unwrap_or_default(),
            is_partial: fields.len() < count,
            layout: Some(Layout::new(fields)),
            ..Schema::default()
        };
        schemas.insert(Source::Event { provider, id, opcode: 0 }, version.into(), schema);
        Some(())
    }

    fn field(&mut self, items: usize, place: usize, depth: usize) -> Option<Field> {
        self.spend().filter(|()| depth < MAX_DEPTH)?;
        let name_of = |place: usize| self.name(items + place * ITEM_SIZE + 16);
        let name = name_of(place)?;
        let mut item = self.at(items + place * ITEM_SIZE)?;
        let flags = item.u32()?;
        // A struct has the place of its first member where the others have their types.
        let [in_type, out_type] = item.array()?;
        let members = usize::from(item.u16()?);
        let count = usize::from(item.skip(4)?.u16()?);
        let length = usize::from(item.u16()?);
        let count = match flags & COUNT_IS_ITEM {
            0 => (count > 1 || flags & COUNT_IS_FIXED != 0).then_some(Amount::Fixed(count)),
            _ => Some(Amount::Field(name_of(count)?)),
        };
        let length = match flags & LENGTH_IS_ITEM {
            0 => (length > 0).then_some(Amount::Fixed(length)),
            _ => Some(Amount::Field(name_of(length)?)),
        };
        if flags & IS_STRUCT != 0 {
            let first = usize::from(u16::from_le_bytes([in_type, out_type]));
            let members = (first..first + members).map(|member| self.field(items, member, depth + 1));
            return Some(Field { count, ..Field::new(name, Type::Struct(members.collect::<Option<_>>()?)) });
        }
        let mut field = types::field(name, in_type.into())?;
        field.count = count;
        field.length = length.or(field.length);
        types::show_as(&mut field, types::out_type_name(out_type.into()));
        Some(field)
    }
}
