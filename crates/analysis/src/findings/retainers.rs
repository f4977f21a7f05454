//! An object that holds most of a heap snapshot.

use super::finding::{Cost, Finding, FollowUp};
use super::scope::Scope;
use crate::heap::Target;
use crate::{Result, human};

const MIN_BYTES: f64 = 4e6;

pub(super) fn largest(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let Some(holder) = analysis.main_retainer(scope.selection)?.filter(|holder| holder.bytes >= MIN_BYTES)
    else {
        return Ok(Vec::new());
    };
    let path = analysis.path_in_words(scope.selection, &Target::Number(holder.object))?;
    let finding = Finding {
        title: format!("One {} holds {:.0}% of the heap", holder.type_name, 100.0 * holder.share),
        evidence: format!("{} would be freed with it. It is kept by {path}.", human::bytes(holder.bytes)),
        next_step: "Clear one reference on that path when its work is done, or put a bound on what it holds."
            .into(),
        ..Finding::new("leak", Cost::Share(holder.share), FollowUp::HeapObject(holder.object))
    };
    // One large buffer is as a rule meant.
    Ok(vec![finding.note_unless(holder.is_collection)])
}
