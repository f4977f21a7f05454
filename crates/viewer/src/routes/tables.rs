//! Rows, pivots, graphs and SQL.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::graph::{Graph, TILE_STEPS};
use tracewell_analysis::pivot::{Level, Measure, Tallies};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::{Error, Relation, Selection, views};

use super::{Request, field, joined, table};
use crate::Failure;

const DEFAULT_SERIES: usize = 7;
const MAX_SERIES: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    view: String,
    columns: Vec<String>,
    by: Vec<String>,
    measures: Vec<String>,
    path: Vec<String>,
    split: Option<String>,
    top: Option<usize>,
    #[serde(alias = "width")]
    buckets: f64,
}

fn words(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

/// Calls `answer` with the rows that a request selects.
fn with_scan<T>(
    request: &Request<'_>,
    answer: impl FnOnce(&Query, Scan<'_>, Level) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_scan_of(request, &request.read()?, &request.selection, answer)
}

fn with_scan_of<T, E: From<Error>>(
    request: &Request<'_>,
    query: &Query,
    selection: &Selection,
    answer: impl FnOnce(&Query, Scan<'_>, Level) -> Result<T, E>,
) -> Result<T, E> {
    let measures = Measure::parse_all(&query.measures)?;
    let measured = measures.iter().filter_map(|measure| measure.column.as_ref());
    let named: Vec<&str> = query
        .columns
        .iter()
        .chain(&query.by)
        .chain(&query.split)
        .chain(measured)
        .map(String::as_str)
        .collect();
    let sorted = request.page.sort.as_ref().filter(|_| measures.is_empty()).map(|sort| &*sort.column);
    let opened = views::find(&query.view)?.open(
        &request.analysis,
        selection,
        &[&named, sorted.as_slice()].concat(),
    )?;
    let mut scan = opened.scan()?;
    let level = request.analysis.descend(&mut scan, &words(&query.by), &query.path)?;
    answer(query, scan, level)
}

pub fn rows(request: &Request<'_>) -> Result<Json, Failure> {
    with_scan(request, |query, scan, _| {
        let chosen: Vec<usize> =
            query.columns.iter().map(|name| scan.relation.find(name)).collect::<Result<_, _>>()?;
        let (rows, total) = scan.page(
            &request.analysis,
            &if chosen.is_empty() { scan.relation.offered() } else { chosen },
            &request.page,
        )?;
        Ok(table(&request.analysis, &rows, total))
    })
}

pub fn pivot(request: &Request<'_>) -> Result<Json, Failure> {
    with_scan(request, |query, scan, level| {
        let at_any_time = Selection { from_ns: None, to_ns: None, ..request.selection.clone() };
        let question = (&query.view, &query.by, &query.path, &query.measures, at_any_time);
        let tallies = request.loaded.tallies.get(question, || Ok(Tallies::default()))?;
        // A summary's rows themselves change with the time.
        let has_fixed_rows = !views::find(&query.view)?.source.is_summary();
        let (by, tallies) = (words(&query.by), has_fixed_rows.then_some(&*tallies));
        let found = request.analysis.branches(&scan, &by, &level, &query.measures, &request.page, tallies)?;
        let measures = found
            .measures
            .iter()
            .zip(&query.measures)
            .map(|(measure, text)| joined(field(measure), json!({ "name": text })));
        Ok(
            json!({ "measures": measures.collect::<Vec<_>>(), "total": found.total, "totals": found.totals, "rows": found.rows }),
        )
    })
}

pub fn timeline(request: &Request<'_>) -> Result<Json, Failure> {
    with_scan(request, |query, scan, _| {
        let graph = views::find(&query.view)?.graph.unwrap_or(Graph::Marks);
        let top = query.top.unwrap_or(DEFAULT_SERIES).min(MAX_SERIES);
        let (analysis, split, steps) = (&request.analysis, query.split.as_deref(), query.buckets as usize);
        let summary = match analysis.tile_for(&scan, graph, steps) {
            None => analysis.summarize(&scan, graph, split, steps)?.into(),
            Some(tile) => {
                let tile = Selection {
                    from_ns: Some(tile.from_ns),
                    to_ns: Some(tile.to_ns),
                    ..request.selection.clone()
                };
                request.loaded.tiles.get((&query.view, split, &query.by, &query.path, &tile), || {
                    with_scan_of(request, query, &tile, |_, scan, _| {
                        analysis.summarize(&scan, graph, split, TILE_STEPS)
                    })
                })?
            }
        };
        Ok(json!(analysis.timeline(&summary, request.selection.range(), steps, top)))
    })
}

pub fn lanes(request: &Request<'_>) -> Result<Json, Failure> {
    with_scan(request, |query, scan, _| {
        Ok(json!(request.analysis.lanes(
            &scan,
            query.split.as_deref().unwrap_or_default(),
            query.buckets as usize,
            &request.page
        )?))
    })
}

pub fn export(request: &Request<'_>) -> Result<Vec<u8>, Failure> {
    with_scan(request, |query, scan, _| {
        let (analysis, mut text) = (&request.analysis, Vec::new());
        if query.measures.is_empty() {
            (request.viewer.write_csv)(analysis, scan, &words(&query.columns), &mut text)?;
        } else {
            let groups = analysis.pivot(
                &scan,
                &words(&query.by),
                &Measure::parse_all(&query.measures)?,
                usize::MAX,
            )?;
            (request.viewer.write_csv)(analysis, Scan::all(&groups), &[], &mut text)?;
        }
        Ok(text)
    })
}

pub fn sql(request: &Request<'_>) -> Result<Json, Failure> {
    #[derive(Deserialize)]
    struct Sql {
        query: String,
    }
    let (loaded, Sql { query }) = (&request.loaded, request.read()?);
    let all = loaded
        .results
        .get((&query, &request.selection), || request.analysis.sql(&query, &request.selection))?;
    let (rows, total) = Scan::all(&*all).page(&request.analysis, &all.offered(), &request.page)?;
    Ok(table(&request.analysis, &rows, total))
}
