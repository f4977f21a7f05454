//! What a profiler needs from an ELF binary: its identity, its layout, its unwind tables and its names.
//!
//! Everything is copied out with plain reads. A mapped file would kill the reader with SIGBUS when a build
//! overwrites it, and a copy stays true whatever happens to the file.

mod debug_file;
mod dwarf;
mod go;
mod plt;
mod supplement;
mod units;
mod variables;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{ElfFile, ElfSymbolTable, FileHeader, Sym};
use object::{
    Endianness, FileKind, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, ReadCache,
    ReadRef, SectionKind, SymbolKind,
};

use crate::Symbol;
use crate::attempt::try_file;
use crate::table::{Binding, Function, SymbolTable, name_only};
use debug_file::DebugLink;
pub use debug_file::SYSTEM_DEBUG_FOLDER;
pub(crate) use dwarf::add_dwarf;
pub use go::{GoFrame, GoTable};
use plt::Stubs;
pub(crate) use supplement::Supplement;
pub use variables::Variables;

#[derive(Debug, thiserror::Error)]
#[error("not a readable ELF file: {0}")]
pub struct Error(#[from] object::Error);

/// A section's bytes, and the address that the linker gave it.
pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Section {
    /// The code that it describes, in order.
    pub fn ranges_of_debug_frame(&self) -> Vec<Range<u64>> {
        use addr2line::gimli::{BaseAddresses, CieOrFde, DebugFrame, NativeEndian, UnwindSection};
        let (section, bases) =
            (DebugFrame::new(&self.bytes, NativeEndian::default()), BaseAddresses::default());
        let mut entries = section.entries(&bases);
        let mut ranges = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            // The linker leaves the entries of functions that it dropped at address 0.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(DebugFrame::cie_from_offset)
                && function.initial_address() != 0
            {
                ranges.push(function.initial_address()..function.end_address());
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges
    }
}

/// The call frame information of a binary.
#[derive(Default)]
pub struct UnwindTables {
    pub eh_frame: Option<Section>,
    pub eh_frame_hdr: Option<Section>,
    pub debug_frame: Option<Section>,
}

struct Segment {
    file_range: Range<u64>,
    address: u64,
}

/// With this bit, what stands for an offset in the file counts from the address of the first segment instead.
pub const FROM_IMAGE_BASE: u64 = 1 << 62;

/// A program, a shared library or the vDSO. Addresses are the linker's, before any relocation.
pub struct Elf {
    pub build_id: Option<Vec<u8>>,
    pub entry_address: u64,
    pub unwind_tables: UnwindTables,
    pub go: Option<GoTable>,
    segments: Vec<Segment>,
    functions: SymbolTable,
    /// Whether `functions` came from `.symtab`. A stripped binary has only its exported names.
    has_all_names: bool,
    /// The other names of a stripped binary, from its MiniDebugInfo.
    packed_functions: SymbolTable,
    pub(crate) has_dwarf: bool,
    stubs: Stubs,
    debug_link: Option<DebugLink>,
}

impl Elf {
    pub fn from_file(file: &File) -> Result<Self, Error> {
        Self::read(&ReadCache::new(file))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes)
    }

    fn read<'d>(data: impl ReadRef<'d>) -> Result<Self, Error> {
        Ok(match FileKind::parse(data)? {
            FileKind::Elf32 => Self::copy_from(&ElfFile::<FileHeader32<Endianness>, _>::parse(data)?),
            _ => Self::copy_from(&ElfFile::<FileHeader64<Endianness>, _>::parse(data)?),
        })
    }

    fn copy_from<'d, H: FileHeader, R: ReadRef<'d>>(file: &ElfFile<'d, H, R>) -> Self {
        let section = |name| {
            let section = file.section_by_name(name)?;
            let bytes = section.uncompressed_data().ok().filter(|bytes| !bytes.is_empty())?;
            Some(Section { address: section.address(), bytes: bytes.into_owned() })
        };
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment { file_range: offset..offset.saturating_add(size), address: segment.address() }
        });
        let all = functions(file, file.symbol_table(), file.elf_symbol_table().string_section());
        let has_all_names = !all.is_empty();
        let exported =
            || functions(file, file.dynamic_symbol_table(), file.elf_dynamic_symbol_table().string_section());
        let packed = section(".gnu_debugdata")
            .filter(|_| !has_all_names)
            .and_then(|section| packed_functions(&section.bytes));
        Self {
            build_id: file.build_id().ok().flatten().map(<[u8]>::to_vec),
            entry_address: file.entry(),
            unwind_tables: UnwindTables {
                eh_frame_hdr: section(".eh_frame_hdr"),
                debug_frame: section(".debug_frame"),
                eh_frame: section(".eh_frame"),
            },
            go: GoTable::find(file),
            packed_functions: packed.unwrap_or_default(),
            segments: segments.collect(),
            functions: if has_all_names { all } else { exported() },
            has_all_names,
            has_dwarf: file.has_debug_symbols(),
            stubs: Stubs::read(file),
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, crc)| DebugLink::new(name, crc)),
        }
    }

    /// Takes the names of a stripped binary at `path` from its separate debug file, if one that matches
    /// lies beside it or in one of `debug_folders`.
    pub fn use_debug_file(&mut self, path: &Path, debug_folders: &[&Path]) {
        if self.has_all_names {
            return;
        }
        let read = |path: &PathBuf| try_file(path, &mut Vec::new(), |file| self.read_debug_file(file));
        if let Some((debug, _)) = self.debug_file_candidates(path, debug_folders).iter().find_map(read) {
            self.take_names_from(debug);
        }
    }

    /// Reads a separate debug file, if it is of this build.
    pub(crate) fn read_debug_file(&self, file: File) -> Result<(Self, File), String> {
        let debug = Self::from_file(&file).map_err(|cause| cause.to_string())?;
        let is_same_build = match (&self.build_id, &self.debug_link) {
            (Some(_), _) => self.build_id == debug.build_id,
            (None, link) => link.as_ref().is_some_and(|link| link.names(&file)),
        };
        if !is_same_build {
            return Err("it does not match: it is of another build".into());
        }
        if debug.has_all_names || debug.has_dwarf { Ok((debug, file)) } else { Err("it is stripped".into()) }
    }

    pub(crate) fn debug_file_candidates(&self, path: &Path, debug_folders: &[&Path]) -> Vec<PathBuf> {
        debug_file::candidates(self.build_id.as_deref(), self.debug_link.as_ref(), path, debug_folders)
    }

    pub(crate) fn take_names_from(&mut self, debug: Self) {
        if debug.has_all_names {
            self.functions = debug.functions;
            self.has_all_names = true;
        }
    }

    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        if file_offset >> FROM_IMAGE_BASE.ilog2() == 1 {
            return self.segments.first()?.address.checked_add(file_offset - FROM_IMAGE_BASE);
        }
        let segment = self.segments.iter().find(|segment| segment.file_range.contains(&file_offset))?;
        segment.address.checked_add(file_offset - segment.file_range.start)
    }

    /// The addresses of the functions whose names begin so.
    pub fn extent_of(&self, prefix: &str) -> Option<Range<u64>> {
        self.functions.extent_of(prefix)
    }

    /// The function whose code lies at `file_offset`; in Go, also those inlined there.
    pub fn lookup(&self, file_offset: u64) -> Vec<Symbol> {
        let Some(address) = self.address_of(file_offset) else { return Vec::new() };
        self.go.as_ref().and_then(|go| go.lookup(address)).unwrap_or_else(|| {
            let listed = || {
                [&self.packed_functions, &self.functions].into_iter().find_map(|table| table.name_at(address))
            };
            name_only(self.stubs.name_at(address, &self.functions).or_else(|| listed().map(str::to_owned)))
        })
    }
}

