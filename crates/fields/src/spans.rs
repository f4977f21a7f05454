//! Pairs start events with their stops, as rows of `spans`.

use std::hash::{BuildHasher, Hash};

use tracewell_base::{FastMap, FastSet, Guid};
use tracewell_model::tables::{EventType, Span};
use tracewell_model::{DiagnosticKind, NameId, Severity, ThreadId, TimedRow, TraceWriter};

use crate::decode::Decoded;
use crate::layout::Type;

const START: u16 = 1;
const STOP: u16 = 2;
/// Many providers mark events as starts and never stop them. Past this, the older half is forgotten.
const MAX_OPEN: usize = 1 << 19;
/// How many of the latest starts a stop is compared with.
const MAX_CANDIDATES: usize = 256;

const FORGOTTEN_STARTS: DiagnosticKind = DiagnosticKind {
    name: "forgotten_starts",
    severity: Severity::Warning,
    message: "So many start events had no stop that the oldest were given up, and have no span",
    remedy: None,
};

const UNCLOSED_REGIONS: DiagnosticKind = DiagnosticKind {
    name: "unclosed_regions",
    severity: Severity::Warning,
    message: "Regions started and no event stopped them, so they have no span",
    remedy: Some("Check that the regions file names every event and Version that can stop them"),
};

/// Where a reader's rows go. Some formats give an event's stack only later.
pub trait RowSink {
    /// Stands for an event's stack, in one row.
    type Stack: Copy;

    fn writer(&mut self) -> &mut TraceWriter;

    /// For the event that is being read.
    fn stack(&mut self) -> Self::Stack;

    fn push_with(&mut self, row: &impl TimedRow, stack: Self::Stack);

    /// Writes a row that takes the stack of the event that is being read.
    #[inline]
    fn push(&mut self, row: &impl TimedRow) {
        let stack = self.stack();
        self.push_with(row, stack);
    }
}

/// A provider's event, from whichever format.
pub struct Occurrence<'a> {
    pub time_ns: i64,
    pub thread: Option<ThreadId>,
    pub activity: Option<Guid>,
    pub fields: Option<&'a Decoded<'a>>,
}

impl Occurrence<'_> {
    /// Its first text, which tends to say what it is about.
    pub fn detail(&self) -> Option<String> {
        let (field, value) =
            self.fields?.iter().find(|(field, _)| matches!(field.stored, Type::Utf16 | Type::Text))?;
        Some(field.text(value)).filter(|text| !text.is_empty())
    }
}

/// What a kind of event starts or stops, by its opcode.
#[derive(Clone, Copy)]
pub struct Activity {
    number: usize,
    pub name: NameId,
    pub is_start: bool,
}

/// Starts and stops of one kind, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Series {
    Activity(usize),
    /// The user chose the events.
    Chosen(usize),
}

/// What a start shares with its stop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pairing {
    series: Series,
    shared: u64,
}

impl Pairing {
    pub fn chosen(series: usize, shared: impl Hash) -> Self {
        Self { series: Series::Chosen(series), shared: hash(shared) }
    }
}

struct Open<S> {
    span: Span,
    stack: S,
    /// The hash of its first field, which often says what was started.
    subject: Option<u64>,
    /// Its rank among starts.
    number: usize,
    /// Whether its thread has since started and stopped another that pairs as it does.
    is_passed: bool,
}

pub struct Spans<S> {
    activities: FastMap<NameId, usize>,
    open: FastMap<Pairing, Vec<Open<S>>>,
    open_count: usize,
    started: usize,
    ever_stopped: FastSet<Series>,
}

