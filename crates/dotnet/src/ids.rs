//! The ids of the runtime's events that mean something to us, as its manifest, ClrEtwAll.man, has them.

/// Of Microsoft-Windows-DotNETRuntime.
pub mod runtime {
    pub const GC_START: u16 = 1;
    pub const GC_STOP: u16 = 2;
    pub const RESTART_STOP: u16 = 3;
    pub const HEAP_STATS: u16 = 4;
    pub const RESTART_START: u16 = 7;
    pub const SUSPEND_STOP: u16 = 8;
    pub const SUSPEND_START: u16 = 9;
    pub const ALLOCATION_TICK: u16 = 10;
    pub const BULK_TYPE: u16 = 15;
    pub const BULK_ROOT_EDGE: u16 = 16;
    pub const BULK_DEPENDENT_EDGE: u16 = 17;
    pub const BULK_NODE: u16 = 18;
    pub const BULK_EDGE: u16 = 19;
    pub const BULK_STATIC_ROOT: u16 = 38;
    pub const WORKER_THREAD_WAIT: u16 = 57;
    pub const EXCEPTION_THROWN: u16 = 80;
    pub const CONTENTION_START: u16 = 81;
    pub const STACK_WALK: u16 = 82;
    pub const CONTENTION_STOP: u16 = 91;
    /// Early runtimes list what is loaded in this provider too, at a session's start and at its end.
    pub const METHOD_AT_START: u16 = 139;
    pub const METHOD_AT_END: u16 = 140;
    pub const METHOD_LOAD: u16 = 143;
    pub const METHOD_UNLOAD: u16 = 144;
    pub const JITTING_STARTED: u16 = 145;
    pub const MODULE_AT_START: u16 = 149;
    pub const MODULE_AT_END: u16 = 150;
    pub const MODULE_LOAD: u16 = 152;
    pub const MODULE_UNLOAD: u16 = 153;
    pub const IL_MAP: u16 = 190;
    pub const PER_HEAP_HISTORY: u16 = 204;
    pub const GLOBAL_HEAP_HISTORY: u16 = 205;
    pub const ALLOCATION_SAMPLED: u16 = 303;
}

/// Of Microsoft-Windows-DotNETRuntimeRundown.
pub mod rundown {
    pub const STACK_WALK: u16 = 0;
    pub const METHOD_AT_START: u16 = 143;
    pub const METHOD_AT_END: u16 = 144;
    pub const IL_MAP_AT_START: u16 = 149;
    pub const IL_MAP_AT_END: u16 = 150;
    pub const MODULE_AT_START: u16 = 153;
    pub const MODULE_AT_END: u16 = 154;
}

/// Of Microsoft-Windows-DotNETRuntimePrivate, where these were until .NET Framework 4.6.
pub mod private {
    pub const PER_HEAP_HISTORY: u16 = 4;
    pub const GLOBAL_HEAP_HISTORY: u16 = 5;
}
