//! Walks a copy of a user stack by the binaries' call frame information, so that no frame pointers are
//! needed. Where code has no such information, as JIT code has not, it follows frame pointers. Go has a table of its own.
//!
//! Each binary is unwound in its own link-time addresses, not a process's. What is learnt about a return
//! address in one compiler process then serves every later one, wherever the binary is loaded.
//!
//! Internal to Tracewell: nothing here is a stable interface.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;

use std::ops::ControlFlow::{self, Break, Continue};

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module, Unwinder as _,
    UnwinderNative,
};
use tracewell_symbols::elf::{Elf, GoFrame, Section, UnwindTables};

pub use arch::{Registers, SAMPLED_REGISTERS};

const MOST_FRAMES: usize = 32_768;
/// framehop's cache holds 509 rules and a compiler's hot code needs many more, so we spread over several.
const RULE_CACHES: u64 = 64;

/// The call frame information of one binary.
#[derive(Default)]
struct UnwindRules {
    unwinder: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    has_tables: bool,
}

impl UnwindRules {
    fn new(tables: UnwindTables) -> Self {
        let range = |section: &Option<Section>| {
            section
                .as_ref()
                .map(|section| section.address..section.address.saturating_add(section.bytes.len() as u64))
        };
        let has_tables = tables.eh_frame.is_some() || tables.debug_frame.is_some();
        let sections = ExplicitModuleSectionInfo {
            eh_frame_svma: range(&tables.eh_frame),
            eh_frame_hdr_svma: range(&tables.eh_frame_hdr),
            eh_frame: tables.eh_frame.map(|section| section.bytes),
            eh_frame_hdr: tables.eh_frame_hdr.map(|section| section.bytes),
            debug_frame: tables.debug_frame.map(|section| section.bytes),
            ..Default::default()
        };
        let mut unwinder = UnwinderNative::new();
        unwinder.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
        Self { unwinder, has_tables }
    }
}

/// A frame of a walk: a mapping of the address space by its index, and an offset in that mapping's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub mapping: usize,
    pub file_offset: u64,
}

/// What was read from a binary.
pub struct Code {
    pub elf: Elf,
    rules: UnwindRules,
    /// Where a binary has both kinds of table: the addresses that `.debug_frame` covers, in order, and its rules.
    debug_ranges: Vec<std::ops::Range<u64>>,
    debug_rules: UnwindRules,
}

impl Code {
    pub fn new(mut elf: Elf) -> Self {
        let mut tables = std::mem::take(&mut elf.unwind_tables);
        let debug_frame = tables.debug_frame.take_if(|_| tables.eh_frame.is_some());
        let debug_ranges = debug_frame.as_ref().map(Section::ranges_of_debug_frame).unwrap_or_default();
        let debug_rules = UnwindRules::new(UnwindTables { debug_frame, ..UnwindTables::default() });
        Self { rules: UnwindRules::new(tables), debug_ranges, debug_rules, elf }
    }

    fn rules_at(&self, address: u64) -> &UnwindRules {
        let range = self.debug_ranges.get(self.debug_ranges.partition_point(|range| range.end <= address));
        if range.is_some_and(|range| range.start <= address) { &self.debug_rules } else { &self.rules }
    }

    /// Elsewhere than on x86-64, the return address can be in a register.
    fn go_frame_at(&self, address: u64, is_caller: bool) -> Option<GoFrame> {
        self.elf.go.as_ref().filter(|_| cfg!(target_arch = "x86_64"))?.frame_at(address, is_caller)
    }

    /// Whether an address lies in the few instructions with which a program starts. Those of the dynamic
    /// loader and of musl have no call frame information to say that nothing called them.
    pub fn is_entry(&self, address: u64) -> bool {
        const ENTRY_BYTES: u64 = 128;
        self.elf.entry_address != 0 && address.wrapping_sub(self.elf.entry_address) < ENTRY_BYTES
    }
}

/// The code of one process.
pub trait CodeMap {
    fn place_of(&self, address: u64) -> Option<Place>;
    fn code(&self, place: Place) -> Option<&Code>;
    /// Whether the binary holds these bytes at that place.
    fn has_code_at(&self, place: Place, expected: &[u8]) -> bool;
}

/// The kernel's copy of a stack.
pub trait StackBytes: Copy {
    /// The address of its first byte.
    fn start(&self) -> u64;
    fn word(&self, address: u64) -> Option<u64>;
}

impl Registers {
    pub fn sp(&self) -> u64 {
        self.rest.sp()
    }
}

/// A frame that is about to be walked.
#[derive(Clone, Copy)]
pub struct WalkState {
    pub registers: Registers,
    /// The address is where a call will return, and not an interrupted instruction.
    pub is_caller: bool,
}

pub enum End {
    ThreadStart,
    /// This frame's caller lies in memory that we do not have. The frame is the last of those given.
    OutOfBytes(WalkState),
    /// This frame is in no known code, and is not among those given.
    Unmapped(WalkState),
    Lost,
}

