//! Takes a sample again with its thread stopped, where the sample lacks a runtime's frames.

use tracewell_model::{StackId, TraceWriter};

use super::{Moment, Stacks};
use crate::linux::follow::Standstill;
use crate::linux::stack_copy::{ScriptFrames, UserStack};
use crate::linux::tasks::Process;
use crate::linux::{diagnostics, os};

impl Stacks {
    /// A thread is stopped once a round, and its stack then stands for its samples of that round.
    pub(super) fn retaken(
        &mut self,
        sampled: &UserStack<'_>,
        at: Moment,
        process: &mut Process,
        writer: &mut TraceWriter,
    ) -> Option<StackId> {
        /// How much deeper than in the sample the stack may be by now.
        const MORE_BYTES: usize = 32 << 10;
        process.needs_standstill().then_some(())?;
        self.last_look_ns = Some(at.time_ns);
        if let Some(&known) = self.retaken.get(&at.tid) {
            return known;
        }
        let stack = match self.stopper.stop(at.pid, at.tid, 'R') {
            Ok(standstill) => standstill.and_then(|standstill| {
                let Standstill { position: position @ [_, sp, ..], thread_pointer, .. } = standstill;
                process
                    .threads
                    .entry(at.tid)
                    .and_modify(|thread| thread.thread_pointer = Some(thread_pointer));
                let bytes = os::copy_memory(at.tid, sp, sampled.bytes.len() + MORE_BYTES);
                let user = UserStack {
                    script: ScriptFrames::Standing { thread_pointer },
                    ..UserStack::new(position, &bytes)?
                };
                writer.diagnose(&diagnostics::STOPPED_FOR_FRAMES, 1, None);
                let (stack, _) = self.of_user(&user, false, at, process, writer);
                drop(standstill);
                stack
            }),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => None,
            Err(cause) => {
                writer.diagnose_with(&diagnostics::RUNTIME_NOT_READ, None, || {
                    format!("Python's, since its threads cannot be stopped: {cause}")
                });
                None
            }
        };
        self.retaken.insert(at.tid, stack);
        stack
    }
}
