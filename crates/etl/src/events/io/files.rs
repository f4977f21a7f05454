//! File operations. One record starts an operation and another ends it; they share the address of its IRP.
//!
//! An operation names its file twice: by a key, which name records explain, and by the object that an open made.

use tracewell_base::FastMap;
use tracewell_fields::Decoded;
use tracewell_model::tables::FileIo;

use super::paths::{Naming, Path, Paths};
use crate::events::event::{Event, Outcome};
use crate::events::sink::Sink;
use crate::ids::hook;
use crate::stacks::Ticket;

/// By opcode, from an open's on. The end of an operation, and a number with no known use, have none.
#[rustfmt::skip]
const OPERATIONS: [&str; 18] = [
    "open", "cleanup", "close", "read", "write", "set_info", "delete", "rename", "list", "flush", "query_info",
    "control", "", "notify", "", "delete_path", "rename_path", "link_path",
];
/// NTSTATUS values from here on are errors.
const FIRST_ERROR: u64 = 0xC000_0000;
const STATUS_PENDING: u64 = 0x103;
/// If this many operations are open, the trace does not record their ends.
const MAX_OPEN: usize = 1 << 19;

struct Started {
    row: FileIo,
    ticket: Ticket,
    /// The object that it makes, if it is an open.
    opens: Option<u64>,
}

#[derive(Default)]
pub struct Files {
    /// Their handles are file keys, which disk and fault records hold too.
    pub paths: Paths,
    objects: FastMap<u64, Path>,
    started: FastMap<u64, Started>,
}

impl Files {
    pub fn name(&mut self, id: u16, fields: &Decoded) -> Option<Outcome> {
        let naming = match id {
            hook::FILE_NAME_CREATED => Naming::Created,
            hook::FILE_NAME_DELETED => Naming::Freed,
            _ => Naming::Present,
        };
        self.paths.name_handle(fields.int("FileKey")?, fields.bytes("FileName")?, naming);
        Some(Outcome::Noted)
    }

    /// The file that a key or an object stands for now.
    pub fn path_of(&mut self, key: u64, object: u64) -> Option<Path> {
        self.paths.known(key).or(self.objects.get(&object).copied()).or_else(|| self.paths.of_handle(key))
    }

    pub fn start(&mut self, sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let irp = fields.int("Irp")?;
        let object = fields.int("FileObject")?;
        let opens = (id == hook::FILE_OPEN).then_some(object);
        let path = if opens.is_some() {
            let path = self.paths.text(fields.bytes("FileName")?);
            _ = match path {
                Some(path) => self.objects.insert(object, path),
                None => self.objects.remove(&object),
            };
            path
        } else {
            let key = fields.int("FileKey")?;
            let opened = if id == hook::FILE_CLOSE {
                self.objects.remove(&object)
            } else {
                self.objects.get(&object).copied()
            };
            let own =
                (id >= hook::FILE_DELETE_PATH).then(|| self.paths.text(fields.bytes("FilePath")?)).flatten();
            own.or_else(|| self.paths.known(key)).or(opened).or_else(|| self.paths.of_handle(key))
        };
        let moves_bytes = matches!(id, hook::FILE_READ | hook::FILE_WRITE);
        let (offset, bytes) =
            if moves_bytes { Some((fields.int("ByteOffset")?, fields.int("IOSize")?)) } else { None }.unzip();
        let row = FileIo {
            time_ns: event.time_ns,
            thread: sink.thread(fields.int("IssuingThreadId")).or(event.thread),
            operation: sink.word(OPERATIONS[usize::from(id - hook::FILE_OPEN)]),
            path: self.paths.name(sink.writer, path),
            // A negative offset stands for the file's end or its present position.
            offset: offset.and_then(|offset| offset.try_into().ok()),
            bytes: bytes.map(|bytes| bytes as i64),
            ..FileIo::default()
        };
        // A record with a path only adds it to the delete or rename that is under way.
        if id >= hook::FILE_DELETE_PATH && self.started.contains_key(&irp) {
            sink.push(&row);
        } else if let Some(unended) = self.started.insert(irp, Started { row, ticket: sink.ticket(), opens })
        {
            sink.push_with(&unended.row, unended.ticket);
        } else if self.started.len() > MAX_OPEN {
            self.write_unended(sink);
        }
        Some(Outcome::Row)
    }

    pub fn end(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let irp = fields.int("Irp")?;
        let moved = fields.int("ExtraInformation")?;
        let status = fields.int("Status")?;
        let Some(Started { mut row, ticket, opens }) = self.started.remove(&irp) else {
            return Some(Outcome::EndWithoutStart);
        };
        if let Some(object) = opens.filter(|_| status >= FIRST_ERROR) {
            self.objects.remove(&object);
        }
        row.bytes = row.bytes.map(|asked| match status {
            STATUS_PENDING => asked,
            FIRST_ERROR.. => 0,
            _ => moved.min(asked as u64) as i64,
        });
        (row.duration_ns, row.result) = (Some((event.time_ns - row.time_ns).max(0)), Some(status as i64));
        sink.push_with(&row, ticket);
        Some(Outcome::Row)
    }

    pub fn write_unended(&mut self, sink: &mut Sink) {
        let mut unended: Vec<_> = self.started.drain().map(|(_, started)| started).collect();
        unended.sort_unstable_by_key(|started| started.ticket);
        unended.iter().for_each(|started| sink.push_with(&started.row, started.ticket));
    }
}
