//! Finds out from /proc where a blocked thread waits, and on what.

use tracewell_model::Departure;
use tracewell_model::tables::awaited;

use crate::linux::bpf::Task;
use crate::linux::bpf::calls::{Call, place_of};
use crate::linux::procfs::Opened;
use crate::linux::rows::Rows;
use crate::linux::rows::awaited::Waiter;
use crate::linux::rows::scheduling::state_of_letter;
use crate::linux::stacks::Moment;
use crate::linux::watch::Evidence;
use crate::linux::{diagnostics, os, procfs};

/// The kernel makes these again after a stop, and nothing is lost by that.
const RESTARTED: &str = "futex nanosleep clock_nanosleep restart_syscall poll ppoll select pselect6 pause wait4 waitid \
    rt_sigsuspend flock fcntl";
/// These fail after a stop, which only on x86-64 can be undone.
const MADE_AGAIN: &str =
    "epoll_wait epoll_pwait epoll_pwait2 accept accept4 rt_sigtimedwait semop semtimedop";

const READING: &str = "read readv recvfrom recvmsg";

/// `opened` is what the first argument stands for.
fn may_stop_in(pid: u32, call: Call, arguments: [u64; 6], opened: Option<&Opened>) -> bool {
    let can_undo = cfg!(target_arch = "x86_64");
    if !call.is_among(READING) {
        return call.is_among(RESTARTED) || can_undo && call.is_among(MADE_AGAIN);
    }
    // A read that has a part of its data already would return with that.
    match opened {
        Some(Opened::Pipe) => true,
        Some(Opened::Socket) => {
            let waits_for_all = call.flags_among(arguments) & libc::MSG_WAITALL as u64 != 0;
            can_undo && !waits_for_all && os::least_bytes_received(pid, arguments[0] as i32) == Some(1)
        }
        _ => false,
    }
}

impl Rows {
    /// With no wake-ups to tell when a lock changed hands, it has a known holder only if that stays the same.
    pub(super) fn check_holder(&mut self, tid: u32, (call, arguments): (Call, [u64; 6])) -> Option<()> {
        let pid = self.watch.as_ref()?.threads.get(&tid)?.pid;
        let row = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let waiter = Waiter { task: Task::Known { pid, tid }, is_interruptible: true, is_standing: true };
        let holder =
            self.blocking_in(waiter, call, arguments, None).awaited.holder.filter(|&holder| holder != row)?;
        let watch = self.watch.as_mut()?;
        let wait = watch.threads.get_mut(&tid)?.wait.as_mut()?;
        let (_, found) = wait.seen.as_mut().filter(|(_, found)| found.awaited.holder != Some(holder))?;
        found.awaited.holder = None;
        self.scheduler.block(wait.since_ns, row, *found);
        watch.held_up.remove(&tid).map(drop)
    }

    pub(super) fn look_at(&mut self, tid: u32) -> Option<()> {
        let watch = self.watch.as_ref()?;
        let (pid, with_stacks, evidence) = (watch.threads.get(&tid)?.pid, watch.with_stacks, watch.evidence);
        let time_ns = self.tasks.trace_time(os::monotonic_ns());
        let schedule = procfs::schedule(pid, tid);
        let letter =
            procfs::stat(pid, tid).map(|stat| stat.state).filter(|&letter| !"RtZX".contains(letter))?;
        let blocked = match procfs::blocked(pid, tid) {
            Ok(blocked) => Some(blocked?),
            Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
                self.writer.diagnose(&diagnostics::WAITS_HIDDEN, 1, None);
                None
            }
            Err(_) => return None,
        };
        let mut found = Departure::default();
        let (mut was_stopped, mut is_restart, mut may_stop) = (false, false, false);
        let mut lock_call = None;
        if let Some(blocked) = &blocked {
            let is_32_bit = blocked.sp <= u32::MAX.into();
            let call = blocked.call.and_then(|(number, arguments)| {
                Some((*self.meanings.calls.get(place_of(number, is_32_bit))?, arguments))
            });
            if let Some((call, arguments)) = call {
                let opened =
                    call.blocks_on_descriptor().then(|| procfs::opened(pid, arguments[0] as i32)).flatten();
                let waiter = Waiter {
                    task: Task::Known { pid, tid },
                    is_interruptible: letter == 'S',
                    is_standing: true,
                };
                may_stop = with_stacks && may_stop_in(pid, call, arguments, opened.as_ref());
                found = self.blocking_in(waiter, call, arguments, opened);
                let is_join = found.awaited.kind == Some(self.writer.name(awaited::THREAD));
                lock_call = (found.awaited.holder.is_some() && !is_join).then_some((call, arguments));
                is_restart = call.is_among("restart_syscall");
            }
            if with_stacks {
                if evidence == Evidence::Polls {
                    self.read_new_mappings(pid, tid);
                }
                let process = self.tasks.process(pid, &mut self.writer);
                let at = Moment { pid, tid, time_ns };
                let walked = self.stacks.of_blocked(blocked, may_stop, at, process, &mut self.writer)?;
                (found.stack, was_stopped) = (walked.stack, walked.was_stopped);
            }
        }
        (was_stopped || procfs::schedule(pid, tid) == schedule).then_some(())?;
        found.reason = Some(self.writer.name(state_of_letter(letter)));

        let row = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let watch = self.watch.as_mut()?;
        watch.unseen.remove(&tid);
        watch.held_up.extend(lock_call.map(|call| (tid, call)));
        let thread = watch.thread(pid, tid);
        let wait = thread.wait.as_mut()?;
        // After a stop, the kernel goes on with a timed wait under another name.
        if let Some(before) = thread.latest.filter(|_| is_restart) {
            found = Departure { stack: found.stack, ..before };
        }
        thread.latest = Some(found);
        wait.seen = Some((time_ns, found));
        if was_stopped {
            thread.stopped = Some((self.tasks.trace_time(os::monotonic_ns()), found));
        }
        self.scheduler.block(wait.since_ns, row, found);
        Some(())
    }
}
