//! One function's cost across builds, hosts or days.

use tracewell_base::FastMap;
use tracewell_model::NameId;

use super::LABELS;
use super::moments::Moments;
use crate::stacks::choose_name;
use crate::{Analysis, Error, Result, Rows, Selection};

#[derive(Default)]
struct Point {
    first_scenario: i64,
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
        let names: Vec<(&str, u32)> = (0..self.named_stacks().names.len() as u32)
            .map(|function| (self.function_name(function), function))
            .collect();
        let function =
            focus.map(|focus| choose_name(&names, focus)).transpose()?.map_or(0, |(_, function)| function);
        let mut points: FastMap<Option<NameId>, Point> = FastMap::default();
        self.each_member(selection, |member| {
            let point = points
                .entry(member.labels[label])
                .or_insert(Point { first_scenario: i64::MAX, ..Point::default() });
            (point.first_scenario, point.count) =
                (point.first_scenario.min(member.scenario), point.count + 1.0);
            point.inc.add(member.shares[function as usize].inc);
            point.exc.add(member.shares[function as usize].exc);
            point.whole.add(member.shares[0].inc);
        })?;
        let mut points: Vec<_> = points.into_iter().collect();
        points.sort_by_key(|(_, point)| point.first_scenario);

        let (each, unit) = (|| points.iter().map(|(_, point)| point), self.cost_unit());
        Ok(Rows::default()
            .with(
                LABELS[label],
                "The label.",
                points.iter().map(|(name, _)| name.map(|name| self.trace.names.text(name))),
            )
            .with("traces", "How many traces have it.", each().map(|point| Some(point.count)))
            .with(
                "inc",
                "The cost in a trace, with callees, on average.",
                each().map(|point| Some(point.inc.mean(point.count))),
            )
            .in_unit(unit)
            .with(
                "spread",
                "Its standard deviation from trace to trace.",
                each().map(|point| point.inc.variance(point.count).map(f64::sqrt)),
            )
            .in_unit(unit)
            .with(
                "exc",
                "The cost without callees, on average.",
                each().map(|point| Some(point.exc.mean(point.count))),
            )
            .in_unit(unit)
            .with(
                "inc_percent",
                "Inc as a share of the whole.",
                each().map(|point| Some(100.0 * point.inc.mean(1.0) / point.whole.mean(1.0))),
            ))
    }
}
