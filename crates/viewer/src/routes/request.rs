//! What every request has.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracewell_analysis::Selection;
use tracewell_answers::{Command, Subject};
use tracewell_query::{Page, Relation, Rows, Scan};
use ts_rs::TS;

use crate::Viewer;
use crate::table::Table;
use crate::viewer::Open;

/// More than any screen shows. An export has no limit.
const MAX_PAGE_ROWS: usize = 10_000;

/// Which rows.
#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct Scope {
    /// 1 for the second of two traces that are compared.
    trace: Option<usize>,
    from_ns: Option<f64>,
    to_ns: Option<f64>,
    /// Pids or names.
    processes: Option<Vec<String>>,
    /// In a comparison: the trace whose pids those are. They then stand for their names, which a trace may lack.
    pids_of: Option<usize>,
    /// Each `COLUMN OP VALUE`, as on the command line. A leading `not ` negates one.
    r#where: Option<Vec<String>>,
    /// For heap snapshots: rules for choosing owners, which go before the usual ones.
    priorities: Option<String>,
}

/// For a route whose request has no members of its own.
#[derive(Deserialize, TS)]
#[ts(type = "unknown")]
pub struct Nothing {}

pub struct Request<'a> {
    pub viewer: &'a Viewer,
    /// What was open when the request came.
    pub open: Arc<Open>,
    pub trace: usize,
    pub subject: Arc<Subject>,
    pub selection: Selection,
    pub page: Page,
    pub is_of_comparison: bool,
    priorities: Option<String>,
    body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn read(viewer: &'a Viewer, body: &'a [u8]) -> Result<Self> {
        let scope: Scope = serde_json::from_slice(body)?;
        let mut page: Page = serde_json::from_slice(body)?;
        page.limit = page.limit.min(MAX_PAGE_ROWS);
        let open = match &scope.priorities {
            Some(list) => viewer.open().with_priorities(list)?,
            None => viewer.open(),
        };
        let trace = scope.trace.unwrap_or(0);
        let subject = open.subject(trace)?.clone();
        let mut selection = Selection {
            from_ns: scope.from_ns.map(|time_ns| time_ns.round() as i64),
            to_ns: scope.to_ns.map(|time_ns| time_ns.round() as i64),
            processes: scope.processes.unwrap_or_default(),
            conditions: scope.r#where.unwrap_or_default(),
        };
        if let Some(trace) = scope.pids_of {
            selection = selection.with_pids_as_names(&open.subject(trace)?.analysis.trace.names);
        }
        let (is_of_comparison, priorities) = (scope.pids_of.is_some(), scope.priorities);
        Ok(Self { viewer, open, trace, subject, selection, page, is_of_comparison, priorities, body })
    }

    /// Those that its route has beside the common ones.
    pub fn members<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(self.body)?)
    }

    /// For one side of a comparison, only as far as that has the processes.
    pub fn selection_in(&self, subject: &Subject) -> Selection {
        let names = &subject.analysis.trace.names;
        if self.is_of_comparison { self.selection.as_far_as_in(names) } else { self.selection.clone() }
    }

    /// The rows that the request's order and page choose.
    pub fn page_of(&self, scan: &Scan) -> Result<Table> {
        let (rows, total) = scan.page(&scan.relation.offered(), &self.page)?;
        Ok(Table::new(&rows, total))
    }

    /// Those of an answer's own rows that the request's conditions choose.
    pub fn matching(&self, rows: Arc<Rows>) -> Result<Scan> {
        Ok(Scan::new(rows as Arc<dyn Relation>).matching(&self.selection.conditions)?)
    }

    /// What a command must select, which reads the files and not what was opened of them.
    pub fn selection_in_files(&self) -> Selection {
        let (asked, opened) = (&self.selection, &self.open.reading.selection);
        Selection {
            from_ns: asked.from_ns.max(opened.from_ns),
            to_ns: asked.to_ns.into_iter().chain(opened.to_ns).min(),
            processes: if asked.processes.is_empty() { &opened.processes } else { &asked.processes }.clone(),
            conditions: asked.conditions.clone(),
        }
    }

    /// With the options by which the traces were read, for a command that has `--priority`.
    pub fn reading_heaps(&self, command: Command) -> Command {
        command.with_each("--priority", &self.priorities).with_words(&self.open.reading.options)
    }

    /// The same for any other.
    pub fn reading(&self, command: Command) -> Result<Command> {
        ensure!(self.priorities.is_none(), "the command for this table takes no priorities");
        Ok(self.reading_heaps(command))
    }
}
