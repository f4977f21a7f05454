//! What a trace holds, what was lost, and which views are empty and why.

use serde::Serialize;
use tracewell_model::Machine;

use crate::views::{self, Advice};
use crate::{Analysis, Result};

/// This is the JSON of `tracewell info`: add fields, never change one.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    pub source: &'a str,
    pub machine: &'a Machine,
    pub command: Option<&'a str>,
    pub notes: Option<&'a str>,
    pub origin_unix_ns: Option<i64>,
    /// Where a trimmed trace begins; `duration_ns` still counts from the origin.
    pub start_ns: i64,
    pub duration_ns: i64,
    pub records: u64,
    pub lost_events: u64,
    pub enabled: Option<&'a [String]>,
    pub sample_interval_ns: Option<i64>,
    pub views: Vec<ViewStatus>,
    pub diagnostics: Vec<Problem<'a>>,
}

#[derive(Debug, Serialize)]
pub struct ViewStatus {
    pub name: &'static str,
    pub question: &'static str,
    pub rows: usize,
    /// `rows` is a guess, since counting would read a large table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_estimate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_empty: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// What a view that has rows lacks, such as stacks.
    pub caveats: Vec<Advice>,
}

#[derive(Debug, Serialize)]
pub struct Problem<'a> {
    pub name: &'a str,
    pub severity: &'a str,
    pub count: i64,
    pub message: &'a str,
    pub remedy: Option<&'a str>,
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
}

impl Analysis {
    pub fn problems(&self) -> Vec<Problem<'_>> {
        let diagnostics = self.trace.names.diagnostics.iter().map(|row| Problem {
            name: &row.name,
            severity: &row.severity,
            count: row.count,
            message: &row.message,
            remedy: row.remedy.as_deref(),
            start_ns: row.start_ns,
            end_ns: row.end_ns,
        });
        diagnostics.collect()
    }

    pub fn summary(&self) -> Result<Summary<'_>> {
        let manifest = &self.trace.manifest;
        let views = views::main_ones().map(|view| {
            let estimate = view.estimated_row_count(self, 1 << 20)?;
            let rows = estimate.map_or_else(|| view.row_count(self), Ok)?;
            let (why_empty, remedy) =
                (rows == 0).then(|| view.why_empty(self)).map(|advice| (advice.why, advice.remedy)).unzip();
            let caveats = if rows == 0 { Vec::new() } else { view.caveats(self)? };
            Ok(ViewStatus {
                name: view.name,
                question: view.question,
                rows,
                is_estimate: estimate.is_some(),
                why_empty,
                remedy,
                caveats,
            })
        });
        Ok(Summary {
            source: &manifest.source,
            machine: &manifest.machine,
            command: manifest.command.as_deref(),
            notes: manifest.notes.as_deref(),
            origin_unix_ns: manifest.origin_unix_ns,
            start_ns: manifest.start_ns,
            duration_ns: manifest.duration_ns,
            records: manifest.records,
            lost_events: manifest.lost_events,
            enabled: manifest.enabled.as_deref(),
            sample_interval_ns: manifest.sample_interval_ns,
            views: views.collect::<Result<_>>()?,
            diagnostics: self.problems(),
        })
    }
}
