//! Gives each event its table.

use std::collections::BTreeMap;

use tracewell_base::Allowance;
use tracewell_model::tables::{
    Allocation, Compilation, Contention, Counter, Event, EventType, Exception, Gc, Sample, SampleKind, Span,
};
use tracewell_model::{
    Address, EventTypeId, NameId, ProcessId, SampleKindId, StackId, ThreadId, TraceWriter,
};

use super::chunk::{Chunk, Record, Value};
use super::fields::Speller;
use super::metadata::Class;
use super::names::{Names, innermost_method, method_name};
use super::settings::{Settings, Weighing};
use crate::diagnostics;
use crate::error::Result;
use crate::source::{Extent, whole_ns};

const YOUNG_COLLECTORS: [&str; 5] = ["G1New", "ParallelScavenge", "DefNew", "ParNew", "ZGC Minor"];
const CONCURRENT_COLLECTORS: [&str; 4] = ["G1Old", "ConcurrentMarkSweep", "Z", "Shenandoah"];
const EXCEPTION: &str = "jdk.JavaExceptionThrow";
/// A thread also parks while it has no work, which is no contention.
const LOCKS: [&str; 3] = ["ReentrantLock", "ReentrantReadWriteLock", "StampedLock"];

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    ExecutionSample,
    WallSample,
    CpuTimeSample,
    NativeSample,
    /// With the position of the field that has its bytes.
    Allocation(Option<usize>),
    Malloc,
    Free,
    MonitorEnter,
    Park,
    Collection,
    HeapSummary,
    Compilation,
    Exception,
    /// Where exceptions are recorded too, an error is also one of those.
    Error,
    CpuLoad,
    Other,
}

/// What is worked out once for each class of event.
#[derive(Clone, Copy)]
struct Plan {
    meaning: Meaning,
    start: Option<usize>,
    duration: Option<usize>,
    thread: Option<usize>,
    stack: Option<usize>,
    object_class: Option<usize>,
    address: Option<usize>,
    event_type: Option<EventTypeId>,
}

impl Plan {
    /// `has_buffers` if every new allocation buffer is reported. The samples then repeat those events.
    fn of(class: &Class, has_buffers: bool) -> Self {
        let meaning = match &*class.name {
            "jdk.ExecutionSample" => Meaning::ExecutionSample,
            "profiler.WallClockSample" | "profiler.WallClockSleeping" => Meaning::WallSample,
            "jdk.CPUTimeSample" => Meaning::CpuTimeSample,
            "jdk.NativeMethodSample" => Meaning::NativeSample,
            "jdk.ObjectAllocationSample" if !has_buffers => Meaning::Allocation(class.position("weight")),
            "jdk.ObjectAllocationInNewTLAB" => Meaning::Allocation(class.position("tlabSize")),
            "jdk.ObjectAllocationOutsideTLAB" => Meaning::Allocation(class.position("allocationSize")),
            "profiler.Malloc" => Meaning::Malloc,
            "profiler.Free" => Meaning::Free,
            "jdk.JavaMonitorEnter" => Meaning::MonitorEnter,
            "jdk.ThreadPark" => Meaning::Park,
            "jdk.GarbageCollection" => Meaning::Collection,
            "jdk.GCHeapSummary" => Meaning::HeapSummary,
            "jdk.Compilation" => Meaning::Compilation,
            EXCEPTION => Meaning::Exception,
            "jdk.JavaErrorThrow" => Meaning::Error,
            "jdk.CPULoad" => Meaning::CpuLoad,
            _ => Meaning::Other,
        };
        Self {
            meaning,
            start: class.position("startTime"),
            duration: class.position("duration"),
            thread: class.position("sampledThread").or(class.position("eventThread")),
            stack: class.position("stackTrace"),
            object_class: class.position("objectClass"),
            address: class.position("address"),
            event_type: None,
        }
    }
}

/// What most events have.
#[derive(Clone, Copy)]
struct Common {
    time_ns: i64,
    duration_ns: i64,
    thread: Option<ThreadId>,
    stack: Option<StackId>,
}

/// What is written after the last chunk.
#[derive(Default)]
pub struct Later {
    /// By process and number. The sizes of the heap may come in another chunk than their collection.
    collections: BTreeMap<(ProcessId, i64), Gc>,
    /// These wait until another kind of sample is the trace's first.
    native_samples: Vec<Common>,
    /// How many more of those there are than samples in Java code.
    native_surplus: i64,
    pub extent: Extent,
}

