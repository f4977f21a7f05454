//! wpaexporter's command line. Each table of the profile becomes one CSV file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_base::Replacing;
use tracewell_engine::StagedFiles;
use tracewell_model::tables::Mark;
use tracewell_model::{TimeRange, Trace};

use super::profile::{Preset, Profile};
use super::{csv_file, query};
use crate::clauses::{self, Clause};
use crate::files::TextFile;
use crate::host::Host;
use crate::tool::{Tool, wrong};
use crate::traces;

const HELP: &str = "\
tracewell wpaexporter [-i] TRACE -profile FILE.wpaProfile [-outputfolder FOLDER] [-prefix TEXT] [-delimiter C]
                      [-range T1 T2 | -marks M1 M2] [-regionsxml FILE...] [-symbols] [-force]

Writes a CSV file for each table of the profile. Times are nanoseconds, unless they have a unit.
-force replaces a file even if it is not an earlier export of its table.
";

#[derive(Default)]
struct Request<'a> {
    files: Vec<PathBuf>,
    profile: Option<&'a str>,
    regions_files: Vec<PathBuf>,
    range: Option<TimeRange>,
    marks: Option<[&'a str; 2]>,
    folder: &'a str,
    prefix: &'a str,
    delimiter: Option<u8>,
    with_symbols: bool,
    replacing: Replacing,
}

impl<'a> Request<'a> {
    fn add(&mut self, clause: &'a Clause) -> Result<()> {
        match &*clause.name {
            "" | "i" => self.files.extend(clause.paths()),
            "profile" => self.profile = Some(clause.one()?),
            "outputfolder" => self.folder = clause.one()?,
            "prefix" => self.prefix = clause.one()?,
            "delimiter" => match clause.one()?.as_bytes() {
                [only] => self.delimiter = Some(*only),
                br"\t" => self.delimiter = Some(b'\t'),
                _ => return Err(wrong("-delimiter takes one ASCII character")),
            },
            "range" => self.range = Some(clause.range("ns")?),
            "marks" => self.marks = Some(clause.exactly()?),
            "regionsxml" => self.regions_files.extend(clause.paths()),
            "symbols" => self.with_symbols = true,
            "force" => {
                self.replacing = Replacing::Anything;
                self.files.extend(clause.paths());
            }
            "tti" | "tle" => {}
            other => return Err(Tool::WpaExporter.unsupported(format_args!("-{other}"))),
        }
        Ok(())
    }

    fn range_in(&self, trace: &Trace) -> Result<TimeRange> {
        let Some([first, second]) = self.marks else {
            let whole = TimeRange { from_ns: 0, to_ns: trace.manifest.duration_ns.saturating_add(1) };
            return Ok(self.range.unwrap_or(whole));
        };
        let marks = trace.rows::<Mark>()?;
        let time_ns = |text| {
            let mark = marks.iter().find(|mark| mark.text == text);
            mark.map(|mark| mark.time_ns).with_context(|| format!("the trace has no mark `{text}`"))
        };
        Ok(clauses::between(time_ns(first)?, time_ns(second)?))
    }

    /// One for each preset. No two differ only in letter case, which a file system may ignore.
    fn paths(&self, presets: &[Preset]) -> Vec<PathBuf> {
        let mut taken = HashSet::new();
        let path_of = |preset: &Preset| {
            let stem = format!("{}_{:.150}", preset.table.title, preset.name)
                .replace(|letter: char| letter.is_control() || r#" /\:*?"<>|"#.contains(letter), "_");
            let mut name = stem.clone();
            let mut number = 1;
            while !taken.insert(name.to_lowercase()) {
                number += 1;
                name = format!("{stem}_{number}");
            }
            Path::new(self.folder).join(format!("{}{name}.csv", self.prefix))
        };
        presets.iter().map(path_of).collect()
    }

    /// Fails if a table's filter cannot be applied, once the others are written.
    fn export(&self, host: &dyn Host, profile_path: &Path) -> Result<ExitCode> {
        let Profile { presets, notes } = Profile::read(profile_path)?;
        host.notes(&notes);
        let mut opening = traces::opening(self.with_symbols);
        opening.options.etl.regions_files = self.regions_files.clone();
        let subject = traces::open(host, &opening, &self.files)?;
        let range = self.range_in(&subject.analysis.trace)?;
        std::fs::create_dir_all(self.folder).with_context(|| self.folder.to_owned())?;

        let inputs = [&self.files[..], &[profile_path.into()]].concat();
        let overwriting = opening.overwriting(&inputs, self.replacing);
        let mut staged = StagedFiles::default();
        let mut written = String::new();
        let mut status = ExitCode::SUCCESS;
        for (preset, path) in presets.iter().zip(self.paths(&presets)) {
            let filter = match &preset.filter {
                Ok(filter) => filter.as_ref(),
                Err(problem) => {
                    host.note(&format!("tracewell: {} is not exported: {problem}", preset.title()));
                    status = ExitCode::FAILURE;
                    continue;
                }
            };
            let is_earlier_export = |head: &str| csv_file::is_export_of(preset.table, head);
            let file = TextFile::check(&overwriting, &path, "an export of this table", is_earlier_export)?;
            let rows =
                query::rows(&subject.analysis, preset, filter, range).with_context(|| preset.title())?;
            file.save(&mut staged, |out| {
                csv_file::write(out, preset, &rows, self.delimiter.unwrap_or(b','))
            })?;
            host.notes(&subject.gaps(preset.table.view, false)?);
            written += &format!("{}\n", path.display());
        }
        staged.commit()?;
        host.print(&written)?;
        Ok(status)
    }
}

pub fn export(host: &dyn Host, words: &[String]) -> Result<ExitCode> {
    let clauses = clauses::parse(words);
    let mut request = Request::default();
    for clause in &clauses {
        if ["help", "h", "?"].contains(&&*clause.name) {
            return host.print(HELP);
        }
        request.add(clause)?;
    }
    match request.profile {
        Some(profile) if !request.files.is_empty() => request.export(host, profile.as_ref()),
        _ => Err(wrong("give a trace, and a profile with -profile")),
    }
}
