//! Drains the rings into the trace, so that each sample meets its process as it was at that moment.
//!
//! A round notes the time, then takes every record up to that time. It needs no margin for records in flight:
//! whatever a record depends on, such as the mapping under a sample, was complete before that record began.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, SystemTime};

use tracewell_model::tables::{self, SampleKind};
use tracewell_model::{DiagnosticKind, SampleKindId, TraceWriter};

use super::observer::Observer;
use super::perf::{Body, Sample, Sources};
use super::stacks::Stacks;
use super::tasks::Tasks;
use super::unwind::Outcome;
use super::{diagnostics, os};
use crate::Ending;

pub struct Session<'w> {
    sources: Sources,
    observer: Observer,
    rows: Rows<'w>,
}

/// Everything that a record can change.
struct Rows<'w> {
    writer: &'w mut TraceWriter,
    tasks: Tasks,
    stacks: Stacks,
    kind: SampleKindId,
    period_ns: i64,
    round: u64,
    samples: u64,
    /// When a stack last had to be finished from the running thread.
    last_deep_stack_ns: Option<i64>,
}

impl<'w> Session<'w> {
    /// Starts the trace's clock.
    pub fn new(sources: Sources, period_ns: u64, writer: &'w mut TraceWriter) -> Self {
        if !sources.with_kernel {
            writer.diagnose(&diagnostics::USER_MODE_ONLY, 1, None);
        }
        if sources.has_short_stack_copies() {
            writer.diagnose_with(&diagnostics::SHORT_STACK_COPIES, None, || {
                format!("{} KiB", sources.stack_bytes >> 10)
            });
        }
        let (observer, stacks, kind) =
            (Observer::new(), Stacks::new(), writer.sample_kind(&SampleKind::cpu()));
        let tasks = Tasks::new(os::monotonic_ns());
        writer.manifest.origin_unix_ns =
            SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64);
        let rows = Rows {
            writer,
            tasks,
            stacks,
            kind,
            period_ns: period_ns as i64,
            round: 0,
            samples: 0,
            last_deep_stack_ns: None,
        };
        Self { sources, observer, rows }
    }

    pub fn launched(&mut self, pid: u32, command_line: String) {
        self.rows.tasks.launched(pid, command_line, self.rows.writer);
    }

    /// How long to wait before the next round, if no ring asks for one.
    pub fn patience(&self) -> Duration {
        let now_ns = self.rows.writer.manifest.duration_ns;
        Duration::from_millis(match self.rows.last_deep_stack_ns {
            _ if self.observer.wants_command_lines() => 1,
            Some(then_ns) if now_ns - then_ns < 1_000_000_000 => 5,
            // Early rounds come sooner, to find out whether a short run has deep stacks.
            _ => (now_ns as u64 / 2_000_000).clamp(5, 200),
        })
    }

    pub fn drain(&mut self) {
        let until_ns = os::monotonic_ns();
        let Self { sources, observer, rows } = self;
        rows.round += 1;

        let mut changes = Vec::new();
        for ring in &mut sources.task_rings {
            while let Some(record) = ring.peek().filter(|record| record.time_ns <= until_ns) {
                match record.body {
                    Body::Task(change) => changes.push((record.time_ns, change)),
                    body => rows.add(record.time_ns, body, &diagnostics::LOST_TASK_RECORDS),
                }
                ring.pop();
            }
        }
        rows.writer.manifest.records += changes.len() as u64;
        observer.observe(changes, rows.writer);

        let rings = &mut sources.sample_rings;
        let oldest =
            rings.iter().enumerate().filter_map(|(index, ring)| Some(Reverse((ring.peek()?.time_ns, index))));
        let mut oldest: BinaryHeap<_> = oldest.collect();
        let mut add_samples = |rows: &mut Rows<'_>, until_ns| {
            while let Some(&Reverse((_, index))) = oldest.peek().filter(|next| next.0.0 <= until_ns) {
                oldest.pop();
                let ring = &mut rings[index];
                if let Some(record) = ring.peek() {
                    rows.add(record.time_ns, record.body, &diagnostics::LOST_SAMPLES);
                }
                ring.pop();
                oldest.extend(ring.peek().map(|next| Reverse((next.time_ns, index))));
            }
        };
        for (time_ns, observation) in observer.take(until_ns) {
            add_samples(rows, time_ns);
            rows.tasks.apply(time_ns, observation, rows.writer);
        }
        add_samples(rows, until_ns);

        let now_ns = rows.tasks.trace_time(until_ns);
        rows.tasks.retire(now_ns, rows.writer);
        rows.writer.manifest.duration_ns = now_ns;
    }

    pub fn finish(mut self, pid: u32, ending: Ending) {
        // The last round may have read command lines, which are dated after it.
        self.drain();
        let Rows { writer, tasks, stacks, samples, period_ns, .. } = self.rows;
        for (rings, kind) in [
            (&self.sources.sample_rings, &diagnostics::LOST_SAMPLES),
            (&self.sources.task_rings, &diagnostics::LOST_TASK_RECORDS),
        ] {
            // A loss is announced only ahead of the next record that fits, and there may have been none.
            let announced =
                writer.names.diagnostics.iter().find(|row| row.name == kind.name).map_or(0, |row| row.count);
            let in_all: u64 = rings.iter().filter_map(|ring| ring.lost_in_all()).sum();
            count_lost(writer, kind, in_all.saturating_sub(announced as u64), writer.manifest.duration_ns);
        }
        tasks.finish(writer);
        if self.sources.with_kernel {
            note_unsampled_time((samples + writer.manifest.lost_events) as i64 * period_ns, writer);
        }
        drop(self.sources);
        if let (Ending::Exited { code }, Some(row)) = (ending, writer.find_process(pid)) {
            writer.names.processes[row].exit_code = Some(code.into());
        }
        stacks.name_kernel_frames(writer);
    }
}