/// MiniDebugInfo is an ELF file with nothing but a symbol table, compressed with xz.
fn packed_functions(packed: &[u8]) -> Option<SymbolTable> {
    const MOST_BYTES: u64 = 256 << 20;
    let mut bytes = Vec::new();
    lzma_rust2::XzReader::new(packed, false).take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    let file = ElfFile::<FileHeader64<Endianness>, _>::parse(&*bytes).ok()?;
    Some(functions(&file, file.symbol_table(), file.elf_symbol_table().string_section()))
}

fn functions<'d, H: FileHeader, R: ReadRef<'d>>(
    file: &ElfFile<'d, H, R>,
    symbols: Option<ElfSymbolTable<'d, '_, H, R>>,
    string_section: object::SectionIndex,
) -> SymbolTable {
    let strings = file.section_by_index(string_section).and_then(|section| section.data());
    let (Some(symbols), Ok(strings)) = (symbols, strings) else { return SymbolTable::default() };
    let functions = symbols.symbols().filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let name = symbol.elf_symbol().st_name(file.endian()) as usize;
        let is_code = match symbol.kind() {
            SymbolKind::Text => true,
            // Assembly often declares no type. Arm's `$x` and `$d` only mark where code and data begin.
            SymbolKind::Unknown | SymbolKind::Label => {
                section.kind() == SectionKind::Text
                    && (symbol.is_global() || symbol.size() > 0)
                    && !matches!(strings.get(name), Some(b'$' | 0))
            }
            _ => false,
        };
        let end = match symbol.size() {
            0 => section.address().saturating_add(section.size()),
            size => symbol.address().saturating_add(size),
        };
        let binding = match (symbol.is_weak(), symbol.is_global()) {
            (true, _) => Binding::Weak,
            (false, true) => Binding::Global,
            (false, false) => Binding::Local,
        };
        is_code.then_some(Function { start: symbol.address(), end, name, binding })
    });
    SymbolTable::new(functions.collect(), strings.to_vec())
}
