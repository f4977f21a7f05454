//! Rows, pivots, graphs and SQL.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracewell_analysis::views;
use tracewell_answers::listing::Listing;
use tracewell_answers::{Command, GroupPath, Grouping, Question, TableQuery, TimelineQuery};
use tracewell_query::graph::{LaneRows, Lanes, Timeline};
use tracewell_query::{Scan, Sort};
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;
use crate::table::{Cell, Field, Table};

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
    let columns = columns.unwrap_or_default();
    let (rows, total) = request.subject.page_of_rows(&place.within(request)?, &columns, &request.page)?;
    // An event's `PID` beside `pid` would otherwise be `PID_2`.
    Ok(Table::new(&rows, total).named(columns))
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

/// The conditions choose the lane, and the range the part of it.
#[derive(Deserialize, TS)]
pub struct LaneRowsRequest {
    #[serde(flatten)]
    place: Place,
    label: String,
}

pub fn lane_rows(
    request: &Request<'_>,
    LaneRowsRequest { place, label }: LaneRowsRequest,
) -> Result<LaneRows> {
    Ok(request.subject.lane_rows(&place.within(request)?, &label)?)
}

/// A flat list of groups.
#[derive(Deserialize, TS)]
pub struct GroupsRequest {
    view: String,
    by: Vec<String>,
    measures: Vec<String>,
}

/// A request for what `report` prints.
trait OfView {
    fn query(&self, request: &Request<'_>, shown: &[String]) -> Result<TableQuery>;
}

fn sorted_rows(view: &str, request: &Request<'_>) -> Result<TableQuery> {
    Ok(TableQuery {
        sort: request.page.sort.clone(),
        ..TableQuery::rows(views::find(view)?, request.selection.clone())
    })
}

impl OfView for RowsRequest {
    fn query(&self, request: &Request<'_>, shown: &[String]) -> Result<TableQuery> {
        Ok(TableQuery { columns: shown.into(), ..sorted_rows(&self.place.view, request)? })
    }
}

impl OfView for GroupsRequest {
    fn query(&self, request: &Request<'_>, _: &[String]) -> Result<TableQuery> {
        let grouping = Grouping { by: self.by.clone(), measures: self.measures.clone(), depth: None };
        Ok(TableQuery { grouping: Some(grouping), ..sorted_rows(&self.view, request)? })
    }
}

/// A tree is taken out as the list of its innermost groups.
impl OfView for PivotRequest {
    fn query(&self, request: &Request<'_>, shown: &[String]) -> Result<TableQuery> {
        let (by, measures) = (self.place.by.clone().unwrap_or_default(), self.measures.clone());
        let sort = request.page.sort.clone().map(|sort| match by.first() {
            Some(first) if !measures.contains(&sort.column) => Sort { column: first.clone(), ..sort },
            _ => sort,
        });
        Ok(TableQuery {
            sort,
            ..GroupsRequest { view: self.place.view.clone(), by, measures }.query(request, shown)?
        })
    }
}

impl<Asked: OfView> Listed for Asked {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        Ok(request.subject.table(&TableQuery { sort: None, ..self.query(request, &[])? })?.listing.scan)
    }

    fn command(&self, request: &Request<'_>, shown: &[String]) -> Result<Command> {
        let query = TableQuery { selection: request.selection_in_files(), ..self.query(request, shown)? };
        request.reading(Command::of_table(&query, &request.subject.files))
    }

    fn export(&self, request: &Request<'_>, shown: &[String]) -> Result<Listing> {
        Ok(request.subject.table(&self.query(request, shown)?)?.listing)
    }
}

#[derive(Deserialize, TS)]
pub struct SqlRequest {
    query: String,
}

impl Listed for SqlRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        let question =
            Question::Sql { query: self.query.clone(), selection: request.selection.without_conditions() };
        request.matching(request.subject.rows(&question)?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        let command =
            Command::new(&["sql", &self.query], &request.subject.files).sorted(request.page.sort.as_ref());
        request.reading(command.selecting(&request.selection_in_files().without_conditions()))
    }
}
