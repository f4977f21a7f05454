//! A function's source, with the cost of each line.

use serde::Serialize;
use tracewell_analysis::stacks::{AnnotatedLine, Lines};
use tracewell_engine::{SymbolOptions, Symbolizer};
use ts_rs::TS;

use crate::Subject;

#[derive(Serialize, TS)]
pub struct SourceFile {
    pub function: String,
    /// As the compiler saw it.
    pub file: String,
    /// Where it was found, if it was.
    pub origin: Option<String>,
    /// Whether it is the version that was compiled, where that can be told.
    pub matches: Option<bool>,
    pub tried: Vec<String>,
    pub lines: Vec<AnnotatedLine>,
}

impl Subject {
    /// Only the files that `lines` name are looked for. `context` lines are shown around each one that has a cost.
    pub fn source_files(&self, lines: &Lines<'_>, options: &SymbolOptions, context: u32) -> Vec<SourceFile> {
        let trace = &self.analysis.trace;
        let symbolizer = Symbolizer::new(trace, &self.files, options);
        let files = lines.by_file().into_iter().map(|costs| {
            let place = costs.place;
            let mut log = Vec::new();
            let source = symbolizer.source(
                place.module.map(|module| &trace.names.modules[module]),
                &place.file,
                &mut log,
            );
            SourceFile {
                function: place.function.short().into(),
                file: place.file.clone(),
                matches: source.as_ref().and_then(|source| source.matches),
                tried: log.iter().map(ToString::to_string).collect(),
                lines: costs.annotate(source.as_ref().map(|source| &*source.text), context),
                origin: source.map(|source| source.origin),
            }
        });
        files.collect()
    }
}
