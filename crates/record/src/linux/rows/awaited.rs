//! What a blocked thread waits on, as `bpf/awaited.h` sends it or as its system call tells.

use std::net::SocketAddr;

use tracewell_base::Cursor;
use tracewell_model::tables::awaited;
use tracewell_model::{Address, Awaited, Departure};

use super::Rows;
use super::calls::address;
use crate::linux::bpf::calls::{BlocksOn, Call};
use crate::linux::bpf::{Event, Kind, Task, take_path};
use crate::linux::futexes::{self, BYTES_AROUND, BYTES_BEFORE, FutexWait};
use crate::linux::os;
use crate::linux::procfs::Opened;

enum Object {
    Futex,
    FileLock(String),
    File(Option<String>),
    Reply(Option<String>),
    /// Its kind is all that is known of it.
    Plain(&'static str),
}

const INTERRUPTIBLE: u32 = 1;

/// A thread in a wait.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub task: Task,
    pub is_interruptible: bool,
    /// It is waiting still, so its memory can be read.
    pub is_standing: bool,
}

impl Waiter {
    fn of(event: &Event<'_>) -> Self {
        // A program cannot read the memory of a thread that it only lists.
        let is_standing = event.kind == Kind::ThreadState;
        Self { task: event.task, is_interruptible: event.detail & INTERRUPTIBLE != 0, is_standing }
    }
}

/// `struct awaited`.
struct Sent {
    call: Call,
    object: Option<Object>,
    is_serving: Option<bool>,
    holder_pid: u32,
    arguments: [u64; 3],
    /// `None` where no program read it.
    memory: Option<[u8; BYTES_AROUND]>,
}

impl Sent {
    fn parse(data: &[u8], calls: &[Call]) -> Option<Self> {
        let mut data = Cursor::new(data);
        let call = usize::from(data.u16()?).checked_sub(1).and_then(|number| calls.get(number));
        let object = data.u8()?;
        Some(Self {
            call: call.copied().unwrap_or_default(),
            is_serving: Some(data.u8()? != 0),
            holder_pid: data.u32()?,
            arguments: [data.u64()?, data.u64()?, data.u64()?],
            memory: data.bytes(BYTES_AROUND)?.try_into().ok(),
            // As `enum object` numbers them.
            object: match object {
                1 => Some(Object::Futex),
                2 => Some(Object::FileLock(take_path(&mut data))),
                3 => Some(Object::File(Some(take_path(&mut data)))),
                4 => Some(Object::Plain(awaited::PIPE)),
                5 => Some(Object::Plain(awaited::TERMINAL)),
                6 => Some(Object::Plain(awaited::SOCKET)),
                7 => Some(Object::Plain(awaited::REQUEST)),
                8 => Some(Object::Reply(peer(data))),
                _ => None,
            },
        })
    }

    /// Whether only a timer, a signal or a thread of its own process can end the wait.
    fn is_closed_to_others(&self) -> bool {
        let is_private_futex =
            matches!(self.object, Some(Object::Futex)) && futexes::is_private(self.arguments[1] as u32);
        is_private_futex || self.call.name.is_some_and(|name| name.contains("nanosleep"))
    }

    /// As much as a call's arguments tell. `opened` is what the first stands for.
    fn of_call(call: Call, [first, second, third, ..]: [u64; 6], opened: Option<Opened>) -> Self {
        let mut arguments = [first, second, third];
        let object = match (call.blocks_on, opened) {
            (BlocksOn::Futex, _) => Some(Object::Futex),
            (BlocksOn::FileLock | BlocksOn::RangeLock, Some(Opened::File(Some(path)))) => {
                arguments = [first, 0, i64::MAX.cast_unsigned()];
                Some(Object::FileLock(path))
            }
            (BlocksOn::FirstDescriptor, Some(opened)) => match opened {
                Opened::File(path) => Some(Object::File(path)),
                Opened::Pipe => Some(Object::Plain(awaited::PIPE)),
                Opened::Socket => Some(Object::Plain(awaited::SOCKET)),
                Opened::Terminal => Some(Object::Plain(awaited::TERMINAL)),
                Opened::Other => None,
            },
            _ => None,
        };
        Self { call, object, is_serving: None, holder_pid: 0, arguments, memory: None }
    }
}

/// Reads a `struct peer`.
fn peer(mut data: Cursor<'_>) -> Option<String> {
    let family = data.u16()?;
    let port = data.skip(4)?.u16()?;
    let remote = data.skip(16)?.bytes(16)?;
    match address(family, remote) {
        Some(address) => Some(SocketAddr::new(address, port).to_string()),
        None => Some(data.utf8()).filter(|path| !path.is_empty()),
    }
}

fn with_range(path: String, first: u64, last: u64) -> String {
    match (first, last.cast_signed()) {
        (0, i64::MAX) => path,
        (_, i64::MAX) => format!("{path}, from byte {first}"),
        _ if first == last => format!("{path}, byte {first}"),
        _ => format!("{path}, bytes {first} to {last}"),
    }
}

