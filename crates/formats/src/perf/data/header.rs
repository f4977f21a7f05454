//! What a perf.data file says about its recording: in sections around the records, or in a pipe among them.

use tracewell_base::{Cursor, FastMap, Input, hex};
use tracewell_model::Manifest;

use super::attr::{Attrs, words};
use super::stream::{Record, kind};
use super::tracepoints::Tracepoints;
use crate::error::{Error, Result};
use crate::perf::names::on_any_core;

pub const MAGIC: &[u8] = b"PERFILE2";
pub const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
const PIPE_HEADER_BYTES: u64 = 16;
const MOST_SECTION_BYTES: u64 = 256 << 20;
const MOST_IDS_BYTES: u64 = 1 << 20;

/// Feature numbers, from perf's `perf.data-file-format.txt`.
mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_ID: u64 = 2;
    pub const HOSTNAME: u64 = 3;
    pub const OS_RELEASE: u64 = 4;
    pub const ARCH: u64 = 6;
    pub const CPUS: u64 = 7;
    pub const TOTAL_MEMORY: u64 = 10;
    pub const COMMAND_LINE: u64 = 11;
    pub const EVENT_NAMES: u64 = 12;
    pub const FOLDER_FORMAT: u64 = 24;
    pub const CLOCK_DATA: u64 = 29;
}

#[derive(Default)]
pub struct Header {
    pub attrs: Attrs,
    pub tracepoints: Tracepoints,
    pub manifest: Manifest,
    pub build_ids: FastMap<String, String>,
    /// What to add to a record's time to get the wall clock's.
    pub wall_offset_ns: Option<i64>,
    /// perf did not finish the file, or its end is missing.
    pub is_unfinished: bool,
    names: Vec<String>,
    /// Its samples are in the files beside it.
    pub has_parts: bool,
}

fn string(cursor: &mut Cursor<'_>) -> Option<String> {
    let length = cursor.u32()?;
    Some(Cursor::new(cursor.bytes(length as usize)?).utf8())
}

impl Header {
    /// The header, and the part of the file that holds the records.
    pub fn read(input: &Input) -> Result<(Self, Input)> {
        let invalid = |cause: &str| Err(Error::Invalid(format!("this perf.data {cause}")));
        let section =
            |offset: u64, size: u64| input.read_at_most(offset, size.min(MOST_SECTION_BYTES) as usize);
        let head = section(0, 104)?;
        let mut header = Self::default();
        if head.starts_with(BIG_ENDIAN_MAGIC) {
            return invalid("is from a big-endian machine; open the output of `perf script` instead");
        }
        let fields: Vec<u64> = words(&head).collect();
        if fields.get(1) == Some(&PIPE_HEADER_BYTES) {
            return Ok((header, input.slice(input.name(), PIPE_HEADER_BYTES, u64::MAX)));
        }
        let [_, _, entry_bytes @ 80..=4096, attrs_at, attrs_bytes, data_at, data_bytes, _, _, features, ..] =
            fields[..]
        else {
            return invalid("has a damaged header");
        };
        let mut ids_left = input.len();
        for entry in section(attrs_at, attrs_bytes)?.chunks_exact(entry_bytes as usize) {
            let (attr, ids) = entry.split_at(entry.len() - 16);
            let mut ids = Cursor::new(ids);
            let at = ids.u64().unwrap_or(0);
            let size = ids.u64().unwrap_or(0).min(MOST_IDS_BYTES).min(ids_left);
            ids_left -= size;
            header.attrs.add(attr, &section(at, size)?);
        }

        let data_end = data_at.saturating_add(data_bytes);
        header.is_unfinished = data_bytes == 0 || data_end > input.len();
        if header.is_unfinished {
            return Ok((header, input.slice(input.name(), data_at, u64::MAX)));
        }
        let table = section(data_end, 16 * u64::from(features.count_ones()))?;
        let mut table = Cursor::new(&table);
        for number in (0..64).filter(|bit| features >> bit & 1 == 1) {
            match table.u64().zip(table.u64()).filter(|&(at, size)| at.saturating_add(size) <= input.len()) {
                Some((at, size)) => _ = header.feature(number, &section(at, size)?),
                None => header.is_unfinished = true,
            }
        }
        Ok((header, input.slice(input.name(), data_at, data_bytes)))
    }

