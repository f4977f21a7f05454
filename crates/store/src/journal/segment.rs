//! One checksummed, compressed part of a journal: a JSON description, and the columns that it lists.

use std::io;

use serde::{Deserialize, Serialize};
use tracewell_base::Cursor;
use tracewell_model::tables::TIMED;
use tracewell_model::{Batch, Column, Kind, Manifest, RowBlock, Table};

pub const MAGIC: &[u8] = b"tracewell journal 1\n";
/// The format version that a generation's file gives.
pub fn version(file: &[u8]) -> Option<u64> {
    let number = file.strip_prefix(b"tracewell journal ")?.split(|&byte| byte == b'\n').next()?;
    str::from_utf8(number).ok()?.parse().ok()
}

/// Far more than a recorder writes; it bounds what a damaged file can make us allocate.
const LARGEST_CONTENT: u64 = 1 << 30;
const ID: &str = "id";

/// What a generation says first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heading {
    pub generation: u64,
    pub start_ns: i64,
    /// The ids that its first processes and threads had in the generation before.
    pub carried_processes: Vec<usize>,
    pub carried_threads: Vec<usize>,
    /// What those processes had used by `start_ns`.
    pub carried_cpu_ns: Vec<i64>,
    pub carried_mappings: usize,
    #[serde(skip)]
    pub flushes: u32,
}

/// Rows of a table. Those of a name table come with their ids, and replace earlier rows that had them.
pub struct Piece {
    pub ids: Vec<i64>,
    pub rows: RowBlock,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Description {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<Heading>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
    pub tables: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    rows: usize,
    /// Each one's name and size in bytes.
    columns: Vec<(String, usize)>,
}

/// Writes the lowest byte of every word, then the next, and so on: most of those runs compress to nothing.
fn put_words(words: impl Iterator<Item = i64>, out: &mut Vec<u8>) {
    let words: Vec<i64> = words.collect();
    (0..8).for_each(|byte| out.extend(words.iter().map(|word| (word >> (8 * byte)) as u8)));
}

fn words(bytes: &[u8], rows: usize) -> Option<Vec<i64>> {
    let planes = bytes.get(..rows.checked_mul(8)?)?;
    let mut words = vec![0; rows];
    for (byte, plane) in planes.chunks(rows.max(1)).enumerate() {
        words.iter_mut().zip(plane).for_each(|(word, &bits)| *word |= i64::from(bits) << (8 * byte));
    }
    Some(words)
}

fn is_rising(column: &str) -> bool {
    column == "time_ns" || column == ID
}

fn put_column(name: &str, column: &Column, out: &mut Vec<u8>) -> (String, usize) {
    let start = out.len();
    match column {
        Column::Int(values) if is_rising(name) => {
            let before = std::iter::once(&0).chain(values.iter());
            put_words(values.iter().zip(before).map(|(value, before)| value.wrapping_sub(*before)), out);
        }
        Column::Int(values) => put_words(values.iter().copied(), out),
        Column::Float(values) => put_words(values.iter().map(|value| value.to_bits() as i64), out),
        Column::Bytes(values) => {
            put_words(
                (0..values.len()).map(|row| values.get(row).map_or(-1, |value| value.len() as i64)),
                out,
            );
            out.extend_from_slice(values.data());
        }
    }
    (name.into(), out.len() - start)
}

fn column(name: &str, kind: Kind, bytes: &[u8], rows: usize) -> Option<Column> {
    let mut words = words(bytes, rows)?;
    Some(match kind {
        Kind::Float => Column::Float(words.into_iter().map(|bits| f64::from_bits(bits as u64)).collect()),
        Kind::Text | Kind::Bytes => {
            let mut data = Cursor::new(&bytes[rows * 8..]);
            let value =
                |length| usize::try_from(length).map_or(Some(None), |length| data.bytes(length).map(Some));
            Column::Bytes(words.into_iter().map(value).collect::<Option<_>>()?)
        }
        _ => {
            if is_rising(name) {
                (1..rows).for_each(|row| words[row] = words[row].wrapping_add(words[row - 1]));
            }
            Column::Int(words.into())
        }
    })
}

/// A segment as it lies in a file.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    /// Which flush of its generation wrote it.
    pub flush: u32,
    packed: &'a [u8],
}

