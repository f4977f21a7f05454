//! Questions whose answers are a few rows, which are kept while a front end pages through them.

use std::sync::Arc;

use tracewell_analysis::Selection;
use tracewell_analysis::heap::Target;
use tracewell_query::Rows;

use crate::recent::Recent;
use crate::{Result, Subject};

#[derive(Clone, PartialEq)]
pub enum Question {
    Sql {
        query: String,
        selection: Selection,
    },
    HeapTypes(Selection),
    HeapObject {
        target: Target,
        selection: Selection,
    },
    /// In these three, `traces` are conditions on the traces of a set.
    Trend {
        traces: Vec<String>,
        focus: Option<String>,
        by: String,
    },
    Outliers {
        traces: Vec<String>,
    },
    Difference {
        traces: Vec<String>,
        base: Vec<String>,
        test: Vec<String>,
    },
}

impl Subject {
    pub fn rows(&self, question: &Question) -> Result<Arc<Rows>> {
        let analysis = &self.analysis;
        self.kept.get::<Recent<Question, Rows>>().get(question, || match question {
            Question::Sql { query, selection } => analysis.sql(query, selection),
            Question::HeapTypes(selection) => analysis.heap_types(selection),
            Question::HeapObject { target, selection } => analysis.inspect(selection, target),
            Question::Trend { traces, focus, by } => {
                analysis.trend(&Selection::of_conditions(traces), focus.as_deref(), by)
            }
            Question::Outliers { traces } => analysis.outliers(&Selection::of_conditions(traces)),
            Question::Difference { traces, base, test } => {
                analysis.compare_groups(&Selection::of_conditions(traces), base, test)
            }
        })
    }
}
