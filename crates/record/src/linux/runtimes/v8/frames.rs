//! Walks one frame of V8's code on x86-64. Each has a frame pointer, but for an interrupted one that is not built or needs none.

use super::cache::{Cache, Site};
use super::heap::is_object;
use crate::linux::runtimes::call::Call;
use crate::linux::runtimes::frame::Frame;

/// How far below the frame pointer these lie. A frame that is not JavaScript's has a number in place of its context.
const CONTEXT: u64 = 8;
const FUNCTION: u64 = 16;
const BYTECODE: u64 = 32;
/// Code with no frame pushes no more than this after its return address.
const MOST_PUSHED_WORDS: u64 = 24;

/// What kind of code an address is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    Generated,
    BuiltIn,
    Other,
}

pub(super) struct Walker<'a> {
    pub cache: &'a mut Cache,
    pub code_at: &'a dyn Fn(u64) -> Code,
}

impl Walker<'_> {
    fn owns(&self, site: &Site, frame: Frame<'_>) -> bool {
        site.shared.is_some()
            && frame.slot(FUNCTION).and_then(|function| self.cache.shared_of(function)) == site.shared
    }

    fn optimised<'s>(&mut self, site: &Site, frame: Frame<'s>) -> Option<Frame<'s>> {
        let is_code = |caller: &Frame<'_>| (self.code_at)(caller.pc) != Code::Other;
        let unbuilt = || {
            frame
                .bare(frame.sp)
                .filter(is_code)
                .or(frame.linked(frame.sp).filter(|caller| caller.fp == frame.fp))
        };
        match frame.is_caller || frame.fp.wrapping_sub(frame.sp) < FUNCTION || self.owns(site, frame) {
            true => frame.linked(frame.fp),
            false => unbuilt().or(frame.linked(frame.fp)),
        }
    }

    /// The optimised code whose frame an interrupted routine of V8's is running in.
    fn optimised_caller<'s>(&mut self, frame: Frame<'s>) -> Option<Frame<'s>> {
        let slots = (frame.sp..frame.fp.min(frame.sp.saturating_add(8 * MOST_PUSHED_WORDS))).step_by(8);
        let mut callers = slots.filter_map(|slot| frame.bare(slot));
        callers.find(|caller| {
            (self.code_at)(caller.pc) == Code::Generated
                && self.cache.site_at(caller.pc - 1).is_some_and(|site| self.owns(&site, frame))
        })
    }

    pub fn walk<'s>(&mut self, frame: Frame<'s>, calls: &mut Vec<Call>) -> Option<Frame<'s>> {
        if (self.code_at)(frame.pc) == Code::Generated {
            let site = self.cache.site_at(frame.pc - u64::from(frame.is_caller))?;
            if site.shared.is_some() {
                calls.extend_from_slice(&site.calls);
                return self.optimised(&site, frame);
            }
        }
        let caller = frame.linked(frame.fp);
        if frame.fp.checked_sub(frame.sp)? < FUNCTION || !is_object(frame.slot(CONTEXT)?) {
            return caller;
        }
        if let Some(optimised) = (!frame.is_caller).then(|| self.optimised_caller(frame)).flatten() {
            return Some(optimised);
        }
        let function = frame.slot(FUNCTION)?;
        let call = frame.slot(BYTECODE).and_then(|bytecode| self.cache.interpreted(function, bytecode));
        let is_being_built = !frame.is_caller && frame.fp - frame.sp < BYTECODE;
        (call.is_some() || is_being_built || self.cache.is_built_in(function)).then_some(())?;
        calls.extend(call);
        caller
    }
}
