//! Where CPUs' and threads' time went.

use std::sync::{Arc, OnceLock};

use tracewell_model::tables::{Sample, Slice, Thread, Wait};
use tracewell_model::{Column, Id, IdVec, ProcessId, Row, Table, ThreadId, TimeRange};

use crate::pivot::Measure;
use crate::relation::{
    Computed, Extended, FieldValue, Merged, Origin, PROCESS_ID, Part, Scan, THREAD_ID, labels,
};
use crate::{Analysis, Field, FieldKind, Relation, Result, Rows, Selection, Unit};

/// Samples, with the code that each was in.
pub fn sampled(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    analysis.listed("cpu_sampled", || with_code(analysis))
}

fn with_code(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let names = &analysis.trace.names;
    let mut relation = Extended::new(analysis.stored(Sample::TABLE));
    let modules = labels(names.frames.iter().map(|frame| Some(names.modules[frame.module?].short_name())));
    let functions = labels(names.frames.entries().map(|(id, frame)| {
        Some(names.text(names.symbols(id).last().map(|symbol| symbol.name).or(frame.name)?))
    }));
    for (name, description, (kind, by_frame)) in [
        ("module", "The module that was running.", modules),
        ("function", "The function that was running.", functions),
    ] {
        let (trace, by_stack) = (analysis.trace.clone(), OnceLock::<Vec<i64>>::new());
        let column = Computed::new(vec![relation.find("stack")?], move |_, batch| {
            let of_stacks = || trace.names.stacks.iter().map(|stack| by_frame[stack.frame.index()]).collect();
            batch.columns[0].look_up(by_stack.get_or_init(of_stacks))
        });
        relation.add(Field::new(name, description, kind), column);
    }
    Ok(Arc::new(relation))
}

/// Slices and waits together: every stretch of every thread.
pub fn precise(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let (slices, waits) = (analysis.stored(Slice::TABLE), analysis.stored(Wait::TABLE));
    let mut fields = waits.fields().to_vec();
    fields[0].description = "When the stretch began.".into();
    fields[1].description = "How long it lasted.".into();
    fields.extend(slices.fields().iter().filter(|field| waits.position(&field.name).is_none()).cloned());
    let mut parts = [slices, waits].map(|table| Part {
        origins: fields
            .iter()
            .map(|field| table.position(&field.name).map_or(Origin::Null, Origin::Field))
            .collect(),
        table,
    });

    let state = |label| {
        Origin::Computed(Computed::new(Vec::new(), move |_, batch| Column::Int(vec![label; batch.rows])))
    };
    let blocked = Computed::new(
        vec![parts[1].table.find("duration_ns")?, parts[1].table.find("ready_ns")?],
        |_, batch| {
            i64::column((0..batch.rows).map(|row| {
                Some(batch.columns[0].int(row)?.saturating_sub(batch.columns[1].int(row).unwrap_or(0)))
            }))
        },
    );
    let (states, duration) = (
        FieldKind::Label(["running", "waiting"].map(String::from).into()),
        FieldKind::Number(Unit::Duration),
    );
    for (field, origins) in [
        (
            Field::new("state", "`running`, or `waiting` for a stretch off the CPU.", states),
            [state(0), state(1)],
        ),
        (
            Field::new("running_ns", "Time on a CPU.", duration.clone()),
            [Origin::Field(parts[0].table.find("duration_ns")?), Origin::Null],
        ),
        (
            Field::new("waiting_ns", "Time blocked, before it was ready.", duration),
            [Origin::Null, Origin::Computed(blocked)],
        ),
    ] {
        fields.push(field);
        parts.iter_mut().zip(origins).for_each(|(part, origin)| part.origins.push(origin));
    }
    Ok(Arc::new(Merged::new(fields, parts.into())))
}

impl Analysis {
    /// The selected time that lies within the trace.
    pub(crate) fn span(&self, selection: &Selection) -> TimeRange {
        self.trace.manifest.covered(selection.range())
    }

    /// The table, column and conditions that give CPU time: context switches if there are any, and else samples.
    pub(crate) fn cpu_time_source(&self) -> (&'static Table, &'static str, Vec<String>) {
        if self.trace.row_count(Slice::TABLE) > 0 {
            return (Slice::TABLE, "duration_ns", Vec::new());
        }
        let timer =
            self.trace.names.sample_kinds.iter().find(|kind| kind.unit == "ns").map_or("", |kind| &kind.name);
        (Sample::TABLE, "weight", vec!["idle = false".into(), format!("event = \"{timer}\"")])
    }

