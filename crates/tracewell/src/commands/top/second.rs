//! What happened since the last look at a recording, which is about a second.

use std::sync::Arc;

use anyhow::Result;
use tracewell_analysis::views::scheduling::WAITS;
use tracewell_answers::stacks::{Shape, StackQuery};
use tracewell_answers::{Loaded, Subject};
use tracewell_model::Trace;
use tracewell_query::{Rows, Unit};

use crate::output::{Listing, human};

/// The end of a recording that is shorter than this says nothing.
const SHORTEST_NS: i64 = 10_000_000;
const CALLERS_MIN_PERCENT: f64 = 1.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Functions,
    Waits,
}

pub struct Second {
    subject: Subject,
    pub headline: String,
    functions: Arc<Rows>,
    waits: Arc<Rows>,
}

impl Second {
    pub fn new(trace: Trace) -> Result<Option<Self>> {
        let (from_ns, to_ns) = (trace.manifest.start_ns, trace.manifest.duration_ns);
        if from_ns > 0 && to_ns - from_ns < SHORTEST_NS {
            return Ok(None);
        }
        let lost = trace.manifest.lost_events;
        let subject = Loaded::new(trace, Vec::new()).into_subject();
        let answer = subject.stacks(&StackQuery::default())?;
        let view = answer.view();
        let mut headline = format!("From {:.1} s to {:.1} s", from_ns as f64 / 1e9, to_ns as f64 / 1e9);
        if view.unit == Unit::Duration {
            headline +=
                &format!(": {:.2} CPUs busy", view.tree.total.metric / (to_ns - from_ns).max(1) as f64);
        }
        if lost > 0 {
            headline += &format!("; {} lost", human::counted(lost as f64, "event"));
        }
        let (functions, waits) = (view.functions().into(), subject.analysis.waits_by_place()?.into());
        Ok(Some(Self { subject, headline, functions, waits }))
    }

    pub fn listing(&self, pane: Pane) -> Listing {
        match pane {
            Pane::Functions => {
                Listing::of(self.functions.clone(), &["exc_percent", "exc", "inc_percent", "inc", "name"])
            }
            Pane::Waits => Listing::of(self.waits.clone(), &[]),
        }
    }

    /// The paths that lead to one of a pane's rows.
    pub fn callers(&self, pane: Pane, name: &str) -> Result<Listing> {
        let mut query = StackQuery {
            shape: Shape::Callers,
            focus: Some(name.into()),
            is_focus_whole: true,
            ..StackQuery::default()
        };
        if pane == Pane::Waits {
            query.source = Some(&WAITS);
            query.selection.conditions.push("preempted = false".into());
        }
        let rows = self.subject.stacks(&query)?.view().call_tree(CALLERS_MIN_PERCENT);
        Ok(Listing::of(rows, &["inc_percent", "inc", "name"]))
    }
}
