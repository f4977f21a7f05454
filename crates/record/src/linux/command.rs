//! Runs the recorded command, and decides when its recording is over.
//!
//! A request to end us is passed on to the command, which gets a moment to finish; the file is then written
//! either way. The command is killed only if the options say so.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::os;
use super::route::Route;
use crate::{Ending, Error, Options, Streams, sudo};

const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub struct Command {
    child: Option<Child>,
    /// It is kept from our terminal, so signals that the terminal would send to all its processes come from us.
    has_own_session: bool,
    signals: SignalDelivery<UnixStream, WithRawSiginfo>,
    /// The first signal that asked us to stop, and when it came.
    interrupted: Option<(i32, Instant)>,
}

impl Command {
    /// With no command there are only the signals. It gets `variables`, and `limits`.
    pub fn start(
        options: &Options,
        variables: Vec<(&str, OsString)>,
        limits: os::Limits,
        route: &mut dyn Route,
    ) -> Result<Self, Error> {
        let (reader, writer) = UnixStream::pair()?;
        // A handler would undo `nohup`, for the command too.
        let hang_up = (!os::is_ignored(SIGHUP)).then_some(SIGHUP);
        // A tracer tells of the end itself, and each of its stops would wake us. But children must not be discarded.
        let child_ended = (!route.holds_command() || os::is_ignored(SIGCHLD)).then_some(SIGCHLD);
        let wanted = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up).chain(child_ended);
        let signals = SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, wanted)?;
        let has_own_session = options.streams == Streams::None;
        let spawn = |(program, arguments): (&OsString, &[OsString])| {
            let mut command = std::process::Command::new(program);
            command.envs(variables);
            options.give_streams_to(&mut command);
            if has_own_session {
                os::start_in_own_session(&mut command);
            }
            route.prepare(&mut command)?;
            os::prepare(&mut command, limits, sudo::caller().filter(|_| options.as_caller));
            command.args(arguments).spawn().map_err(|cause| Error::Launch { program: program.into(), cause })
        };
        let child = options.command.split_first().map(spawn).transpose()?;
        Ok(Self { child, has_own_session, signals, interrupted: None })
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn is_running(&mut self, route: &dyn Route) -> bool {
        self.child.is_some() && matches!(self.status(route), Ok(None))
    }

    pub fn kill(&mut self) {
        _ = self.child.as_mut().map(Child::kill);
    }

    fn status(&mut self, route: &dyn Route) -> io::Result<Option<ExitStatus>> {
        let child = self.child.as_mut().filter(|_| !route.holds_command());
        child.map_or(Ok(None), Child::try_wait)
    }

    /// How the recording ends, once it does.
    pub fn ending(&mut self, route: &dyn Route) -> io::Result<Option<Ending>> {
        for signal in self.signals.pending().filter(|signal| signal.si_signo != SIGCHLD) {
            let Some(child) = &self.child else { return Ok(Some(Ending::Stopped)) };
            self.interrupted.get_or_insert((signal.si_signo, Instant::now()));
            // The terminal sends its keys' signals to the command as well, and twice often means "abort".
            let is_from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
            let Some(signal) = Signal::from_named_raw(signal.si_signo) else { continue };
            // These fail only for a command that changed its user, which is then left running.
            if self.has_own_session {
                _ = kill_process_group(Pid::from_child(child), signal);
            } else if !is_from_keyboard {
                _ = kill_process(Pid::from_child(child), signal);
            }
        }
        Ok(match (self.status(route)?, self.interrupted) {
            (Some(status), _) => Some(Ending::Exited { code: os::exit_code(status) }),
            (None, Some((signal, when))) if when.elapsed() >= TIME_TO_FINISH => {
                Some(Ending::LeftRunning { signal })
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
