//! The zip that goes with a bug report.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tracewell_analysis::Selection;
use tracewell_answers::Opening;
use tracewell_base::Progress;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::scenarios::Scenario;
use super::stage::Stage;

pub const CONTENTS: &str = "these results, the version of this program, its messages, and scrubbed recordings of \
    the test's own workload. It holds no raw log, and nothing of other programs.";

#[derive(Default)]
pub struct Bundle {
    messages: String,
    recordings: Vec<PathBuf>,
}

fn scrubbed(file: &Path) -> Result<Vec<u8>> {
    let progress = Progress::default();
    let whole = Opening::default().load(&[file.into()], &progress)?;
    let trace = whole.narrowed(&Selection::default(), true, &progress)?.trace;
    let mut bytes = Cursor::new(Vec::new());
    tracewell_store::write_trace(&trace, &mut bytes, &progress)?;
    Ok(bytes.into_inner())
}

impl Bundle {
    pub fn add(&mut self, scenario: &Scenario, stage: &Stage) {
        self.messages += &format!("== {}\n{}\n", scenario.name, stage.messages());
        self.recordings.extend(stage.files().into_iter().filter(|_| !scenario.is_of_machine));
    }

    /// `folder` is the test's own. Its path is left out, since it may hold the user's name.
    pub fn write(mut self, path: &Path, lines: &[String], folder: &Path) -> Result<()> {
        let mut entries = Vec::new();
        for file in &self.recordings {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match scrubbed(file) {
                Ok(bytes) => entries.push((name, bytes)),
                Err(error) => self.messages += &format!("{name} is left out: {error:#}\n"),
            }
        }
        let (version, system, cpu) =
            (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
        let results = format!(
            "tracewell {version} on {system}, {cpu}\nThis zip holds {CONTENTS}\n\n{}\n",
            lines.join("\n")
        );
        for (name, text) in [("results.txt", results), ("messages.txt", self.messages)] {
            entries.push((name.into(), text.replace(&*folder.to_string_lossy(), "FOLDER").into()));
        }
        tracewell_base::write_atomically(path, |file| {
            let mut zip = ZipWriter::new(file);
            for (name, bytes) in &entries {
                zip.start_file(name, SimpleFileOptions::default())?;
                zip.write_all(bytes)?;
            }
            zip.finish()?;
            Ok(())
        })
    }
}
