//! Finds Go's table through the runtime's `moduledata`, since an external linker does not keep its section.

use std::fs::File;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, Object, ObjectSection, ReadCache};

use super::GoTable;

/// Its magic number, and two bytes of padding.
const START: [u8; 6] = [0xf1, 0xff, 0xff, 0xff, 0, 0];
/// Positions of words in `moduledata`.
const TABLE: usize = 0;
const NAMES: usize = 1;
const FUNCTIONS: usize = 13;
const FUNCTIONS_BYTES: usize = 14;
const LOWEST_PC: usize = 20;
const HIGHEST_PC: usize = 21;
const TEXT: usize = 22;
const FUNCTION_DATA: usize = 40;

/// The rest of the section that holds an address.
fn bytes_from<'d>(file: &impl Object<'d>, address: u64) -> Option<&'d [u8]> {
    let section = file
        .sections()
        .find(|section| section.address() != 0 && address.wrapping_sub(section.address()) < section.size())?;
    section.data().ok()?.get((address - section.address()) as usize..)
}

fn from_module<'d>(file: &impl Object<'d>, words: &[[u8; 8]]) -> Option<GoTable> {
    let word = |position: usize| u64::from_le_bytes(words[position]);
    let is_likely = (64..256).contains(&word(NAMES).wrapping_sub(word(TABLE)))
        && word(TEXT) != 0
        && (word(TEXT)..word(HIGHEST_PC)).contains(&word(LOWEST_PC));
    let table =
        is_likely.then(|| bytes_from(file, word(TABLE)))?.filter(|table| table.starts_with(&START))?;
    let length = word(FUNCTIONS).checked_add(word(FUNCTIONS_BYTES))?.checked_sub(word(TABLE))?;
    Some(GoTable {
        bytes: table.get(..length as usize)?.to_vec(),
        text: word(TEXT),
        function_data: bytes_from(file, word(FUNCTION_DATA)).unwrap_or_default().to_vec(),
    })
}

impl GoTable {
    /// Reads only the names of the binary's sections.
    pub fn is_in(binary: &File) -> bool {
        let data = &ReadCache::new(binary);
        let find = || {
            let header = object::elf::FileHeader64::<Endianness>::parse(data).ok()?;
            let endian = header.endian().ok()?;
            let sections = header.sections(endian, data).ok()?;
            let names = sections.section(header.section_strings_index(endian, data).ok()?).ok()?;
            Some(names.data(endian, data).ok()?.split(|&byte| byte == 0).any(|name| name == b".noptrdata"))
        };
        find() == Some(true)
    }

    pub(in crate::elf) fn find<'d>(file: &impl Object<'d>) -> Option<Self> {
        let mut sections = [".go.module", ".noptrdata"]
            .into_iter()
            .filter_map(|name| file.section_by_name(name)?.data().ok());
        sections.find_map(|data| {
            data.as_chunks().0.windows(FUNCTION_DATA + 1).find_map(|words| from_module(file, words))
        })
    }
}
