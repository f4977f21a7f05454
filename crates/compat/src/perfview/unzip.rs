//! The verb `unzip`. The log goes beside its archive, and the symbols into a folder there.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracewell_base::{Allowance, Input, Replacing};
use tracewell_engine::{Overwriting, StagedFiles};

use crate::host::{Command, Host};

fn holds_just(path: &Path, content: impl Read) -> io::Result<bool> {
    let mut file = BufReader::new(File::open(path)?);
    let mut content = BufReader::new(content);
    loop {
        let own = file.fill_buf()?;
        let other = content.fill_buf()?;
        let length = own.len().min(other.len());
        if length == 0 {
            return Ok(own.is_empty() && other.is_empty());
        } else if own[..length] != other[..length] {
            return Ok(false);
        }
        file.consume(length);
        content.consume(length);
    }
}

struct Unpacking {
    overwriting: Overwriting,
    staged: StagedFiles,
}

impl Unpacking {
    /// A file that is there may be another recording, so only an identical one is no loss. That is left as it is.
    fn add(&mut self, path: &Path, mut content: impl Read) -> Result<()> {
        let mut is_there = false;
        self.overwriting.check_text(path, "a copy of what the archive holds", |_| {
            is_there = holds_just(path, &mut content).unwrap_or(false);
            is_there
        })?;
        if is_there {
            return Ok(());
        }
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        Ok(self.staged.add(path, |file| io::copy(&mut content, file).map(drop))?)
    }

    fn add_entries(&mut self, archive: &Input, log: &Path) -> Result<()> {
        let mut entries = zip::ZipArchive::new(archive.reader())?;
        let mut allowance = Allowance::new(archive.len());
        let mut has_log = false;
        for index in 0..entries.len() {
            let entry = entries.by_index(index)?;
            let Some(name) = entry.enclosed_name().filter(|_| entry.is_file()) else { continue };
            if !has_log && name.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("etl")) {
                has_log = true;
                self.add(log, allowance.watch(entry))?;
            } else {
                self.add(&log.with_extension("files").join(name), allowance.watch(entry))?;
            }
        }
        ensure!(has_log, "it holds no .etl file");
        Ok(())
    }
}

pub fn run(host: &dyn Host, archive: &Path, replacing: Replacing) -> Result<ExitCode> {
    let name = || archive.display().to_string();
    let log = archive.with_extension("");
    ensure!(log != archive, "{}: its name does not end in .zip", name());
    let input = Input::open(archive).with_context(name)?;
    let overwriting = Overwriting::of_files(replacing, &[archive]);
    let mut unpacking = Unpacking { overwriting, staged: StagedFiles::default() };
    if tracewell_engine::is_twl(archive) {
        unpacking.add(&log, input.reader()).with_context(name)?;
    } else {
        unpacking.add_entries(&input, &log).with_context(name)?;
    }
    unpacking.staged.commit()?;
    host.run(Command::NoteFormat(&log))?;
    host.print_path(&log)
}
