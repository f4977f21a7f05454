//! Counts what was lost, and keeps it from being shown as something that happened.

use tracewell_model::tables::Allocation;
use tracewell_model::{DiagnosticKind, ThreadId};

use super::Rows;
use crate::linux::bpf::Lost;
use crate::linux::{diagnostics, os};

impl Rows {
    fn lost_so_far(&self, kind: &DiagnosticKind) -> u64 {
        self.lost.get(kind.name).copied().unwrap_or(0)
    }

    /// What it means when the rings of samples overflow.
    pub fn loss_among_samples(&self) -> &'static DiagnosticKind {
        if self.hits.is_some() { &diagnostics::LOST_EVENTS } else { &diagnostics::LOST_SAMPLES }
    }

    pub fn count_more_lost(&mut self, kind: &DiagnosticKind, records: u64, time_ns: i64) {
        self.count_lost(kind, self.lost_so_far(kind) + records, time_ns);
    }

    /// `in_all` counts from the start of the recording.
    pub fn count_lost(&mut self, kind: &DiagnosticKind, in_all: u64, time_ns: i64) {
        let records = in_all.saturating_sub(self.lost_so_far(kind));
        if records == 0 {
            return;
        }
        self.lost.insert(kind.name, in_all);
        self.writer.manifest.lost_events += records;
        self.writer.diagnose(kind, records, Some(time_ns));
        self.unnoted_loss.get_or_insert((time_ns, 0)).1 += records;
        if kind.name == diagnostics::LOST_SAMPLES.name {
            // A loss is told only as it ends.
            self.writer.diagnose(kind, 0, self.last_sample_ns);
            self.sampled_ns += records as i64 * self.meanings.period_ns;
        }
    }

    /// Takes the count of dropped events that BPF keeps, which wraps. All that was sent before must have been added.
    pub fn count_lost_events(&mut self, in_all: u32, time_ns: i64) {
        let more = in_all.wrapping_sub(self.lost_so_far(&diagnostics::LOST_EVENTS) as u32).cast_signed();
        if more > 0 {
            self.count_more_lost(&diagnostics::LOST_EVENTS, more as u64, time_ns);
            self.forget_threads();
            self.disk_requests.clear();
        }
    }

    /// Or a wait whose end was lost would run on into a later one, and a thread whose first switches were lost would
    /// seem to have waited since its start.
    pub(super) fn forget_threads(&mut self) {
        let threads: Vec<ThreadId> = self.writer.names.threads.entries().map(|(id, _)| id).collect();
        threads.into_iter().for_each(|thread| self.scheduler.forget(thread));
    }

    /// Which blocks were freed is not known, so none that is held now may be called a leak.
    pub fn count_lost_frees(&mut self, lost: Lost) {
        let time_ns = self.tasks.trace_time(os::monotonic_ns());
        for (kind, in_all) in [("heap", lost.heap_frees), ("virtual", lost.page_frees)] {
            let more = in_all.saturating_sub(self.lost.insert(kind, in_all).unwrap_or(0));
            if more > 0 {
                self.writer.diagnose(&diagnostics::LOST_FREES, more, Some(time_ns));
                let kind = Some(self.writer.name(kind));
                let operation = Some(self.writer.name(Allocation::FREES_LOST));
                self.writer.push(&Allocation { time_ns, kind, operation, ..Allocation::default() });
            }
        }
    }

    pub fn note_loss(&mut self) {
        if let Some((time_ns, records)) = self.unnoted_loss.take() {
            self.add_reading(time_ns, ("lost_events", None, records as f64));
        }
    }
}
