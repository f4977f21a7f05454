//! What a code object is called, and its lines.

use std::rc::Rc;

use foldhash::HashMap;
use tracewell_base::Cursor;

use super::layout::{BODY_OF_OBJECT, LENGTH_OF_OBJECT, Layout};
use super::lines;
use crate::linux::runtimes::call::{Call, Function};

const IS_ASCII: u8 = 1 << 6;

/// Gives this many of the first bytes of the object at an address.
pub(super) type Objects<'a> = &'a dyn Fn(u64, usize) -> Option<Vec<u8>>;

fn length_of(head: &[u8]) -> Option<usize> {
    Some(Cursor::new(head.get(LENGTH_OF_OBJECT..)?).u32()? as usize)
}

fn string(objects: Objects<'_>, address: u64, layout: &Layout) -> Option<String> {
    let head = objects(address, BODY_OF_OBJECT + 1)?;
    let flags = head[BODY_OF_OBJECT];
    let width = Some(usize::from(flags >> 2 & 7)).filter(|width| [1, 2, 4].contains(width))?;
    let more_fields = match (flags & IS_ASCII, layout.minor_version) {
        (IS_ASCII, _) => 0,
        (_, ..12) => 24,
        (_, 12..) => 16,
    };
    let start = layout.characters as usize + more_fields;
    let whole = objects(address, start + width * length_of(&head)?)?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
    let letters = whole[start..].chunks(width).map(|bytes| char::from_u32(number(bytes)));
    Some(letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

fn content(objects: Objects<'_>, address: u64) -> Option<Vec<u8>> {
    let length = length_of(&objects(address, BODY_OF_OBJECT)?)?;
    Some(objects(address, BODY_OF_OBJECT + length)?.split_off(BODY_OF_OBJECT))
}

pub(super) struct Code {
    function: Rc<Function>,
    first_line: u32,
    table: Option<Vec<u8>>,
    lines: HashMap<i32, Option<u32>>,
}

impl Code {
    pub fn read(
        objects: Objects<'_>,
        [name, file, table]: [u64; 3],
        first_line: u32,
        layout: &Layout,
    ) -> Option<Self> {
        let (name, file) = (string(objects, name, layout)?, string(objects, file, layout)?);
        // Such as `<string>` and `<frozen os>`.
        let on_disk = Some(file.clone()).filter(|file| !file.starts_with('<'));
        let function = Function::new(file, name, on_disk);
        Some(Self { function, first_line, table: content(objects, table), lines: HashMap::default() })
    }

    /// From 3.13 on, a frame of the interpreter's own making checks what `__init__` returns.
    pub fn is_shim(&self) -> bool {
        self.function.module == "__init__"
    }

    /// `position` is a frame's: an index, or from 3.11 on a distance from the code object.
    pub fn call_at(&mut self, position: i32, layout: &Layout) -> Call {
        let find = || {
            let (table, position) = (self.table.as_ref()?, i64::from(position));
            let later = match layout.minor_version {
                ..10 => lines::in_lnotab(table, position),
                10 => lines::in_ranges(table, 2 * position),
                _ => lines::in_locations(table, position - i64::from(layout.instructions)),
            };
            u32::try_from(i64::from(self.first_line) + later?).ok().filter(|&line| line > 0)
        };
        Call { function: self.function.clone(), line: *self.lines.entry(position).or_insert_with(find) }
    }
}
