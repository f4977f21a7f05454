//! The recorder's side of a named recording.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};
use std::time::Instant;

use super::protocol::{Answer, Ask, Reply, receive, send};
use super::registry::{Entry, Note, Outcome, modified, socket};
use crate::destination::Destination;
use crate::life::Request;
use crate::remote::Remote;
use crate::{Error, Options};

pub struct Server {
    entry: Entry,
    note: Option<Note>,
    desk: Arc<Desk>,
    _lock: File,
}

/// What the threads that answer share.
struct Desk {
    remote: Remote,
    /// Someone will come to read how the recording ended.
    is_awaited: AtomicBool,
    /// Held by each answer, so that the recorder does not exit under a snapshot.
    answering: RwLock<()>,
}

impl Server {
    /// Takes the name, unless a recording or its unsaved data has it.
    pub fn claim(name: &str, options: &Options, remote: Remote) -> Result<Self, Error> {
        let entry = Entry::named(name)?;
        let taken = || format!("a recording called `{name}` is running; stop it, or choose another --name");
        let lock = entry.try_lock()?.ok_or_else(|| Error::Control(taken()))?;
        if let Some(note) =
            entry.read_note().filter(|note| tracewell_store::journal::recognises(&note.journal))
            && note.is_unsaved()
        {
            return Err(Error::Control(note.offer(name)));
        }
        entry.forget();
        let desk =
            Arc::new(Desk { remote, is_awaited: options.in_background.into(), answering: RwLock::new(()) });
        {
            let listener = socket::Listener::bind(entry.socket()).map_err(|cause| {
                Error::Control(format!(
                    "a named recording needs a Unix socket, and none can be made: {cause}"
                ))
            })?;
            let desk = desk.clone();
            std::thread::Builder::new().name("control".into()).spawn(move || {
                for stream in listener.incoming().flatten() {
                    let desk = desk.clone();
                    _ = std::thread::Builder::new().spawn(move || desk.serve(&stream));
                }
            })?;
        }
        Ok(Self { entry, note: None, desk, _lock: lock })
    }

    /// Says where the data is, and where it is to go.
    pub fn publish(&mut self, journal: &Path, next: &Destination, options: &Options) -> io::Result<()> {
        let destination = next.absolute()?;
        self.entry.write_note(self.note.insert(Note {
            pid: std::process::id(),
            output: destination.file(),
            journal: std::path::absolute(journal)?,
            flags: options.all_flags().to_vec(),
            providers: options.providers.iter().map(|provider| provider.source.to_string()).collect(),
            ring_bytes: options.ring_bytes,
            is_in_memory: options.buffers.hold_the_ring,
            outcome: None,
            destination: Some(destination),
            saved_at: None,
        }))
    }

    pub fn conclude(&mut self, outcome: Outcome) {
        let is_wanted = matches!(outcome, Outcome::Failed(_)) || self.desk.is_awaited.load(Ordering::Relaxed);
        let saved_at = if let Outcome::Saved(file) = &outcome { modified(file) } else { None };
        match self.note.take().filter(|_| is_wanted) {
            Some(note) => _ = self.entry.write_note(&Note { outcome: Some(outcome), saved_at, ..note }),
            None => self.entry.forget(),
        }
    }

    /// For a recording that never began.
    pub fn withdraw(self) {
        self.entry.forget();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = std::fs::remove_file(self.entry.socket());
        drop(self.desk.answering.write());
    }
}

impl Desk {
    fn serve(&self, stream: &socket::Stream) -> io::Result<()> {
        let ask = receive(stream)?;
        let _answering = self.answering.read();
        send(stream, &self.answer(ask).unwrap_or_else(|| Err("the recording is ending".into())))
    }

    /// `None` if the recording no longer listens.
    fn answer(&self, ask: Ask) -> Option<Answer> {
        match ask {
            Ask::Mark(text) => self.remote.ask(|done| Request::Mark(text, Instant::now(), done))?,
            Ask::Status => {
                return self
                    .remote
                    .ask(Request::Status)
                    .map(|progressed| Ok(Reply { progressed, file: None }));
            }
            Ask::SnapshotTo(to) => {
                let file = self.remote.snapshot_to(&to).map_err(|error| error.to_string());
                return Some(file.map(|file| Reply { file: Some(file), ..Reply::default() }));
            }
            Ask::Stop(()) => self.end(Request::Stop(None))?,
            Ask::StopTo(to) => self.end(Request::Stop(Some(to)))?,
            Ask::Cancel => self.end(Request::Cancel)?,
        }
        Some(Ok(Reply::default()))
    }

    fn end(&self, request: Request) -> Option<()> {
        self.is_awaited.store(true, Ordering::Relaxed);
        self.remote.tell(request)
    }
}
