//! Walks the stack of a sample, and goes on into the running thread where the kernel's copy ends.

mod deep;
mod quirks;

use tracewell_unwind::{Code, CodeMap, Cursor, End, StackBytes};
pub use tracewell_unwind::{Place, Registers, SAMPLED_REGISTERS, Unwinder};

use super::address_space::AddressSpace;
use super::perf::RecordBytes;
pub use deep::OuterStack;
pub use quirks::SPARE_REGISTERS;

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

/// A thread's user half at one moment.
#[derive(Clone, Copy)]
pub struct UserStack<'a> {
    pub registers: Registers,
    pub frame_pointer: u64,
    /// DI and BX, the [`SPARE_REGISTERS`]. Only timer samples have the second.
    pub spare: u64,
    pub base: u64,
    pub is_32_bit: bool,
    /// From the stack pointer up, as far as the kernel could and would copy it.
    pub bytes: RecordBytes<'a>,
}

impl<'a> UserStack<'a> {
    pub fn new([pc, sp, fp, spare]: [u64; 4], bytes: &'a [u8]) -> Option<Self> {
        let sampled: &[u64] = if cfg!(target_arch = "x86_64") { &[fp, sp, pc] } else { &[fp, spare, sp, pc] };
        let (registers, bytes) =
            (Registers::from_sample(sampled.iter().copied())?, RecordBytes::new(bytes, &[]));
        Some(Self { registers, spare, base: 0, frame_pointer: fp, is_32_bit: sp <= u32::MAX.into(), bytes })
    }
}

/// What a walk found.
#[derive(Default)]
pub struct Walked {
    /// Innermost first.
    pub places: Vec<Place>,
    /// The words of the copy that it read, each after its address.
    pub words: Vec<(u64, u64)>,
}

pub fn unwind(
    unwinder: &mut Unwinder,
    space: &AddressSpace,
    user: &UserStack<'_>,
    outer: &mut OuterStack,
    walked: &mut Walked,
) -> Outcome {
    let copy = StackCopy { start: user.registers.sp(), bytes: user.bytes };
    let mut leaf = Cursor { registers: user.registers, is_caller: false };
    let mut walk = |from, Walked { places, words }: &mut Walked| {
        let read = |address| copy.word(address).inspect(|&value| words.push((address, value)));
        unwinder.walk(space, from, copy, read, places)
    };
    let mut end = walk(leaf, walked);
    if !matches!(end, End::ThreadStart)
        && let Some(caller) = quirks::resume(space, user, copy, walked)
    {
        (leaf, end) = (caller, walk(caller, walked));
    }
    match end {
        End::ThreadStart => Outcome::Whole,
        End::OutOfBytes(last) => outer.extend(unwinder, space, leaf, last, copy, &mut walked.places),
        End::Lost => Outcome::Broken,
    }
}
