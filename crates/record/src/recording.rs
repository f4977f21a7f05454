//! A recording from its start until its file is saved.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use tracewell_base::Progress;
use tracewell_model::{DiagnosticKind, Severity, Trace};
use tracewell_store::journal::Journal;

use crate::control::{self, Outcome, Server};
use crate::destination::Destination;
use crate::life::{End, Life, Message, Request};
use crate::news::{Ending, Notice};
use crate::part_size::PartSize;
use crate::recorded::Recorded;
use crate::remote::{Remote, Requests};
use crate::saving::{self, Saver};
use crate::unsaved::Unsaved;
use crate::{Error, HZ_RANGE, Options, Scope, journals, stop_command, system};

const LEFT_OUT: DiagnosticKind = DiagnosticKind {
    name: "left_out",
    severity: Severity::Warning,
    message: "Some of what was asked for cannot be recorded here, and was skipped.",
    remedy: Some("`tracewell providers` lists what can."),
};

/// A recording that has stopped, and is yet to be saved.
pub struct Recording<'a> {
    pub ending: Ending,
    /// The command's pid, if it outlives the recording.
    pub running_command: Option<u32>,
    /// Where the last file goes, and once it is saved, where it went.
    pub output: PathBuf,
    files: Files<'a>,
    recorded: Recorded,
}

/// The side of a recording that saves its files, on the calling thread.
struct Files<'a> {
    options: &'a Options,
    journal: PathBuf,
    next: Destination,
    server: Option<Server>,
    _unsaved: Unsaved,
}

/// Records until the command ends, or something else stops it. From then on the process survives the signals that
/// stop a recording, so that a second Ctrl-C cannot cost the file.
pub fn record<'a>(options: &'a Options, notify: &mut dyn FnMut(Notice)) -> Result<Recording<'a>, Error> {
    record_with(options, Remote::with_requests().1, notify)
}

/// The same, for a caller that holds a [`Remote`].
pub fn record_with<'a>(
    options: &'a Options,
    Requests { remote, queue: requests }: Requests,
    notify: &mut dyn FnMut(Notice),
) -> Result<Recording<'a>, Error> {
    if !HZ_RANGE.contains(&options.hz) {
        return Err(Error::Rate);
    }
    if options.scope == Scope::Command && options.command.is_empty() {
        return Err(Error::NoCommand);
    }
    let first = Destination::first_of(options)?;
    let server = options.name.as_ref().map(|name| Server::claim(name, options, remote)).transpose()?;
    let (journal, folder) = journals::create(options, &control::claimed_journals())?;
    let mut files = Files { options, journal: folder.clone(), next: first, server, _unsaved: Unsaved::new() };
    files.publish()?;

    let part_size = PartSize::new(options.rotate_bytes);
    let (messenger, messages) = mpsc::channel();
    // Events attach to the thread that opens them, and its priority is raised. Neither outlives that thread.
    let end = std::thread::scope(|scope| {
        let recorder = std::thread::Builder::new()
            .name("recorder".into())
            .spawn_scoped(scope, || live(options, journal, &folder, &part_size, messenger, requests))?;
        for message in messages {
            match message {
                Message::Notice(notice) => notify(notice),
                Message::Cut { recorded, bytes } => {
                    files.save_part(&recorded, notify, |saved_bytes| part_size.learn(bytes, saved_bytes))
                }
            }
        }
        recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match end {
        Ok(End { ending, recorded, output: asked, running_command }) => {
            files.next = asked.unwrap_or(files.next);
            Ok(Recording { ending, running_command, output: files.next.file(), files, recorded })
        }
        // Only an empty folder can be removed.
        Err(error) if std::fs::remove_dir(&folder).is_ok() => {
            files.server.into_iter().for_each(Server::withdraw);
            Err(error)
        }
        Err(error) => Err(Error::Unsaved { error: Box::new(error), journal: folder }),
    }
}

/// The recording thread.
fn live(
    options: &Options,
    journal: Journal,
    folder: &Path,
    part_size: &PartSize,
    messenger: Sender<Message>,
    requests: Receiver<Request>,
) -> Result<End, Error> {
    let mut capture = system::start(options, folder)?;
    if !options.left_out.is_empty() {
        capture.writer().diagnose_with(&LEFT_OUT, None, || options.left_out.join(", "));
    }
    let problems = capture.writer().names.diagnostics.iter().filter(|row| row.level() > Severity::Info);
    let problems =
        problems.map(|row| format!("{} {}", row.message, row.remedy.as_deref().unwrap_or(""))).collect();
    _ = messenger.send(Message::Notice(Notice::Started { journal: folder.into(), problems }));
    Ok(Life::new(options, capture, journal, part_size, messenger).run(requests)?)
}

impl Files<'_> {
    fn publish(&mut self) -> std::io::Result<()> {
        self.server.as_mut().map_or(Ok(()), |server| server.publish(&self.journal, &self.next, self.options))
    }

    fn save_part(
        &mut self,
        recorded: &Recorded,
        notify: &mut dyn FnMut(Notice),
        note_size: impl FnOnce(u64),
    ) {
        match saving::save(recorded, &self.next, Saver::Recorder(&self.journal), &Progress::default()) {
            Ok(saved) => {
                recorded.remove();
                _ = saved.file.metadata().map(|about| note_size(about.len()));
                notify(Notice::Saved(saved.file.clone()));
                self.after_saving(&saved.file, notify);
            }
            Err(error) => {
                notify(Notice::Warning(format!("{error}; its part stays in {}", self.journal.display())))
            }
        }
        self.next.advance();
        _ = self.publish();
    }

    fn after_saving(&self, file: &Path, notify: &mut dyn FnMut(Notice)) {
        if let Some(warning) = self.next.warning_for(file) {
            notify(Notice::Warning(warning));
        }
        if let Some(script) = &self.options.stop_command
            && let Err(cause) = stop_command::run(script, &self.options.stop_variables, file)
        {
            notify(Notice::Warning(format!("the stop command failed: {cause}")));
        }
    }
}

impl Recording<'_> {
    /// Saves the file, unless the recording was cancelled, and removes the journal.
    pub fn save(&mut self, progress: &Progress) -> Result<Option<Trace>, Error> {
        let Files { journal, next, server, .. } = &mut self.files;
        let saved = match self.ending {
            Ending::Cancelled => Ok(None),
            _ => saving::save(&self.recorded, next, Saver::Recorder(journal), progress).map(Some),
        };
        if let Some(server) = server {
            server.conclude(match &saved {
                Ok(Some(saved)) => Outcome::Saved(std::path::absolute(&saved.file)?),
                Ok(None) => Outcome::Cancelled,
                Err(error) => Outcome::Failed(error.to_string()),
            });
        }
        let saved =
            saved.map_err(|error| Error::Unsaved { error: Box::new(error), journal: journal.clone() })?;
        self.recorded.remove_with_folder();
        Ok(saved.map(|saved| {
            self.output = saved.file;
            saved.trace
        }))
    }

    /// Runs the stop command, and gives up the recording's name.
    pub fn close(self, notify: &mut dyn FnMut(Notice)) {
        if self.ending != Ending::Cancelled {
            self.files.after_saving(&self.output, notify);
        }
    }
}
