//! The life of a recording on any system: when its journal is flushed and renewed, when a file is cut from it,
//! and when it ends.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use tracewell_model::tables::Mark;
use tracewell_model::{DiagnosticKind, Severity, TraceWriter};
use tracewell_store::journal::Journal;

use crate::control::Progressed;
use crate::saving::Recorded;
use crate::trigger::{Trigger, Triggers};
use crate::{Ending, Notice, Options};

const FLUSH_EVERY_NS: i64 = 1_000_000_000;
/// Left free besides what sealing needs.
const SPARE_DISK_BYTES: u64 = 16 << 20;

const DISK_FULL: DiagnosticKind = DiagnosticKind {
    name: "disk_nearly_full",
    severity: Severity::Warning,
    message: "The recording stopped early, while the disk still had room to save it.",
    remedy: Some("Record to another disk with -o, or keep only the latest events with --ring."),
};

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
    /// The files that the system itself writes events to, made ready to be read.
    fn logs(&mut self, _: Occasion) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
    /// Their size so far, and the events that they lost.
    fn log_totals(&self) -> (u64, u64) {
        (0, 0)
    }
}

/// What other processes ask of a recording.
pub enum Request {
    Mark(String, Instant, Sender<()>),
    Status(Sender<Progressed>),
    Snapshot(Sender<io::Result<Recorded>>),
    Stop(Option<PathBuf>),
    Cancel,
}

pub enum Message {
    Notice(Notice),
    /// A file's worth, which the recording goes on without.
    Cut(Recorded),
}

pub struct End {
    pub ending: Ending,
    pub recorded: Recorded,
    /// Where `stop` asked for the file.
    pub output: Option<PathBuf>,
    pub running_command: Option<u32>,
}

pub struct Life<'a> {
    options: &'a Options,
    capture: Box<dyn Capture + 'a>,
    journal: Journal,
    messages: Sender<Message>,
    output: Option<PathBuf>,
    flushed_ns: i64,
    /// When the file that a trigger asked for is due.
    capture_ns: Option<i64>,
    captures: u32,
    /// Of the generations that are closed.
    earlier: Progressed,
}

impl<'a> Life<'a> {
    pub fn new(
        options: &'a Options,
        capture: Box<dyn Capture + 'a>,
        journal: Journal,
        messages: Sender<Message>,
    ) -> Self {
        let earlier = Progressed::default();
        Self {
            options,
            capture,
            journal,
            messages,
            output: None,
            flushed_ns: 0,
            capture_ns: None,
            captures: 0,
            earlier,
        }
    }

    pub fn run(mut self, requests: Receiver<Request>) -> io::Result<End> {
        self.flush();
        for file in self.options.triggers.iter().filter_map(Trigger::log).filter(|file| !file.exists()) {
            self.tell(Notice::Warning(format!(
                "{} does not exist; it is watched if it appears",
                file.display()
            )));
        }
        let ending = loop {
            if let Some(ending) = self.step(&requests)? {
                break ending;
            }
        };
        drop(requests);
        let has_fired = self.captures > 0 || self.capture_ns.is_some();
        if !self.options.triggers.is_empty() && !has_fired && ending != Ending::Cancelled {
            self.tell(Notice::Warning("no trigger fired. In a trigger, a bare time is seconds".into()));
        }
        self.capture.finish(ending);
        self.flush();
        let (recorded, running_command) = (self.hand_over(Occasion::End)?, self.capture.running_command());
        if let Some(cause) = self.journal.sizes().failure() {
            self.tell(Notice::Warning(format!(
                "the recording stopped early, since its journal could not be written: {cause}"
            )));
        }
        Ok(End { ending, recorded, output: self.output, running_command })
    }

    fn hand_over(&mut self, occasion: Occasion) -> io::Result<Recorded> {
        let parts = if occasion == Occasion::Cut { self.journal.cut() } else { self.journal.snapshot() }?;
        Ok(Recorded { parts, logs: self.capture.logs(occasion)? })
    }

    fn holds(&self, bytes: Option<u64>) -> bool {
        bytes.is_some_and(|bytes| self.journal.sizes().on_disk() + self.capture.log_totals().0 >= bytes)
    }

