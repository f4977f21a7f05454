//! The recent rows that a stack may still arrive for.
//!
//! A stack names its event by time and thread. It can come hundreds of milliseconds later, on another CPU.

use std::collections::VecDeque;

use tracewell_model::{StackId, ThreadId};

use super::tickets::Target;
use crate::ids::Half;

const WINDOW_NS: i64 = 2_000_000_000;
const MAX_OWNERS: usize = 1 << 19;
/// A stack usually follows its event at once, so this many rows are tried before a binary search.
const RECENT: usize = 8;
/// Bounds the search among rows with equal times, which a coarse clock makes by the thousand.
const MAX_TIES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Owner {
    pub target: Target,
    pub time_ns: i64,
    /// `None` for records that name no thread; a stack of any thread can be theirs.
    pub thread: Option<ThreadId>,
    /// The instruction that a sample interrupted.
    pub address: Option<u64>,
    pub(super) kernel: Option<StackId>,
    /// The user half, or a whole stack.
    pub(super) user: Option<StackId>,
}

impl Owner {
    #[inline]
    pub fn new(target: Target, time_ns: i64, thread: Option<ThreadId>) -> Self {
        Self { target, time_ns, thread, address: None, kernel: None, user: None }
    }

    #[inline]
    pub fn sampled_at(self, address: u64) -> Self {
        Self { address: Some(address), ..self }
    }

    fn lacks(&self, half: Option<Half>) -> bool {
        if half == Some(Half::Kernel) { self.kernel.is_none() } else { self.user.is_none() }
    }
}

/// In time order.
#[derive(Default)]
pub struct Owners(VecDeque<Owner>);

impl Owners {
    #[inline]
    pub fn push(&mut self, owner: Owner) {
        self.0.push_back(owner);
    }

    /// Removes a row that is too old at `now_ns` for a stack to come.
    #[inline]
    pub fn pop_expired(&mut self, now_ns: i64) -> Option<Owner> {
        let is_full = self.0.len() >= MAX_OWNERS;
        self.0.pop_front_if(|oldest| is_full || oldest.time_ns.abs_diff(now_ns) > WINDOW_NS.unsigned_abs())
    }

    pub fn pop(&mut self) -> Option<Owner> {
        self.0.pop_front()
    }

    /// The row that a stack is for. Of several at one time it prefers the thread's own, then one that still
    /// lacks this half, then the newest.
    #[inline]
    pub fn find(&mut self, time_ns: i64, thread: Option<ThreadId>, half: Option<Half>) -> Option<&mut Owner> {
        let recent = self.0.iter().rev().take(RECENT).position(|owner| owner.time_ns <= time_ns);
        let end = match recent {
            Some(newer) => self.0.len() - newer,
            None => self.0.partition_point(|owner| owner.time_ns <= time_ns),
        };
        let mut best = None;
        for position in (end.saturating_sub(MAX_TIES)..end).rev() {
            let owner = &self.0[position];
            let fit = (owner.thread == thread, owner.lacks(half));
            if owner.time_ns != time_ns {
                break;
            } else if fit == (true, true) {
                return self.0.get_mut(position);
            } else if (fit.0 || owner.thread.is_none()) && best.is_none_or(|(best, _)| fit > best) {
                best = Some((fit, position));
            }
        }
        self.0.get_mut(best?.1)
    }
}