impl<'a> Segment<'a> {
    pub fn write(
        flush: u32,
        mut description: Description,
        pieces: &[Piece],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut data = Vec::new();
        for Piece { ids, rows } in pieces.iter().filter(|piece| !piece.rows.is_empty()) {
            let mut columns = Vec::new();
            if !ids.is_empty() {
                columns.push(put_column(ID, &Column::Int(ids.clone().into()), &mut data));
            }
            for (position, definition) in rows.table.columns.iter().enumerate() {
                columns.push(put_column(definition.name, &rows.column(position), &mut data));
            }
            description.tables.push(Listed { name: rows.table.name.into(), rows: rows.len(), columns });
        }
        let json = serde_json::to_vec(&description)?;
        data.extend_from_slice(&json);
        data.extend((json.len() as u32).to_le_bytes());
        let packed = zstd::bulk::compress(&data, 1)?;
        out.extend(
            [packed.len() as u32, crc32fast::hash(&packed), flush].map(u32::to_le_bytes).as_flattened(),
        );
        out.extend(packed);
        Ok(())
    }

    /// The next segment, if it is whole.
    pub fn next(file: &mut Cursor<'a>) -> Option<Self> {
        let length = file.u32()?;
        let checksum = file.u32()?;
        let flush = file.u32()?;
        let packed = file.bytes(length as usize)?;
        (length > 0 && crc32fast::hash(packed) == checksum).then_some(Self { flush, packed })
    }

    pub fn timed_rows(self) -> Option<TimedRows> {
        let content = self.unpack()?;
        let mut all = Vec::new();
        for (position, table) in TIMED.iter().enumerate() {
            all.extend(content.pieces_of(table)?.into_iter().map(|(_, rows)| (position, rows)));
        }
        Some(all)
    }

    pub fn unpack(self) -> Option<Content> {
        let bytes = zstd::zstd_safe::get_frame_content_size(self.packed).ok()??;
        let data = zstd::bulk::decompress(self.packed, bytes.min(LARGEST_CONTENT) as usize).ok()?;
        let (rest, length) = data.split_last_chunk()?;
        let json = &rest[rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..];
        Some(Content { description: serde_json::from_slice(json).ok()?, data })
    }
}

pub struct Content {
    pub description: Description,
    data: Vec<u8>,
}

/// The rows in time of one flush, each batch with its table's position in `TIMED`.
pub type TimedRows = Vec<(usize, Batch)>;

impl Content {
    /// The pieces of `table`: their ids, if they have any, and all of the table's columns.
    pub fn pieces_of(&self, table: &Table) -> Option<Vec<(Column, Batch)>> {
        let mut data = Cursor::new(&self.data);
        let mut pieces = Vec::new();
        for Listed { name, rows, columns } in &self.description.tables {
            let stored = columns.iter().map(|(name, bytes)| Some((name, data.bytes(*bytes)?)));
            let stored: Vec<_> = stored.collect::<Option<_>>()?;
            if name == table.name && *rows <= self.data.len() / 8 {
                let read = |wanted: &str, kind| match stored.iter().find(|(name, _)| *name == wanted) {
                    Some((_, bytes)) => column(wanted, kind, bytes, *rows),
                    None => Some(Column::nulls(kind, *rows)),
                };
                let columns = table.columns.iter().map(|column| read(column.name, column.kind));
                pieces.push((
                    read(ID, Kind::Int64)?,
                    Batch { rows: *rows, columns: columns.collect::<Option<_>>()? },
                ));
            }
        }
        Some(pieces)
    }
}
