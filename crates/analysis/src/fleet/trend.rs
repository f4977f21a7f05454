//! One function's cost across builds, hosts or days.

use tracewell_base::FastMap;
use tracewell_model::NameId;
use tracewell_query::{Rows, Unit};
use tracewell_stacks::{FrameName, ROOT};

use super::members::{LABELS, Measure, WHOLE};
use crate::stacks::choose_name;
use crate::statistics::Moments;
use crate::{Analysis, Error, Result, Selection};

#[derive(Default)]
struct Point {
    first_scenario: Option<i64>,
    count: f64,
    inc: Moments,
    exc: Moments,
    whole: Moments,
}

impl Analysis {
    /// A row for each value of the label `by`, in the set's order. With no `focus`, of the whole cost.
    pub fn trend(&self, selection: &Selection, focus: Option<&str>, by: &str) -> Result<Rows> {
        let label = LABELS.iter().position(|label| label.eq_ignore_ascii_case(by.trim()));
        let label = label.ok_or_else(|| Error::unknown("label", by, LABELS))?;
        let root = FrameName::marker(ROOT);
        let functions = self.named_stacks().frames.iter().zip(0..).filter(|&(_, function)| function != WHOLE);
        let frames: Vec<(&FrameName, usize)> = functions.chain([(&root, WHOLE)]).collect();
        let function = focus.map_or(Ok(WHOLE), |focus| choose_name(&frames, focus))?;
        let mut points: FastMap<Option<NameId>, Point> = FastMap::default();
        self.each_member(selection, |member| {
            let point = points
                .entry(member.labels[label])
                .or_insert(Point { first_scenario: member.scenario, ..Point::default() });
            point.first_scenario = point.first_scenario.min(member.scenario);
            point.count += 1.0;
            point.inc.add(member.share(function, Measure::Inc).cost);
            point.exc.add(member.share(function, Measure::Exc).cost);
            point.whole.add(member.whole());
        })?;
        let mut points: Vec<_> = points.into_iter().collect();
        points.sort_by_key(|(_, point)| point.first_scenario);

        let each = || points.iter().map(|(_, point)| point);
        let unit = self.cost_unit();
        Ok(Rows::default()
            .with(
                LABELS[label],
                "The label.",
                points.iter().map(|(name, _)| name.map(|name| self.trace.names.text(name))),
            )
            .with_numbers(
                "traces",
                Unit::Count,
                "How many traces have it.",
                each().map(|point| Some(point.count)),
            )
            .with_numbers(
                "inc",
                unit,
                "The cost in a trace, with callees, on average.",
                each().map(|point| Some(point.inc.mean(point.count))),
            )
            .with_numbers(
                "spread",
                unit,
                "Its standard deviation from trace to trace.",
                each().map(|point| point.inc.variance(point.count).map(f64::sqrt)),
            )
            .with_numbers(
                "exc",
                unit,
                "The cost without callees, on average.",
                each().map(|point| Some(point.exc.mean(point.count))),
            )
            .with_numbers(
                "inc_percent",
                Unit::Percent,
                "Inc as a share of the whole.",
                each().map(|point| Some(100.0 * point.inc.mean(1.0) / point.whole.mean(1.0))),
            ))
    }
}
