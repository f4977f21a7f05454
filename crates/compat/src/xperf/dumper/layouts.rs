//! The kinds of line that the dumper prints, and where each column's value comes from.

/// The texts are names of fields.
#[derive(Clone, Copy)]
pub enum Cell {
    /// The trace's tables do not keep it.
    Empty,
    Always(&'static str),
    Plain(&'static str),
    Process {
        name: &'static str,
        pid: &'static str,
    },
    Thread(&'static str),
    Hex64(&'static str),
    Hex32(&'static str),
    Microseconds(&'static str),
    Quoted(&'static str),
}

use Cell::{Always, Empty, Hex32, Hex64, Microseconds, Plain, Quoted, Thread};

#[derive(Clone, Copy)]
pub struct Column {
    pub heading: &'static str,
    pub cell: Cell,
}

pub struct Layout {
    pub name: &'static str,
    /// Those after `TimeStamp`.
    pub columns: &'static [Column],
    /// The field that says whose stack follows the line.
    pub stack_thread: &'static str,
}

const fn column(heading: &'static str, cell: Cell) -> Column {
    Column { heading, cell }
}

const fn layout(name: &'static str, columns: &'static [Column]) -> Layout {
    Layout { name, columns, stack_thread: "tid" }
}

const OWN_PROCESS: Cell = Cell::Process { name: "process", pid: "pid" };
const PROCESS: Column = column(crate::xperf::lines::PROCESS, OWN_PROCESS);
const THREAD: Column = column("ThreadID", Thread("tid"));
const CPU: Column = column("CPU", Plain("cpu"));
const ELAPSED: Column = column("ElapsedTime", Microseconds("duration_ns"));
const FILE_NAME: Column = column("FileName", Quoted("path"));
const STATUS: Column = column("Status", Hex32("result"));
const IRP: Column = column("IrpPtr", Empty);
const FILE_OBJECT: Column = column("FileObject", Empty);
const SERVICE_ADDRESS: Column = column("ServiceAddr", Empty);
const ROUTINE: Column = column("Image!Function", Plain("routine"));
const BASE_ADDRESS: Column = column("BaseAddr", Hex64("address"));
const END_ADDRESS: Column = column("EndAddr", Hex64("end"));
const LOGGING_PROCESS: Column = column("LoggingProcessName ( PID)", OWN_PROCESS);
const LOGGING_THREAD: Column = column("LoggingThreadID", Thread("tid"));

/// The lines of something that starts and ends. `DC` marks what happened before or after the trace.
pub struct Life {
    pub start: Layout,
    pub end: Layout,
    pub start_before: Layout,
    pub end_after: Layout,
}

const PROCESS_START: &[Column] = &[
    PROCESS,
    column("ParentPID", Plain("parent_pid")),
    column("SessionID", Empty),
    column("UniqueKey", Empty),
    column("DirectoryTableBase", Empty),
    column("Flags", Empty),
    column("UserSid", Empty),
    column("Command Line", Plain("command_line")),
];
const PROCESS_END: &[Column] = &[
    PROCESS,
    column("ParentPID", Plain("parent_pid")),
    column("SessionID", Empty),
    column("UniqueKey", Empty),
    column("Status", Hex32("exit_code")),
    column("DirectoryTableBase", Empty),
    column("Flags", Empty),
    column("UserSid", Empty),
    column("Command Line", Plain("command_line")),
];
pub const OF_PROCESS: Life = Life {
    start: layout("P-Start", PROCESS_START),
    end: layout("P-End", PROCESS_END),
    start_before: layout("P-DCStart", PROCESS_START),
    end_after: layout("P-DCEnd", PROCESS_END),
};

pub const OF_THREAD: Life = Life {
    start: layout("T-Start", &[PROCESS, THREAD]),
    end: layout("T-End", &[PROCESS, THREAD]),
    start_before: layout("T-DCStart", &[PROCESS, THREAD]),
    end_after: layout("T-DCEnd", &[PROCESS, THREAD]),
};
pub const THREAD_NAME: Layout =
    layout("ThreadName", &[PROCESS, THREAD, column("ThreadName", Quoted("name"))]);

const IMAGE: &[Column] = &[
    PROCESS,
    BASE_ADDRESS,
    END_ADDRESS,
    column("Checksum", Empty),
    column("TimeDateStamp", Hex32("timestamp")),
    column("DefaultBase", Empty),
    FILE_NAME,
];
pub const OF_IMAGE: Life = Life {
    start: layout("I-Start", IMAGE),
    end: layout("I-End", IMAGE),
    start_before: layout("I-DCStart", IMAGE),
    end_after: layout("I-DCEnd", IMAGE),
};

pub const SAMPLE: Layout = layout(
    "SampledProfile",
    &[
        PROCESS,
        THREAD,
        column("PrgrmCtr", Hex64("address")),
        CPU,
        column("ThreadStartImage!Function", Plain("start")),
        column("Image!Function", Plain("code")),
        column("Count", Plain("count")),
        column("SampledProfile type", Always("Unbatched")),
    ],
);
pub const COUNTER_SAMPLE: Layout = layout(
    "PmcInterrupt",
    &[
        PROCESS,
        THREAD,
        column("PrgrmCtr", Hex64("address")),
        CPU,
        column("Image!Function", Plain("code")),
        column("ProfileSource", Plain("event")),
    ],
);
/// Only its heading is printed from this.
pub const STACK: Layout = layout(
    "Stack",
    &[
        column("ThreadID", Empty),
        column("No.", Empty),
        column("Address", Empty),
        column("Image!Function", Empty),
    ],
);

pub const SWITCH: Layout = layout(
    "CSwitch",
    &[
        column("New Process Name ( PID)", OWN_PROCESS),
        column("New TID", Thread("tid")),
        column("NPri", Plain("priority")),
        // xperf prints -1 for both quanta.
        column("NQnt", Always("-1")),
        column("TmSinceLast", Microseconds("since_ns")),
        column("WaitTime", Microseconds("ready_ns")),
        column("Old Process Name ( PID)", Cell::Process { name: "old_process", pid: "old_pid" }),
        column("Old TID", Thread("old_tid")),
        column("OPri", Plain("old_priority")),
        column("OQnt", Always("-1")),
        column("OldState", Plain("old_state")),
        column("Wait Reason", Plain("old_reason")),
        column("Swapable", Empty),
        column("InSwitchTime", Microseconds("old_duration_ns")),
        CPU,
        column("IdealProc", Empty),
        column("OldRemQnt", Empty),
        column("NewPriDecr", Empty),
        column("PrevCState", Empty),
    ],
);
pub const READY_THREAD: Layout = Layout {
    name: "ReadyThread",
    columns: &[
        column(PROCESS.heading, Cell::Process { name: "waker_process", pid: "waker_pid" }),
        column("ThreadID", Thread("waker_tid")),
        column("Rdy Process Name ( PID)", OWN_PROCESS),
        column("Rdy TID", Thread("tid")),
        column("AdjustReason", Empty),
        column("AdjustIncrement", Empty),
        column("InDPC", Plain("woken_by")),
    ],
    stack_thread: "waker_tid",
};

const DISK_TRANSFER: &[Column] = &[
    PROCESS,
    THREAD,
    IRP,
    column("ByteOffset", Hex64("offset")),
    column("IOSize", Hex32("bytes")),
    ELAPSED,
    column("DiskNum", Plain("disk")),
    column("IrpFlags", Empty),
    column("DiskSvcTime", Microseconds("service_ns")),
    column("I/O Pri", Empty),
    column("VolSnap", Empty),
    FILE_OBJECT,
    FILE_NAME,
];
const DISK_INIT: &[Column] = &[PROCESS, THREAD, IRP];
pub const DISK_READ: Layout = layout("DiskRead", DISK_TRANSFER);
pub const DISK_WRITE: Layout = layout("DiskWrite", DISK_TRANSFER);
pub const DISK_OTHER: Layout = layout("DiskOther", DISK_TRANSFER);
pub const DISK_READ_INIT: Layout = layout("DiskReadInit", DISK_INIT);
pub const DISK_WRITE_INIT: Layout = layout("DiskWriteInit", DISK_INIT);
pub const DISK_FLUSH_INIT: Layout = layout("DiskFlushInit", DISK_INIT);
pub const DISK_OTHER_INIT: Layout = layout("DiskOtherInit", DISK_INIT);
pub const DISK_FLUSH: Layout = layout(
    "DiskFlush",
    &[
        PROCESS,
        THREAD,
        IRP,
        ELAPSED,
        column("DiskNum", Plain("disk")),
        column("IrpFlags", Empty),
        column("DiskSvcTime", Microseconds("service_ns")),
        column("I/O Pri", Empty),
    ],
);

const FILE_TRANSFER: &[Column] = &[
    PROCESS,
    THREAD,
    LOGGING_PROCESS,
    LOGGING_THREAD,
    CPU,
    IRP,
    FILE_OBJECT,
    column("ByteOffset", Hex64("offset")),
    column("Size", Hex32("bytes")),
    column("Flags", Empty),
    column("ExtraFlags", Empty),
    column("Priority", Empty),
    FILE_NAME,
];
const FILE_OPERATION: &[Column] = &[
    PROCESS,
    THREAD,
    LOGGING_PROCESS,
    LOGGING_THREAD,
    CPU,
    IRP,
    FILE_OBJECT,
    column("Operation", Plain("operation")),
    FILE_NAME,
];
pub const FILE_READ: Layout = layout("FileIoRead", FILE_TRANSFER);
pub const FILE_WRITE: Layout = layout("FileIoWrite", FILE_TRANSFER);
pub const FILE_CREATE: Layout = layout("FileIoCreate", FILE_OPERATION);
pub const FILE_CLEANUP: Layout = layout("FileIoCleanup", FILE_OPERATION);
pub const FILE_CLOSE: Layout = layout("FileIoClose", FILE_OPERATION);
pub const FILE_FLUSH: Layout = layout("FileIoFlush", FILE_OPERATION);
pub const FILE_DELETE: Layout = layout("FileIoDelete", FILE_OPERATION);
pub const FILE_RENAME: Layout = layout("FileIoRename", FILE_OPERATION);
pub const FILE_OTHER: Layout = layout("FileIoOther", FILE_OPERATION);
pub const FILE_END: Layout = layout(
    "FileIoOpEnd",
    &[
        PROCESS,
        THREAD,
        LOGGING_PROCESS,
        LOGGING_THREAD,
        CPU,
        IRP,
        FILE_OBJECT,
        ELAPSED,
        STATUS,
        column("ExtraInfo", Hex64("bytes")),
        column("Type", Plain("type")),
        FILE_NAME,
    ],
);

pub const HARD_FAULT: Layout = layout(
    "HardFault",
    &[
        PROCESS,
        THREAD,
        column("VirtualAddr", Hex64("address")),
        column("ByteOffset", Empty),
        column("IOSize", Hex32("bytes")),
        ELAPSED,
        FILE_OBJECT,
        FILE_NAME,
    ],
);
pub const PAGE_FAULT: Layout = layout(
    "PageFault",
    &[PROCESS, THREAD, column("VirtualAddr", Hex64("address")), column("Type", Plain("kind"))],
);

pub const DPC: Layout = layout("DPC", &[ELAPSED, CPU, SERVICE_ADDRESS, ROUTINE]);
pub const TIMER_DPC: Layout = layout("DPCTmr", DPC.columns);
pub const INTERRUPT: Layout = layout(
    "Interrupt",
    &[
        ELAPSED,
        CPU,
        column("Vector", Plain("vector_id")),
        column("MessageIndex", Empty),
        column("Status", Empty),
        SERVICE_ADDRESS,
        ROUTINE,
    ],
);
pub const SYSCALL_ENTER: Layout = layout("SysCallEnter", &[PROCESS, THREAD, SERVICE_ADDRESS, ROUTINE]);
pub const SYSCALL_EXIT: Layout = layout("SysCallExit", &[PROCESS, THREAD, STATUS]);

const NETWORK: &[Column] = &[
    PROCESS,
    column("Transfer Size", Plain("bytes")),
    column("Remote IPv4 Addr", Plain("remote_address")),
    column("Remote IPv4 Port", Plain("remote_port")),
    column("Local IPv4 Addr", Plain("local_address")),
    column("Local IPv4 Port", Plain("local_port")),
];
pub const TCP_SEND: Layout = layout("TcpSend", NETWORK);
pub const TCP_RECEIVE: Layout = layout("TcpRecv", NETWORK);
pub const TCP_CONNECT: Layout = layout("TcpConnect", NETWORK);
pub const TCP_ACCEPT: Layout = layout("TcpAccept", NETWORK);
pub const TCP_DISCONNECT: Layout = layout("TcpDisconnect", NETWORK);
pub const TCP_RETRANSMIT: Layout = layout("TcpRetransmit", NETWORK);
pub const TCP_OTHER: Layout = layout("TcpOther", NETWORK);
pub const UDP_SEND: Layout = layout("UdpSend", NETWORK);
pub const UDP_RECEIVE: Layout = layout("UdpRecv", NETWORK);
pub const UDP_OTHER: Layout = layout("UdpOther", NETWORK);

const ALLOCATION: &[Column] = &[PROCESS, BASE_ADDRESS, END_ADDRESS, column("Flags", Plain("operation"))];
pub const VIRTUAL_ALLOC: Layout = layout("VirtualAlloc", ALLOCATION);
pub const VIRTUAL_FREE: Layout = layout("VirtualFree", ALLOCATION);
pub const HEAP_ALLOC: Layout = layout("HeapAlloc", ALLOCATION);
pub const HEAP_FREE: Layout = layout("HeapFree", ALLOCATION);
const POOL: &[Column] = &[PROCESS, THREAD, BASE_ADDRESS, END_ADDRESS, column("Tag", Plain("type"))];
pub const POOL_ALLOC: Layout = layout("PoolAlloc", POOL);
pub const POOL_FREE: Layout = layout("PoolFree", POOL);

pub const REGISTRY: Layout = layout(
    "Registry",
    &[
        PROCESS,
        THREAD,
        column("Operation", Plain("operation")),
        STATUS,
        ELAPSED,
        column("Key", Quoted("key")),
        column("Value", Plain("value")),
    ],
);
pub const MARK: Layout = layout("Mark", &[column("Label", Plain("text"))]);

/// For a provider's event, and for the rows of other tables. Each has its own name, and its own fields follow.
pub const GENERIC: Layout = layout(
    "",
    &[
        PROCESS,
        THREAD,
        CPU,
        column("etw:ActivityId", Empty),
        column("etw:Related ActivityId", Empty),
        column("etw:UserSid", Empty),
        column("etw:SessionId", Empty),
    ],
);

/// In the order of the header.
pub const ALL: &[Layout] = &[
    OF_PROCESS.start,
    OF_PROCESS.start_before,
    OF_PROCESS.end,
    OF_PROCESS.end_after,
    OF_THREAD.start,
    OF_THREAD.end,
    OF_THREAD.start_before,
    OF_THREAD.end_after,
    THREAD_NAME,
    OF_IMAGE.start,
    OF_IMAGE.end,
    OF_IMAGE.start_before,
    OF_IMAGE.end_after,
    SAMPLE,
    COUNTER_SAMPLE,
    STACK,
    SWITCH,
    READY_THREAD,
    DISK_READ,
    DISK_WRITE,
    DISK_OTHER,
    DISK_READ_INIT,
    DISK_WRITE_INIT,
    DISK_FLUSH_INIT,
    DISK_OTHER_INIT,
    DISK_FLUSH,
    FILE_READ,
    FILE_WRITE,
    FILE_CREATE,
    FILE_CLEANUP,
    FILE_CLOSE,
    FILE_FLUSH,
    FILE_DELETE,
    FILE_RENAME,
    FILE_OTHER,
    FILE_END,
    HARD_FAULT,
    PAGE_FAULT,
    DPC,
    TIMER_DPC,
    INTERRUPT,
    SYSCALL_ENTER,
    SYSCALL_EXIT,
    TCP_SEND,
    TCP_RECEIVE,
    TCP_CONNECT,
    TCP_ACCEPT,
    TCP_DISCONNECT,
    TCP_RETRANSMIT,
    TCP_OTHER,
    UDP_SEND,
    UDP_RECEIVE,
    UDP_OTHER,
    VIRTUAL_ALLOC,
    VIRTUAL_FREE,
    HEAP_ALLOC,
    HEAP_FREE,
    POOL_ALLOC,
    POOL_FREE,
    REGISTRY,
    MARK,
];
