//! The records that say what a kind of event is called, and how its payload is laid out.

use tracewell_base::{Cursor, Guid};
use tracewell_fields::{Amount, Field, Layout, Shown, Type};
use tracewell_model::tables::EventType;

use super::format::{sized, text};
use super::labels::Overrides;
use crate::provider::Provider;

const MAX_DEPTH: usize = 16;
const STRUCT: u32 = 1;
const ARRAY: u32 = 19;
const FIXED_ARRAY: u32 = 22;
const UTF8_UNIT: u32 = 23;
/// An offset and a length, which point to an array elsewhere in the payload.
const LOCATIONS: [u32; 2] = [24, 25];

#[derive(Clone, Debug, Default)]
pub struct EventKind {
    pub provider: String,
    /// Set for the runtime's own providers.
    pub runtime: Option<Provider>,
    pub id: u32,
    pub version: u16,
    pub opcode: Option<u8>,
    pub name: String,
    /// `None` if it neither describes itself nor is known.
    pub layout: Option<Layout>,
    guid: Option<Guid>,
}

impl EventKind {
    /// Of versions 3 to 5, with the number that events use for it.
    pub(super) fn parse(mut record: Cursor) -> Option<(u32, Self)> {
        let number = record.u32()?;
        let provider = record.utf16();
        let id = record.u32()?;
        let name = record.utf16();
        let mut kind = Self { provider, id, name, version: record.skip(8)?.u32()? as u16, ..Self::default() };
        let mut fields = record.skip(4).and_then(|record| first_fields(record, 0)).unwrap_or_default();
        while let Some((size, tag)) = record.u32().zip(record.u8()) {
            let Some(mut data) = record.bytes(size as usize).map(Cursor::new) else { break };
            match tag {
                1 => kind.opcode = data.u8(),
                2 => fields = second_fields(&mut data, 0).unwrap_or(fields),
                _ => {}
            }
        }
        Some((number, kind.completed(fields)))
    }

    pub(super) fn parse_version_6(mut row: Cursor) -> Option<(u32, Self)> {
        let number = row.varint()?;
        let provider = text(&mut row)?;
        let id = row.varint()?;
        let name = text(&mut row)?;
        let mut kind = Self { provider, id: id as u32, name, ..Self::default() };
        let fields = sixth_fields(&mut row, 0).unwrap_or_default();
        if let Some(mut options) = sized(&mut row) {
            while kind.read_option(&mut options).is_some() {}
        }
        Some((number as u32, kind.completed(fields)))
    }

    fn read_option(&mut self, options: &mut Cursor) -> Option<()> {
        match options.u8()? {
            1 => self.opcode = options.u8(),
            3 => _ = options.u64()?,
            4 | 5 => _ = text(options)?,
            6 => _ = (text(options)?, text(options)?),
            7 => self.guid = options.guid(),
            8 => _ = options.u8()?,
            9 => self.version = options.u8()?.into(),
            _ => return None,
        }
        Some(())
    }

    fn completed(mut self, mut fields: Vec<Field>) -> Self {
        self.runtime = Provider::from_name(&self.provider);
        self.guid = self.runtime.map(Provider::guid).or(self.guid);
        if let Some((name, layout)) = self.built_in() {
            return Self { name: name.into(), layout: Some(layout), ..self };
        }
        // `EventSource.Write` wraps its fields in a struct with no name.
        if let [Field { name, stored: Type::Struct(members), count: None, .. }] = &mut fields[..]
            && name.is_empty()
        {
            fields = std::mem::take(members);
        }
        // Its writer declares a counted text as one bare unit.
        for field in fields.iter_mut().filter(|_| self.provider.starts_with("Universal.")) {
            if field.shown == Shown::Characters && field.count.is_none() {
                *field = Field::new(&*field.name, Type::Text).with_length(Amount::Prefixed);
            }
        }
        self.layout = (!self.name.is_empty() || !fields.is_empty()).then(|| Layout::new(fields));
        if self.name.is_empty() {
            self.name = format!("EventID({})", self.id);
        }
        self.named_by_opcode()
    }

    /// The same kind, in the version and with the opcode that an event's labels give.
    pub(super) fn with(&self, overrides: Overrides) -> Self {
        let version = overrides.version.map_or(self.version, u16::from);
        let kind = Self { version, opcode: overrides.opcode.or(self.opcode), ..self.clone() };
        match kind.built_in() {
            Some((_, layout)) => Self { layout: Some(layout), ..kind },
            None => kind.named_by_opcode(),
        }
    }

    fn built_in(&self) -> Option<(&'static str, Layout)> {
        self.runtime?.event(self.id.try_into().ok()?, self.version)
    }

