//! Follows a command's tree through ptrace. A thread stops at each fork, exec, signal and exit until we let it go,
//! so the tracer has a thread of its own, which reads a few files of /proc and never waits for the recorder.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use rustix::event::{EventfdFlags, eventfd};

use super::news::{News, State, describe_folder, describe_program};
use super::ptrace::{self, Stop, Ticker};
use super::sampler::Sampler;
use super::standstill::Requests;
use super::states::States;
use crate::linux::changes::{TaskChange, Usage};
use crate::linux::watch::ROUND;
use crate::linux::{os, procfs};

/// How long the tracer can take to notice that it is no longer wanted.
const LONGEST_TICK: Duration = Duration::from_millis(100);
/// Samples are dropped while this much news waits, since each holds a stack.
const MOST_WAITING: usize = 2048;

/// What the tracer does besides following processes.
#[derive(Clone, Copy)]
pub struct Duties {
    /// Of its samples.
    pub period_ns: Option<i64>,
    pub polls_states: bool,
}

struct Shared {
    news: Mutex<Vec<(u64, News)>>,
    bell: OwnedFd,
    requests: Requests,
    is_unwanted: AtomicBool,
    has_ended: AtomicBool,
}

impl Shared {
    fn news(&self) -> MutexGuard<'_, Vec<(u64, News)>> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ring(&self) {
        _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    fn tell(&self, news: News) {
        // A binary can be opened only while it lasts, and the stack of a wait read only while that does.
        let is_urgent =
            matches!(news, News::Change(TaskChange::Mmap(_)) | News::State(State { is_running: false, .. }));
        let mut waiting = self.news();
        let is_dropped = matches!(news, News::Sample(_)) && waiting.len() >= MOST_WAITING;
        waiting.push((os::monotonic_ns(), if is_dropped { News::LostSample } else { news }));
        if is_urgent || waiting.len() == MOST_WAITING / 4 {
            self.ring();
        }
    }
}

