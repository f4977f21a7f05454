//! What each system call's arguments mean, for `bpf/calls.h`. Calls go by name, since their numbers differ
//! between architectures.

use syscalls::Sysno;

use crate::flags::{self, Flags};

pub const CALLS: usize = 512;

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
    ("futex", BlocksOn::Futex),
    ("semop semtimedop", BlocksOn::Semaphore),
    ("flock", BlocksOn::FileLock),
    ("fcntl", BlocksOn::RangeLock),
    ("read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2", BlocksOn::FirstDescriptor),
    (
        "fsync fdatasync sync_file_range sync_file_range2 syncfs ftruncate fallocate",
        BlocksOn::FirstDescriptor,
    ),
    (
        "accept accept4 connect recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg sendfile",
        BlocksOn::FirstDescriptor,
    ),
    ("poll ppoll", BlocksOn::Polled),
    ("select pselect6 epoll_wait epoll_pwait epoll_pwait2", BlocksOn::AnyDescriptor),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub name: Option<&'static str>,
    pub blocks_on: BlocksOn,
    pub shape: Shape,
    /// What `file_io` calls it.
    pub operation: &'static str,
    descriptor: u8,
    other: u8,
}

/// Names, their shape and operation, and the two arguments of `struct call`.
const MEANINGS: &[(&str, Shape, &str, u8, u8)] = &[
    ("read readv", Shape::OnDescriptor, "read", 1, 0),
    ("pread64 preadv preadv2", Shape::OnDescriptor, "read", 1, 4),
    ("write writev", Shape::OnDescriptor, "write", 1, 0),
    ("pwrite64 pwritev pwritev2", Shape::OnDescriptor, "write", 1, 4),
    ("fsync fdatasync sync_file_range sync_file_range2 syncfs", Shape::OnDescriptor, "flush", 1, 0),
    ("ftruncate fallocate fchmod fchown", Shape::OnDescriptor, "set_information", 1, 0),
    ("fstat", Shape::OnDescriptor, "query_information", 1, 0),
    ("getdents getdents64", Shape::OnDescriptor, "list", 1, 0),
    ("flock", Shape::OnDescriptor, "lock", 1, 0),
    ("copy_file_range splice", Shape::Copies, "read", 1, 3),
    ("sendfile", Shape::Copies, "read", 2, 1),
    ("close", Shape::Closes, "close", 1, 0),
    ("open creat", Shape::Opens, "open", 0, 1),
    ("openat openat2", Shape::Opens, "open", 1, 2),
    ("stat lstat access readlink", Shape::OnPath, "query_information", 0, 1),
    ("newfstatat fstatat statx faccessat faccessat2 readlinkat", Shape::OnPath, "query_information", 1, 2),
    ("truncate chmod chown lchown", Shape::OnPath, "set_information", 0, 1),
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

/// By number. A call that none of `flags` needs is plain.
pub fn table(flags: &Flags) -> Vec<Call> {
    let is_needed = |shape| match shape {
        Shape::OnDescriptor => flags.has(flags::FILE_IO) || flags.has(flags::DISK_IO),
        Shape::Copies => flags.has(flags::FILE_IO) || flags.has(flags::NETWORKTRACE),
        Shape::Closes | Shape::OnPath | Shape::Opens => flags.has(flags::FILE_IO),
        Shape::OnMemory | Shape::MovesHeap => flags.has(flags::VIRT_ALLOC),
        _ => flags.has(flags::NETWORKTRACE),
    };
    let call = |number| {
        let name = Sysno::new(number).map(|call| call.name());
        let mut meanings = MEANINGS.iter().filter(|meaning| is_needed(meaning.1));
        let is_among = |names: &str| names.split(' ').any(|known| Some(known) == name);
        let blocking = BLOCKING.iter().find(|(names, _)| is_among(names));
        let plain =
            Call { name, blocks_on: blocking.map(|(_, on)| *on).unwrap_or_default(), ..Call::default() };
        meanings.find(|meaning| is_among(meaning.0)).map_or(
            plain,
            |&(_, shape, operation, descriptor, other)| Call { shape, operation, descriptor, other, ..plain },
        )
    };
    (0..CALLS).map(call).collect()
}

impl Call {
    pub fn to_bytes(self) -> [u8; 4] {
        [self.shape as u8, self.descriptor, self.other, self.blocks_on as u8]
    }
}
