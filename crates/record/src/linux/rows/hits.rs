//! Waits, wake-ups, calls, files and disks, from the hits of tracepoints.

use std::collections::BTreeSet;

use foldhash::HashMap;
use tracewell_model::tables::{DiskIo, FileIo};
use tracewell_model::{Departure, StackId, Wake};

use super::Rows;
use super::awaited::Waiter;
use super::calls::joined;
use super::scheduling::state_name;
use crate::flags::{self, Flags};
use crate::linux::bpf::Task;
use crate::linux::bpf::calls::Shape;
use crate::linux::diagnostics;
use crate::linux::hits::{Calls, Decoder, Entered, Hit};
use crate::linux::perf::Sample;
use crate::linux::procfs::Opened;
use crate::linux::stacks::Moment;

/// `prev_state` has the kernel's own bits, but for this one.
const REPORTED_IDLE: u32 = 0x80;
const IDLE: u32 = 0x400;
const LONGEST_PATH: usize = 4096;
const MOST_TIDS: usize = 1 << 16;

/// What an interrupt was serving, by a function on its stack. The innermost that is listed decides.
const WAKING_FUNCTIONS: [(&str, &str); 6] = [
    ("__hrtimer_run_queues", "timer"),
    ("call_timer_fn", "timer"),
    ("blk_update_request", "disk"),
    ("blk_mq_end_request", "disk"),
    ("bio_endio", "disk"),
    ("net_rx_action", "network"),
];

pub struct Hits {
    pub decoder: Decoder,
    enabled: Flags,
    with_stacks: Flags,
    /// Our pid and tid for each tid of the outermost namespace that a switch has named.
    inner_ids: HashMap<u32, (u32, u32)>,
    /// The device, the first sector and the key of each disk request under way.
    requests: BTreeSet<(u32, u64, u64)>,
    latest_key: u64,
    disks: HashMap<u32, Option<String>>,
}

impl Hits {
    pub fn new(decoder: Decoder, enabled: Flags, with_stacks: Flags) -> Self {
        let (inner_ids, requests, disks) = Default::default();
        Self { decoder, enabled, with_stacks, inner_ids, requests, latest_key: 0, disks }
    }

    /// Descriptors can be looked up only while they are open.
    pub fn names_files(&self) -> bool {
        self.enabled.has(flags::FILE_IO) || self.enabled.has(flags::DISK_IO)
    }
}

/// `device` is as the kernel numbers them inside.
fn disk_name(device: u32) -> Option<String> {
    let link = std::fs::read_link(format!("/sys/dev/block/{}:{}", device >> 20, device & 0xf_ffff)).ok()?;
    Some(link.file_name()?.to_string_lossy().into_owned())
}

fn text_on_stack(hit: &Sample<'_>, address: u64) -> Option<String> {
    let user = hit.user?;
    let offset = usize::try_from(address.checked_sub(user.registers.sp())?).ok()?;
    let rest = user.bytes.slice(offset, user.bytes.len().checked_sub(offset)?.min(LONGEST_PATH))?;
    let text = rest.until_nul();
    (text.len() < rest.len()).then(|| String::from_utf8_lossy(&text).into_owned())
}

impl Rows {
    fn stack_of_hit(&mut self, hit: &Sample<'_>, flag: &str) -> Option<StackId> {
        self.hits.as_ref().filter(|hits| hits.with_stacks.has(flag))?;
        let at = Moment { pid: hit.pid, tid: hit.tid, time_ns: self.tasks.now_ns };
        self.stacks.of_hit(hit, at, self.tasks.process(hit.pid, &mut self.writer), &mut self.writer)
    }

    pub(super) fn lose_hits(&mut self) {
        if let Some(hits) = &mut self.hits {
            hits.requests.clear();
            self.disk_requests.clear();
            self.calls = Some(Calls::default());
        }
    }

    pub(super) fn add_hit(&mut self, record_ns: u64, hit: &Sample<'_>) -> Option<()> {
        self.tasks.now_ns = self.tasks.trace_time(record_ns);
        let ids @ (pid, tid) = (hit.pid, hit.tid);
        // A wake-up and a completion come in whichever task is running, and nothing of an outsider may be kept.
        let is_recorded = self.tasks.get(pid).is_some_and(|process| process.threads.contains_key(&tid));
        match self.hits.as_ref()?.decoder.decode(hit)? {
            Hit::Wake { outer_tid, in_hard_interrupt, in_soft_interrupt } => {
                self.add_traced_wake(hit, outer_tid, is_recorded, [in_hard_interrupt, in_soft_interrupt])
            }
            Hit::Completion { device, sector, sectors } => self.complete_requests(device, sector, sectors),
            _ if !is_recorded => None,
            Hit::Switch { outer_tid, state } => self.announce_switch(hit, outer_tid, state),
            Hit::Enter { call: place, arguments } => {
                let call = self.meanings.calls.get(place).copied().unwrap_or_default();
                self.calls.as_mut().map(|calls| calls.enter(ids, record_ns, place, call, arguments))
            }
            Hit::Exit { result } => {
                let entered = self.calls.as_mut()?.leave(ids, result)?;
                self.add_traced_call(hit, record_ns, &entered, result)
            }
            Hit::Request { device, sector, letters } => self.start_request(hit, device, sector, &letters),
        }
    }

