//! Walks the stack of a sample.

pub mod deep;
mod quirks;

use tracewell_unwind::{Code, CodeMap, End, Place, StackBytes, Unwinder, WalkState};

use super::address_space::AddressSpace;
use super::runtimes::{Frame, Runtime, Walked};
use super::stack_copy::{OpenCall, StackCopy};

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
    let mut walk = |from, Walked { places, stack_pointers, words, .. }: &mut Walked| {
        let read = |address| {
            let found = copy.word(address)?;
            // Such a word is left out of `words`, since it does not tell one caller from another.
            diverted(space, open_calls, address, found).or_else(|| {
                words.push((address, found));
                Some(found)
            })
        };
        unwinder.walk(space, from, copy, read, |place, sp| {
            places.push(place);
            stack_pointers.push(sp);
        })
    };
    let end = walk(WalkState { registers: copy.user.registers, is_caller: false }, walked);
    if matches!(end, End::ThreadStart) {
        return end;
    }
    quirks::resume(space, copy, walked).map_or(end, |caller| walk(caller, walked))
}

/// An address space without the code that its runtime walks, at which the unwinder then stops.
struct NativeCode<'a>(&'a AddressSpace, &'a dyn Runtime);

impl CodeMap for NativeCode<'_> {
    fn place_of(&self, address: u64) -> Option<Place> {
        self.0.place_of(address).filter(|&place| !self.1.walks(self.0, place))
    }

    fn code(&self, place: Place) -> Option<&Code> {
        self.0.code(place)
    }

    fn has_code_at(&self, place: Place, expected: &[u8]) -> bool {
        self.0.has_code_at(place, expected)
    }
}

/// Leaves the frames of generated code to their runtime, and tells whether the walk reached the start of the thread.
pub fn unwind_through(
    runtime: &mut dyn Runtime,
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    copy: StackCopy<'_>,
    time_ns: i64,
    walked: &mut Walked,
) -> bool {
    const MOST_FRAMES: usize = 8192;
    let read = |address| copy.word(address);
    let mut from = WalkState { registers: copy.user.registers, is_caller: false };
    let mut calls = Vec::new();
    for _ in 0..MOST_FRAMES {
        let generated = match unwinder
            .walk(&NativeCode(space, runtime), from, copy, read, |place, _| walked.places.push(place))
        {
            End::Unmapped(frame) => frame,
            end => return matches!(end, End::ThreadStart),
        };
        let caller = runtime.walk_frame(Frame::new(generated, &read), space, time_ns, &mut calls);
        let caller = caller.filter(|caller| caller.sp > generated.registers.sp()).and_then(Frame::state);
        let is_unnamed = caller.is_none() && calls.is_empty();
        walked.calls.extend(calls.drain(..).map(|call| (walked.places.len(), call)));
        let Some(caller) = caller else {
            walked.places.extend(space.place_of(generated.registers.pc).filter(|_| is_unnamed));
            break;
        };
        from = caller;
    }
    false
}
