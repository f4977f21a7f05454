//! From a stream's events to tables.

use std::io::BufReader;

use tracewell_base::{CacheKey, FastMap, IdCache, Input, Progress};
use tracewell_fields::{Activity, Decoded, EventDetails, EventRows, Occurrence, RowSink, Spans};
use tracewell_model::tables::{self, Sample, SampleKind};
use tracewell_model::*;

use super::format::Error;
use super::header::Header;
use super::metadata::EventKind;
use super::reader::Reader;
use super::sampler::Rounds;
use super::universal::Universal;
use super::window::Event;
use crate::runtime::{Role, Runtime};

const LOST_EVENTS: DiagnosticKind = DiagnosticKind {
    name: "lost_events",
    severity: Severity::Loss,
    message: "The .NET runtime dropped events while recording",
    remedy: Some("Record with a larger buffer, or with fewer keywords."),
};

const TRUNCATED: DiagnosticKind = DiagnosticKind {
    name: "truncated_file",
    severity: Severity::Loss,
    message: "The .NET events are cut short, so the closing rundown that names methods may be missing",
    remedy: Some("Stop the recording before the process is killed, and before copying the file."),
};

const DAMAGED_BLOCKS: DiagnosticKind = DiagnosticKind {
    name: "damaged_blocks",
    severity: Severity::Loss,
    message: "Blocks are damaged, or hold events that nothing defines; the rest was read",
    remedy: Some("Copy the file again from where it was recorded."),
};

/// The runtime's own, for a stream that states none.
const USUAL_INTERVAL_NS: i64 = 1_000_000;

/// How a stream joins a trace that holds more than it.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The trace's time at the stream's start.
    pub start_ns: i64,
    /// Events after this, or before zero, only name code.
    pub end_ns: i64,
    /// Whose events they are.
    pub process: ProcessId,
}

/// Rows take the stack of their event at once.
struct Sink<'w> {
    writer: &'w mut TraceWriter,
    stack: Option<StackId>,
}

impl RowSink for Sink<'_> {
    type Stack = Option<StackId>;

    fn writer(&mut self) -> &mut TraceWriter {
        self.writer
    }

    fn stack(&mut self) -> Self::Stack {
        self.stack
    }

    fn push_with(&mut self, row: &impl TimedRow, stack: Self::Stack) {
        let row = self.writer.push(row);
        stack.into_iter().for_each(|stack| self.writer.set_stack(row, stack));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    /// Of every managed thread, running or not.
    ThreadSample,
    CpuSample,
    ProcessInfo,
    UniversalSystem,
    Plain,
}

#[derive(Clone, Copy)]
struct Known {
    treatment: Treatment,
    role: Role,
    activity: Option<Activity>,
    rows: Option<EventRows>,
}

struct Importer<'w> {
    sink: Sink<'w>,
    header: Header,
    placement: Option<Placement>,
    kinds: Vec<Option<Known>>,
    /// By the hash of the addresses, the process and its epoch.
    stacks: IdCache<StackId>,
    threads: FastMap<(Option<u32>, u32), (ProcessId, ThreadId)>,
    cpu_kind: Option<SampleKindId>,
    thread_time_kind: Option<SampleKindId>,
    rounds: FastMap<ProcessId, Rounds>,
    runtime: Runtime<Option<StackId>>,
    spans: Spans<Option<StackId>>,
    universal: Universal,
    latest_ns: i64,
}

