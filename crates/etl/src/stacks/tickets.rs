//! Stands in for rows that are written later than the record that gets their stack.
//!
//! A wake-up, or the start of an operation, has a stack but no row until the wait or the operation ends. The
//! stack's halves can come before or after that.

use std::collections::VecDeque;

use tracewell_model::{FastMap, RowRef, StackId, TraceWriter};

/// No stack comes for a ticket after this many newer ones.
const MAX_RECENT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u32);

/// What takes a stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Row(RowRef),
    Ticket(Ticket),
    /// The record has no row, as a switch to the idle thread has none.
    Nothing,
}

#[derive(Clone, Copy)]
enum Slot {
    Open(Option<StackId>),
    Redeemed(RowRef),
}

#[derive(Default)]
pub struct Tickets {
    recent: VecDeque<Slot>,
    /// The number of the oldest in `recent`. Numbers wrap.
    first: u32,
    /// The stacks of older tickets that are still open.
    old: FastMap<Ticket, StackId>,
}

impl Tickets {
    #[inline]
    pub fn issue(&mut self) -> Ticket {
        if self.recent.len() == MAX_RECENT {
            if let Some(Slot::Open(Some(stack))) = self.recent.pop_front() {
                self.old.insert(Ticket(self.first), stack);
            }
            self.first = self.first.wrapping_add(1);
        }
        self.recent.push_back(Slot::Open(None));
        Ticket(self.first.wrapping_add(self.recent.len() as u32 - 1))
    }

    #[inline]
    fn slot(&mut self, ticket: Ticket) -> Option<&mut Slot> {
        self.recent.get_mut(ticket.0.wrapping_sub(self.first) as usize)
    }

    #[inline]
    pub fn set_stack(&mut self, writer: &mut TraceWriter, target: Target, stack: StackId) {
        match target {
            Target::Row(row) => writer.set_stack(row, stack),
            Target::Ticket(ticket) => match self.slot(ticket) {
                Some(Slot::Open(held)) => *held = Some(stack),
                Some(&mut Slot::Redeemed(row)) => writer.set_stack(row, stack),
                None => _ = self.old.get_mut(&ticket).map(|held| *held = stack),
            },
            Target::Nothing => {}
        }
    }

    /// Gives `row` the ticket's stack, and whatever more of it comes.
    #[inline]
    pub fn redeem(&mut self, writer: &mut TraceWriter, ticket: Ticket, row: RowRef) {
        let held = match self.slot(ticket).map(|slot| std::mem::replace(slot, Slot::Redeemed(row))) {
            Some(Slot::Open(held)) => held,
            Some(Slot::Redeemed(_)) => None,
            None => self.old.remove(&ticket),
        };
        if let Some(stack) = held {
            writer.set_stack(row, stack);
        }
    }
}
