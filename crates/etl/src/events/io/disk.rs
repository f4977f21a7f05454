//! Disk requests. The record of a completion says nearly all; that of the issue has the stack.

use tracewell_base::FastMap;
use tracewell_fields::Decoded;
use tracewell_model::tables::DiskIo;
use tracewell_model::{NameId, ThreadId};

use super::paths::Paths;
use crate::events::event::{Event, Outcome};
use crate::events::scheduling::Scheduling;
use crate::events::sink::Sink;
use crate::ids::hook;
use crate::stacks::Ticket;

#[derive(Default)]
pub struct Disks {
    /// By the address of the IRP.
    issued: FastMap<u64, (Option<ThreadId>, Ticket)>,
    never_completed: u64,
    names: FastMap<u64, NameId>,
}

impl Disks {
    pub fn issue(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let thread = sink.thread(fields.int("IssuingThreadId")).or(event.thread);
        self.never_completed +=
            u64::from(self.issued.insert(fields.int("Irp")?, (thread, sink.ticket())).is_some());
        Some(Outcome::Row)
    }

    pub fn complete(
        &mut self,
        sink: &mut Sink,
        (paths, scheduling): (&mut Paths, &mut Scheduling),
        id: u16,
        event: &Event,
        fields: &Decoded,
    ) -> Option<Outcome> {
        let disk = fields.int("DiskNumber")?;
        let ticks = fields.int("HighResResponseTime")?;
        let (issuer, ticket) = fields.int("Irp").and_then(|irp| self.issued.remove(&irp)).unzip();
        let (time_ns, duration_ns) = event.since(event.record.ticks?.wrapping_sub_unsigned(ticks) as u64);
        // Windows 7 names the issuer in this header. The issue itself may be written on a borrowed thread.
        let thread = sink.thread(fields.int("IssuingThreadId")).or(event.thread).or(issuer.flatten());
        let path = fields.int("FileObject").and_then(|key| paths.of_handle(key));
        let row = DiskIo {
            time_ns,
            duration_ns,
            thread,
            operation: sink.word(match id {
                hook::DISK_READ => "read",
                hook::DISK_WRITE => "write",
                _ => "flush",
            }),
            disk: Some(*self.names.entry(disk).or_insert_with(|| sink.writer.name(&format!("disk{disk}")))),
            path: paths.name(sink.writer, path),
            offset: fields.int("ByteOffset").and_then(|offset| offset.try_into().ok()),
            bytes: fields.int("TransferSize").map(|bytes| bytes as i64),
            stack: None,
        };
        let ticket = ticket.unwrap_or_else(|| sink.ticket());
        sink.push_with(&row, ticket);
        thread.into_iter().for_each(|thread| scheduling.note_disk_completion(thread, event.time_ns));
        Some(Outcome::Row)
    }

    /// How many requests were issued and never seen to complete.
    pub fn unfinished(&self) -> u64 {
        self.never_completed + self.issued.len() as u64
    }
}
