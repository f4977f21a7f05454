//! What a managed runtime does: collections, compilations, exceptions, locks and tasks.

use crate::schema::table;
use crate::{Address, ModuleId, NameId, ProcessId, StackId, ThreadId};

table! {
    /// A row for each garbage collection.
    #[derive(Copy, Default)]
    Gc in "gcs" {
        /// When its first pause began.
        time_ns: i64 [Time] => Start,
        /// How long it was until it ended. A background collection lets the program run for most of that.
        duration_ns: i64 [Duration] => Length,
        /// The process whose heap it is.
        process: Option<ProcessId> => Process,
        /// Its number within the process.
        number: Option<i64> [Identifier],
        /// The oldest generation that it collected.
        generation: Option<i32> [Identifier],
        /// Why it ran, in the runtime's own words.
        reason: Option<NameId>,
        /// `blocking`, `background`, or `foreground` for one during a background collection.
        kind: Option<NameId> => Action,
        /// How long it kept the program stopped, suspending and restarting included.
        pause_ns: i64 [Duration],
        /// What allocation events reported since the collection before.
        allocated_bytes: Option<i64> [Bytes],
        /// The heap's size before it.
        heap_before_bytes: Option<i64> [Bytes],
        /// The heap's size after it.
        heap_after_bytes: Option<i64> [Bytes],
        /// What survived of the generations that it collected.
        promoted_bytes: Option<i64> [Bytes],
        /// The size of generation 0 after it.
        gen0_bytes: Option<i64> [Bytes],
        /// The size of generation 1 after it.
        gen1_bytes: Option<i64> [Bytes],
        /// The size of generation 2 after it.
        gen2_bytes: Option<i64> [Bytes],
        /// The size of the large object heap after it.
        large_bytes: Option<i64> [Bytes],
        /// The size of the pinned object heap after it.
        pinned_bytes: Option<i64> [Bytes],
        /// How much of its pauses went to stopping the program's threads.
        suspend_ns: Option<i64> [Duration],
        /// Its pauses as PerfView counts them: to the end of each restart, and of a shared one only the suspension.
        pause_with_restart_ns: Option<i64> [Duration],
        /// The free space among objects after it.
        fragmentation_bytes: Option<i64> [Bytes],
        /// How many pinned objects it met.
        pinned_objects: Option<i64> [Count],
        /// What survived only to be finalized.
        finalizable_bytes: Option<i64> [Bytes],
        /// Whether it moved objects together.
        compacted: Option<bool>,
        /// What made it collect an older generation than it was asked to.
        condemned_reasons: Option<NameId>,
    }
}

table! {
    /// A row for each generation of each heap, in each garbage collection.
    #[derive(Copy, Default)]
    GcGeneration in "gc_generations" {
        /// When the collection's first pause began.
        time_ns: i64 [Time] => Start,
        /// The process whose heap it is.
        process: Option<ProcessId> => Process,
        /// The collection's number within the process.
        number: Option<i64> [Identifier],
        /// Server GC has many heaps.
        heap: Option<i32> [Identifier],
        /// `gen0`, `gen1`, `gen2`, `large` or `pinned`.
        generation: Option<NameId>,
        /// Its size before the collection.
        before_bytes: Option<i64> [Bytes],
        /// Its size after it.
        after_bytes: Option<i64> [Bytes],
        /// The free space among its objects after it.
        fragmentation_bytes: Option<i64> [Bytes],
        /// That, as a share of its size.
        fragmentation_percent: Option<f64> [Percent],
        /// What came into it from younger generations.
        promoted_in_bytes: Option<i64> [Bytes],
        /// What survived of it; null if it was not collected.
        survived_bytes: Option<i64> [Bytes],
        /// That, as a share of its objects before.
        survived_percent: Option<f64> [Percent],
        /// The part of that which was pinned, from .NET Framework 4.6 on.
        pinned_bytes: Option<i64> [Bytes],
        /// How much may be put into it before it is collected again.
        budget_bytes: Option<i64> [Bytes],
    }
}

table! {
    /// A row for each time that the JIT compiler compiled a method.
    #[derive(Copy, Default)]
    Compilation in "compilations" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it took.
        duration_ns: i64 [Duration] => Length,
        /// The thread that did it.
        thread: Option<ThreadId> => Thread,
        /// The assembly that defines the method.
        module: Option<ModuleId>,
        /// The method.
        method: Option<NameId>,
        /// How far it was optimised: `tier0`, `tier1`, `on_stack`, `optimized` and so on.
        tier: Option<NameId>,
        /// The size of its IL.
        il_bytes: Option<i64> [Bytes],
        /// The size of its machine code.
        native_bytes: Option<i64> [Bytes],
        /// The calls that needed it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each managed exception that was thrown, caught or not.
    #[derive(Copy, Default)]
    Exception in "exceptions" {
        /// When it was thrown.
        time_ns: i64 [Time] => Start,
        /// The thread that threw it.
        thread: Option<ThreadId> => Thread,
        /// Its type.
        r#type: Option<NameId> => ObjectType,
        /// What it says.
        message: Option<NameId>,
        /// Whether it had been thrown before.
        rethrown: bool,
        /// The calls that threw it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each time that a thread had to wait for a runtime's lock.
    #[derive(Copy, Default)]
    Contention in "contentions" {
        /// When it began to wait.
        time_ns: i64 [Time] => Start,
        /// How long it waited; null if the end was not seen.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that waited.
        thread: Option<ThreadId> => Thread,
        /// In .NET, `managed`, or `native` for one of the runtime's own. In Java, `monitor`, or `park` for a lock such as `ReentrantLock`.
        kind: Option<NameId> => Action,
        /// The lock, from .NET 8 on.
        lock: Option<Address>,
        /// The thread that held it as the wait began, from .NET 8 on. In Java, the one that held it last.
        owner: Option<ThreadId>,
        /// Where it waited.
        stack: Option<StackId> => Stack,
    }
}

impl Contention {
    pub const MONITOR: &str = "monitor";
    pub const PARK: &str = "park";
}

table! {
    /// A row for each stretch of a task, which may be the code after an await, and for each activity.
    #[derive(Copy, Default)]
    Task in "tasks" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it lasted.
        duration_ns: i64 [Duration] => Length,
        /// The thread that ran it, or that began the wait or the activity.
        thread: Option<ThreadId> => Thread,
        /// A task is `queued` or `awaiting`, and then `running`. `activity` is all of an activity.
        state: Option<NameId>,
        /// The task's number within its process.
        task_id: Option<i64> [Identifier],
        /// The task that made this one, or the activity that this one is a part of.
        creator_id: Option<i64> [Identifier],
        /// The number of the activity that it serves.
        activity_id: Option<i64> [Identifier],
        /// That activity's name, path and first text.
        activity: Option<NameId>,
        /// Whether its end was not seen.
        clipped: bool,
        /// The calls that queued it, awaited or started the activity.
        stack: Option<StackId> => Stack,
    }
}
