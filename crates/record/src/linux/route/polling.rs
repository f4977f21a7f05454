//! Polling /proc, which needs no permission and gives no stacks.

use std::time::Duration;

use super::{Route, Running};
use crate::Ending;
use crate::linux::follow::Poller;
use crate::linux::rows::Rows;
use crate::linux::scope::{Bounds, Kind};
use crate::linux::{diagnostics, os};

/// Less than this, or than a hundredth of all, is not worth a warning.
const NOTICEABLE_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct PollingRoute(Poller);

impl Route for PollingRoute {
    fn begin(&mut self, running: &Running, launched: Option<u32>) {
        self.0 = Poller::new(&running.pids, running.listed_ns, launched);
    }

    fn patience(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.0.due_ns.saturating_sub(os::monotonic_ns())))
    }

    fn drain(&mut self, bounds: &Bounds, rows: &mut Rows) -> u64 {
        if self.0.due_ns <= os::monotonic_ns() {
            self.0.look(bounds).into_iter().for_each(|(time_ns, news)| rows.add_news(time_ns, news));
        }
        os::monotonic_ns()
    }

    fn hurry(&mut self) {
        self.0.due_ns = 0;
    }

    /// The kernel's count for a command that has ended tells how much polling missed.
    fn finish(&mut self, bounds: &Bounds, ending: Ending, rows: &mut Rows) {
        if bounds.kind != Kind::Command || !matches!(ending, Ending::Exited { .. }) {
            return;
        }
        let all_ns = os::children_cpu_time_ns();
        let unseen_ns = all_ns.saturating_sub(self.0.seen_ns);
        if unseen_ns > NOTICEABLE_NS.max(all_ns / 100) {
            rows.writer.diagnose_with(&diagnostics::UNSEEN_TIME, None, || {
                format!("{:.3} s, or {}% of it", unseen_ns as f64 / 1e9, unseen_ns * 100 / all_ns)
            });
        }
    }
}
