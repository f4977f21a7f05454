//! Where the kernel's `struct pt_regs` has each register, in words.

#[cfg(target_arch = "x86_64")]
mod arch {
    /// In the order of `enum reg` in `bpf/stacks.h`. The spare one is DI, and the mode is CS.
    pub const FOR_PROGRAMS: [u32; 18] = [16, 19, 4, 14, 15, 17, 14, 13, 12, 7, 9, 8, 5, 11, 12, 13, 14, 4];
    /// The mode of a 64-bit program, and the bits that hold it.
    pub const NATIVE_MODE: (u64, u64) = (0x33, 0xffff);
    pub const FUNCTION_ARGUMENTS: [u16; 6] = [14, 13, 12, 11, 9, 8];
    pub const RESULT: u16 = 10;

    /// A register as an assembler names it, at any width.
    pub fn named(name: &str) -> Option<u16> {
        const ORDER: [&str; 20] = [
            "r15", "r14", "r13", "r12", "bp", "b", "r11", "r10", "r9", "r8", "a", "c", "d", "si", "di", "",
            "", "", "", "sp",
        ];
        let name = name.strip_prefix('%')?;
        let core = if name.contains(|letter: char| letter.is_ascii_digit()) {
            name.trim_end_matches(['d', 'w', 'b'])
        } else {
            name.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l'])
        };
        ORDER.iter().position(|known| *known == core && !core.is_empty()).map(|word| word as u16)
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    /// In the order of `enum reg` in `bpf/stacks.h`. The spare one is LR, and the mode is PSTATE.
    pub const FOR_PROGRAMS: [u32; 18] = [32, 31, 29, 30, 35, 33, 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5];
    /// The mode of a 64-bit program, and the bits that hold it.
    pub const NATIVE_MODE: (u64, u64) = (0, 0x10);
    pub const FUNCTION_ARGUMENTS: [u16; 6] = [0, 1, 2, 3, 4, 5];
    pub const RESULT: u16 = 0;

    /// A register as an assembler names it, at any width.
    pub fn named(name: &str) -> Option<u16> {
        if name == "sp" {
            Some(31)
        } else {
            name.strip_prefix(['x', 'w'])?.parse().ok().filter(|number| *number < 31)
        }
    }
}

pub use arch::*;
