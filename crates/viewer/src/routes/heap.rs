//! The Heap page. Its trees are stack views like any other.

use anyhow::Result;
use serde::Deserialize;
use tracewell_analysis::heap::Target;
use tracewell_answers::{Command, Question};
use tracewell_query::Scan;
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;

fn command(request: &Request<'_>, object: Option<&str>) -> Command {
    let command = Command::new(&["heap"], &request.subject.files).with_each("--object", object);
    request.reading_heaps(command.sorted(request.page.sort.as_ref()).selecting(&request.selection_in_files()))
}

#[derive(Deserialize, TS)]
#[ts(type = "unknown", rename = "HeapTypes")]
pub struct Types {}

impl Listed for Types {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        request.matching(request.subject.rows(&Question::HeapTypes(request.selection.without_conditions()))?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        Ok(command(request, None))
    }
}

#[derive(Deserialize, TS)]
pub struct ObjectRequest {
    /// A number, an address or a type.
    object: String,
}

impl Listed for ObjectRequest {
    fn scan(&self, request: &Request<'_>) -> Result<Scan> {
        let (target, selection) = (Target::parse(&self.object), request.selection.without_conditions());
        request.matching(request.subject.rows(&Question::HeapObject { target, selection })?)
    }

    fn command(&self, request: &Request<'_>, _: &[String]) -> Result<Command> {
        Ok(command(request, Some(&self.object)))
    }
}