impl Later {
    fn write_native_samples(&mut self, writer: &mut TraceWriter) {
        for Common { time_ns, thread, stack, .. } in self.native_samples.drain(..) {
            let kind = writer.sample_kind(&SampleKind::new("native", "count"));
            writer.push(&Sample { thread, stack, ..Sample::new(time_ns, kind, 1.0) });
        }
    }

    pub fn write(&mut self, writer: &mut TraceWriter) {
        self.write_native_samples(writer);
        if self.native_surplus > 0 && writer.names.sample_kinds.len() > 1 {
            writer.diagnose(&diagnostics::MOSTLY_NATIVE, 1, None);
        }
        self.collections.values().filter(|row| row.number.is_some()).for_each(|row| _ = writer.push(row));
    }
}

pub struct Events<'c, 'a> {
    pub chunk: &'c Chunk<'a>,
    pub names: Names<'c, 'a>,
    pub speller: Speller<'c, 'a>,
    pub process: ProcessId,
    pub later: &'c mut Later,
    /// Bounds the text that constants are spelled out to.
    pub allowance: &'c mut Allowance,
    pub writer: &'c mut TraceWriter,
}

fn declare((kind, weight): Weighing, writer: &mut TraceWriter) -> (SampleKindId, f64) {
    if kind == SampleKind::cpu() {
        writer.manifest.sample_interval_ns = Some((weight as i64).max(1));
    }
    (writer.sample_kind(&kind), weight)
}

