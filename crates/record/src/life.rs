//! The life of a recording on any system: when its journal is flushed and renewed, when a file is cut from it,
//! and when it ends.

use std::io;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use tracewell_model::tables::Mark;
use tracewell_model::{DiagnosticKind, Severity};
use tracewell_store::journal::Journal;

use crate::Options;
use crate::capture::{Capture, Occasion};
use crate::destination::Destination;
use crate::news::{Ending, Notice, Progressed};
use crate::part_size::PartSize;
use crate::recorded::Recorded;
use crate::trigger::Trigger;

const FLUSH_EVERY_NS: i64 = 1_000_000_000;
/// Left free besides what sealing needs.
const SPARE_DISK_BYTES: u64 = 16 << 20;

const DISK_FULL: DiagnosticKind = DiagnosticKind {
    name: "disk_nearly_full",
    severity: Severity::Warning,
    message: "The recording stopped early, while the disk still had room to save it.",
    remedy: Some("Record to another disk with -o, or keep only the latest events with --ring."),
};

/// What other processes ask of a recording.
pub enum Request {
    Mark(String, Instant, Sender<()>),
    Status(Sender<Progressed>),
    Snapshot(Sender<io::Result<Recorded>>),
    Stop(Option<Destination>),
    Cancel,
}

pub enum Message {
    Notice(Notice),
    /// A file's worth, which the recording goes on without.
    Cut {
        recorded: Box<Recorded>,
        bytes: u64,
    },
}

pub struct End {
    pub ending: Ending,
    pub recorded: Recorded,
    /// Where `stop` asked for the file.
    pub output: Option<Destination>,
    pub running_command: Option<u32>,
}

pub struct Life<'a> {
    options: &'a Options,
    capture: Box<dyn Capture + 'a>,
    journal: Journal,
    part_size: &'a PartSize,
    messages: Sender<Message>,
    output: Option<Destination>,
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
        mut journal: Journal,
        part_size: &'a PartSize,
        messages: Sender<Message>,
    ) -> Self {
        for bytes in options.rotate_bytes.into_iter().chain(options.limit_bytes) {
            journal.aim_for(bytes);
        }
        Self {
            options,
            capture,
            journal,
            part_size,
            messages,
            output: None,
            flushed_ns: 0,
            capture_ns: None,
            captures: 0,
            earlier: Progressed::default(),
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
        let recorded = self.hand_over(Occasion::End)?;
        let running_command = self.capture.running_command();
        if let Some(cause) = self.journal.sizes().failure() {
            self.tell(Notice::Warning(format!(
                "the recording stopped early, since its journal could not be written: {cause}"
            )));
        }
        Ok(End { ending, recorded, output: self.output, running_command })
    }

    fn hand_over(&mut self, occasion: Occasion) -> io::Result<Recorded> {
        let parts = if occasion == Occasion::Cut { self.journal.cut() } else { self.journal.snapshot() }?;
        let (logs, etw) = (self.capture.logs(occasion)?, self.capture.collect(occasion)?);
        Ok(Recorded { parts, logs, etw, binaries: self.capture.binaries() })
    }

    fn bytes(&self) -> u64 {
        self.journal.sizes().on_disk() + self.capture.log_totals().0
    }

    fn holds(&self, bytes: Option<u64>) -> bool {
        bytes.is_some_and(|bytes| self.bytes() >= bytes)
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
        } else if self.holds(self.part_size.recorded_bytes()) {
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
                self.capture.catch_up();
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
        let (log_bytes, lost_from_logs) = self.capture.log_totals();
        let manifest = &self.capture.writer().manifest;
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
        let bytes = self.bytes();
        let recorded = self.hand_over(Occasion::Cut)?;
        _ = self.messages.send(Message::Cut { recorded: recorded.into(), bytes });
        self.next_generation();
        Ok(())
    }
}
