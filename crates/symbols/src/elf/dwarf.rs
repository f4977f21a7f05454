//! Source lines and inlined functions, from DWARF.

use std::borrow::Cow;
use std::error::Error;
use std::fs::File;

use addr2line::gimli::{DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection, ReadCache};

use crate::{Symbol, demangle};

type Sections<'a> = DwarfSections<Cow<'a, [u8]>>;

fn load<'a>(cache: &'a ReadCache<&File>) -> Result<(Sections<'a>, RunTimeEndian), Box<dyn Error>> {
    let object = object::File::parse(cache)?;
    let sections = DwarfSections::load(|id| match object.section_by_name(id.name()) {
        // Large, and only about variables.
        _ if matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro) => {
            Ok(Cow::default())
        }
        Some(section) => section.uncompressed_data(),
        None => Ok(Cow::default()),
    })?;
    Ok((sections, if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }))
}

/// Completes the names that a symbol table gave for some addresses. The outermost function keeps its name,
/// so that a profile's rows are the same with and without debug information.
pub(crate) fn add_dwarf<'a>(
    file: &File,
    supplement: Option<&File>,
    places: impl Iterator<Item = (Option<u64>, &'a mut Vec<Symbol>)>,
) -> Result<(), Box<dyn Error>> {
    let cache = ReadCache::new(file);
    let (sections, endian) = load(&cache)?;
    let supplements_cache = supplement.map(ReadCache::new);
    let shared = supplements_cache.as_ref().map(load).transpose()?.map(|(sections, _)| sections);
    let dwarf = sections.borrow_with_sup(shared.as_ref(), |bytes| EndianSlice::new(bytes, endian));
    let context = addr2line::Context::from_dwarf(dwarf)?;

    for (address, symbols) in places {
        let Some(Ok(mut frames)) = address.map(|address| context.find_frames(address).skip_all_loads())
        else {
            continue;
        };
        let mut found = Vec::new();
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let (file, line) = frame.location.map_or((None, None), |at| (at.file.map(Into::into), at.line));
            found.push(Symbol { name: name.map(|name| demangle(&name)).unwrap_or_default(), file, line });
        }
        found.reverse();
        if let Some((outermost, known)) = found.first_mut().zip(symbols.first()) {
            outermost.name.clone_from(&known.name);
        }
        // From a function whose name is not to be had, the cost stays with its caller, at the line of the call.
        found.truncate(found.iter().take_while(|symbol| !symbol.name.is_empty()).count());
        if !found.is_empty() {
            *symbols = found;
        }
    }
    Ok(())
}
