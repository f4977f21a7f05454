//! The four ways in which tasks can be followed, from the most complete to the one that needs no permission.

pub mod bpf;
pub mod choice;
pub mod perf;
pub mod polling;
pub mod ptrace;

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::rows::Rows;
use super::scope::Bounds;
use crate::Ending;

/// The processes that ran at the start, and a time by which they had all started.
pub struct Running {
    pub pids: Vec<u32>,
    pub listed_ns: u64,
}

/// In the order in which a recording calls them.
pub trait Route {
    /// Begins to follow the scope, before any command is launched.
    fn follow(&mut self, _bounds: &Bounds, _running: &Running, _rows: &mut Rows) -> io::Result<()> {
        Ok(())
    }

    /// Readies a command that is about to be spawned, by this thread.
    fn prepare(&mut self, _command: &mut std::process::Command) -> io::Result<()> {
        Ok(())
    }

    /// `launched` is the command, if it is in the scope.
    fn begin(&mut self, _running: &Running, _launched: Option<u32>) {}

    /// Each becomes readable when there is something that should not wait.
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// The longest that the next round may wait, if the route has a view on that.
    fn patience(&self) -> Option<Duration> {
        None
    }

    /// While this holds, the route is told of the command's stops, and nothing else may wait for the command.
    fn holds_command(&self) -> bool {
        false
    }

    /// One round: adds all that has happened up to a time, and returns that time on the clock of the records.
    fn drain(&mut self, bounds: &Bounds, rows: &mut Rows) -> u64;

    /// Follows a process that has entered the scope without descending from one that is followed.
    fn follow_newcomer(&mut self, _pid: u32, _rows: &mut Rows) {}

    /// An event for each recorded thread, with its state, or why that cannot be had.
    fn list_threads(&mut self) -> Result<Vec<u8>, String> {
        Err("it is not allowed".into())
    }

    /// The next round must reach the present.
    fn hurry(&mut self) {}

    /// Whether each thread tells what it has used as it ends, so that those still running should be asked.
    fn reports_usage(&self) -> bool {
        true
    }

    /// Whether a thread gets no sample until it has run for a whole interval.
    fn can_miss_short_threads(&self) -> bool {
        false
    }

    /// Notes what was lost and not yet told of.
    fn finish(&mut self, _bounds: &Bounds, _ending: Ending, _rows: &mut Rows) {}
}
