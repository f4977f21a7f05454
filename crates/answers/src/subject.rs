//! An open trace or set, with the answers that are asked for again and again.

use std::path::PathBuf;

use tracewell_analysis::Analysis;
use tracewell_analysis::heap::{DEFAULT_PRIORITIES, Priorities};
use tracewell_base::Memo;

use crate::Result;

pub struct Subject {
    pub analysis: Analysis,
    /// Those that it was opened from.
    pub files: Vec<PathBuf>,
    pub(crate) kept: Memo,
}

impl Subject {
    pub fn new(analysis: Analysis, files: Vec<PathBuf>) -> Self {
        Self { analysis, files, kept: Memo::default() }
    }

    /// The same heap snapshots, with owners chosen by the rules of `list` before the usual ones.
    pub fn with_priorities(&self, list: &str) -> Result<Self> {
        // A fault is shown in the user's own list.
        Priorities::parse(list)?;
        let rules = Priorities::parse(&format!("{list};{DEFAULT_PRIORITIES}"))?;
        Ok(Self::new(self.analysis.with_priorities(&rules)?, self.files.clone()))
    }
}
