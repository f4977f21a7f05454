//! What the bytes of an ELF or PE image are spent on.

use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use tracewell_base::Guid;

use crate::{Attempt, PdbId, Search, demangle};

/// Some bytes of the file. Together the parts are all of it.
pub struct Part {
    /// `None` for headers and padding.
    pub section: Option<String>,
    pub symbol: Option<String>,
    pub bytes: u64,
}

/// A symbol with no size reaches to the next one.
type Extents = Vec<(Range<u64>, String)>;

fn own_symbols(image: &object::File<'_>) -> Extents {
    let table = if image.symbol_table().is_some() { image.symbols() } else { image.dynamic_symbols() };
    let is_sized = image.format() == object::BinaryFormat::Elf;
    let placed = table.filter(|symbol| {
        symbol.is_definition() && matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)
    });
    let extent = |symbol: object::Symbol<'_, '_>| {
        let end = if is_sized { symbol.address().saturating_add(symbol.size()) } else { u64::MAX };
        Some((symbol.address()..end, symbol.name().ok()?.to_owned()))
    };
    placed.filter_map(extent).filter(|(range, _)| !range.is_empty()).collect()
}

impl Search {
    fn pdb_symbols(&self, image: &object::File<'_>, path: &Path, log: &mut Vec<Attempt>) -> Option<Extents> {
        let identity = image.pdb_info().ok()??;
        let pdb_path = String::from_utf8_lossy(identity.path());
        let guid = format!("{:032X}", Guid(identity.guid()).to_u128());
        let id = PdbId { path: &pdb_path, guid: &guid, age: identity.age(), image_bytes: None };
        let starts = self.with_pdb(&path.to_string_lossy(), id, log, |pdb| pdb.symbol_starts())?;
        let base = image.relative_address_base();
        Some(starts.into_iter().map(|(start, name)| (base.saturating_add(start)..u64::MAX, name)).collect())
    }

    /// `path` is where `bytes` came from, and absolute.
    pub fn image_parts(
        &self,
        bytes: &[u8],
        path: &Path,
        log: &mut Vec<Attempt>,
    ) -> Result<Vec<Part>, object::Error> {
        let image = object::File::parse(bytes)?;
        let mut symbols = self.pdb_symbols(&image, path, log).unwrap_or_else(|| own_symbols(&image));
        symbols.sort_by_key(|(range, _)| range.start);
        symbols.dedup_by_key(|(range, _)| range.start);

        let mut parts = Vec::new();
        let mut outside = bytes.len() as u64;
        for section in image.sections() {
            let Some(mut unnamed) = section.file_range().map(|(_, size)| size.min(outside)) else { continue };
            let name = section.name().unwrap_or("?");
            let start = section.address();
            // What is not loaded, such as debug information, lies at 0 and has no symbols.
            let end = if start == 0 { 0 } else { start.saturating_add(unnamed) };
            outside -= unnamed;
            let inside = symbols.partition_point(|(range, _)| range.start < start)
                ..symbols.partition_point(|(range, _)| range.start < end);
            for at in inside {
                let (range, symbol) = &symbols[at];
                let next = symbols.get(at + 1).map_or(end, |(next, _)| next.start);
                let bytes = range.end.min(next).min(end) - range.start;
                unnamed -= bytes;
                parts.push(Part { section: Some(name.into()), symbol: Some(demangle(symbol)), bytes });
            }
            parts.push(Part { section: Some(name.into()), symbol: None, bytes: unnamed });
        }
        parts.push(Part { section: None, symbol: None, bytes: outside });
        parts.retain(|part| part.bytes > 0);
        Ok(parts)
    }
}
