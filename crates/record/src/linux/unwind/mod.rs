//! Walks the stack of a sample.

pub mod deep;
mod quirks;

use tracewell_unwind::{Code, CodeMap, End, Place, StackBytes, Unwinder, WalkState};

use super::address_space::AddressSpace;
use super::runtimes::{Frame, Runtime, Walked};
use super::stack_copy::{OpenCall, StackCopy};

const MOST_GENERATED_FRAMES: usize = 8192;

/// The return address that the kernel took from this place of the stack, if `found` is what it put there.
fn diverted(space: &AddressSpace, calls: &[OpenCall], address: u64, found: u64) -> Option<u64> {
    let call = calls.iter().find(|call| call.sp == address)?;
    call.return_address
        .filter(|_| space.place_of(found).is_none_or(|place| space.binary(place).is_anonymous()))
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

/// One walk of one copy.
pub struct Walk<'a> {
    pub unwinder: &'a mut Unwinder,
    pub space: &'a AddressSpace,
    pub copy: StackCopy<'a>,
    pub open_calls: &'a [OpenCall],
    pub time_ns: i64,
    pub walked: &'a mut Walked,
}

impl Walk<'_> {
    /// The frames of generated code are left to `compiler`, if there is one.
    pub fn run(mut self, mut compiler: Option<&mut Box<dyn Runtime>>) -> End {
        let mut walk = |own: &mut Self, from| match &mut compiler {
            Some(compiler) => own.mixed(&mut ***compiler, from),
            None => own.native(own.space, from),
        };
        let first = WalkState { registers: self.copy.user.registers, is_caller: false };
        let end = walk(&mut self, first);
        if matches!(end, End::ThreadStart) {
            return end;
        }
        quirks::resume(self.space, self.copy, self.walked).map_or(end, |caller| walk(&mut self, caller))
    }

    fn native(&mut self, code: &impl CodeMap, from: WalkState) -> End {
        let Walked { places, stack_pointers, words, .. } = self.walked;
        let read = |address| {
            let found = self.copy.word(address)?;
            // Such a word is left out of `words`, since it does not tell one caller from another.
            diverted(self.space, self.open_calls, address, found).or_else(|| {
                words.push((address, found));
                Some(found)
            })
        };
        self.unwinder.walk(code, from, self.copy, read, |place, sp| {
            places.push(place);
            stack_pointers.push(sp);
        })
    }

    fn mixed(&mut self, compiler: &mut dyn Runtime, mut from: WalkState) -> End {
        let Self { space, copy, time_ns, .. } = *self;
        let read = |address| copy.word(address);
        let mut calls = Vec::new();
        for _ in 0..MOST_GENERATED_FRAMES {
            let generated = match self.native(&NativeCode(space, compiler), from) {
                End::Unmapped(frame) => frame,
                // The words beyond the copy are learnt only for native code.
                End::OutOfBytes(_) => return End::Lost,
                end => return end,
            };
            let caller = compiler.walk_frame(Frame::new(generated, &read), space, time_ns, &mut calls);
            let caller = caller.filter(|caller| caller.sp > generated.registers.sp()).and_then(Frame::state);
            let is_unnamed = calls.is_empty();
            let walked = &mut *self.walked;
            walked.calls.extend(calls.drain(..).map(|call| (walked.places.len(), call)));
            let Some(caller) = caller else {
                walked.places.extend(space.place_of(generated.registers.pc).filter(|_| is_unnamed));
                break;
            };
            from = caller;
        }
        End::Lost
    }
}
