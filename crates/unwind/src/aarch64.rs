//! What unwinding needs to know about 64-bit Arm.

use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64};

/// X29, LR, SP and PC, by their numbers in the kernel's `asm/perf_regs.h`.
pub const SAMPLED_REGISTERS: u64 = 1 << 29 | 1 << 30 | 1 << 31 | 1 << 32;

/// `mov x8, #139; svc #0`: the call of rt_sigreturn to which a signal handler returns.
pub const SIGNAL_RETURN_CODE: &[u8] = &[0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub(crate) rest: UnwindRegsAarch64,
}

impl Registers {
    fn new(fp: u64, lr: u64, sp: u64, pc: u64) -> Self {
        // A return address is signed in the bits above the address space. Ours is as wide as the target's,
        // and our own stack lies near its top.
        let mask = PtrAuthMask::from_max_known_address(std::ptr::from_ref(&pc).addr() as u64);
        Self { pc, rest: UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr, sp, fp) }
    }

    pub fn from_sample(mut values: impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self::new(values.next()?, values.next()?, values.next()?, values.next()?))
    }

    /// The interrupted registers, if what lies at `sp` looks like the kernel's `rt_sigframe`.
    pub(crate) fn from_signal_frame(sp: u64, read: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        const FPSIMD_MAGIC: u32 = 0x4650_8001;
        // X0 follows a 128-byte `siginfo`, 176 bytes of `ucontext` and the fault address.
        let saved = |index: u64| read(sp.checked_add(312 + index * 8)?);
        if saved(35)? as u32 != FPSIMD_MAGIC {
            return None;
        }
        Some(Self::new(saved(29)?, saved(30)?, saved(31)?, saved(32)?))
    }

    pub fn frame_pointer(&self) -> u64 {
        self.rest.fp()
    }

    pub(crate) fn set_frame_pointer(&mut self, value: u64) {
        self.rest.set_fp(value);
    }
}
