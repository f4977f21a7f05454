//! What each system call's arguments mean, for `bpf/calls.h`. Calls go by name, since their numbers differ
//! between architectures.

use syscalls::Sysno;
#[cfg(target_arch = "aarch64")]
use syscalls::arm::Sysno as NarrowSysno;
#[cfg(target_arch = "x86_64")]
use syscalls::x86::Sysno as NarrowSysno;

use crate::flags::{self, Flags};

/// Those of 64-bit programs, and then as many of 32-bit ones.
pub const CALLS: usize = 1024;

/// In the order of `enum shape`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Plain,
    OnDescriptor,
    Copies,
    Closes,
    OnPath,
    Opens,
    OnMemory,
    MovesHeap,
    Connects,
    Accepts,
    WithAddress,
    WithMessage,
}

/// What a thread waits on when it blocks in a call. In the order of `enum blocks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlocksOn {
    #[default]
    NothingKnown,
    Futex,
    Semaphore,
    FileLock,
    RangeLock,
    FirstDescriptor,
    Polled,
    AnyDescriptor,
}

const BLOCKING: &[(&str, BlocksOn)] = &[
    ("futex futex_time64", BlocksOn::Futex),
    ("semop semtimedop", BlocksOn::Semaphore),
    ("flock", BlocksOn::FileLock),
    ("fcntl fcntl64", BlocksOn::RangeLock),
    ("read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2", BlocksOn::FirstDescriptor),
    (
        "fsync fdatasync sync_file_range sync_file_range2 syncfs ftruncate fallocate",
        BlocksOn::FirstDescriptor,
    ),
    (
        "accept accept4 connect recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg sendfile",
        BlocksOn::FirstDescriptor,
    ),
    ("poll ppoll ppoll_time64", BlocksOn::Polled),
    (
        "select _newselect pselect6 pselect6_time64 epoll_wait epoll_pwait epoll_pwait2",
        BlocksOn::AnyDescriptor,
    ),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub name: Option<&'static str>,
    pub blocks_on: BlocksOn,
    pub shape: Shape,
    /// What `file_io` calls it.
    pub operation: &'static str,
    /// These two are positions of arguments, as `struct call` has them.
    pub descriptor: u8,
    pub other: u8,
    transfer: Transfer,
    flags: u8,
}

/// What a call does on a socket. In the order of `enum transfer`.
#[derive(Clone, Copy, Debug, Default)]
enum Transfer {
    #[default]
    Nothing,
    Sends,
    Receives,
    SendsMany,
    ReceivesMany,
}

/// With the argument that has the flags.
const TRANSFERS: &[(&str, Transfer, u8)] = &[
    ("write writev sendfile sendfile64 splice", Transfer::Sends, 0),
    ("sendto", Transfer::Sends, 4),
    ("sendmsg", Transfer::Sends, 3),
    ("sendmmsg", Transfer::SendsMany, 4),
    ("read readv", Transfer::Receives, 0),
    ("recvfrom", Transfer::Receives, 4),
    ("recvmsg", Transfer::Receives, 3),
    ("recvmmsg", Transfer::ReceivesMany, 4),
];

/// Names, their shape and operation, and the two arguments of `struct call`.
const MEANINGS: &[(&str, Shape, &str, u8, u8)] = &[
    ("read readv", Shape::OnDescriptor, "read", 1, 0),
    ("pread64 preadv preadv2", Shape::OnDescriptor, "read", 1, 4),
    ("write writev", Shape::OnDescriptor, "write", 1, 0),
    ("pwrite64 pwritev pwritev2", Shape::OnDescriptor, "write", 1, 4),
    ("fsync fdatasync sync_file_range sync_file_range2 syncfs", Shape::OnDescriptor, "flush", 1, 0),
    ("ftruncate ftruncate64 fallocate fchmod fchown fchown32", Shape::OnDescriptor, "set_information", 1, 0),
    ("fstat fstat64", Shape::OnDescriptor, "query_information", 1, 0),
    ("getdents getdents64", Shape::OnDescriptor, "list", 1, 0),
    ("flock", Shape::OnDescriptor, "lock", 1, 0),
    ("copy_file_range splice", Shape::Copies, "read", 1, 3),
    ("sendfile sendfile64", Shape::Copies, "read", 2, 1),
    ("close", Shape::Closes, "close", 1, 0),
    ("open creat", Shape::Opens, "open", 0, 1),
    ("openat openat2", Shape::Opens, "open", 1, 2),
    ("stat stat64 lstat lstat64 access readlink", Shape::OnPath, "query_information", 0, 1),
    (
        "newfstatat fstatat fstatat64 statx faccessat faccessat2 readlinkat",
        Shape::OnPath,
        "query_information",
        1,
        2,
    ),
    ("truncate truncate64 chmod chown chown32 lchown lchown32", Shape::OnPath, "set_information", 0, 1),
    ("fchmodat fchmodat2 fchownat utimensat", Shape::OnPath, "set_information", 1, 2),
    ("unlink rmdir", Shape::OnPath, "delete", 0, 1),
    ("unlinkat", Shape::OnPath, "delete", 1, 2),
    ("rename", Shape::OnPath, "rename", 0, 1),
    ("renameat renameat2", Shape::OnPath, "rename", 1, 2),
    ("mkdir", Shape::OnPath, "create_folder", 0, 1),
    ("mkdirat", Shape::OnPath, "create_folder", 1, 2),
    ("mmap munmap mremap mprotect pkey_mprotect", Shape::OnMemory, "", 0, 0),
    ("brk", Shape::MovesHeap, "", 0, 0),
    ("connect", Shape::Connects, "", 0, 0),
    ("accept accept4", Shape::Accepts, "", 0, 0),
    ("sendto recvfrom", Shape::WithAddress, "", 0, 0),
    ("sendmsg recvmsg", Shape::WithMessage, "", 0, 0),
];

