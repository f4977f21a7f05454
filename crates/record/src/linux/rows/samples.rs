//! Samples of a timer or of a counter.

use tracewell_model::DiagnosticKind;
use tracewell_model::tables::{self, SampleKind};

use super::Rows;
use crate::linux::bpf::{Event, Kind};
use crate::linux::diagnostics;
use crate::linux::perf::{Body, Sample};
use crate::linux::stacks::Moment;

impl Rows {
    /// `loss` says what a loss means in the ring that the record came from.
    pub fn add_record(&mut self, record_ns: u64, body: Body<'_>, loss: &DiagnosticKind) {
        let time_ns = self.tasks.trace_time(record_ns);
        self.writer.manifest.records += 1;
        match body {
            Body::Sample(hit) if hit.is_of_tracepoint() => _ = self.add_hit(record_ns, &hit),
            Body::Switch(switch) => _ = self.add_switch_record(time_ns, &switch),
            Body::Sample(sample) => self.add_sample(time_ns, &sample, self.meanings.period_ns),
            Body::Lost { records } => {
                self.count_more_lost(loss, records, time_ns);
                self.lose_watched();
                self.lose_hits();
            }
            Body::Throttled => self.writer.diagnose(&diagnostics::THROTTLED, 1, Some(time_ns)),
            Body::Unthrottled => self.writer.diagnose(&diagnostics::THROTTLED, 0, Some(time_ns)),
            Body::Task(_) | Body::Unreadable => {
                self.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None)
            }
        }
    }

    pub(super) fn add_sample(&mut self, time_ns: i64, sample: &Sample<'_>, weight_ns: i64) {
        let Sample { pid, tid, .. } = *sample;
        // In its last moments a task has no pid.
        let has_ids = pid.cast_signed() > 0 && tid.cast_signed() > 0;
        self.tasks.now_ns = time_ns;
        if has_ids && !self.is_of_tree(pid) {
            return;
        }
        let kind = self.writer.sample_kind(&SampleKind::cpu());
        let mut row = tables::Sample::new(time_ns, kind, weight_ns as f64);
        row.cpu = sample.cpu.try_into().ok();
        self.sampled_ns += weight_ns;
        self.last_sample_ns = Some(time_ns);
        if has_ids {
            let writer = &mut self.writer;
            let process = self.tasks.process(pid, writer);
            process.threads.entry(tid).and_modify(|thread| thread.sampled_ns += weight_ns);
            row.stack = self.stacks.of_sample(sample, Moment { pid, tid, time_ns }, process, writer);
            row.thread = Some(writer.thread_in(process.row, tid));
            self.watch.iter_mut().for_each(|watch| watch.note_sample(tid, row.stack));
        }
        self.writer.push(&row);
    }

    pub(super) fn add_sample_event(&mut self, event: &Event<'_>) {
        let (kind, weight) = match self.meanings.counters.get(event.detail as usize) {
            Some(counter) if event.kind == Kind::CounterSample => {
                (SampleKind::new(counter.name, "count"), counter.period as f64)
            }
            _ => (SampleKind::cpu(), self.meanings.period_ns as f64),
        };
        let row = tables::Sample::new(self.tasks.now_ns, self.writer.sample_kind(&kind), weight);
        let thread = self.thread(event.task, event.cpu);
        let stack = self.stack(event);
        self.writer.push(&tables::Sample { thread, cpu: Some(event.cpu), stack, ..row });
    }
}
