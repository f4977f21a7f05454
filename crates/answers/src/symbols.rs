//! Names for a trace's frames, and what came of looking for them.

use std::path::PathBuf;

use tracewell_base::{FastSet, Progress};
use tracewell_engine::{ModuleReport, SymbolOptions, Symbolizer};
use tracewell_model::tables::Module;
use tracewell_model::{Names, Trace};
use tracewell_query::{Rows, Unit};

use crate::{Result, Subject};

pub struct Naming {
    pub modules: Vec<ModuleReport>,
    /// Servers that failed, or that could have been asked.
    pub notes: Vec<String>,
}

impl Naming {
    /// Names the frames of a trace that was opened from `files`.
    pub fn apply(
        trace: &mut Trace,
        files: &[PathBuf],
        options: &SymbolOptions,
        progress: &Progress,
    ) -> Result<Self> {
        let symbolizer = Symbolizer::new(trace, files, options);
        let modules = symbolizer.name_frames(trace, progress)?;
        Ok(Self { notes: symbolizer.advice(&trace.names, &modules), modules })
    }
}

pub fn symbol_rows(names: &Names, reports: &[ModuleReport]) -> Rows {
    let each = || reports.iter();
    let modules = || each().map(|report| &names.modules[report.module]);
    let used = each().map(|report| report.attempts.iter().rfind(|attempt| attempt.problem.is_none()));
    let tried =
        each().map(|report| report.attempts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    Rows::default()
        .with("module", "The name that its frames have.", modules().map(|module| Some(module.short_name())))
        .with("path", "Where it was on the recorded machine.", modules().map(|module| Some(&*module.path)))
        .with_numbers(
            "samples",
            Unit::Count,
            "The samples that enter it.",
            each().map(|report| Some(report.samples as i64)),
        )
        .with_numbers("frames", Unit::Count, "Its distinct frames.", each().map(|report| Some(report.frames)))
        .with_numbers(
            "named_frames",
            Unit::Count,
            "Those that have names.",
            each().map(|report| Some(report.named_frames)),
        )
        .with("symbol_file", "Where its symbols were found.", used.map(|attempt| Some(&*attempt?.place)))
        .with("tried", "A line for each place that was tried, with what came of it.", tried.map(Some))
}

fn is_on_microsofts_server(module: &Module) -> bool {
    let path = module.path.to_lowercase();
    module.pdb_guid.is_some() && (path.contains(r"\windows\") || path.starts_with(r"\systemroot"))
}

impl Subject {
    /// The same trace, with the names that `options` find.
    pub fn with_symbols(&self, options: &SymbolOptions, progress: &Progress) -> Result<(Self, Naming)> {
        let (analysis, naming) =
            self.analysis.changed(|trace| Naming::apply(trace, &self.files, options, progress));
        Ok((Self::new(analysis, self.files.clone()), naming?))
    }

    /// How many of Windows' own modules have frames with no name.
    pub fn unnamed_windows_modules(&self) -> usize {
        let names = &self.analysis.trace.names;
        let unnamed = names
            .frames
            .entries()
            .filter(|&(id, frame)| frame.name.is_none() && names.symbols(id).is_empty());
        let modules: FastSet<_> = unnamed.filter_map(|(_, frame)| frame.module).collect();
        modules.into_iter().filter(|&module| is_on_microsofts_server(&names.modules[module])).count()
    }
}
