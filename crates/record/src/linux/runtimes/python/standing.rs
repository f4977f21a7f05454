//! Reads the frames of a thread that is blocked or stopped, so that they stay as they are. `bpf/python.h` does the same for one
//! that runs.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tracewell_base::Cursor;

use super::code::Code;
use super::layout::{Addresses, Anchoring, BODY_OF_OBJECT, LENGTH_OF_OBJECT};
use super::placing::Step;
use crate::linux::runtimes::memory::Memory;

const MOST_LINKS: usize = 4096;
const MOST_CODES: usize = 1 << 14;
const OWNED_BY_C_STACK: u8 = 3;
const TYPE_OF_OBJECT: u32 = 8;

/// The start of a structure, read in one go.
struct Fields(Vec<u8>);

impl Fields {
    fn read(memory: &Memory, address: u64, offsets: [u32; 4]) -> Option<Self> {
        memory.bytes(address, offsets.into_iter().max()? as usize + 8).map(Self)
    }

    fn word(&self, offset: u32) -> Option<u64> {
        Cursor::new(self.0.get(offset as usize..)?).u64()
    }
}

fn linked(memory: &Memory, first: Option<u64>, next: u32) -> impl Iterator<Item = u64> {
    let links = std::iter::successors(first, move |&link| memory.word(link, next.into()));
    links.take_while(|&link| link != 0).take(MOST_LINKS)
}

/// The last of the content of a string or of bytes, which begins at `offset`.
fn ending_of(memory: &Memory, object: u64, offset: u32) -> Option<Vec<u8>> {
    const MOST_BYTES: u32 = 48;
    let length = memory.u32(object, LENGTH_OF_OBJECT as u64)?;
    let count = length.min(MOST_BYTES);
    memory.bytes(object + u64::from(offset) + u64::from(length - count), count as usize)
}

pub(super) struct Reader {
    pub memory: Memory,
    addresses: Addresses,
    /// By what tells a code object from another that later has its address.
    codes: HashMap<(u64, u32, [Vec<u8>; 3]), Code>,
}

impl Reader {
    pub fn new(memory: Memory, addresses: Addresses) -> Self {
        Self { memory, addresses, codes: HashMap::default() }
    }

    /// Its innermost frame, and the `cframe` of that.
    fn innermost(&self, thread_pointer: u64) -> Option<(u64, u64)> {
        let (memory, layout) = (&self.memory, &self.addresses.layout);
        let word = |base, offset: u32| memory.word(base, offset.into());
        let innermost = |thread| {
            let current = word(thread, layout.current)?;
            let frame = layout.frame_in_cframe.map_or(Some(current), |offset| word(current, offset))?;
            (frame != 0).then_some((frame, current))
        };
        linked(memory, word(self.addresses.interpreters, 0), layout.next_interpreter)
            .flat_map(|interpreter| linked(memory, word(interpreter, layout.threads), layout.next_thread))
            .filter(|&thread| word(thread, layout.thread_id) == Some(thread_pointer))
            .find_map(innermost)
    }

    fn code_at(&mut self, object: u64) -> Option<&mut Code> {
        let (memory, layout) = (&self.memory, &self.addresses.layout);
        let fields =
            Fields::read(memory, object, [layout.name, layout.file, layout.lines, layout.first_line])?;
        (fields.word(TYPE_OF_OBJECT)? == self.addresses.code_type).then_some(())?;
        let [name, file, lines] =
            [fields.word(layout.name)?, fields.word(layout.file)?, fields.word(layout.lines)?];
        let first_line = fields.word(layout.first_line)? as u32;
        if self.codes.len() >= MOST_CODES {
            self.codes.clear();
        }
        let objects = |address, count| memory.bytes(address, count);
        let telling = [
            ending_of(memory, name, layout.characters)?,
            ending_of(memory, file, layout.characters)?,
            ending_of(memory, lines, BODY_OF_OBJECT as u32)?,
        ];
        Some(match self.codes.entry((object, first_line, telling)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Code::read(&objects, [name, file, lines], first_line, layout)?),
        })
    }

    /// `None` if anything could not be read.
    pub fn steps(&mut self, thread_pointer: u64) -> Option<Vec<Step>> {
        let layout = self.addresses.layout;
        let (mut frame, mut cframe) = self.innermost(thread_pointer).unwrap_or_default();
        let mut steps = Vec::new();
        while frame != 0 {
            (steps.len() < MOST_LINKS).then_some(())?;
            let fields = Fields::read(
                &self.memory,
                frame,
                [layout.previous, layout.code, layout.position, layout.owner],
            )?;
            let owner = fields.word(layout.owner)? as u8;
            if layout.anchoring == Anchoring::Shim && owner >= OWNED_BY_C_STACK {
                steps.push(Step::Anchor(frame));
            } else {
                let object = fields.word(layout.code)? & !7;
                let base = if layout.anchoring == Anchoring::Order { 0 } else { object };
                let position = fields.word(layout.position)?.wrapping_sub(base) as i32;
                let code = self.code_at(object)?;
                steps.extend((!code.is_shim()).then(|| Step::Call(code.call_at(position, &layout))));
            }
            if layout.anchoring == Anchoring::Flag && owner != 0 {
                steps.push(Step::Anchor(cframe));
                cframe = self.memory.word(cframe, layout.previous_cframe.into())?;
            }
            frame = fields.word(layout.previous)?;
        }
        Some(steps)
    }
}
