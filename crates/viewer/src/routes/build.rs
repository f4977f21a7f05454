//! What the Build page draws. Its tables are views like any other.

use anyhow::Result;
use serde::Deserialize;
use tracewell_analysis::build::Bars;
use tracewell_answers::{Command, LANDMARKS};
use tracewell_query::Scan;
use tracewell_query::graph::Timeline;
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;

#[derive(Deserialize, TS)]
pub struct Drawing {
    /// In pixels, or in steps.
    width: f64,
}

pub fn parallelism(request: &Request<'_>, Drawing { width }: Drawing) -> Result<Timeline> {
    let build = request.subject.analysis.build(&request.selection)?;
    Ok(build.parallelism(request.selection.range(), width as usize))
}

pub fn bars(request: &Request<'_>, Drawing { width }: Drawing) -> Result<Bars> {
    let build = request.subject.analysis.build(&request.selection)?;
    Ok(build.bars(request.selection.range(), width as usize, &request.page))
}

/// From the first trace's build to the second's.
#[derive(Deserialize, TS)]
#[ts(type = "unknown", rename = "BuildChanges")]
pub struct Changes {}

impl Listed for Changes {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        request.matching(request.open.pair()?.builds(&request.selection)?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        let pair = request.open.pair()?;
        let command = Command::new(&["report", LANDMARKS.build_overview], &pair.base.files)
            .with_each("--compare", pair.test.files.iter().map(|file| file.display()));
        request.reading(command.sorted(request.page.sort.as_ref()).selecting(&request.selection_in_files()))
    }
}