impl<S> Default for Spans<S> {
    fn default() -> Self {
        Self {
            activities: FastMap::default(),
            open: FastMap::default(),
            open_count: 0,
            started: 0,
            ever_stopped: FastSet::default(),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// `GC/Start` and `RequestStop` are of the activities `GC` and `Request`.
fn activity_name(event: &str, task: u16) -> String {
    let stem = || ["Start", "Stop", "Begin", "End"].into_iter().find_map(|end| event.strip_suffix(end));
    match event.rsplit_once('/').map(|(task, _)| task).or_else(stem) {
        _ if event.starts_with("EventID(") || event.starts_with("Opcode(") => format!("Task({task})"),
        Some("") => format!("Task({task})"),
        stem => stem.unwrap_or(event).trim_end_matches(['_', '.']).into(),
    }
}

impl<S: Copy> Spans<S> {
    /// `task` names an activity whose events have no names.
    pub fn activity(&mut self, writer: &mut TraceWriter, kind: &EventType, task: u16) -> Option<Activity> {
        let opcode = kind.opcode.filter(|opcode| [START, STOP].contains(opcode))?;
        let name = writer.name(&format!("{}/{}", kind.provider, activity_name(&kind.name, task)));
        let next = self.activities.len();
        Some(Activity {
            number: *self.activities.entry(name).or_insert(next),
            name,
            is_start: opcode == START,
        })
    }

    pub fn add(&mut self, sink: &mut impl RowSink<Stack = S>, activity: Activity, event: &Occurrence) {
        let process = event.thread.and_then(|thread| sink.writer().names.threads[thread].process);
        let pairing =
            Pairing { series: Series::Activity(activity.number), shared: hash((process, event.activity)) };
        let first = event.fields.and_then(|fields| fields.iter().next());
        let subject = first.map(|(field, value)| hash((&field.name, field.text(value))));
        if activity.is_start {
            let detail = event.detail().map(|text| sink.writer().name(&text));
            let span = Span {
                time_ns: event.time_ns,
                thread: event.thread,
                name: Some(activity.name),
                detail,
                ..Span::default()
            };
            self.start(sink, pairing, span, subject);
        } else {
            self.stop(sink, pairing, event, None, subject);
        }
    }

    pub fn start(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        pairing: Pairing,
        span: Span,
        subject: Option<u64>,
    ) {
        let stack = sink.stack();
        self.begin(sink.writer(), pairing, (span, stack), subject);
    }

    /// [`Self::start`], for an event that was read earlier.
    pub fn begin(
        &mut self,
        writer: &mut TraceWriter,
        pairing: Pairing,
        (span, stack): (Span, S),
        subject: Option<u64>,
    ) {
        self.open.entry(pairing).or_default().push(Open {
            span,
            stack,
            subject,
            number: self.started,
            is_passed: false,
        });
        self.started += 1;
        self.open_count += 1;
        if self.open_count > MAX_OPEN {
            let first_kept = self.started - MAX_OPEN / 2;
            self.open.values_mut().for_each(|open| open.retain(|open| open.number >= first_kept));
            self.open.retain(|_, open| !open.is_empty());
            let kept = self.open.values().map(Vec::len).sum();
            writer.diagnose(&FORGOTTEN_STARTS, (self.open_count - kept) as u64, None);
            self.open_count = kept;
        }
    }

    /// Ends the latest start of the same thread and subject; failing that, of the same thread, or else subject.
    pub fn stop(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        pairing: Pairing,
        event: &Occurrence,
        detail: Option<NameId>,
        subject: Option<u64>,
    ) -> Option<()> {
        let (span, stack) = self.end(pairing, event, detail, subject)?;
        sink.push_with(&span, stack);
        Some(())
    }

    /// [`Self::stop`], which leaves the row to be written.
    pub fn end(
        &mut self,
        pairing: Pairing,
        event: &Occurrence,
        detail: Option<NameId>,
        subject: Option<u64>,
    ) -> Option<(Span, S)> {
        let open = self.open.get_mut(&pairing)?;
        let is_chosen = matches!(pairing.series, Series::Chosen(_));
        let fit = |open: &Open<S>| (!is_chosen && open.span.thread == event.thread, open.subject == subject);
        let place =
            (open.len().saturating_sub(MAX_CANDIDATES)..open.len()).max_by_key(|&place| fit(&open[place]))?;
        let Open { span, stack, .. } = open.remove(place);
        if let Some(earlier) = open[..place].last_mut().filter(|earlier| earlier.span.thread == span.thread) {
            earlier.is_passed = true;
        }
        if open.is_empty() {
            self.open.remove(&pairing);
        }
        self.open_count -= 1;
        self.ever_stopped.insert(pairing.series);
        let duration_ns = (event.time_ns - span.time_ns).max(0);
        Some((Span { duration_ns, detail: detail.or(span.detail), ..span }, stack))
    }

    pub fn finish(self, sink: &mut impl RowSink<Stack = S>, trace_end_ns: i64) {
        for (span, stack) in self.unended(sink.writer(), trace_end_ns) {
            sink.push_with(&span, stack);
        }
    }

    /// What was started and not stopped runs to the end, if the trace shows that such things do stop. A region does
    /// not if others of its kind were passed by later ones: its file then misses some of the events that stop it.
    pub fn unended(mut self, writer: &mut TraceWriter, trace_end_ns: i64) -> Vec<(Span, S)> {
        for (pairing, open) in &self.open {
            if matches!(pairing.series, Series::Chosen(_)) && open.iter().any(|open| open.is_passed) {
                self.ever_stopped.remove(&pairing.series);
            }
        }
        let mut unended = Vec::new();
        for (pairing, open) in self.open {
            if self.ever_stopped.contains(&pairing.series) {
                unended.extend(open);
            } else if let Series::Chosen(_) = pairing.series {
                writer.diagnose(&UNCLOSED_REGIONS, open.len() as u64, None);
            }
        }
        unended.sort_unstable_by_key(|open| open.number);
        let to_the_end = |Open { span, stack, .. }: Open<S>| {
            let end_ns = span.thread.and_then(|thread| writer.names.process_of(thread)?.end_ns);
            let duration_ns = (end_ns.unwrap_or(trace_end_ns) - span.time_ns).max(0);
            (Span { duration_ns, clipped: true, ..span }, stack)
        };
        unended.into_iter().map(to_the_end).collect()
    }
}