/// A damaged file gives what it holds, and diagnostics.
pub fn import(
    input: &Input,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> std::result::Result<(), Error> {
    import_into(input, writer, None, progress).map(drop)
}

/// The same, into a trace of the process that wrote it, if `placement` says where. Returns where its methods lay.
pub fn import_into(
    input: &Input,
    writer: &mut TraceWriter,
    placement: Option<Placement>,
    progress: &Progress,
) -> std::result::Result<Vec<Region>, Error> {
    progress.begin("Reading", input.len());
    let mut reader = Reader::new(BufReader::with_capacity(1 << 16, input.reader()))?;
    let header = reader.header.clone();
    if placement.is_none() {
        writer.manifest.source = "nettrace".into();
        writer.manifest.origin_unix_ns = header.start_unix_ns;
        writer.manifest.machine.cpus = header.cpus;
    }
    let mut importer = Importer {
        sink: Sink { writer, stack: None },
        header,
        placement,
        kinds: Vec::new(),
        stacks: Default::default(),
        threads: Default::default(),
        cpu_kind: None,
        thread_time_kind: None,
        rounds: Default::default(),
        runtime: Runtime::default(),
        spans: Spans::default(),
        universal: Universal::default(),
        latest_ns: 0,
    };
    let mut position = 0;
    while reader.advance(&mut |event| importer.add(&event))? {
        progress.advance(reader.position - std::mem::replace(&mut position, reader.position));
    }

    for (pid, tid, name) in std::mem::take(&mut reader.contents.thread_names) {
        let thread = importer.owner(pid, tid).1;
        importer.sink.writer.names.threads[thread].name = Some(name);
    }
    let Importer { mut sink, mut runtime, spans, latest_ns, .. } = importer;
    let methods = runtime.take_methods();
    runtime.finish(&mut sink, latest_ns);
    spans.finish(&mut sink, latest_ns);
    report_losses(&reader, sink.writer);
    Ok(methods)
}

fn report_losses(reader: &Reader<impl std::io::Read>, writer: &mut TraceWriter) {
    writer.manifest.lost_events += reader.lost_events();
    if reader.lost_events() > 0 {
        writer.diagnose(&LOST_EVENTS, reader.lost_events(), None);
    }
    if reader.is_cut_short {
        writer.diagnose_with(&TRUNCATED, None, || format!("at offset {}", reader.position));
    }
    let damaged = reader.damaged_blocks + reader.contents.undefined_events.min(1);
    if damaged > 0 {
        let offset = reader.first_damage.unwrap_or(reader.position);
        writer.diagnose_with(&DAMAGED_BLOCKS, None, || format!("first at offset {offset}"));
        writer.diagnose(&DAMAGED_BLOCKS, damaged - 1, None);
    }
}

impl Importer<'_> {
    #[inline]
    fn owner(&mut self, pid: Option<u32>, tid: u32) -> (ProcessId, ThreadId) {
        *self.threads.entry((pid, tid)).or_insert_with(|| {
            let writer = &mut *self.sink.writer;
            let process = self
                .placement
                .map_or_else(|| writer.process(pid.unwrap_or(0)), |placement| placement.process);
            writer.names.processes[process].bits = Some(if self.header.is_64_bit { 64 } else { 32 });
            let is_it = |thread: &tables::Thread| (thread.process, thread.tid) == (Some(process), Some(tid));
            let known = self
                .placement
                .and_then(|_| writer.names.threads.entries().rfind(|(_, thread)| is_it(thread)));
            (process, known.map(|(id, _)| id).unwrap_or_else(|| writer.thread_in(process, tid)))
        })
    }

    fn learn(&mut self, kind: &EventKind) -> Known {
        let treatment = match (&*kind.provider, &*kind.name) {
            ("Microsoft-DotNETCore-SampleProfiler", _) => Treatment::ThreadSample,
            ("Universal.Events", "cpu") => Treatment::CpuSample,
            ("Universal.System", _) => Treatment::UniversalSystem,
            ("Microsoft-DotNETCore-EventPipe", "ProcessInfo") => Treatment::ProcessInfo,
            _ => Treatment::Plain,
        };
        let event_type = kind.event_type();
        let role = Role::of(&event_type);
        let activity =
            role.makes_spans().then(|| self.spans.activity(self.sink.writer, &event_type, 0)).flatten();
        Known { treatment, role, activity, rows: None }
    }

    #[inline]
    fn stack(&mut self, event: &Event, process: ProcessId, time_ns: i64) -> Option<StackId> {
        let writer = &mut *self.sink.writer;
        let mut addresses = Some(event.stack).filter(|stack| !stack.rest().is_empty())?;
        let number = process.index() as u32;
        let key = CacheKey::new(event.stack_hash, writer.epoch(Some(process)) << 32 | u64::from(number))
            .moved_by(number);
        self.stacks.get(key).or_else(|| {
            // Each caller's is a return address, which may lie past the end of its method.
            let addresses = std::iter::from_fn(|| addresses.pointer()).enumerate();
            let addresses = addresses.map(|(depth, address)| address.wrapping_sub((depth > 0).into()));
            let frames: Vec<_> =
                addresses.map(|address| writer.frame_at(Some(process), address, time_ns)).collect();
            writer.stack_of(None, frames.into_iter().rev()).inspect(|&stack| self.stacks.insert(key, stack))
        })
    }

    fn add(&mut self, event: &Event) {
        let time_ns = event.time_ns + self.placement.map_or(0, |placement| placement.start_ns);
        if self.kinds.len() <= event.kind_number {
            self.kinds.resize(event.kind_number + 1, None);
        }
        let mut known = self.kinds[event.kind_number].unwrap_or_else(|| self.learn(event.kind));
        if let Some(Placement { process, end_ns, .. }) = self.placement
            && !(0..=end_ns).contains(&time_ns)
        {
            self.kinds[event.kind_number] = Some(known);
            return self.runtime.add_code(self.sink.writer, known.role, process, time_ns, event.payload);
        }
        let (process, thread) = self.owner(event.pid, event.tid);
        self.sink.writer.manifest.records += 1;
        self.latest_ns = self.latest_ns.max(time_ns);
        self.sink.stack = self.stack(event, process, time_ns);
        if matches!(known.treatment, Treatment::ThreadSample | Treatment::CpuSample) {
            self.add_sample(event, known.treatment, (process, thread), time_ns);
        } else {
            let fields = event.fields();
            let rows = *known.rows.get_or_insert_with(|| {
                EventRows::new(self.sink.writer, &event.kind.event_type(), event.kind.layout.as_ref())
            });
            let occurrence = Occurrence {
                time_ns,
                thread: Some(thread),
                activity: event.activity,
                fields: fields.as_ref(),
            };
            self.add_row(event, rows, &occurrence);
            self.runtime.add_code(self.sink.writer, known.role, process, time_ns, event.payload);
            self.runtime.add(&mut self.sink, known.role, &occurrence);
            if let Some(activity) = known.activity {
                self.spans.add(&mut self.sink, activity, &occurrence);
                self.runtime.add_activity(&mut self.sink, activity, &occurrence, event.related_activity);
            }
            match (known.treatment, &fields) {
                (Treatment::ProcessInfo, Some(fields)) if self.placement.is_none() => {
                    describe(self.sink.writer, process, fields)
                }
                (Treatment::UniversalSystem, Some(fields)) => {
                    _ = self.universal.add(self.sink.writer, process, time_ns, &event.kind.name, fields)
                }
                _ => {}
            }
        }
        self.kinds[event.kind_number] = Some(known);
    }

    fn add_sample(
        &mut self,
        event: &Event,
        treatment: Treatment,
        (process, thread): (ProcessId, ThreadId),
        time_ns: i64,
    ) {
        let writer = &mut *self.sink.writer;
        let interval_ns = self
            .header
            .sample_interval_ns
            .filter(|&interval_ns| interval_ns > 0)
            .unwrap_or(USUAL_INTERVAL_NS);
        writer.manifest.sample_interval_ns.get_or_insert(interval_ns);
        let sample = if treatment == Treatment::CpuSample {
            let kind = *self.cpu_kind.get_or_insert_with(|| writer.sample_kind(&SampleKind::cpu()));
            // Its one field, `Value`, is how many intervals it stands for: see UniversalProviders.md in PerfView.
            let intervals = event.fields().and_then(|fields| fields.iter().next()?.1.bits()).unwrap_or(1);
            Sample::new(time_ns, kind, intervals as f64 * interval_ns as f64)
        } else {
            let declare = || writer.sample_kind(&SampleKind::new(SampleKind::THREAD_TIME, "ns"));
            let kind = *self.thread_time_kind.get_or_insert_with(declare);
            let weight_ns = self.rounds.entry(process).or_default().weigh(thread, time_ns);
            Sample::new(time_ns, kind, weight_ns.unwrap_or(interval_ns) as f64)
        };
        writer.push(&Sample { thread: Some(thread), cpu: event.cpu, stack: self.sink.stack, ..sample });
    }

    fn add_row(&mut self, event: &Event, rows: EventRows, occurrence: &Occurrence) {
        let details = EventDetails {
            cpu: event.cpu,
            related_activity: event.related_activity,
            payload: event.payload,
            is_exhaustive: occurrence.fields.is_some_and(Decoded::is_exhaustive),
            extra: Vec::new(),
        };
        let row = rows.push(self.sink.writer, occurrence, details);
        self.sink.stack.into_iter().for_each(|stack| self.sink.writer.set_stack(row, stack));
    }
}

fn describe(writer: &mut TraceWriter, process: ProcessId, fields: &Decoded) {
    let row = &mut writer.names.processes[process];
    let machine = &mut writer.manifest.machine;
    row.command_line = fields.text("CommandLine").map(Into::into);
    let program = row.program_and_arguments().0.rsplit(['/', '\\']).next().unwrap_or_default();
    row.name =
        Some(program.strip_suffix(".exe").unwrap_or(program).to_owned()).filter(|name| !name.is_empty());
    machine.os = fields.text("OSInformation");
    machine.arch = fields.text("ArchInformation").map(|arch| match &*arch {
        "x64" => "x86_64".into(),
        "arm64" => "aarch64".into(),
        _ => arch,
    });
}
