//! The Heap page. Its trees are stack views like any other.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracewell_analysis::Error;
use tracewell_analysis::heap::{DEFAULT_PRIORITIES, Priorities, Target};

use super::{Request, page_of};
use crate::Failure;

pub fn types(request: &Request<'_>) -> Result<Json, Failure> {
    let selection = request.unconditional();
    page_of(
        request,
        &*request.loaded.results.get(("heap", &selection), || request.analysis.heap_types(&selection))?,
    )
}

pub fn object(request: &Request<'_>) -> Result<Json, Failure> {
    #[derive(Deserialize)]
    struct Which {
        object: String,
    }
    let (selection, target) = (request.unconditional(), Target::parse(&request.read::<Which>()?.object));
    let inspect = || request.analysis.inspect(&selection, &target);
    page_of(request, &*request.loaded.results.get((&target, &selection), inspect)?)
}

/// Chooses the owners anew in every open trace; with no list, says what the usual one is.
pub fn priorities(request: &Request<'_>) -> Result<Json, Failure> {
    #[derive(Deserialize)]
    struct Rules {
        list: Option<String>,
    }
    if let Some(list) = request.read::<Rules>()?.list {
        let rules = Priorities::parse(&list).map_err(Error::from)?;
        for document in &request.viewer.documents {
            document.replace(document.loaded().analysis.with_priorities(&rules)?);
        }
    }
    Ok(json!({ "default": DEFAULT_PRIORITIES }))
}
