//! What a rule finds, and what it looks at.

use serde::Serialize;
use tracewell_model::{IdVec, ProcessId, Table, ThreadId, TimeRange};
use tracewell_query::{Scan, Sort};
use ts_rs::TS;

use crate::stacks::Direction;
use crate::views::View;
use crate::{Analysis, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "FindingSeverity")]
pub enum Severity {
    /// Worth knowing, and no alarm.
    Note,
    Problem,
}

/// A view's rows, as they bear a finding out.
#[derive(Clone, Debug)]
pub struct Listing {
    pub view: &'static View,
    pub by: &'static [&'static str],
    pub measures: &'static [&'static str],
    pub sort: Option<Sort>,
    pub pid: Option<u32>,
}

impl Listing {
    pub(super) fn of(view: &'static View) -> Self {
        Self { view, by: &[], measures: &[], sort: None, pid: None }
    }
}

/// The question that shows more. Each front end asks it in its own way.
#[derive(Clone, Debug)]
pub enum FollowUp {
    Summary,
    Symbols,
    Table(Listing),
    /// In the main stacks, the tree of what calls a frame or of what it calls.
    Around {
        frame: String,
        direction: Direction,
    },
    CallTree {
        view: &'static View,
        pid: Option<u32>,
    },
    Chain {
        tid: Option<u32>,
    },
    HeapObject(u32),
    SerialStretches,
    /// The findings for what led up to a mark.
    BeforeMark(TimeRange),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub title: String,
    pub evidence: String,
    pub follow_up: FollowUp,
    /// Roughly the share of the selected time that it cost.
    pub(super) weight: f64,
}

impl Finding {
    pub(super) fn problem(
        kind: &'static str,
        weight: f64,
        title: String,
        evidence: String,
        follow_up: FollowUp,
    ) -> Self {
        Self { kind, severity: Severity::Problem, title, evidence, follow_up, weight }
    }

    /// Only a note, unless `is_problem`.
    pub(super) fn note_unless(self, is_problem: bool) -> Self {
        if is_problem { self } else { Self { severity: Severity::Note, ..self } }
    }
}

/// What every rule looks at.
pub(super) struct Scope<'a> {
    pub analysis: &'a Analysis,
    pub selection: &'a Selection,
    pub span: TimeRange,
    pub chosen: Option<IdVec<ProcessId, bool>>,
}

impl Scope<'_> {
    pub fn span_ns(&self) -> f64 {
        (self.span.to_ns - self.span.from_ns).max(1) as f64
    }

    /// A table's rows in the selected time, for every process.
    pub fn rows(&self, table: &'static Table) -> Scan {
        self.analysis.rows_in(table, self.span)
    }

    pub fn has_process(&self, process: ProcessId) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen[process])
    }

    pub fn has(&self, thread: ThreadId) -> bool {
        let process = self.analysis.trace.names.threads[thread].process;
        process.map_or(self.chosen.is_none(), |process| self.has_process(process))
    }
}
