//! Walks one frame of HotSpot's code on x86-64. Compiled methods have no frame pointer, and use that register for anything.

use super::blobs::{Blob, Kind};
use super::cache::Cache;
use super::edges::{self, Built};
use crate::linux::runtimes::call::Call;
use crate::linux::runtimes::frame::Frame;

/// How far below an interpreted frame's pointer these lie.
const CALLERS_SP: u64 = 8;
const METHOD: u64 = 24;
const BYTECODE_POINTER: u64 = 64;
/// An interrupted frame with more below its pointer than this is taken to be another's.
const LARGEST_INTERPRETED_BYTES: u64 = 4096;
const LARGEST_STUB_BYTES: u64 = 512;

struct Walker<'a, 's> {
    cache: &'a mut Cache,
    frame: Frame<'s>,
}

impl<'s> Walker<'_, 's> {
    fn returns_to_compiled_code(&mut self, address: u64) -> bool {
        let blob = self.cache.blob_at(address).filter(|blob| blob.kind == Kind::Compiled);
        blob.is_some_and(|blob| {
            blob.split_at(address).is_some_and(|(before, _)| edges::ends_with_call(before))
        })
    }

    fn is_interpreters(&mut self, address: u64) -> bool {
        self.cache.blob_at(address).is_some_and(|blob| blob.kind == Kind::Interpreter)
    }

    fn is_return_address(&mut self, address: u64) -> bool {
        address == self.cache.layout.call_stub_return
            || self.is_interpreters(address)
            || self.returns_to_compiled_code(address)
    }

    /// On the way into a method, the frame pointer is still that of the last caller that had one.
    fn has_own_frame_pointer(&mut self) -> bool {
        let Frame { sp, fp, .. } = self.frame;
        let stack = self.frame.stack;
        fp.wrapping_sub(sp) <= LARGEST_INTERPRETED_BYTES
            && !(sp..fp).step_by(8).filter_map(stack).any(|word| self.returns_to_compiled_code(word))
    }

    fn interpreted(&mut self, calls: &mut Vec<Call>) -> Option<Frame<'s>> {
        let Frame { sp, fp, .. } = self.frame;
        (self.frame.is_caller || self.has_own_frame_pointer()).then_some(())?;
        let caller = self.frame.linked(fp)?;
        if fp.checked_sub(sp)? < BYTECODE_POINTER {
            // Its frame is not yet built. Only an interpreted caller needs nothing from it.
            return self.is_interpreters(caller.pc).then_some(caller);
        }
        let method = self.cache.method_at(self.frame.slot(METHOD)?)?;
        // The innermost frame has this in a register.
        let pointer = self
            .frame
            .slot(BYTECODE_POINTER)
            .filter(|pointer| self.frame.is_caller && method.bytecode.contains(pointer));
        calls.push(method.call_at(pointer.map(|pointer| (pointer - method.bytecode.start).cast_signed())));
        Some(Frame { sp: self.frame.slot(CALLERS_SP)?, ..caller })
    }

    fn built(&self, blob: &Blob, frame_bytes: u64) -> Option<Built> {
        let (fields, pc) = (&self.cache.layout.blob, self.frame.pc);
        let (before, after) = blob.split_at(pc)?;
        if self.frame.is_caller {
            return Some(Built::Whole);
        }
        if pc >= blob.word(fields.code)?.checked_add(blob.number(fields.frame_complete)?)? {
            return Some(edges::on_exit(before, after, frame_bytes));
        }
        let done = pc.saturating_sub(blob.word(fields.verified_entry)?) as usize;
        Some(edges::on_entry(before.get(before.len().checked_sub(done)?..)?, frame_bytes))
    }

    fn compiled(&mut self, blob: &Blob, calls: &mut Vec<Call>) -> Option<Frame<'s>> {
        let Frame { mut pc, sp, fp, .. } = self.frame;
        let layout = &self.cache.layout;
        // A frame that is to be deoptimised returns to a handler, and keeps its true place within itself.
        if self.frame.is_caller && Some(pc) == blob.word(layout.blob.deopt_handler) {
            pc = (self.frame.stack)(sp.checked_add(blob.number(layout.blob.original_pc)?)?)?;
        }
        let frame_bytes = blob.frame_bytes(layout);
        let built = self.built(blob, frame_bytes)?;
        let instruction_end =
            (built == Built::Whole).then(|| pc.saturating_add(u64::from(!self.frame.is_caller)));
        calls.extend_from_slice(self.cache.calls_at(blob, instruction_end)?);
        let caller = match built {
            Built::Nothing => self.frame.bare(sp),
            Built::Link => self.frame.linked(sp),
            Built::Room => self.frame.sized(frame_bytes).map(|caller| Frame { fp, ..caller }),
            Built::Whole if frame_bytes == 0 => self.frame.bare(sp),
            Built::Whole => self.frame.sized(frame_bytes),
        };
        caller.filter(|caller| self.frame.is_caller || self.is_return_address(caller.pc))
    }

    /// Stubs are no part of the program, so they add no call.
    fn stub(&mut self, blob: &Blob) -> Option<Frame<'s>> {
        let Frame { sp, fp, .. } = self.frame;
        let sized = self.frame.sized(blob.frame_bytes(&self.cache.layout));
        if self.frame.is_caller {
            return sized.or_else(|| self.frame.linked(fp));
        }
        let near = self.frame.linked(fp).filter(|_| fp.wrapping_sub(sp) <= LARGEST_STUB_BYTES);
        let callers = [self.frame.bare(sp), self.frame.linked(sp), sized, near];
        callers.into_iter().flatten().find(|caller| self.is_return_address(caller.pc))
    }
}

pub(super) fn walk<'s>(cache: &mut Cache, frame: Frame<'s>, calls: &mut Vec<Call>) -> Option<Frame<'s>> {
    let blob = cache.blob_at(frame.pc)?;
    let mut walker = Walker { cache, frame };
    match blob.kind {
        Kind::Interpreter => walker.interpreted(calls),
        Kind::Compiled => walker.compiled(&blob, calls),
        Kind::Stub => walker.stub(&blob),
    }
}
