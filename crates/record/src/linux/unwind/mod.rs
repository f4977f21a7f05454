//! Walks the stack of a sample, and goes on into the running thread where the kernel's copy ends.

mod deep;

use tracewell_unwind::{Code, CodeMap, Cursor, End, StackBytes};
pub use tracewell_unwind::{Place, Registers, SAMPLED_REGISTERS, Unwinder};

use super::address_space::AddressSpace;
use super::perf::RecordBytes;
pub use deep::OuterStack;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The walk reached the start of the thread.
    Whole,
    /// The same, with outer frames that were read after the sample.
    Extended,
    Broken,
}

/// The kernel's copy of a stack.
#[derive(Clone, Copy)]
struct StackCopy<'a> {
    start: u64,
    bytes: RecordBytes<'a>,
}

impl StackBytes for StackCopy<'_> {
    fn start(&self) -> u64 {
        self.start
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.bytes.word(address.checked_sub(self.start)? as usize)
    }
}

impl CodeMap for AddressSpace {
    fn place_of(&self, address: u64) -> Option<Place> {
        self.place_of(address)
    }

    fn code(&self, place: Place) -> Option<&Code> {
        self.binary(place).code()
    }

    fn has_code_at(&self, place: Place, expected: &[u8]) -> bool {
        self.binary(place).has_code_at(place.file_offset, expected)
    }
}

/// Appends the frames of a sample to `places`, innermost first.
pub fn unwind(
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    registers: Registers,
    stack: RecordBytes<'_>,
    outer: &mut OuterStack,
    places: &mut Vec<Place>,
) -> Outcome {
    let copy = StackCopy { start: registers.sp(), bytes: stack };
    let leaf = Cursor { registers, is_caller: false };
    match unwinder.walk(space, leaf, copy, |address| copy.word(address), places) {
        End::ThreadStart => Outcome::Whole,
        End::OutOfBytes(last) => outer.extend(unwinder, space, leaf, last, copy, places),
        End::Lost => Outcome::Broken,
    }
}
