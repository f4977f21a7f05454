//! What a Java method is called, and its lines.

use std::rc::Rc;

use tracewell_base::Cursor;

use super::layout::Layout;
use crate::linux::runtimes::call::{Call, Function};
use crate::linux::runtimes::memory::Memory;

const MODULE: &str = "java";
const HAS_LINES: u8 = 1;
/// In a table of lines, it stands before two changes that do not fit in a byte.
const LONG_FORM: u8 = 0xff;

pub(super) struct Method {
    function: Rc<Function>,
    pub constant_part: u64,
    pub bytecode: std::ops::Range<u64>,
    /// Where in the bytecode each line begins, in no order.
    lines: Vec<(i64, u32)>,
}

fn lines(table: &[u8], layout: &Layout) -> Vec<(i64, u32)> {
    let mut table = Cursor::new(table);
    let (mut index, mut line) = (0, 0);
    let next = || {
        let first = table.u8().filter(|&first| first != 0)?;
        let mut signed =
            || layout.unpack(&mut table).map(|number| i64::from(number >> 1) ^ -i64::from(number & 1));
        let changes =
            if first == LONG_FORM { [signed()?, signed()?] } else { [first >> 3, first & 7].map(i64::from) };
        (index, line) = (index + changes[0], line + changes[1]);
        Some((index, u32::try_from(line).ok()?))
    };
    std::iter::from_fn(next).collect()
}

/// The class of a lambda has its address in its name, which differs from run to run.
fn without_address(class: &str) -> &str {
    ["+0x", "/0x"].iter().find_map(|mark| class.split_once(mark)).map_or(class, |(name, _)| name)
}

impl Method {
    /// `None` if no method lies there.
    pub fn read(memory: &Memory, layout: &Layout, address: u64) -> Option<Self> {
        let fields = &layout.method;
        let symbol = |address: u64| {
            let length = memory.u16(address, fields.symbol_length).filter(|&length| length > 0)?;
            let bytes = memory.bytes(address.checked_add(fields.symbol_text)?, length.into())?;
            Some(String::from_utf8_lossy(&bytes).into_owned()).filter(|text| !text.contains(char::is_control))
        };
        let constant_part = memory.word(address, fields.constant_part)?;
        let pool = memory.word(constant_part, fields.pool)?;
        let in_pool =
            |index: u16| symbol(memory.word(pool, fields.pool_entries + 8 * u64::from(index))? & !1);
        let class = memory.word(pool, fields.pool_class)?;
        let class_name = symbol(memory.word(class, fields.class_name)?)?;
        let class_name = without_address(&class_name);
        let name = in_pool(memory.u16(constant_part, fields.name_index)?)?;

        let file_index = match fields.file_in_pool {
            Some(offset) => memory.u16(pool, offset),
            None => fields.file_in_class.and_then(|offset| memory.u16(class, offset)),
        };
        let package = &class_name[..class_name.rfind('/').map_or(0, |last| last + 1)];
        let file =
            file_index.filter(|&index| index != 0).and_then(in_pool).map(|file| format!("{package}{file}"));

        let start = constant_part + fields.bytecode;
        let end = start + u64::from(memory.u16(constant_part, fields.bytecode_bytes)?);
        let rest =
            (constant_part + 8 * u64::from(memory.u32(constant_part, fields.words)?)).checked_sub(end)?;
        let has_lines = memory.u8(constant_part, fields.flags)? & HAS_LINES != 0;
        let lines = if has_lines { lines(&memory.bytes(end, rest as usize)?, layout) } else { Vec::new() };
        let function = Function::new(MODULE.into(), format!("{}.{name}", class_name.replace('/', ".")), file);
        Some(Self { function, constant_part, bytecode: start..end, lines })
    }

    /// At an index of its bytecode, if that is known.
    pub fn call_at(&self, index: Option<i64>) -> Call {
        let line = index.and_then(|index| {
            self.lines.iter().filter(|(start, _)| *start <= index.max(0)).max_by_key(|(start, _)| start)
        });
        Call { function: self.function.clone(), line: line.map(|&(_, line)| line) }
    }
}
