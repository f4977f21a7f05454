//! Beginnings and ends, paired into spans. Those of a thread also nest into its stack at each moment.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use tracewell_base::FastMap;
use tracewell_model::tables::{Sample, SampleKind, Span};
use tracewell_model::{FrameId, Id, NameId, SampleKindId, StackId, ThreadId, TraceWriter};

use crate::diagnostics;

/// Deeper slices have lost their ends. They are spans, and no frames.
const MAX_DEPTH: usize = 512;

#[derive(Clone, Copy)]
pub struct Edge {
    pub time_ns: i64,
    /// `None` for an end, which is that of whatever began last.
    pub frame: Option<FrameId>,
    pub detail: Option<NameId>,
    pub thread: Option<ThreadId>,
    pub stack: Option<StackId>,
}

impl Edge {
    pub fn end(time_ns: i64) -> Self {
        Self { time_ns, frame: None, detail: None, thread: None, stack: None }
    }

    fn push_span(&self, end_ns: i64, clipped: bool, writer: &mut TraceWriter) {
        let Self { time_ns, detail, thread, stack, frame } = *self;
        let name = frame.and_then(|frame| writer.names.frames[frame].name);
        writer.push(&Span {
            time_ns,
            duration_ns: (end_ns - time_ns).max(0),
            thread,
            name,
            detail,
            clipped,
            stack,
        });
    }
}

#[derive(Clone, Copy)]
pub enum Lane {
    Thread(ThreadId),
    /// Any other track, by a number that no other has.
    Other(u64),
}

#[derive(Default)]
struct Timeline {
    waiting: VecDeque<Edge>,
    open: Vec<(Edge, StackId)>,
    /// From when its time is not yet in a sample. `None` while it does not count.
    counts_from_ns: Option<i64>,
    cpu: Option<u16>,
}

#[derive(Default)]
pub struct Slices {
    threads: Vec<Timeline>,
    others: FastMap<u64, Vec<Edge>>,
    /// Those that came with their ends.
    whole: Vec<(ThreadId, Edge, i64)>,
    /// Where switches say when threads ran, only that time counts, so that it adds up with their waits.
    counts_only_running: bool,
    counts_time: bool,
    kind: Option<SampleKindId>,
    unmatched: u64,
}

impl Slices {
    #[inline]
    fn timeline(&mut self, thread: ThreadId) -> &mut Timeline {
        if thread.index() >= self.threads.len() {
            self.threads.resize_with(thread.index() + 1, Timeline::default);
        }
        &mut self.threads[thread.index()]
    }

    /// In any order, before [`Self::sort`].
    #[inline]
    pub fn add(&mut self, lane: Lane, edge: Edge) {
        match lane {
            Lane::Thread(thread) => self.timeline(thread).waiting.push_back(edge),
            Lane::Other(key) => self.others.entry(key).or_default().push(edge),
        }
    }

    pub fn add_whole(&mut self, thread: ThreadId, begin: Edge, end_ns: i64) {
        self.whole.push((thread, begin, end_ns));
    }

    /// From here on, each thread's calls come in time order.
    pub fn sort(&mut self, has_switches: bool, more_will_come: bool) {
        let mut whole = std::mem::take(&mut self.whole);
        whole.sort_by_key(|&(_, begin, end_ns)| (begin.time_ns, Reverse(end_ns)));
        for (thread, begin, end_ns) in whole {
            self.timeline(thread).waiting.extend([begin, Edge::end(end_ns)]);
        }
        for timeline in &mut self.threads {
            let edges = timeline.waiting.make_contiguous();
            // Sorting takes room for a copy, even of what is in order.
            if !edges.is_sorted_by_key(|edge| edge.time_ns) {
                edges.sort_by_key(|edge| edge.time_ns);
            }
        }
        self.counts_only_running = has_switches;
        self.counts_time = more_will_come || self.threads.iter().any(|timeline| !timeline.waiting.is_empty());
    }

