//! From a journal to finished files.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tracewell_base::Progress;
pub use tracewell_base::folder_of;
use tracewell_model::Trace;
use tracewell_store::journal::{self, Journal, Owner, Parts, give_to};

use crate::{Error, Options, control};

const STOP_COMMAND_LIMIT: Duration = Duration::from_secs(60);

/// The user who called sudo, if we run under it.
pub fn caller() -> Option<Owner> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    #[cfg(unix)]
    rustix::process::geteuid().is_root().then_some(())?;
    id("SUDO_UID").zip(id("SUDO_GID"))
}

fn cannot_write(path: &Path, cause: impl Into<tracewell_store::Error>) -> Error {
    Error::Output { path: path.into(), cause: cause.into() }
}

/// Root does not write where a link of some other user's points, whatever the kernel's `protected_symlinks` says.
#[cfg(unix)]
fn refuse_others_links(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let is_others = |user: u32| user != 0 && caller().is_none_or(|(caller, _)| user != caller);
    let is_planted = |path: &&Path| {
        path.symlink_metadata().is_ok_and(|about| about.is_symlink() && is_others(about.uid()))
    };
    match folder.ancestors().find(is_planted).filter(|_| rustix::process::geteuid().is_root()) {
        Some(link) => Err(io::Error::other(format!("{} is another user's link", link.display()))),
        None => Ok(()),
    }
}

/// Finds out before a long run, and without touching an earlier trace, that its result can be saved.
pub fn check_output(output: &Path) -> Result<(), Error> {
    let check = || {
        let text = output.as_os_str().as_encoded_bytes();
        if !output.file_name().is_some_and(|name| text.ends_with(name.as_encoded_bytes())) {
            return Err(io::Error::other("it names a folder, not a file"));
        }
        #[cfg(unix)]
        refuse_others_links(folder_of(output))?;
        match output.metadata() {
            Ok(existing) if !existing.is_file() => {
                Err(io::Error::other("it exists and is not an ordinary file"))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            // A byte, to find a full disk too.
            _ => io::Write::write_all(&mut tempfile::tempfile_in(folder_of(output))?, &[0]),
        }
    };
    check().map_err(|cause| cannot_write(output, cause))
}

/// `trace.twl`, then `trace.1.twl`, and so on.
pub fn numbered(output: &Path, number: u32) -> PathBuf {
    match output.extension() {
        _ if number == 0 => output.into(),
        Some(extension) => output.with_extension(number.to_string()).with_added_extension(extension),
        None => output.with_added_extension(number.to_string()),
    }
}

/// Makes `OUTPUT.journal`. One that is there already is another recording's, so the next name is taken.
pub fn create_journal(options: &Options) -> Result<(Journal, PathBuf), Error> {
    let first = options.output.with_added_extension("journal");
    let mut number = 0;
    loop {
        let folder = numbered(&first, number);
        match Journal::create(folder.clone(), options.ring_bytes, caller()) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => number += 1,
            journal => return Ok((journal.map_err(|cause| cannot_write(&options.output, cause))?, folder)),
        }
    }
}

/// The journal of the recording that `path` stands for, as its output or as its name, while that is not saved.
pub fn unsaved_recording(path: &Path) -> Option<PathBuf> {
    let first = path.with_added_extension("journal");
    let journals = (0..).map(|number| numbered(&first, number)).take_while(|folder| folder.is_dir());
    let journals: Vec<_> = journals.filter(|folder| journal::recognises(folder)).collect();
    let growing = journals.iter().rfind(|folder| journal::is_growing(folder));
    match path.metadata() {
        // The file is an earlier recording's, unless this one has saved it as one of several.
        Ok(file) => growing
            .filter(|folder| folder.metadata().and_then(|about| about.created()).ok() > file.modified().ok())
            .cloned(),
        Err(_) => growing.or(journals.last()).cloned().or_else(|| {
            let name = control::parse_name(path.to_str()?).ok()?;
            Some(control::Named::find(Some(&name)).ok()?.note.journal)
                .filter(|folder| journal::recognises(folder))
        }),
    }
}

/// A recording's data as it was at one moment.
pub struct Recorded {
    pub parts: Parts,
    /// What ETW or .NET's runtimes wrote, in the journal's folder.
    pub logs: Vec<PathBuf>,
}

impl Recorded {
    /// What a recorder left when it died, or failed to save.
    pub fn left_by(note: &control::Note) -> io::Result<Self> {
        #[cfg(windows)]
        let logs = crate::etw::session::recover(&*crate::system::MACHINE, note.pid, &note.journal);
        #[cfg(not(windows))]
        let logs = crate::dotnet::logs::in_folder(&note.journal);
        Ok(Self { parts: Parts::in_folder(&note.journal)?, logs })
    }

    pub fn remove(&self) {
        self.logs.iter().for_each(|log| _ = journal::no_links::remove(log));
        self.parts.remove();
    }

    pub fn remove_with_folder(&self) {
        self.remove();
        self.parts.remove_with_folder();
    }

    pub fn seal(&self, output: &Path, progress: &Progress) -> Result<Trace, Error> {
        #[cfg(windows)]
        let sealed = crate::etw::saving::seal(&*crate::system::MACHINE, self, output, progress);
        #[cfg(not(windows))]
        let sealed = self.parts.replay(folder_of(output), progress).and_then(|mut writer| {
            crate::dotnet::logs::add(&mut writer, &self.logs, progress);
            crate::perf_maps::add(&mut writer);
            let trace = writer.seal()?;
            write_twl(&trace, output, progress).map(|()| trace)
        });
        sealed.map_err(|cause| cannot_write(output, cause))
    }
}

pub fn write_twl(trace: &Trace, output: &Path, progress: &Progress) -> tracewell_store::Result<()> {
    tracewell_base::write_atomically(output, |file| {
        tracewell_store::write_trace(trace, &mut *file, progress)?;
        // Some file systems have no owners.
        _ = give_to(caller(), file);
        Ok(file.sync_all()?)
    })
}

/// The file's name goes in a variable, where the shell cannot take it for a command.
pub fn run_stop_command(script: &str, variables: &[(String, String)], file: &Path) -> io::Result<()> {
    let (shell, switch) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut child = Command::new(shell)
        .args([switch, script])
        .env("TRACEWELL_FILE", file)
        .envs(variables.iter().cloned())
        .stdin(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while start.elapsed() < STOP_COMMAND_LIMIT {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other("it was ended after 60 s"))
}
