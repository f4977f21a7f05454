//! Where a recording's file goes, and what becomes of what lay there.
//!
//! A file is written whole under a name of its own before anything is touched. Then an earlier recording becomes
//! `NAME.old`, with all its parts. Anything else stays, and the new file takes a free name beside it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use tracewell_base::{Refusal, Replacing, folder_of};
use tracewell_model::Part;

use crate::numbering::{numbered, numbered_beside, set_apart};
use crate::occupant::{Occupant, is_recording};
use crate::{Error, Options, journals};

const OLD: &str = "old";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    /// As it was asked for. The names of later parts are made from it.
    pub path: PathBuf,
    is_forced: bool,
    pub part: Option<Part>,
}

/// What bears on whether a recording that lies at the destination gives way.
#[derive(Clone, Copy, Default)]
pub struct Standing<'a> {
    /// The journal of a recording that has finished with this file.
    pub journal: Option<&'a Path>,
    /// When the recorder died, if it did. What was saved after that is newer than this file.
    pub died: Option<SystemTime>,
}

/// Finds out before a long run, and without touching anything, that its result can be saved at `output`.
pub fn check_output(output: &Path, inputs: &[PathBuf], replacing: Replacing) -> Result<(), Error> {
    check_writable(output).map_err(|cause| Error::cannot_write(output, cause))?;
    Ok(replacing.check(output, inputs, "a recording", is_recording)?)
}