    /// Older runtimes give no opcode, and an EventSource takes it from the name too.
    fn named_by_opcode(mut self) -> Self {
        for (opcode, suffix) in [(1, "Start"), (2, "Stop")] {
            let stem = self.name.strip_suffix(suffix).filter(|stem| !stem.is_empty());
            if self.opcode.map_or(stem.is_some(), |own| own == opcode) {
                self.name = format!("{}/{suffix}", stem.unwrap_or(&self.name).trim_end_matches('/'));
                self.opcode = Some(opcode);
            }
        }
        self
    }

    pub fn event_type(&self) -> EventType {
        EventType {
            provider: self.provider.clone(),
            name: self.name.clone(),
            provider_guid: self.guid.map(|guid| guid.to_string()),
            event_id: Some(self.id),
            version: Some(self.version),
            opcode: self.opcode.map(Into::into),
        }
    }
}

/// By `System.TypeCode`, and the codes that version 6 adds.
fn plain_field(name: String, code: u32) -> Option<Field> {
    let (stored, shown) = match code {
        3 => (Type::Unsigned(4), Shown::Bool),
        4 => (Type::Unsigned(2), Shown::Characters),
        5 | 7 | 9 | 11 => (Type::Signed(1 << ((code - 5) / 2)), Shown::Plain),
        6 | 8 | 10 | 12 => (Type::Unsigned(1 << ((code - 6) / 2)), Shown::Plain),
        13 => (Type::Float, Shown::Plain),
        14 => (Type::Double, Shown::Plain),
        16 => (Type::FileTime, Shown::Plain),
        17 => (Type::Guid, Shown::Plain),
        18 => (Type::Utf16, Shown::Plain),
        20 => (Type::ZigzagVarint, Shown::Plain),
        21 => (Type::Varint, Shown::Plain),
        UTF8_UNIT => (Type::Unsigned(1), Shown::Characters),
        26 => (Type::Unsigned(1), Shown::Bool),
        _ => return None,
    };
    Some(Field::new(name, stored).shown(shown))
}

/// The list of version 3 on, which has no arrays.
fn first_fields(list: &mut Cursor, depth: usize) -> Option<Vec<Field>> {
    let count = list.u32().filter(|_| depth < MAX_DEPTH)?;
    let fields = (0..count).map(|_| match list.u32()? {
        STRUCT => {
            first_fields(list, depth + 1).map(|members| Field::new(list.utf16(), Type::Struct(members)))
        }
        code => plain_field(list.utf16(), code),
    });
    fields.collect()
}

/// The list of version 5.
fn second_fields(list: &mut Cursor, depth: usize) -> Option<Vec<Field>> {
    let count = list.u32().filter(|_| depth < MAX_DEPTH)?;
    let fields = (0..count).map(|_| {
        let size = (list.u32()? as usize).checked_sub(4)?;
        let mut entry = Cursor::new(list.bytes(size)?);
        let name = entry.utf16();
        let code = entry.u32()?;
        let (code, count) = if code == ARRAY { (entry.u32()?, Some(Amount::Prefixed)) } else { (code, None) };
        let field = match code {
            STRUCT => Field::new(name, Type::Struct(second_fields(&mut entry, depth + 1)?)),
            _ => plain_field(name, code)?,
        };
        Some(Field { count, ..field })
    });
    fields.collect()
}

fn sixth_fields(list: &mut Cursor, depth: usize) -> Option<Vec<Field>> {
    let entries: Vec<_> = (0..list.u16()?).map(|_| sized(list)).collect::<Option<_>>()?;
    Some(
        entries
            .into_iter()
            .map_while(|mut entry| sixth_field(text(&mut entry)?, &mut entry, depth))
            .collect(),
    )
}

fn sixth_field(name: String, entry: &mut Cursor, depth: usize) -> Option<Field> {
    match u32::from(entry.u8().filter(|_| depth < MAX_DEPTH)?) {
        STRUCT => Some(Field::new(name, Type::Struct(sixth_fields(entry, depth + 1)?))),
        code @ (ARRAY | FIXED_ARRAY) => {
            let item = sixth_field(name, entry, depth + 1).filter(|item| item.count.is_none())?;
            let count = if code == ARRAY { Amount::Prefixed } else { Amount::Fixed(entry.u16()?.into()) };
            Some(Field { count: Some(count), ..item })
        }
        code if LOCATIONS.contains(&code) => Some(Field::new(name, Type::Unsigned(4)).shown(Shown::Hex)),
        code => plain_field(name, code),
    }
}
