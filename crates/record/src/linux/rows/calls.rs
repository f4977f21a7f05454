//! System calls, and the file, memory and socket operations among them. `bpf/syscalls.h` and `bpf/network.h` say
//! what their events hold.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use tracewell_base::Cursor;
use tracewell_model::tables::{Allocation, FileIo, Network, Syscall};
use tracewell_model::{Address, StackId, ThreadId};

use super::Rows;
use crate::linux::bpf::calls::{CALLS, Call, Shape};
use crate::linux::bpf::{Event, Task, take_path};
use crate::linux::pages::Operation;

/// In the order of `enum operation`.
const SOCKET_OPERATIONS: [&str; 6] = ["send", "receive", "connect", "accept", "disconnect", "retransmit"];

/// An IPv4 address in an IPv6 socket is shown as the one that it is.
pub(super) fn address(family: u16, bytes: &[u8]) -> Option<IpAddr> {
    match family.into() {
        libc::AF_INET => Some(Ipv4Addr::from(*bytes.first_chunk::<4>()?).into()),
        libc::AF_INET6 => Some(Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_canonical()),
        _ => None,
    }
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn peer(mut data: Cursor<'_>) -> Option<(IpAddr, u16)> {
    let family = data.u16()?;
    let port = data.u16()?.swap_bytes();
    data.skip(if i32::from(family) == libc::AF_INET6 { 4 } else { 0 })?;
    Some((address(family, data.rest())?, port))
}

/// `given` as seen from `folder`. Links are not known here, so `..` stays.
pub(super) fn joined(folder: String, given: &str) -> String {
    let start = if given.starts_with('/') || folder == "/" { String::new() } else { folder };
    let path =
        given.split('/').filter(|name| !["", "."].contains(name)).fold(start, |path, name| path + "/" + name);
    if path.is_empty() { "/".into() } else { path }
}

impl Rows {
    /// When something that ends with this event began, and how long it took.
    pub(super) fn interval(&self, event: &Event<'_>) -> (i64, i64) {
        let start_ns = self.tasks.trace_time(event.values[0]).min(self.tasks.now_ns);
        (start_ns, self.tasks.now_ns - start_ns)
    }

    fn call(&self, event: &Event<'_>) -> Call {
        self.meanings.calls.get(event.detail as usize).copied().unwrap_or_default()
    }

    pub(super) fn add_syscall(&mut self, event: &Event<'_>) {
        let (thread, stack) = (self.thread(event.task, event.cpu), self.stack(event));
        self.push_syscall(
            event.detail as usize,
            self.interval(event),
            thread,
            event.values[1].cast_signed(),
            stack,
        );
    }

    /// `place` is in the table of calls, or else the call's number after the table's end.
    pub(super) fn push_syscall(
        &mut self,
        place: usize,
        (time_ns, duration_ns): (i64, i64),
        thread: Option<ThreadId>,
        result: i64,
        stack: Option<StackId>,
    ) {
        let name = match self.meanings.calls.get(place).and_then(|call| call.name) {
            Some(name) => self.writer.name(name),
            None => {
                self.writer.name(&format!("call {}", place.checked_sub(CALLS).unwrap_or(place % (CALLS / 2))))
            }
        };
        self.writer.push(&Syscall {
            time_ns,
            duration_ns: Some(duration_ns),
            thread,
            name: Some(name),
            result: Some(result),
            stack,
            ..Default::default()
        });
    }

    pub(super) fn add_file_io(&mut self, event: &Event<'_>) {
        let call = self.call(event);
        let (time_ns, duration_ns) = self.interval(event);
        let mut data = Cursor::new(event.data);
        let result = event.values[1].cast_signed();
        let has_no_name = event.data.iter().all(|&byte| byte == 0);
        // A question about a descriptor may be about a pipe or a socket.
        if has_no_name && call.shape == Shape::OnPath {
            return;
        }
        let path = joined(take_path(&mut data), &data.utf8());
        let operation = if event.values[3] == 0 { call.operation } else { "write" };
        let row = FileIo {
            time_ns,
            duration_ns: Some(duration_ns),
            thread: self.thread(event.task, event.cpu),
            stack: self.stack(event),
            ..self.file_row(operation, Some(&path), Some(event.values[2].cast_signed()), result)
        };
        self.writer.push(&row);
    }

    /// What a row says of the operation itself. `result` is the system call's.
    pub(super) fn file_row(
        &mut self,
        operation: &str,
        path: Option<&str>,
        offset: Option<i64>,
        result: i64,
    ) -> FileIo {
        let moves_bytes = ["read", "write"].contains(&operation);
        FileIo {
            operation: Some(self.writer.name(operation)),
            path: path.map(|path| self.writer.name(path)),
            offset: offset.filter(|offset| moves_bytes && *offset >= 0),
            bytes: moves_bytes.then_some(result.max(0)),
            result: Some(result.min(0)),
            ..FileIo::default()
        }
    }

    pub(super) fn add_allocation(&mut self, event: &Event<'_>) -> Option<()> {
        let Task::Known { pid, .. } = event.task else { return None };
        let mut data = Cursor::new(event.data);
        let arguments = [data.u64()?, data.u64()?, data.u64()?, data.u64()?];
        let call = self.call(event).name?;
        let changes =
            self.tasks.process(pid, &mut self.writer).reserved.apply(call, arguments, event.values[1]);
        let (start_ns, _) = self.interval(event);
        for (operation, range) in changes {
            // So that an address is always freed before another thread gets it.
            let time_ns = if operation == Operation::Free { start_ns } else { self.tasks.now_ns };
            let row = Allocation { time_ns, ..self.allocation(event, "virtual", operation) };
            self.push_allocation(row, range.start, range.end - range.start);
        }
        Some(())
    }

    pub(super) fn add_heap_block(&mut self, event: &Event<'_>) {
        let [address, bytes, ..] = event.values;
        let operation = if bytes > 0 { Operation::Allocate } else { Operation::Free };
        let row = self.allocation(event, "heap", operation);
        self.push_allocation(row, address, bytes);
    }

    fn allocation(&mut self, event: &Event<'_>, kind: &str, operation: Operation) -> Allocation {
        let thread = self.thread(event.task, event.cpu);
        Allocation {
            time_ns: self.tasks.now_ns,
            process: thread.and_then(|thread| self.writer.names.threads[thread].process),
            thread,
            kind: Some(self.writer.name(kind)),
            operation: Some(self.writer.name(operation.name())),
            stack: self.stack(event),
            ..Allocation::default()
        }
    }

    /// `bytes` is 0 if the size is not known.
    fn push_allocation(&mut self, row: Allocation, address: u64, bytes: u64) {
        let bytes = bytes.try_into().ok().filter(|&bytes| bytes > 0);
        self.writer.push(&Allocation { address: Some(Address(address)), bytes, ..row });
    }

    pub(super) fn add_network(&mut self, event: &Event<'_>) -> Option<()> {
        let row = self.network_row(event, SOCKET_OPERATIONS.get(event.detail as usize)?)?;
        let bytes = Some(event.values[0].cast_signed()).filter(|bytes| *bytes > 0);
        let stack = self.stack(event);
        self.writer.push(&Network { bytes, stack, ..row });
        Some(())
    }

    /// Without its bytes and its stack.
    pub(super) fn network_row(&mut self, event: &Event<'_>, operation: &str) -> Option<Network> {
        let mut data = Cursor::new(event.data);
        let family = data.u16()?;
        let protocol = data.u16()?;
        let local_port = data.u16()?;
        let remote_port = data.u16()?;
        let local = address(family, data.bytes(16)?)?;
        let remote = address(family, data.bytes(16)?)?;
        let remote = peer(data).or((remote_port != 0).then_some((remote, remote_port)));
        // These come from no call, and perhaps long after the socket's owner has ended.
        let (thread, process) = match (event.task, operation) {
            (Task::Known { pid, .. }, "disconnect" | "retransmit") => (None, self.writer.find_process(pid)),
            (task, _) => {
                let task = self.checked(task);
                let thread = self.thread(task, event.cpu)?;
                (Some(thread), self.writer.names.threads[thread].process)
            }
        };
        Some(Network {
            time_ns: self.tasks.now_ns,
            process,
            thread,
            operation: Some(self.writer.name(operation)),
            protocol: Some(self.writer.name(if i32::from(protocol) == libc::IPPROTO_TCP {
                "tcp"
            } else {
                "udp"
            })),
            local_address: Some(self.writer.name(&local.to_string())),
            local_port: Some(local_port),
            remote_address: remote.map(|(address, _)| self.writer.name(&address.to_string())),
            remote_port: remote.map(|(_, port)| port),
            bytes: None,
            stack: None,
        })
    }
}
