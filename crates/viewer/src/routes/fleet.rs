//! The page for a set of traces. In its requests `traces` are conditions on the traces, and `where` on the answer's rows.

use anyhow::Result;
use serde::Deserialize;
use tracewell_answers::Question;
use ts_rs::TS;

use super::request::Request;
use super::table::Table;

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct TrendRequest {
    traces: Vec<String>,
    by: String,
    focus: Option<String>,
}

pub fn trend(request: &Request<'_>, TrendRequest { traces, by, focus }: TrendRequest) -> Result<Table> {
    request.matching_page_of(request.subject.rows(&Question::Trend { traces, focus, by })?)
}

#[derive(Deserialize, TS)]
pub struct OutlierRequest {
    traces: Vec<String>,
}

pub fn outliers(request: &Request<'_>, OutlierRequest { traces }: OutlierRequest) -> Result<Table> {
    request.matching_page_of(request.subject.rows(&Question::Outliers { traces })?)
}

#[derive(Deserialize, TS)]
pub struct DifferenceRequest {
    traces: Vec<String>,
    base: Vec<String>,
    test: Vec<String>,
}

pub fn difference(
    request: &Request<'_>,
    DifferenceRequest { traces, base, test }: DifferenceRequest,
) -> Result<Table> {
    request.matching_page_of(request.subject.rows(&Question::Difference { traces, base, test })?)
}
