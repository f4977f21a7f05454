//! Windows that did not answer, and the window in focus, as Win32k reports them.

use tracewell_model::{ProcessId, StackId, ThreadId};
use tracewell_query::graph::{Graph, LaneStyle};
use tracewell_query::{Rows, Unit};

use super::needs::Needs;
use super::seen::{EventColumns, Seen, Wanted, processes_by_pid, threads_by_tid};
use super::view::{Source, View};
use crate::columns::of_processes;
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[UI_DELAYS, WINDOW_FOCUS];

pub(super) const WIN32K: &str = "Microsoft-Windows-Win32k";
const COMMANDS: &[&str] =
    &["wpr -start GeneralProfile", "xperf -start Windows -on Microsoft-Windows-Win32k:0x62000"];

pub const UI_DELAYS: View = View {
    name: "ui_delays",
    title: "UI delays",
    question: "Which windows stopped taking messages, and how long did input wait?",
    source: Source::Derived(|analysis| delay_rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "kind", "process", "pid", "tid", "window_class", "noticeable"],
    default_by: &["process", "kind", "tid"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    unlike: &["kind"],
    graph: Some(Graph::Lanes(LaneStyle {
        label: "kind",
        largest_by: Some("duration_ns"),
        ..LaneStyle::by("process")
    })),
    needs: Needs::other(
        "Microsoft-Windows-Win32k reported no delay: it was off, or every window answered.",
        COMMANDS,
    ),
    ..View::PLAIN
};

pub const WINDOW_FOCUS: View = View {
    name: "window_focus",
    title: "Window in focus",
    question: "Which program had the keyboard, and when?",
    source: Source::Derived(|analysis| focus_rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "process", "pid", "tid"],
    default_by: &["process", "tid"],
    default_measures: &["sum(duration_ns)", "count"],
    graph: Some(Graph::Lanes(LaneStyle::by("process"))),
    needs: Needs::other(
        "Microsoft-Windows-Win32k reported no change of focus: it was off, or there was none.",
        COMMANDS,
    ),
    ..View::PLAIN
};

const DELAYS: Wanted = Wanted {
    providers: &[WIN32K],
    names: &[
        "MessageCheckDelay",
        "ImmersiveMessageCheckDelay",
        "InputProcessDelay",
        "ImmersiveInputProcessDelay",
    ],
    fields: &["Flags", "DelayTimeMs", "TimeSinceOldestInputMs", "ClassName", "TopLevelClassName"],
};
const FOCUS: Wanted = Wanted {
    providers: &[WIN32K],
    names: &["FocusChange", "FocusedProcessChange"],
    fields: &["OldThreadId", "NewThreadId", "OldProcessId", "NewProcessId"],
};
/// Of `ThreadInfoFlags`: the thread had visible windows, or has them.
const HAS_VISIBLE_WINDOWS: u64 = 0x2 | 0x8;

pub(crate) struct Delay {
    pub time_ns: i64,
    pub duration_ns: i64,
    pub thread: Option<ThreadId>,
    pub is_of_input: bool,
    /// Whether input waited, or its thread had a visible window.
    pub is_noticeable: bool,
    pub window_class: Option<String>,
    stack: Option<StackId>,
}

impl Delay {
    /// Its thread writes the event as it takes messages again.
    fn ended_by(event: &Seen<'_>) -> Option<Self> {
        let is_of_input = event.name.ends_with("InputProcessDelay");
        let milliseconds = event.int(if is_of_input { "TimeSinceOldestInputMs" } else { "DelayTimeMs" })?;
        let duration_ns = (i64::from(milliseconds as u32) * 1_000_000).min(event.time_ns);
        Some(Self {
            time_ns: event.time_ns - duration_ns,
            duration_ns,
            thread: event.thread,
            is_of_input,
            is_noticeable: is_of_input || event.has_bits("Flags", HAS_VISIBLE_WINDOWS, "visible"),
            window_class: event.text("TopLevelClassName").or_else(|| event.text("ClassName")),
            stack: event.stack,
        })
    }
}

pub(crate) fn delays(analysis: &Analysis) -> Result<Vec<Delay>> {
    let mut delays = Vec::new();
    DELAYS.each(analysis, |event| delays.extend(Delay::ended_by(event)))?;
    delays.sort_by_key(|delay| delay.time_ns);
    Ok(delays)
}

fn delay_rows(analysis: &Analysis) -> Result<Rows> {
    let delays = delays(analysis)?;
    let each = || delays.iter();
    let rows = Rows::default()
        .with_starts("When it began.", each().map(|delay| delay.time_ns))
        .with_lengths("How much of it lies within the trace.", each().map(|delay| Some(delay.duration_ns)));
    Ok(analysis
        .with_threads(rows, each().map(|delay| delay.thread))
        .with(
            "kind",
            "`messages` while the thread did not look at its queue; `input` while its oldest input waited.",
            each().map(|delay| Some(if delay.is_of_input { "input" } else { "messages" })),
        )
        .with(
            "window_class",
            "The class of its top-level window.",
            each().map(|delay| delay.window_class.as_deref()),
        )
        .with(
            "noticeable",
            "Whether input waited, or the thread had a visible window.",
            each().map(|delay| Some(delay.is_noticeable)),
        )
        .with_stacks(analysis, each().map(|delay| delay.stack)))
}

/// When the focus changed, from which id and to which.
type Change = (i64, Option<u64>, Option<u64>);

struct Focus {
    time_ns: i64,
    duration_ns: i64,
    process: Option<ProcessId>,
    tid: Option<u32>,
}

fn focus_rows(analysis: &Analysis) -> Result<Rows> {
    let mut of_threads: Vec<Change> = Vec::new();
    let mut of_programs: Vec<Change> = Vec::new();
    FOCUS.each(analysis, |event| match event.name {
        "FocusChange" => of_threads.push((event.time_ns, event.int("OldThreadId"), event.int("NewThreadId"))),
        _ => of_programs.push((event.time_ns, event.int("OldProcessId"), event.int("NewProcessId"))),
    })?;
    let names = &analysis.trace.names;
    let has_threads = !of_threads.is_empty();
    let changes = if has_threads { of_threads } else { of_programs };
    let mut stretches = Vec::new();
    if let Some(&(_, first, _)) = changes.first() {
        let (threads, processes) = (threads_by_tid(names), processes_by_pid(names));
        let starts = [(0, first)].into_iter().chain(changes.iter().map(|&(time_ns, _, new)| (time_ns, new)));
        let ends = changes.iter().map(|change| change.0).chain([analysis.trace.manifest.duration_ns]);
        for ((time_ns, id), end_ns) in starts.zip(ends) {
            let Some(id) = id.filter(|&id| id != 0) else { continue };
            let process = match has_threads {
                true => threads.at(id, time_ns).and_then(|thread| names.threads[thread].process),
                false => processes.at(id, time_ns),
            };
            let tid = has_threads.then_some(id as u32);
            stretches.push(Focus { time_ns, duration_ns: (end_ns - time_ns).max(0), process, tid });
        }
    }
    let each = || stretches.iter();
    Ok(of_processes(names, each().map(|focus| focus.process))
        .with_numbers(
            "tid",
            Unit::Identifier,
            "The window's thread, where that is known.",
            each().map(|focus| focus.tid),
        )
        .with_starts("When it got the focus.", each().map(|focus| focus.time_ns))
        .with_lengths("How long it kept it.", each().map(|focus| Some(focus.duration_ns))))
}
