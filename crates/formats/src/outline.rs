//! What every export is made from: one event's samples, over a tree of named calls.

use serde::{Deserialize, Serialize};
use tracewell_base::without_options;
use tracewell_frames::{Detail, FrameNames, Origin, Translator};
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{Id, SampleKindId, ThreadId, TimeRange, Trace};
use tracewell_stacks::{ProfileBuilder, StackKey, TimeAxis};

use crate::error::{Error, Result};

/// Left in a file whose format has no place for what was sampled, so that it reads back the same.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub event: String,
    pub unit: String,
    /// How many nanoseconds stand for one unit, in a format that knows only time.
    pub ns_per_unit: f64,
}

impl Note {
    pub fn kind(&self) -> SampleKind {
        SampleKind::new(&self.event, &self.unit)
    }
}

/// A caller comes before its callees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub caller: Option<usize>,
    pub function: usize,
}

/// A sample, and the position of its innermost call.
pub type Leaf = (Sample, Option<usize>);

pub struct Outline<'a> {
    pub trace: &'a Trace,
    pub kind: SampleKind,
    pub functions: Vec<Origin>,
    pub calls: Vec<Call>,
    /// In time order.
    pub leaves: Vec<Leaf>,
    drops_arguments: bool,
}

fn choose_kind<'a>(trace: &'a Trace, event: Option<&str>) -> Result<(SampleKindId, &'a SampleKind)> {
    let kinds = &trace.names.sample_kinds;
    let found =
        kinds.entries().find(|(_, kind)| event.is_none_or(|event| kind.name.eq_ignore_ascii_case(event)));
    found.ok_or_else(|| {
        let events: Vec<&str> = kinds.iter().map(|kind| &*kind.name).collect();
        Error::Invalid(match event.filter(|_| !events.is_empty()) {
            Some(event) => {
                format!("there is no sampling event `{event}`; choose from: {}", events.join(", "))
            }
            None => "the trace has no samples to export".into(),
        })
    })
}

/// Only a measured stretch has parts.
fn part_within(range: TimeRange, sample: Sample) -> Option<Sample> {
    let Some(whole_ns) = sample.spread_ns.filter(|&whole_ns| whole_ns > 0) else { return Some(sample) };
    let part_ns = Some(range.overlap_ns(sample.time_ns, whole_ns)).filter(|&part_ns| part_ns > 0)?;
    let weight = (sample.weight * (part_ns as f64 / whole_ns as f64)).round();
    Some(Sample { time_ns: sample.time_ns.max(range.from_ns), spread_ns: Some(part_ns), weight, ..sample })
}

/// A stack's position among the calls, which leave out the empty stack.
fn call_of(stack: StackKey) -> Option<usize> {
    (stack.index() as usize).checked_sub(1)
}

impl<'a> Outline<'a> {
    /// The samples of `event`, or of the trace's first, without idle ones: those that `stacks` shows.
    pub fn new(trace: &'a Trace, event: Option<&str>, detail: Detail) -> Result<Self> {
        let (chosen, kind) = choose_kind(trace, event)?;
        let frame_names = FrameNames::new(&trace.names);
        let mut translator = Translator::new(trace, &frame_names, detail);
        let is_cpu_time = trace.is_cpu_time(kind);
        let mut leaves: Vec<Leaf> = Vec::new();
        let kept = trace.within_cuts(TimeRange::ALL);
        trace.for_each(|sample: Sample| {
            let Some(sample) = part_within(kept, sample) else { return };
            if sample.kind == chosen && !sample.idle && sample.weight.is_finite() {
                if is_cpu_time {
                    translator.add_cpu(sample.thread, sample.weight);
                }
                leaves.push((sample, None));
            }
        })?;

        let mut builder = ProfileBuilder::new(TimeAxis::NONE);
        let mut by_thread: Vec<&mut Leaf> = leaves.iter_mut().collect();
        by_thread.sort_by_key(|(sample, _)| sample.thread);
        for (sample, call) in by_thread {
            *call = call_of(translator.translate(&mut builder, sample.thread, sample.stack).stack);
        }
        let functions = builder.frames().map(|(key, name)| {
            let plain = || Origin { function: name.clone(), module: None, file_and_line: None };
            translator.origins.remove(&key).unwrap_or_else(plain)
        });
        let calls = builder
            .stacks()
            .map(|(caller, frame)| Call { caller: call_of(caller), function: frame.index() as usize });
        Ok(Self {
            trace,
            kind: kind.clone(),
            functions: functions.collect(),
            calls: calls.collect(),
            leaves,
            drops_arguments: detail.drops_arguments,
        })
    }

    /// The short name of each of its functions.
    pub fn short_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|origin| origin.function.short())
    }

    pub fn is_time(&self) -> bool {
        self.kind.is_time()
    }

    pub fn note(&self, ns_per_unit: f64) -> Note {
        Note { event: self.kind.name.clone(), unit: self.kind.unit.clone(), ns_per_unit }
    }

    /// The positions of a stack's functions, outermost first.
    pub fn path(&self, call: Option<usize>) -> Vec<usize> {
        let calls = std::iter::successors(call, |&call| self.calls[call].caller);
        let mut functions: Vec<usize> = calls.map(|call| self.calls[call].function).collect();
        functions.reverse();
        functions
    }

    /// Each thread with its samples, the costliest first.
    pub fn threads(&self) -> Vec<(Task<'a>, Vec<&Leaf>)> {
        let mut threads = std::collections::BTreeMap::<_, Vec<&Leaf>>::new();
        self.leaves.iter().for_each(|leaf| threads.entry(leaf.0.thread).or_default().push(leaf));
        let mut threads: Vec<_> =
            threads.into_iter().map(|(thread, leaves)| (self.task(thread), leaves)).collect();
        threads
            .sort_by_cached_key(|(_, leaves)| -leaves.iter().map(|leaf| leaf.0.weight).sum::<f64>() as i64);
        threads
    }

    pub fn task(&self, thread: Option<ThreadId>) -> Task<'a> {
        let names = &self.trace.names;
        let row = thread.map(|id| &names.threads[id]);
        let process = thread.and_then(|id| names.process_of(id));
        let public = |name: &'a str| if self.drops_arguments { without_options(name) } else { name };
        Task {
            process_row: row.and_then(|row| row.process).map(Id::index),
            pid: process.and_then(|process| process.pid),
            tid: row.and_then(|row| row.tid),
            process: process.and_then(|process| process.name.as_deref()).map(public),
            thread: row.and_then(|row| row.name.as_deref()).map(public),
        }
    }

    /// Fails for a format that draws weights as lengths.
    pub fn refuse_negative_weights(&self, format: &str) -> Result<()> {
        match self.leaves.iter().any(|(sample, _)| sample.weight < 0.0) {
            true => {
                Err(Error::Invalid(format!("{format} cannot hold negative weights; use folded or pprof")))
            }
            false => Ok(()),
        }
    }
}

/// What is known of a thread and its process.
pub struct Task<'a> {
    pub process_row: Option<usize>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub process: Option<&'a str>,
    pub thread: Option<&'a str>,
}
