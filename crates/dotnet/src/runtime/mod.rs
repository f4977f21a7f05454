//! Makes tables of the runtime's events and of its libraries', whichever file they came in.

mod gc;
mod history;
mod tasks;

use tracewell_base::{Cursor, FastMap, FastSet, Guid};
use tracewell_fields::{Activity, Decoded, Occurrence, RowSink};
use tracewell_model::tables::{Allocation, Compilation, Contention, Counter, EventType, Exception};
use tracewell_model::{Address, ProcessId, Region, ThreadId, TraceWriter};

use crate::code::{CodeEvent, CodeTracker};
use crate::ids::{private, runtime as id};
use crate::provider::Provider;
pub use gc::Collector;

pub const TASKS_PROVIDER: &str = "System.Threading.Tasks.TplEventSource";
/// By three bits of a method's flags.
const TIERS: [&str; 8] = [
    "",
    "unoptimized",
    "optimized",
    "tier0",
    "tier1",
    "on_stack",
    "tier0_instrumented",
    "tier1_instrumented",
];
const TIER_SHIFT: u64 = 7;
const LARGE_OBJECT_HEAP: u64 = 1;
const RETHROWN_FLAG: u64 = 4;
const NATIVE_LOCK: u64 = 1;
/// The mean distance between the allocations that .NET 10 samples.
const SAMPLING_BYTES: f64 = 102_400.0;

/// What a kind of event is to the runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Runtime(Provider, u16),
    Task(u16),
    Counter,
    Other,
}

impl Role {
    pub fn of(kind: &EventType) -> Self {
        let id = kind.event_id.and_then(|id| id.try_into().ok()).unwrap_or(u16::MAX);
        match Provider::from_name(&kind.provider) {
            Some(provider) => Self::Runtime(provider, id),
            None if kind.provider == TASKS_PROVIDER => Self::Task(id),
            None if kind.name == "EventCounters" => Self::Counter,
            None => Self::Other,
        }
    }

    /// The runtime's starts and stops have tables of their own.
    pub fn makes_spans(self) -> bool {
        self == Self::Other
    }
}

/// The name and value in an `EventCounters` event.
pub fn counter_reading(fields: &Decoded) -> Option<(String, f64)> {
    let member = |name| fields.member_text("Payload", name);
    Some((member("Name")?, member("Mean").or_else(|| member("Increment"))?.parse().ok()?))
}

/// An event of the runtime's own provider.
struct OwnEvent<'a> {
    time_ns: i64,
    process: ProcessId,
    thread: ThreadId,
    fields: &'a Decoded<'a>,
}

/// `S` is how a row gets the stack of an earlier event.
pub struct Runtime<S> {
    code: CodeTracker,
    collectors: FastMap<ProcessId, Collector>,
    tasks: tasks::Tasks<S>,
    /// By thread and method.
    compiling: FastMap<(ThreadId, u64), (Compilation, S)>,
    contending: FastMap<ThreadId, (Contention, S)>,
    /// Those that report allocations by ticks, so that samples of them would count twice.
    ticking: FastSet<ProcessId>,
}

impl<S> Default for Runtime<S> {
    fn default() -> Self {
        Self {
            code: CodeTracker::default(),
            collectors: FastMap::default(),
            tasks: tasks::Tasks::default(),
            compiling: FastMap::default(),
            contending: FastMap::default(),
            ticking: FastSet::default(),
        }
    }
}

impl<S: Copy> Runtime<S> {
    /// Learns where managed code is. Call it before [`Self::add`].
    #[inline]
    pub fn add_code(
        &mut self,
        writer: &mut TraceWriter,
        role: Role,
        process: ProcessId,
        time_ns: i64,
        payload: Cursor,
    ) {
        if let Role::Runtime(provider, id) = role
            && let Some(code) = CodeEvent::parse(provider, id, payload)
        {
            self.code.apply(writer, process, time_ns, code);
        }
    }

