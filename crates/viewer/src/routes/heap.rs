//! The Heap page. Its trees are stack views like any other.

use anyhow::Result;
use serde::Deserialize;
use tracewell_analysis::heap::Target;
use tracewell_answers::Question;
use ts_rs::TS;

use super::request::{Nothing, Request};
use super::table::Table;

pub fn types(request: &Request<'_>, _: Nothing) -> Result<Table> {
    request
        .matching_page_of(request.subject.rows(&Question::HeapTypes(request.selection.without_conditions()))?)
}

#[derive(Deserialize, TS)]
pub struct ObjectRequest {
    /// A number, an address or a type.
    object: String,
}

pub fn object(request: &Request<'_>, ObjectRequest { object }: ObjectRequest) -> Result<Table> {
    let question = Question::HeapObject {
        target: Target::parse(&object),
        selection: request.selection.without_conditions(),
    };
    request.matching_page_of(request.subject.rows(&question)?)
}

#[derive(Deserialize, TS)]
pub struct PriorityRequest {
    /// These rules go before the usual ones.
    list: String,
}

/// Chooses the owners anew in every open trace.
pub fn priorities(request: &Request<'_>, PriorityRequest { list }: PriorityRequest) -> Result<()> {
    for (trace, subject) in request.open.subjects.iter().enumerate() {
        request.viewer.replace(trace, subject.with_priorities(&list)?);
    }
    Ok(())
}