impl Rows {
    fn named(&mut self, kind: &str, name: Option<String>) -> Awaited {
        let name = name.map(|name| self.writer.name(&name));
        Awaited { kind: Some(self.writer.name(kind)), name, ..Awaited::default() }
    }

    fn futex(&mut self, waiter: Waiter, sent: &Sent) -> Option<Awaited> {
        let Task::Known { pid, tid } = waiter.task else { return None };
        let [address, operation, expected] = sent.arguments;
        let mut around = sent.memory.unwrap_or_default();
        if waiter.is_standing {
            let copy = os::copy_memory(tid, address.wrapping_sub(BYTES_BEFORE), BYTES_AROUND);
            around = copy.try_into().unwrap_or_default();
        }
        let wait = FutexWait { address, operation: operation as u32, expected: expected as u32, around };
        let process = self.tasks.get(pid)?;
        let writer = &self.writer;
        let thread_with = |tid| {
            let thread = writer.find_thread(tid)?;
            (wait.may_be_shared() || writer.names.threads[thread].process == Some(process.row))
                .then_some(thread)
        };
        let found = wait.primitive(|tid| tid != 0 && thread_with(tid).is_some());
        let holder = found.holder_tid.and_then(thread_with);
        if found.kind == awaited::THREAD {
            return Some(Awaited { holder, ..self.named(found.kind, None) });
        }
        let name = self.futex_names.get(pid, &process.space, found.address, wait.may_be_shared()).clone();
        // The only futexes in Python's global state are the parts of its one big lock.
        let in_runtime = name
            .text
            .as_deref()
            .and_then(|text| u64::from_str_radix(text.strip_prefix("_PyRuntime+0x")?, 16).ok());
        if let Some(offset) = in_runtime {
            let address = Some(Address(found.address - offset));
            return Some(Awaited { address, ..self.named(awaited::MUTEX, Some("GIL".into())) });
        }
        let address = (!name.is_shared).then_some(Address(found.address));
        Some(Awaited { address, holder, ..self.named(found.kind, name.text) })
    }

    fn file_lock(&mut self, path: String, sent: &Sent) -> Awaited {
        let holder = self.tasks.get(sent.holder_pid).and_then(|_| self.writer.find_thread(sent.holder_pid));
        let [_, first, last] = sent.arguments;
        let named = match sent.call.blocks_on {
            BlocksOn::RangeLock => self.named(awaited::FCNTL, Some(with_range(path, first, last))),
            _ => self.named(awaited::FLOCK, Some(path)),
        };
        Awaited { holder, ..named }
    }

    fn awaited(&mut self, waiter: Waiter, mut sent: Sent) -> Option<Awaited> {
        if sent.call.blocks_on == BlocksOn::Semaphore {
            let set = format!("the set {}", sent.arguments[0] as u32);
            let number = sent.memory.and_then(|memory| Cursor::new(&memory).u16());
            let name = number.map_or(set.clone(), |number| format!("number {number} of {set}"));
            return Some(self.named(awaited::SEMAPHORE, Some(name)));
        }
        Some(match sent.object.take()? {
            // On its way, such a call can wait for a page or for one of the kernel's locks.
            Object::Futex | Object::FileLock(_) if !waiter.is_interruptible => return None,
            Object::Futex => self.futex(waiter, &sent)?,
            Object::FileLock(path) => self.file_lock(path, &sent),
            Object::File(path) => self.named(awaited::FILE, path),
            Object::Reply(peer) => self.named(awaited::REPLY, peer),
            Object::Plain(kind) => self.named(kind, None),
        })
    }

    fn departure(&mut self, waiter: Waiter, sent: Sent) -> Departure {
        Departure {
            call: sent.call.name.map(|name| self.writer.name(name)),
            serving: sent.is_serving,
            awaited: self.awaited(waiter, sent).unwrap_or_default(),
            ..Departure::default()
        }
    }

    /// What a switch, or the state of a listed thread, says of its wait.
    pub(super) fn blocking(&mut self, event: &Event<'_>) -> Departure {
        let Some(sent) = Sent::parse(event.data, &self.meanings.calls) else { return Departure::default() };
        let waiter = Waiter::of(event);
        // A recorded thread's wake-ups are always reported. An interrupt's are not if it finds certain tasks running.
        let is_left_to_timer = self.meanings.has_wakes
            && waiter.is_interruptible
            && !waiter.is_standing
            && sent.is_closed_to_others();
        let unseen_waker = is_left_to_timer.then(|| self.writer.name("timer"));
        Departure { unseen_waker, ..self.departure(waiter, sent) }
    }

    /// The same without BPF. `opened` is what the first argument stands for.
    pub(super) fn blocking_in(
        &mut self,
        waiter: Waiter,
        call: Call,
        arguments: [u64; 6],
        opened: Option<Opened>,
    ) -> Departure {
        self.departure(waiter, Sent::of_call(call, arguments, opened))
    }

    /// The socket for which a thread that polls is woken.
    pub(super) fn readied(&mut self, event: &Event<'_>) -> Option<Awaited> {
        let sent = Sent::parse(event.data, &self.meanings.calls)?;
        self.awaited(Waiter::of(event), sent)
    }
}
