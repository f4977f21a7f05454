//! What a rule finds.

use serde::Serialize;
use tracewell_model::TimeRange;
use tracewell_query::Sort;
use ts_rs::TS;

use crate::stacks::Direction;
use crate::views::View;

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
        /// If not the selected time.
        time: Option<TimeRange>,
    },
    /// The waits for the lock with this name.
    Lock(String),
    HeapObject(u32),
    SerialStretches,
    /// The findings for what led up to a mark.
    BeforeMark(TimeRange),
}

/// What it costs, by which findings are ranked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// It is about the trace, and not about the program.
    None,
    /// A share of a whole that is not the user's time, as in a profile with no times.
    Share(f64),
    Time {
        ns: f64,
    },
    /// A leak or a deadlock gets worse for as long as the program runs.
    Unbounded,
}

impl Cost {
    pub fn time_ns(self) -> Option<f64> {
        if let Self::Time { ns } = self { Some(ns) } else { None }
    }

    /// Of a time of this length. What has no bound is more than all of it.
    pub fn share_of(self, whole_ns: f64) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Share(share) => Some(share),
            Self::Time { ns } => Some((ns / whole_ns).min(1.0)),
            Self::Unbounded => Some(f64::INFINITY),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub cost: Cost,
    pub title: String,
    pub evidence: String,
    /// More evidence, taken from command lines or from a probe's arguments, which a page that is sent on leaves out.
    pub private_evidence: Option<String>,
    /// What to try.
    pub next_step: String,
    pub follow_up: FollowUp,
}

impl Finding {
    /// A problem with nothing said of it yet, to complete with `..`.
    pub(super) fn new(kind: &'static str, cost: Cost, follow_up: FollowUp) -> Self {
        Self {
            kind,
            severity: Severity::Problem,
            cost,
            title: String::new(),
            evidence: String::new(),
            private_evidence: None,
            next_step: String::new(),
            follow_up,
        }
    }

    /// Only a note, unless `is_problem`.
    pub(super) fn note_unless(self, is_problem: bool) -> Self {
        if is_problem { self } else { Self { severity: Severity::Note, ..self } }
    }
}
