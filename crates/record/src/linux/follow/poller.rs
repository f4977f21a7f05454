//! Follows processes by looking at /proc, which needs no permission and misses whatever falls between two looks.

use foldhash::{HashMap, HashSet};

use super::news::{News, describe_folder, describe_program};
use crate::linux::changes::{TaskChange, Usage};
use crate::linux::os::{self, ProcessHandle};
use crate::linux::procfs::{self, Stat};
use crate::linux::scope::Bounds;

const SHORTEST_INTERVAL_NS: u64 = 20_000_000;
/// Among very many processes, looks are spaced out so that they take no more than this part of the time.
const REST_FOR_EACH_LOOK: u64 = 40;

#[derive(Clone, Default)]
struct Process {
    /// A time at which it had its pid.
    alive_ns: u64,
    clock_ns: u64,
    /// Where its program's stack starts, which each exec changes.
    program: Option<u64>,
    tids: Vec<u32>,
}

#[derive(Default)]
pub struct Poller {
    known: HashMap<u32, Process>,
    /// Those that are outside the scope, or wait to be collected.
    others: HashSet<u32>,
    pub due_ns: u64,
    /// The CPU time that the latest look took.
    cost_ns: u64,
    /// The CPU time of all that it has seen.
    pub seen_ns: u64,
}

impl Poller {
    /// `running` had started by `listed_ns` and have been described already, and of `launched` only the start has been.
    pub fn new(running: &[u32], listed_ns: u64, launched: Option<u32>) -> Self {
        let found = |&pid| {
            let program = procfs::stat(pid, pid).map(|stat| stat.stack_start);
            (pid, Process { program, ..Process::alive_at(listed_ns) })
        };
        let known =
            running.iter().map(found).chain(launched.map(|pid| (pid, Process::alive_at(os::monotonic_ns()))));
        Self { known: known.collect(), ..Self::default() }
    }

    pub fn look(&mut self, bounds: &Bounds) -> Vec<(u64, News)> {
        let start_ns = os::own_cpu_time_ns();
        let mut news = Vec::new();
        self.find_new(bounds, &mut news);
        let now_ns = os::monotonic_ns();
        self.known.retain(|&pid, process| {
            let before_ns = process.clock_ns;
            let is_running = process.update(pid, &mut news);
            self.seen_ns += process.clock_ns.saturating_sub(before_ns);
            if !is_running {
                self.others.insert(pid);
            }
            is_running
        });
        // One dear look, as the first is, says little of the next.
        let cost_ns = os::own_cpu_time_ns() - start_ns;
        let usual_ns = std::mem::replace(&mut self.cost_ns, cost_ns).min(cost_ns);
        self.due_ns = now_ns + SHORTEST_INTERVAL_NS.max(usual_ns * REST_FOR_EACH_LOOK);
        news.into_iter().map(|news| (now_ns, news)).collect()
    }

    fn find_new(&mut self, bounds: &Bounds, news: &mut Vec<News>) {
        let is_tree = bounds.kind.is_tree();
        let (listed, listed_ns) =
            if is_tree { (procfs::pids(), os::monotonic_ns()) } else { bounds.running_processes() };
        let others = std::mem::take(&mut self.others);
        self.others.extend(listed.iter().filter(|pid| others.contains(pid)));
        let new = listed.into_iter().filter(|pid| !others.contains(pid) && !self.known.contains_key(pid));
        let mut new: Vec<(u32, Stat)> = new.filter_map(|pid| Some((pid, procfs::stat(pid, pid)?))).collect();
        // Pids wrap around, and a parent must come before its children.
        let waiting: HashMap<u32, u32> = new.iter().map(|(pid, stat)| (*pid, stat.parent_pid)).collect();
        let ancestors = |pid| std::iter::successors(Some(pid), |pid| waiting.get(pid).copied());
        new.sort_by_cached_key(|(pid, _)| ancestors(*pid).take(waiting.len() + 1).count());
        for (pid, stat) in new.into_iter().filter(|(_, stat)| stat.born_ns() <= listed_ns) {
            let parent_pid = stat.parent_pid;
            let is_its_parent = |parent: &Process| procfs::was_born_by(parent_pid, parent.alive_ns);
            if is_tree && !self.known.get(&parent_pid).is_some_and(is_its_parent) {
                self.others.insert(pid);
                continue;
            }
            self.known.insert(pid, Process::alive_at(listed_ns));
            news.push(News::Change(TaskChange::Fork { pid, tid: pid, parent_pid, parent_tid: parent_pid }));
            let handle = ProcessHandle::open(pid).map(|handle| News::Handle { pid, handle });
            let folder = describe_folder(pid);
            if procfs::was_born_by(pid, listed_ns) {
                news.extend(handle.into_iter().chain(folder));
            }
        }
    }
}

impl Process {
    fn alive_at(alive_ns: u64) -> Self {
        Self { alive_ns, ..Self::default() }
    }

    /// Tells whether it is still running.
    fn update(&mut self, pid: u32, news: &mut Vec<News>) -> bool {
        let clock_ns = os::cpu_time_ns(pid);
        if clock_ns == Some(self.clock_ns) {
            return true;
        }
        let mut read = self.clone();
        let mut its_news = Vec::new();
        let mut is_running = read.read(pid, clock_ns, &mut its_news);
        // If the pid is gone instead, all that was read was read of this process.
        if procfs::stat(pid, pid).is_some_and(|stat| stat.born_ns() > self.alive_ns) {
            news.extend(self.tids.iter().map(|&tid| News::Used {
                pid,
                tid,
                usage: Usage::default(),
                is_last: true,
            }));
            is_running = false;
        } else {
            *self = read;
            news.append(&mut its_news);
        }
        if !is_running {
            news.push(News::Ended { pid, wait_status: None });
        }
        is_running
    }

    /// Tells whether whatever has the pid is running.
    fn read(&mut self, pid: u32, clock_ns: Option<u64>, news: &mut Vec<News>) -> bool {
        let stat = procfs::stat(pid, pid);
        let is_running = stat.as_ref().is_some_and(|stat| stat.state != 'Z' || stat.threads > 1);
        let is_new_program = |stat: &Stat| stat.has_executed && self.program != Some(stat.stack_start);
        if let Some(stat) = stat.filter(is_new_program) {
            // They are empty until the exec is complete.
            let words = procfs::command_line(pid, pid);
            if !words.is_empty() && stat.stack_start != 0 || !is_running && self.program.is_none() {
                self.program = Some(stat.stack_start);
                news.extend(describe_program(pid, stat.name, words));
            }
        }
        self.clock_ns = clock_ns.unwrap_or(self.clock_ns);
        news.push(News::Clock { pid, cpu_ns: self.clock_ns as i64 });

        let tids = if is_running { procfs::tids(pid) } else { Vec::new() };
        let ended = self.tids.iter().filter(|tid| !tids.contains(tid));
        news.extend(ended.map(|&tid| News::Used { pid, tid, usage: Usage::default(), is_last: true }));
        news.extend(tids.iter().map(|&tid| {
            let usage = if tid == pid { procfs::name_and_usage(pid, tid).1 } else { procfs::usage(pid, tid) };
            News::Used { pid, tid, usage, is_last: false }
        }));
        self.tids = tids;
        is_running
    }
}
