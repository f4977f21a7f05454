//! The parts of Arrow's IPC format that are FlatBuffers. The numbers are those of the format's `Schema.fbs`,
//! `Message.fbs` and `File.fbs`. Arrow's own crates would add minutes to each build.

use flatbuffers::{FlatBufferBuilder, Push, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

use super::columns::{CellType, TypedField};
use super::marks::WRITTEN_BY;

const VERSION_5: i16 = 4;
const DOUBLE: i16 = 2;
const NANOSECOND: i16 = 3;
pub const ALIGNMENT: usize = 8;
pub const CONTINUATION: [u8; 4] = [0xff; 4];

#[derive(Clone, Copy)]
enum Header {
    Schema = 1,
    DictionaryBatch = 2,
    RecordBatch = 3,
}

#[derive(Clone, Copy)]
enum Type {
    Int = 2,
    FloatingPoint = 3,
    Bool = 6,
    List = 12,
    Duration = 18,
    LargeBinary = 19,
    LargeUtf8 = 20,
}

/// How labels and stacks are typed.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// Keys into a dictionary of texts, whose id is the column's position.
    InDictionaries,
    /// Texts, and lists of texts.
    SpelledOut,
}

/// Where the arrays of a batch lie in its body.
#[derive(Default)]
pub struct BodyLayout {
    pub rows: usize,
    /// The rows and the nulls of each array.
    pub arrays: Vec<[usize; 2]>,
    /// The offset and the length of each buffer.
    pub buffers: Vec<[usize; 2]>,
    pub bytes: usize,
}

/// A message's offset in the file, its length and that of its body.
pub type Block = [usize; 3];

type Offset = WIPOffset<UnionWIPOffset>;

/// The value of one of a table's fields.
#[derive(Clone, Copy)]
enum Slot {
    Absent,
    Byte(u8),
    Short(i16),
    Int(i32),
    Long(usize),
    To(Offset),
}

