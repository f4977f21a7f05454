//! Follows a running recording through its journal, from this process or another, and asks nothing of its recorder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tracewell_base::Progress;
use tracewell_engine::CopyOptions;
use tracewell_model::{TimeRange, Trace, TraceWriter};
use tracewell_store::Result;
use tracewell_store::journal::{self, Tail};

use crate::FOR_READERS;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// A busy recording is flushed more often than each second.
const SHORTEST_STRETCH_NS: i64 = 900_000_000;

/// What each trace holds that a [`Follower`] gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// This many of the latest nanoseconds.
    Window(i64),
    /// The time since the trace before.
    Stretch,
    /// The rows that no earlier trace had. ETW's logs cannot be followed in this way.
    NewRows,
}

pub enum Growth {
    /// Its times count from the recording's start.
    Trace(Box<Trace>),
    Nothing,
    Ended,
}

pub struct Follower {
    folder: PathBuf,
    wanted: Wanted,
    tail: Tail,
    /// The end of the latest trace.
    given_ns: i64,
    has_news: bool,
}

/// Code that was generated gets the names that its compiler has written by now. .NET gives its own only at the end.
#[cfg(not(windows))]
fn name_generated_code(writer: &mut TraceWriter, folder: &Path) {
    let generated = crate::generated_code::take_frames(writer);
    crate::perf_maps::add(writer, &crate::perf_maps::copies_in(folder), &generated);
}

#[cfg(windows)]
fn name_generated_code(_: &mut TraceWriter, _: &Path) {}

impl Follower {
    pub fn new(journal: &Path, wanted: Wanted) -> Self {
        // A user may name a link, which a journal's own code never follows.
        let folder = journal.canonicalize().unwrap_or_else(|_| journal.into());
        Self { tail: Tail::new(folder.clone()), folder, wanted, given_ns: 0, has_news: false }
    }

    /// ETW's logs are read whole each time.
    fn trace_from_logs(&self) -> Result<Option<Trace>> {
        let (scratch, progress) = (std::env::temp_dir(), Progress::default());
        let Some(whole) = (FOR_READERS.read_journal)(&self.folder, &scratch, &progress).transpose()? else {
            return Ok(None);
        };
        let length_ns = self.tail.end_ns() - self.tail.start_ns();
        let range = TimeRange { from_ns: (whole.manifest.duration_ns - length_ns).max(0), ..TimeRange::ALL };
        let trimmed = tracewell_engine::combine(
            &[whole],
            &CopyOptions { range, ..CopyOptions::default() },
            &scratch,
            &progress,
        );
        Ok(Some(trimmed.map_err(std::io::Error::other)?))
    }

    fn trace(&self) -> Result<Trace> {
        if let Some(trace) = self.trace_from_logs()? {
            return Ok(trace);
        }
        let mut writer = if self.wanted == Wanted::NewRows { self.tail.rows() } else { self.tail.stretch() }?;
        name_generated_code(&mut writer, &self.folder);
        Ok(writer.seal()?)
    }

    fn look(&mut self) -> Result<Growth> {
        // It is asked first, so that nothing which was written before the end is missed.
        let is_growing = journal::is_growing(&self.folder);
        while self.tail.advance()? {
            self.has_news = true;
            match self.wanted {
                Wanted::Window(length_ns) => {
                    self.tail.forget_until(self.tail.end_ns().saturating_sub(length_ns))
                }
                Wanted::Stretch => {}
                Wanted::NewRows => break,
            }
        }
        let is_due =
            self.wanted == Wanted::NewRows || self.tail.end_ns() - self.given_ns >= SHORTEST_STRETCH_NS;
        if !self.has_news || is_growing && !is_due {
            return Ok(if is_growing { Growth::Nothing } else { Growth::Ended });
        }
        let trace = self.trace()?;
        (self.given_ns, self.has_news) = (self.tail.end_ns(), false);
        if !matches!(self.wanted, Wanted::Window(_)) {
            self.tail.forget_until(i64::MAX);
        }
        Ok(Growth::Trace(trace.into()))
    }

    /// Waits up to `patience` for the recording to grow or to end.
    pub fn wait(&mut self, patience: Duration) -> Result<Growth> {
        let began = Instant::now();
        loop {
            match self.look()? {
                Growth::Nothing if began.elapsed() < patience => std::thread::sleep(BETWEEN_LOOKS),
                growth => return Ok(growth),
            }
        }
    }
}
