//! The numbers and GUIDs by which records say what they are (ntwmi.h, and the kernel's MOF classes).

use tracewell_base::Guid;

use crate::container::record::Source;

/// The pid of the idle process, and the tid of every CPU's idle thread.
pub const IDLE: u32 = 0;
pub const SYSTEM: u32 = 4;

/// Why a process, thread or image is reported.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Start = 1,
    End = 2,
    /// Opening rundown: it was there when the session started.
    AtStart = 3,
    /// Closing rundown: it was there when the session stopped.
    AtEnd = 4,
}

/// The two parts of a stack, which are walked and written separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Kernel,
    User,
}

/// Kernel hook ids: the group in the high byte, the opcode in the low.
pub mod hook {
    pub const LOGFILE_HEADER: u16 = 0x0000;
    pub const GROUP_MASKS: u16 = 0x0005;
    pub const GROUP_MASKS_END: u16 = 0x0020;
    /// The PDB of a program that writes WPP messages.
    pub const DEBUG_ID: u16 = 0x0040;
    pub const DISK_READ: u16 = 0x010A;
    pub const DISK_WRITE: u16 = 0x010B;
    pub const DISK_READ_ISSUED: u16 = 0x010C;
    pub const DISK_WRITE_ISSUED: u16 = 0x010D;
    pub const DISK_FLUSH: u16 = 0x010E;
    pub const DISK_FLUSH_ISSUED: u16 = 0x010F;
    pub const DRIVER_CALL: u16 = 0x0122;
    pub const DRIVER_RETURN: u16 = 0x0123;
    pub const FAULT_FIRST: u16 = 0x020A;
    pub const FAULT_HARD: u16 = 0x020E;
    pub const FAULT_LAST: u16 = 0x020F;
    pub const HARD_FAULT: u16 = 0x0220;
    pub const VIRTUAL_ALLOC: u16 = 0x0262;
    pub const VIRTUAL_FREE: u16 = 0x0263;
    pub const SYSTEM_MEMORY: u16 = 0x0270;
    pub const WORKING_SETS: u16 = 0x027D;
    pub const PROCESS_START: u16 = 0x0301;
    pub const PROCESS_END: u16 = 0x0302;
    pub const PROCESS_AT_END: u16 = 0x0304;
    /// Filed under the process group, unlike the other image records.
    pub const IMAGE_LOAD: u16 = 0x030A;
    pub const PROCESS_COUNTERS: u16 = 0x0320;
    pub const PROCESS_COUNTERS_AT_END: u16 = 0x0321;
    pub const FILE_NAME: u16 = 0x0400;
    pub const FILE_NAME_CREATED: u16 = 0x0420;
    pub const FILE_NAME_DELETED: u16 = 0x0423;
    pub const FILE_NAME_AT_END: u16 = 0x0424;
    pub const FILE_OPEN: u16 = 0x0440;
    pub const FILE_CLOSE: u16 = 0x0442;
    pub const FILE_READ: u16 = 0x0443;
    pub const FILE_WRITE: u16 = 0x0444;
    pub const FILE_END: u16 = 0x044C;
    pub const FILE_DELETE_PATH: u16 = 0x044F;
    pub const FILE_LINK_PATH: u16 = 0x0451;
    pub const FILTER_PRE_BEGINS: u16 = 0x0460;
    pub const FILTER_POST_BEGINS: u16 = 0x0461;
    pub const FILTER_PRE_ENDS: u16 = 0x0462;
    pub const FILTER_POST_ENDS: u16 = 0x0463;
    pub const THREAD_START: u16 = 0x0501;
    pub const THREAD_AT_END: u16 = 0x0504;
    pub const SWITCH: u16 = 0x0524;
    pub const COMPACT_SWITCHES: u16 = 0x0525;
    pub const READY: u16 = 0x0532;
    pub const THREAD_NAME: u16 = 0x0548;
    pub const TCP_FIRST: u16 = 0x060A;
    pub const TCP_LAST: u16 = 0x0622;
    pub const UDP_FIRST: u16 = 0x080A;
    pub const UDP_LAST: u16 = 0x081B;
    pub const REGISTRY_FIRST: u16 = 0x090A;
    pub const REGISTRY_LAST: u16 = 0x091D;
    pub const CONFIG_CPU: u16 = 0x0B0A;
    pub const CONFIG_LAST: u16 = 0x0BFF;
    pub const POOL_ALLOC: u16 = 0x0E20;
    pub const POOL_FREE: u16 = 0x0E22;
    pub const MARK: u16 = 0x0F22;
    pub const SAMPLE: u16 = 0x0F2E;
    pub const COUNTER_SAMPLE: u16 = 0x0F2F;
    pub const COUNTER_NAMES: u16 = 0x0F30;
    pub const ISR_MESSAGE: u16 = 0x0F32;
    pub const SYSCALL_ENTER: u16 = 0x0F33;
    pub const SYSCALL_EXIT: u16 = 0x0F34;
    pub const DPC_THREADED: u16 = 0x0F42;
    pub const ISR: u16 = 0x0F43;
    pub const DPC_TIMER: u16 = 0x0F45;
    pub const INTERVAL_CHANGED: u16 = 0x0F48;
    pub const INTERVAL_AT_START: u16 = 0x0F49;
    pub const INTERVAL_AT_END: u16 = 0x0F4A;
    pub const HEAP_ALLOC: u16 = 0x1021;
    pub const HEAP_REALLOC: u16 = 0x1022;
    pub const HEAP_FREE: u16 = 0x1024;
    pub const IMAGE_UNLOAD: u16 = 0x1402;
    pub const IMAGE_AT_END: u16 = 0x1404;
    /// How classic records, which name the image class, file a load.
    pub const IMAGE_LOAD_CLASSIC: u16 = 0x140A;
    pub const STACK: u16 = 0x1820;
    pub const STACK_KEY_DELETED: u16 = 0x1823;
    pub const STACK_KEY_RUNDOWN: u16 = 0x1824;
    pub const STACK_KERNEL_KEY: u16 = 0x1825;
    pub const STACK_USER_KEY: u16 = 0x1826;
}

