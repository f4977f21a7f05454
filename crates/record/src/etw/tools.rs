//! What xperf and wpr do beside recording: others' sessions, providers' state, heap settings and boot recordings.

use std::path::{Path, PathBuf};

use tracewell_base::{Progress, Replacing, folder_of};

use super::boot::Boot;
use super::logger::{self, refusal};
use super::running::{Kind, Running};
use super::structures::Status;
use super::warnings::Warnings;
use super::{Windows, heap, probes, providers, saving};
use crate::destination::{Destination, Standing};
use crate::provider::Provider;
use crate::sealed::{Log, Sealed};
use crate::verdict::Verdict;
use crate::{Error, Options};

/// Event Tracing for Windows, on this machine.
#[derive(Clone, Copy)]
pub struct Etw<'a>(pub(crate) &'a dyn Windows);

/// An ETW session of any program.
#[derive(Clone, Debug)]
pub struct Session {
    pub name: String,
    pub id: u16,
    pub file: Option<PathBuf>,
    pub is_circular: bool,
    pub is_in_memory: bool,
    pub buffer_kb: u32,
    pub fewest_buffers: u32,
    pub most_buffers: u32,
    pub file_mb: u32,
    pub buffers_written: u32,
    pub events_lost: u32,
    /// Those of xperf's that its properties can tell.
    pub flags: Vec<&'static str>,
    /// The pid of the recorder that started it, if that is one of ours.
    pub recorder: Option<u32>,
}

impl Session {
    fn of(status: Status) -> Self {
        let properties = status.properties;
        let is_kernel = properties.is_system_logger() || status.name == super::starting::KERNEL_LOGGER;
        // With the top bit, the word only says where the flags are.
        let flags = if is_kernel && properties.flags >> 31 == 0 { properties.flags } else { 0 };
        Self {
            id: status.handle as u16,
            file: status.file,
            is_circular: properties.is_circular(),
            is_in_memory: properties.is_in_memory(),
            buffer_kb: properties.buffer_kb,
            fewest_buffers: properties.fewest_buffers,
            most_buffers: properties.most_buffers,
            file_mb: properties.file_mb,
            buffers_written: status.buffers_written,
            events_lost: status.events_lost,
            flags: tracewell_etl::kernel::names([flags, 0, 0, 0, 0, 0, 0, 0]).collect(),
            recorder: logger::pid_in(&status.name),
            name: status.name,
        }
    }
}

impl Etw<'_> {
    pub fn sessions(self) -> Vec<Session> {
        logger::all(self.0).into_iter().map(Session::of).collect()
    }

    pub fn session(self, name: &str) -> Option<Session> {
        self.sessions().into_iter().find(|session| session.name.eq_ignore_ascii_case(name))
    }

    pub fn stop(self, session: &Session) -> Result<(), Error> {
        logger::stop(self.0, &session.name).map(drop).map_err(|cause| refusal("stop the session", "", cause))
    }

    /// Writes out its buffers. `file` is for a ring in memory, which has none of its own.
    pub fn flush(self, session: &Session, file: Option<&Path>) -> Result<(), Error> {
        let file = file.filter(|_| session.is_in_memory).map(std::path::absolute).transpose()?;
        logger::flush(self.0, &session.name, file.as_deref())
            .map_err(|cause| refusal("flush the session", "", cause))
    }

    /// The session that takes the providers of the recording with this journal.
    pub fn session_of_recording(self, journal: &Path) -> Option<Session> {
        Running::read(journal)?.status(self.0, Kind::Main).map(Session::of)
    }

    /// Asks providers that are on in a session to log their state.
    pub fn capture_state(self, session: &Session, wanted: &[Provider]) -> Result<(), Error> {
        let status =
            logger::query(self.0, &session.name).map_err(|cause| refusal("find the session", "", cause))?;
        for provider in providers::plan(self.0, wanted, &mut Warnings::default())? {
            provider.ask_for_state(self.0, status.handle, 0);
        }
        Ok(())
    }

    /// Asks those providers of a recording whose profile has `CaptureStateOnDemand`.
    pub fn capture_state_on_demand(self, journal: &Path) {
        let Some(running) = Running::read(journal) else { return };
        let Some(status) = running.status(self.0, Kind::Main) else { return };
        for provider in &running.plan.providers {
            provider.tell_state(self.0, status.handle, provider.state_on_demand);
        }
    }

    /// The programs whose heaps are traced from their start.
    pub fn programs_with_heap_tracing(self) -> Vec<String> {
        heap::programs(self.0)
    }

    pub fn has_heap_tracing(self, program: &str) -> Result<bool, Error> {
        Ok(heap::is_on_for(self.0, program)?)
    }

    pub fn set_heap_tracing(self, program: &str, is_on: bool) -> Result<(), Error> {
        heap::set_for(self.0, program, is_on).map_err(|cause| refusal("change the registry", "", cause))
    }

    /// Sets up a recording for each later start of Windows, with its logs in `folder`. It returns warnings.
    pub fn add_boot(self, name: &str, options: &Options, folder: &Path) -> Result<Vec<String>, Error> {
        Boot::add(self.0, name, options, folder)
    }

    /// `None` if none is set up, and else whether it has begun.
    pub fn boot_has_begun(self, name: &str) -> Option<bool> {
        Boot::find(self.0, name).map(|boot| boot.has_begun())
    }

    fn boot(&self, name: &str) -> Result<Boot<'_>, Error> {
        Boot::find(self.0, name)
            .ok_or_else(|| Error::Control("no boot recording is set up (0xc5583000)".into()))
    }

    pub fn cancel_boot(self, name: &str) -> Result<(), Error> {
        self.boot(name)?.remove()
    }

    /// Saves it with this mark at its end, removes it, and returns where the file is.
    pub fn save_boot(
        self,
        name: &str,
        output: &Path,
        mark: Option<String>,
        replacing: Replacing,
        progress: &Progress,
    ) -> Result<PathBuf, Error> {
        let destination = Destination::checked(output, replacing)?;
        let boot = self.boot(name)?;
        let now_ns = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        let collected = boot.collect()?;
        let save = || {
            let marks = Vec::from_iter(mark.map(|text| (now_ns, text)));
            let (log, writer) = saving::merged(self.0, &collected, marks, folder_of(output), progress)?;
            let mut sealed = Sealed { trace: writer.seal()?, log: Log::Merged(log) };
            destination.save(Standing::default(), |file| sealed.write(output, file, &[], progress))
        };
        let saved = save().map_err(|cause| Error::cannot_write(output, cause))?;
        boot.remove().map(|()| saved)
    }

    /// Whether a session gives a log at all.
    pub fn check_logging(self) -> Verdict {
        probes::logging(self.0)
    }

    /// Asks Windows what only it can tell, and compares our merged file with its own. `tell` gets each answer.
    pub fn probe(self, tell: &mut dyn FnMut(Verdict)) {
        probes::run(self.0, tell);
    }

    /// What recorders may change on the machine: their sessions, the sampling interval and the registry.
    pub fn footprint(self) -> Vec<String> {
        probes::footprint(self.0)
    }
}
