//! The global variables of a binary, by which locks get their names.

use std::fs::File;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

use crate::demangle;

struct Variable {
    address: u64,
    bytes: u64,
    raw_name: Box<str>,
}

pub struct Variables {
    /// What the linker added to the file offsets of its code.
    code_shift: u64,
    by_address: Vec<Variable>,
}

impl Variables {
    pub fn read(file: &File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let code = elf.segments().filter(|segment| segment.permissions().executable()).last()?;
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let variables = symbols.filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0);
        let mut by_address: Vec<Variable> = variables
            .filter_map(|symbol| {
                let raw_name = symbol.name().ok()?.split('@').next()?.into();
                Some(Variable { address: symbol.address(), bytes: symbol.size(), raw_name })
            })
            .collect();
        by_address.sort_by_key(|variable| variable.address);
        Some(Self { code_shift: code.address().wrapping_sub(code.file_range().0), by_address })
    }

    /// `name` or `name+0x28`, for what lies `distance` after the place where the code at `code_offset` is loaded.
    pub fn name_at(&self, code_offset: u64, distance: u64) -> Option<String> {
        let address = code_offset.wrapping_add(self.code_shift).wrapping_add(distance);
        let before = &self.by_address[..self.by_address.partition_point(|known| known.address <= address)];
        let variable = before.last().filter(|variable| address - variable.address < variable.bytes)?;
        let name = demangle(&variable.raw_name);
        Some(match address - variable.address {
            0 => name,
            offset => format!("{name}+{offset:#x}"),
        })
    }
}
