//! From a journal to a finished file.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tracewell_base::{Progress, folder_of};
use tracewell_model::{Manifest, Trace};
use tracewell_store::journal::Parts;

use crate::destination::{Destination, Standing};
use crate::recorded::Recorded;
use crate::sealed::Sealed;
use crate::{Error, this_machine};

pub struct Saved {
    pub trace: Trace,
    pub file: PathBuf,
}

/// Who asks for the file.
#[derive(Clone, Copy)]
pub enum Saver<'a> {
    /// The recorder that has this journal.
    Recorder(&'a Path),
    /// A user who has just named the file.
    User,
    /// `stop`, for a recorder that died.
    Heir,
}

/// What the recorder with this pid left when it died, or failed to save.
pub fn left_by(pid: u32, journal: &Path) -> io::Result<Recorded> {
    let etw =
        this_machine::windows().map(|windows| crate::etw::running::recover(windows, journal, Some(pid)));
    let etw = etw.transpose()?.unwrap_or_default();
    #[cfg(windows)]
    let logs = Vec::new();
    #[cfg(not(windows))]
    let logs = [crate::dotnet::logs::in_folder(journal), crate::perf_maps::copies_in(journal)].concat();
    Ok(Recorded { parts: Parts::in_folder(journal)?, logs, etw, binaries: Vec::new() })
}

#[cfg(windows)]
fn seal(recorded: &Recorded, scratch: &Path, progress: &Progress) -> tracewell_store::Result<Sealed> {
    crate::etw::saving::seal(&*crate::windows::MACHINE, &recorded.parts, &recorded.etw, scratch, progress)
}

#[cfg(not(windows))]
fn seal(recorded: &Recorded, scratch: &Path, progress: &Progress) -> tracewell_store::Result<Sealed> {
    let mut writer = recorded.parts.replay(scratch, progress)?;
    let generated = crate::generated_code::take_frames(&mut writer);
    crate::dotnet::logs::add(&mut writer, &recorded.logs, &generated, progress);
    crate::perf_maps::add(&mut writer, &recorded.logs, &generated);
    Ok(Sealed { trace: writer.seal()?, log: crate::sealed::Log::None })
}

fn end_of(manifest: &Manifest) -> SystemTime {
    let end_ns = manifest.origin_unix_ns.unwrap_or(0).saturating_add(manifest.duration_ns);
    SystemTime::UNIX_EPOCH + Duration::from_nanos(end_ns.try_into().unwrap_or(0))
}

pub fn save(
    recorded: &Recorded,
    destination: &Destination,
    saver: Saver<'_>,
    progress: &Progress,
) -> Result<Saved, Error> {
    let save = || -> tracewell_store::Result<Saved> {
        let mut sealed = seal(recorded, folder_of(&destination.path), progress)?;
        sealed.trace.manifest.part = destination.part;
        let standing = match saver {
            Saver::Recorder(journal) => Standing { journal: Some(journal), died: None },
            Saver::User => Standing::default(),
            Saver::Heir => Standing { journal: None, died: Some(end_of(&sealed.trace.manifest)) },
        };
        let file = destination
            .save(standing, |file| sealed.write(&destination.path, file, &recorded.binaries, progress))?;
        Ok(Saved { trace: sealed.trace, file })
    };
    save().map_err(|cause| Error::cannot_write(&destination.file(), cause))
}
