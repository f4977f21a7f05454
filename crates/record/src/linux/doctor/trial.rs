//! Records the exercise, and tells which sources gave an event.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::fs::{MemfdFlags, memfd_create};
use tracewell_model::tables::{
    Allocation, Counter, DiskIo, Event, Fault, FileIo, Interrupt, Network, Sample, Slice, Syscall, Wait,
};
use tracewell_model::{NameId, TimedRow, Trace};

use crate::capture::Capture;
use crate::linux::{remedy, start};
use crate::{Ending, Error, Options, Problem, Scope, flags};

/// The hidden command that runs the exercise.
pub const EXERCISE: &str = "doctor-exercise";

pub struct Trial {
    trace: Trace,
    /// The flags that could not be started.
    pub failed: Vec<(String, Problem)>,
}

/// A program with capabilities of its own ignores `LD_PRELOAD`, so its heap could not be sampled. Its copy has none.
fn copy_if_privileged() -> Option<File> {
    (remedy::has_capabilities() && !rustix::process::geteuid().is_root()).then_some(())?;
    let mut copy = File::from(memfd_create("tracewell", MemfdFlags::CLOEXEC).ok()?);
    std::io::copy(&mut File::open("/proc/self/exe").ok()?, &mut copy).ok()?;
    // A file that is open for writing cannot be run.
    File::open(format!("/proc/self/fd/{}", copy.as_raw_fd())).ok()
}

impl Trial {
    /// `options` say what to record. Unless they name a process, the exercise is launched.
    pub fn run(options: Options) -> Result<Self, Error> {
        let copy = options.flags.has(flags::HEAP).then(copy_if_privileged).flatten();
        let program: OsString = match &copy {
            Some(copy) => format!("/proc/self/fd/{}", copy.as_raw_fd()).into(),
            None => std::env::current_exe()?.into(),
        };
        let options = match options.scope {
            Scope::Processes(_) => options,
            _ => Options {
                command: vec![program, EXERCISE.into()],
                scope: Scope::Command,
                in_background: true,
                ..options
            },
        };
        let folder = tempfile::tempdir()?;
        let record = || {
            let mut session = start::start_session(&options, folder.path())?;
            let ending = loop {
                // The exercise is over before a second reading would be due.
                session.read_counters();
                if let Some(ending) = session.advance()? {
                    break ending;
                }
                if options.command.is_empty() {
                    break Ending::Stopped;
                }
            };
            session.finish(ending);
            session.rows.close_waits();
            let trace = std::mem::take(session.writer()).seal().map_err(std::io::Error::other)?;
            Ok(Self { trace, failed: session.failed })
        };
        // Events attach to the thread that opens them, and its priority is raised.
        std::thread::scope(|scope| {
            scope.spawn(record).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn has<R: TimedRow>(&self, is_wanted: impl Fn(&R) -> bool) -> bool {
        self.trace.rows().is_ok_and(|rows: Vec<R>| rows.iter().any(is_wanted))
    }

    fn is(&self, name: Option<NameId>, expected: &str) -> bool {
        name.is_some_and(|name| self.trace.names.strings[name].text == expected)
    }

    pub fn has_stack_of_wait(&self) -> bool {
        self.has(|row: &Wait| row.stack.is_some())
    }

    pub fn has_provided_event(&self) -> bool {
        self.has(|row: &Event| self.trace.names.event_types[row.event].name != "thread_state")
    }

    pub fn has_delivered(&self, flag: &str) -> bool {
        let names = &self.trace.names;
        let is_of_timer = |sample: &Sample| names.sample_kinds[sample.kind].name == "cpu";
        match flags::source_of(flag) {
            flags::PROC_THREAD => !names.threads.is_empty(),
            flags::LOADER => !names.mappings.is_empty(),
            flags::PROFILE => self.has(|row: &Sample| is_of_timer(row) && row.stack.is_some()),
            flags::PMC_PROFILE => self.has(|row: &Sample| !is_of_timer(row)),
            flags::CSWITCH => self.has(|_: &Slice| true) && self.has(|_: &Wait| true),
            flags::DISPATCHER => self.has(|row: &Wait| row.waker.is_some()),
            flags::DISK_IO => self.has(|_: &DiskIo| true),
            flags::FILE_IO => self.has(|_: &FileIo| true),
            flags::FILENAME => self.has(|row: &FileIo| row.path.is_some()),
            flags::NETWORKTRACE => self.has(|_: &Network| true),
            flags::HARD_FAULTS => self.has(|row: &Fault| self.is(row.kind, "hard")),
            flags::ALL_FAULTS => self.has(|row: &Fault| self.is(row.kind, "soft")),
            flags::SYSCALL => self.has(|_: &Syscall| true),
            flags::DPC => self.has(|row: &Interrupt| self.is(row.kind, "softirq")),
            flags::INTERRUPT => self.has(|row: &Interrupt| self.is(row.kind, "interrupt")),
            flags::VIRT_ALLOC => self.has(|row: &Allocation| self.is(row.kind, "virtual")),
            flags::HEAP => self.has(|row: &Allocation| self.is(row.kind, "heap")),
            _ => self.has(|row: &Counter| {
                crate::counters::COUNTERS
                    .iter()
                    .any(|(name, of, _)| *of == flag && self.is(Some(row.name), name))
            }),
        }
    }
}
