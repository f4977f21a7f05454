//! The page for a set of traces. In its requests `traces` are conditions on the traces, and `where` on the answer's rows.

use anyhow::Result;
use serde::Deserialize;
use tracewell_answers::{Command, Question};
use tracewell_query::Scan;
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;

fn command(name: &str, traces: &[String], request: &Request<'_>) -> Command {
    Command::new(&["fleet", name], &request.subject.files)
        .with_each("--where", traces)
        .sorted(request.page.sort.as_ref())
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
pub struct TrendRequest {
    traces: Vec<String>,
    by: String,
    focus: Option<String>,
}

impl Listed for TrendRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        let question =
            Question::Trend { traces: self.traces.clone(), focus: self.focus.clone(), by: self.by.clone() };
        request.matching(request.subject.rows(&question)?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        Ok(command("trend", &self.traces, request).with("--by", &self.by).with_each("--focus", &self.focus))
    }
}

#[derive(Deserialize, TS)]
pub struct OutlierRequest {
    traces: Vec<String>,
}

impl Listed for OutlierRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        request.matching(request.subject.rows(&Question::Outliers { traces: self.traces.clone() })?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        Ok(command("outliers", &self.traces, request))
    }
}

#[derive(Clone, Deserialize, TS)]
pub struct DifferenceRequest {
    traces: Vec<String>,
    base: Vec<String>,
    test: Vec<String>,
}

impl Listed for DifferenceRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        let Self { traces, base, test } = self.clone();
        request.matching(request.subject.rows(&Question::Difference { traces, base, test })?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        let command = command("diff", &self.traces, request).with_flag("--all", true);
        Ok(command.with_each("--base", &self.base).with_each("--test", &self.test))
    }
}
