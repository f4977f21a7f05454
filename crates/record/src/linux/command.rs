//! Runs the recorded command, and decides when its recording is over.
//!
//! A request to end us is passed on to the command, which gets a moment to finish; the file is then written
//! either way. The command is never killed on our own account.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::os;
use crate::{Ending, Error};

const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub struct Command {
    child: Child,
    signals: SignalDelivery<UnixStream, WithRawSiginfo>,
    /// The first signal that asked us to stop, and when it came.
    interrupted: Option<(i32, Instant)>,
}

impl Command {
    pub fn start(words: &[OsString]) -> Result<Self, Error> {
        let (program, arguments) = words.split_first().ok_or(Error::NoCommand)?;
        let (reader, writer) = UnixStream::pair()?;
        // A handler would undo `nohup`, for the command too.
        let hang_up = (!os::is_ignored(SIGHUP)).then_some(SIGHUP);
        let wanted = [SIGCHLD, SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up);
        let signals = SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, wanted)?;
        let child = std::process::Command::new(program).args(arguments).spawn();
        let child = child.map_err(|cause| Error::Launch { program: program.into(), cause })?;
        Ok(Self { child, signals, interrupted: None })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// How the recording ends, once it does.
    pub fn ending(&mut self) -> io::Result<Option<Ending>> {
        for signal in self.signals.pending().filter(|signal| signal.si_signo != SIGCHLD) {
            self.interrupted.get_or_insert((signal.si_signo, Instant::now()));
            // The terminal sends its keys' signals to the command as well, and twice often means "abort".
            let is_from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
            if !is_from_keyboard && let Some(signal) = Signal::from_named_raw(signal.si_signo) {
                // This fails only for a command that changed its user, which is then left running.
                let _ = kill_process(Pid::from_child(&self.child), signal);
            }
        }
        Ok(match (self.child.try_wait()?, self.interrupted) {
            (Some(status), _) => Some(Ending::Exited { code: exit_code(status) }),
            (None, Some((signal, when))) if when.elapsed() >= TIME_TO_FINISH => {
                Some(Ending::LeftRunning { pid: self.pid(), signal })
            }
            (None, _) => None,
        })
    }
}

/// Readable when `ending` may have news.
impl AsFd for Command {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signals.get_read().as_fd()
    }
}

/// As a shell reports it: 128 plus the signal for a process that was killed.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
