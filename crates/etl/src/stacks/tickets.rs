//! Stands in for rows that are written later than the record that gets their stack.
//!
//! A wake-up, or the start of an operation, has a stack but no row until the wait or the operation ends. The
//! stack's halves can come before or after that. A record that gives several rows has a run of tickets.

use std::collections::VecDeque;

use tracewell_base::FastMap;
use tracewell_model::{RowRef, StackId, TraceWriter};

/// No stack comes for a ticket after this many newer ones.
const MAX_RECENT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// With each, whether the next is for the same stack.
    recent: VecDeque<(Slot, bool)>,
    /// The number of the oldest in `recent`. Numbers wrap.
    first: u32,
    /// The stacks of older tickets that are still open.
    old: FastMap<Ticket, StackId>,
}

impl Tickets {
    /// `shares` is for a ticket that takes the same stack as the one before it.
    #[inline]
    pub fn issue(&mut self, shares: bool) -> Ticket {
        if shares && let Some(last) = self.recent.back_mut() {
            last.1 = true;
        }
        if self.recent.len() == MAX_RECENT {
            if let Some((Slot::Open(Some(stack)), _)) = self.recent.pop_front() {
                self.old.insert(Ticket(self.first), stack);
            }
            self.first = self.first.wrapping_add(1);
        }
        self.recent.push_back((Slot::Open(None), false));
        Ticket(self.first.wrapping_add(self.recent.len() as u32 - 1))
    }

    #[inline]
    fn slot(&mut self, ticket: Ticket) -> Option<&mut (Slot, bool)> {
        self.recent.get_mut(ticket.0.wrapping_sub(self.first) as usize)
    }

    #[inline]
    pub fn set_stack(&mut self, writer: &mut TraceWriter, target: Target, stack: StackId) {
        match target {
            Target::Row(row) => writer.set_stack(row, stack),
            Target::Ticket(mut ticket) => {
                while let Some((slot, is_shared)) = self.slot(ticket) {
                    match slot {
                        Slot::Open(held) => *held = Some(stack),
                        Slot::Redeemed(row) => writer.set_stack(*row, stack),
                    }
                    if !*is_shared {
                        return;
                    }
                    ticket.0 = ticket.0.wrapping_add(1);
                }
                self.old.entry(ticket).and_modify(|held| *held = stack);
            }
            Target::Nothing => {}
        }
    }

    /// Gives `row` the ticket's stack, and whatever more of it comes.
    #[inline]
    pub fn redeem(&mut self, writer: &mut TraceWriter, ticket: Ticket, row: RowRef) {
        let held = match self.slot(ticket).map(|slot| std::mem::replace(&mut slot.0, Slot::Redeemed(row))) {
            Some(Slot::Open(held)) => held,
            Some(Slot::Redeemed(_)) => None,
            None => self.old.remove(&ticket),
        };
        if let Some(stack) = held {
            writer.set_stack(row, stack);
        }
    }
}