/// Dropping it lets every thread go.
pub struct Tracer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Tracer {
    /// Traces `command` once it is spawned. Drop `command` before this.
    pub fn start(
        command: &mut std::process::Command,
        duties: Duties,
        requests: Requests,
    ) -> io::Result<Self> {
        let held = ptrace::hold_before_exec(command)?;
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let shared = Arc::new(Shared {
            news: Mutex::default(),
            bell,
            requests,
            is_unwanted: false.into(),
            has_ended: false.into(),
        });
        let its_own = shared.clone();
        let thread = std::thread::Builder::new().name("tracer".into()).spawn(move || {
            // A failure to seize the command fails its launch, and any later one means that nothing is left to trace.
            _ = trace(held, duties, &its_own);
            its_own.has_ended.store(true, Ordering::Release);
            its_own.ring();
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn take_news(&self) -> Vec<(u64, News)> {
        std::mem::take(&mut self.shared.news())
    }

    /// Until then no other thread may wait for the command, or it would be handed the tracer's stops.
    pub fn has_ended(&self) -> bool {
        self.shared.has_ended.load(Ordering::Acquire)
    }
}

/// Each time that it is written to, there is news that should not wait.
impl AsFd for Tracer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.bell.as_fd()
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.shared.is_unwanted.store(true, Ordering::Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn trace(
    mut held: UnixStream,
    Duties { period_ns, polls_states }: Duties,
    shared: &Shared,
) -> io::Result<()> {
    let mut pid = [0; 4];
    held.read_exact(&mut pid)?;
    let command = u32::from_ne_bytes(pid);
    let period = period_ns.map(|period_ns| Duration::from_nanos(period_ns as u64));
    let longest_tick = if polls_states { ROUND } else { LONGEST_TICK };
    let _ticker = Ticker::start(period.map_or(longest_tick, |period| period.min(longest_tick)))?;
    ptrace::seize(command)?;
    held.write_all(&[0])?;
    os::favour_this_thread();
    shared.requests.open();

    let pids = HashMap::from_iter([(command, command)]);
    let mut tree = Tree { shared, pids, early: HashSet::default(), sampler: period_ns.map(Sampler::new) };
    let mut states = polls_states.then(States::default);
    while !shared.is_unwanted.load(Ordering::Relaxed) {
        if let Some((tid, stop)) = ptrace::next_stop()? {
            tree.handle(tid, &stop);
            // The recorder collects its own child.
            if tid == command && matches!(stop, Stop::Ended { .. }) {
                break;
            }
            shared.requests.serve(tid);
            ptrace::release(tid, &stop);
        }
        shared.requests.interrupt_if_asked();
        if let Some(states) = &mut states {
            states.poll_if_due(&tree.pids, &mut |news| shared.tell(news));
        }
        if let Some(sampler) = &mut tree.sampler {
            sampler.interrupt_if_due(&tree.pids, &mut |news| shared.tell(news));
        }
    }
    Ok(())
}

struct Tree<'a> {
    shared: &'a Shared,
    /// The process of each thread.
    pids: HashMap<u32, u32>,
    /// Threads whose first stop came before their parent's report of them.
    early: HashSet<u32>,
    sampler: Option<Sampler>,
}

impl Tree<'_> {
    fn handle(&mut self, tid: u32, stop: &Stop) {
        let shared = self.shared;
        let pid = self.pids.get(&tid).copied().unwrap_or_else(|| {
            self.early.insert(tid);
            self.meet(tid, None)
        });
        match *stop {
            Stop::Signal(_) | Stop::Trap => ptrace::undo_interruption(tid),
            Stop::Job => {}
            Stop::Forked => {
                if let Some(child) = ptrace::other_tid(tid).filter(|child| !self.early.remove(child)) {
                    self.meet(child, Some((pid, tid)));
                }
            }
            Stop::Executed => self.executed(pid),
            // Its memory and its I/O can no longer be read once it has ended.
            Stop::Exiting => {
                let (name, usage) = procfs::name_and_usage(pid, tid);
                name.into_iter()
                    .for_each(|name| shared.tell(News::Change(TaskChange::Rename { pid, tid, name })));
                shared.tell(News::Used { pid, tid, usage, is_last: false });
            }
            Stop::Ended { wait_status } => {
                let usage = Usage { cpu_ns: procfs::cpu_ns(pid, tid).unwrap_or(0), ..Usage::default() };
                shared.tell(News::Used { pid, tid, usage, is_last: true });
                // The end of a process's first thread is reported after all the others.
                let thread_ended = News::Change(TaskChange::Exit { pid, tid });
                shared.tell(if tid == pid {
                    News::Ended { pid, wait_status: Some(wait_status) }
                } else {
                    thread_ended
                });
                self.pids.remove(&tid);
            }
        }
        if let Some(sampler) = &mut self.sampler {
            sampler.stopped(pid, tid, stop, &mut |news| shared.tell(news));
        }
    }

    /// Tells of a new thread, and returns its pid. `starter` is the pid and tid that made it.
    fn meet(&mut self, tid: u32, starter: Option<(u32, u32)>) -> u32 {
        let status = procfs::text(format!("/proc/{tid}/status")).unwrap_or_default();
        let field = |name| procfs::field(&status, name).map(|number| number as u32);
        let pid = field("Tgid").unwrap_or(tid);
        let parent_pid = if pid == tid { field("PPid").unwrap_or(0) } else { pid };
        let (parent_pid, parent_tid) = starter.unwrap_or((parent_pid, parent_pid));
        self.shared.tell(News::Change(TaskChange::Fork { pid, tid, parent_pid, parent_tid }));
        if pid == tid {
            describe_folder(pid).into_iter().for_each(|news| self.shared.tell(news));
        }
        self.pids.insert(tid, pid);
        pid
    }

    fn executed(&mut self, pid: u32) {
        // A caller that was not the first thread has taken that one's place, and neither will report an end.
        if let Some(former) = ptrace::other_tid(pid).filter(|&former| former != pid) {
            self.pids.remove(&former);
            self.sampler.iter_mut().for_each(|sampler| sampler.forget(former));
            self.shared.tell(News::Used { pid, tid: pid, usage: Usage::default(), is_last: true });
        }
        self.shared.tell(News::Used { pid, tid: pid, usage: procfs::usage(pid, pid), is_last: false });
        let name = procfs::text(format!("/proc/{pid}/comm")).unwrap_or_default();
        let name = name.strip_suffix('\n').unwrap_or(&name).into();
        describe_program(pid, name, procfs::command_line(pid, pid)).for_each(|news| self.shared.tell(news));
    }
}
