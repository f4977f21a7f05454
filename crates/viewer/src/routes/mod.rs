//! The data routes. `web/src` holds their types, as the page sees them.

mod build;
mod fleet;
mod heap;
pub mod overview;
pub mod stacks;
mod tables;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::relation::{Page, Scan};
use tracewell_analysis::{Analysis, Error, Field, FieldKind, Relation, Rows, Selection};

use crate::document::Loaded;
use crate::{Document, Failure, Viewer};

/// More than any screen shows. An export has no limit.
const MAX_PAGE_ROWS: usize = 10_000;

pub enum Answer {
    Json(Json),
    File(Vec<u8>),
}

/// What most requests have, beside their own members.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Scope {
    trace: usize,
    from_ns: Option<f64>,
    to_ns: Option<f64>,
    processes: Vec<String>,
    r#where: Vec<String>,
}

pub struct Request<'a> {
    viewer: &'a Viewer,
    document: &'a Document,
    /// What the document held when the request came, since loading symbols replaces it.
    loaded: Arc<Loaded>,
    analysis: Analysis,
    selection: Selection,
    page: Page,
    body: &'a [u8],
}

impl Request<'_> {
    /// For an answer whose own rows the conditions choose among.
    fn unconditional(&self) -> Selection {
        Selection { conditions: Vec::new(), ..self.selection.clone() }
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, Failure> {
        Ok(serde_json::from_slice(self.body)?)
    }
}

pub fn answer(viewer: &Viewer, route: &str, body: &[u8]) -> Result<Answer, Failure> {
    let (scope, mut page): (Scope, Page) = (serde_json::from_slice(body)?, serde_json::from_slice(body)?);
    page.limit = page.limit.min(MAX_PAGE_ROWS);
    let document = viewer.documents.get(scope.trace).ok_or("there is no second trace")?;
    let [from_ns, to_ns] =
        [scope.from_ns, scope.to_ns].map(|time_ns| time_ns.map(|time_ns| time_ns.round() as i64));
    let selection = Selection { from_ns, to_ns, processes: scope.processes, conditions: scope.r#where };
    let loaded = document.loaded();
    let request =
        Request { viewer, document, analysis: loaded.analysis.clone(), loaded, selection, page, body };
    let route = match route {
        "export" => return tables::export(&request).map(Answer::File),
        "save" => return overview::save(&request).map(Answer::File),
        "summary" => overview::summary_route,
        "findings" => overview::findings_route,
        "chain" => overview::chain,
        "load_symbols" => overview::load_symbols,
        "progress" => overview::progress,
        "rows" => tables::rows,
        "pivot" => tables::pivot,
        "timeline" => tables::timeline,
        "lanes" => tables::lanes,
        "build_parallelism" => build::parallelism,
        "build_bars" => build::bars,
        "build_compare" => build::compare,
        "fleet_trend" => fleet::trend,
        "fleet_outliers" => fleet::outliers,
        "fleet_difference" => fleet::difference,
        "heap_types" => heap::types,
        "heap_object" => heap::object,
        "heap_priorities" => heap::priorities,
        "sql" => tables::sql,
        "preset" => stacks::preset,
        "stack_table" => stacks::table,
        "stack_tree" => stacks::tree,
        "flame" => stacks::flame,
        "source" => stacks::source,
        _ => return Err(Error::Request(format!("there is no route `{route}`")).into()),
    };
    route(&request).map(Answer::Json)
}

fn field(field: &Field) -> Json {
    let kind = match field.kind {
        FieldKind::Number(_) | FieldKind::Internal => "number",
        FieldKind::Bool => "bool",
        FieldKind::Address => "address",
        FieldKind::Text | FieldKind::Bytes | FieldKind::Name | FieldKind::Label(_) => "text",
        FieldKind::Json => "json",
        FieldKind::Stack | FieldKind::NamedStack => "stack",
    };
    json!({ "name": field.name, "description": field.description, "kind": kind, "unit": field.unit() })
}

fn fields(relation: &dyn Relation) -> Vec<Json> {
    relation.offered().into_iter().map(|position| field(&relation.fields()[position])).collect()
}

pub fn table(analysis: &Analysis, rows: &Rows, total: usize) -> Json {
    let offered = rows.offered();
    let cells = |row| {
        offered
            .iter()
            .map(|&at| rows.fields[at].value(analysis, &rows.batch.columns[at], row))
            .collect::<Vec<_>>()
    };
    json!({ "fields": fields(rows), "rows": (0..rows.batch.rows).map(cells).collect::<Vec<_>>(), "total": total })
}

/// The rows of an answer that the request's conditions, order and page choose.
fn page_of(request: &Request<'_>, all: &Rows) -> Result<Json, Failure> {
    let (analysis, conditions) = (&request.analysis, request.selection.conditions.clone());
    let scan = Scan::new(analysis, all, &Selection { conditions, ..Selection::default() })?;
    let (rows, total) = scan.page(analysis, &all.offered(), &request.page)?;
    Ok(table(analysis, &rows, total))
}

/// The members of both objects.
fn joined(mut first: Json, second: Json) -> Json {
    if let (Some(members), Json::Object(more)) = (first.as_object_mut(), second) {
        members.extend(more);
    }
    first
}
