//! The page for a set of traces. Its stacks are those of the view `costs`.

use serde::Deserialize;
use serde_json::Value as Json;
use tracewell_analysis::{Result, Rows, Selection};

use super::{Request, page_of};
use crate::Failure;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Query {
    /// Conditions on the traces; `where` chooses among the answer's rows.
    traces: Vec<String>,
    focus: Option<String>,
    by: String,
    base: Vec<String>,
    test: Vec<String>,
}

fn answer(
    request: &Request<'_>,
    route: &str,
    rows: impl FnOnce(&Query, &Selection) -> Result<Rows>,
) -> std::result::Result<Json, Failure> {
    let query: Query = request.read()?;
    let selection = Selection { conditions: query.traces.clone(), ..Selection::default() };
    page_of(request, &*request.loaded.results.get((route, &query), || rows(&query, &selection))?)
}

pub fn trend(request: &Request<'_>) -> std::result::Result<Json, Failure> {
    answer(request, "trend", |query, selection| {
        request.analysis.trend(selection, query.focus.as_deref(), &query.by)
    })
}

pub fn outliers(request: &Request<'_>) -> std::result::Result<Json, Failure> {
    answer(request, "outliers", |_, selection| request.analysis.outliers(selection))
}

pub fn difference(request: &Request<'_>) -> std::result::Result<Json, Failure> {
    answer(request, "difference", |query, selection| {
        request.analysis.compare_groups(selection, &query.base, &query.test)
    })
}
