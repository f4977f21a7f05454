//! What a system gives to a recording.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use tracewell_model::TraceWriter;
use tracewell_store::journal::Journal;
use tracewell_symbols::HeldBinary;

use crate::etw::collected::Collected;
use crate::news::Ending;
use crate::trigger::watch::Triggers;

/// Why what has been recorded is handed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Snapshot,
    /// The recording goes on without it.
    Cut,
    End,
}

/// What each system does.
pub trait Capture {
    /// Its manifest's duration is the time up to which events have been written.
    fn writer(&mut self) -> &mut TraceWriter;
    fn triggers(&mut self) -> &mut Triggers;
    /// Waits a fraction of a second at most, writes what came, and tells if the recording is over.
    fn advance(&mut self) -> io::Result<Option<Ending>>;
    /// Writes the events up to now, however far behind it is. ETW keeps its own, which `collect` flushes.
    fn catch_up(&mut self) {}
    fn time_of(&self, instant: Instant) -> i64;
    fn flush(&mut self, journal: &mut Journal);
    fn next_generation(&mut self, journal: &mut Journal);
    /// Notes what every thread is doing, since a file ends here.
    fn note_threads(&mut self);
    /// Stops the sources, and writes the last of their events.
    fn finish(&mut self, ending: Ending);
    /// The command's pid, if it is still running.
    fn running_command(&mut self) -> Option<u32>;
    /// Of the disk that holds the journal.
    fn free_bytes(&self) -> Option<u64>;
    /// The files that runtimes write events and names to, made ready to be read.
    fn logs(&mut self, _: Occasion) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
    /// What ETW has written.
    fn collect(&mut self, _: Occasion) -> io::Result<Collected> {
        Ok(Collected::default())
    }
    /// Binaries that processes ran, by build id. Their paths may lead to other files by now.
    fn binaries(&self) -> Vec<HeldBinary> {
        Vec::new()
    }
    /// The logs' size so far, and the events that they lost.
    fn log_totals(&self) -> (u64, u64) {
        (0, 0)
    }
}