/// Saves what `write` makes of several recordings as any recording is saved. The path that it is given ends as
/// `output` does.
pub fn save_merged<E: From<io::Error> + From<Error>>(
    output: &Path,
    replacing: Replacing,
    write: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<PathBuf, E> {
    Destination::checked(output, replacing)?.save(Standing::default(), |file| {
        let folder = tempfile::Builder::new().prefix(".tracewell-").tempdir_in(folder_of(output))?;
        let named = folder.path().join(output.file_name().unwrap_or_default());
        write(&named)?;
        Ok(std::fs::rename(named, file)?)
    })
}

fn check_writable(output: &Path) -> io::Result<()> {
    let text = output.as_os_str().as_encoded_bytes();
    if !output.file_name().is_some_and(|name| text.ends_with(name.as_encoded_bytes())) {
        return Err(io::Error::other("it names a folder, not a file"));
    }
    #[cfg(unix)]
    crate::sudo::refuse_others_links(folder_of(output))?;
    match output.metadata() {
        Ok(existing) if !existing.is_file() => Err(io::Error::other("it exists and is not an ordinary file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        // A byte, to find a full disk too.
        _ => io::Write::write_all(&mut tempfile::tempfile_in(folder_of(output))?, &[0]),
    }
}

impl Destination {
    /// For a single file. It fails if that could not be saved.
    pub fn checked(path: &Path, replacing: Replacing) -> Result<Self, Error> {
        check_output(path, &[], replacing)?;
        Ok(Self { is_forced: replacing == Replacing::Anything, ..Self::unchecked(path) })
    }

    pub fn unchecked(path: &Path) -> Self {
        Self { path: path.into(), is_forced: false, part: None }
    }

    /// For a recording's first file. It fails if any of its files could not be saved, or would mix with others.
    pub fn first_of(options: &Options) -> Result<Self, Error> {
        let path = &options.output;
        let program = Vec::from_iter(options.command.first().map(PathBuf::from));
        check_output(path, &program, Replacing::from_force(options.is_forced))?;
        let mut first = Self { is_forced: options.is_forced, ..Self::unchecked(path) };
        if options.rotate_bytes.is_none() && options.captures <= 1 {
            return Ok(first);
        }
        if journals::is_being_recorded(path, None) {
            return Err(Error::cannot_write(
                path,
                io::Error::other("a running recording saves its files there"),
            ));
        }
        let mut later_names = numbered_beside(path, "").into_iter().map(|(_, file)| file);
        if !options.is_forced
            && let Some(file) = later_names.find(|file| Occupant::at(file) == Occupant::Recording(None))
        {
            let kind = format!("known to be a part of an earlier {}", path.display());
            return Err(Refusal::OtherKind { path: file, kind }.into());
        }
        let run = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        first.part = Some(Part { run, number: 0 });
        Ok(first)
    }

    pub fn absolute(&self) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(&self.path)?, ..self.clone() })
    }

    fn number(&self) -> u32 {
        self.part.map_or(0, |part| part.number)
    }

    pub fn file(&self) -> PathBuf {
        numbered(&self.path, self.number())
    }

    /// Goes on to the next part, past names that unrelated files have.
    pub fn advance(&mut self) {
        while let Some(part) = &mut self.part {
            part.number += 1;
            if Occupant::at(&self.file()) == Occupant::Nothing {
                break;
            }
        }
    }

    /// Has `write` make a file at the path that it is given, and returns where that file went.
    pub fn save<E: From<io::Error>>(
        &self,
        standing: Standing<'_>,
        write: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        // Only the name is taken, so that a recorder that is killed while it writes leaves nothing.
        let mut names = tempfile::Builder::new();
        names.prefix(".tracewell-").suffix(".partial");
        let written = names.make_in(folder_of(&self.path), |_| Ok(()))?.into_temp_path();
        write(&written)?;
        // On Windows, a file that another program has open may not be moved.
        let may_take_the_name = !self.yields(standing) && self.clear().unwrap_or(false);
        Ok(self.settle(written, may_take_the_name)?)
    }

    /// Whether the path is that of a recording which is newer, or is still saving its parts.
    fn yields(&self, standing: Standing<'_>) -> bool {
        let occupant = Occupant::at(&self.path);
        let run = occupant.part().map(|part| part.run);
        let is_own = run.is_some() && run == self.part.map(|part| part.run);
        if is_own || !matches!(occupant, Occupant::Recording(_)) {
            return false;
        }
        let saved = self.path.metadata().and_then(|about| about.modified()).ok();
        let is_newer = standing.died.is_some() && saved > standing.died;
        let is_unfinished = run.is_some() && journals::is_being_recorded(&self.path, standing.journal);
        is_newer || is_unfinished || self.number() > 0
    }

    /// Frees the file's name, and tells whether that is allowed.
    fn clear(&self) -> io::Result<bool> {
        let file = self.file();
        let is_first = self.number() == 0;
        match Occupant::at(&file) {
            Occupant::Nothing => {}
            Occupant::Placeholder => std::fs::remove_file(&file)?,
            Occupant::Other if self.is_forced && is_first && file.is_file() => std::fs::remove_file(&file)?,
            Occupant::Recording(_) if is_first => {
                self.remove_oldest_parts();
                keep_as_old(&file)?;
            }
            Occupant::Recording(_) | Occupant::Other => return Ok(false),
        }
        if is_first {
            self.retire_parts()?;
        }
        Ok(true)
    }

    /// The later parts of the recording that is `NAME.old` go when that does.
    fn remove_oldest_parts(&self) {
        let Some(Part { run, .. }) = Occupant::at(&self.path.with_added_extension(OLD)).part() else {
            return;
        };
        for (number, file) in numbered_beside(&self.path, OLD) {
            if Occupant::at(&file).part() == Some(Part { run, number }) {
                _ = std::fs::remove_file(file);
            }
        }
    }

    fn retire_parts(&self) -> io::Result<()> {
        for (number, file) in numbered_beside(&self.path, "") {
            let is_in_the_way = match Occupant::at(&file) {
                Occupant::Recording(Some(part)) => part.number == number,
                Occupant::Recording(None) => self.is_forced && self.part.is_some(),
                _ => false,
            };
            if is_in_the_way {
                keep_as_old(&file)?;
            }
        }
        Ok(())
    }

    /// Takes the first name that is free. A file that appears at this very moment is not replaced either.
    fn settle(&self, mut written: TempPath, may_take_the_name: bool) -> io::Result<PathBuf> {
        let mut attempt = if may_take_the_name { 1 } else { 2 };
        loop {
            let file = if attempt == 1 { self.file() } else { set_apart(&self.path, attempt) };
            attempt += 1;
            let Err(failure) = written.persist_noclobber(&file) else { return Ok(file) };
            written = failure.path;
            // Some file systems cannot rename on that condition.
            if failure.error.kind() != io::ErrorKind::AlreadyExists
                && Occupant::at(&file) == Occupant::Nothing
            {
                return written.persist(&file).map(|()| file).map_err(|failure| failure.error);
            }
        }
    }

    /// What to tell the user if the file did not get its name.
    pub fn warning_for(&self, saved: &Path) -> Option<String> {
        let wanted = self.file();
        (saved != wanted).then(|| {
            format!(
                "{} is in use or belongs to something else by now, so this recording is {}",
                wanted.display(),
                saved.display()
            )
        })
    }
}

/// `NAME.old`, then `NAME.old.1` and so on.
pub fn old_names(file: &Path) -> impl Iterator<Item = PathBuf> {
    let first = file.with_added_extension(OLD);
    (0..u32::MAX).map(move |number| match number {
        0 => first.clone(),
        _ => first.with_added_extension(number.to_string()),
    })
}

fn keep_as_old(file: &Path) -> io::Result<()> {
    let old = old_names(file).find(|old| Occupant::at(old) != Occupant::Other);
    tracewell_base::replace_file(file, &old.ok_or(io::ErrorKind::AlreadyExists)?)
}
