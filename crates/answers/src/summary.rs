//! What a trace holds, what was lost, and which views are empty and why.

use serde::Serialize;
use tracewell_analysis::views::{self, Advice, RowCount, View};
use tracewell_model::Machine;
use ts_rs::TS;

use crate::{Result, Subject};

/// These are in the JSON of `tracewell info`: add fields, never change one.
#[derive(Serialize, TS)]
pub struct Facts {
    pub source: String,
    pub machine: Machine,
    pub command: Option<String>,
    pub notes: Option<String>,
    pub origin_unix_ns: Option<i64>,
    /// Where a trimmed trace begins; `duration_ns` still counts from the origin.
    pub start_ns: i64,
    pub duration_ns: i64,
    pub records: u64,
    pub lost_events: u64,
    pub enabled: Option<Vec<String>>,
    pub sample_interval_ns: Option<i64>,
}

/// This is in the JSON of `tracewell info` too.
#[derive(Serialize, TS)]
pub struct Problem {
    pub name: String,
    #[ts(type = r#""info" | "warning" | "loss""#)]
    pub severity: String,
    pub count: i64,
    pub message: String,
    pub remedy: Option<String>,
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
}

pub struct ViewState {
    pub view: &'static View,
    pub count: RowCount,
    /// Why it has no rows.
    pub empty: Option<Advice>,
    /// What it lacks if it has rows, such as stacks.
    pub caveats: Vec<Advice>,
}

impl Subject {
    pub fn facts(&self) -> Facts {
        let manifest = &self.analysis.trace.manifest;
        Facts {
            source: manifest.source.clone(),
            machine: manifest.machine.clone(),
            command: manifest.command.clone(),
            notes: manifest.notes.clone(),
            origin_unix_ns: manifest.origin_unix_ns,
            start_ns: manifest.start_ns,
            duration_ns: manifest.duration_ns,
            records: manifest.records,
            lost_events: manifest.lost_events,
            enabled: manifest.enabled.clone(),
            sample_interval_ns: manifest.sample_interval_ns,
        }
    }

    /// The gravest first.
    pub fn problems(&self) -> Vec<Problem> {
        let problems = self.analysis.trace.names.diagnostics.iter().map(|row| Problem {
            name: row.name.clone(),
            severity: row.severity.clone(),
            count: row.count,
            message: row.message.clone(),
            remedy: row.remedy.clone(),
            start_ns: row.start_ns,
            end_ns: row.end_ns,
        });
        problems.collect()
    }

    /// Of the views that a summary lists.
    pub fn view_states(&self) -> Result<Vec<ViewState>> {
        let analysis = &self.analysis;
        let state = |view: &'static View| {
            let count = view.row_count(analysis)?;
            Ok(match count.rows {
                0 => ViewState { view, count, empty: Some(view.why_empty(analysis)), caveats: Vec::new() },
                _ => ViewState { view, count, empty: None, caveats: view.caveats(analysis)? },
            })
        };
        views::main_ones().map(state).collect()
    }

    /// Why a view is empty or, if its stacks are wanted, what they lack.
    pub fn gaps(&self, view: &View, wants_stacks: bool) -> Result<Vec<String>> {
        if view.is_empty(&self.analysis)? {
            return Ok(vec![format!("`{}` is empty. {}", view.name, view.why_empty(&self.analysis))]);
        }
        let caveats = if wants_stacks {
            view.caveats(&self.analysis)?
        } else {
            Vec::from_iter(view.doubt(&self.analysis))
        };
        Ok(caveats.iter().map(ToString::to_string).collect())
    }
}