    /// Takes in one of perf's own records.
    pub fn record(&mut self, record: Record<'_>) -> Option<()> {
        let mut body = Cursor::new(record.body);
        match record.kind {
            kind::ATTR => {
                let (attr, ids) = record.body.split_at_checked(body.skip(4)?.u32()? as usize)?;
                self.attrs.add(attr, ids);
            }
            kind::TRACING_DATA => self.tracepoints.read(record.body)?,
            kind::BUILD_ID => self.build_id(record)?,
            kind::FEATURE => self.feature(body.u64()?, body.rest())?,
            kind::EVENT_UPDATE if body.u64()? == 2 => {
                let event = *self.attrs.by_id.get(&body.u64()?)?;
                self.attrs.all[event].name = Some(body.utf8());
            }
            _ => {}
        }
        Some(())
    }

    fn build_id(&mut self, record: Record<'_>) -> Option<()> {
        const HAS_SIZE: u16 = 1 << 15;
        let mut body = Cursor::new(record.body);
        let room: [u8; 24] = body.skip(4)?.array()?;
        // Without a size, an id of 16 bytes is padded with zeros.
        let guessed = if room[16..20] == [0; 4] { 16 } else { 20 };
        let size = if record.misc & HAS_SIZE == 0 { guessed } else { room[20].min(20) };
        self.build_ids.insert(body.utf8(), hex(&room[..size.into()]));
        Some(())
    }

    fn feature(&mut self, number: u64, mut bytes: &[u8]) -> Option<()> {
        let body = &mut Cursor::new(bytes);
        let machine = &mut self.manifest.machine;
        match number {
            feature::TRACING_DATA => self.tracepoints.read(bytes)?,
            feature::BUILD_ID => {
                while let Some(record) = Record::take(&mut bytes) {
                    self.build_id(record)?;
                }
            }
            feature::HOSTNAME => machine.name = string(body),
            feature::OS_RELEASE => machine.os = Some(format!("Linux {}", string(body)?)),
            feature::ARCH => machine.arch = string(body),
            feature::CPUS => machine.cpus = body.skip(4)?.u32(),
            feature::TOTAL_MEMORY => machine.memory_bytes = body.u64()?.checked_mul(1024),
            feature::COMMAND_LINE => {
                let words: Vec<_> = (0..body.u32()?).map_while(|_| string(body)).collect();
                self.manifest.command = Some(words.join(" "));
            }
            feature::EVENT_NAMES => {
                let count = body.u32()?;
                let attr_bytes = body.u32()?;
                for _ in 0..count {
                    let ids = body.skip(attr_bytes as usize)?.u32()?;
                    self.names.push(string(body)?);
                    body.skip((ids as usize).checked_mul(8)?)?;
                }
            }
            feature::FOLDER_FORMAT => self.has_parts = body.u64()? > 0,
            feature::CLOCK_DATA => self.wall_offset_ns = body.skip(8)?.i64()?.checked_sub(body.i64()?),
            _ => {}
        }
        Some(())
    }

    pub fn event_name(&self, event: usize) -> String {
        let attr = &self.attrs.all[event];
        let listed = self.names.get(event).filter(|_| self.names.len() == self.attrs.all.len());
        let tracepoint = self.tracepoints.name(attr.config).filter(|_| attr.is_tracepoint());
        let given = attr.name.as_ref().or(listed).map(|name| on_any_core(name));
        tracepoint.or(given).unwrap_or_else(|| attr.usual_name())
    }
}