    /// Leaves precompiled code under its image, whose symbols name all of it.
    pub fn with_images(mut self) -> Self {
        self.code.has_images = true;
        self
    }

    pub(crate) fn take_methods(&mut self) -> Vec<Region> {
        std::mem::take(&mut self.code.regions)
    }

    /// Takes the start or stop of an EventSource's activity.
    pub fn add_activity(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        activity: Activity,
        event: &Occurrence,
        related: Option<Guid>,
    ) {
        self.tasks.add_activity(sink, activity, event, related);
    }

    #[inline]
    pub fn add(&mut self, sink: &mut impl RowSink<Stack = S>, role: Role, event: &Occurrence) -> Option<()> {
        let &Occurrence { time_ns, thread: Some(thread), fields: Some(fields), .. } = event else {
            return None;
        };
        let process = sink.writer().names.threads[thread].process?;
        match role {
            Role::Runtime(Provider::Runtime, id) => {
                self.add_own(sink, id, &OwnEvent { time_ns, process, thread, fields })
            }
            Role::Runtime(Provider::Private, private::PER_HEAP_HISTORY) => {
                self.add_own(sink, id::PER_HEAP_HISTORY, &OwnEvent { time_ns, process, thread, fields })
            }
            Role::Runtime(Provider::Private, private::GLOBAL_HEAP_HISTORY) => {
                self.add_own(sink, id::GLOBAL_HEAP_HISTORY, &OwnEvent { time_ns, process, thread, fields })
            }
            Role::Task(id) => self.tasks.add(sink, id, (process, thread), event, fields),
            Role::Counter => {
                let (name, value) = counter_reading(fields)?;
                let name = sink.writer().name(&name);
                sink.writer().push(&Counter { time_ns, process: Some(process), name, value });
                Some(())
            }
            _ => None,
        }
    }

    fn add_own(&mut self, sink: &mut impl RowSink<Stack = S>, id: u16, event: &OwnEvent<'_>) -> Option<()> {
        let &OwnEvent { time_ns, process, thread, fields } = event;
        match id {
            id::SUSPEND_START
            | id::RESTART_START
            | id::GC_START
            | id::GC_STOP
            | id::SUSPEND_STOP
            | id::PER_HEAP_HISTORY
            | id::GLOBAL_HEAP_HISTORY
            | id::HEAP_STATS
            | id::RESTART_STOP => {
                let done = self.collectors.entry(process).or_default().add(id, thread, time_ns, fields)?;
                done.write(sink.writer(), process);
            }
            id::ALLOCATION_TICK => {
                self.ticking.insert(process);
                self.add_allocation(
                    sink,
                    event,
                    fields.int("AllocationAmount64").or(fields.int("AllocationAmount"))?,
                );
            }
            id::ALLOCATION_SAMPLED if !self.ticking.contains(&process) => {
                let size = fields.int("ObjectSize")? as f64;
                let chance = -(-size / SAMPLING_BYTES).exp_m1();
                self.add_allocation(sink, event, (size / chance) as u64);
            }
            id::WORKER_THREAD_WAIT => self.tasks.park(sink.writer(), thread, time_ns),
            id::EXCEPTION_THROWN => add_exception(sink, event),
            id::CONTENTION_START => self.start_contention(sink, event),
            id::CONTENTION_STOP => {
                let (row, stack) = self.contending.remove(&thread)?;
                sink.push_with(
                    &Contention { duration_ns: Some((time_ns - row.time_ns).max(0)), ..row },
                    stack,
                );
            }
            id::JITTING_STARTED => {
                let il_bytes = fields.int("MethodILSize").map(|bytes| bytes as i64);
                let row = Compilation { time_ns, thread: Some(thread), il_bytes, ..Compilation::default() };
                self.compiling.insert((thread, fields.int("MethodID")?), (row, sink.stack()));
            }
            id::METHOD_LOAD => self.end_compilation(sink, event)?,
            _ => {}
        }
        Some(())
    }

