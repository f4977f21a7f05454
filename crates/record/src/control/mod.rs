//! Named recordings, and talking to them from other processes.
//!
//! Each has three files in a folder that only its user can enter: a lock that its recorder holds, so that a dead
//! one is known at once; a note of where its data is; and a socket that takes one line of JSON and answers one.

mod registry;
mod server;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracewell_base::Progress;

use crate::Error;
use crate::saving::{self, Recorded};
pub use registry::{DEFAULT_NAME, Note, Outcome, parse_name, remember_hz, remembered_hz};
use registry::{Entry, socket};
pub(crate) use server::Server;

const LONGEST_MESSAGE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progressed {
    pub duration_ns: i64,
    pub records: u64,
    pub lost_events: u64,
    /// Of the journal.
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
enum Ask {
    Mark(String),
    Status,
    Snapshot(PathBuf),
    Stop(Option<PathBuf>),
    Cancel,
}

type Answer = Result<Progressed, String>;

fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[&serde_json::to_vec(message)?[..], b"\n"].concat())
}

fn receive<T: DeserializeOwned>(stream: impl Read) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(LONGEST_MESSAGE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

pub enum State {
    Recording(Progressed),
    /// It is starting, or saving its file.
    Busy,
    Ended(Outcome),
    /// Its recorder died, and left its journal.
    Stale,
}

/// A recording that is or was running under a name.
pub struct Named {
    pub name: String,
    pub note: Note,
    entry: Entry,
}

impl Named {
    pub fn all() -> Result<Vec<Self>, Error> {
        Ok(registry::names()?.iter().filter_map(|name| Self::find(Some(name)).ok()).collect())
    }

    /// With no name, the default one, or else the only one.
    pub fn find(name: Option<&str>) -> Result<Self, Error> {
        let names = registry::names()?;
        let name = match (name, &names[..]) {
            (None, [only]) => only,
            _ => name.unwrap_or(DEFAULT_NAME),
        };
        let entry = Entry::named(name)?;
        let note = entry.read_note().ok_or_else(|| {
            Error::Control(match names.len() {
                0 => "this user has no recording; `tracewell start` begins one".into(),
                _ => format!(
                    "there is no recording called `{name}`; choose with --name from: {}",
                    names.join(", ")
                ),
            })
        })?;
        Ok(Self { name: name.into(), note, entry })
    }

    fn ask(&self, ask: &Ask) -> io::Result<Answer> {
        let stream = socket::connect(&self.entry.socket())?;
        send(&stream, ask)?;
        receive(&stream)
    }

    pub fn state(&self) -> State {
        if self.entry.is_locked() {
            self.ask(&Ask::Status).ok().and_then(Result::ok).map_or(State::Busy, State::Recording)
        } else {
            self.entry.read_note().and_then(|note| note.outcome).map_or(State::Stale, State::Ended)
        }
    }

    fn tell(&self, ask: &Ask) -> Result<(), Error> {
        let name = &self.name;
        let answer = self.ask(ask).unwrap_or_else(|cause| {
            Err(match self.state() {
                State::Stale => self.note.offer(name),
                State::Recording(_) => format!("cannot reach the recording `{name}`: {cause}"),
                _ => format!(
                    "the recording `{name}` has ended; `tracewell stop --name {name}` says where it is"
                ),
            })
        });
        answer.map(drop).map_err(Error::Control)
    }

    pub fn mark(&self, text: &str) -> Result<(), Error> {
        self.tell(&Ask::Mark(text.into()))
    }

    /// Saves what it holds now, and lets it go on.
    pub fn snapshot(&self, output: &Path) -> Result<(), Error> {
        saving::check_output(output)?;
        self.tell(&Ask::Snapshot(std::path::absolute(output)?))
    }

    /// Asks the recorder to end, if it has not, and waits until it has.
    fn end(&self, ask: &Ask) -> Result<Option<Outcome>, Error> {
        let _lock = loop {
            match (self.entry.try_lock()?, self.ask(ask)) {
                (Some(lock), _) => break lock,
                (None, Ok(_)) => break self.entry.wait_for_lock()?,
                (None, Err(_)) => std::thread::sleep(std::time::Duration::from_millis(50)),
            }
        };
        Ok(self.entry.read_note().and_then(|note| note.outcome))
    }

    /// Returns where its last file is. A recorder that died or failed to save leaves the saving to us.
    pub fn stop(self, output: Option<&Path>, progress: &Progress) -> Result<PathBuf, Error> {
        output.map(saving::check_output).transpose()?;
        let output = output.map(std::path::absolute).transpose()?;
        let file = match (self.end(&Ask::Stop(output.clone()))?, output) {
            (Some(Outcome::Saved(file)), Some(output)) if file != output => {
                std::fs::rename(&file, &output).or_else(|_| std::fs::copy(&file, &output).map(drop))?;
                output
            }
            (Some(Outcome::Saved(file)), _) => file,
            (Some(Outcome::Cancelled), _) => {
                return Err(Error::Control("the recording was cancelled".into()));
            }
            (None | Some(Outcome::Failed(_)), output) => {
                let output = output.unwrap_or_else(|| {
                    self.entry.read_note().map_or(self.note.output.clone(), |note| note.output)
                });
                let recorded = Recorded::left_by(&self.note).map_err(|cause| {
                    let (name, journal) = (&self.name, self.note.journal.display());
                    Error::Control(format!(
                        "cannot read {journal}: {cause}; `tracewell cancel --name {name}` forgets it"
                    ))
                })?;
                recorded.seal(&output, progress)?;
                recorded.remove_with_folder();
                output
            }
        };
        self.entry.forget();
        Ok(file)
    }

    /// Ends it, and deletes what it had not yet saved.
    pub fn cancel(self) -> Result<(), Error> {
        if matches!(self.end(&Ask::Cancel)?, None | Some(Outcome::Failed(_))) {
            _ = Recorded::left_by(&self.note).map(|recorded| recorded.remove_with_folder());
        }
        self.entry.forget();
        Ok(())
    }
}
