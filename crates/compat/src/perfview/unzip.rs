//! The verb `unzip`. The log goes beside its archive, and the symbols into a folder there.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracewell_base::{Allowance, Input, Replacing};
use tracewell_engine::{OutputKind, Overwriting, StagedFiles};

use crate::host::{Command, Host};

/// An entry may be of any kind, which its first line stands for.
fn check_entry(overwriting: &Overwriting, path: &Path, start: &[u8]) -> Result<()> {
    let start = String::from_utf8_lossy(start);
    let first_line = start.lines().next().filter(|line| !line.is_empty()).unwrap_or(&start);
    let is_copy = |head: &str| {
        !first_line.is_empty() && head.starts_with(first_line.trim_end_matches(char::REPLACEMENT_CHARACTER))
    };
    Ok(overwriting.check_text(path, "an earlier copy of this entry", is_copy)?)
}

fn stage_entries(
    archive: &Input,
    log: &Path,
    overwriting: &Overwriting,
    staged: &mut StagedFiles,
) -> Result<()> {
    let mut entries = zip::ZipArchive::new(archive.reader())?;
    let mut allowance = Allowance::new(archive.len());
    let mut has_log = false;
    for index in 0..entries.len() {
        let entry = entries.by_index(index)?;
        let Some(name) = entry.enclosed_name().filter(|_| entry.is_file()) else { continue };
        let mut content = BufReader::new(allowance.watch(entry));
        let path = if !has_log && name.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("etl")) {
            has_log = true;
            log.to_owned()
        } else {
            let path = log.with_extension("files").join(name);
            check_entry(overwriting, &path, content.fill_buf()?)?;
            path
        };
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        staged.add(&path, |file| io::copy(&mut content, file).map(drop))?;
    }
    ensure!(has_log, "it holds no .etl file");
    Ok(())
}

pub fn run(host: &dyn Host, archive: &Path, replacing: Replacing) -> Result<ExitCode> {
    let name = || archive.display().to_string();
    let log = archive.with_extension("");
    ensure!(log != archive, "{}: its name does not end in .zip", name());
    let input = Input::open(archive).with_context(name)?;
    let overwriting = Overwriting::of_files(replacing, &[archive]);
    overwriting.check(&log, OutputKind::Log)?;
    let mut staged = StagedFiles::default();
    if tracewell_engine::is_twl(archive) {
        let copied = staged.add(&log, |file| io::copy(&mut input.reader(), file).map(drop));
        copied.with_context(|| log.display().to_string())?;
    } else {
        stage_entries(&input, &log, &overwriting, &mut staged).with_context(name)?;
    }
    staged.commit()?;
    host.run(Command::NoteFormat(&log))?;
    host.print_path(&log)
}
