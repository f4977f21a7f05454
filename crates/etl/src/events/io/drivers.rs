//! Calls into drivers: minifilters' callbacks, and any driver's dispatch routines.

use tracewell_base::FastMap;
use tracewell_fields::Decoded;
use tracewell_model::tables::DriverCall;

use super::files::Files;
use crate::events::event::{Event, Outcome};
use crate::events::sink::Sink;
use crate::ids::hook;
use crate::stacks::Ticket;

/// `IRP_MJ_*` of wdm.h, by number, with the words of `file_io` where that has one.
#[rustfmt::skip]
const OPERATIONS: [&str; 28] = [
    "open", "create_pipe", "close", "read", "write", "query_info", "set_info", "query_ea", "set_ea", "flush",
    "query_volume", "set_volume", "directory", "control", "device_control", "internal_device_control", "shutdown",
    "lock", "cleanup", "create_mailslot", "query_security", "set_security", "power", "system_control",
    "device_change", "query_quota", "set_quota", "pnp",
];
/// Those that fltKernel.h adds, from 255 down.
#[rustfmt::skip]
const FILTER_OPERATIONS: [&str; 7] = [
    "acquire_for_section", "release_for_section", "acquire_for_write", "release_for_write", "acquire_for_flush",
    "release_for_flush", "query_open",
];
const NETWORK_QUERY_OPEN: u8 = 242;
/// If this many calls are open, the trace does not record their ends.
const MAX_OPEN: usize = 1 << 16;

/// What the records of a call's start and of its end share.
#[derive(PartialEq, Eq, Hash)]
enum Call {
    Filter { request: u64, routine: u64, is_post: bool },
    Dispatch { request: u64, number: u64 },
}

#[derive(Default)]
pub struct Drivers {
    open: FastMap<Call, (DriverCall, Ticket)>,
}

fn row(
    sink: &mut Sink,
    files: &mut Files,
    kind: &'static str,
    event: &Event,
    fields: &Decoded,
) -> Option<DriverCall> {
    let number = fields.int("MajorFunction")? as u8;
    let known = OPERATIONS.get(usize::from(number)).or(FILTER_OPERATIONS.get(usize::from(!number)));
    let operation = match known {
        Some(word) => sink.word(word),
        None if number == NETWORK_QUERY_OPEN => sink.word("network_query_open"),
        None => Some(sink.writer.name(&format!("operation_{number}"))),
    };
    // Before a file is open, its object may still stand for the one that last had that address.
    let is_before_open = number == 0 && kind != "post";
    let path = if is_before_open {
        None
    } else {
        files.path_of(fields.int("FileKey").unwrap_or(0), fields.int("FileObject")?)
    };
    Some(DriverCall {
        time_ns: event.time_ns,
        thread: event.actor(),
        kind: sink.word(kind),
        operation,
        routine: Some(sink.writer.frame_at(None, fields.int("RoutineAddr")?, event.time_ns)),
        path: files.paths.name(sink.writer, path),
        ..DriverCall::default()
    })
}

fn dispatch(fields: &Decoded) -> Option<Call> {
    Some(Call::Dispatch { request: fields.int("Irp")?, number: fields.int("UniqMatchId")? })
}

impl Drivers {
    /// The record of a callback's end tells all of it. That of its start adds the stack.
    pub fn filter(
        &mut self,
        sink: &mut Sink,
        files: &mut Files,
        id: u16,
        event: &Event,
        fields: &Decoded,
    ) -> Option<Outcome> {
        let is_post = matches!(id, hook::FILTER_POST_BEGINS | hook::FILTER_POST_ENDS);
        let call = Call::Filter {
            request: fields.int("CallbackData")?,
            routine: fields.int("RoutineAddr")?,
            is_post,
        };
        let row = row(sink, files, if is_post { "post" } else { "pre" }, event, fields)?;
        if id < hook::FILTER_PRE_ENDS {
            self.begin(sink, call, row);
            return Some(Outcome::Row);
        }
        let (time_ns, duration_ns) = event.since(fields.int("InitialTime")?);
        let (begun, ticket) = self.open.remove(&call).unwrap_or_else(|| (row, sink.ticket()));
        let thread = row.thread.or(begun.thread);
        sink.push_with(&DriverCall { time_ns, duration_ns: Some(duration_ns), thread, ..row }, ticket);
        Some(Outcome::Row)
    }

    pub fn call(
        &mut self,
        sink: &mut Sink,
        files: &mut Files,
        event: &Event,
        fields: &Decoded,
    ) -> Option<Outcome> {
        let call = dispatch(fields)?;
        let row = row(sink, files, "dispatch", event, fields)?;
        self.begin(sink, call, row);
        Some(Outcome::Row)
    }

    pub fn back(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let Some((row, ticket)) = self.open.remove(&dispatch(fields)?) else {
            return Some(Outcome::EndWithoutStart);
        };
        sink.push_with(
            &DriverCall { duration_ns: Some((event.time_ns - row.time_ns).max(0)), ..row },
            ticket,
        );
        Some(Outcome::Row)
    }

    fn begin(&mut self, sink: &mut Sink, call: Call, row: DriverCall) {
        if let Some((unended, ticket)) = self.open.insert(call, (row, sink.ticket())) {
            sink.push_with(&unended, ticket);
        } else if self.open.len() > MAX_OPEN {
            self.write_unended(sink);
        }
    }

    pub fn write_unended(&mut self, sink: &mut Sink) {
        let mut unended: Vec<_> = self.open.drain().map(|(_, call)| call).collect();
        unended.sort_unstable_by_key(|&(_, ticket)| ticket);
        unended.iter().for_each(|(row, ticket)| sink.push_with(row, *ticket));
    }
}
