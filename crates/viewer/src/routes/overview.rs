//! What is said of a trace as a whole, and what changes or copies it.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::graph::Graph;
use tracewell_analysis::stacks::PRESETS;
use tracewell_analysis::views::{self, BUILD_VIEWS, View};
use tracewell_analysis::{Analysis, Selection};
use tracewell_engine::{SymbolOptions, Symbolizer};

use super::{Request, fields, table};
use crate::Failure;

fn view(analysis: &Analysis, view: &View) -> tracewell_analysis::Result<Json> {
    let is_empty = view.is_empty(analysis)?;
    let (rows, is_estimate) = if is_empty { (0, false) } else { view.quick_row_count(analysis)? };
    let graph = view.graph.map(|graph| match graph {
        Graph::Busy { by, .. } | Graph::Rate { by, .. } | Graph::Level { by, .. } => {
            json!({ "kind": "area", "by": by })
        }
        Graph::Line { by } => json!({ "kind": "line", "by": by }),
        Graph::Lanes { by } => json!({ "kind": "lanes", "by": by }),
        Graph::Marks => json!({ "kind": "marks", "by": null }),
    });
    // A sum over unlike rows means nothing, so they are told apart first.
    let mut default_by = view.default_by.to_vec();
    if !is_empty
        && !view.unlike.is_empty()
        && let Some(first) = view.default_by.get(..1)
    {
        let mixed = view.open(analysis, &Selection::default(), &[])?.mixed(view, first)?;
        default_by.retain(|name| !mixed.contains(name));
        default_by.splice(..0, mixed);
    }
    Ok(json!({
        "name": view.name, "title": view.title, "question": view.question, "group": view.group, "graph": graph,
        "rows": rows, "is_estimate": is_estimate,
        "empty": is_empty.then(|| view.why_empty(analysis)),
        "caveats": if is_empty { Vec::new() } else { view.caveats(analysis)? },
        "has_stacks": !is_empty && view.has_stacks(analysis)?,
        "fields": fields(&*view.shape(analysis)?),
        "main_columns": view.main_columns, "default_by": default_by, "default_measures": view.default_measures,
    }))
}

fn build_view(analysis: &Analysis, view: &View) -> tracewell_analysis::Result<Json> {
    Ok(json!({
        "name": view.name, "title": view.title, "question": view.question, "main_columns": view.main_columns,
        "fields": fields(&*view.shape(analysis)?),
    }))
}

pub fn summary(analysis: &Analysis, titles: &[&str]) -> tracewell_analysis::Result<Json> {
    let manifest = &analysis.trace.manifest;
    Ok(json!({
        "titles": titles, "machine": manifest.machine, "source": manifest.source, "command": manifest.command,
        "origin_unix_ms": manifest.origin_unix_ns.map(|time_ns| time_ns / 1_000_000),
        "duration_ns": manifest.duration_ns, "records": manifest.records, "lost_events": manifest.lost_events,
        "diagnostics": analysis.problems(),
        "views": views::main_ones().map(|each| view(analysis, each)).collect::<Result<Vec<_>, _>>()?,
        "main_source": analysis.main_stack_source(),
        "build_views": BUILD_VIEWS.iter().map(|each| build_view(analysis, each)).collect::<Result<Vec<_>, _>>()?,
        "presets": PRESETS.iter().map(|preset| json!({ "name": preset.name, "description": preset.description })).collect::<Vec<_>>(),
        "saved": manifest.layout.as_ref().map(|layout| json!({ "layout": layout, "notes": manifest.notes.as_deref().unwrap_or_default() })),
    }))
}

pub fn summary_route(request: &Request<'_>) -> Result<Json, Failure> {
    let titles: Vec<&str> = request.viewer.documents.iter().map(|document| &*document.title).collect();
    Ok(summary(&request.analysis, &titles)?)
}

pub fn findings(
    analysis: &Analysis,
    selection: &Selection,
    files: &[String],
) -> tracewell_analysis::Result<Json> {
    let findings = analysis.findings(selection)?.into_iter().map(|found| {
        let command = found.command_line(files);
        json!({ "kind": found.kind, "severity": found.severity, "title": found.title, "evidence": found.evidence, "command": command, "link": found.link })
    });
    Ok(findings.collect())
}

pub fn findings_route(request: &Request<'_>) -> Result<Json, Failure> {
    let files: Vec<String> = request.document.files.iter().map(|file| file.display().to_string()).collect();
    Ok(findings(&request.analysis, &request.selection, &files)?)
}

pub fn chain(request: &Request<'_>) -> Result<Json, Failure> {
    #[derive(Deserialize)]
    struct Start {
        tid: Option<u32>,
    }
    let (analysis, Start { tid }) = (&request.analysis, request.read()?);
    let chain =
        analysis.chain(analysis.choose_thread(tid, &request.selection)?, request.selection.range())?;
    let rows = chain.rows(analysis);
    let step = |row| {
        rows.fields
            .iter()
            .zip(&rows.batch.columns)
            .map(|(field, column)| (field.name.clone(), json!(field.value(analysis, column, row))))
            .collect()
    };
    Ok(json!({ "verdict": chain.verdict, "steps": (0..rows.batch.rows).map(step).collect::<Vec<Json>>() }))
}

pub fn load_symbols(request: &Request<'_>) -> Result<Json, Failure> {
    #[derive(Deserialize)]
    struct Where {
        microsoft: bool,
        symbol_path: String,
    }
    let (viewer, Where { microsoft, symbol_path }) = (request.viewer, request.read()?);
    let options = SymbolOptions {
        use_microsoft_server: microsoft || viewer.symbols.use_microsoft_server,
        retries_missing: true,
        ..viewer.symbols.clone().searching_first(&symbol_path)
    };
    let (analysis, reports) = request.analysis.changed(|trace| {
        Symbolizer::new(trace, &request.document.files, &options).name_frames(trace, &viewer.progress)
    });
    let rows = (viewer.symbol_rows)(&analysis.trace.names, &reports?);
    request.document.replace(analysis.clone());
    Ok(table(&analysis, &rows, rows.batch.rows))
}

pub fn progress(request: &Request<'_>) -> Result<Json, Failure> {
    let (stage, done, total) = request.viewer.progress.snapshot();
    Ok(json!({ "stage": stage, "done": done, "total": total }))
}

/// A copy of the trace, for the browser to save: the server itself writes no file.
pub fn save(request: &Request<'_>) -> Result<Vec<u8>, Failure> {
    #[derive(Deserialize)]
    struct Saved {
        layout: String,
        notes: String,
    }
    let (Saved { layout, notes }, mut file) = (request.read()?, std::io::Cursor::new(Vec::new()));
    let (copy, ()) = request
        .analysis
        .changed(|trace| (trace.manifest.layout, trace.manifest.notes) = (Some(layout), Some(notes)));
    tracewell_store::write_trace(&copy.trace, &mut file, &request.viewer.progress)?;
    Ok(file.into_inner())
}