#[derive(Default)]
struct Builder(FlatBufferBuilder<'static>);

impl Builder {
    /// `slots` are in the order of the table's declaration. A union takes two: its kind, and its value.
    fn table(&mut self, slots: &[Slot]) -> Offset {
        let start = self.0.start_table();
        for (index, &slot) in (0..).zip(slots) {
            match slot {
                Slot::Absent => {}
                Slot::Byte(value) => self.put(index, value),
                Slot::Short(value) => self.put(index, value),
                Slot::Int(value) => self.put(index, value),
                Slot::Long(value) => self.put(index, value as i64),
                Slot::To(offset) => self.put(index, offset),
            }
        }
        let table: WIPOffset<TableFinishedWIPOffset> = self.0.end_table(start);
        table.as_union_value()
    }

    fn put(&mut self, index: u16, value: impl Push) {
        self.0.push_slot_always(flatbuffers::field_index_to_field_offset(index), value);
    }

    fn text(&mut self, text: &str) -> Slot {
        Slot::To(self.0.create_string(text).as_union_value())
    }

    fn tables(&mut self, tables: &[Offset]) -> Slot {
        Slot::To(self.0.create_vector(tables).as_union_value())
    }

    /// Each member takes eight bytes.
    fn structs<const MEMBERS: usize>(&mut self, structs: &[[usize; MEMBERS]]) -> Slot {
        self.0.start_vector::<i64>(structs.len() * MEMBERS);
        for &member in structs.as_flattened().iter().rev() {
            self.0.push(member as i64);
        }
        Slot::To(self.0.end_vector::<i64>(structs.len()).as_union_value())
    }

    fn metadata(&mut self, entries: &[(&str, &str)]) -> Slot {
        let entry = |&(key, value): &(&str, &str)| {
            let slots = [self.text(key), self.text(value)];
            self.table(&slots)
        };
        let entries: Vec<Offset> = entries.iter().map(entry).collect();
        self.tables(&entries)
    }

    fn field(
        &mut self,
        name: &str,
        cell_type: CellType,
        dictionary: Option<usize>,
        metadata: &[(&str, &str)],
    ) -> Offset {
        let mut children = Vec::new();
        let (kind, details): (Type, &[Slot]) = match cell_type {
            CellType::Bool => (Type::Bool, &[]),
            CellType::Signed => (Type::Int, &[Slot::Int(64), Slot::Byte(1)]),
            CellType::Unsigned => (Type::Int, &[Slot::Int(64), Slot::Byte(0)]),
            CellType::Duration => (Type::Duration, &[Slot::Short(NANOSECOND)]),
            CellType::Float => (Type::FloatingPoint, &[Slot::Short(DOUBLE)]),
            CellType::Binary => (Type::LargeBinary, &[]),
            CellType::Stack if dictionary.is_none() => {
                children.push(self.field("element", CellType::Text, None, &[]));
                (Type::List, &[])
            }
            CellType::Text | CellType::AsJson | CellType::Label | CellType::Stack => (Type::LargeUtf8, &[]),
        };
        let encoding = dictionary.map_or(Slot::Absent, |id| {
            let key_type = self.table(&[Slot::Int(32), Slot::Byte(1)]);
            Slot::To(self.table(&[Slot::Long(id), Slot::To(key_type)]))
        });
        let is_nullable = Slot::Byte(1);
        let slots = [
            self.text(name),
            is_nullable,
            Slot::Byte(kind as u8),
            Slot::To(self.table(details)),
            encoding,
            self.tables(&children),
            self.metadata(metadata),
        ];
        self.table(&slots)
    }

    fn schema(&mut self, fields: &[TypedField<'_>], names: Names) -> Offset {
        let field = |(position, typed): (usize, &TypedField<'_>)| {
            let has_keys = names == Names::InDictionaries
                && matches!(typed.cell_type, CellType::Label | CellType::Stack);
            self.field(&typed.field.name, typed.cell_type, has_keys.then_some(position), &typed.metadata())
        };
        let fields: Vec<Offset> = fields.iter().enumerate().map(field).collect();
        let little_endian = Slot::Short(0);
        let slots = [little_endian, self.tables(&fields)];
        self.table(&slots)
    }

    fn batch(&mut self, body: &BodyLayout) -> Offset {
        let slots = [Slot::Long(body.rows), self.structs(&body.arrays), self.structs(&body.buffers)];
        self.table(&slots)
    }

    fn finish(mut self, root: &[Slot]) -> Vec<u8> {
        let root = self.table(root);
        self.0.finish_minimal(root);
        self.0.finished_data().into()
    }

    /// With the prefix and the padding that it has in a stream.
    fn message(self, kind: Header, header: Offset, body_bytes: usize) -> Vec<u8> {
        let mut message = self.finish(&[
            Slot::Short(VERSION_5),
            Slot::Byte(kind as u8),
            Slot::To(header),
            Slot::Long(body_bytes),
        ]);
        message.resize(message.len().next_multiple_of(ALIGNMENT), 0);
        [&CONTINUATION[..], &(message.len() as u32).to_le_bytes(), &message].concat()
    }
}

pub fn schema(fields: &[TypedField<'_>], names: Names) -> Vec<u8> {
    let mut builder = Builder::default();
    let schema = builder.schema(fields, names);
    builder.message(Header::Schema, schema, 0)
}

pub fn record_batch(body: &BodyLayout) -> Vec<u8> {
    let mut builder = Builder::default();
    let batch = builder.batch(body);
    builder.message(Header::RecordBatch, batch, body.bytes)
}

pub fn dictionary_batch(id: usize, body: &BodyLayout) -> Vec<u8> {
    let mut builder = Builder::default();
    let batch = builder.batch(body);
    let dictionary = builder.table(&[Slot::Long(id), Slot::To(batch)]);
    builder.message(Header::DictionaryBatch, dictionary, body.bytes)
}

pub fn footer(fields: &[TypedField<'_>], dictionaries: &[Block], batches: &[Block]) -> Vec<u8> {
    let mut builder = Builder::default();
    let slots = [
        Slot::Short(VERSION_5),
        Slot::To(builder.schema(fields, Names::InDictionaries)),
        builder.structs(dictionaries),
        builder.structs(batches),
        builder.metadata(&[("written_by", WRITTEN_BY)]),
    ];
    builder.finish(&slots)
}
