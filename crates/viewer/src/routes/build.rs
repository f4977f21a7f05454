//! What the Build page draws. Its tables are views like any other.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::build;

use super::{Request, page_of};
use crate::Failure;

#[derive(Deserialize)]
struct Drawing {
    #[serde(alias = "buckets")]
    width: f64,
}

pub fn parallelism(request: &Request<'_>) -> Result<Json, Failure> {
    let (build, Drawing { width }) = (request.analysis.build(&request.selection)?, request.read()?);
    Ok(json!(build.parallelism(request.selection.range(), width as usize)))
}

pub fn bars(request: &Request<'_>) -> Result<Json, Failure> {
    let (build, Drawing { width }) = (request.analysis.build(&request.selection)?, request.read()?);
    Ok(json!(build.bars(request.selection.range(), width as usize, &request.page)))
}

pub fn compare(request: &Request<'_>) -> Result<Json, Failure> {
    let [base, test] = &request.viewer.documents[..] else { return Err("there is no second trace".into()) };
    let (base, test, builds) = (base.loaded(), test.loaded(), request.unconditional());
    let all = base.results.get(("build", &builds), || {
        Ok(build::compare(&*base.analysis.build(&builds)?, &*test.analysis.build(&builds)?, builds.range()))
    })?;
    page_of(request, &all)
}
