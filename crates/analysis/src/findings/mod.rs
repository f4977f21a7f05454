//! The few things in a trace that matter most, each with its evidence, its cost and the way to more.
//!
//! The ledger charges each moment of the user's time once, `causes` says what each charge is down to, and a file for each
//! kind of cause puts that in words. Other rules read tables of their own. All are ranked by what a fix would save.

mod boot;
mod builds;
mod causes;
mod clock;
mod doing;
mod filters;
mod finding;
mod growth;
mod interrupts;
mod kernel_leaks;
mod kernel_work;
mod leaks;
mod ledger;
mod locks;
mod managed;
mod profile;
mod retainers;
mod scope;
mod screen;
mod starvation;
mod storage;
mod stuck;
mod tally;
mod trigger;
mod trust;
mod waits;
mod witnesses;
mod work;

use causes::Sorter;
pub use finding::{Cost, Finding, FollowUp, Listing, Severity};
use ledger::Ledger;
use scope::Scope;

use crate::{Analysis, Result, Selection};

const MAX_FINDINGS: usize = 8;

type Rule = fn(&Scope<'_>) -> Result<Vec<Finding>>;

/// Of equal costs, the earlier rule's finding comes first.
const RULES: &[Rule] = &[
    leaks::growing,
    kernel_leaks::growing,
    retainers::largest,
    boot::slow_steps,
    boot::slow_service,
    screen::frozen_window,
    screen::uneven_frames,
    screen::busy_gpu,
    filters::slow_filter,
    filters::stuck_filter,
    clock::slow_clock,
    managed::gc_pressure,
    managed::allocation_stalls,
    interrupts::storms,
    waits::slowest_span,
    trigger::cause_of_stop,
    trust::lost_events,
    profile::of_samples,
];

fn of_ledger(scope: &Scope<'_>, ledger: &Ledger) -> Result<Vec<Finding>> {
    let mut sorter = Sorter::new(scope);
    let mut causes = sorter.causes(&ledger.charges);
    let crowding = starvation::crowding(scope, ledger, &causes, &mut sorter)?;
    let mut stuck = stuck::find(scope);
    let mut findings = std::mem::take(&mut stuck.findings);
    findings.extend(builds::serial_stretches(scope, &mut causes, &mut sorter)?);
    findings.extend(locks::contended(scope, &causes, &stuck));
    findings.extend(locks::off_the_path(scope, &causes, &stuck, &mut sorter)?);
    findings.extend(waits::delays(scope, &causes, &stuck));
    findings.extend(storage::slow(scope, &causes)?);
    findings.extend(work::functions(scope, &causes, &crowding)?);
    findings.extend(crowding.findings);
    findings.extend(waits::sleeps(scope, ledger));
    Ok(findings)
}

impl Analysis {
    /// Problems first, and then notes; each the dearest first.
    pub fn findings(&self, selection: &Selection) -> Result<Vec<Finding>> {
        let chosen = selection.chosen_processes(&self.trace.names)?;
        let schedule = &*self.schedule()?;
        let mut scope =
            Scope { analysis: self, schedule, selection, span: self.span(selection), chosen, busy_ns: 0.0 };
        let is_chosen = |thread| scope.has(thread);
        let ledger = Ledger::new(self, scope.span.into(), scope.chosen.as_ref().map(|_| &is_chosen as _))?;
        scope.busy_ns = ledger.charges.iter().map(|charge| charge.cost_ns).sum();

        let mut findings = Vec::new();
        for rule in RULES {
            findings.extend(rule(&scope)?);
        }
        findings.extend(of_ledger(&scope, &ledger)?);
        filters::put_before_its_signs(&mut findings);
        let rank = |finding: &Finding| finding.cost.share_of(scope.span_ns()).unwrap_or(0.0);
        findings.sort_by(|a, b| b.severity.cmp(&a.severity).then(rank(b).total_cmp(&rank(a))));
        let is_healthy = findings.iter().all(|finding| finding.severity == Severity::Note);
        let unseen = is_healthy.then(|| trust::not_recorded(&scope)).flatten();
        findings.truncate(MAX_FINDINGS - usize::from(unseen.is_some()));
        findings.extend(unseen);
        Ok(findings)
    }
}
