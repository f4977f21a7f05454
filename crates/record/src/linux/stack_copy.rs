//! A thread's registers and stack, as they were copied at one moment.

use tracewell_model::StackId;
use tracewell_unwind::{Registers, StackBytes};

use super::ring_bytes::RecordBytes;

/// BX and DI, by their numbers in the kernel's `asm/perf_regs.h`.
pub const SPARE_REGISTERS: u64 = if cfg!(target_arch = "x86_64") { 1 << 1 | 1 << 5 } else { 0 };
/// `UNREADABLE_WORD` in `bpf/stacks.h`.
const UNREADABLE_WORD: u64 = u64::MAX;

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
    pub outer: OuterWords<'a>,
    pub script: ScriptFrames<'a>,
}

/// The frames that a runtime keeps apart from the stack.
#[derive(Clone, Copy)]
pub enum ScriptFrames<'a> {
    NotRead,
    /// At the same moment as the copy, as `bpf/python.h` writes them.
    Read {
        records: RecordBytes<'a>,
        is_whole: bool,
    },
    /// They were being changed.
    Torn,
    /// The thread is blocked or stopped, so they can still be read.
    Standing {
        thread_pointer: u64,
    },
    /// A copy of the stack that the thread has left for its own, as `bpf/goroutines.h` says.
    Goroutine {
        start: u64,
        bytes: RecordBytes<'a>,
    },
}

/// What /proc does not tell of a blocked thread.
#[derive(Clone, Copy)]
pub struct HiddenRegisters {
    pub frame_pointer: u64,
    pub spare: u64,
}

/// Words from beyond the copy, read at the same moment.
#[derive(Clone, Copy, Default)]
pub struct OuterWords<'a> {
    /// Of the list that has their addresses.
    pub version: u32,
    pub values: RecordBytes<'a>,
}

impl<'a> UserStack<'a> {
    pub fn new([pc, sp, fp, spare]: [u64; 4], bytes: &'a [u8]) -> Option<Self> {
        let sampled: &[u64] = if cfg!(target_arch = "x86_64") { &[fp, sp, pc] } else { &[fp, spare, sp, pc] };
        Some(Self {
            registers: Registers::from_sample(sampled.iter().copied())?,
            spare,
            base: 0,
            frame_pointer: fp,
            is_32_bit: sp <= u32::MAX.into(),
            bytes: RecordBytes::new(bytes, &[]),
            outer: OuterWords::default(),
            script: ScriptFrames::NotRead,
        })
    }
}

/// A probed call that has yet to return. The kernel has put an address of its own in place of its return address.
pub struct OpenCall {
    /// The number of the point at which it was entered.
    pub point: usize,
    pub time_ns: i64,
    pub sp: u64,
    /// What `sp` pointed to, if that was its return address.
    pub return_address: Option<u64>,
    pub detail: Option<String>,
    pub stack: Option<StackId>,
}

/// All that is known of a stack, by address.
#[derive(Clone, Copy)]
pub struct StackCopy<'a> {
    pub user: &'a UserStack<'a>,
    /// The addresses of its outer words, highest first.
    pub outer_slots: &'a [u64],
}

impl StackBytes for StackCopy<'_> {
    fn start(&self) -> u64 {
        self.user.registers.sp()
    }

    fn word(&self, address: u64) -> Option<u64> {
        if let ScriptFrames::Goroutine { start, bytes } = self.user.script
            && let Some(word) = bytes.word(address.wrapping_sub(start) as usize)
        {
            return Some(word);
        }
        self.user.bytes.word(address.checked_sub(self.start())? as usize).or_else(|| {
            let index = self.outer_slots.binary_search_by(|slot| address.cmp(slot)).ok()?;
            self.user.outer.values.word(8 * index).filter(|&word| word != UNREADABLE_WORD)
        })
    }
}
