//! The second reading: each sample, as rows.

use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::tables::{Event, Sample, SampleKind};
use tracewell_model::{EventTypeId, SampleKindId, TraceWriter};

use super::attr::RawSample;
use super::deferred::{self, UserChains};
use super::header::Header;
use super::stacks::{Found, Known, Stacks, Wanted, context_of};
use super::stream::{Record, kind};
use super::tasks::Tasks;
use super::unwind::{Walk, Walker};
use crate::diagnostics;
use crate::perf::jit::JitMaps;
use crate::perf::names::{Clocks, OFF_CPU, event_type};

#[derive(Clone, Copy)]
struct Declared {
    kind: SampleKindId,
    /// For a tracepoint.
    event_type: Option<EventTypeId>,
    is_off_cpu: bool,
}

/// Declares each event that has samples.
fn declare_events(header: &Header, writer: &mut TraceWriter) -> Vec<Option<Declared>> {
    let attrs = &header.attrs.all;
    let mut declared = vec![None; attrs.len()];
    let mut order: Vec<usize> = (0..attrs.len()).filter(|&event| attrs[event].samples > 0).collect();
    // Counters as they were asked for, then tracepoints from the commonest.
    order.sort_by_key(|&event| {
        attrs[event].is_tracepoint().then_some(std::cmp::Reverse(attrs[event].samples))
    });
    let mut clocks = Clocks::default();
    for event in order {
        let attr = &attrs[event];
        let name = header.event_name(event);
        let is_off_cpu = name == OFF_CPU;
        let kind = if attr.is_clock() && clocks.is_cpu_time(&name) {
            writer.manifest.sample_interval_ns = i64::try_from(attr.usual_period()).ok();
            SampleKind::cpu()
        } else {
            SampleKind::new(&name, if attr.is_clock() || is_off_cpu { "ns" } else { "count" })
        };
        let event_type = attr.is_tracepoint().then(|| writer.event_type(&event_type(&name)));
        declared[event] = Some(Declared { kind: writer.sample_kind(&kind), event_type, is_off_cpu });
    }
    declared
}

/// One core looks for so many stacks in a row that its waits for memory overlap.
const SAMPLES_IN_TASK: usize = 128;
/// Samples with copies of their stacks are so large that a run has few.
const FEWEST_TASKS: usize = 8;

struct Parsed<'a> {
    /// The position of its event.
    event: usize,
    sample: RawSample<'a>,
    found: Option<Found>,
    walk: Option<Box<Walk>>,
}

/// What can be done for a sample on any thread.
struct Parser<'a> {
    header: &'a Header,
    events: &'a [Option<Declared>],
    tasks: &'a Tasks,
    known: &'a Known,
    walker: &'a Walker,
    writer: &'a TraceWriter,
}

impl Parser<'_> {
    #[inline]
    fn parse<'b>(&self, body: &'b [u8]) -> Option<Parsed<'b>> {
        let event = self.header.attrs.of_sample(body)?;
        let mut sample = self.header.attrs.all[event].sample(body)?;
        if self.events[event]?.is_off_cpu && !sample.raw.is_empty() {
            sample = sample.embedded()?;
        }
        Some(Parsed { event, sample, found: None, walk: self.walk(event, &sample).map(Box::new) })
    }

    /// `None` also for the first samples of a thread that no record has named.
    #[inline]
    fn walk(&self, event: usize, sample: &RawSample<'_>) -> Option<Walk> {
        let task = sample.task.filter(|_| !sample.stack.is_empty())?;
        let space = &self.tasks.spaces[self.tasks.known_tenure(task, sample.time)?.space];
        self.walker.walk(sample, &self.header.attrs.all[event], (space, &self.tasks.layers), self.writer)
    }

    #[inline]
    fn wanted<'b>(&'b self, Parsed { event, sample, .. }: &Parsed<'b>) -> Option<Wanted<'b>> {
        let tenure = self.tasks.known_tenure(sample.task?, sample.time)?;
        let context = context_of(Some(tenure.space), sample.time, self.tasks);
        Wanted::of(sample, &self.header.attrs.all[*event], context)
            .filter(|_| deferred::split(sample.chain).is_none())
    }

    /// `None` for a sample that cannot be read.
    fn parse_all<'b>(&self, records: &[Record<'b>]) -> Vec<Option<Parsed<'b>>> {
        let mut samples = Vec::with_capacity(records.len());
        let bodies = records.iter().filter(|record| record.kind == kind::SAMPLE).map(|record| record.body);
        samples.extend(bodies.map(|body| self.parse(body)));
        let wanted: Vec<_> = samples.iter().flatten().map(|parsed| self.wanted(parsed)).collect();
        for (parsed, found) in samples.iter_mut().flatten().zip(self.known.find(&wanted, self.writer)) {
            parsed.found = found;
        }
        samples
    }
}

pub struct Samples<'a> {
    header: &'a Header,
    events: Vec<Option<Declared>>,
    tasks: Tasks,
    user_chains: UserChains,
    stacks: Stacks<'a>,
    walker: Walker,
    /// The latest value of each counter that samples read, by its id and, if each thread has its own, the tid.
    readings: FastMap<(u64, Option<u32>), u64>,
    has_idle: bool,
    has_work: bool,
}

