//! Go's own table of functions, which even a stripped binary has. It gives names, lines, inlined calls and the size of each frame.
//!
//! The layout is that of Go 1.20 and later, for 64-bit programs.

mod locate;

use tracewell_base::Cursor;

use crate::Symbol;
use crate::table::text_at;

/// Positions in a function's record.
const NAME: usize = 4;
const FRAME_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const UNIT: usize = 32;
const FLAGS: usize = 41;
const DATA_COUNT: usize = 43;
const TABLES: usize = 44;

const INLINE_INDEX_TABLE: usize = 2;
const INLINE_TREE_DATA: usize = 3;
const INLINED_CALL_BYTES: usize = 16;
const MOST_INLINED: usize = 64;

const IS_TOP_FRAME: u8 = 1;
const WRITES_SP: u8 = 2;
/// These leave their goroutine for the thread's own stack, on which the runtime's work then begins.
const LEAVING: &[&str] = &["runtime.mcall", "runtime.morestack"];
/// It does some of a goroutine's work on the thread's own stack.
const BORROWING: &str = "runtime.systemstack";
/// When C calls Go, this makes its frame look as if the goroutine had called it.
const CALLBACK: &str = "runtime.cgocallback";
/// A signal makes it look as if the interrupted instruction had called these.
const INJECTED: &[&str] = &["runtime.asyncPreempt", "runtime.sigpanic0"];

/// How a walk goes on from an instruction.
pub enum GoFrame {
    /// Its return address lies this far above the stack pointer.
    Called {
        bytes: u64,
        is_interruption: bool,
    },
    Outermost,
    /// It has moved to another stack, and only the frame pointer leads back to the goroutine's.
    Switched {
        has_frame_pointer: bool,
        /// Whether the frames up to here make sense without their goroutine's.
        stands_alone: bool,
    },
}

pub struct GoTable {
    bytes: Vec<u8>,
    /// The address from which the functions' are counted.
    text: u64,
    /// What holds the trees of inlined calls.
    function_data: Vec<u8>,
}

/// The parts of the table, in the order in which its header has their offsets.
#[derive(Clone, Copy)]
enum Part {
    Names,
    Units,
    Files,
    Values,
    Functions,
}

#[derive(Clone, Copy)]
struct Function<'a> {
    record: &'a [u8],
    entry: u64,
}

fn number(bytes: &[u8], position: usize) -> Option<usize> {
    Some(Cursor::new(bytes.get(position..)?).u32()? as usize)
}

impl GoTable {
    fn part(&self, part: Part) -> Option<&[u8]> {
        self.bytes.get(number(&self.bytes, 32 + 8 * part as usize)?..)
    }

    fn function_at(&self, address: u64) -> Option<Function<'_>> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let functions = self.part(Part::Functions)?;
        // One more entry has the end of the last function.
        let entries = functions.as_chunks::<8>().0.get(..=number(&self.bytes, 8)?)?;
        let after = entries.partition_point(|entry| number(entry, 0) <= Some(offset as usize));
        let entry = entries.get(after.checked_sub(1)?).filter(|_| after < entries.len())?;
        Some(Function {
            record: functions.get(number(entry, 4)?..)?,
            entry: self.text + number(entry, 0)? as u64,
        })
    }

    /// A table is a list of changes of the value, each with the length of the code that has it.
    fn value_at(&self, function: Function<'_>, table: usize, address: u64) -> Option<usize> {
        let start = number(function.record, table).filter(|&start| start != 0)?;
        let mut changes = Cursor::new(self.part(Part::Values)?.get(start..)?);
        let instruction_bytes = u64::from(*self.bytes.get(6)?);
        let (mut value, mut end) = (-1_i64, function.entry);
        while end <= address {
            let change = changes.varint().filter(|&change| change != 0 || end == function.entry)?;
            value = value.wrapping_add((change >> 1).cast_signed() ^ -(change & 1).cast_signed());
            end = end.checked_add(changes.varint()?.checked_mul(instruction_bytes)?)?;
        }
        usize::try_from(value).ok()
    }

    fn name_at(&self, offset: usize) -> Option<&str> {
        str::from_utf8(text_at(self.part(Part::Names)?, offset)).ok().filter(|name| !name.is_empty())
    }

    fn symbol(&self, function: Function<'_>, name: usize, address: u64) -> Option<Symbol> {
        let file = self.value_at(function, FILES, address).and_then(|file| {
            let offset = number(
                self.part(Part::Units)?,
                (number(function.record, UNIT)?.checked_add(file)?).checked_mul(4)?,
            )?;
            Some(String::from_utf8_lossy(text_at(self.part(Part::Files)?, offset)).into_owned())
        });
        let line = self.value_at(function, LINES, address).and_then(|line| line.try_into().ok());
        Some(Symbol { name: self.name_at(name)?.into(), file, line })
    }

    /// The inlined call that an instruction is in, by its number.
    fn inline_index(&self, function: Function<'_>, address: u64) -> Option<usize> {
        (number(function.record, TABLE_COUNT)? > INLINE_INDEX_TABLE).then_some(())?;
        self.value_at(function, TABLES + 4 * INLINE_INDEX_TABLE, address)
    }

    /// Its name, and an instruction that has the place of its call.
    fn inlined_call(&self, function: Function<'_>, index: usize) -> Option<(usize, u64)> {
        (usize::from(*function.record.get(DATA_COUNT)?) > INLINE_TREE_DATA).then_some(())?;
        let tree =
            number(function.record, TABLES + 4 * (number(function.record, TABLE_COUNT)? + INLINE_TREE_DATA))?;
        let call = self.function_data.get(tree.checked_add(index.checked_mul(INLINED_CALL_BYTES)?)?..)?;
        Some((number(call, 4)?, function.entry + number(call, 8)? as u64))
    }

    fn with_inlined(&self, function: Function<'_>, mut address: u64) -> Option<Vec<Symbol>> {
        let mut symbols = Vec::new();
        while let Some(index) = self.inline_index(function, address) {
            let (name, call) = self.inlined_call(function, index).filter(|_| symbols.len() < MOST_INLINED)?;
            symbols.push(self.symbol(function, name, address)?);
            address = call;
        }
        symbols.push(self.symbol(function, number(function.record, NAME)?, address)?);
        symbols.reverse();
        Some(symbols)
    }

    /// The functions at an address, outermost first.
    pub(super) fn lookup(&self, address: u64) -> Option<Vec<Symbol>> {
        let function = self.function_at(address)?;
        self.with_inlined(function, address).or_else(|| {
            let name = self.name_at(number(function.record, NAME)?)?.into();
            Some(vec![Symbol { name, file: None, line: None }])
        })
    }

    pub fn frame_at(&self, address: u64, is_caller: bool) -> Option<GoFrame> {
        let function = self.function_at(address)?;
        let (flags, name) = (*function.record.get(FLAGS)?, self.name_at(number(function.record, NAME)?)?);
        if flags & IS_TOP_FRAME != 0 || LEAVING.contains(&name) {
            return Some(GoFrame::Outermost);
        }
        let bytes = self.value_at(function, FRAME_SIZES, address)? as u64;
        Some(if flags & WRITES_SP != 0 && !(is_caller && name == CALLBACK) {
            GoFrame::Switched { has_frame_pointer: bytes > 0, stands_alone: name == BORROWING }
        } else {
            GoFrame::Called { bytes, is_interruption: INJECTED.contains(&name) }
        })
    }
}
