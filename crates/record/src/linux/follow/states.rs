//! Polls whether traced threads are running. The tracer's thread does it, since the recorder can be busy for long.

use foldhash::HashMap;

use super::news::{News, State};
use crate::linux::os;
use crate::linux::procfs::{self, Schedule};
use crate::linux::watch::ROUND;

/// With very many threads, polls are spaced out so that they take no more than this part of the time.
const REST_FOR_EACH_POLL: u64 = 5;

#[derive(Default)]
pub struct States {
    polled_ns: u64,
    due_ns: u64,
    /// Of the threads that were blocked, by tid.
    blocked: HashMap<u32, Schedule>,
}

impl States {
    /// Tells of each thread that has not stayed blocked. `pids` has the process of each thread.
    pub fn poll_if_due(&mut self, pids: &HashMap<u32, u32>, tell: &mut dyn FnMut(News)) {
        let now_ns = os::monotonic_ns();
        if now_ns < self.due_ns {
            return;
        }
        let start_ns = os::own_cpu_time_ns();
        let earlier_ns = std::mem::replace(&mut self.polled_ns, now_ns);
        self.blocked.retain(|tid, _| pids.contains_key(tid));
        for (&tid, &pid) in pids {
            let schedule =
                procfs::schedule(pid, tid).filter(|schedule| self.blocked.get(&tid) != Some(schedule));
            let Some(schedule) = schedule else { continue };
            self.blocked.remove(&tid);
            // The tracer's own stops are no part of the program.
            let Some(stat) = procfs::stat(pid, tid).filter(|stat| !"tZX".contains(stat.state)) else {
                continue;
            };
            let is_running = stat.state == 'R';
            if !is_running {
                self.blocked.insert(tid, schedule);
            }
            tell(News::State(State { pid, tid, earlier_ns, is_running, ready_ns: schedule.ready_ns }));
        }
        let rest_ns = (os::own_cpu_time_ns() - start_ns) * REST_FOR_EACH_POLL;
        // A little early, or a tick that came a moment sooner than the last would be skipped.
        self.due_ns = now_ns + rest_ns.max(ROUND.as_nanos() as u64 * 7 / 8);
    }
}
