//! Walks the stack of a sample.

pub mod deep;
mod quirks;

use tracewell_unwind::{End, StackBytes, Unwinder, WalkState};

use super::address_space::AddressSpace;
use super::stack_copy::{OpenCall, StackCopy, Walked};

/// The return address that the kernel took from this place of the stack, if `found` is what it put there.
fn diverted(space: &AddressSpace, calls: &[OpenCall], address: u64, found: u64) -> Option<u64> {
    let call = calls.iter().find(|call| call.sp == address)?;
    call.return_address
        .filter(|_| space.place_of(found).is_none_or(|place| space.binary(place).is_anonymous()))
}

pub fn unwind(
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    copy: StackCopy<'_>,
    open_calls: &[OpenCall],
    walked: &mut Walked,
) -> End {
    let mut walk = |from, Walked { places, words }: &mut Walked| {
        let read = |address| {
            let found = copy.word(address)?;
            // Such a word is left out of `words`, since it does not tell one caller from another.
            diverted(space, open_calls, address, found).or_else(|| {
                words.push((address, found));
                Some(found)
            })
        };
        unwinder.walk(space, from, copy, read, places)
    };
    let end = walk(WalkState { registers: copy.user.registers, is_caller: false }, walked);
    if matches!(end, End::ThreadStart) {
        return end;
    }
    quirks::resume(space, copy, walked).map_or(end, |caller| walk(caller, walked))
}
