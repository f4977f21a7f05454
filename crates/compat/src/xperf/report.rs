//! What an action works with: the trace, its own options, and the time that they select.

use std::str::FromStr;

use anyhow::Result;
use tracewell_analysis::views::View;
use tracewell_analysis::{Analysis, Selection};
use tracewell_answers::Subject;
use tracewell_model::TimeRange;
use tracewell_query::Scan;

use crate::clauses::Clause;
use crate::host::Host;

/// A damaged trace may claim any number.
const MOST_CPU_COLUMNS: u32 = 4096;

pub struct Report<'a> {
    pub host: &'a dyn Host,
    pub subject: &'a Subject,
    pub analysis: &'a Analysis,
    pub selection: Selection,
    options: &'a [&'a Clause],
}

impl<'a> Report<'a> {
    pub fn new(host: &'a dyn Host, subject: &'a Subject, options: &'a [&'a Clause]) -> Result<Self> {
        let mut report =
            Self { host, subject, analysis: &subject.analysis, selection: Selection::default(), options };
        if let Some(option) = report.option("range") {
            let range = option.range("us")?;
            report.selection.from_ns = Some(range.from_ns);
            report.selection.to_ns = Some(range.to_ns);
        }
        Ok(report)
    }

    pub fn option(&self, name: &str) -> Option<&'a Clause> {
        self.options.iter().copied().find(|option| option.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.option(name).is_some()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn arguments(&self, name: &str) -> &'a [String] {
        self.option(name).map_or(&[], |option| &option.arguments)
    }

    /// The argument of an option that may stand alone.
    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.option(name).filter(|option| !option.arguments.is_empty()).map(Clause::number).transpose()
    }

    /// The selected time that lies within the trace.
    pub fn span(&self) -> TimeRange {
        self.analysis.span(&self.selection)
    }

    /// How many CPUs get a column.
    pub fn cpu_columns(&self) -> usize {
        self.analysis.trace.manifest.machine.cpus.map_or(1, u32::from).clamp(1, MOST_CPU_COLUMNS) as usize
    }

    pub fn lost_buffers(&self) -> i64 {
        let diagnostics = self.analysis.trace.names.diagnostics.iter();
        diagnostics.filter(|row| row.name == "lost_buffers").map(|row| row.count).sum()
    }

    /// The rows of a view in the selected time.
    pub fn rows(&self, view: &View) -> Result<Scan> {
        Ok(view.scan(self.analysis, &self.selection, &[])?)
    }

    pub fn rows_where(&self, view: &View, conditions: &[impl AsRef<str>]) -> Result<Scan> {
        Ok(self.rows(view)?.matching(conditions)?)
    }

    /// Whether the trace has such rows at any time. If not, having none in the selected time says nothing.
    pub fn was_recorded(&self, view: &View, conditions: &[impl AsRef<str>]) -> Result<bool> {
        Ok(!view.whole(self.analysis)?.matching(conditions)?.is_empty()?)
    }
}

/// The condition that a column holds any of these values.
pub fn one_of(column: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let patterns: Vec<String> = values.into_iter().map(|value| regex::escape(value.as_ref())).collect();
    format!("{column} ~ \"^({})$\"", patterns.join("|"))
}
