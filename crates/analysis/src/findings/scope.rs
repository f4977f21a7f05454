//! What every rule looks at.

use tracewell_model::tables::Wait;
use tracewell_model::{IdVec, ProcessId, Row, StackId, Table, ThreadId, TimeRange};
use tracewell_query::Scan;

use super::finding::{Cost, Finding, FollowUp};
use super::ledger::{Activity, Charge};
use crate::place::Place;
use crate::schedule::Schedule;
use crate::{Analysis, Selection};

/// A cause is a problem if it cost this share of the time, and this long.
const PROBLEM_SHARE: f64 = 0.2;
const SHORTEST_NS: f64 = 50e6;
/// Under this share it is not even a note.
const NOTED_SHARE: f64 = 0.05;
/// One wait of this length is felt however long the trace, if it cost this share of the time in which there was work.
const STALL_NS: i64 = 100_000_000;
const STALL_SHARE: f64 = 0.25;

pub(super) struct Scope<'a> {
    pub analysis: &'a Analysis,
    pub schedule: &'a Schedule,
    pub selection: &'a Selection,
    pub span: TimeRange,
    pub chosen: Option<IdVec<ProcessId, bool>>,
    /// The time in which anything had work to do.
    pub busy_ns: f64,
}

impl<'a> Scope<'a> {
    pub fn span_ns(&self) -> f64 {
        (self.span.to_ns - self.span.from_ns).max(1) as f64
    }

    /// A table's rows in the selected time, for every process.
    pub fn rows(&self, table: &'static Table) -> Scan {
        self.analysis.rows_in(table, self.span)
    }

    pub fn has_waits(&self) -> bool {
        self.analysis.trace.row_count(Wait::TABLE) > 0
    }

    pub fn has_process(&self, process: ProcessId) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen[process])
    }

    pub fn has(&self, thread: ThreadId) -> bool {
        self.process_of(thread).map_or(self.chosen.is_none(), |process| self.has_process(process))
    }

    pub fn process_of(&self, thread: ThreadId) -> Option<ProcessId> {
        self.analysis.trace.names.threads[thread].process
    }

    pub fn program_of(&self, thread: ThreadId) -> &'a str {
        let process = self.analysis.trace.names.process_of(thread);
        process.and_then(|process| process.name.as_deref()).unwrap_or("an unknown process")
    }

    pub fn stack_of(&self, activity: Activity) -> Option<StackId> {
        match activity {
            Activity::Running(stack) => stack,
            Activity::HandOver(manner) | Activity::Ready(manner) | Activity::Blocked(manner) => {
                self.schedule.facts(manner).stack
            }
            Activity::Unheld | Activity::NotRecorded => None,
        }
    }

    pub fn place_of(&self, charge: &Charge) -> Place<'a> {
        self.analysis.place(self.stack_of(charge.activity))
    }

    pub fn chain_from(&self, thread: ThreadId) -> FollowUp {
        FollowUp::Chain { tid: self.analysis.trace.names.threads[thread].tid, time: None }
    }

    pub fn share_in_words(&self, cost_ns: f64) -> String {
        format!("{:.0}% of the time", (100.0 * cost_ns / self.span_ns()).min(100.0))
    }

    pub fn is_substantial(&self, cost_ns: f64) -> bool {
        cost_ns >= SHORTEST_NS.max(PROBLEM_SHARE * self.span_ns())
    }

    pub fn is_stall(&self, cost_ns: f64, longest_ns: i64) -> bool {
        longest_ns >= STALL_NS && cost_ns >= SHORTEST_NS.max(STALL_SHARE * self.busy_ns)
    }

    pub fn is_worth_noting(&self, cost_ns: f64) -> bool {
        cost_ns >= (SHORTEST_NS / 2.0).max(NOTED_SHARE * self.span_ns())
    }

    /// A problem or a note, as its cost decides.
    pub fn finding(&self, kind: &'static str, cost_ns: f64, follow_up: FollowUp) -> Finding {
        let cost = Cost::Time { ns: cost_ns.min(self.span_ns()) };
        Finding::new(kind, cost, follow_up).note_unless(self.is_substantial(cost_ns))
    }
}
