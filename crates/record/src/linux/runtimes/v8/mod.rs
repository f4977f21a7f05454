//! JavaScript in Node. Its frames are all in the copy of the stack, and what they mean is read from the running process.

mod cache;
mod frames;
mod functions;
mod heap;
mod layout;
mod optimised;

use std::ops::Range;

use tracewell_unwind::Place;

use cache::Cache;
use frames::{Code, Walker};
use heap::Heap;
use layout::Layout;

use super::call::Call;
use super::frame::Frame;
use super::memory::Memory;
use super::runtime::Runtime;
use crate::linux::address_space::{AddressSpace, Mapping};

/// V8's interpreter and its other routines in assembly. They lie in the binary, and have frames as generated code does.
const BUILT_IN_PREFIX: &str = "Builtins_";

struct V8 {
    cache: Cache,
    binary: u64,
    /// In the linker's addresses.
    built_ins: Range<u64>,
}

/// `None` for a program that only calls the library which holds V8.
pub(super) fn open(pid: u32, mapping: &Mapping) -> Result<Option<Box<dyn Runtime>>, String> {
    let binary = &mapping.binary;
    if mapping.address_of("v8dbg_SmiTagMask").is_none() {
        return Ok(None);
    }
    let layout = Layout::of(binary)?;
    let memory = Memory::open(pid).map_err(|cause| format!("its memory cannot be read: {cause}"))?;
    let built_ins =
        binary.code().and_then(|code| code.elf.extent_of(BUILT_IN_PREFIX)).ok_or("its binary is stripped")?;
    Ok(Some(Box::new(V8 { cache: Cache::new(Heap { memory, layout }), binary: binary.number, built_ins })))
}

fn code_at(space: &AddressSpace, place: Place, own_binary: u64, built_ins: &Range<u64>) -> Code {
    let binary = space.binary(place);
    let address = || binary.code()?.elf.address_of(place.file_offset);
    if binary.is_anonymous() {
        Code::Generated
    } else if binary.number == own_binary && address().is_some_and(|address| built_ins.contains(&address)) {
        Code::BuiltIn
    } else {
        Code::Other
    }
}

impl Runtime for V8 {
    fn generates_code(&self) -> bool {
        true
    }

    fn walks(&self, space: &AddressSpace, place: Place) -> bool {
        code_at(space, place, self.binary, &self.built_ins) != Code::Other
    }

    fn walk_frame<'s>(
        &mut self,
        frame: Frame<'s>,
        space: &AddressSpace,
        time_ns: i64,
        calls: &mut Vec<Call>,
    ) -> Option<Frame<'s>> {
        let code_at = |address| {
            space
                .place_of(address)
                .map_or(Code::Other, |place| code_at(space, place, self.binary, &self.built_ins))
        };
        (code_at(frame.pc) != Code::Other).then_some(())?;
        self.cache.now_ns = time_ns;
        Walker { cache: &mut self.cache, code_at: &code_at }.walk(frame, calls)
    }
}
