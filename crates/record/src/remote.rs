//! What other threads ask of a recording.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use tracewell_base::{Progress, Replacing};

use crate::Error;
use crate::destination::Destination;
use crate::life::Request;
use crate::saving::{self, Saver};

#[derive(Clone)]
pub struct Remote(Sender<Request>);

/// The other end of a [`Remote`], which a recording takes.
pub struct Requests {
    pub(crate) remote: Remote,
    pub(crate) queue: Receiver<Request>,
}

impl Remote {
    pub fn with_requests() -> (Self, Requests) {
        let (requester, queue) = mpsc::channel();
        (Self(requester.clone()), Requests { remote: Self(requester), queue })
    }

    /// `None` if the recording no longer listens.
    pub(crate) fn tell(&self, request: Request) -> Option<()> {
        self.0.send(request).ok()
    }

    pub(crate) fn ask<T>(&self, make: impl FnOnce(Sender<T>) -> Request) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.tell(make(answer))?;
        answered.recv().ok()
    }

    pub(crate) fn snapshot_to(&self, destination: &Destination) -> Result<PathBuf, Error> {
        let recorded =
            self.ask(Request::Snapshot).ok_or_else(|| Error::Control("the recording is ending".into()))??;
        Ok(saving::save(&recorded, destination, Saver::User, &Progress::default())?.file)
    }

    /// Saves what it holds now, and lets it go on. Returns where the file is.
    pub fn snapshot(&self, output: &Path) -> Result<PathBuf, Error> {
        self.snapshot_to(&Destination::checked(output, Replacing::EarlierOutput)?)
    }

    /// As Ctrl-C would, for a front end that takes the keys itself. It must not be called before the recording starts.
    pub fn interrupt(&self) {
        #[cfg(unix)]
        if rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT).is_ok() {
            return;
        }
        self.tell(Request::Stop(None));
    }
}
