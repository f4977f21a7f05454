//! Names the stubs through which a binary calls other libraries. They have no symbols, and linkers lay them
//! out differently, so each is decoded: it jumps through a slot, and the slot's relocation names the callee.

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};
use object::{Architecture, Object, ObjectSection, ReadRef, RelocationTarget};

use crate::demangle;
use crate::table::{SymbolTable, string_at};

enum Callee {
    Imported(Box<[u8]>),
    /// A function of this binary with a version for each kind of CPU, by the address of its chooser.
    Chosen(u64),
}

#[derive(Default)]
pub(super) struct Stubs(Vec<(Range<u64>, Callee)>);

impl Stubs {
    pub fn read<'d, H: FileHeader, R: ReadRef<'d>>(file: &ElfFile<'d, H, R>) -> Self {
        let mut by_slot = HashMap::new();
        for section in [".plt", ".plt.sec", ".plt.got"].iter().filter_map(|name| file.section_by_name(name)) {
            let code = section.data().unwrap_or_default();
            let entry_size: u64 = section.elf_section_header().sh_entsize(file.endian()).into();
            match file.architecture() {
                Architecture::X86_64 => {
                    let stub_size = if entry_size == 8 { 8 } else { 16 };
                    by_slot.extend(stubs(section.address(), code, stub_size, stub_size, x86_64_slot));
                }
                Architecture::Aarch64 => by_slot.extend(stubs(section.address(), code, 4, 16, aarch64_slot)),
                _ => {}
            }
        }
        let Some(lowest_slot) = by_slot.keys().min().copied() else { return Self::default() };
        let symbols = file.elf_dynamic_symbol_table();
        let strings = file.section_by_index(symbols.string_section()).and_then(|section| section.data());
        let relocations = file.dynamic_relocations().into_iter().flatten();
        let named = relocations.filter(|(slot, _)| *slot >= lowest_slot).filter_map(|(slot, relocation)| {
            let stub = by_slot.remove(&slot)?;
            let callee = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    let name = symbols.symbol(index).ok()?.st_name(file.endian());
                    Callee::Imported(string_at(strings.ok()?, name as usize).into())
                }
                _ => Callee::Chosen(relocation.addend().cast_unsigned()),
            };
            Some((stub, callee))
        });
        let mut named: Vec<_> = named.collect();
        named.sort_unstable_by_key(|(stub, _)| stub.start);
        Self(named)
    }

    pub fn name_at(&self, address: u64, functions: &SymbolTable) -> Option<String> {
        let index = self.0.partition_point(|(stub, _)| stub.end <= address);
        let (_, callee) = self.0.get(index).filter(|(stub, _)| stub.contains(&address))?;
        let name = match callee {
            Callee::Imported(name) => demangle(&String::from_utf8_lossy(name)),
            Callee::Chosen(chooser) => functions.name_at(*chooser)?.to_owned(),
        };
        Some(name + "@plt")
    }
}

/// Each stub's slot and addresses, trying every `step` bytes.
fn stubs(
    section_address: u64,
    code: &[u8],
    step: usize,
    size: usize,
    slot_of: fn(u64, &[u8]) -> Option<u64>,
) -> impl Iterator<Item = (u64, Range<u64>)> {
    code.windows(size).enumerate().step_by(step).filter_map(move |(offset, stub)| {
        let address = section_address.checked_add(offset as u64)?;
        Some((slot_of(address, stub)?, address..address.checked_add(size as u64)?))
    })
}

/// Finds `jmp *displacement(%rip)`, which may follow `endbr64` or a prefix.
fn x86_64_slot(address: u64, stub: &[u8]) -> Option<u64> {
    stub.windows(6).enumerate().find_map(|(offset, instruction)| {
        let displacement = i32::from_le_bytes(instruction.strip_prefix(&[0xff, 0x25])?.try_into().ok()?);
        address.checked_add_signed(offset as i64 + 6 + i64::from(displacement))
    })
}

/// Decodes `adrp x16, page` followed by `ldr x17, [x16, offset]`.
fn aarch64_slot(address: u64, stub: &[u8]) -> Option<u64> {
    let [adrp, ldr, ..] = stub.as_chunks().0 else { return None };
    let adrp = u32::from_le_bytes(*adrp);
    let ldr = u32::from_le_bytes(*ldr);
    if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let pages = ((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3).cast_signed() << 11 >> 11;
    (address & !0xfff).checked_add_signed((i64::from(pages) << 12) + i64::from(ldr >> 10 & 0xfff) * 8)
}

#[cfg(test)]
mod tests {
    #[test]
    fn decodes_an_aarch64_stub() {
        // adrp x16, .+0x20000; ldr x17, [x16, #0x18]
        let stub = [0x9000_0110_u32, 0xf940_0e11].map(u32::to_le_bytes).concat();
        assert_eq!(super::aarch64_slot(0x5f0, &stub), Some(0x20018));
    }
}
