//! The global variables of a binary, by which locks get their names and a runtime's state is found.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

use crate::demangle;

struct Variable {
    address: u64,
    bytes: u64,
    raw_name: Box<str>,
}

struct Segment {
    file_range: std::ops::Range<u64>,
    /// What the linker added to its file offsets.
    shift: u64,
    is_code: bool,
    is_constant: bool,
}

impl Segment {
    fn offset_of(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.shift)).filter(|offset| self.file_range.contains(offset))
    }
}

pub struct Variables {
    segments: Vec<Segment>,
    by_address: Vec<Variable>,
}

impl Variables {
    pub fn read(file: &File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let segments = elf.segments().map(|segment| {
            let (offset, bytes) = segment.file_range();
            Segment {
                file_range: offset..offset.saturating_add(bytes),
                shift: segment.address().wrapping_sub(offset),
                is_code: segment.permissions().executable(),
                is_constant: !segment.permissions().writable(),
            }
        });
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let variables = symbols.filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0);
        let mut by_address: Vec<Variable> = variables
            .filter_map(|symbol| {
                let raw_name = symbol.name().ok()?.split('@').next()?.into();
                Some(Variable { address: symbol.address(), bytes: symbol.size(), raw_name })
            })
            .collect();
        by_address.sort_by_key(|variable| variable.address);
        Some(Self { segments: segments.collect(), by_address })
    }

    /// A mapping may begin before its segment, at the start of a page.
    fn address_of_code(&self, code_offset: u64) -> Option<u64> {
        let segment =
            self.segments.iter().find(|segment| segment.is_code && code_offset < segment.file_range.end)?;
        Some(code_offset.wrapping_add(segment.shift))
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        self.by_address.iter().find(|variable| *variable.raw_name == *name).map(|variable| variable.address)
    }

    /// How far a variable lies after the place where the code at `code_offset` is loaded.
    pub fn distance_to(&self, code_offset: u64, name: &str) -> Option<u64> {
        Some(self.address_of(name)?.wrapping_sub(self.address_of_code(code_offset)?))
    }

    /// What a variable begins with, before the program runs.
    pub fn first_bytes<const N: usize>(&self, mut file: &File, name: &str) -> Option<[u8; N]> {
        let address = self.address_of(name)?;
        file.seek(SeekFrom::Start(self.segments.iter().find_map(|segment| segment.offset_of(address))?))
            .ok()?;
        let mut bytes = [0; N];
        file.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    /// The text that lies `distance` after the place where the code at `code_offset` is loaded, if nothing can change it.
    pub fn constant_text(&self, mut file: &File, code_offset: u64, distance: u64) -> Option<String> {
        const LONGEST: u64 = 4096;
        let address = self.address_of_code(code_offset)?.wrapping_add(distance);
        let mut constants = self.segments.iter().filter(|segment| segment.is_constant);
        file.seek(SeekFrom::Start(constants.find_map(|segment| segment.offset_of(address))?)).ok()?;
        let mut bytes = Vec::new();
        file.take(LONGEST).read_to_end(&mut bytes).ok()?;
        Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into_owned())
    }

    /// `name` or `name+0x28`, for what lies `distance` after the place where the code at `code_offset` is loaded.
    pub fn name_at(&self, code_offset: u64, distance: u64) -> Option<String> {
        let address = self.address_of_code(code_offset)?.wrapping_add(distance);
        let before = &self.by_address[..self.by_address.partition_point(|known| known.address <= address)];
        let variable = before.last().filter(|variable| address - variable.address < variable.bytes)?;
        let name = demangle(&variable.raw_name);
        Some(match address - variable.address {
            0 => name,
            offset => format!("{name}+{offset:#x}"),
        })
    }
}
