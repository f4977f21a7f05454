//! Samples traced threads: at each tick, those that are running are interrupted and their stacks copied.
//!
//! A sample weighs the CPU time that its thread has used since its last one, so a late tick or a thread that waits
//! for a CPU skews nothing.

use foldhash::HashMap;

use super::news::{News, Snapshot};
use super::ptrace::{self, Stop};
use crate::linux::changes::TaskChange;
use crate::linux::{os, procfs};

/// Out of step with round intervals, and below the usual rate at which the kernel counts CPU time.
pub const HIGHEST_HZ: u32 = 199;
const YOUNG_NS: i64 = 20_000_000;
/// How much of a stack is copied if its end is not known, and the most if it is.
const USUAL_STACK_BYTES: u64 = 64 << 10;
const MOST_STACK_BYTES: u64 = 1 << 20;
/// With very many threads, looks are spaced out so that they take no more than this part of the time.
const REST_FOR_EACH_LOOK: u64 = 10;

#[derive(Default)]
struct Thread {
    /// The CPU time that its samples stand for.
    sampled_ns: i64,
    /// The sample that waits for it to stop.
    wanted: Option<Snapshot>,
}

#[derive(Default)]
struct Process {
    clock_ns: Option<u64>,
    has_run: bool,
    /// The size of its address space at the latest look, and when its mappings were read.
    virtual_bytes: u64,
    mapped_bytes: u64,
    /// Where the stack of its first thread ends.
    stack_end: u64,
    /// By start, end and inode.
    mappings: Vec<[u64; 3]>,
}

pub struct Sampler {
    period_ns: i64,
    due_ns: u64,
    threads: HashMap<u32, Thread>,
    processes: HashMap<u32, Process>,
}

impl Sampler {
    pub fn new(period_ns: i64) -> Self {
        Self { period_ns, due_ns: 0, threads: HashMap::default(), processes: HashMap::default() }
    }

    /// `pids` has the process of each thread.
    pub fn interrupt_if_due(&mut self, pids: &HashMap<u32, u32>, tell: &mut dyn FnMut(News)) {
        let now_ns = os::monotonic_ns();
        if now_ns < self.due_ns {
            return;
        }
        let start_ns = os::own_cpu_time_ns();
        for (&pid, _) in pids.iter().filter(|(tid, pid)| tid == pid) {
            let process = self.processes.entry(pid).or_default();
            let clock_ns = os::cpu_time_ns(pid);
            process.has_run = std::mem::replace(&mut process.clock_ns, clock_ns) != clock_ns;
        }
        for (&tid, &pid) in pids {
            self.look_at(pid, tid, tell);
        }
        let rest_ns = (os::own_cpu_time_ns() - start_ns) * REST_FOR_EACH_LOOK;
        // A little early, or a tick that came a moment sooner than the last would be skipped.
        self.due_ns = now_ns + rest_ns.max(self.period_ns as u64 * 7 / 8);
    }

    fn look_at(&mut self, pid: u32, tid: u32, tell: &mut dyn FnMut(News)) -> Option<()> {
        let process = self.processes.get_mut(&pid).filter(|process| process.has_run)?;
        let thread = Some(self.threads.entry(tid).or_default()).filter(|thread| thread.wanted.is_none())?;
        let weight_ns = procfs::cpu_ns(pid, tid)? - thread.sampled_ns;
        (weight_ns >= self.period_ns / 2).then_some(())?;
        let stat = procfs::stat(pid, tid).filter(|stat| stat.state == 'R')?;
        thread.sampled_ns += weight_ns;
        process.virtual_bytes = stat.virtual_bytes;
        process.stack_end = stat.stack_start + 8;
        let snapshot = Snapshot { pid, tid, cpu: stat.cpu, weight_ns, position: None, stack: Vec::new() };
        tell(News::Change(TaskChange::Rename { pid, tid, name: stat.name }));
        // An interrupt cuts a long read or write short, which programs such as dd do not expect. A young
        // thread may be in its first.
        if stat.is_mostly_in_kernel
            && (thread.sampled_ns < YOUNG_NS || procfs::makes_long_transfers(pid, tid))
        {
            tell(News::Sample(snapshot));
        } else {
            thread.wanted = Some(snapshot);
            ptrace::interrupt(tid);
        }
        Some(())
    }

    /// Any stop takes the place of an interrupt that was asked for.
    pub fn stopped(&mut self, pid: u32, tid: u32, stop: &Stop, tell: &mut dyn FnMut(News)) {
        if matches!(stop, Stop::Executed | Stop::Ended { .. }) {
            self.forget(tid);
            if matches!(stop, Stop::Executed) {
                self.threads.entry(tid).or_default().sampled_ns = procfs::cpu_ns(pid, tid).unwrap_or(0);
            }
            return;
        }
        let Some(mut snapshot) = self.threads.get_mut(&tid).and_then(|thread| thread.wanted.take()) else {
            return;
        };
        snapshot.position = ptrace::position(tid);
        if let Some([_, sp, ..]) = snapshot.position {
            let ends = [self.processes.get(&pid).map(|process| process.stack_end), ptrace::thread_data(tid)];
            let mut depths = ends.into_iter().filter_map(|end| end?.checked_sub(sp));
            let bytes = depths.find(|&bytes| bytes <= MOST_STACK_BYTES).unwrap_or(USUAL_STACK_BYTES);
            snapshot.stack = os::copy_memory(tid, sp, bytes as usize);
        }
        self.tell_new_mappings(pid, tid, tell);
        tell(News::Sample(snapshot));
    }

    pub fn forget(&mut self, tid: u32) {
        self.threads.remove(&tid);
        self.processes.remove(&tid);
    }

    fn tell_new_mappings(&mut self, pid: u32, tid: u32, tell: &mut dyn FnMut(News)) {
        let process = self.processes.entry(pid).or_default();
        let is_inside = |pc| process.mappings.iter().any(|&[start, end, _]| (start..end).contains(&pc));
        if process.mapped_bytes == process.virtual_bytes
            && ptrace::position(tid).is_none_or(|[pc, ..]| is_inside(pc))
        {
            return;
        }
        process.mapped_bytes = process.virtual_bytes;
        let known = std::mem::take(&mut process.mappings);
        for mmap in procfs::Maps::read(pid, tid).code {
            let key = [mmap.start, mmap.end, mmap.inode];
            process.mappings.push(key);
            if known.binary_search(&key).is_err() {
                tell(News::Change(TaskChange::Mmap(mmap)));
            }
        }
    }
}
