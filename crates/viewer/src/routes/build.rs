//! What the Build page draws. Its tables are views like any other.

use anyhow::Result;
use serde::Deserialize;
use tracewell_analysis::build::Bars;
use tracewell_query::graph::Timeline;
use ts_rs::TS;

use super::request::{Nothing, Request};
use super::table::Table;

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

pub fn compare(request: &Request<'_>, _: Nothing) -> Result<Table> {
    request.matching_page_of(request.open.pair()?.builds(&request.selection)?)
}
