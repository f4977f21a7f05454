//! What unwinding needs to know about x86-64.

use framehop::x86_64::UnwindRegsX86_64;

/// BP, SP and IP, by their numbers in the kernel's `asm/perf_regs.h`.
pub const SAMPLED_REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

/// `mov $15, %rax; syscall`: the call of rt_sigreturn to which a signal handler returns.
pub const SIGNAL_RETURN_CODE: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub(crate) rest: UnwindRegsX86_64,
}

impl Registers {
    fn new(pc: u64, sp: u64, bp: u64) -> Self {
        Self { pc, rest: UnwindRegsX86_64::new(pc, sp, bp) }
    }

    pub fn from_sample(mut values: impl Iterator<Item = u64>) -> Option<Self> {
        let bp = values.next()?;
        let sp = values.next()?;
        let pc = values.next()?;
        Some(Self::new(pc, sp, bp))
    }

    /// The interrupted registers, if what lies at `sp` looks like the kernel's `ucontext`.
    pub(crate) fn from_signal_frame(sp: u64, read: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        const USER_CODE_SEGMENT: u16 = 0x33;
        // `struct sigcontext` starts 40 bytes in.
        let saved = |index: u64| read(sp.checked_add(40 + index * 8)?);
        // Every frame is asked, so first comes `uc_flags`, which lies beside what the walk has just read.
        if read(sp)? > 0xff || saved(18)? as u16 != USER_CODE_SEGMENT {
            return None;
        }
        Some(Self::new(saved(16)?, saved(15)?, saved(10)?))
    }

    pub fn frame_pointer(&self) -> u64 {
        self.rest.bp()
    }

    pub(crate) fn set_frame_pointer(&mut self, value: u64) {
        self.rest.set_bp(value);
    }
}
