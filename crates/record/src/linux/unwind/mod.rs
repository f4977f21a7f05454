//! Walks the stack of a sample.

pub mod deep;
mod quirks;

use tracewell_unwind::{End, StackBytes, Unwinder, WalkState};

use super::address_space::AddressSpace;
use super::stack_copy::{StackCopy, Walked};

pub fn unwind(
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    copy: StackCopy<'_>,
    walked: &mut Walked,
) -> End {
    let mut walk = |from, Walked { places, words }: &mut Walked| {
        let read = |address| copy.word(address).inspect(|&value| words.push((address, value)));
        unwinder.walk(space, from, copy, read, places)
    };
    let end = walk(WalkState { registers: copy.user.registers, is_caller: false }, walked);
    if matches!(end, End::ThreadStart) {
        return end;
    }
    quirks::resume(space, copy, walked).map_or(end, |caller| walk(caller, walked))
}