    /// `bytes` is all that the row stands for.
    fn add_allocation(&mut self, sink: &mut impl RowSink<Stack = S>, event: &OwnEvent<'_>, bytes: u64) {
        let &OwnEvent { time_ns, process, thread, fields } = event;
        self.collectors.entry(process).or_default().allocated(bytes);
        let writer = sink.writer();
        let row = Allocation {
            time_ns,
            process: Some(process),
            thread: Some(thread),
            kind: Some(writer.name("managed")),
            operation: Some(writer.name("allocate")),
            address: fields.int("Address").map(Address),
            bytes: bytes.try_into().ok(),
            r#type: fields.text("TypeName").map(|name| writer.name(&name)),
            large: fields.int("AllocationKind").map(|kind| kind == LARGE_OBJECT_HEAP),
            ..Allocation::default()
        };
        sink.push(&row);
    }

    fn start_contention(&mut self, sink: &mut impl RowSink<Stack = S>, event: &OwnEvent<'_>) {
        let &OwnEvent { time_ns, process, thread, fields } = event;
        let kind = if fields.int("ContentionFlags") == Some(NATIVE_LOCK) { "native" } else { "managed" };
        let owner_tid = fields.int("LockOwnerThreadID").filter(|&tid| tid != 0);
        let row = Contention {
            time_ns,
            thread: Some(thread),
            kind: Some(sink.writer().name(kind)),
            lock: fields.int("LockID").map(Address),
            owner: owner_tid.map(|tid| sink.writer().thread_in(process, tid as u32)),
            ..Contention::default()
        };
        if let Some((unended, stack)) = self.contending.insert(thread, (row, sink.stack())) {
            sink.push_with(&unended, stack);
        }
    }

    fn end_compilation(&mut self, sink: &mut impl RowSink<Stack = S>, event: &OwnEvent<'_>) -> Option<()> {
        let fields = event.fields;
        let (started, stack) = self.compiling.remove(&(event.thread, fields.int("MethodID")?))?;
        let (module, method) = self.code.latest_method?;
        let tier = TIERS[(fields.int("MethodFlags")? >> TIER_SHIFT) as usize % TIERS.len()];
        let row = Compilation {
            duration_ns: (event.time_ns - started.time_ns).max(0),
            module: Some(module),
            method: Some(method),
            tier: (!tier.is_empty()).then(|| sink.writer().name(tier)),
            native_bytes: fields.int("MethodSize").map(|bytes| bytes as i64),
            ..started
        };
        sink.push_with(&row, stack);
        Some(())
    }

    /// Writes the rows that still wait for their ends.
    pub fn finish(self, sink: &mut impl RowSink<Stack = S>, end_ns: i64) {
        let mut collectors: Vec<_> = self.collectors.into_iter().collect();
        collectors.sort_unstable_by_key(|(process, _)| *process);
        for (process, collector) in collectors {
            collector.unfinished(end_ns).for_each(|collection| collection.write(sink.writer(), process));
        }
        let mut contending: Vec<_> = self.contending.into_values().collect();
        contending.sort_unstable_by_key(|(row, _)| row.thread);
        contending.into_iter().for_each(|(row, stack)| sink.push_with(&row, stack));
        self.tasks.finish(sink, end_ns);
    }
}

fn add_exception(sink: &mut impl RowSink, event: &OwnEvent<'_>) {
    let mut name = |field| Some(sink.writer().name(&event.fields.text(field)?));
    let row = Exception {
        time_ns: event.time_ns,
        thread: Some(event.thread),
        r#type: name("ExceptionType"),
        message: name("ExceptionMessage"),
        rethrown: event.fields.int("ExceptionFlags").is_some_and(|flags| flags & RETHROWN_FLAG != 0),
        stack: None,
    };
    sink.push(&row);
}
