//! Makes tables of the runtime's events and of its libraries', whichever file they came in.

mod gc;
mod tasks;

use tracewell_base::{Cursor, FastMap, FastSet, Guid};
use tracewell_fields::{Activity, Decoded, Occurrence, RowSink};
use tracewell_model::tables::{Allocation, Compilation, Contention, Counter, EventType, Exception};
use tracewell_model::{Address, ProcessId, Region, ThreadId, TraceWriter};

use crate::Provider;
use crate::code::{CodeEvent, CodeTracker};
pub use gc::Collector;

pub const TASKS_PROVIDER: &str = "System.Threading.Tasks.TplEventSource";
/// Bits 7 to 9 of a method's flags.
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

/// `S` is how a row gets the stack of an earlier event.
pub struct Runtime<S> {
    code: CodeTracker,
    collectors: FastMap<ProcessId, Collector>,
    tasks: tasks::Tasks<S>,
    /// By thread and method: when its compilation began, and the size of its IL.
    compiling: FastMap<(ThreadId, u64), (i64, Option<u64>, S)>,
    contending: FastMap<ThreadId, (Contention, S)>,
    /// Those that report allocations by ticks, so that samples of them would count twice.
    ticking: FastSet<ProcessId>,
}

impl<S> Default for Runtime<S> {
    fn default() -> Self {
        let (code, collectors, tasks, compiling, contending, ticking) = Default::default();
        Self { code, collectors, tasks, compiling, contending, ticking }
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
        let (fields, thread, time_ns) = (event.fields?, event.thread?, event.time_ns);
        let process = sink.writer().names.threads[thread].process?;
        match role {
            Role::Runtime(Provider::Runtime, id) => {
                self.add_own(sink, id, (process, thread), time_ns, fields)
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

    fn add_own(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        id: u16,
        (process, thread): (ProcessId, ThreadId),
        time_ns: i64,
        fields: &Decoded,
    ) -> Option<()> {
        match id {
            1..=4 | 8 | 9 | 204 => {
                let done = self.collectors.entry(process).or_default().add(id, thread, time_ns, fields)?;
                done.write(sink.writer(), process);
            }
            10 | 303 => {
                let bytes = if id == 10 {
                    self.ticking.insert(process);
                    fields.int("AllocationAmount64").or(fields.int("AllocationAmount"))?
                } else {
                    let size = fields.int("ObjectSize").filter(|_| !self.ticking.contains(&process))? as f64;
                    (size / -(-size / SAMPLING_BYTES).exp_m1()) as u64
                };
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
                    large: fields.int("AllocationKind").map(|kind| kind == 1),
                    ..Allocation::default()
                };
                sink.push(&row);
            }
            57 => self.tasks.park(sink.writer(), thread, time_ns),
            80 => {
                let mut name = |field| Some(sink.writer().name(&fields.text(field)?));
                let (r#type, message) = (name("ExceptionType"), name("ExceptionMessage"));
                let rethrown = fields.int("ExceptionFlags").is_some_and(|flags| flags & 4 != 0);
                sink.push(&Exception {
                    time_ns,
                    thread: Some(thread),
                    r#type,
                    message,
                    rethrown,
                    stack: None,
                });
            }
            81 => {
                let kind = Some(sink.writer().name(if fields.int("ContentionFlags") == Some(1) {
                    "native"
                } else {
                    "managed"
                }));
                let owner = fields.int("LockOwnerThreadID").filter(|&tid| tid != 0);
                let owner = owner.map(|tid| sink.writer().thread_in(process, tid as u32));
                let lock = fields.int("LockID").map(Address);
                let row = Contention {
                    time_ns,
                    duration_ns: None,
                    thread: Some(thread),
                    kind,
                    lock,
                    owner,
                    stack: None,
                };
                let (unended, stack) = self.contending.insert(thread, (row, sink.stack()))?;
                sink.push_with(&unended, stack);
            }
            91 => {
                let (row, stack) = self.contending.remove(&thread)?;
                sink.push_with(
                    &Contention { duration_ns: Some((time_ns - row.time_ns).max(0)), ..row },
                    stack,
                );
            }
            145 => {
                _ = self.compiling.insert(
                    (thread, fields.int("MethodID")?),
                    (time_ns, fields.int("MethodILSize"), sink.stack()),
                )
            }
            143 => {
                let (start_ns, il_bytes, stack) =
                    self.compiling.remove(&(thread, fields.int("MethodID")?))?;
                let (module, method) = self.code.latest_method?;
                let tier = TIERS[(fields.int("MethodFlags")? >> 7 & 7) as usize];
                let row = Compilation {
                    time_ns: start_ns,
                    duration_ns: (time_ns - start_ns).max(0),
                    thread: Some(thread),
                    module: Some(module),
                    method: Some(method),
                    tier: (!tier.is_empty()).then(|| sink.writer().name(tier)),
                    il_bytes: il_bytes.map(|bytes| bytes as i64),
                    native_bytes: fields.int("MethodSize").map(|bytes| bytes as i64),
                    stack: None,
                };
                sink.push_with(&row, stack);
            }
            _ => {}
        }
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
