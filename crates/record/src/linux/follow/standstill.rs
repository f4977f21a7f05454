//! Stops a thread for a moment, to read what cannot be had of it otherwise.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use super::ptrace::{self, Stop};
use crate::linux::procfs;

/// A few of the tracer's ticks.
const PATIENCE: Duration = Duration::from_millis(20);

/// The thread goes on when this is dropped.
pub struct Standstill {
    /// The program counter, the stack pointer, the frame pointer and the spare register.
    pub position: [u64; 4],
    pub thread_pointer: u64,
    _hold: Box<dyn Send>,
}

impl Standstill {
    fn new(tid: u32, hold: Box<dyn Send>) -> Option<Self> {
        let thread_pointer = ptrace::thread_data(tid).unwrap_or(0);
        Some(Self { position: ptrace::position(tid)?, thread_pointer, _hold: hold })
    }
}

/// Who stops threads. A thread can have only one tracer.
pub enum Stopper {
    Nobody,
    Recorder,
    Tracer(Requests),
}

impl Stopper {
    /// `None` unless the thread is in `state`, as /proc spells it.
    pub fn stop(&self, pid: u32, tid: u32, state: char) -> io::Result<Option<Standstill>> {
        let Some(stat) = procfs::stat(pid, tid).filter(|stat| stat.state == state) else { return Ok(None) };
        match self {
            Self::Nobody => Err(io::Error::other("that needs ptrace")),
            Self::Recorder => seize(pid, tid, stat.parent_pid == std::process::id()),
            Self::Tracer(requests) => Ok(requests.ask(tid)),
        }
    }
}

/// A thread that is traced only while it stands still.
struct Seized {
    tid: u32,
    stop: Stop,
}

impl Drop for Seized {
    fn drop(&mut self) {
        if let Stop::Trap = self.stop {
            ptrace::undo_interruption(self.tid);
        }
        ptrace::detach(self.tid, &self.stop);
    }
}

fn seize(pid: u32, mut tid: u32, is_our_child: bool) -> io::Result<Option<Standstill>> {
    ptrace::seize_alone(tid)?;
    ptrace::interrupt(tid);
    let stop = loop {
        match ptrace::stop_of(tid) {
            Ok(Some(stop)) => break stop,
            Ok(None) => std::thread::sleep(Duration::from_micros(5)),
            // In an exec, a thread takes over its process's id.
            Err(_) if tid != pid => tid = pid,
            Err(cause) => return Err(cause),
        }
    };
    if let Stop::Ended { .. } = stop {
        // The command's own status is left for those who launched it.
        if tid != pid || !is_our_child {
            ptrace::release(tid, &stop);
        }
        return Ok(None);
    }
    Ok(Standstill::new(tid, Box::new(Seized { tid, stop })))
}

struct Request {
    tid: u32,
    is_interrupted: bool,
    answer: mpsc::SyncSender<Standstill>,
}

#[derive(Default)]
struct Desk {
    tracer_tid: Option<u32>,
    request: Option<Request>,
}

/// How the recorder has the tracer's thread stop another.
#[derive(Clone, Default)]
pub struct Requests(Arc<Mutex<Desk>>);

impl Requests {
    fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, tid: u32) -> Option<Standstill> {
        let (answer, answered) = mpsc::sync_channel(0);
        let mut desk = self.desk();
        desk.request = Some(Request { tid, is_interrupted: false, answer });
        let tracer_tid = desk.tracer_tid?;
        drop(desk);
        ptrace::Ticker::tick_now(tracer_tid);
        answered.recv_timeout(PATIENCE).ok()
    }

    /// The calling thread, which must have a ticker, serves them from now on.
    pub(super) fn open(&self) {
        self.desk().tracer_tid = Some(rustix::thread::gettid().as_raw_pid().cast_unsigned());
    }

    pub(super) fn interrupt_if_asked(&self) {
        if let Some(request) = self.desk().request.as_mut().filter(|request| !request.is_interrupted) {
            request.is_interrupted = true;
            ptrace::interrupt(request.tid);
        }
    }

    /// If this stopped thread was asked for, waits until the recorder has done with it.
    pub(super) fn serve(&self, tid: u32) {
        let request = self.desk().request.take_if(|request| request.tid == tid);
        let Some(request) = request else { return };
        let (hold, released) = mpsc::channel::<()>();
        if let Some(standstill) = Standstill::new(tid, Box::new(hold))
            && request.answer.send(standstill).is_ok()
        {
            _ = released.recv();
        }
    }
}