    fn announce_switch(&mut self, hit: &Sample<'_>, outer_tid: u32, state: u32) -> Option<()> {
        let Sample { pid, tid, .. } = *hit;
        let inner_ids = &mut self.hits.as_mut()?.inner_ids;
        if inner_ids.len() >= MOST_TIDS {
            let tasks = &self.tasks;
            inner_ids.retain(|_, (pid, tid)| {
                tasks.get(*pid).is_some_and(|process| process.threads.contains_key(tid))
            });
        }
        inner_ids.insert(outer_tid, (pid, tid));
        let waiter =
            Waiter { task: Task::Known { pid, tid }, is_interruptible: state == 1, is_standing: false };
        let entered = self.calls.as_ref()?.current(tid).cloned();
        let blocking =
            entered.map(|entered| self.blocking_in(waiter, entered.call, entered.arguments, entered.opened));
        let departure = Departure {
            reason: Some(self.writer.name(state_name(if state == REPORTED_IDLE { IDLE } else { state }))),
            stack: self.stack_of_hit(hit, flags::CSWITCH),
            ..blocking.unwrap_or_default()
        };
        self.watch.as_mut().map(|watch| watch.announce(pid, tid, departure))
    }

    /// `None` if it is the running thread's own doing.
    fn interrupt_of(&mut self, hit: &Sample<'_>, [is_hard, is_soft]: [bool; 2]) -> Option<&'static str> {
        (is_hard || is_soft).then_some(())?;
        let symbols = self.stacks.kernel_names.wait();
        let names: Vec<String> = hit
            .kernel_addresses()
            .filter_map(|address| Some(symbols.lookup(address).into_iter().next()?.name))
            .collect();
        let kind_of =
            |name: &String| WAKING_FUNCTIONS.iter().find(|(function, _)| name.starts_with(function));
        let kind = names.iter().find_map(kind_of).map(|(_, kind)| *kind);
        // A packet to this machine is delivered before its send returns.
        let has_looped_back = kind == Some("network") && names.iter().any(|name| name == "__dev_queue_xmit");
        (is_hard || !has_looped_back).then(|| kind.unwrap_or(if is_hard { "interrupt" } else { "dpc" }))
    }

    fn add_traced_wake(
        &mut self,
        hit: &Sample<'_>,
        outer_tid: u32,
        is_recorded: bool,
        interrupts: [bool; 2],
    ) -> Option<()> {
        let (pid, tid) = *self.hits.as_ref()?.inner_ids.get(&outer_tid)?;
        let woken = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let mut wake = Wake::default();
        match self.interrupt_of(hit, interrupts) {
            Some(kind) => wake.woken_by = Some(self.writer.name(kind)),
            None if is_recorded => {
                let has_twin_with_stack = self.hits.as_ref()?.with_stacks.has(flags::DISPATCHER)
                    && hit.user.is_some_and(|user| user.bytes.len() == 0);
                (!has_twin_with_stack).then_some(())?;
                wake.waker = self.writer.find_thread(hit.tid);
                wake.stack = self.stack_of_hit(hit, flags::DISPATCHER);
            }
            // A thread wakes those who wait for its end only after that has been reported.
            None if self.tasks.get(hit.pid).is_some() => wake.waker = self.writer.find_thread(hit.tid),
            None => wake.waker = Some(self.outsider(0, 0)),
        }
        self.scheduler.wake(self.tasks.now_ns, woken, wake);
        Some(())
    }

    /// The path that a call was given, if it can be had for sure.
    fn path_given(&self, hit: &Sample<'_>, entered: &Entered) -> Option<String> {
        let address = entered.argument(entered.call.other)?;
        let given = match address {
            0 => String::new(),
            _ => {
                text_on_stack(hit, address).or_else(|| self.tasks.get(hit.pid)?.space.constant_at(address))?
            }
        };
        Some(match &entered.opened {
            Some(Opened::File(Some(folder))) => joined(folder.clone(), &given),
            _ => given,
        })
    }

    /// The files of a call, each with its operation.
    fn files_of(
        &mut self,
        hit: &Sample<'_>,
        record_ns: u64,
        entered: &Entered,
        result: i64,
    ) -> [(Option<Opened>, &'static str); 2] {
        let own = match entered.call.shape {
            Shape::OnDescriptor | Shape::Closes | Shape::Copies => entered.opened.clone(),
            Shape::Opens if result >= 0 => {
                let path = self.path_given(hit, entered);
                self.calls.as_mut().map(|calls| calls.open(hit.pid, result as i32, record_ns, path))
            }
            // With an empty path, it is about the descriptor.
            Shape::Opens | Shape::OnPath => match (self.path_given(hit, entered), &entered.opened) {
                (Some(path), opened) if path.is_empty() => opened.clone(),
                (path, _) => Some(Opened::File(path)),
            },
            _ => Some(Opened::Other),
        };
        let target =
            if entered.call.shape == Shape::Copies { entered.target.clone() } else { Some(Opened::Other) };
        [(own, entered.call.operation), (target, "write")]
    }

    fn add_traced_call(
        &mut self,
        hit: &Sample<'_>,
        record_ns: u64,
        entered: &Entered,
        result: i64,
    ) -> Option<()> {
        let enabled = &self.hits.as_ref()?.enabled;
        let (has_calls, has_files) = (enabled.has(flags::SYSCALL), enabled.has(flags::FILE_IO));
        let time_ns = self.tasks.trace_time(entered.record_ns);
        let duration_ns = self.tasks.now_ns - time_ns;
        let thread = self.thread(Task::Known { pid: hit.pid, tid: hit.tid }, 0);
        if has_calls {
            let stack = self.stack_of_hit(hit, flags::SYSCALL);
            self.push_syscall(entered.place, (time_ns, duration_ns), thread, result, stack);
        }
        for (opened, operation) in
            self.files_of(hit, record_ns, entered, result).into_iter().filter(|_| has_files)
        {
            let path = match opened {
                Some(Opened::File(path)) => path,
                None if result >= 0 => {
                    self.writer.diagnose(&diagnostics::UNKNOWN_DESCRIPTORS, 1, Some(time_ns));
                    continue;
                }
                _ => continue,
            };
            if path.is_none() {
                self.writer.diagnose(&diagnostics::UNKNOWN_PATHS, 1, Some(time_ns));
            }
            let offset =
                entered.argument(entered.call.other).filter(|_| entered.call.shape == Shape::OnDescriptor);
            let row = FileIo {
                time_ns,
                duration_ns: Some(duration_ns),
                thread,
                stack: self.stack_of_hit(hit, flags::FILE_IO),
                ..self.file_row(operation, path.as_deref(), offset.map(u64::cast_signed), result)
            };
            self.writer.push(&row);
        }
        Some(())
    }

    fn start_request(&mut self, hit: &Sample<'_>, device: u32, sector: u64, letters: &str) -> Option<()> {
        let operations = [('W', "write"), ('D', "discard"), ('R', "read")];
        let operation =
            operations.iter().find(|(letter, _)| letters.contains(*letter)).map_or("flush", |(_, name)| name);
        // A call on a file also moves the file system's own blocks, which have an M.
        let entered = self.calls.as_ref()?.current(hit.tid).filter(|entered| {
            let is_for_it = entered.call.operation == operation || entered.call.operation == "flush";
            entered.call.shape == Shape::OnDescriptor && is_for_it && !letters.contains('M')
        });
        let path = entered
            .and_then(|entered| if let Opened::File(path) = entered.opened.clone()? { path } else { None });
        let hits = self.hits.as_mut()?;
        hits.latest_key += 1;
        let key = hits.latest_key;
        hits.requests.insert((device, sector, key));
        let disk = hits.disks.entry(device).or_insert_with(|| disk_name(device)).clone();
        let row = DiskIo {
            time_ns: self.tasks.now_ns,
            thread: self.thread(Task::Known { pid: hit.pid, tid: hit.tid }, 0),
            operation: Some(self.writer.name(operation)),
            disk: disk.map(|disk| self.writer.name(&disk)),
            path: path.map(|path| self.writer.name(&path)),
            stack: self.stack_of_hit(hit, flags::DISK_IO),
            ..DiskIo::default()
        };
        self.disk_requests.insert(key, row);
        Some(())
    }

    /// Requests can merge, so each that began within these sectors is over. The first stands for them all.
    fn complete_requests(&mut self, device: u32, sector: u64, sectors: u64) -> Option<()> {
        let requests = &mut self.hits.as_mut()?.requests;
        let within = (device, sector, 0)..(device, sector.saturating_add(sectors.max(1)), 0);
        let mut over: Vec<_> = requests.range(within).copied().collect();
        over.dedup_by_key(|&mut (_, sector, _)| sector);
        over.iter().for_each(|request| _ = requests.remove(request));
        let (&(.., first), merged) = over.split_first()?;
        merged.iter().for_each(|(.., key)| _ = self.disk_requests.remove(key));
        self.end_disk_io(first, sector, sectors * super::devices::SECTOR_BYTES);
        Some(())
    }
}
