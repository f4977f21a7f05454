//! Questions about stacks: which of them, grouped how, and in what shape.

mod answer;
mod drills;
mod folded;
mod query;

use std::sync::Arc;

use tracewell_analysis::stacks::{Arrangement, MergedStacks, StackSource, StackView, Stacks};

use crate::recent::Recent;
use crate::{Error, Result, Subject};
pub use answer::{StackAnswer, Trees};
pub use drills::parse_drill;
pub(crate) use drills::spelled_drill;
pub use folded::write_folded;
pub use query::{Shape, StackQuery};

#[derive(Clone, PartialEq)]
struct ViewKey {
    source: StackSource,
    arrangement: Arrangement,
}

#[derive(Default)]
struct Kept {
    sums: Recent<StackSource, Stacks>,
    merged_sums: Recent<StackSource, Option<MergedStacks>>,
    views: Recent<ViewKey, StackView>,
    answers: Recent<StackQuery, StackAnswer>,
}

impl Subject {
    /// The stacks that a query chooses, before any grouping.
    pub fn sums(&self, query: &StackQuery) -> Result<Arc<Stacks>> {
        let source = query.source_in(&self.analysis);
        self.kept.get::<Kept>().sums.get(&source, || self.analysis.stacks(&source))
    }

    /// The same, to be set beside other traces'. Thread time with no waits would pass for a run that hardly waited.
    pub fn comparable_sums(&self, query: &StackQuery) -> Result<Arc<Stacks>> {
        let stacks = self.sums(query)?;
        match query.source {
            Some(view) if stacks.count > 0.0 && view.is_empty(&self.analysis)? => {
                Err(Error::NoMatch(self.gaps(view, true)?.concat()))
            }
            _ => Ok(stacks),
        }
    }

    fn with_threads_merged(&self, query: &StackQuery) -> Result<Option<StackAnswer>> {
        let source = query.source_in(&self.analysis);
        let merged =
            self.kept.get::<Kept>().merged_sums.get(&source, || self.analysis.merged_stacks(&source))?;
        let Some(merged) = &*merged else { return Ok(None) };
        let view = merged.arranged(&self.analysis, &query.arrangement_for_shape())?;
        view.map(|view| StackAnswer::new(query, merged.stacks.clone(), Trees::One(view.into()))).transpose()
    }

    pub fn stacks(&self, query: &StackQuery) -> Result<Arc<StackAnswer>> {
        self.kept.get::<Kept>().answers.get(query, || {
            if query.may_merge_threads()
                && let Some(answer) = self.with_threads_merged(query)?
            {
                return Ok(answer);
            }
            let stacks = self.sums(query)?;
            let key = ViewKey {
                source: query.source_in(&self.analysis),
                arrangement: query.arrangement_for_shape(),
            };
            let view = self.kept.get::<Kept>().views.get(&key, || stacks.arranged(&key.arrangement))?;
            StackAnswer::new(query, stacks, Trees::One(view))
        })
    }
}
