//! Page faults and allocations.

use crate::schema::table;
use crate::{Address, NameId, ProcessId, StackId, ThreadId};

table! {
    /// A row for each page fault.
    #[derive(Copy, Default)]
    Fault in "faults" {
        /// When it happened.
        time_ns: i64 [Time] => Start,
        /// How long the thread was held up, where that is known.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that faulted.
        thread: Option<ThreadId> => Thread,
        /// `hard` if it read from a disk; else `soft`, or the system's finer word.
        kind: Option<NameId> => Action,
        /// The address that was touched.
        address: Option<Address>,
        /// The file behind the page, where it is known.
        path: Option<NameId>,
        /// How much was read.
        bytes: Option<i64> [Bytes],
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each time that memory was taken or given back.
    #[derive(Copy, Default)]
    Allocation in "allocations" {
        /// When it happened.
        time_ns: i64 [Time] => Start,
        /// The process whose memory it is.
        process: Option<ProcessId> => Process,
        /// The thread that asked.
        thread: Option<ThreadId> => Thread,
        /// `virtual`, `heap`, `managed`, or the kernel's `pool`.
        kind: Option<NameId>,
        /// `allocate` or `free`; for address space that holds no memory, `reserve`; and `decommit`. A row of
        /// `frees_lost` says that any block of its kind may have been freed unseen.
        operation: Option<NameId> => Action,
        /// Where it lies.
        address: Option<Address>,
        /// Its size, never negative; null for a free that does not say.
        bytes: Option<i64> [Bytes] => Weight,
        /// The type of a managed object. Its bytes are all that was allocated since the row before. For pool,
        /// the block's tag.
        r#type: Option<NameId> => ObjectType,
        /// Whether a managed object went to the large object heap.
        large: Option<bool> => LargeObject,
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

impl Allocation {
    pub const FREES_LOST: &str = "frees_lost";
}