impl Rows<'_> {
    /// `loss` says what a loss means in the ring that the record came from.
    fn add(&mut self, record_ns: u64, body: Body<'_>, loss: &DiagnosticKind) {
        let time_ns = self.tasks.trace_time(record_ns);
        self.writer.manifest.records += 1;
        match body {
            Body::Sample(sample) => self.add_sample(time_ns, &sample),
            Body::Lost { records } => count_lost(self.writer, loss, records, time_ns),
            Body::Throttled => self.writer.diagnose(&diagnostics::THROTTLED, 1, Some(time_ns)),
            Body::Unthrottled => self.writer.diagnose(&diagnostics::THROTTLED, 0, Some(time_ns)),
            Body::Task(_) | Body::Unreadable => {
                self.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None)
            }
        }
    }

    fn add_sample(&mut self, time_ns: i64, sample: &Sample<'_>) {
        let writer = &mut *self.writer;
        let process = self.tasks.process(sample.pid, writer);
        self.samples += 1;
        if let Some(thread) = process.threads.get_mut(&sample.tid) {
            thread.sampled_ns += self.period_ns;
        }
        let (stack, outcome) = self.stacks.of(sample, process, self.round, writer);
        if sample.registers.is_some() && !process.is_starting {
            writer.names.processes[process.row].bits = Some(if sample.is_32_bit { 32 } else { 64 });
        }
        match outcome {
            Outcome::Whole => {}
            Outcome::Extended => {
                self.last_deep_stack_ns = Some(time_ns);
                writer.diagnose(&diagnostics::EXTENDED_STACKS, 1, Some(time_ns));
            }
            Outcome::Broken => writer.diagnose(&diagnostics::BROKEN_STACKS, 1, Some(time_ns)),
        }
        let (thread, cpu) = (Some(writer.thread_in(process.row, sample.tid)), sample.cpu.try_into().ok());
        writer.push(&tables::Sample {
            thread,
            cpu,
            stack,
            ..tables::Sample::new(time_ns, self.kind, self.period_ns as f64)
        });
    }
}

/// Each thread's timer starts afresh, so a workload of very short processes can hide from the samples.
fn note_unsampled_time(sampled_ns: i64, writer: &mut TraceWriter) {
    const NOTICEABLE_NS: i64 = 50_000_000;
    let cpu_ns: i64 = writer.names.processes.iter().filter_map(|process| process.cpu_ns).sum();
    let unsampled_ns = cpu_ns - sampled_ns;
    if unsampled_ns > NOTICEABLE_NS.max(cpu_ns / 5) {
        writer.diagnose_with(&diagnostics::UNSAMPLED_TIME, None, || {
            format!("{}% of it", unsampled_ns / (cpu_ns / 100))
        });
    }
}

fn count_lost(writer: &mut TraceWriter, kind: &DiagnosticKind, records: u64, time_ns: i64) {
    if records > 0 {
        writer.manifest.lost_events += records;
        writer.diagnose(kind, records, Some(time_ns));
    }
}
