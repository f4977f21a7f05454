//! Reads the frames of a thread that is blocked, so that they stay as they are. `bpf/python.h` does the same for one that runs.

use super::code::Code;
use super::layout::{Addresses, Anchoring};
use super::placing::Step;
use crate::linux::runtimes::memory::Memory;

const MOST_LINKS: usize = 4096;
const OWNED_BY_C_STACK: u8 = 3;
const TYPE_OF_OBJECT: u64 = 8;

fn linked(memory: &Memory, first: Option<u64>, next: u32) -> impl Iterator<Item = u64> {
    let links = std::iter::successors(first, move |&link| memory.word(link, next.into()));
    links.take_while(|&link| link != 0).take(MOST_LINKS)
}

/// `None` if anything could not be read.
pub(super) fn steps(memory: &Memory, addresses: &Addresses, thread_pointer: u64) -> Option<Vec<Step>> {
    let layout = &addresses.layout;
    let word = |base, offset: u32| memory.word(base, offset.into());
    let innermost = |thread| {
        let current = word(thread, layout.current)?;
        let frame = layout.frame_in_cframe.map_or(Some(current), |offset| word(current, offset))?;
        (frame != 0).then_some((frame, current))
    };
    let running = linked(memory, Some(word(addresses.interpreters, 0)?), layout.next_interpreter)
        .flat_map(|interpreter| linked(memory, word(interpreter, layout.threads), layout.next_thread))
        .filter(|&thread| word(thread, layout.thread_id) == Some(thread_pointer))
        .find_map(innermost);
    let Some((first, mut cframe)) = running else { return Some(Vec::new()) };

    let mut steps = Vec::new();
    for frame in linked(memory, Some(first), layout.previous) {
        let owner = memory.u8(frame, layout.owner.into())?;
        if layout.anchoring == Anchoring::Shim && owner >= OWNED_BY_C_STACK {
            steps.push(Step::Anchor(frame));
            continue;
        }
        let object = word(frame, layout.code)? & !7;
        (memory.word(object, TYPE_OF_OBJECT)? == addresses.code_type).then_some(())?;
        let parts = [word(object, layout.name)?, word(object, layout.file)?, word(object, layout.lines)?];
        let first_line = memory.u32(object, layout.first_line.into())?;
        let mut code = Code::read(&|address, count| memory.bytes(address, count), parts, first_line, layout)?;
        let base = if layout.anchoring == Anchoring::Order { 0 } else { object };
        let position = word(frame, layout.position)?.wrapping_sub(base) as i32;
        steps.extend((!code.is_shim()).then(|| Step::Call(code.call_at(position, layout))));
        if layout.anchoring == Anchoring::Flag && owner != 0 {
            steps.push(Step::Anchor(cframe));
            cframe = word(cframe, layout.previous_cframe)?;
        }
    }
    Some(steps)
}
