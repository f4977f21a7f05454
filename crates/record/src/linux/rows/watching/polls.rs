//! Slices and waits from polls, where perf events are refused. A state is taken to have changed halfway between two.

use crate::linux::follow::State;
use crate::linux::rows::Rows;

const LEAST_READY_NS: i64 = 1_000_000;

impl Rows {
    pub(in crate::linux::rows) fn add_polled_state(&mut self, state: State) -> Option<()> {
        let State { pid, tid, .. } = state;
        let row = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let now_ns = self.tasks.now_ns;
        let born_ns = self.writer.names.threads[row].start_ns.unwrap_or(0);
        let earlier_ns = self.tasks.trace_time(state.earlier_ns).max(born_ns).min(now_ns);
        let halfway_ns = earlier_ns.midpoint(now_ns);

        let thread = self.watch.as_mut()?.thread(pid, tid);
        let was_blocked = thread.wait.is_some();
        let running_ns = if was_blocked { halfway_ns } else { earlier_ns };
        // The kernel counts a wait for a CPU only as it ends, so the rest of a long one is placed later.
        let placed_ns = thread.placed_ready_ns.get_or_insert(state.ready_ns);
        let ready_ns = Some((state.ready_ns - *placed_ns).min(now_ns - running_ns))
            .filter(|&ready_ns| state.is_running && ready_ns >= LEAST_READY_NS);
        *placed_ns = if state.is_running { *placed_ns + ready_ns.unwrap_or(0) } else { state.ready_ns };
        // It ran only because we stopped it.
        if thread.stopped.take().is_some() && was_blocked && !state.is_running {
            return Some(());
        }

        if was_blocked {
            self.end_wait(tid, row, halfway_ns);
            self.scheduler.run(&mut self.writer, halfway_ns, row);
        }
        if !state.is_running {
            self.scheduler.end_thread(&mut self.writer, halfway_ns, row);
            let departure = self.begin_wait(pid, tid, halfway_ns).unwrap_or_default();
            self.scheduler.block(halfway_ns, row, departure);
        } else if let Some(ready_ns) = ready_ns {
            self.scheduler.end_thread(&mut self.writer, running_ns, row);
            let departure = self.preemption(pid, tid)?;
            self.scheduler.block(running_ns, row, departure);
            self.scheduler.run(&mut self.writer, running_ns + ready_ns, row);
        }
        Some(())
    }
}
