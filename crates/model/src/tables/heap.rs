//! Heap snapshots. The rows of one snapshot share their time and their process, and its objects are in order.

use crate::schema::table;
use crate::{Address, ModuleId, NameId, ProcessId, StackId};

table! {
    /// A row for each object of each heap snapshot, and for the groups of roots above them.
    #[derive(Copy)]
    HeapObject in "heap_objects" {
        /// When the snapshot was taken.
        time_ns: i64,
        /// The process whose heap it is.
        process: Option<ProcessId>,
        /// Its number within the snapshot, from 0.
        object: i32,
        /// Its type, as the snapshot names it.
        r#type: NameId,
        /// The assembly that defines its type.
        module: Option<ModuleId>,
        /// Where it lay; for JavaScript, its id, which is the same in each snapshot of a process.
        address: Option<Address>,
        /// Its own size.
        bytes: i64,
        /// How many objects it stands for, if the snapshot holds only a sample of them.
        scale: Option<f64>,
        /// What would be freed with it, itself included; in a sampled snapshot, an estimate.
        retained_bytes: i64,
        /// Whether a root keeps it alive.
        reachable: bool,
        /// The object that owns it, chosen by priority among those that refer to it.
        owner: Option<i32>,
        /// The nearest object that lies on every path to it.
        dominator: Option<i32>,
        /// The types of its owners, and its own.
        stack: Option<StackId>,
        /// The types of its dominators, and its own.
        dominator_stack: Option<StackId>,
    }
}

table! {
    /// A row for each reference that keeps an object of a heap snapshot alive.
    #[derive(Copy)]
    HeapReference in "heap_references" {
        /// When the snapshot was taken.
        time_ns: i64,
        /// The process whose heap it is.
        process: Option<ProcessId>,
        /// The object that holds the reference.
        source: i32,
        /// The object that it refers to.
        target: i32,
        /// The field or variable that holds it, where the snapshot says.
        field: Option<NameId>,
    }
}
