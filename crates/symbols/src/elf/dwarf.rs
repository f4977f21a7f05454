//! Source lines and inlined functions, from DWARF.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::gimli::{
    DebugAranges, DebugInfo, Dwarf, DwarfSections, DwoId, EndianSlice, RunTimeEndian, SectionId,
};
use addr2line::{FrameIter, LookupContinuation, LookupResult, SplitDwarfLoad};
use object::{Object, ObjectSection, ReadCache, ReadRef};

use super::units::units_at;
use crate::{Symbol, demangle};

type Sections<'a> = DwarfSections<Cow<'a, [u8]>>;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;
/// An address, and what is known of it so far.
type Wanted<'a> = (u64, &'a mut Vec<Symbol>);

fn load<'a>(
    data: impl ReadRef<'a>,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> Result<(Sections<'a>, RunTimeEndian), Box<dyn Error>> {
    let object = object::File::parse(data)?;
    let sections =
        DwarfSections::load(|id| match name_of(id).and_then(|name| object.section_by_name(name)) {
            // Large, and only about variables.
            _ if matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro) => {
                Ok(Cow::default())
            }
            Some(section) => section.uncompressed_data(),
            None => Ok(Cow::default()),
        })?;
    Ok((sections, if object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }))
}

/// The outermost function keeps its name, so that a profile's rows are the same with and without debug information.
fn complete(symbols: &mut Vec<Symbol>, mut frames: FrameIter<'_, Bytes<'_>>) {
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

fn path_of(split: &SplitDwarfLoad<Bytes<'_>>) -> PathBuf {
    let [folder, file] =
        [split.comp_dir, split.path].map(|text| text.map(|text| text.to_string_lossy()).unwrap_or_default());
    Path::new(&*folder).join(&*file)
}

fn is_unit(dwarf: &Dwarf<Bytes<'_>>, id: DwoId) -> bool {
    let header = dwarf.units().next().ok().flatten();
    header.and_then(|header| dwarf.unit(header).ok()).is_some_and(|unit| unit.dwo_id == Some(id))
}

/// For units whose functions are described in `.dwo` files. Without its file, a unit still has its lines.
fn add_split(
    dwarf: Dwarf<Bytes<'_>>,
    wanted: BTreeMap<PathBuf, Vec<Wanted<'_>>>,
) -> Result<(), Box<dyn Error>> {
    let read = |path: &PathBuf| std::fs::read(Some(path).filter(|path| path.is_file())?).ok();
    let files: Vec<Vec<u8>> = wanted.keys().map(|path| read(path).unwrap_or_default()).collect();
    let parts: Vec<_> = files.iter().map(|bytes| load(&**bytes, SectionId::dwo_name).ok()).collect();
    let context = addr2line::Context::from_dwarf(dwarf)?;
    for (places, part) in wanted.into_values().zip(&parts) {
        for (address, symbols) in places {
            let mut lookup = context.find_frames(address);
            if let LookupResult::Load { load, continuation } = lookup {
                let split = part.as_ref().map(|(sections, endian)| {
                    let mut split = sections.borrow(|bytes| EndianSlice::new(bytes, *endian));
                    split.make_dwo(&load.parent);
                    split
                });
                lookup = continuation.resume(split.filter(|split| is_unit(split, load.dwo_id)).map(Arc::new));
            }
            lookup.skip_all_loads().into_iter().for_each(|frames| complete(symbols, frames));
        }
    }
    Ok(())
}

/// Completes the names that a symbol table gave for some addresses.
pub(crate) fn add_dwarf<'a>(
    file: &File,
    supplement: Option<&File>,
    places: impl Iterator<Item = (Option<u64>, &'a mut Vec<Symbol>)>,
) -> Result<(), Box<dyn Error>> {
    let usual_name = |id: SectionId| Some(id.name());
    let cache = ReadCache::new(file);
    let (sections, endian) = load(&cache, usual_name)?;
    let supplements_cache = supplement.map(ReadCache::new);
    let shared = supplements_cache
        .as_ref()
        .map(|cache| load(cache, usual_name))
        .transpose()?
        .map(|(sections, _)| sections);
    let dwarf = || sections.borrow_with_sup(shared.as_ref(), |bytes| EndianSlice::new(bytes, endian));
    let places: Vec<Wanted<'_>> = places.filter_map(|(address, symbols)| Some((address?, symbols))).collect();
    let mut addresses: Vec<u64> = places.iter().map(|&(address, _)| address).collect();
    addresses.sort_unstable();
    let units = units_at(&dwarf(), &addresses);
    let mut needed = dwarf();
    if let Some(units) = &units {
        needed.debug_info = DebugInfo::new(units, endian);
        // Its offsets are of the whole section.
        needed.debug_aranges = DebugAranges::new(&[], endian);
    }
    let context = addr2line::Context::from_dwarf(needed)?;

    let mut split: BTreeMap<PathBuf, Vec<Wanted<'_>>> = BTreeMap::new();
    for (address, symbols) in places {
        match context.find_frames(address) {
            LookupResult::Output(frames) => frames.into_iter().for_each(|frames| complete(symbols, frames)),
            LookupResult::Load { load, .. } => {
                split.entry(path_of(&load)).or_default().push((address, symbols))
            }
        }
    }
    if split.is_empty() { Ok(()) } else { add_split(dwarf(), split) }
}
