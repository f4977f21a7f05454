//! Source lines and inlined functions, from DWARF.

use std::borrow::Cow;
use std::error::Error;
use std::fs::File;

use addr2line::gimli::{DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection, ReadCache};

use crate::{Symbol, demangle};

/// Completes the names that a symbol table gave for some addresses. The outermost function keeps its name,
/// so that a profile's rows are the same with and without debug information.
pub(crate) fn add_dwarf<'a>(
    file: &File,
    places: impl Iterator<Item = (Option<u64>, &'a mut Vec<Symbol>)>,
) -> Result<(), Box<dyn Error>> {
    let cache = ReadCache::new(file);
    let object = object::File::parse(&cache)?;
    let sections = DwarfSections::load(|id| match object.section_by_name(id.name()) {
        // Large, and only about variables.
        _ if matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro) => {
            Ok(Cow::default())
        }
        Some(section) => section.uncompressed_data(),
        None => Ok(Cow::default()),
    })?;
    let endian = if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let context = addr2line::Context::from_dwarf(sections.borrow(|bytes| EndianSlice::new(bytes, endian)))?;

    for (address, symbols) in places {
        let Some(Ok(mut frames)) = address.map(|address| context.find_frames(address).skip_all_loads())
        else {
            continue;
        };
        let mut found = Vec::new();
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let (file, line) = frame.location.map_or((None, None), |at| (at.file.map(Into::into), at.line));
            found.push(Symbol { name: name.map_or_else(|| "?".into(), |name| demangle(&name)), file, line });
        }
        found.reverse();
        if let Some((outermost, known)) = found.first_mut().zip(symbols.first()) {
            outermost.name.clone_from(&known.name);
        }
        if !found.is_empty() {
            *symbols = found;
        }
    }
    Ok(())
}
