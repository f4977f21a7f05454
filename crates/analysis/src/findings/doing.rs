//! What one thread did in a stretch that something else showed to be slow.

use tracewell_model::tables::{Sample, Slice};
use tracewell_model::{Row, ThreadId};

use super::finding::FollowUp;
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::Stretch;
use crate::{Result, human};

impl Scope<'_> {
    /// How much of a stretch is in the selected time.
    pub fn selected_ns(&self, time: Stretch) -> f64 {
        self.span.overlap_ns(time.from_ns, time.length_ns()) as f64
    }

    /// When the selected time ends, or before that the kernel's events did: a rundown may follow those for a while.
    pub fn end_of_events_ns(&self) -> i64 {
        const USUAL_RUNDOWN_NS: i64 = 5_000_000_000;
        let trace = &self.analysis.trace;
        let ends = [Sample::TABLE, Slice::TABLE].map(|table| Some(trace.store.groups(table).last()?.end_ns));
        let seen_ns = ends.into_iter().flatten().max();
        seen_ns.unwrap_or(trace.manifest.duration_ns - USUAL_RUNDOWN_NS).min(self.span.to_ns)
    }

    /// Sentences: the verdict of its wait chain, or failing that where its samples fell.
    pub fn doing(&self, thread: ThreadId, time: Stretch) -> Result<String> {
        if self.has_waits() {
            return Ok(self.analysis.chain_of(thread, time)?.verdict);
        }
        let samples = self.analysis.samples()?;
        let by_stack: Tally<_> =
            samples.of(thread, time).iter().map(|taken| (taken.stack, f64::from(taken.weight_ns))).collect();
        let unknown = "The trace has no context switches, which would say what it waited for.";
        Ok(match by_stack.largest() {
            Some((stack, _)) if by_stack.total() >= time.length_ns() as f64 / 2.0 => format!(
                "Its thread ran for {} of that, most often{}.",
                human::duration(by_stack.total()),
                self.analysis.place(stack).in_full()
            ),
            _ => unknown.into(),
        })
    }

    /// The thread's wait chain in that stretch, if the trace can give one.
    pub fn chain_or(&self, thread: Option<ThreadId>, time: Stretch, otherwise: FollowUp) -> FollowUp {
        match thread.filter(|_| self.has_waits()) {
            Some(thread) => FollowUp::Chain {
                tid: self.analysis.trace.names.threads[thread].tid,
                time: Some(time.into()),
            },
            None => otherwise,
        }
    }
}
