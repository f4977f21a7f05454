//! The asker's side of a named recording.

use std::io;
use std::path::{Path, PathBuf};

use tracewell_base::{Progress, Replacing};
use tracewell_store::journal;

use super::protocol::{Answer, Ask, Reply, receive, send};
use super::registry::{self, DEFAULT_NAME, Entry, Note, Outcome, parse_name, socket};
use crate::destination::{Destination, Standing, old_names};
use crate::news::Progressed;
use crate::saving::{self, Saver};
use crate::{Error, journals};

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
            self.ask(&Ask::Status)
                .ok()
                .and_then(Result::ok)
                .map_or(State::Busy, |reply| State::Recording(reply.progressed))
        } else {
            self.entry.read_note().and_then(|note| note.outcome).map_or(State::Stale, State::Ended)
        }
    }

    fn tell(&self, ask: &Ask) -> Result<Reply, Error> {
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
        answer.map_err(Error::Control)
    }

    pub fn mark(&self, text: &str) -> Result<(), Error> {
        self.tell(&Ask::Mark(text.into())).map(drop)
    }

    /// Saves what it holds now, and lets it go on. Returns where the file is.
    pub fn snapshot(&self, output: &Path, replacing: Replacing) -> Result<PathBuf, Error> {
        let destination = Destination::checked(output, replacing)?.absolute()?;
        let saved = self.tell(&Ask::SnapshotTo(destination.clone()))?.file;
        Ok(saved.filter(|file| *file != destination.path).unwrap_or_else(|| output.into()))
    }

    /// Asks the recorder to end, if it has not, and waits until it has. Returns its last note.
    fn end(&self, ask: &Ask) -> Result<Note, Error> {
        let _lock = loop {
            // A recorder that was started before an upgrade knows only the plain request. Its file is moved later.
            let answer = match self.ask(ask) {
                Err(_) if matches!(ask, Ask::StopTo(_)) && self.note.destination.is_none() => {
                    self.ask(&Ask::Stop(()))
                }
                answer => answer,
            };
            match (self.entry.try_lock()?, answer) {
                (Some(lock), _) => break lock,
                (None, Ok(_)) => break self.entry.wait_for_lock()?,
                (None, Err(_)) => std::thread::sleep(std::time::Duration::from_millis(50)),
            }
        };
        Ok(self.entry.read_note().unwrap_or_else(|| self.note.clone()))
    }

    /// Returns where its last file is. A recorder that died or failed to save leaves the saving to us.
    pub fn stop(
        self,
        output: Option<&Path>,
        replacing: Replacing,
        progress: &Progress,
    ) -> Result<PathBuf, Error> {
        let asked = match output {
            Some(output) => Some(Destination::checked(output, replacing)?.absolute()?),
            None => None,
        };
        let note = self.end(&asked.clone().map_or(Ask::Stop(()), Ask::StopTo))?;
        let file = match &note.outcome {
            Some(Outcome::Saved(file)) => {
                let file = self.find_saved(&note, file)?;
                asked.map_or(Ok(file.clone()), |asked| move_to(&file, &asked))?
            }
            Some(Outcome::Cancelled) => return Err(Error::Control("the recording was cancelled".into())),
            None | Some(Outcome::Failed(_)) => self.recover(&note, asked, progress)?,
        };
        self.entry.forget();
        Ok(file)
    }

    /// A later recording may have taken the file's name since it was saved.
    fn find_saved(&self, note: &Note, file: &Path) -> Result<PathBuf, Error> {
        let is_it = |file: &PathBuf| note.saved_at.is_none() || registry::modified(file) == note.saved_at;
        let old_ones = old_names(file).take_while(|old| old.exists());
        std::iter::once(file.to_owned()).chain(old_ones).find(is_it).ok_or_else(|| {
            self.entry.forget();
            Error::Control(format!(
                "the recording `{}` was saved as {}, which has been moved or changed since",
                self.name,
                file.display()
            ))
        })
    }

    fn recover(
        &self,
        note: &Note,
        asked: Option<Destination>,
        progress: &Progress,
    ) -> Result<PathBuf, Error> {
        let recorded = saving::left_by(note.pid, &note.journal).map_err(|cause| {
            Error::Control(format!(
                "cannot read {}: {cause}; `tracewell cancel --name {}` forgets it",
                note.journal.display(),
                self.name
            ))
        })?;
        let saver = if asked.is_some() { Saver::User } else { Saver::Heir };
        let destination =
            asked.or(note.destination.clone()).unwrap_or_else(|| Destination::unchecked(&note.output));
        let saved = saving::save(&recorded, &destination, saver, progress)?;
        recorded.remove_with_folder();
        Ok(saved.file)
    }

    /// Ends it, and deletes what it had not yet saved.
    pub fn cancel(self) -> Result<(), Error> {
        let note = self.end(&Ask::Cancel)?;
        // Without a note of its own, the journal's name may be another recording's by now.
        if note.is_unsaved()
            && self.entry.read_note().is_some()
            && let Ok(recorded) = saving::left_by(note.pid, &note.journal)
        {
            recorded.remove_with_folder();
        }
        self.entry.forget();
        Ok(())
    }
}

fn move_to(file: &Path, destination: &Destination) -> Result<PathBuf, Error> {
    if file.canonicalize().ok() == destination.path.canonicalize().ok() {
        return Ok(destination.path.clone());
    }
    let copy = |to: &Path| std::fs::hard_link(file, to).or_else(|_| std::fs::copy(file, to).map(drop));
    let before = registry::modified(file);
    let moved = destination
        .save(Standing::default(), copy)
        .map_err(|cause| Error::cannot_write(&destination.path, cause))?;
    // If it was the destination's NAME.old, that is another recording now.
    if registry::modified(file) == before {
        _ = std::fs::remove_file(file);
    }
    Ok(moved)
}

/// The journals that `stop` or `cancel` would take for those of this user's named recordings.
pub fn claimed_journals() -> Vec<PathBuf> {
    let notes = Named::all().unwrap_or_default().into_iter().map(|named| named.note);
    notes.filter(Note::is_unsaved).map(|note| note.journal).collect()
}

/// The journal of the recording that `path` stands for, as its output or as its name, while that is not saved.
pub fn unsaved_recording(path: &Path) -> Option<PathBuf> {
    let journals = journals::of_output(path);
    let growing = journals.iter().rfind(|folder| journal::is_growing(folder));
    match path.metadata() {
        // The file is an earlier recording's, unless this one has saved it as one of several.
        Ok(file) => growing
            .filter(|folder| folder.metadata().and_then(|about| about.created()).ok() > file.modified().ok())
            .cloned(),
        Err(_) => growing.or(journals.last()).cloned().or_else(|| {
            let name = parse_name(path.to_str()?).ok()?;
            Some(Named::find(Some(&name)).ok()?.note.journal).filter(|folder| journal::recognises(folder))
        }),
    }
}
