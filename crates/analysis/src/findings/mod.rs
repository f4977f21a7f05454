//! The few things in a trace that matter most, each with its evidence and the way to more.
//!
//! Each kind has a threshold under which it says nothing, and a weight by which kinds are compared: roughly the
//! share of the selected time that it cost. A cause outweighs its effects, and doubt about the data outweighs both.

mod builds;
mod cpu;
mod devices;
mod finding;
mod held_up;
mod managed;
mod memory;
mod trigger;
mod trust;
mod waits;

use finding::Scope;
pub use finding::{Finding, FollowUp, Listing, Severity};

use crate::{Analysis, Result, Selection};

const MAX_FINDINGS: usize = 8;

type Rule = fn(&Scope<'_>) -> Result<Vec<Finding>>;

const RULES: &[Rule] = &[
    trust::lost_events,
    cpu::of_samples,
    cpu::starvation,
    waits::long_waits,
    managed::gc_pressure,
    managed::contention,
    devices::slow_disks,
    devices::slow_files,
    devices::interrupt_storms,
    trigger::cause_of_stop,
    builds::serial_stretches,
    memory::growth,
    memory::large_retainers,
];

impl Analysis {
    /// The most important first.
    pub fn findings(&self, selection: &Selection) -> Result<Vec<Finding>> {
        let chosen = selection.chosen_processes(&self.trace.names)?;
        let scope = Scope { analysis: self, selection, span: self.span(selection), chosen };
        let mut findings = Vec::new();
        for rule in RULES {
            findings.extend(rule(&scope)?);
        }
        findings.sort_by(|a, b| b.severity.cmp(&a.severity).then(b.weight.total_cmp(&a.weight)));
        findings.truncate(MAX_FINDINGS);
        Ok(findings)
    }
}
