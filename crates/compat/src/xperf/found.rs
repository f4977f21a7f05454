//! What the name of a session stands for: one of our recordings, or on Windows a session of any program.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use tracewell_base::Replacing;
use tracewell_record::control::Named;
use tracewell_record::provider::Provider;
use tracewell_record::{Etw, EtwSession};

use super::session_options::{KERNEL_FILE, KERNEL_SESSION, USER_FILE, name_of};
use crate::host::{Command, Host};
use crate::{boot, recordings};

pub enum Found {
    Ours(Box<Named>),
    /// What `-boottrace` set up, since Windows restarted.
    Boot,
    Others(Etw<'static>, EtwSession),
}

impl Found {
    /// With no name, the kernel's.
    pub fn named(session: Option<&str>) -> Result<Self> {
        let (own, typed) = (name_of(session), session.unwrap_or(KERNEL_SESSION));
        let ours = recordings::find(&own).map(|recording| Self::Ours(recording.into()));
        let at_boot = || (boot::has_begun(&own) == Some(true)).then_some(Self::Boot);
        let others = || tracewell_record::etw().and_then(|etw| Some(Self::Others(etw, etw.session(typed)?)));
        let found = ours.or_else(at_boot).or_else(others);
        found.with_context(|| format!("{typed} is not running; `xperf -loggers` lists what is"))
    }

    /// Equal for the same session.
    pub fn key(&self) -> String {
        match self {
            Self::Ours(recording) => recording.name.clone(),
            Self::Boot => name_of(None),
            Self::Others(_, session) => format!("~{}", session.name),
        }
    }

    /// Whether it is one of ours that was started with `-buffering`.
    pub fn is_in_memory(&self) -> bool {
        matches!(self, Self::Ours(recording) if recording.note.is_in_memory)
    }

    /// A lone session needs no merging, nor a second copy unless its own file was named.
    pub fn can_be_saved_as(&self, merged: &Path) -> Result<bool> {
        let Self::Ours(recording) = self else { return Ok(matches!(self, Self::Boot)) };
        let own = &recording.note.output;
        Ok(own.ends_with(KERNEL_FILE) || own.ends_with(USER_FILE) || *own == path::absolute(merged)?)
    }

    /// Saves it to `file`, or with none to its own. Another program's session may have no file.
    pub fn stop(self, host: &dyn Host, file: Option<&Path>, replacing: Replacing) -> Result<Option<PathBuf>> {
        match self {
            Self::Ours(recording) => host.stop(*recording, file, replacing).map(Some),
            Self::Boot => {
                boot::save(host, &name_of(None), file.unwrap_or(KERNEL_FILE.as_ref()), None, replacing)
                    .map(Some)
            }
            Self::Others(etw, session) => {
                etw.stop(&session)?;
                host.note(&format!("Stopped {}.", session.name));
                Ok(session.file)
            }
        }
    }

    pub fn flush(&self, host: &dyn Host, file: Option<&Path>, replacing: Replacing) -> Result<()> {
        match self {
            Self::Ours(recording) => {
                let file = file.unwrap_or(&recording.note.output);
                host.run(Command::Snapshot { recording, file, replacing }).map(drop)
            }
            Self::Boot => bail!("a boot recording cannot be flushed; `xperf -d FILE` saves it"),
            Self::Others(_, session) if file.is_some() && !session.is_in_memory => {
                bail!("{} writes to a file of its own, so -flush takes no -f for it", session.name)
            }
            Self::Others(etw, session) => {
                file.map_or(Ok(()), |file| tracewell_record::check_output(file, &[], replacing))?;
                Ok(etw.flush(session, file)?)
            }
        }
    }

    /// Away from Windows, no provider has a state to tell.
    pub fn capture_state(self, providers: &[Provider]) -> Result<()> {
        let Some(etw) = tracewell_record::etw() else { return Ok(()) };
        let session = match self {
            Self::Ours(recording) => etw.session_of_recording(&recording.note.journal),
            Self::Boot => bail!("-capturestate does not reach a boot recording"),
            Self::Others(_, session) => Some(session),
        };
        Ok(etw.capture_state(&session.context("that recording has ended")?, providers)?)
    }
}