fn go_caller(
    frame: GoFrame,
    from: WalkState,
    mut read: impl FnMut(u64) -> Option<u64>,
) -> ControlFlow<End, WalkState> {
    let (sp, fp) = (from.registers.sp(), from.registers.frame_pointer());
    // A frame has its caller's frame pointer just below its return address.
    let mut caller_at = |slot: u64, has_frame_pointer: bool| {
        let callers_fp = if has_frame_pointer { read(slot.checked_sub(8)?)? } else { fp };
        Registers::from_sample([callers_fp, slot.checked_add(8)?, read(slot)?].into_iter())
    };
    match frame {
        GoFrame::Outermost => Break(End::ThreadStart),
        GoFrame::Switched { has_frame_pointer, stands_alone } => {
            // An interrupted one may have saved the frame pointer, and not yet set its own.
            let just_saved =
                (has_frame_pointer && !from.is_caller).then(|| caller_at(sp.saturating_add(8), true));
            let caller = just_saved
                .flatten()
                .filter(|caller| caller.frame_pointer() == fp)
                .or_else(|| if has_frame_pointer { caller_at(fp.checked_add(8)?, true) } else { None });
            match caller {
                Some(registers) => Continue(WalkState { registers, is_caller: true }),
                None if stands_alone => Break(End::ThreadStart),
                None => Break(End::Lost),
            }
        }
        GoFrame::Called { bytes, is_interruption } => match caller_at(sp.saturating_add(bytes), bytes > 0) {
            Some(registers) => Continue(WalkState { registers, is_caller: !is_interruption }),
            None => Break(End::OutOfBytes(from)),
        },
    }
}

pub struct Unwinder {
    caches: Vec<CacheNative<MayAllocateDuringUnwind>>,
    frame_pointers_only: UnwindRules,
}

impl Default for Unwinder {
    fn default() -> Self {
        let caches = (0..RULE_CACHES).map(|_| CacheNative::new()).collect();
        Self { caches, frame_pointers_only: UnwindRules::default() }
    }
}

impl Unwinder {
    /// Gives `visit` each frame and its stack pointer, innermost first. `read` gives the words of `copy`, and may know more.
    pub fn walk(
        &mut self,
        space: &impl CodeMap,
        mut cursor: WalkState,
        copy: impl StackBytes,
        mut read: impl FnMut(u64) -> Option<u64>,
        mut visit: impl FnMut(Place, u64),
    ) -> End {
        for _ in 0..MOST_FRAMES {
            // A call can be a function's last instruction, so the address before the return is the one inside it.
            let back = u64::from(cursor.is_caller);
            let Some(place) = space.place_of(cursor.registers.pc.wrapping_sub(back)) else {
                return End::Unmapped(cursor);
            };
            visit(place, cursor.registers.sp());
            if cursor.is_caller
                && let Some(registers) =
                    Registers::from_signal_frame(cursor.registers.rest.sp(), |at| copy.word(at))
                && space.has_code_at(
                    Place { file_offset: place.file_offset.wrapping_add(1), ..place },
                    arch::SIGNAL_RETURN_CODE,
                )
            {
                cursor = WalkState { registers, is_caller: false };
                continue;
            }

            let code =
                space.code(place).and_then(|code| Some((code, code.elf.address_of(place.file_offset)?)));
            if let Some(frame) = code.and_then(|(code, address)| code.go_frame_at(address, cursor.is_caller))
            {
                match go_caller(frame, cursor, &mut read) {
                    Continue(caller) => cursor = caller,
                    Break(end) => return end,
                }
                continue;
            }
            let (rules, address) =
                code.map_or((&self.frame_pointers_only, 1), |(code, at)| (code.rules_at(at), at));
            let frame = match FrameAddress::from_return_address(address.wrapping_add(1)) {
                Some(caller) if cursor.is_caller => caller,
                _ => FrameAddress::from_instruction_pointer(address),
            };
            let cache = &mut self.caches[(address % RULE_CACHES) as usize];
            let mut next = cursor.registers;
            let mut lacked_bytes = false;
            let step = rules.unwinder.unwind_frame(frame, &mut next.rest, cache, &mut |address| {
                let word = read(address);
                // After a failed read in a very large frame, framehop would cache a frame-pointer rule for
                // the address and never consult the tables again. It gets a stand-in, and we ignore its answer.
                lacked_bytes |= word.is_none() && address >= copy.start();
                word.or(lacked_bytes.then_some(1)).ok_or(())
            });
            match step {
                Ok(Some(pc)) if !lacked_bytes => {
                    cursor = WalkState { registers: Registers { pc, ..next }, is_caller: true };
                }
                _ if code.is_some_and(|(code, address)| code.is_entry(address)) => return End::ThreadStart,
                _ if lacked_bytes => return End::OutOfBytes(cursor),
                Ok(None) if !rules.has_tables => {
                    // A zero frame pointer ends a chain of them, but in the first frame there was no chain.
                    return if cursor.is_caller { End::ThreadStart } else { End::Lost };
                }
                Ok(None) => {
                    // framehop answers alike where the tables mark the outermost frame, and where it fell
                    // back on a frame pointer that happens to be zero. Only the first survives another value.
                    next.set_frame_pointer(u64::MAX);
                    let again = rules
                        .unwinder
                        .unwind_frame(frame, &mut next.rest, cache, &mut |at| read(at).ok_or(()));
                    return if again == Ok(None) { End::ThreadStart } else { End::Lost };
                }
                _ => return End::Lost,
            }
        }
        End::Lost
    }
}
