//! Interrupts, deferred procedure calls and system calls.

use tracewell_fields::Decoded;
use tracewell_model::Id;
use tracewell_model::tables::{Interrupt, Syscall};

use super::event::{Event, Outcome};
use super::sink::Sink;
use crate::dense::grown;
use crate::ids::hook;
use crate::stacks::Ticket;

pub(super) fn interrupt(sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
    let routine = fields.int("Routine")?;
    let (time_ns, duration_ns) = event.since(fields.int("InitialTime")?);
    let row = Interrupt {
        time_ns,
        duration_ns,
        cpu: Some(event.cpu),
        kind: sink.word(if matches!(id, hook::ISR | hook::ISR_MESSAGE) { "interrupt" } else { "dpc" }),
        name: match id {
            hook::DPC_TIMER => sink.word("timer"),
            hook::DPC_THREADED => sink.word("threaded"),
            _ => None,
        },
        routine: Some(sink.writer.frame_at(None, routine, event.time_ns)),
        vector_id: fields.int("Vector").map(|vector| vector as i32),
        stack: None,
    };
    sink.push(&row);
    Some(Outcome::Row)
}

/// Their records name no thread, so entries and returns can be paired only with the help of context switches.
#[derive(Default)]
pub struct Syscalls {
    /// The call that each thread is in.
    entered: Vec<Option<(Syscall, Ticket)>>,
}

impl Syscalls {
    pub(super) fn enter(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let routine = Some(sink.writer.frame_at(None, fields.int("SysCallAddress")?, event.time_ns));
        let call = (
            Syscall { time_ns: event.time_ns, thread: event.actor(), routine, ..Syscall::default() },
            sink.ticket(),
        );
        // Some calls never return, and others call back into user mode.
        let unended =
            event.actor().map_or(Some(call), |thread| grown(&mut self.entered, thread.index()).replace(call));
        unended.into_iter().for_each(|(row, ticket)| sink.push_with(&row, ticket));
        Some(Outcome::Row)
    }

    pub(super) fn leave(&mut self, sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let result = Some(fields.int("SysCallNtStatus")? as i64);
        let Some((row, ticket)) =
            event.actor().and_then(|thread| self.entered.get_mut(thread.index())?.take())
        else {
            return Some(Outcome::EndWithoutStart);
        };
        sink.push_with(
            &Syscall { duration_ns: Some((event.time_ns - row.time_ns).max(0)), result, ..row },
            ticket,
        );
        Some(Outcome::Row)
    }

    pub(super) fn finish(self, sink: &mut Sink) {
        self.entered.into_iter().flatten().for_each(|(row, ticket)| sink.push_with(&row, ticket));
    }
}
