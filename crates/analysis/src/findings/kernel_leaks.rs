//! A type of handle, or a tag of the kernel's pool, that keeps growing.

use tracewell_model::{Id, ProcessId, StackId};
use tracewell_query::{Condition, Error, Row, Scan, Value};

use super::finding::{Cost, Finding, FollowUp};
use super::growth::{self, Growth};
use super::leaks::MIN_GROWING_NS;
use super::scope::Scope;
use super::tally::Tally;
use crate::views::View;
use crate::views::handles::{self, HANDLES};
use crate::views::net_memory::POOL;
use crate::{PROCESS_ID, Result, Selection, human};

const STEPS: usize = 100;
const UNMATCHED_BYTES: &str = "unmatched_bytes";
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

    /// `group` is a row of sums. The events went on until `end_ns`.
    fn leak(&self, scope: &Scope<'_>, group: Row<'_>, end_ns: f64) -> Result<Option<Finding>> {
        let Some(name) = group.text("type") else { return Ok(None) };
        let process: Option<ProcessId> =
            self.by.contains(&PROCESS_ID).then(|| group.id(PROCESS_ID)).flatten();
        let mut rows =
            self.rows(scope)?.matching(&[Condition::equal_to("type", &Value::Text(name.as_str().into()))])?;
        if let Some(process) = process {
            rows.keep_ints(rows.relation.find(PROCESS_ID)?, move |id| id == process.index() as i64);
        }
        let started_ns = process.and_then(|process| scope.analysis.trace.names.processes[process].start_ns);
        let start_ns = started_ns.unwrap_or(0).max(scope.span.from_ns) as f64;
        let step_ns = (end_ns - start_ns).max(1.0) / STEPS as f64;
        let mut levels = vec![0.0; STEPS + 1];
        let mut change = |time_ns: f64, amount: f64| {
            levels[1 + (((time_ns - start_ns) / step_ns) as usize).min(STEPS - 1)] += amount;
        };
        // What was taken before the trace and given back in it counts against a growth, as a cache replaces its entries.
        let mut columns = vec!["time_ns", self.amount, "stack"];
        if self.view == &HANDLES {
            let closes = handles::earlier_closes(scope.analysis, process, &name)?.into_iter();
            closes
                .filter(|&time_ns| scope.span.overlaps(time_ns, time_ns))
                .for_each(|time_ns| change(time_ns as f64, -1.0));
        } else {
            columns.push(UNMATCHED_BYTES);
        }
        let mut by_stack: Tally<Option<StackId>> = Tally::default();
        rows.for_each_row(&columns, |row| {
            let amount = row.number(self.amount).unwrap_or(0.0);
            let unmatched = if self.view == &POOL { row.number(UNMATCHED_BYTES) } else { None };
            change(row.number("time_ns").unwrap_or(0.0), amount - unmatched.unwrap_or(0.0));
            by_stack.add(row.id("stack"), amount);
            Ok::<_, Error>(())
        })?;
        (1..=STEPS).for_each(|step| levels[step] += levels[step - 1]);
        let is_large = |growth: &Growth| {
            growth.bytes >= self.least && (growth.to - growth.from) as f64 * step_ns >= MIN_GROWING_NS as f64
        };
        let Some(growth) = growth::find(&levels).filter(is_large) else { return Ok(None) };

        let kept = by_stack.total();
        let title = if self.view == &HANDLES {
            let owner = scope.analysis.describe_process(process);
            format!("{owner} opened {} {name} handles that it did not close", human::count(kept))
        } else {
            format!("Kernel pool with the tag {name} grew by {}", human::bytes(levels[STEPS]))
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
        let groups = resource.rows(scope)?.sum_up(resource.by, &[resource.amount, "max(time_ns)"])?;
        let last_times = groups.iter().filter_map(|group| group.number("max_time_ns"));
        let end_ns = last_times.fold(scope.end_of_events_ns() as f64, f64::max);
        let is_large =
            |group: &Row<'_>| group.number(resource.amount).is_some_and(|kept| kept >= resource.least);
        for group in groups.iter().filter(is_large).take(MOST_TRIED) {
            findings.extend(resource.leak(scope, group, end_ns)?);
        }
    }
    Ok(findings)
}
