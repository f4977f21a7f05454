//! Where CPUs' and threads' time went.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use tracewell_model::flags;
use tracewell_model::tables::{Sample, Slice, Thread, Wait};
use tracewell_model::{Column, Id, IdVec, ProcessId, Row, ThreadId};
use tracewell_query::graph::{Graph, LaneStyle, LaneTitle};
use tracewell_query::{
    ColumnValue, Computed, Extended, Field, FieldKind, Merged, Relation, Rows, Unit, distinct_labels,
};

use super::needs::Needs;
use super::scheduling::{SLICES, WAITS};
use super::view::{Feed, NextStep, Source, StackFeed, View, WaitPart, group};
use crate::columns::{StoredColumns, of_processes};
use crate::share::rounded_percent;
use crate::stored::thread_id_field;
use crate::{Analysis, PROCESS_ID, Result, Selection, THREAD_ID};

pub const VIEWS: &[View] = &[CPU_SAMPLED, CPU_PRECISE, THREAD_TIME, UTILIZATION, SAMPLES];

const SAMPLING: Needs = Needs::kernel(&[flags::PROFILE], &["Profile"], "--preset cpu");

pub const CPU_SAMPLED: View = View {
    name: "cpu_sampled",
    title: "CPU usage (sampled)",
    group: group::COMPUTATION,
    question: "Which processes and functions used the CPU?",
    source: Source::Derived(samples_with_code),
    conditions: &["idle = false"],
    main_columns: &["time_ns", "process", "pid", "tid", "cpu", "module", "function", "stack"],
    default_by: &["process", "stack", "module", "function"],
    default_measures: &["sum(weight)", "count"],
    is_pivot: true,
    unlike: &["event"],
    graph: Some(Graph::busy("CPUs busy", "process")),
    stacks: StackFeed::Repeats,
    needs: SAMPLING,
    ..View::SECONDARY
};

pub const CPU_PRECISE: View = View {
    name: "cpu_precise",
    title: "CPU usage (precise)",
    group: group::COMPUTATION,
    question: "When was each thread running, ready and waiting, and who woke it?",
    source: Source::Derived(slices_and_waits),
    main_columns: &[
        "time_ns",
        "duration_ns",
        "state",
        "process",
        "tid",
        "ready_ns",
        "reason",
        "waker_process",
        "waker_tid",
        "woken_by",
        "stack",
    ],
    default_by: &["process", "tid", "stack"],
    default_measures: &["sum(running_ns)", "sum(ready_ns)", "sum(waiting_ns)", "count"],
    is_pivot: true,
    graph: Some(Graph::Lanes(LaneStyle {
        title: LaneTitle::Between { first: "process", word: "thread", second: "thread" },
        label: "state",
        largest_by: Some("running_ns"),
        tail: Some("ready"),
        ..LaneStyle::by("tid")
    })),
    stacks: StackFeed::Repeats,
    needs: WAITS.needs,
    ..View::SECONDARY
};

pub const THREAD_TIME: View = View {
    name: "thread_time",
    title: "Thread time",
    group: group::COMPUTATION,
    question: "How does each thread's life divide into running, ready and waiting?",
    source: Source::Totals(thread_time, &[Slice::TABLE, Wait::TABLE]),
    main_columns: &[
        "process",
        "pid",
        "tid",
        "life_ns",
        "running_ns",
        "ready_ns",
        "waiting_ns",
        "unknown_ns",
        "thread",
    ],
    default_measures: &["sum(running_ns)", "sum(ready_ns)", "sum(waiting_ns)"],
    // As in PerfView, thread time is CPU samples and time off the CPU together.
    stacks: StackFeed::Feeds(&[
        Feed { view: &SAMPLES, condition: None, part: None, leaf: Some("CPU_TIME") },
        Feed {
            view: &WAITS,
            condition: Some("preempted = false"),
            part: Some(WaitPart::Blocked),
            leaf: Some("BLOCKED_TIME"),
        },
        Feed {
            view: &WAITS,
            condition: Some("preempted = false"),
            part: Some(WaitPart::Ready),
            leaf: Some("READY_TIME"),
        },
        Feed { view: &WAITS, condition: Some("preempted = true"), part: None, leaf: Some("READY_TIME") },
    ]),
    stack_graph: Some(&SLICES),
    needs: WAITS.needs,
    ..View::SECONDARY
};

