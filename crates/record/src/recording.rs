//! A recording from its start until its file is saved.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use tracewell_base::Progress;
use tracewell_model::{DiagnosticKind, Severity, Trace};

use crate::control::{Outcome, Server};
use crate::life::{End, Life, Message};
use crate::{Error, HZ_RANGE, Options, Scope, saving, system};

const LEFT_OUT: DiagnosticKind = DiagnosticKind {
    name: "left_out",
    severity: Severity::Warning,
    message: "Some of what was asked for cannot be recorded here, and was skipped.",
    remedy: Some("`tracewell providers` lists what can."),
};

/// Why a recording stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The command ended, with this status as a shell would give it.
    Exited {
        code: i32,
    },
    /// We were told to stop, and the command did not.
    LeftRunning {
        signal: i32,
    },
    /// By a request, a limit or a trigger, or since the processes that it was attached to ended.
    Stopped,
    Cancelled,
}

impl Ending {
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exited { code } => code,
            Self::LeftRunning { signal } => 128 + signal,
            Self::Stopped | Self::Cancelled => 0,
        }
    }
}

/// News of a running recording.
#[derive(Debug)]
pub enum Notice {
    /// Events are being recorded. `problems` says what was asked for and is not.
    Started {
        journal: PathBuf,
        problems: Vec<String>,
    },
    Warning(String),
    Triggered(String),
    /// A file that is not the last.
    Saved(PathBuf),
}

/// A recording that has stopped, and is yet to be saved.
pub struct Recording<'a> {
    pub ending: Ending,
    /// The command's pid, if it outlives the recording.
    pub running_command: Option<u32>,
    /// Where the last file goes.
    pub output: PathBuf,
    options: &'a Options,
    journal: PathBuf,
    recorded: saving::Recorded,
    server: Option<Server>,
}

/// Records until the command ends, or something else stops it. From then on the process survives the signals that
/// stop a recording, so that a second Ctrl-C cannot cost the file.
pub fn record<'a>(options: &'a Options, notify: &mut dyn FnMut(Notice)) -> Result<Recording<'a>, Error> {
    if !HZ_RANGE.contains(&options.hz) {
        return Err(Error::Rate);
    }
    if options.scope == Scope::Command && options.command.is_empty() {
        return Err(Error::NoCommand);
    }
    saving::check_output(&options.output)?;
    let (requester, requests) = mpsc::channel();
    let mut server = options.name.as_ref().map(|name| Server::claim(name, options, requester)).transpose()?;
    let (journal, folder) = saving::create_journal(options)?;
    let mut publish =
        |output: &Path| server.as_mut().map_or(Ok(()), |server| server.publish(&folder, output, options));
    publish(&options.output)?;

    let (messenger, messages) = mpsc::channel();
    let (mut files, mut output) = (0, options.output.clone());
    // Events attach to the thread that opens them, and its priority is raised. Neither outlives that thread.
    let end = std::thread::scope(|scope| {
        let recorder = std::thread::Builder::new().name("recorder".into()).spawn_scoped(scope, || {
            let mut capture = system::start(options, &folder)?;
            if !options.left_out.is_empty() {
                capture.writer().diagnose_with(&LEFT_OUT, None, || options.left_out.join(", "));
            }
            let problems =
                capture.writer().names.diagnostics.iter().filter(|row| row.level() > Severity::Info);
            let problems = problems
                .map(|row| format!("{} {}", row.message, row.remedy.as_deref().unwrap_or("")))
                .collect();
            _ = messenger.send(Message::Notice(Notice::Started { journal: folder.clone(), problems }));
            Ok(Life::new(options, capture, journal, messenger).run(requests)?)
        })?;
        for message in messages {
            match message {
                Message::Notice(notice) => notify(notice),
                Message::Cut(recorded) => {
                    match recorded.seal(&output, &Progress::default()) {
                        Ok(_) => {
                            recorded.remove();
                            notify(Notice::Saved(output.clone()));
                            after_saving(options, &output, notify);
                        }
                        Err(error) => notify(Notice::Warning(format!(
                            "{error}; its part stays in {}",
                            folder.display()
                        ))),
                    }
                    files += 1;
                    output = saving::numbered(&options.output, files);
                    _ = publish(&output);
                }
            }
        }
        recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match end {
        Ok(End { ending, recorded, output: asked, running_command }) => Ok(Recording {
            ending,
            running_command,
            output: asked.unwrap_or(output),
            options,
            journal: folder,
            recorded,
            server,
        }),
        // Only an empty folder can be removed.
        Err(error) if std::fs::remove_dir(&folder).is_ok() => {
            server.into_iter().for_each(Server::withdraw);
            Err(error)
        }
        Err(error) => Err(Error::Unsaved { error: Box::new(error), journal: folder }),
    }
}

fn after_saving(options: &Options, file: &Path, notify: &mut dyn FnMut(Notice)) {
    if let Some(Err(cause)) = options
        .stop_command
        .as_ref()
        .map(|script| saving::run_stop_command(script, &options.stop_variables, file))
    {
        notify(Notice::Warning(format!("the stop command failed: {cause}")));
    }
}

impl Recording<'_> {
    /// Saves the file, unless the recording was cancelled, and removes the journal.
    pub fn save(&mut self, progress: &Progress) -> Result<Option<Trace>, Error> {
        let saved = (self.ending != Ending::Cancelled)
            .then(|| self.recorded.seal(&self.output, progress))
            .transpose();
        if let Some(server) = &mut self.server {
            server.conclude(match &saved {
                Ok(Some(_)) => Outcome::Saved(std::path::absolute(&self.output)?),
                Ok(None) => Outcome::Cancelled,
                Err(error) => Outcome::Failed(error.to_string()),
            });
        }
        let trace = saved
            .map_err(|error| Error::Unsaved { error: Box::new(error), journal: self.journal.clone() })?;
        self.recorded.remove_with_folder();
        Ok(trace)
    }

    /// Runs the stop command, and gives up the recording's name.
    pub fn close(self, notify: &mut dyn FnMut(Notice)) {
        if self.ending != Ending::Cancelled {
            after_saving(self.options, &self.output, notify);
        }
    }
}
