//! What a blocked thread waits on, as `bpf/awaited.h` sends it.

use std::net::SocketAddr;

use tracewell_base::Cursor;
use tracewell_model::tables::awaited;
use tracewell_model::{Address, Awaited, Departure};

use super::Rows;
use super::calls::address;
use crate::linux::bpf::calls::{BlocksOn, Call};
use crate::linux::bpf::{Event, Kind, Task, take_path};
use crate::linux::futexes::{BYTES_AROUND, BYTES_BEFORE, FutexWait};
use crate::linux::os;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Futex,
    FileLock,
    File,
    Reply,
    /// Its kind is all that is known of it.
    Plain(&'static str),
}

/// In the order of `enum object`.
const OBJECTS: [Option<Object>; 9] = [
    None,
    Some(Object::Futex),
    Some(Object::FileLock),
    Some(Object::File),
    Some(Object::Plain(awaited::PIPE)),
    Some(Object::Plain(awaited::TERMINAL)),
    Some(Object::Plain(awaited::SOCKET)),
    Some(Object::Plain(awaited::REQUEST)),
    Some(Object::Reply),
];
const INTERRUPTIBLE: u32 = 1;

/// `struct awaited`.
struct Sent<'a> {
    call: Call,
    object: Option<Object>,
    is_serving: bool,
    holder_pid: u32,
    arguments: [u64; 3],
    memory: [u8; BYTES_AROUND],
    rest: Cursor<'a>,
}

impl<'a> Sent<'a> {
    fn parse(data: &'a [u8], calls: &[Call]) -> Option<Self> {
        let mut data = Cursor::new(data);
        let call = usize::from(data.u16()?).checked_sub(1).and_then(|number| calls.get(number));
        Some(Self {
            call: call.copied().unwrap_or_default(),
            object: *OBJECTS.get(usize::from(data.u8()?))?,
            is_serving: data.u8()? != 0,
            holder_pid: data.u32()?,
            arguments: [data.u64()?, data.u64()?, data.u64()?],
            memory: data.bytes(BYTES_AROUND)?.try_into().ok()?,
            rest: data,
        })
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

    fn futex(&mut self, event: &Event<'_>, sent: &Sent<'_>) -> Option<Awaited> {
        let Task::Known { pid, tid } = event.task else { return None };
        let [address, operation, expected] = sent.arguments;
        let mut around = sent.memory;
        // A program cannot read the memory of a thread that it only lists.
        if event.kind == Kind::ThreadState {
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

    fn file_lock(&mut self, mut sent: Sent<'_>) -> Awaited {
        let holder = self.tasks.get(sent.holder_pid).and_then(|_| self.writer.find_thread(sent.holder_pid));
        let path = take_path(&mut sent.rest);
        let [_, first, last] = sent.arguments;
        let named = match sent.call.blocks_on {
            BlocksOn::RangeLock => self.named(awaited::FCNTL, Some(with_range(path, first, last))),
            _ => self.named(awaited::FLOCK, Some(path)),
        };
        Awaited { holder, ..named }
    }

    fn awaited(&mut self, event: &Event<'_>, mut sent: Sent<'_>) -> Option<Awaited> {
        if sent.call.blocks_on == BlocksOn::Semaphore {
            let number = Cursor::new(&sent.memory).u16()?;
            let name = format!("number {number} of the set {}", sent.arguments[0] as u32);
            return Some(self.named(awaited::SEMAPHORE, Some(name)));
        }
        Some(match sent.object? {
            // On its way, such a call can wait for a page or for one of the kernel's locks.
            Object::Futex | Object::FileLock if event.detail & INTERRUPTIBLE == 0 => return None,
            Object::Futex => self.futex(event, &sent)?,
            Object::FileLock => self.file_lock(sent),
            Object::File => self.named(awaited::FILE, Some(take_path(&mut sent.rest))),
            Object::Reply => self.named(awaited::REPLY, peer(sent.rest)),
            Object::Plain(kind) => self.named(kind, None),
        })
    }

    /// What a switch, or the state of a listed thread, says of its wait.
    pub(super) fn blocking(&mut self, event: &Event<'_>) -> Departure {
        let Some(sent) = Sent::parse(event.data, &self.meanings.calls) else { return Departure::default() };
        Departure {
            call: sent.call.name.map(|name| self.writer.name(name)),
            serving: Some(sent.is_serving),
            awaited: self.awaited(event, sent).unwrap_or_default(),
            ..Departure::default()
        }
    }

    /// The socket for which a thread that polls is woken.
    pub(super) fn readied(&mut self, event: &Event<'_>) -> Option<Awaited> {
        let sent = Sent::parse(event.data, &self.meanings.calls)?;
        self.awaited(event, sent)
    }
}