/// The classes of the records that merging adds, and of a counter log's.
pub mod class {
    use tracewell_base::Guid;

    pub const IMAGE_ID: Guid = Guid::from_u128(0xb3e675d7_2554_4f18_830b_2762732560de);
    pub const SYSTEM_INFO: Guid = Guid::from_u128(0x9b79ee91_b5fd_41c0_a243_4248e266e9d0);
    pub const METADATA: Guid = Guid::from_u128(0xbbccf6c1_6cd1_48c4_80ff_839482e37671);
    pub const WINSAT: Guid = Guid::from_u128(0xed54dff8_c409_4cf6_bf83_05e1e61a09c4);
    pub const MERGED: [Guid; 4] = [IMAGE_ID, SYSTEM_INFO, METADATA, WINSAT];
    /// Our own: see [`crate::flaws`].
    pub const FLAWS: Guid = Guid::from_u128(0x5f0d7c52_91e3_4a6b_b0c4_27d6e8a1f349);
    pub const COUNTER_LOG: Guid = Guid::from_u128(0x933f3bb3_943e_490d_9ced_3cbb14c14479);
}

/// Opcodes of the records that merging adds.
pub mod merged {
    pub const IMAGE_ID: u8 = 0x00;
    pub const PDB: u8 = 0x24;
    pub const IL_PDB: u8 = 0x25;
    pub const PDB_KIND: u8 = 0x26;
    pub const FILE_VERSION: u8 = 0x40;
    pub const BUILD: u8 = 0x20;
    pub const SYSTEM_PATHS: u8 = 0x21;
    pub const VOLUME: u8 = 0x23;
    pub const EVENT_SCHEMA: u8 = 0x20;
    pub const VALUE_MAP: u8 = 0x21;
}

/// Each kernel group's number, name and class.
pub const KERNEL_GROUPS: [(u8, &str, Guid); 18] = [
    (0x00, "EventTrace", Guid::from_u128(0x68fdd900_4a3e_11d1_84f4_0000f80464e3)),
    (0x01, "DiskIO", Guid::from_u128(0x3d6fa8d4_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x02, "Memory", Guid::from_u128(0x3d6fa8d3_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x03, "Process", Guid::from_u128(0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x04, "FileIO", Guid::from_u128(0x90cbdc39_4a3e_11d1_84f4_0000f80464e3)),
    (0x05, "Thread", Guid::from_u128(0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x06, "TcpIp", Guid::from_u128(0x9a280ac0_c8e0_11d1_84e2_00c04fb998a2)),
    (0x08, "UdpIp", Guid::from_u128(0xbf3a50c5_a9c9_4988_a005_2df0b7c80f80)),
    (0x09, "Registry", Guid::from_u128(0xae53722e_c863_11d2_8659_00c04fa321a1)),
    (0x0B, "SystemConfig", Guid::from_u128(0x01853a65_418f_4f36_aefc_dc0f1d2fd235)),
    (0x0E, "Pool", Guid::from_u128(0x0268a8b6_74fd_4302_9dd0_6e8f1795c0cf)),
    (0x0F, "PerfInfo", Guid::from_u128(0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc)),
    (0x10, "Heap", Guid::from_u128(0x222962ab_6180_4b88_a825_346b75f2a24a)),
    (0x11, "Object", Guid::from_u128(0x89497f50_effe_4440_8cf2_ce6b1cdcaca7)),
    (0x12, "Power", Guid::from_u128(0xe43445e0_0903_48c3_b878_ff0fccebdd04)),
    (0x14, "Image", Guid::from_u128(0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518)),
    (0x18, "StackWalk", Guid::from_u128(0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3)),
    (0x1A, "ALPC", Guid::from_u128(0x45d8cccd_539f_4b72_a8b7_5c683142609a)),
];

/// Kernel events also come as classic records with the same payloads. This gives both forms one identity.
#[inline]
pub fn canonical(source: Source) -> Source {
    let Source::Classic { class, opcode } = source else { return source };
    match KERNEL_GROUPS
        .iter()
        .find(|group| group.2 == class)
        .map(|group| u16::from_be_bytes([group.0, opcode]))
    {
        Some(hook::IMAGE_LOAD_CLASSIC) => Source::Kernel(hook::IMAGE_LOAD),
        Some(hook) => Source::Kernel(hook),
        None => source,
    }
}

/// A hook's row of [`KERNEL_GROUPS`] and its opcode, with an image's load under the image class.
pub fn group_and_opcode(id: u16) -> (Option<(u8, &'static str, Guid)>, u8) {
    let [group, opcode] = if id == hook::IMAGE_LOAD { hook::IMAGE_LOAD_CLASSIC } else { id }.to_be_bytes();
    (KERNEL_GROUPS.into_iter().find(|known| known.0 == group), opcode)
}
