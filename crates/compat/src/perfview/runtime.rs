//! The .NET runtime's provider, and PerfView's words for its keywords.

pub const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
pub const RUNTIME_DEFAULT: u64 = 0x4_C14F_CCBD;
pub const RUNTIME_EVENTS: [(&str, u64); 17] = [
    ("None", 0),
    ("Default", RUNTIME_DEFAULT),
    ("GC", 0x1),
    ("GCHandle", 0x2),
    ("Binder", 0x4),
    ("Loader", 0x8),
    ("Jit", 0x10),
    ("NGen", 0x20),
    ("Security", 0x400),
    ("Interop", 0x2000),
    ("Contention", 0x4000),
    ("Exception", 0x8000),
    ("Threading", 0x1_0000),
    ("JittedMethodILToNativeMap", 0x2_0000),
    ("Type", 0x8_0000),
    ("GCHeapSurvivalAndMovement", 0x40_0000),
    ("Stack", 0x4000_0000),
];