impl<'a> Events<'_, 'a> {
    pub fn write_all(&mut self, settings: &Settings, has_buffers: bool) -> Result<()> {
        let chunk = self.chunk;
        let mut plans: Vec<_> =
            chunk.metadata.classes.iter().map(|class| Plan::of(class, has_buffers)).collect();
        if plans.is_empty() {
            return Ok(());
        }
        let mixes_wall_samples = settings.mixes_wall_samples();
        let (mut of_execution, mut of_wall, mut managed) = (None, None, None);
        let mut event = chunk.empty_record(0);
        for (class, mut body) in chunk.events() {
            self.writer.manifest.records += 1;
            let Some(class) = class.filter(|&class| chunk.fill(&mut event, class, &mut body).is_some())
            else {
                self.writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
                continue;
            };
            let plan = &mut plans[class];
            if plan.meaning == Meaning::Error {
                let is_exception = |class: usize| chunk.metadata.classes[class].name == EXCEPTION;
                let has_exceptions = chunk.events().any(|(class, _)| class.is_some_and(is_exception));
                plan.meaning = if has_exceptions { Meaning::Other } else { Meaning::Exception };
            }
            let common = self.common(&event, plan);
            let is_wall = || chunk.text(event.get("state")).is_some_and(|state| state != "STATE_DEFAULT");
            match plan.meaning {
                Meaning::ExecutionSample if !(mixes_wall_samples && is_wall()) => {
                    let weighing = of_execution
                        .get_or_insert_with(|| declare(settings.of_execution_samples(), self.writer));
                    self.later.native_surplus -= 1;
                    self.add_sample(common, *weighing);
                }
                Meaning::ExecutionSample | Meaning::WallSample => {
                    let weighing =
                        of_wall.get_or_insert_with(|| declare(settings.of_wall_samples(), self.writer));
                    // One event may stand for all the samples of a thread that slept.
                    let count = event.get("samples").number().or_else(|| event.get("samplesCount").number());
                    self.add_wall_sample(common, *weighing, count.unwrap_or(1) as i32);
                }
                Meaning::Allocation(bytes) => {
                    let words = *managed
                        .get_or_insert_with(|| ["managed", "allocate"].map(|word| self.writer.name(word)));
                    // async-profiler has no buffer's size where it sees every object.
                    let bytes = event.at(bytes).number().filter(|&bytes| bytes > 0);
                    self.add_allocation(
                        &event,
                        plan,
                        common,
                        words,
                        bytes.or_else(|| event.get("allocationSize").number()),
                    );
                }
                _ => self.add_rarer(&event, common, plan)?,
            }
        }
        if !self.writer.names.sample_kinds.is_empty() {
            self.later.write_native_samples(self.writer);
        }
        Ok(())
    }

    #[inline]
    fn common(&mut self, event: &Record<'a>, plan: &Plan) -> Common {
        let header = &self.chunk.header;
        let time_ns = event.at(plan.start).number().map_or(header.start_ns, |ticks| header.time_ns(ticks));
        let duration_ns = self.chunk.length_ns(event, plan.duration).unwrap_or(0);
        // Settings and old objects are dated long before the recording.
        if duration_ns > 0 || plan.meaning != Meaning::Other {
            self.later.extent.include(time_ns);
        }
        let thread = self.names.thread(event.at(plan.thread), self.writer);
        let thread = thread.or_else(|| Some(self.names.stand_in(self.writer)));
        Common { time_ns, duration_ns, thread, stack: self.names.stack(event.at(plan.stack), self.writer) }
    }

    #[inline]
    fn add_sample(
        &mut self,
        Common { time_ns, thread, stack, .. }: Common,
        (kind, weight): (SampleKindId, f64),
    ) {
        self.writer.push(&Sample { thread, stack, ..Sample::new(time_ns, kind, weight) });
    }

    fn add_wall_sample(&mut self, common: Common, (kind, weight): (SampleKindId, f64), count: i32) {
        let Common { time_ns, thread, stack, .. } = common;
        let weight = weight * f64::from(count);
        let spread_ns = self.writer.names.sample_kinds[kind].is_time().then(|| whole_ns(weight));
        self.writer.manifest.capabilities.has_lasting_samples |= spread_ns.is_some();
        self.writer.push(&Sample { thread, stack, count, spread_ns, ..Sample::new(time_ns, kind, weight) });
    }

    fn add_allocation(
        &mut self,
        event: &Record<'a>,
        plan: &Plan,
        common: Common,
        words: [NameId; 2],
        bytes: Option<i64>,
    ) {
        let Common { time_ns, thread, stack, .. } = common;
        let [kind, operation] = words.map(Some);
        let row = Allocation {
            time_ns,
            process: Some(self.process),
            thread,
            kind,
            operation,
            address: address_of(event.at(plan.address)),
            bytes: bytes.map(|bytes| bytes.max(0)),
            r#type: self.names.class(event.at(plan.object_class), self.writer),
            large: None,
            stack,
        };
        self.writer.push(&row);
    }

    fn text(&mut self, value: Value<'a>) -> Option<NameId> {
        Some(self.writer.name(&self.chunk.text(value)?))
    }

    fn add_contention(&mut self, event: &Record<'a>, common: Common, kind: &str) {
        let Common { time_ns, duration_ns, thread, stack } = common;
        let kind = Some(self.writer.name(kind));
        let owner = self.names.thread(event.get("previousOwner"), self.writer);
        let (duration_ns, lock) = (Some(duration_ns), address_of(event.get("address")));
        self.writer.push(&Contention { time_ns, duration_ns, thread, kind, lock, owner, stack });
    }

    fn is_parked_on_lock(&mut self, event: &Record<'a>) -> bool {
        let class = self.names.class(event.get("parkedClass"), self.writer);
        let name =
            class.and_then(|name| self.writer.names.text(name).strip_prefix("java.util.concurrent.locks."));
        name.is_some_and(|name| LOCKS.iter().any(|lock| name.starts_with(lock)))
    }

    /// The constructors of `Throwable` and of `Error` each report an error as an exception.
    fn repeats_error(&self, event: &Record<'a>, plan: &Plan) -> bool {
        event.class.name == EXCEPTION
            && innermost_method(self.chunk, event.at(plan.stack))
                .is_some_and(|name| name == "java.lang.Error.<init>")
    }

    fn collection(&mut self, event: &Record<'a>) -> &mut Gc {
        self.later.collections.entry((self.process, event.get("gcId").number().unwrap_or(0))).or_default()
    }

    fn add_collection(&mut self, event: &Record<'a>, Common { time_ns, duration_ns, .. }: Common) {
        let collector = self.chunk.text(event.get("name")).unwrap_or_default();
        let is_concurrent = CONCURRENT_COLLECTORS.iter().any(|name| collector.starts_with(name));
        let row = Gc {
            time_ns,
            duration_ns,
            process: Some(self.process),
            number: event.get("gcId").number(),
            generation: Some((!YOUNG_COLLECTORS.contains(&&*collector)).into()),
            reason: self.text(event.get("cause")),
            kind: Some(self.writer.name(if is_concurrent { "background" } else { "blocking" })),
            pause_ns: self.chunk.length_ns(event, event.class.position("sumOfPauses")).unwrap_or(0),
            ..*self.collection(event)
        };
        *self.collection(event) = row;
    }

    fn add_reading(&mut self, time_ns: i64, process: Option<ProcessId>, name: &str, value: f64) {
        let name = self.writer.name(name);
        if value.is_finite() {
            self.writer.push(&Counter { time_ns, process, name, value });
        }
    }

    fn add_rarer(&mut self, event: &Record<'a>, common: Common, plan: &mut Plan) -> Result<()> {
        let Common { time_ns, duration_ns, thread, stack } = common;
        match plan.meaning {
            Meaning::CpuTimeSample => {
                let kind = self.writer.sample_kind(&SampleKind::new("cpu_time", "ns"));
                let period_ns = self.chunk.length_ns(event, event.class.position("samplingPeriod"));
                self.add_sample(common, (kind, period_ns.unwrap_or(0) as f64));
            }
            Meaning::NativeSample => {
                self.later.native_surplus += 1;
                self.later.native_samples.push(common);
            }
            Meaning::Malloc | Meaning::Free => {
                let operation = if plan.meaning == Meaning::Free { "free" } else { "allocate" };
                let words = ["heap", operation].map(|word| self.writer.name(word));
                self.add_allocation(event, plan, common, words, event.get("size").number());
            }
            Meaning::MonitorEnter => self.add_contention(event, common, Contention::MONITOR),
            Meaning::Park if self.is_parked_on_lock(event) => {
                self.add_contention(event, common, Contention::PARK)
            }
            Meaning::Collection => self.add_collection(event, common),
            Meaning::HeapSummary => {
                let used = event.get("heapUsed").number();
                match self.chunk.text(event.get("when")).as_deref() {
                    Some("Before GC") => self.collection(event).heap_before_bytes = used,
                    _ => self.collection(event).heap_after_bytes = used,
                }
                self.add_reading(
                    time_ns,
                    Some(self.process),
                    "java_heap_bytes",
                    used.map_or(f64::NAN, |used| used as f64),
                );
            }
            Meaning::Compilation => {
                let method = method_name(self.chunk, event.get("method")).map(|name| self.writer.name(&name));
                let tier =
                    event.get("compileLevel").number().map(|level| self.writer.name(&format!("tier{level}")));
                let native_bytes = event.get("codeSize").number();
                let row = Compilation {
                    time_ns,
                    duration_ns,
                    thread,
                    method,
                    tier,
                    native_bytes,
                    ..Default::default()
                };
                self.writer.push(&row);
            }
            Meaning::Exception if self.repeats_error(event, plan) => {}
            Meaning::Exception => {
                let r#type = self.names.class(event.get("thrownClass"), self.writer);
                let message = self.text(event.get("message"));
                self.writer.push(&Exception { time_ns, thread, r#type, message, rethrown: false, stack });
            }
            Meaning::CpuLoad => {
                let percent =
                    |field| if let Value::Float(share) = event.get(field) { 100.0 * share } else { f64::NAN };
                let own = percent("jvmUser") + percent("jvmSystem");
                self.add_reading(time_ns, Some(self.process), "jvm_share_of_cpus_percent", own);
                self.add_reading(time_ns, None, "cpus_busy_percent", percent("machineTotal"));
            }
            _ => self.add_other(event, common, plan)?,
        }
        Ok(())
    }

    /// One that lasts is also a span, which its first text tells from others.
    fn add_other(&mut self, event: &Record<'a>, common: Common, plan: &mut Plan) -> Result<()> {
        let Common { time_ns, duration_ns, thread, stack } = common;
        let fields = self.speller.fields(event);
        if duration_ns > 0 {
            let name = Some(self.writer.name(&event.class.name));
            let detail = self.speller.first_text().map(|text| self.writer.name(&text));
            self.writer.push(&Span { time_ns, duration_ns, thread, name, detail, clipped: false, stack });
        }
        let event_type = *plan.event_type.get_or_insert_with(|| {
            let (provider, name) = event.class.name.rsplit_once('.').unwrap_or(("", &event.class.name));
            self.writer.event_type(&EventType {
                provider: provider.into(),
                name: name.into(),
                ..EventType::default()
            })
        });
        self.allowance.spend(fields.len() as u64)?;
        self.writer.push(&Event {
            time_ns,
            thread,
            cpu: None,
            event: event_type,
            fields: Some(fields),
            payload: None,
            stack,
        });
        Ok(())
    }
}

fn address_of(value: Value<'_>) -> Option<Address> {
    value.number().filter(|&address| address != 0).map(|address| Address(address as u64))
}
