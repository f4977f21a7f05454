//! Heap snapshots. The rows of one snapshot share their time and their process, and its objects are in order.

use crate::schema::table;
use crate::{Address, ModuleId, NameId, ProcessId, StackId};

table! {
    /// A row for each object of each heap snapshot, and for the groups of roots above them.
    #[derive(Copy)]
    HeapObject in "heap_objects" {
        /// When the snapshot was taken.
        time_ns: i64 [Time] => Start,
        /// The process whose heap it is.
        process: Option<ProcessId> => Process,
        /// Its number within the snapshot, from 0.
        object: i32 [Identifier],
        /// Its type, as the snapshot names it.
        r#type: NameId,
        /// The assembly that defines its type.
        module: Option<ModuleId>,
        /// Where it lay; for JavaScript, its id, which is the same in each snapshot of a process.
        address: Option<Address>,
        /// Its own size.
        bytes: i64 [Bytes],
        /// How many objects it stands for, if the snapshot holds only a sample of them.
        scale: Option<f64> [Count],
        /// What would be freed with it, itself included; in a sampled snapshot, an estimate.
        retained_bytes: i64 [Bytes],
        /// Whether a root keeps it alive.
        reachable: bool,
        /// The object that owns it, chosen by priority among those that refer to it.
        owner: Option<i32> [Identifier],
        /// The nearest object that lies on every path to it.
        dominator: Option<i32> [Identifier],
        /// The types of its owners, and its own.
        stack: Option<StackId> => Stack,
        /// The types of its dominators, and its own.
        dominator_stack: Option<StackId>,
    }
}

table! {
    /// A row for each reference that keeps an object of a heap snapshot alive.
    #[derive(Copy)]
    HeapReference in "heap_references" {
        /// When the snapshot was taken.
        time_ns: i64 [Time] => Start,
        /// The process whose heap it is.
        process: Option<ProcessId> => Process,
        /// The object that holds the reference.
        source: i32 [Identifier],
        /// The object that it refers to.
        target: i32 [Identifier],
        /// The field or variable that holds it, where the snapshot says.
        field: Option<NameId>,
    }
}
