//! Picks, from a cause's charges, the ones that a finding quotes.

use tracewell_base::FastMap;
use tracewell_model::ThreadId;

use super::causes::{Sorted, cost_of};
use super::ledger::{Charge, Via};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::MannerId;

impl<'a> Scope<'a> {
    /// The dearest of some charges, where those with one stack count together.
    pub(super) fn typical(&self, charges: &[Sorted<'a>]) -> Option<Charge> {
        let stack_of = |sorted: &Sorted<'_>| self.stack_of(sorted.charge.activity);
        let key_of = |stack| {
            let place = self.analysis.place(stack);
            (
                place.call.map(|call| call.short()),
                place.callers.iter().take(3).map(|name| name.short()).collect::<Vec<_>>(),
            )
        };
        let by_stack: Tally<_> =
            charges.iter().map(|sorted| (stack_of(sorted), sorted.charge.cost_ns)).collect();
        let by_stack = by_stack.ranked();
        let keys: FastMap<_, _> = by_stack.iter().map(|&(stack, _)| (stack, key_of(stack))).collect();
        let costs = by_stack.iter().map(|(stack, cost_ns)| (&keys[stack], *cost_ns));
        let (dearest, _) = costs.collect::<Tally<_>>().largest()?;
        let alike =
            charges.iter().filter(|sorted| keys[&stack_of(sorted)] == *dearest).map(|sorted| sorted.charge);
        alike.max_by(|a, b| a.cost_ns.total_cmp(&b.cost_ns))
    }

    /// Who was kept waiting, if that was so for most of these charges: the thread, and the way in which it waited.
    pub(super) fn asker_of(&self, charges: &[Sorted<'a>]) -> Option<(ThreadId, MannerId)> {
        let askers = charges.iter().filter_map(|sorted| match sorted.charge.via {
            Via::Reply { asker, manner } => Some(((asker, manner), sorted.charge.cost_ns)),
            _ => None,
        });
        let askers: Tally<(ThreadId, MannerId)> = askers.collect();
        askers.largest().filter(|_| askers.total() >= cost_of(charges) / 3.0).map(|(asker, _)| asker)
    }

    /// A sentence that says so, or nothing.
    pub(super) fn kept_waiting(&self, charges: &[Sorted<'a>]) -> String {
        self.asker_of(charges).map_or(String::new(), |(asker, manner)| {
            let place = self.analysis.place(self.schedule.facts(manner).stack);
            format!(" It kept {} waiting{}.", self.analysis.describe_thread(asker), place.in_full())
        })
    }
}
