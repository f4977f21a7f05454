//! What every request has.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use tracewell_analysis::Selection;
use tracewell_answers::Subject;
use tracewell_query::{Page, Relation, Rows, Scan};
use ts_rs::TS;

use super::table::Table;
use crate::Viewer;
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
    /// Each `COLUMN OP VALUE`, as on the command line. A leading `not ` negates one.
    r#where: Option<Vec<String>>,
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
}

impl<'a> Request<'a> {
    pub fn read(viewer: &'a Viewer, body: &[u8]) -> Result<Self> {
        let scope: Scope = serde_json::from_slice(body)?;
        let mut page: Page = serde_json::from_slice(body)?;
        page.limit = page.limit.min(MAX_PAGE_ROWS);
        let open = viewer.open();
        let trace = scope.trace.unwrap_or(0);
        let subject = open.subjects.get(trace).context("there is no second trace")?.clone();
        let selection = Selection {
            from_ns: scope.from_ns.map(|time_ns| time_ns.round() as i64),
            to_ns: scope.to_ns.map(|time_ns| time_ns.round() as i64),
            processes: scope.processes.unwrap_or_default(),
            conditions: scope.r#where.unwrap_or_default(),
        };
        Ok(Self { viewer, open, trace, subject, selection, page })
    }

    /// The rows that the request's order and page choose.
    pub fn page_of(&self, scan: &Scan) -> Result<Table> {
        let (rows, total) = scan.page(&scan.relation.offered(), &self.page)?;
        Ok(Table::new(&rows, total))
    }

    /// The same, where the request's conditions choose among an answer's own rows.
    pub fn matching_page_of(&self, rows: Arc<Rows>) -> Result<Table> {
        self.page_of(&Scan::new(rows as Arc<dyn Relation>).matching(&self.selection.conditions)?)
    }
}
