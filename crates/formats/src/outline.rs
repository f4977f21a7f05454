//! What every export is made from: one event's samples, over a tree of named calls.

use serde::{Deserialize, Serialize};
use tracewell_base::FastMap;
use tracewell_model::tables::{Process, Sample, SampleKind};
use tracewell_model::{BROKEN, FrameId, FrameNames, Id, ModuleId, NameId, StackId, ThreadId, Trace};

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

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// `folder/module!function`.
    pub long_name: Box<str>,
    pub module: Option<ModuleId>,
    pub file: Option<NameId>,
    pub line: Option<u32>,
}

impl Function {
    pub fn short_name(&self) -> &str {
        tracewell_stacks::short_name(&self.long_name)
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Functions,
    /// For a format with no threads: stacks begin with a frame for the process and one for the thread.
    TaskFrames,
    /// Each source line is a function of its own.
    Lines,
}

pub struct Outline<'a> {
    pub trace: &'a Trace,
    pub kind: SampleKind,
    pub functions: Vec<Function>,
    pub calls: Vec<Call>,
    /// In time order.
    pub leaves: Vec<Leaf>,
}

struct Builder<'a> {
    outline: Outline<'a>,
    detail: Detail,
    frame_names: FrameNames,
    functions: FastMap<Function, usize>,
    frames: FastMap<FrameId, Vec<usize>>,
    calls: FastMap<Call, usize>,
    stacks: FastMap<(Option<ThreadId>, StackId), Option<usize>>,
}

fn intern<T: Clone + Eq + std::hash::Hash>(
    index: &mut FastMap<T, usize>,
    rows: &mut Vec<T>,
    row: T,
) -> usize {
    *index.entry(row).or_insert_with_key(|row| {
        rows.push(row.clone());
        rows.len() - 1
    })
}

impl Builder<'_> {
    fn label(&mut self, caller: Option<usize>, text: &str) -> Option<usize> {
        let function = Function { long_name: text.into(), ..Function::default() };
        let function = intern(&mut self.functions, &mut self.outline.functions, function);
        Some(intern(&mut self.calls, &mut self.outline.calls, Call { caller, function }))
    }

    fn frame(&mut self, caller: Option<usize>, frame: FrameId) -> Option<usize> {
        let names = &self.outline.trace.names;
        let functions = self.frames.entry(frame).or_insert_with(|| {
            let function = |(depth, long_name): (usize, &str)| {
                let source = names.symbols(frame).get(depth).filter(|_| self.detail == Detail::Lines);
                let (file, line) = source.map_or((None, None), |symbol| (symbol.file, symbol.line));
                let function =
                    Function { long_name: long_name.into(), module: names.frames[frame].module, file, line };
                intern(&mut self.functions, &mut self.outline.functions, function)
            };
            self.frame_names.get(frame).iter().map(AsRef::as_ref).enumerate().map(function).collect()
        });
        let call = |caller, &function| {
            Some(intern(&mut self.calls, &mut self.outline.calls, Call { caller, function }))
        };
        functions.iter().fold(caller, call)
    }

    fn stack(
        &mut self,
        root: Option<usize>,
        thread: Option<ThreadId>,
        stack: Option<StackId>,
    ) -> Option<usize> {
        let names = &self.outline.trace.names;
        let (mut call, mut unseen) = (root, Vec::new());
        for stack in std::iter::successors(stack, |&stack| names.stacks[stack].parent) {
            if let Some(&known) = self.stacks.get(&(thread, stack)) {
                call = known;
                break;
            }
            unseen.push(stack);
        }
        for stack in unseen.into_iter().rev() {
            let node = names.stacks[stack];
            let process =
                thread.and_then(|thread| names.process_of(thread)).filter(|_| node.parent.is_none());
            if process.is_some_and(|process| !names.is_believable_start(process, node.frame))
                && &*self.frame_names.get(node.frame)[0] != BROKEN
            {
                call = self.label(call, BROKEN);
            }
            call = self.frame(call, node.frame);
            self.stacks.insert((thread, stack), call);
        }
        call
    }
}

impl<'a> Outline<'a> {
    /// The samples of `event`, or of the trace's first, without idle ones: those that `stacks` shows.
    pub fn new(trace: &'a Trace, event: Option<&str>, detail: Detail) -> Result<Self> {
        let names = &trace.names;
        let is_wanted = |kind: &SampleKind| event.is_none_or(|event| kind.name.eq_ignore_ascii_case(event));
        let Some((chosen, kind)) = names.sample_kinds.entries().find(|(_, kind)| is_wanted(kind)) else {
            let events: Vec<&str> = names.sample_kinds.iter().map(|kind| &*kind.name).collect();
            return Err(Error::Invalid(match event.filter(|_| !events.is_empty()) {
                Some(event) => {
                    format!("there is no sampling event `{event}`; choose from: {}", events.join(", "))
                }
                None => "the trace has no samples to export".into(),
            }));
        };
        let (mut leaves, mut cpu_ns) = (Vec::new(), FastMap::<_, f64>::default());
        trace.for_each(|sample: Sample| {
            if sample.kind == chosen && !sample.idle && sample.weight.is_finite() {
                *cpu_ns.entry(sample.thread).or_default() +=
                    if kind.unit == "ns" { sample.weight } else { 0.0 };
                leaves.push((sample, None));
            }
        })?;

        let outline =
            Self { trace, kind: kind.clone(), functions: Vec::new(), calls: Vec::new(), leaves: Vec::new() };
        let (functions, frames, calls, stacks) = Default::default();
        let mut builder = Builder {
            outline,
            detail,
            frame_names: FrameNames::new(names),
            functions,
            frames,
            calls,
            stacks,
        };
        let mut roots = FastMap::default();
        for (sample, call) in &mut leaves {
            let root = sample.thread.filter(|_| detail == Detail::TaskFrames).and_then(|thread| {
                *roots.entry(thread).or_insert_with(|| {
                    let labels = names.process_of(thread).map(Process::label).into_iter();
                    let labels = labels.chain([names.threads[thread].label(cpu_ns[&sample.thread])]);
                    labels.fold(None, |caller, label| builder.label(caller, &label))
                })
            });
            *call = builder.stack(root, sample.thread, sample.stack);
        }
        Ok(Self { leaves, ..builder.outline })
    }

    pub fn is_time(&self) -> bool {
        self.kind.unit == "ns"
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
        let (row, process) =
            (thread.map(|id| &names.threads[id]), thread.and_then(|id| names.process_of(id)));
        Task {
            process_row: row.and_then(|row| row.process).map(Id::index),
            pid: process.and_then(|process| process.pid),
            tid: row.and_then(|row| row.tid),
            process: process.and_then(|process| process.name.as_deref()),
            thread: row.and_then(|row| row.name.as_deref()),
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
