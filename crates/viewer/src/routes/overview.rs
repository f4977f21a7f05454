//! What is said of a trace as a whole, and what changes or copies it.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracewell_analysis::chain::Start;
use tracewell_answers::{Reported, symbol_rows};
use tracewell_engine::SymbolOptions;
use ts_rs::TS;

use super::request::{Nothing, Request};
use super::table::Table;

pub fn findings(request: &Request<'_>, _: Nothing) -> Result<Vec<Reported>> {
    Ok(request.subject.findings(&request.selection)?)
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct ChainRequest {
    /// A tid, or a thread's name.
    thread: Option<String>,
    /// Only the wait that was in progress then.
    at_ns: Option<f64>,
}

#[derive(Serialize, TS)]
pub struct ChainAnswer {
    verdict: String,
    /// The time that was walked.
    from_ns: i64,
    to_ns: i64,
    /// The row that the verdict tells of.
    culprit: Option<usize>,
    /// In tree order. A row of the kind `thread` says who was waited for; the others, how its parent spent that time.
    steps: Table,
}

pub fn chain(request: &Request<'_>, ChainRequest { thread, at_ns }: ChainRequest) -> Result<ChainAnswer> {
    let analysis = &request.subject.analysis;
    let start = Start { thread, at_ns: at_ns.map(|time_ns| time_ns.round() as i64), span: None };
    let chain = analysis.chain(&start, &request.selection)?;
    Ok(ChainAnswer {
        steps: Table::whole(&chain.rows(analysis)),
        from_ns: chain.time.from_ns,
        to_ns: chain.time.to_ns,
        culprit: chain.culprit,
        verdict: chain.verdict,
    })
}

/// It is answered when the search is done. Poll `progress` meanwhile.
#[derive(Deserialize, TS)]
pub struct SymbolRequest {
    microsoft: bool,
    symbol_path: String,
}

pub fn load_symbols(request: &Request<'_>, asked: SymbolRequest) -> Result<Table> {
    let viewer = request.viewer;
    let options = SymbolOptions {
        use_microsoft_server: asked.microsoft || viewer.symbols.use_microsoft_server,
        retries_missing: true,
        ..viewer.symbols.clone().searching_first(&asked.symbol_path)
    };
    let (named, naming) = request.subject.with_symbols(&options, &viewer.progress)?;
    let table = Table::whole(&symbol_rows(&named.analysis.trace.names, &naming.modules));
    viewer.replace(request.trace, named);
    Ok(table)
}

#[derive(Serialize, TS)]
pub struct Progress {
    stage: String,
    done: u64,
    total: u64,
}

pub fn progress(request: &Request<'_>, _: Nothing) -> Result<Progress> {
    let (stage, done, total) = request.viewer.progress.snapshot();
    Ok(Progress { stage, done, total })
}

#[derive(Deserialize, TS)]
pub struct SaveRequest {
    layout: String,
    notes: String,
}

/// A copy of the trace, for the browser to save: the server itself writes no file.
pub fn save(request: &Request<'_>, SaveRequest { layout, notes }: SaveRequest) -> Result<Vec<u8>> {
    let mut copy = request.subject.analysis.copy_of_trace();
    copy.manifest.layout = Some(layout);
    copy.manifest.notes = Some(notes);
    let mut file = std::io::Cursor::new(Vec::new());
    tracewell_store::write_trace(&copy, &mut file, &request.viewer.progress)?;
    Ok(file.into_inner())
}
