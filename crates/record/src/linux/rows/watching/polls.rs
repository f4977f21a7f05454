//! Finds out from /proc whether threads are running, where perf events are refused.

use crate::linux::os;
use crate::linux::procfs::{self, Schedule};
use crate::linux::rows::Rows;

const LEAST_READY_NS: i64 = 1_000_000;

impl Rows {
    /// A state is taken to have changed halfway between two polls.
    pub(super) fn poll(&mut self, pid: u32, tid: u32) -> Option<()> {
        let row = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let now_ns = self.tasks.trace_time(os::monotonic_ns());
        let schedule = procfs::schedule(pid, tid)?;
        let thread = self.watch.as_mut()?.thread(pid, tid);
        let was_blocked = thread.wait.is_some();
        if let Some((polled_ns, _)) =
            thread.polled.as_mut().filter(|(_, before)| was_blocked && *before == schedule)
        {
            *polled_ns = now_ns;
            return Some(());
        }
        // The tracer's own stops are no part of the program.
        let state = procfs::stat(pid, tid).map(|stat| stat.state).filter(|state| !"tZX".contains(*state))?;
        let born_ns = self.writer.names.threads[row].start_ns.unwrap_or(0);
        let (polled_ns, before) = thread.polled.replace((now_ns, schedule)).unwrap_or((born_ns, schedule));
        let halfway_ns = polled_ns.midpoint(now_ns);
        if thread.stopped.take().is_some() && state != 'R' {
            return Some(());
        }
        if was_blocked {
            self.end_wait(tid, row, halfway_ns);
            self.scheduler.run(&mut self.writer, halfway_ns, row);
        }
        let running_ns = if was_blocked { halfway_ns } else { polled_ns };
        let ready_ns = (schedule.ready_ns - before.ready_ns).min(now_ns - running_ns);
        if state != 'R' {
            self.scheduler.end_thread(&mut self.writer, halfway_ns, row);
            let departure = self.begin_wait(pid, tid, halfway_ns).unwrap_or_default();
            self.scheduler.block(halfway_ns, row, departure);
            return Some(());
        }
        // The kernel counts a wait for a CPU only as it ends, so the rest of a long one is placed later.
        let placed_ns = if ready_ns >= LEAST_READY_NS { ready_ns } else { 0 };
        self.watch.as_mut()?.thread(pid, tid).polled =
            Some((now_ns, Schedule { ready_ns: before.ready_ns + placed_ns, ..schedule }));
        if placed_ns > 0 {
            self.scheduler.end_thread(&mut self.writer, running_ns, row);
            let departure = self.preemption(pid, tid)?;
            self.scheduler.block(running_ns, row, departure);
            self.scheduler.run(&mut self.writer, running_ns + placed_ns, row);
        }
        Some(())
    }
}