pub const UTILIZATION: View = View {
    name: "utilization",
    title: "Utilization",
    group: group::COMPUTATION,
    question: "How busy was each CPU, and with which process?",
    source: Source::Totals(utilization, &[Slice::TABLE, Sample::TABLE]),
    main_columns: &["cpu", "process", "pid", "cpu_ns", "percent"],
    default_by: &["cpu", "process"],
    default_measures: &["sum(cpu_ns)", "sum(percent)"],
    needs: SAMPLING,
    ..View::SECONDARY
};

pub const SAMPLES: View = View {
    name: "samples",
    title: "Samples",
    group: group::COMPUTATION,
    question: "What was each CPU running, sample by sample?",
    source: Source::Table(Sample::TABLE),
    main_columns: &["time_ns", "process", "pid", "tid", "cpu", "stack"],
    default_by: &["event", "process"],
    default_measures: &["sum(weight)", "count"],
    unlike: &["event"],
    graph: Some(Graph::rows_per_second("process")),
    stack_graph: Some(&CPU_SAMPLED),
    needs: SAMPLING,
    next_step: NextStep::CallTree,
    ..View::PLAIN
};

fn samples_with_code(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let names = &analysis.trace.names;
    let mut samples = Extended::new(analysis.stored(Sample::TABLE));
    let stack = samples.find("stack")?;
    let mut add = |name, description, (kind, by_frame): (FieldKind, Vec<i64>)| {
        let trace = analysis.trace.clone();
        let by_stack = OnceLock::<Vec<i64>>::new();
        let column = Computed::new([stack], move |[stacks]| {
            let of_stacks = || trace.names.stacks.iter().map(|stack| by_frame[stack.frame.index()]).collect();
            stacks.look_up(by_stack.get_or_init(of_stacks))
        });
        samples.add(Field::new(name, description, kind), column);
    };
    let modules = names.frames.iter().map(|frame| Some(names.modules[frame.module?].short_name()));
    add("module", "The module that was running.", distinct_labels(modules));
    let functions = names.frames.entries().map(|(id, frame)| {
        Some(names.text(names.symbols(id).last().map(|symbol| symbol.name).or(frame.name)?))
    });
    add("function", "The function that was running.", distinct_labels(functions));
    Ok(Arc::new(samples))
}

/// Every stretch of every thread.
fn slices_and_waits(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    const RUNNING: i64 = 0;
    const WAITING: i64 = 1;
    let states = FieldKind::Label(Arc::new(vec![String::from("running"), String::from("waiting")]));
    let state = Field::new("state", "`running`, or `waiting` for a stretch off the CPU.", states);
    let running = Field::new("running_ns", "Time on a CPU.", FieldKind::Number(Unit::Duration));
    let waiting =
        Field::new("waiting_ns", "Time blocked, before it was ready.", FieldKind::Number(Unit::Duration));
    let always = |label| {
        Computed::from_batch(Vec::new(), move |_, batch| Ok(Column::Int(vec![label; batch.rows].into())))
    };

    let stored_slices = analysis.stored(Slice::TABLE);
    let mut slices = Extended::new(stored_slices.clone());
    slices.add(state.clone(), always(RUNNING));
    slices
        .add(running.clone(), Computed::new([slices.find("duration_ns")?], |[durations]| durations.clone()));

    let stored_waits = analysis.stored(Wait::TABLE);
    let mut waits = Extended::new(stored_waits.clone());
    let blocked =
        Computed::new([waits.find("duration_ns")?, waits.find("ready_ns")?], |[durations, ready]| {
            i64::column(
                (0..durations.len())
                    .map(|row| Some(durations.int(row)?.saturating_sub(ready.int(row).unwrap_or(0)))),
            )
        });
    waits.add(state.clone(), always(WAITING));
    waits.add(waiting.clone(), blocked);

    let mut fields = stored_waits.fields().to_vec();
    fields[stored_waits.find("time_ns")?].description = "When the stretch began.".into();
    fields[stored_waits.find("duration_ns")?].description = "How long it lasted.".into();
    fields.extend(
        stored_slices.fields().iter().filter(|field| stored_waits.position(&field.name).is_none()).cloned(),
    );
    fields.extend([state, running, waiting]);
    Ok(Arc::new(Merged::new(fields, vec![stored_slices.as_part(slices)?, stored_waits.as_part(waits)?])))
}

