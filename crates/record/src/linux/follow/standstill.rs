//! Stops a thread for a moment, to read what perf's samples do not bring. It is traced only meanwhile.

use std::io;
use std::time::Duration;

use super::ptrace::{self, Stop};
use crate::linux::procfs;

/// The thread goes on when this is dropped.
pub struct Standstill {
    tid: u32,
    stop: Stop,
}

impl Standstill {
    /// `None` unless the thread is running.
    pub fn of(pid: u32, mut tid: u32) -> io::Result<Option<Self>> {
        let Some(stat) = procfs::stat(pid, tid).filter(|stat| stat.state == 'R') else { return Ok(None) };
        ptrace::seize_alone(tid)?;
        ptrace::interrupt(tid);
        let stop = loop {
            match ptrace::stop_of(tid) {
                Ok(Some(stop)) => break stop,
                Ok(None) => std::thread::sleep(Duration::from_micros(5)),
                // In an exec, a thread takes over its process's id.
                Err(_) if tid != pid => tid = pid,
                Err(cause) => return Err(cause),
            }
        };
        if let Stop::Ended { .. } = stop {
            // The command's own status is left for those who launched it.
            if tid != pid || stat.parent_pid != std::process::id() {
                ptrace::release(tid, &stop);
            }
            return Ok(None);
        }
        Ok(Some(Self { tid, stop }))
    }

    /// The program counter, the stack pointer, the frame pointer and the spare register; and where its own data lies.
    pub fn position(&self) -> Option<([u64; 4], u64)> {
        ptrace::position(self.tid).zip(ptrace::thread_data(self.tid))
    }
}

impl Drop for Standstill {
    fn drop(&mut self) {
        if let Stop::Trap = self.stop {
            ptrace::undo_interruption(self.tid);
        }
        ptrace::detach(self.tid, &self.stop);
    }
}
