//! Disks, files, the network and the registry.

use crate::schema::table;
use crate::{FrameId, NameId, ProcessId, StackId, ThreadId};

table! {
    /// A row for each request that a disk completed.
    #[derive(Copy, Default)]
    DiskIo in "disk_io" {
        /// When it was issued.
        time_ns: i64 [Time] => Start,
        /// How long it was until it completed, queueing included.
        duration_ns: i64 [Duration] => Length,
        /// The thread that issued it.
        thread: Option<ThreadId> => Thread,
        /// `read`, `write`, `flush` or `discard`.
        operation: Option<NameId> => Action,
        /// The disk.
        disk: Option<NameId>,
        /// The file, where it is known.
        path: Option<NameId>,
        /// Where on the disk, in bytes.
        offset: Option<i64> [Identifier],
        /// How much was moved.
        bytes: Option<i64> [Bytes],
        /// The calls that issued it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each operation on a file, whether or not it reached a disk.
    #[derive(Copy, Default)]
    FileIo in "file_io" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it took; null if its end was not seen.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that asked for it.
        thread: Option<ThreadId> => Thread,
        /// `open`, `read`, `write`, `flush`, `close`, `delete`, `rename` and so on.
        operation: Option<NameId> => Action,
        /// The file.
        path: Option<NameId>,
        /// Where in the file, in bytes.
        offset: Option<i64> [Identifier],
        /// How much was moved, or if the end was not seen, asked for.
        bytes: Option<i64> [Bytes],
        /// An NTSTATUS on Windows; on Linux an error is negative. 0 is success.
        result: Option<i64> [Identifier],
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each TCP or UDP transfer or change of a connection.
    #[derive(Copy, Default)]
    Network in "network" {
        /// When it happened.
        time_ns: i64 [Time] => Start,
        /// The process that owns the socket.
        process: Option<ProcessId> => Process,
        /// The thread that made the call, where it is known.
        thread: Option<ThreadId> => Thread,
        /// `send`, `receive`, `connect`, `accept`, `disconnect`, `retransmit` and so on.
        operation: Option<NameId> => Action,
        /// `tcp` or `udp`.
        protocol: Option<NameId>,
        /// This machine's address.
        local_address: Option<NameId>,
        /// This machine's port.
        local_port: Option<u16> [Identifier],
        /// The other side's address.
        remote_address: Option<NameId>,
        /// The other side's port.
        remote_port: Option<u16> [Identifier],
        /// How much was moved.
        bytes: Option<i64> [Bytes] => Weight,
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each operation on the Windows registry.
    #[derive(Copy, Default)]
    Registry in "registry" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it took.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that asked for it.
        thread: Option<ThreadId> => Thread,
        /// `open`, `create`, `query_value`, `set_value` and so on.
        operation: Option<NameId> => Action,
        /// The key's whole path, where it is known.
        key: Option<NameId>,
        /// The value's name.
        value: Option<NameId>,
        /// An NTSTATUS; 0 is success.
        result: Option<i64> [Identifier],
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each time that Windows called a driver about an I/O request.
    #[derive(Copy, Default)]
    DriverCall in "driver_calls" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it was until the driver returned; null if that was not seen.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that it ran on.
        thread: Option<ThreadId> => Thread,
        /// `pre` or `post` for a minifilter's call before or after an operation; `dispatch` for any driver's own.
        kind: Option<NameId>,
        /// What was requested.
        operation: Option<NameId> => Action,
        /// The routine that was called.
        routine: Option<FrameId>,
        /// The file, where it is known.
        path: Option<NameId>,
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}
