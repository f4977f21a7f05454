//! Rows, pivots, graphs and SQL.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracewell_analysis::views;
use tracewell_answers::listing::write_csv;
use tracewell_answers::{GroupPath, Grouping, Question, TableQuery, TimelineQuery};
use tracewell_query::Scan;
use tracewell_query::graph::{Lanes, Timeline};
use ts_rs::TS;

use super::request::Request;
use super::table::{Cell, Field, Table};

const DEFAULT_SERIES: usize = 7;
const MAX_SERIES: usize = 64;

/// A view, or one node of its tree of groups. Any of an event's own fields may be named as a column.
#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct Place {
    view: String,
    /// A stack column takes one level for each frame.
    by: Option<Vec<String>>,
    /// The keys of the groups from the top down.
    path: Option<Vec<String>>,
}

impl Place {
    fn within(self, request: &Request<'_>) -> Result<GroupPath> {
        Ok(GroupPath {
            view: views::find(&self.view)?,
            selection: request.selection.clone(),
            by: self.by.unwrap_or_default(),
            path: self.path.unwrap_or_default(),
        })
    }
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct RowsRequest {
    #[serde(flatten)]
    place: Place,
    columns: Option<Vec<String>>,
}

pub fn rows(request: &Request<'_>, RowsRequest { place, columns }: RowsRequest) -> Result<Table> {
    let (rows, total) =
        request.subject.page_of_rows(&place.within(request)?, &columns.unwrap_or_default(), &request.page)?;
    Ok(Table::new(&rows, total))
}

/// `sort.column` is one of the measures; any other name sorts by the labels.
#[derive(Deserialize, TS)]
pub struct PivotRequest {
    #[serde(flatten)]
    place: Place,
    measures: Vec<String>,
}

#[derive(Serialize, TS)]
struct Branch {
    key: String,
    label: Cell,
    column: String,
    condition: String,
    /// If not, it has only plain rows under it.
    expandable: bool,
    values: Vec<Cell>,
}

/// The children of one node.
#[derive(Serialize, TS)]
pub struct Branches {
    /// Each is named as it was asked for.
    measures: Vec<Field>,
    total: usize,
    totals: Vec<Cell>,
    rows: Vec<Branch>,
}

pub fn pivot(request: &Request<'_>, PivotRequest { place, measures }: PivotRequest) -> Result<Branches> {
    let found = request.subject.branches(&place.within(request)?, &measures, &request.page)?;
    let cells = |numbers: Vec<_>| numbers.into_iter().map(Cell::of_number).collect();
    let rows = found.shown.into_iter().map(|branch| Branch {
        key: branch.key,
        label: Cell::new(&branch.label),
        column: branch.column,
        condition: branch.condition,
        expandable: branch.is_expandable,
        values: cells(branch.values),
    });
    let measures = found.measures.iter().zip(measures).map(|(field, name)| Field::new(field).named(name));
    Ok(Branches {
        measures: measures.collect(),
        total: found.count,
        rows: rows.collect(),
        totals: cells(found.totals),
    })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields = nullable)]
pub struct TimelineRequest {
    #[serde(flatten)]
    place: Place,
    /// How many steps.
    width: f64,
    split: Option<String>,
    /// So many of the largest series come first, then the rest as one.
    top: Option<usize>,
}

pub fn timeline(request: &Request<'_>, asked: TimelineRequest) -> Result<Timeline> {
    let series = asked.top.unwrap_or(DEFAULT_SERIES).min(MAX_SERIES);
    let query = TimelineQuery { split: asked.split, steps: asked.width as usize, series };
    Ok(request.subject.timeline(&asked.place.within(request)?, &query)?)
}

#[derive(Deserialize, TS)]
pub struct LanesRequest {
    #[serde(flatten)]
    place: Place,
    /// Neighbours are merged at this many pixels.
    width: f64,
}

pub fn lanes(request: &Request<'_>, LanesRequest { place, width }: LanesRequest) -> Result<Lanes> {
    Ok(request.subject.lanes(&place.within(request)?, width as usize, &request.page)?)
}

/// Rows as CSV, or with `measures` a flat list of groups.
#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct ExportRequest {
    view: String,
    by: Option<Vec<String>>,
    measures: Option<Vec<String>>,
    columns: Option<Vec<String>>,
}

pub fn export(request: &Request<'_>, asked: ExportRequest) -> Result<Vec<u8>> {
    let rows = TableQuery::rows(views::find(&asked.view)?, request.selection.clone());
    let query = match asked.measures.filter(|measures| !measures.is_empty()) {
        Some(measures) => TableQuery {
            grouping: Some(Grouping { by: asked.by.unwrap_or_default(), measures, depth: None }),
            ..rows
        },
        None => TableQuery { columns: asked.columns.unwrap_or_default(), ..rows },
    };
    let mut text = Vec::new();
    write_csv(&mut text, &request.subject.table(&query)?.listing, usize::MAX)?;
    Ok(text)
}

#[derive(Deserialize, TS)]
pub struct SqlRequest {
    query: String,
}

pub fn sql(request: &Request<'_>, SqlRequest { query }: SqlRequest) -> Result<Table> {
    request.page_of(&Scan::new(
        request.subject.rows(&Question::Sql { query, selection: request.selection.clone() })?,
    ))
}
