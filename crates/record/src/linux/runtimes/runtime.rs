//! What the recorder asks of a runtime.

use tracewell_unwind::Place;

use super::call::Call;
use super::frame::Frame;
use crate::linux::address_space::AddressSpace;
use crate::linux::binaries::Language;
use crate::linux::bpf::Event;
use crate::linux::stack_copy::UserStack;

/// What a walk found, innermost first.
#[derive(Default)]
pub struct Walked {
    pub places: Vec<Place>,
    /// Where the frame of each place begins.
    pub stack_pointers: Vec<u64>,
    /// A runtime's frames, each after how many places lie within it.
    pub calls: Vec<(usize, Call)>,
    /// The words of the copy that it read, each after its address.
    pub words: Vec<(u64, u64)>,
}

impl Walked {
    pub fn clear(&mut self) {
        self.keep_innermost(0);
        self.words.clear();
    }

    pub fn keep_innermost(&mut self, places: usize) {
        self.places.truncate(places);
        self.stack_pointers.truncate(places);
        self.calls.retain(|&(within, _)| within < places);
    }
}

/// One process's. It either generates code, and walks the frames of that, or keeps its frames apart from the stack.
pub trait Runtime {
    /// If so, its tables are read some time after a sample, and are gone once it ends.
    fn generates_code(&self) -> bool {
        false
    }

    /// If so, return addresses do not tell one of its stacks from another.
    fn has_frames_of_its_own(&self) -> bool {
        self.generates_code()
    }

    /// Whether frames at a place are for it to walk.
    fn walks(&self, space: &AddressSpace, place: Place) -> bool {
        space.binary(place).is_anonymous()
    }

    /// Adds the calls in one such frame, and gives its caller. `None` if anything about it is in doubt.
    fn walk_frame<'s>(
        &mut self,
        _frame: Frame<'s>,
        _space: &AddressSpace,
        _time_ns: i64,
        _calls: &mut Vec<Call>,
    ) -> Option<Frame<'s>> {
        None
    }

    /// Whether its frames can be had only by stopping the thread.
    fn needs_standstill(&self) -> bool {
        false
    }

    /// Puts its frames among those of a finished walk, and tells whether none is missing.
    fn interleave(
        &mut self,
        _user: &UserStack<'_>,
        _space: &AddressSpace,
        _walked: &mut Walked,
        _is_whole: bool,
    ) -> bool {
        true
    }

    /// Takes an event in which a BPF program describes its code.
    fn learn(&mut self, _event: &Event<'_>) {}

    /// Why its frames cannot be read, once.
    fn take_problem(&mut self) -> Option<String> {
        None
    }
}

#[derive(Default)]
pub(super) struct Unreadable(Option<String>);

impl Unreadable {
    pub fn new(language: Language, cause: &str) -> Self {
        Self(Some(format!("{language:?}'s, since {cause}")))
    }
}

impl Runtime for Unreadable {
    fn take_problem(&mut self) -> Option<String> {
        self.0.take()
    }
}
