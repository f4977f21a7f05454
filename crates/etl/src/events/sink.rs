//! What every family of events writes to.

use tracewell_base::FastMap;
use tracewell_fields::RowSink;
use tracewell_model::{NameId, ProcessId, ThreadId, TimedRow, TraceWriter};

use super::event::Event;
use super::tasks::{NO_ID, Tasks};
use crate::stacks::{Owner, Stacks, Target, Ticket};

pub struct Sink<'w> {
    pub writer: &'w mut TraceWriter,
    pub tasks: Tasks,
    pub stacks: Stacks,
    /// The first ticket for the stack of the record being read.
    ticket: Option<Ticket>,
    /// By address, which is quicker than by text.
    words: FastMap<(usize, usize), NameId>,
}

impl<'w> Sink<'w> {
    pub fn new(writer: &'w mut TraceWriter) -> Self {
        Self {
            writer,
            tasks: Tasks::default(),
            stacks: Stacks::default(),
            ticket: None,
            words: FastMap::default(),
        }
    }

    /// A ticket for the stack of the record being read.
    #[inline]
    pub fn ticket(&mut self) -> Ticket {
        let ticket = self.stacks.issue(self.ticket.is_some());
        self.ticket.get_or_insert(ticket);
        ticket
    }

    /// Writes a row that takes the stack of the record being read.
    #[inline]
    pub fn push(&mut self, row: &impl TimedRow) {
        let ticket = self.ticket();
        self.push_with(row, ticket);
    }

    /// Writes a row that takes the stack of an earlier record.
    #[inline]
    pub fn push_with(&mut self, row: &impl TimedRow, ticket: Ticket) {
        let row = self.writer.push(row);
        self.stacks.redeem(self.writer, ticket, row);
    }

    /// Ends a record that stacks may follow, and returns what takes them.
    #[inline]
    pub(super) fn expect_stack(&mut self, event: &Event) -> Target {
        let target = self.ticket.take().map_or(Target::Nothing, Target::Ticket);
        let owner = Owner::new(target, event.time_ns, event.thread);
        self.stacks.expect(self.writer, owner);
        self.stacks.add_inline(self.writer, owner, &event.record);
        target
    }

    /// Ends a record that no stack is for.
    pub fn expect_no_stack(&mut self) {
        self.ticket = None;
    }

    #[inline]
    pub fn word(&mut self, word: &'static str) -> Option<NameId> {
        Some(*self.words.entry((word.as_ptr().addr(), word.len())).or_insert_with(|| self.writer.name(word)))
    }

    /// The thread that a payload names.
    #[inline]
    pub fn thread(&mut self, tid: Option<u64>) -> Option<ThreadId> {
        Some(self.writer.thread(Some(tid? as u32).filter(|&tid| tid != NO_ID)?))
    }

    pub fn process(&mut self, pid: Option<u64>) -> Option<ProcessId> {
        Some(self.writer.process(Some(pid? as u32).filter(|&pid| pid != NO_ID)?))
    }

    pub fn process_of(&self, thread: Option<ThreadId>) -> Option<ProcessId> {
        self.writer.names.threads[thread?].process
    }
}

impl RowSink for Sink<'_> {
    type Stack = Ticket;

    fn writer(&mut self) -> &mut TraceWriter {
        self.writer
    }

    fn stack(&mut self) -> Ticket {
        self.ticket()
    }

    fn push_with(&mut self, row: &impl TimedRow, ticket: Ticket) {
        Sink::push_with(self, row, ticket);
    }
}
