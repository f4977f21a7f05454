//! A type of handle, or a tag of the kernel's pool, that keeps growing.

use tracewell_model::{Id, ProcessId, StackId};
use tracewell_query::{Condition, Error, Row, Scan, Value};

use super::finding::{Cost, Finding, FollowUp};
use super::growth;
use super::scope::Scope;
use super::tally::Tally;
use crate::views::View;
use crate::views::handles::HANDLES;
use crate::views::net_memory::POOL;
use crate::{PROCESS_ID, Result, Selection, human};

const STEPS: usize = 100;
/// Only this many of the largest are looked at.
const MOST_TRIED: usize = 4;

struct Resource {
    kind: &'static str,
    view: &'static View,
    amount: &'static str,
    /// Pool belongs to no process.
    by: &'static [&'static str],
    least: f64,
    next_step: &'static str,
}

const RESOURCES: [Resource; 2] = [
    Resource {
        kind: "handle_leak",
        view: &HANDLES,
        amount: "outstanding",
        by: &["type", PROCESS_ID],
        least: 200.0,
        next_step: "Close what is opened there, on every path.",
    },
    Resource {
        kind: "pool_leak",
        view: &POOL,
        amount: "bytes",
        by: &["type"],
        least: 4e6,
        next_step: "Update or report the driver that allocates there. If the tag is of an object, look for a leak of handles.",
    },
];

impl Resource {
    fn rows(&self, scope: &Scope<'_>) -> Result<Scan> {
        let selection = Selection { conditions: Vec::new(), ..scope.selection.clone() };
        self.view.scan(scope.analysis, &selection, &[])
    }

    /// `group` is a row of sums. `time` is from the view's first row to its last, since a rundown may follow those.
    fn leak(&self, scope: &Scope<'_>, group: Row<'_>, time: (f64, f64)) -> Result<Option<Finding>> {
        let Some(name) = group.text("type") else { return Ok(None) };
        let process: Option<ProcessId> =
            self.by.contains(&PROCESS_ID).then(|| group.id(PROCESS_ID)).flatten();
        let mut rows =
            self.rows(scope)?.matching(&[Condition::equal_to("type", &Value::Text(name.as_str().into()))])?;
        if let Some(process) = process {
            rows.keep_ints(rows.relation.find(PROCESS_ID)?, move |id| id == process.index() as i64);
        }
        let mut levels = vec![0.0; STEPS + 1];
        let mut by_stack: Tally<Option<StackId>> = Tally::default();
        rows.for_each_row(&["time_ns", self.amount, "stack"], |row| {
            let amount = row.number(self.amount).unwrap_or(0.0);
            let share = (row.number("time_ns").unwrap_or(0.0) - time.0) / (time.1 - time.0).max(1.0);
            levels[1 + ((share * STEPS as f64) as usize).min(STEPS - 1)] += amount;
            by_stack.add(row.id("stack"), amount);
            Ok::<_, Error>(())
        })?;
        (1..=STEPS).for_each(|step| levels[step] += levels[step - 1]);
        let Some(growth) = growth::find(&levels).filter(|growth| growth.bytes >= self.least) else {
            return Ok(None);
        };

        let kept = by_stack.total();
        let title = if self.view == &HANDLES {
            let owner = scope.analysis.describe_process(process);
            format!("{owner} opened {} {name} handles that it did not close", human::count(kept))
        } else {
            format!("Kernel pool with the tag {name} grew by {}", human::bytes(kept))
        };
        let mut evidence = String::from(if growth.goes_on {
            "It was still growing at the end."
        } else {
            "It levelled off."
        });
        evidence += &match by_stack.largest() {
            Some((stack @ Some(_), amount)) => {
                format!(
                    " {:.0}% of it was taken{}.",
                    100.0 * amount / kept,
                    scope.analysis.place(stack).in_full()
                )
            }
            _ => " Its stacks were not recorded.".into(),
        };
        let has_lost = scope.analysis.trace.manifest.lost_events > 0;
        if has_lost {
            evidence += " The trace lost events, which may have given it back.";
        }
        let pid = process.and_then(|process| scope.analysis.trace.names.processes[process].pid);
        let finding = Finding {
            title,
            evidence,
            next_step: self.next_step.into(),
            ..Finding::new(self.kind, Cost::Unbounded, FollowUp::CallTree { view: self.view, pid })
        };
        Ok(Some(finding.note_unless(growth.goes_on && !has_lost)))
    }
}

pub(super) fn growing(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for resource in &RESOURCES {
        let groups =
            resource.rows(scope)?.sum_up(resource.by, &[resource.amount, "min(time_ns)", "max(time_ns)"])?;
        let times = |name| groups.iter().filter_map(move |group| group.number(name));
        let Some(time) = times("min_time_ns").reduce(f64::min).zip(times("max_time_ns").reduce(f64::max))
        else {
            continue;
        };
        let is_large =
            |group: &Row<'_>| group.number(resource.amount).is_some_and(|kept| kept >= resource.least);
        for group in groups.iter().filter(is_large).take(MOST_TRIED) {
            findings.extend(resource.leak(scope, group, time)?);
        }
    }
    Ok(findings)
}
