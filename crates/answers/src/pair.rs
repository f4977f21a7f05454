//! An earlier trace and a later one, compared.

use std::sync::Arc;

use tracewell_analysis::stacks::{Arrangement, CommonNames, Run};
use tracewell_analysis::{Selection, build};
use tracewell_query::Rows;

use crate::recent::Recent;
use crate::stacks::{StackAnswer, StackQuery};
use crate::{Result, Subject, title};

pub struct Pair {
    pub base: Arc<Subject>,
    pub test: Arc<Subject>,
    stacks: Recent<StackQuery, StackAnswer>,
    builds: Recent<Selection, Rows>,
}

impl Pair {
    pub fn new(base: Arc<Subject>, test: Arc<Subject>) -> Self {
        Self { base, test, stacks: Recent::default(), builds: Recent::default() }
    }

    /// A side that lacks the chosen processes costs nothing.
    fn runs(&self, query: &StackQuery) -> Result<[Run; 2]> {
        let run = |subject: &Subject| {
            let selection = query.selection.as_far_as_in(&subject.analysis.trace.names);
            let stacks = subject.comparable_sums(&StackQuery { selection, ..query.clone() });
            stacks.map(|stacks| Run { name: title(&subject.files), stacks })
        };
        Ok([run(&self.base)?, run(&self.test)?])
    }

    pub fn stacks(&self, query: &StackQuery) -> Result<Arc<StackAnswer>> {
        self.stacks.get(query, || {
            let [base, test] = self.runs(query)?;
            StackAnswer::of_runs(query, &[base], &[test], false)
        })
    }

    /// Fails if a query that each side answers by itself would choose samples on only one of them.
    pub fn check_for_both(&self, query: &StackQuery) -> Result<()> {
        let Arrangement { patterns, drills, .. } = &query.arrangement;
        if !(patterns.include.is_empty() && patterns.exclude.is_empty() && drills.is_empty()) {
            CommonNames::new(self.runs(query)?.iter(), &query.arrangement)?;
        }
        Ok(())
    }

    /// What changed from one build to the other. The selection's conditions play no part.
    pub fn builds(&self, selection: &Selection) -> Result<Arc<Rows>> {
        self.builds.get(&selection.without_conditions(), || {
            let base = self.base.analysis.build(selection)?;
            let test = self.test.analysis.build(selection)?;
            Ok(build::compare(&base, &test, selection.range()))
        })
    }
}
