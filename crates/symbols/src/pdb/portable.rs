//! Portable PDBs: ECMA-335 metadata with the debugging tables of dotnet/runtime's PortablePdb-Metadata.md.
//! They hold lines and sources, and no names of methods.
//!
//! `symbolic-ppdb` is not used: it does not give a source file's checksum, which picks the version to show.

use std::io::Read;
use std::ops::Range;

use tracewell_base::Cursor;

use crate::source_facts::{Algorithm, MAX_SOURCE_BYTES, SourceFacts};
use crate::{Place, Symbol};

const DOCUMENT: usize = 0x30;
const METHOD_DEBUG: usize = 0x31;
const CUSTOM_DEBUG: usize = 0x37;
/// The tables that can own custom information, in the order of their 5-bit tags.
const OWNERS: [usize; 27] = [
    0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0A, 0x00, 0x0E, 0x17, 0x14, 0x11, 0x1A, 0x1B, 0x20, 0x23, 0x26,
    0x27, 0x28, 0x2A, 0x2C, 0x2B, 0x30, 0x32, 0x33, 0x34, 0x35,
];
const DOCUMENT_TAG: u32 = 22;
const SOURCE_LINK: u128 = 0xCC110556_A091_4D38_9FEC_25AB9A351A6A;
const EMBEDDED_SOURCE: u128 = 0x0E8A571B_6926_466E_B4AD_8AB04611F5FE;
const SHA1: u128 = 0xFF1816EC_AA5E_4D10_87F7_6F4963833460;
const SHA256: u128 = 0x8829D00F_11B8_4213_878B_770E8597AC16;

struct Table {
    start: usize,
    rows: u32,
    widths: Vec<usize>,
}

pub(crate) struct Portable {
    pub guid: u128,
    bytes: Vec<u8>,
    blobs: usize,
    guids: usize,
    /// From `DOCUMENT` on.
    tables: Vec<Table>,
}

/// A compressed integer, and how many bits it has room for.
fn sized(fields: &mut Cursor<'_>) -> Option<(u32, u32)> {
    let first = u32::from(fields.u8()?);
    let (value, more, bits) = match first {
        ..0x80 => (first, 0, 7),
        0x80..0xC0 => (first & 0x3F, 1, 14),
        _ => (first & 0x1F, 3, 29),
    };
    Some((fields.bytes(more)?.iter().fold(value, |value, &byte| value << 8 | u32::from(byte)), bits))
}

fn unsigned(fields: &mut Cursor<'_>) -> Option<u32> {
    Some(sized(fields)?.0)
}

/// The sign is rotated into the lowest bit.
fn signed(fields: &mut Cursor<'_>) -> Option<i32> {
    let (value, bits) = sized(fields)?;
    Some((value >> 1) as i32 - ((value & 1) << (bits - 1)) as i32)
}

fn stream(bytes: &[u8], wanted: &str) -> Option<Range<usize>> {
    let mut fields = Cursor::new(bytes);
    let version_len = fields.skip(12)?.u32()? as usize;
    for _ in 0..fields.skip(version_len)?.skip(2)?.u16()? {
        let start = fields.u32()? as usize;
        let size = fields.u32()? as usize;
        let name = fields.utf8();
        if name == wanted {
            return Some(start..start.checked_add(size)?);
        }
        fields.skip(3 - name.len() % 4)?;
    }
    None
}