    fn count_until(&mut self, thread: ThreadId, time_ns: i64, writer: &mut TraceWriter) {
        let timeline = &mut self.threads[thread.index()];
        let stack = timeline.open.last().map(|&(_, stack)| stack);
        if let Some(from_ns) = timeline.counts_from_ns
            && from_ns < time_ns
            && (stack.is_some() || self.counts_only_running)
        {
            let declare = || writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
            let sample = Sample::lasting(from_ns, *self.kind.get_or_insert_with(declare), time_ns - from_ns);
            writer.push(&Sample { thread: Some(thread), cpu: timeline.cpu, stack, ..sample });
        }
        if timeline.counts_from_ns.is_some() || !self.counts_only_running {
            timeline.counts_from_ns = Some(time_ns);
        }
    }

    fn apply(&mut self, thread: ThreadId, edge: Edge, writer: &mut TraceWriter) {
        self.count_until(thread, edge.time_ns, writer);
        let open = &mut self.threads[thread.index()].open;
        if let Some(frame) = edge.frame {
            let outer = open.last().map(|&(_, stack)| stack);
            let stack =
                outer.filter(|_| open.len() >= MAX_DEPTH).unwrap_or_else(|| writer.stack(outer, frame));
            open.push((edge, stack));
        } else if let Some((begin, _)) = open.pop() {
            begin.push_span(edge.time_ns, false, writer);
        } else {
            self.unmatched += 1;
        }
    }

    fn advance(&mut self, thread: ThreadId, time_ns: i64, writer: &mut TraceWriter) {
        while let Some(edge) = self.timeline(thread).waiting.pop_front_if(|edge| edge.time_ns <= time_ns) {
            self.apply(thread, edge, writer);
        }
    }

    /// After [`Self::sort`].
    pub fn add_now(&mut self, thread: ThreadId, edge: Edge, writer: &mut TraceWriter) {
        self.advance(thread, edge.time_ns, writer);
        self.apply(thread, edge, writer);
    }

    /// The slices that a thread is in.
    #[inline]
    pub fn stack_at(&mut self, thread: ThreadId, time_ns: i64, writer: &mut TraceWriter) -> Option<StackId> {
        self.counts_time.then_some(())?;
        self.advance(thread, time_ns, writer);
        self.threads[thread.index()].open.last().map(|&(_, stack)| stack)
    }

    /// The thread runs on `cpu` from now on, or with `None` it stops.
    #[inline]
    pub fn switch(&mut self, thread: ThreadId, cpu: Option<u16>, time_ns: i64, writer: &mut TraceWriter) {
        if !self.counts_time {
            return;
        }
        if cpu.is_some() {
            self.forget(thread);
        }
        self.advance(thread, time_ns, writer);
        self.count_until(thread, time_ns, writer);
        let timeline = &mut self.threads[thread.index()];
        (timeline.counts_from_ns, timeline.cpu) = (cpu.map(|_| time_ns), cpu);
    }

    /// It is not known when the thread stopped running.
    pub fn forget(&mut self, thread: ThreadId) {
        self.timeline(thread).counts_from_ns = None;
    }

    /// What never ends lasts as long as its thread, or the trace.
    pub fn finish(mut self, end_ns: i64, writer: &mut TraceWriter) {
        for thread in (0..self.threads.len()).map(ThreadId::new) {
            self.advance(thread, i64::MAX, writer);
            let end_ns = writer.names.threads[thread].end_ns.unwrap_or(end_ns);
            self.count_until(thread, end_ns, writer);
            for (begin, _) in std::mem::take(&mut self.threads[thread.index()]).open {
                begin.push_span(end_ns, true, writer);
            }
        }
        for mut edges in self.others.into_iter().collect::<BTreeMap<_, _>>().into_values() {
            edges.sort_by_key(|edge| edge.time_ns);
            let mut open = Vec::new();
            for edge in edges {
                if edge.frame.is_some() {
                    open.push(edge);
                } else if let Some(begin) = open.pop() {
                    begin.push_span(edge.time_ns, false, writer);
                } else {
                    self.unmatched += 1;
                }
            }
            open.iter().for_each(|begin| begin.push_span(end_ns, true, writer));
        }
        if self.unmatched > 0 {
            writer.diagnose(&diagnostics::EARLIER_SPANS, self.unmatched, None);
        }
    }
}