    /// A pivot of a stored table over a time, for every process.
    pub(crate) fn sum_up(
        &self,
        table: &'static Table,
        range: TimeRange,
        conditions: &[&str],
        by: &[&str],
        measures: &[&str],
    ) -> Result<Rows> {
        let conditions = conditions.iter().map(|&condition| condition.into()).collect();
        let selection = Selection {
            from_ns: Some(range.from_ns),
            to_ns: Some(range.to_ns),
            conditions,
            ..Selection::default()
        };
        self.pivot(
            &Scan::new(self, &*self.stored(table), &selection)?,
            by,
            &Measure::parse_all(measures)?,
            usize::MAX,
        )
    }
}

/// For each thread that was switched: running, ready, waiting and unknown time, which add up to its life.
pub fn thread_time(analysis: &Analysis, selection: &Selection) -> Result<Rows> {
    let (names, span) = (&analysis.trace.names, analysis.span(selection));
    let mut times: IdVec<ThreadId, Option<[i64; 3]>> = vec![None; names.threads.len()].into();
    for (table, measures, first) in
        [(Slice::TABLE, &["duration_ns"][..], 0), (Wait::TABLE, &["ready_ns", "duration_ns"], 1)]
    {
        let sums = analysis.sum_up(table, span, &[], &[THREAD_ID], measures)?.batch;
        for (row, thread) in
            (0..sums.rows).filter_map(|row| Some((row, ThreadId::new(sums.columns[0].int(row)? as usize))))
        {
            let own = &mut times[thread].get_or_insert_default()[first..];
            own.iter_mut()
                .zip(&sums.columns[1..])
                .for_each(|(time_ns, sums)| *time_ns = sums.number(row).unwrap_or(0.0) as i64);
        }
    }
    let mut rows: Vec<(ThreadId, [i64; 3])> =
        times.entries().filter_map(|(id, times)| Some((id, (*times)?))).collect();
    rows.sort_by_key(|&(_, [running_ns, ready_ns, _])| std::cmp::Reverse((running_ns, ready_ns)));

    let threads = || rows.iter().map(|&(id, _)| &names.threads[id]);
    let life_ns = |thread: &Thread| {
        thread
            .end_ns
            .unwrap_or(i64::MAX)
            .min(span.to_ns)
            .saturating_sub(thread.start_ns.unwrap_or(0).max(span.from_ns))
            .max(0)
    };
    let time = |part: fn([i64; 3]) -> i64| rows.iter().map(move |&(_, times)| Some(part(times)));
    let unknown = threads().zip(&rows).map(|(thread, (_, [running_ns, _, off_ns]))| {
        Some(life_ns(thread).saturating_sub(running_ns.saturating_add(*off_ns)))
    });
    Ok(Rows::of_processes(names, threads().map(|thread| thread.process))
        .like::<Thread, _>("tid", threads().map(|thread| thread.tid))
        .with("thread", "The name of the thread.", threads().map(|thread| thread.name.as_deref()))
        .with(
            "life_ns",
            "How long it lived within the selected time.",
            threads().map(|thread| Some(life_ns(thread))),
        )
        .with("running_ns", "Time on a CPU.", time(|[running_ns, ..]| running_ns))
        .with(
            "ready_ns",
            "Time in which it could have run, but had no CPU.",
            time(|[_, ready_ns, _]| ready_ns),
        )
        .with("waiting_ns", "Time blocked.", time(|[_, ready_ns, off_ns]| off_ns.saturating_sub(ready_ns)))
        .with("unknown_ns", "Time for which records are missing.", unknown)
        .with(THREAD_ID, "", rows.iter().map(|&(id, _)| Some(id))))
}

pub fn utilization(analysis: &Analysis, selection: &Selection) -> Result<Rows> {
    let (span, by) = (analysis.span(selection), ["cpu", PROCESS_ID]);
    let (table, length, conditions) = analysis.cpu_time_source();
    let sums = analysis.sum_up(
        table,
        span,
        &conditions.iter().map(String::as_str).collect::<Vec<_>>(),
        &by,
        &[length],
    )?;
    let (rows, columns) = (|| 0..sums.batch.rows, &sums.batch.columns);
    let span_ns = (span.to_ns - span.from_ns).max(1) as f64;
    Ok(Rows::of_processes(
        &analysis.trace.names,
        rows().map(|row| Some(ProcessId::new(columns[1].int(row)? as usize))),
    )
    .with("cpu", "The CPU.", rows().map(|row| columns[0].int(row)))
    .with("cpu_ns", "How long the process had it.", rows().map(|row| columns[2].number(row)))
    .with(
        "percent",
        "That as a share of the selected time.",
        rows().map(|row| Some((1e6 * columns[2].number(row)? / span_ns).round() / 1e4)),
    ))
}