impl Portable {
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        let mut rows = [0u32; 64];
        let mut read_counts = |fields: &mut Cursor<'_>, present: u64| {
            (0..64)
                .filter(|table| present >> table & 1 == 1)
                .try_for_each(|table| fields.u32().map(|count| rows[table] = count))
        };
        let mut own = Cursor::new(bytes.get(stream(&bytes, "#Pdb")?)?);
        let guid = own.guid()?.to_u128();
        let in_assembly = own.skip(8)?.u64()?;
        read_counts(&mut own, in_assembly)?;
        let table_stream = stream(&bytes, "#~")?;
        let mut fields = Cursor::new(bytes.get(table_stream.clone())?);
        let wide_heaps = fields.skip(6)?.u8()?;
        let present = fields.skip(1)?.u64()?;
        read_counts(fields.skip(8)?, present)?;

        let width = |is_wide: bool| if is_wide { 4 } else { 2 };
        let [string, guid_index, blob] = [1, 2, 4].map(|bit| width(wide_heaps & bit != 0));
        let index = |table: usize| width(rows[table] >= 1 << 16);
        let owner = width(OWNERS.iter().any(|&table| rows[table] >= 1 << 11));
        let layouts = [
            vec![blob, guid_index, blob, guid_index],
            vec![index(DOCUMENT), blob],
            vec![index(0x06), index(0x35), index(0x33), index(0x34), 4, 4],
            vec![2, 2, string],
            vec![string, blob],
            vec![index(0x35), blob],
            vec![index(0x06), index(0x06)],
            vec![owner, guid_index, blob],
        ];
        let mut start = table_stream.end - fields.rest().len();
        let mut tables = Vec::new();
        for (widths, &rows) in layouts.into_iter().zip(&rows[DOCUMENT..]) {
            let end = (rows as usize)
                .checked_mul(widths.iter().sum())?
                .checked_add(start)
                .filter(|&end| end <= bytes.len())?;
            tables.push(Table { start: std::mem::replace(&mut start, end), rows, widths });
        }
        let heap = |name| stream(&bytes, name).map_or(bytes.len(), |heap| heap.start);
        Some(Self { guid, blobs: heap("#Blob"), guids: heap("#GUID"), tables, bytes })
    }

    /// Rows count from 1.
    fn cell(&self, table: usize, row: u32, column: usize) -> Option<u32> {
        let Table { start, rows, widths } = &self.tables[table - DOCUMENT];
        let row = row.checked_sub(1).filter(|row| row < rows)? as usize;
        let offset = start + row * widths.iter().sum::<usize>() + widths[..column].iter().sum::<usize>();
        Some(
            self.bytes
                .get(offset..offset + widths[column])?
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u32::from(byte)),
        )
    }

    fn blob(&self, offset: u32) -> Option<&[u8]> {
        let mut fields = Cursor::new(self.bytes.get(self.blobs..)?.get(offset as usize..)?);
        let len = unsigned(&mut fields)?;
        fields.bytes(len as usize)
    }

    fn guid_at(&self, number: u32) -> Option<u128> {
        Some(
            Cursor::new(self.bytes.get(self.guids..)?)
                .skip(number.checked_sub(1)? as usize * 16)?
                .guid()?
                .to_u128(),
        )
    }

    fn document_name(&self, document: u32) -> Option<String> {
        let mut fields = Cursor::new(self.blob(self.cell(DOCUMENT, document, 0)?)?);
        let separator = [fields.u8()?];
        let parts: Vec<&[u8]> = std::iter::from_fn(|| self.blob(unsigned(&mut fields)?)).take(1000).collect();
        Some(String::from_utf8_lossy(&parts.join(if separator == [0] { &[][..] } else { &separator })).into())
    }

    pub fn lookup(&self, place: Place) -> Option<Symbol> {
        let Place::Managed { token, il_offset } = place else { return None };
        let method = token & 0xFF_FFFF;
        let mut points = Cursor::new(self.blob(self.cell(METHOD_DEBUG, method, 1)?)?);
        let _local_signature = unsigned(&mut points)?;
        let mut document =
            self.cell(METHOD_DEBUG, method, 0).filter(|&only| only > 0).or_else(|| unsigned(&mut points))?;
        let mut offset: Option<u32> = None;
        let mut found: Option<(u32, u32)> = None;
        while let Some(step) = unsigned(&mut points) {
            if step == 0 && offset.is_some() {
                document = unsigned(&mut points)?;
                continue;
            }
            if *offset.insert(offset.unwrap_or(0).saturating_add(step)) > il_offset && found.is_some() {
                break;
            }
            // A point that spans no lines and no columns is hidden.
            if (unsigned(&mut points)?, unsigned(&mut points)?) != (0, 0) {
                let line = match found {
                    Some((_, previous)) => previous.checked_add_signed(signed(&mut points)?)?,
                    None => unsigned(&mut points)?,
                };
                let _column = unsigned(&mut points)?;
                found = Some((document, line));
            }
        }
        let (document, line) = found?;
        Some(Symbol { name: String::new(), file: self.document_name(document), line: Some(line) })
    }

    pub fn source_facts(&self, path: &str) -> Option<SourceFacts> {
        let document = (1..=self.tables[0].rows)
            .find(|&row| self.document_name(row).is_some_and(|name| name == path))?;
        let algorithm = match self.guid_at(self.cell(DOCUMENT, document, 1)?) {
            Some(SHA1) => Some(Algorithm::Sha1),
            Some(SHA256) => Some(Algorithm::Sha256),
            _ => None,
        };
        let checksum = algorithm.zip(self.blob(self.cell(DOCUMENT, document, 2)?).map(Vec::from));
        let mut facts = SourceFacts { checksum, ..SourceFacts::default() };
        for row in 1..=self.tables[CUSTOM_DEBUG - DOCUMENT].rows {
            let value = self.blob(self.cell(CUSTOM_DEBUG, row, 2)?)?;
            match self.guid_at(self.cell(CUSTOM_DEBUG, row, 1)?) {
                Some(SOURCE_LINK) => facts.source_links.push(value.into()),
                Some(EMBEDDED_SOURCE) if self.cell(CUSTOM_DEBUG, row, 0)? == document << 5 | DOCUMENT_TAG => {
                    let (unpacked_size, content) = value.split_first_chunk::<4>()?;
                    let text = facts.embedded.insert(Vec::new());
                    if *unpacked_size == [0; 4] {
                        text.extend(content);
                    } else {
                        flate2::read::DeflateDecoder::new(content)
                            .take(MAX_SOURCE_BYTES)
                            .read_to_end(text)
                            .ok()?;
                    }
                }
                _ => {}
            }
        }
        Some(facts)
    }
}
