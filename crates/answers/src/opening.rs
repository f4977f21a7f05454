//! From files to a trace that can be asked about.

use std::path::PathBuf;

use tracewell_analysis::{Analysis, Selection, human};
use tracewell_base::{Progress, Replacing};
use tracewell_engine::{CopyOptions, OpenOptions, Overwriting, SymbolOptions};
use tracewell_model::{Severity, Trace};

use crate::{Naming, Subject};

/// How traces are opened.
#[derive(Default)]
pub struct Opening {
    pub options: OpenOptions,
    /// `None` looks nothing up.
    pub symbols: Option<SymbolOptions>,
}

/// A trace that can still be changed or saved.
pub struct Loaded {
    pub trace: Trace,
    pub files: Vec<PathBuf>,
    /// What a person should be told: what it lost, and what kept its frames from being named.
    pub notes: Vec<String>,
}

impl Opening {
    /// The places that are read for these files. A recording that is not saved yet is read from its journal.
    pub fn places(files: &[PathBuf]) -> Vec<PathBuf> {
        files
            .iter()
            .map(|file| tracewell_record::unsaved_recording(file).unwrap_or_else(|| file.clone()))
            .collect()
    }

    /// What a command that reads these files may write over.
    pub fn overwriting(&self, files: &[PathBuf], replacing: Replacing) -> Overwriting {
        Overwriting::new(replacing, &[&Self::places(files), files].concat(), &self.options)
    }

    /// Reads files as one trace.
    pub fn load(&self, files: &[PathBuf], progress: &Progress) -> anyhow::Result<Loaded> {
        let places = Self::places(files);
        let options = OpenOptions { recorder: Some(tracewell_record::FOR_READERS), ..self.options.clone() };
        let mut loaded = Loaded::new(tracewell_engine::open(&places, &options, progress)?, files.into());
        let unsaved = files.iter().zip(&places).filter(|(file, place)| file != place);
        let notes = unsaved
            .map(|(file, _)| format!("{} is not saved yet; this is what it holds so far.", file.display()));
        loaded.notes.splice(..0, notes);
        if let Some(options) = &self.symbols {
            let naming = Naming::apply(&mut loaded.trace, files, options, progress)?;
            loaded.notes.extend(naming.notes);
        }
        Ok(loaded)
    }
}

fn warnings(trace: &Trace) -> Vec<String> {
    let problems = trace.names.diagnostics.iter().filter(|problem| problem.level() > Severity::Info);
    let warnings = problems.map(|problem| {
        let times = if problem.count > 1 {
            format!(" [{} times]", human::count(problem.count as f64))
        } else {
            String::new()
        };
        let remedy = problem.remedy.as_ref().map_or(String::new(), |remedy| format!(". {remedy}"));
        format!("warning: {}{times}{remedy}", problem.message.trim_end_matches('.'))
    });
    warnings.collect()
}

impl Loaded {
    /// `trace` was made from `files`, or saved to them.
    pub fn new(trace: Trace, files: Vec<PathBuf>) -> Self {
        Self { notes: warnings(&trace), trace, files }
    }

    /// A copy with only the selected time and processes; and if `scrubs`, with only what is safe to send.
    pub fn narrowed(
        mut self,
        selection: &Selection,
        scrubs: bool,
        progress: &Progress,
    ) -> anyhow::Result<Self> {
        if *selection == Selection::default() && !scrubs {
            tracewell_engine::mark_as_copy(&mut self.trace)?;
            return Ok(self);
        }
        // Scrubbing changes the names by which processes are chosen.
        let keep = CopyOptions {
            range: selection.range(),
            processes: selection.chosen_processes(&self.trace.names)?,
            ..CopyOptions::default()
        };
        if scrubs {
            self.trace = tracewell_engine::scrub(self.trace)?;
        }
        self.trace = tracewell_engine::combine(&[self.trace], &keep, &std::env::temp_dir(), progress)?;
        Ok(self)
    }

    pub fn into_subject(self) -> Subject {
        Subject::new(Analysis::new(self.trace), self.files)
    }

    /// For a front end that asks many questions: it keeps far more of the decoded columns.
    pub fn into_browsed_subject(self) -> Subject {
        const CACHE_BYTES: usize = 2 << 30;
        Subject::new(Analysis::with_cache(self.trace, CACHE_BYTES), self.files)
    }
}

/// The files' names, without their folders.
pub fn title(files: &[PathBuf]) -> String {
    let names = files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy());
    names.collect::<Vec<_>>().join(", ")
}
