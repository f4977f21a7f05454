//! Cuts `.debug_info` down to the units that may describe some addresses.
//!
//! `addr2line` reads the head of every unit first. The C library has thousands, and a profile meets a few.

use addr2line::gimli::{self, Dwarf, EndianSlice, RunTimeEndian, Section};
use tracewell_base::{Cursor, FastMap, FastSet};

/// Whether a table of abbreviations lets an entry refer to one in another unit, by its offset in the section.
fn refers_elsewhere(table: &[u8]) -> Option<bool> {
    let mut fields = Cursor::new(table);
    while fields.varint()? != 0 {
        let _tag = fields.varint()?;
        let _has_children = fields.u8()?;
        loop {
            let name = fields.varint()?;
            match gimli::DwForm(fields.varint()?.try_into().ok()?) {
                gimli::DW_FORM_null if name == 0 => break,
                gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect => return Some(true),
                gimli::DW_FORM_implicit_const => _ = fields.varint()?,
                _ => {}
            }
        }
    }
    Some(false)
}

/// `addresses` are in order. `None` if the whole section must be used.
pub(super) fn units_at(dwarf: &Dwarf<EndianSlice<'_, RunTimeEndian>>, addresses: &[u64]) -> Option<Vec<u8>> {
    let mut is_wanted = FastMap::<usize, bool>::default();
    let mut lists = dwarf.debug_aranges.headers();
    while let Some(list) = lists.next().ok()? {
        let mut entries = list.entries();
        while let Some(entry) = entries.next().ok()? {
            let first = addresses.get(addresses.partition_point(|&address| address < entry.range().begin));
            let holds_any = first.is_some_and(|&address| address < entry.range().end);
            *is_wanted.entry(list.debug_info_offset().0).or_default() |= holds_any;
        }
    }

    let section = dwarf.debug_info.reader().slice();
    let mut kept = Vec::new();
    let mut tables = FastSet::default();
    let mut units = dwarf.units();
    while let Some(unit) = units.next().ok()? {
        let start = unit.debug_info_offset()?.0;
        // Not every compiler lists its ranges.
        if is_wanted.get(&start) != Some(&false) {
            kept.push(section.get(start..start + unit.length_including_self())?);
            tables.insert(unit.debug_abbrev_offset().0);
        }
    }
    let stands_alone = |&table: &usize| {
        dwarf.debug_abbrev.reader().slice().get(table..).and_then(refers_elsewhere) == Some(false)
    };
    let is_worth_copying = kept.iter().map(|unit| unit.len()).sum::<usize>() <= section.len() / 2;
    (is_worth_copying && tables.iter().all(stands_alone)).then(|| kept.concat())
}