#[derive(Clone, Copy, Default)]
struct ThreadTime {
    running_ns: i64,
    ready_ns: i64,
    /// Blocked and ready together.
    off_cpu_ns: i64,
}

/// For each thread that was switched: running, ready, waiting and unknown time, which add up to its life.
fn thread_time(analysis: &Analysis, selection: &Selection) -> Result<Rows> {
    let names = &analysis.trace.names;
    let span = analysis.span(selection);
    let mut by_thread: IdVec<ThreadId, Option<ThreadTime>> = vec![None; names.threads.len()].into();
    for row in analysis.rows_in(Slice::TABLE, span).sum_up(&[THREAD_ID], &["duration_ns"])?.iter() {
        if let Some(thread) = row.id(THREAD_ID) {
            by_thread[thread].get_or_insert_default().running_ns = row.int("duration_ns").unwrap_or(0);
        }
    }
    for row in analysis.rows_in(Wait::TABLE, span).sum_up(&[THREAD_ID], &["ready_ns", "duration_ns"])?.iter()
    {
        if let Some(thread) = row.id(THREAD_ID) {
            let time = by_thread[thread].get_or_insert_default();
            time.ready_ns = row.int("ready_ns").unwrap_or(0);
            time.off_cpu_ns = row.int("duration_ns").unwrap_or(0);
        }
    }
    let mut rows: Vec<(ThreadId, ThreadTime)> =
        by_thread.entries().filter_map(|(id, time)| Some((id, (*time)?))).collect();
    rows.sort_by_key(|(_, time)| Reverse((time.running_ns, time.ready_ns)));

    let threads = || rows.iter().map(|&(id, _)| &names.threads[id]);
    let times = || rows.iter().map(|&(_, time)| time);
    let life_ns = |thread: &Thread| {
        let end_ns = thread.end_ns.unwrap_or(i64::MAX).min(span.to_ns);
        end_ns.saturating_sub(thread.start_ns.unwrap_or(0).max(span.from_ns)).max(0)
    };
    let unknown = threads().zip(times()).map(|(thread, time)| {
        Some(life_ns(thread).saturating_sub(time.running_ns.saturating_add(time.off_cpu_ns)))
    });
    Ok(of_processes(names, threads().map(|thread| thread.process))
        .like::<Thread, _>("tid", threads().map(|thread| thread.tid))
        .with("thread", "The name of the thread.", threads().map(|thread| thread.name.as_deref()))
        .with_numbers(
            "life_ns",
            Unit::Duration,
            "How long it lived within the selected time.",
            threads().map(|thread| Some(life_ns(thread))),
        )
        .with_numbers(
            "running_ns",
            Unit::Duration,
            "Time on a CPU.",
            times().map(|time| Some(time.running_ns)),
        )
        .with_numbers(
            "ready_ns",
            Unit::Duration,
            "Time in which it could have run, but had no CPU.",
            times().map(|time| Some(time.ready_ns)),
        )
        .with_numbers(
            "waiting_ns",
            Unit::Duration,
            "Time blocked.",
            times().map(|time| Some(time.off_cpu_ns.saturating_sub(time.ready_ns))),
        )
        .with_numbers("unknown_ns", Unit::Duration, "Time for which records are missing.", unknown)
        .with_ids(thread_id_field(), rows.iter().map(|&(id, _)| Some(id))))
}

fn utilization(analysis: &Analysis, selection: &Selection) -> Result<Rows> {
    let span = analysis.span(selection);
    let cpu_time = analysis.cpu_time(span)?;
    let sums = cpu_time.scan.sum_up(&["cpu", PROCESS_ID], &[cpu_time.used])?;
    // Some profiles do not say how long they took.
    let span_ns = Some((span.to_ns - span.from_ns) as f64).filter(|&span_ns| span_ns > 0.0);
    let used = || sums.iter().map(|row| row.number(cpu_time.used));
    Ok(of_processes(&analysis.trace.names, sums.iter().map(|row| row.id::<ProcessId>(PROCESS_ID)))
        .with_numbers("cpu", Unit::Identifier, "The CPU.", sums.iter().map(|row| row.int("cpu")))
        .with_numbers("cpu_ns", Unit::Duration, "How long the process had it.", used())
        .with_numbers(
            "percent",
            Unit::Percent,
            "That as a share of the selected time.",
            used().map(|used_ns| Some(rounded_percent(used_ns?, span_ns?))),
        ))
}
