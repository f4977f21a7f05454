//! The system calls that threads are in, with what their descriptors stood for as they began.

use foldhash::HashMap;

use super::decode::Hit;
use super::descriptors::Descriptors;
use crate::linux::bpf::calls::{CALLS, Call, Shape};
use crate::linux::changes::TaskChange;
use crate::linux::procfs::Opened;

#[derive(Clone)]
pub struct Entered {
    pub record_ns: u64,
    /// In the table of calls.
    pub place: usize,
    pub call: Call,
    pub arguments: [u64; 6],
    /// Its file, or the folder that its path starts in.
    pub opened: Option<Opened>,
    /// The file that it copies to.
    pub target: Option<Opened>,
}

impl Entered {
    /// Arguments are counted from 1, and 0 means none.
    pub fn argument(&self, position: u8) -> Option<u64> {
        argument(self.arguments, position)
    }

    /// In its file, if it was given one. A 32-bit program gives it in two halves.
    pub fn offset(&self) -> Option<i64> {
        let low = self.argument(self.call.other).filter(|_| self.call.shape == Shape::OnDescriptor)?;
        let high = if self.place >= CALLS / 2 { self.argument(self.call.other + 1)? } else { 0 };
        Some((high << 32 | low).cast_signed())
    }
}

fn argument(arguments: [u64; 6], position: u8) -> Option<u64> {
    arguments.get(usize::from(position).checked_sub(1)?).copied()
}

fn duplicates(call: Call, arguments: [u64; 6]) -> bool {
    call.is_among("dup dup2 dup3")
        || call.is_among("fcntl") && [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].contains(&(arguments[1] as i32))
}

/// Those of `opened` and of `target`.
fn descriptors_of(call: Call, arguments: [u64; 6]) -> [Option<i32>; 2] {
    let at = |position| argument(arguments, position).map(|word| word as i32);
    match call.shape {
        Shape::OnPath | Shape::Opens => [at(call.descriptor).or(Some(libc::AT_FDCWD)), None],
        Shape::Copies => [at(call.descriptor), at(call.other)],
        Shape::OnDescriptor | Shape::Closes => [at(1), None],
        _ => [at(1).filter(|_| call.blocks_on_descriptor() || duplicates(call, arguments)), None],
    }
}

#[derive(Default)]
pub struct Calls {
    descriptors: Descriptors,
    /// By tid.
    entered: HashMap<u32, Entered>,
    /// The threads whose latest foreseen call opens a file.
    opening: HashMap<u32, bool>,
}

impl Calls {
    /// Learns what descriptors stand for. `unread` gives each hit that is yet to be added, in order for each CPU, with
    /// its pid, tid and time.
    /// Each call of `unread` gives the hits that it has not given before.
    pub fn look_ahead(&mut self, table: &[Call], mut unread: impl FnMut() -> Vec<(u32, u32, u64, Hit)>) {
        let call_at = |place: usize| table.get(place).copied().unwrap_or_default();
        self.descriptors.begin_round();
        self.opening.clear();
        for (pid, tid, record_ns, hit) in unread() {
            match hit {
                Hit::Enter { call, arguments } => {
                    let call = call_at(call);
                    descriptors_of(call, arguments)
                        .into_iter()
                        .flatten()
                        .for_each(|one| self.descriptors.want(pid, one));
                    self.descriptors.foresee(pid, record_ns, call, arguments);
                    self.opening.insert(tid, call.shape == Shape::Opens);
                }
                Hit::Exit { result: result @ 0.. } => {
                    let was_opening =
                        || self.entered.get(&tid).is_some_and(|entered| entered.call.shape == Shape::Opens);
                    if self.opening.remove(&tid).unwrap_or_else(was_opening) {
                        self.descriptors.want(pid, result as i32);
                    }
                }
                _ => {}
            }
        }
        if !self.descriptors.ask_proc() {
            return;
        }
        for (pid, _, record_ns, hit) in unread() {
            if let Hit::Enter { call, arguments } = hit {
                self.descriptors.foresee(pid, record_ns, call_at(call), arguments);
            }
        }
    }

    pub fn enter(
        &mut self,
        (pid, tid): (u32, u32),
        record_ns: u64,
        place: usize,
        call: Call,
        arguments: [u64; 6],
    ) {
        let [opened, target] =
            descriptors_of(call, arguments).map(|one| self.descriptors.get(pid, one?, record_ns));
        self.descriptors.apply(pid, call, arguments);
        self.entered.insert(tid, Entered { record_ns, place, call, arguments, opened, target });
    }

    pub fn current(&self, tid: u32) -> Option<&Entered> {
        self.entered.get(&tid)
    }

    pub fn leave(&mut self, (pid, tid): (u32, u32), result: i64) -> Option<Entered> {
        let entered = self.entered.remove(&tid)?;
        if result >= 0 && duplicates(entered.call, entered.arguments) {
            self.descriptors.set(pid, result as i32, entered.opened.clone());
        }
        Some(entered)
    }

    /// What a new descriptor stands for. Where /proc cannot say, `path` must do.
    pub fn open(&mut self, pid: u32, descriptor: i32, record_ns: u64, path: Option<String>) -> Opened {
        self.descriptors.set(pid, descriptor, None);
        let opened = self.descriptors.get(pid, descriptor, record_ns).unwrap_or(match path {
            Some(path) if path.starts_with("/dev/") && !path.starts_with("/dev/shm/") => Opened::Other,
            path => Opened::File(path),
        });
        self.descriptors.set(pid, descriptor, Some(opened.clone()));
        opened
    }

    pub fn note_change(&mut self, change: &TaskChange) {
        match *change {
            TaskChange::Fork { pid, tid, parent_pid, .. } if pid == tid => {
                self.descriptors.fork(parent_pid, pid)
            }
            TaskChange::Exit { pid, tid } => {
                self.entered.remove(&tid);
                if pid == tid {
                    self.descriptors.forget(pid);
                }
            }
            _ => {}
        }
    }
}
