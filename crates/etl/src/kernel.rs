//! What a kernel session is told: its eight group masks, as the flags that xperf users know, and classes of events.

use tracewell_base::Guid;
use tracewell_model::flags::*;

/// The groups that only a recorder needs a class for.
const MORE_CLASSES: [(u8, u128); 4] = [
    (0x16, 0x7687a439_f752_45b8_b741_321aec0f8df9),
    (0x17, 0x3ac66736_cc59_4cff_8115_8df50e39816b),
    (0x1B, 0xd837ca92_12b9_44a5_ad6a_3a65b3578aa8),
    (0x1C, 0xc861d0e2_a2c1_4d36_9f9c_970bab943a12),
];

/// How a hook id is named when its stacks are asked for.
pub fn class_and_opcode(hook: u16) -> Option<(Guid, u8)> {
    // Always by the hook's own group, which for an image's load is that of processes.
    let [group, opcode] = hook.to_be_bytes();
    let named = crate::ids::KERNEL_GROUPS.into_iter().map(|(number, _, class)| (number, class));
    let mut classes = named.chain(MORE_CLASSES.map(|(number, class)| (number, Guid::from_u128(class))));
    Some((classes.find(|known| known.0 == group)?.1, opcode))
}

/// The masks that turn these flags on.
pub fn masks<'a>(flags: impl IntoIterator<Item = &'a str>) -> [u32; 8] {
    let mut masks = [0; 8];
    for (_, word, bits, _) in
        flags.into_iter().filter_map(|name| FLAGS.into_iter().find(|flag| flag.0 == name))
    {
        masks[word] |= bits;
    }
    masks
}

/// The `EnableFlags` of a session's properties, which can ask for some flags of the later masks too.
pub fn enable_flags(masks: [u32; 8]) -> u32 {
    let on = FLAGS.into_iter().filter(|&(_, word, bits, _)| masks[word] & bits != 0);
    on.fold(masks[0], |all, (.., alias)| all | alias)
}

/// The names of the flags that are on.
pub fn names(masks: [u32; 8]) -> impl Iterator<Item = &'static str> {
    let is_on =
        move |&(_, word, bits, alias): &(_, usize, u32, u32)| masks[word] & bits | masks[0] & alias != 0;
    FLAGS.into_iter().filter(is_on).map(|flag| flag.0)
}

/// Each flag's name, its mask and bits, and the bit of the first mask that asks for the same.
const FLAGS: [(&str, usize, u32, u32); 57] = [
    (PROC_THREAD, 0, 0x3, 0),
    (LOADER, 0, 0x4, 0),
    (PERF_COUNTER, 0, 0x8, 0),
    (DISK_IO, 0, 0x100, 0),
    (FILENAME, 0, 0x200, 0),
    (DISK_IO_INIT, 0, 0x400, 0),
    (ALL_FAULTS, 0, 0x1000, 0),
    (HARD_FAULTS, 0, 0x2000, 0),
    (VAMAP, 0, 0x8000, 0),
    (NETWORKTRACE, 0, 0x10000, 0),
    (REGISTRY, 0, 0x20000, 0),
    (ALPC, 0, 0x100000, 0),
    (SPLIT_IO, 0, 0x200000, 0),
    (FILE_IO, 0, 0x2000000, 0),
    (FILE_IO_INIT, 0, 0x4000000, 0),
    (MEMORY, 1, 0x1, 0),
    (PROFILE, 1, 0x2, 0x1000000),
    (CSWITCH, 1, 0x4, 0x10),
    (FOOTPRINT, 1, 0x8, 0),
    (DRIVERS, 1, 0x10, 0x800000),
    (REFSET, 1, 0x20, 0),
    (POOL, 1, 0x40, 0),
    (DPC, 1, 0x80, 0x20),
    (COMPACT_CSWITCH, 1, 0x100, 0),
    (DISPATCHER, 1, 0x200, 0x800),
    (PMC_PROFILE, 1, 0x400, 0),
    (PRIORITY, 1, 0x2000, 0),
    (INTERRUPT, 1, 0x4000, 0x40),
    (VIRT_ALLOC, 1, 0x8000, 0x4000),
    (SPINLOCK, 1, 0x10000, 0),
    (MEMINFO, 1, 0x80000, 0),
    (CONTMEMGEN, 1, 0x100000, 0),
    (SESSION, 1, 0x400000, 0),
    (MEMINFO_WS, 1, 0x800000, 0),
    (KQUEUE, 1, 0x1000000, 0),
    (INTERRUPT_STEER, 1, 0x2000000, 0),
    (SYSCALL, 2, 0x40, 0x80),
    (IDLE_STATES, 2, 0x8000, 0),
    (CPU_CONFIG, 2, 0x10000, 0),
    (TIMER, 2, 0x20000, 0),
    (CLOCKINT, 2, 0x40000, 0),
    (KE_CLOCK, 2, 0x100000, 0),
    (IPI, 2, 0x400000, 0),
    (REG_HIVE, 2, 0x1000000, 0),
    (OPTICAL_IO, 4, 0x1, 0),
    (OPTICAL_IO_INIT, 4, 0x2, 0),
    (OB_HANDLE, 4, 0x40, 0),
    (OB_OBJECT, 4, 0x80, 0),
    (POWER, 4, 0x8000, 0),
    (CC, 4, 0x20000, 0),
    (FLT_IO_INIT, 4, 0x80000, 0),
    (FLT_IO, 4, 0x100000, 0),
    (FLT_FASTIO, 4, 0x200000, 0),
    (FLT_IO_FAILURE, 4, 0x400000, 0),
    (WDF_DPC, 4, 0x1000000, 0),
    (WDF_INTERRUPT, 4, 0x2000000, 0),
    (HIBERRUNDOWN, 5, 0x1, 0),
];