/// Where the table has a program's call.
pub fn place_of(number: usize, is_32_bit: bool) -> usize {
    match number {
        _ if number >= CALLS / 2 => number.saturating_add(CALLS),
        _ if is_32_bit => number + CALLS / 2,
        _ => number,
    }
}

fn is_needed(shape: Shape, flags: &Flags) -> bool {
    match shape {
        Shape::OnDescriptor => flags.has(flags::FILE_IO) || flags.has(flags::DISK_IO),
        Shape::Copies => flags.has(flags::FILE_IO) || flags.has(flags::NETWORKTRACE),
        Shape::Closes | Shape::OnPath | Shape::Opens => flags.has(flags::FILE_IO),
        Shape::OnMemory | Shape::MovesHeap => flags.has(flags::VIRT_ALLOC),
        _ => flags.has(flags::NETWORKTRACE),
    }
}

/// By number. A call that none of `flags` needs is plain.
pub fn table(flags: &Flags) -> Vec<Call> {
    let own = (0..CALLS / 2).map(|number| Call::named(Sysno::new(number).map(|call| call.name()), flags));
    let narrow =
        (0..CALLS / 2).map(|number| Call::named(NarrowSysno::new(number).map(|call| call.name()), flags));
    own.chain(narrow.map(Call::in_narrow_program)).collect()
}

impl Call {
    fn named(name: Option<&'static str>, flags: &Flags) -> Self {
        let mut call = Self { name, ..Self::default() };
        let is_among = move |names: &str| call.is_among(names);
        if let Some(&(_, blocks_on)) = BLOCKING.iter().find(|(names, _)| is_among(names)) {
            call.blocks_on = blocks_on;
        }
        let meaning = MEANINGS.iter().find(|(names, shape, ..)| is_needed(*shape, flags) && is_among(names));
        if let Some(&(_, shape, operation, descriptor, other)) = meaning {
            call = Self { shape, operation, descriptor, other, ..call };
        }
        if let Some(&(_, transfer, flags)) = TRANSFERS.iter().find(|(names, ..)| is_among(names)) {
            call = Self { transfer, flags, ..call };
        }
        call
    }

    /// Leaves out the calls whose structures a 32-bit program lays out otherwise.
    fn in_narrow_program(mut self) -> Self {
        if matches!(self.shape, Shape::OnMemory | Shape::MovesHeap | Shape::WithMessage) {
            self.shape = Shape::Plain;
        }
        if matches!(self.transfer, Transfer::SendsMany | Transfer::ReceivesMany) {
            self.transfer = Transfer::Nothing;
        }
        // There a 64-bit argument begins in an even register.
        if cfg!(target_arch = "aarch64")
            && self.other != 0
            && matches!(self.name, Some("pread64" | "pwrite64"))
        {
            self.other += 1;
        }
        self
    }

    pub fn is_among(self, names: &str) -> bool {
        names.split(' ').any(|known| Some(known) == self.name)
    }

    /// Those of a transfer on a socket, or else none.
    pub fn flags_among(self, arguments: [u64; 6]) -> u64 {
        usize::from(self.flags).checked_sub(1).map_or(0, |index| arguments[index])
    }

    /// Whether the first argument tells what it waits on.
    pub fn blocks_on_descriptor(self) -> bool {
        matches!(self.blocks_on, BlocksOn::FirstDescriptor | BlocksOn::FileLock | BlocksOn::RangeLock)
    }

    pub fn to_bytes(self) -> [u8; 8] {
        [
            self.shape as u8,
            self.descriptor,
            self.other,
            self.blocks_on as u8,
            self.transfer as u8,
            self.flags,
            0,
            0,
        ]
    }
}
