//! What is said of a trace as a whole, and what changes or copies it.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracewell_analysis::chain::{Chain, Start};
use tracewell_answers::{Command, Reported, Subject, symbol_rows, title};
use tracewell_base::Input;
use tracewell_engine::SymbolOptions;
use tracewell_query::Scan;
use ts_rs::TS;

use super::listed::Listed;
use super::request::{Nothing, Request};
use crate::Reading;
use crate::notebook::NotesRequest;
use crate::table::Table;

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

impl ChainRequest {
    fn start(&self) -> Start {
        Start {
            thread: self.thread.clone(),
            at_ns: self.at_ns.map(|time_ns| time_ns.round() as i64),
            span: None,
        }
    }

    fn chain(&self, request: &Request<'_>) -> Result<Chain> {
        Ok(request.subject.analysis.chain(&self.start(), &request.selection)?)
    }
}

impl Listed for ChainRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        Ok(self.chain(request)?.rows(&request.subject.analysis).into())
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        let Start { thread, at_ns, .. } = self.start();
        let command = Command::new(&["chain"], &request.subject.files)
            .with_each("--thread", thread)
            .with_each("--at", at_ns.map(|time_ns| format!("{time_ns}ns")));
        request.reading(command.selecting(&request.selection_in_files()))
    }
}

pub fn chain(request: &Request<'_>, asked: ChainRequest) -> Result<ChainAnswer> {
    let (analysis, chain) = (&request.subject.analysis, asked.chain(request)?);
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

/// Names the frames of every open trace, and tells of the request's own.
pub fn load_symbols(request: &Request<'_>, asked: SymbolRequest) -> Result<Table> {
    let Reading { symbols, mut options, selection } = request.open.reading.clone();
    options.retain(|option| option != "--no-symbols");
    options.extend(
        (!asked.symbol_path.trim().is_empty()).then(|| format!("--symbol-path={}", asked.symbol_path)),
    );
    options.extend((asked.microsoft && !symbols.use_microsoft_server).then(|| "--microsoft-symbols".into()));
    let symbols = SymbolOptions {
        use_microsoft_server: asked.microsoft || symbols.use_microsoft_server,
        ..symbols.searching_first(&asked.symbol_path)
    };
    let retrying = SymbolOptions { retries_missing: true, ..symbols.clone() };
    let named =
        request.open.subjects.iter().map(|subject| subject.with_symbols(&retrying, &request.viewer.progress));
    let (subjects, namings): (Vec<Subject>, Vec<_>) =
        named.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
    let rows = symbol_rows(&subjects[request.trace].analysis.trace.names, &namings[request.trace].modules);
    request.viewer.replace(subjects, Reading { symbols, options, selection });
    Ok(Table::whole(&rows))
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

/// One file with every open trace, for the browser to save.
pub fn save(request: &Request<'_>, SaveRequest { layout, notes }: SaveRequest) -> Result<Vec<u8>> {
    let written = |trace: &tracewell_model::Trace, compared: Option<&Input>| -> Result<Vec<u8>> {
        let mut file = std::io::Cursor::new(Vec::new());
        tracewell_store::write_pair(trace, compared, &mut file, &request.viewer.progress)?;
        Ok(file.into_inner())
    };
    let compared = match request.open.subjects.get(1) {
        Some(second) => Some(Input::from_bytes(title(&second.files), written(&second.analysis.trace, None)?)),
        None => None,
    };
    let mut copy = request.open.subject(0)?.analysis.copy_of_trace();
    copy.manifest.layout = Some(layout);
    copy.manifest.notes = Some(notes);
    written(&copy, compared.as_ref())
}

/// Gives the lines that another page has written meanwhile.
pub fn notes(request: &Request<'_>, asked: NotesRequest) -> Result<Vec<String>> {
    request.viewer.write_notes(asked)
}
