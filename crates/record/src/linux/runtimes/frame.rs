//! A frame of generated code on x86-64, and the ways to its caller.

use tracewell_unwind::{Registers, WalkState};

/// The words of a stack, by address.
pub type Words<'a> = &'a dyn Fn(u64) -> Option<u64>;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// `pc` is where a call will return, and not an interrupted instruction.
    pub is_caller: bool,
    pub stack: Words<'a>,
}

impl<'a> Frame<'a> {
    pub fn new(state: WalkState, stack: Words<'a>) -> Self {
        let registers = state.registers;
        Self {
            pc: registers.pc,
            sp: registers.sp(),
            fp: registers.frame_pointer(),
            is_caller: state.is_caller,
            stack,
        }
    }

    pub fn state(self) -> Option<WalkState> {
        let registers = Registers::from_sample([self.fp, self.sp, self.pc].into_iter())?;
        Some(WalkState { registers, is_caller: self.is_caller })
    }

    /// The word that lies this far below the frame pointer.
    pub fn slot(self, distance: u64) -> Option<u64> {
        (self.stack)(self.fp.checked_sub(distance)?)
    }

    /// The caller whose return address is at `slot`, and whose frame pointer is unchanged.
    pub fn bare(self, slot: u64) -> Option<Self> {
        Some(Self { pc: (self.stack)(slot)?, sp: slot + 8, is_caller: true, ..self })
    }

    /// The caller whose frame pointer is saved at `link`, below the return address.
    pub fn linked(self, link: u64) -> Option<Self> {
        Some(Self { fp: (self.stack)(link)?, ..self.bare(link + 8)? })
    }

    /// The caller of a frame of this size, with its return address.
    pub fn sized(self, bytes: u64) -> Option<Self> {
        self.linked(self.sp.checked_add(bytes.checked_sub(16)?)?)
    }
}
