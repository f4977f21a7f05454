//! One session of one runtime, and the thread that copies its events to a file.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use tracewell_dotnet::ipc::{self, Channel, Connection, Session};
use tracewell_dotnet::nettrace::{Event, Reader};

/// Gives what the runtime sends, and keeps a copy.
struct Copying {
    events: Channel,
    file: File,
    is_stopping: Arc<AtomicBool>,
}

impl Read for Copying {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.events.read(bytes) {
                Ok(count) => return self.file.write_all(&bytes[..count]).map(|()| count),
                // A quiet process sends nothing, but one that was asked to stop must answer.
                Err(cause)
                    if cause.kind() == io::ErrorKind::WouldBlock && !self.is_stopping.load(Relaxed) => {}
                Err(cause) => return Err(cause),
            }
        }
    }
}

pub struct Stream {
    pub pid: u32,
    pub log: PathBuf,
    session: u64,
    events: Channel,
    is_stopping: Arc<AtomicBool>,
    copier: JoinHandle<()>,
}

impl Stream {
    /// `watch` gets each event as it comes, with the monotonic clock at the session's start.
    pub fn copy(
        pid: u32,
        session: Session,
        log: PathBuf,
        watch: Option<impl Fn(i64, Event) + Send + 'static>,
    ) -> io::Result<Self> {
        let events = session.events.try_clone()?;
        let is_stopping = Arc::<AtomicBool>::default();
        let file = tracewell_store::journal::no_links::create(&log)?;
        let copying = Copying { events: session.events, file, is_stopping: is_stopping.clone() };
        let copier = std::thread::Builder::new().name("dotnet".into()).spawn(move || {
            let mut source = BufReader::with_capacity(1 << 16, copying);
            if let Some((watch, mut reader)) =
                watch.and_then(|watch| Some((watch, Reader::new(&mut source).ok()?)))
            {
                reader.is_prompt = true;
                let start_ticks = reader.header.start_ticks;
                while let Ok(true) = reader.advance(&mut |event| watch(start_ticks, event)) {}
            }
            _ = io::copy(&mut source, &mut io::sink());
            // A runtime ends a session that it cannot write to.
            _ = source.get_ref().events.shutdown(Shutdown::Both);
        })?;
        Ok(Self { pid, log, session: session.id, events, is_stopping, copier })
    }

    pub fn has_ended(&self) -> bool {
        self.copier.is_finished()
    }

    /// Waits for the rundown that names its methods, for as long as that keeps coming.
    pub fn stop(self) {
        self.is_stopping.store(true, Relaxed);
        let stopped = if self.has_ended() {
            Ok(())
        } else {
            Connection::open(self.pid).and_then(|own| own.stop(self.session))
        };
        if let Err(ipc::Error::Refused { .. } | ipc::Error::NotDotnet(_) | ipc::Error::Io { .. }) = stopped {
            _ = self.events.shutdown(Shutdown::Both);
        }
        _ = self.copier.join();
    }
}