    fn now_ns(&mut self) -> i64 {
        self.capture.writer().manifest.duration_ns
    }

    fn tell(&self, notice: Notice) {
        _ = self.messages.send(Message::Notice(notice));
    }

    fn step(&mut self, requests: &Receiver<Request>) -> io::Result<Option<Ending>> {
        let ending = self.capture.advance()?;
        let now_ns = self.now_ns();
        self.look_at_triggers(now_ns);
        if let Some(ending) = requests.try_iter().find_map(|request| self.answer(request)).or(ending) {
            return Ok(Some(ending));
        }
        if self.options.duration_ns.is_some_and(|duration_ns| now_ns >= duration_ns)
            || self.holds(self.options.limit_bytes)
        {
            return Ok(Some(Ending::Stopped));
        }
        if self.capture_ns.take_if(|due_ns| *due_ns <= now_ns).is_some() {
            self.captures += 1;
            if self.captures >= self.options.captures {
                return Ok(Some(Ending::Stopped));
            }
            self.cut()?;
        } else if self.holds(self.options.rotate_bytes) {
            self.cut()?;
        } else if self.journal.wants_generation(self.capture.writer()) {
            self.flush();
            self.next_generation();
        } else if now_ns - self.flushed_ns >= FLUSH_EVERY_NS
            || self.journal.wants_flush(self.capture.writer())
        {
            self.flush();
        } else {
            return Ok(None);
        }
        let needed = self.journal.sizes().to_seal() + 2 * self.capture.log_totals().0 + SPARE_DISK_BYTES;
        let is_full = self.capture.free_bytes().is_some_and(|free| free < needed);
        if is_full {
            self.capture.writer().diagnose(&DISK_FULL, 1, Some(now_ns));
        }
        Ok((is_full || self.journal.sizes().failure().is_some()).then_some(Ending::Stopped))
    }

    fn look_at_triggers(&mut self, now_ns: i64) {
        self.capture.triggers().read_logs(now_ns);
        if let Some((time_ns, cause)) =
            self.capture.triggers().take_fired().filter(|_| self.capture_ns.is_none())
        {
            self.capture.writer().push(&Mark { time_ns, text: format!("{}{cause}", Mark::OF_TRIGGER) });
            self.capture_ns = Some(time_ns.saturating_add(self.options.trigger_delay_ns));
            self.tell(Notice::Triggered(cause));
        }
    }

    /// An asker that has gone needs no answer.
    fn answer(&mut self, request: Request) -> Option<Ending> {
        match request {
            Request::Mark(text, instant, done) => {
                let time_ns = self.capture.time_of(instant);
                self.capture.writer().push(&Mark { time_ns, text });
                _ = done.send(());
            }
            Request::Status(answer) => _ = answer.send(self.progressed()),
            Request::Snapshot(answer) => {
                self.capture.note_threads();
                self.flush();
                _ = answer.send(self.hand_over(Occasion::Snapshot));
            }
            Request::Stop(output) => {
                self.output = output;
                return Some(Ending::Stopped);
            }
            Request::Cancel => return Some(Ending::Cancelled),
        }
        None
    }

    fn progressed(&mut self) -> Progressed {
        let ((log_bytes, lost_from_logs), manifest) =
            (self.capture.log_totals(), &self.capture.writer().manifest);
        Progressed {
            duration_ns: manifest.duration_ns,
            records: self.earlier.records + manifest.records,
            lost_events: self.earlier.lost_events + manifest.lost_events + lost_from_logs,
            bytes: self.journal.sizes().on_disk() + log_bytes,
        }
    }

    fn flush(&mut self) {
        self.flushed_ns = self.now_ns();
        self.capture.flush(&mut self.journal);
    }

    fn next_generation(&mut self) {
        self.earlier = self.progressed();
        self.earlier.lost_events -= self.capture.log_totals().1.min(self.earlier.lost_events);
        self.capture.next_generation(&mut self.journal);
    }

    fn cut(&mut self) -> io::Result<()> {
        self.capture.note_threads();
        self.flush();
        let recorded = self.hand_over(Occasion::Cut)?;
        _ = self.messages.send(Message::Cut(recorded));
        self.next_generation();
        Ok(())
    }
}
