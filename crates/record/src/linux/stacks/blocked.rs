//! Reads the stack of a thread while it is blocked, where the kernel gives none with a switch.
//!
//! /proc tells only two of its registers, which is enough for most code. For the rest the thread is stopped, once for each
//! place where it waits.

use std::hash::BuildHasher;

use tracewell_model::{StackId, TraceWriter};

use super::{Moment, Stacks};
use crate::linux::os;
use crate::linux::procfs::Blocked;
use crate::linux::stack_copy::{HiddenRegisters, ScriptFrames, UserStack};
use crate::linux::tasks::Process;

const COPIED_BYTES: usize = 128 << 10;
/// For a register that is not known. Zero would pass for the end of a stack.
const UNKNOWN: u64 = 8;
const MOST_PLACES: usize = 1 << 14;

pub struct BlockedStack {
    pub stack: Option<StackId>,
    pub was_stopped: bool,
}

impl Stacks {
    /// Unless the thread was stopped, the stack is true only if the thread has not run meanwhile. `may_stop` says that its
    /// call goes on unharmed after a stop.
    pub fn of_blocked(
        &mut self,
        &Blocked { pc, sp, call }: &Blocked,
        may_stop: bool,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<BlockedStack> {
        let mut bytes = os::copy_memory(at.tid, sp, COPIED_BYTES);
        let first_argument = call.filter(|_| cfg!(target_arch = "x86_64")).map(|(_, arguments)| arguments[0]);
        let mut position = [pc, sp, UNKNOWN, first_argument.unwrap_or(UNKNOWN)];
        let is_whole = self.walk(&UserStack::new(position, &bytes)?, at, process);
        let mut thread_pointer = process.threads.get(&at.tid)?.thread_pointer;

        // The frame that needs the frame pointer has the same one whenever it lies at the same address.
        let last =
            (self.walked.stack_pointers.last(), self.walked.places.last().map(|place| place.file_offset));
        let place = self.hidden_registers.hasher().hash_one((at.tid, process.space.owner, pc, sp, last));
        // But a return address in a register tells nothing of the next wait's.
        let mut hidden = match cfg!(target_arch = "x86_64") {
            true => self.hidden_registers.get(&place).copied(),
            false => self.hidden_registers.remove(&place),
        };
        let lacks_register =
            !is_whole && hidden.is_none() || process.needs_standstill() && thread_pointer.is_none();
        let standstill =
            (lacks_register && may_stop).then(|| self.stopper.stop(at.pid, at.tid, 'S').ok()?).flatten();
        if let Some(standstill) = &standstill {
            let [_, stopped_sp, frame_pointer, spare] = standstill.position;
            (stopped_sp == sp).then_some(())?;
            bytes = os::copy_memory(at.tid, sp, COPIED_BYTES);
            if self.hidden_registers.len() >= MOST_PLACES {
                self.hidden_registers.clear();
            }
            hidden = Some(HiddenRegisters { frame_pointer, spare });
            self.hidden_registers.extend(hidden.map(|hidden| (place, hidden)));
            thread_pointer = Some(standstill.thread_pointer);
            process.threads.get_mut(&at.tid)?.thread_pointer = thread_pointer;
        }
        let hidden = hidden.filter(|_| !is_whole);
        if let Some(HiddenRegisters { frame_pointer, spare }) = hidden {
            position = [pc, sp, frame_pointer, spare];
        }
        let script = thread_pointer
            .map_or(ScriptFrames::NotRead, |thread_pointer| ScriptFrames::Standing { thread_pointer });
        let user = UserStack { script, ..UserStack::new(position, &bytes)? };
        let knows_more =
            standstill.is_some() || hidden.is_some() || thread_pointer.is_some() && process.runtime.is_some();
        let is_whole = if knows_more { self.walk(&user, at, process) } else { is_whole };
        process.is_starting &= process.space.place_of(pc).is_none() || bytes.is_empty();
        let stack = self.of_walked(&user, is_whole, at, process, writer);
        Some(BlockedStack { stack, was_stopped: standstill.is_some() })
    }
}