impl<'a> Samples<'a> {
    pub fn new(
        header: &'a Header,
        tasks: Tasks,
        user_chains: UserChains,
        jit: &'a JitMaps,
        writer: &mut TraceWriter,
    ) -> Self {
        Self {
            header,
            events: declare_events(header, writer),
            tasks,
            user_chains,
            stacks: Stacks::new(jit),
            walker: Walker::new(writer),
            readings: FastMap::default(),
            has_idle: false,
            has_work: false,
        }
    }

    pub fn add_run(&mut self, run: &[Record<'_>], writer: &mut TraceWriter) {
        let Self { header, events, tasks, stacks, walker, .. } = self;
        let parser = Parser { header, events, tasks, known: &stacks.known, walker, writer };
        let task_size = (run.len() / FEWEST_TASKS).clamp(1, SAMPLES_IN_TASK);
        let samples: Vec<_> = run.par_chunks(task_size).map(|records| parser.parse_all(records)).collect();
        for part in &samples {
            let found = part.iter().flatten().filter_map(|parsed| parsed.found.as_ref());
            found.for_each(|found| self.stacks.known.anticipate(found));
            for parsed in part {
                if parsed.as_ref().and_then(|parsed| self.complete_and_add(parsed, writer)).is_none() {
                    writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
                }
            }
        }
    }

    pub fn are_all_idle(&self) -> bool {
        self.has_idle && !self.has_work
    }

    #[inline]
    fn complete_and_add(&mut self, parsed: &Parsed<'_>, writer: &mut TraceWriter) -> Option<()> {
        let deferred = if parsed.found.is_some() { None } else { deferred::split(parsed.sample.chain) };
        let Some((kernel, cookie)) = deferred else {
            return self.add(parsed, writer);
        };
        let whole = self.user_chains.complete(kernel, cookie);
        if whole.is_none() {
            writer.diagnose(&diagnostics::NO_USER_STACK, 1, None);
        }
        let mut sample = parsed.sample;
        sample.chain = whole.as_deref().unwrap_or(kernel);
        self.add(&Parsed { event: parsed.event, sample, found: None, walk: None }, writer)
    }

    #[inline]
    fn add(&mut self, parsed: &Parsed<'_>, writer: &mut TraceWriter) -> Option<()> {
        let Parsed { event, ref sample, found, ref walk } = *parsed;
        let attr = &self.header.attrs.all[event];
        let Declared { kind, event_type, .. } = self.events[event]?;
        let tenure = sample.task.and_then(|task| self.tasks.tenure(task, sample.time, writer));
        let stack = match found {
            Some(found) => self.stacks.complete(found, sample, &self.tasks, writer),
            None => {
                let context = context_of(tenure.map(|tenure| tenure.space), sample.time, &self.tasks);
                let late_walk = tenure.filter(|_| walk.is_none()).and_then(|tenure| {
                    self.walker.walk(
                        sample,
                        attr,
                        (&self.tasks.spaces[tenure.space], &self.tasks.layers),
                        writer,
                    )
                });
                self.stacks.of(
                    sample,
                    walk.as_deref().or(late_walk.as_ref()),
                    attr,
                    context,
                    &self.tasks,
                    writer,
                )
            }
        };
        let time_ns = self.tasks.trace_time(sample.time);
        let thread = tenure.map(|tenure| tenure.thread);
        let cpu = sample.cpu.and_then(|cpu| u16::try_from(cpu).ok());
        let weight = sample.period.unwrap_or_else(|| attr.usual_period()) as f64;
        let idle = sample.task == Some((0, 0)) && event_type.is_none();
        self.has_idle |= idle;
        self.has_work |= !idle && event_type.is_none();
        let row = Sample { thread, cpu, stack, idle, ..Sample::new(time_ns, kind, weight) };
        if attr.has_readings() {
            let tid = sample.task.filter(|_| attr.is_inherited).map(|(_, tid)| tid);
            self.add_readings(sample, tid, &row, writer);
        } else {
            writer.push(&row);
        }
        if let Some(event) = event_type {
            let (fields, own_type) = self.header.tracepoints.decode(attr.config, sample.raw).unzip();
            let event = own_type.flatten().map_or(event, |own| writer.event_type(&own));
            let payload = (fields.is_none() && !sample.raw.is_empty()).then(|| sample.raw.to_vec());
            writer.push(&Event { time_ns, thread, cpu, event, fields, payload, stack });
        }
        Some(())
    }

    /// Each counter that has moved gets a sample of that much, as in perf's `deliver_sample_value`.
    fn add_readings(
        &mut self,
        sample: &RawSample<'_>,
        tid: Option<u32>,
        row: &Sample,
        writer: &mut TraceWriter,
    ) {
        for (id, value) in sample.readings() {
            let before =
                self.readings.insert((id, tid), value).filter(|&before| before <= value).unwrap_or(0);
            let declared = self.header.attrs.by_id.get(&id).and_then(|&event| self.events[event]);
            if let Some(Declared { kind, .. }) = declared.filter(|_| value > before) {
                writer.push(&Sample { kind, weight: (value - before) as f64, ..*row });
            }
        }
    }
}
