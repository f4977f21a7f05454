//! Stacks for a profile that has only each function's own cost, and that of its calls to each other one.
//!
//! Cost flows down from the roots. What reaches a function is divided as its own cost and its calls are, in whole units, and
//! no call gets more than the profile gives it. So every function's own and inclusive costs are exactly the profile's, and
//! only which caller's caller they belong to is an estimate.

mod circle;
mod components;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tracewell_base::FastMap;
use tracewell_model::{FrameId, StackId, TraceWriter};

use crate::diagnostics;
use circle::Passage;

/// A graph has exponentially many paths, so no more than about this many are made by dividing in proportion.
const MOST_SHARES: i64 = 20_000;
const MOST_STEPS_IN_CIRCLES: usize = 10_000_000;

struct Function {
    frame: FrameId,
    own: i64,
    inclusive: Option<i64>,
}

#[derive(Default)]
pub struct CallGraph {
    functions: Vec<Function>,
    positions: FastMap<FrameId, usize>,
    /// By caller and callee.
    calls: FastMap<(usize, usize), i64>,
    /// By how much the costs of the calls to a function may differ from its own total through rounding alone.
    pub rounding: i64,
}

/// Where cost can leave a component: as a member's own, or to a function outside.
struct Outlet {
    member: usize,
    callee: Option<usize>,
    room: i64,
}

fn share(amount: i64, part: i64, whole: i64) -> i64 {
    (i128::from(amount) * i128::from(part) / i128::from(whole.max(1))) as i64
}

/// Divides pieces of cost among outlets, which have room for all.
struct Divider<'a> {
    /// The largest first.
    outlets: Vec<&'a mut Outlet>,
    room: i64,
    first_with_room: usize,
    /// No smaller share is cut off in proportion.
    grain: i64,
}

impl<'a> Divider<'a> {
    fn new(outlets: impl Iterator<Item = &'a mut Outlet>, grain: i64) -> Self {
        let mut outlets: Vec<_> = outlets.filter(|outlet| outlet.room > 0).collect();
        outlets.sort_by_key(|outlet| Reverse(outlet.room));
        Self { room: outlets.iter().map(|outlet| outlet.room).sum(), outlets, first_with_room: 0, grain }
    }

    /// Returns what there was no room for.
    fn divide(
        &mut self,
        stack: Option<StackId>,
        entry: usize,
        cost: i64,
        passages: &mut Vec<Passage>,
    ) -> i64 {
        let (placed, room) = (cost.min(self.room), self.room);
        let mut left = placed;
        let mut give = |outlet: &mut Outlet, cost: i64| {
            outlet.room -= cost;
            if cost > 0 {
                let Outlet { member: exit, callee, .. } = *outlet;
                passages.push(Passage { stack, entry, between: Vec::new(), exit, callee, cost });
            }
            cost
        };
        for outlet in &mut self.outlets[self.first_with_room..] {
            match share(placed, outlet.room, room) {
                part if part >= self.grain => left -= give(outlet, part),
                _ => break,
            }
        }
        while left > 0 {
            let outlet = &mut *self.outlets[self.first_with_room];
            left -= give(outlet, left.min(outlet.room));
            self.first_with_room += usize::from(outlet.room == 0);
        }
        self.room -= placed;
        cost - placed
    }
}

/// The graph as components, with the cost that comes into each equal to what leaves it.
struct Flow {
    components: Vec<Vec<usize>>,
    component_of: Vec<usize>,
    outlets: Vec<Vec<Outlet>>,
    /// For each function, the stacks that call it from outside its component, with their costs.
    arrivals: Vec<Vec<(Option<StackId>, i64)>>,
}

impl CallGraph {
    pub fn function(&mut self, frame: FrameId) -> usize {
        *self.positions.entry(frame).or_insert_with(|| {
            self.functions.push(Function { frame, own: 0, inclusive: None });
            self.functions.len() - 1
        })
    }

    pub fn add_own(&mut self, function: usize, cost: i64) {
        self.functions[function].own = self.functions[function].own.saturating_add(cost);
    }

    /// Without it, a function's inclusive cost is that of the calls to it, which recursion counts more than once.
    pub fn set_inclusive(&mut self, function: usize, cost: i64) {
        self.functions[function].inclusive = Some(cost);
    }

    pub fn add_call(&mut self, caller: usize, callee: usize, cost: i64) {
        let total = self.calls.entry((caller, callee)).or_default();
        *total = total.saturating_add(cost);
    }

    /// Each function's callees, the costliest first. Costs become such that any sum of them fits.
    fn callees(&mut self) -> Vec<Vec<(usize, i64)>> {
        let own_total: i128 = self.functions.iter().map(|function| i128::from(function.own.max(0))).sum();
        let most = if own_total < i128::from(i64::MAX / 4) {
            i64::MAX
        } else {
            i64::MAX / 4 / self.functions.len() as i64
        };
        self.functions.iter_mut().for_each(|function| function.own = function.own.clamp(0, most));
        let mut callees = vec![Vec::new(); self.functions.len()];
        for (&(caller, callee), &cost) in self.calls.iter().filter(|&(_, &cost)| cost > 0) {
            callees[caller].push((callee, cost));
        }
        callees
            .iter_mut()
            .for_each(|own| own.sort_unstable_by_key(|&(callee, cost)| (Reverse(cost), callee)));
        callees
    }

    fn balance(&mut self) -> Flow {
        let callees = self.callees();
        let count = self.functions.len();
        let mut callers = vec![Vec::new(); count];
        for (caller, own) in callees.iter().enumerate() {
            own.iter().for_each(|&(callee, cost)| callers[callee].push((caller, cost)));
        }
        for (function, callers) in self.functions.iter_mut().zip(&callers) {
            let of_calls = callers.iter().fold(0, |sum: i64, &(_, cost)| sum.saturating_add(cost));
            function.inclusive = Some(function.inclusive.unwrap_or(of_calls).max(0));
        }
        let mut starts: Vec<usize> = (0..count).collect();
        starts.sort_by_key(|&at| (!callers[at].is_empty(), Reverse(self.functions[at].inclusive)));
        let components = components::of(&callees, starts.into_iter());
        let (mut component_of, mut member_of) = (vec![0; count], vec![0; count]);
        let mut outlets: Vec<Vec<Outlet>> = Vec::new();
        for (component, members) in components.iter().enumerate() {
            let own = members.iter().enumerate().map(|(member, &function)| {
                (component_of[function], member_of[function]) = (component, member);
                Outlet { member, callee: None, room: self.functions[function].own }
            });
            outlets.push(own.collect());
        }
        let mut arrivals = vec![Vec::new(); count];
        for (component, members) in components.iter().enumerate() {
            let leaving: i64 = outlets[component].iter().map(|outlet| outlet.room).sum();
            let calls = || {
                let all = members
                    .iter()
                    .flat_map(|&callee| callers[callee].iter().map(move |&call| (callee, call)));
                all.filter(|&(_, (caller, _))| component_of[caller] != component)
            };
            let mut claimed: i128 = calls().map(|(_, (_, cost))| i128::from(cost)).sum();
            // What no call accounts for was running when the profile began.
            let unclaimed = (i128::from(leaving) - claimed).max(0) as i64;
            let of_root = if claimed > 0 && unclaimed <= self.rounding { 0 } else { unclaimed };
            arrivals[members[0]].extend((of_root > 0).then_some((None, of_root)));
            let mut left = leaving - of_root;
            for (callee, (caller, cost)) in calls() {
                let room = (i128::from(left) * i128::from(cost) / claimed) as i64;
                (left, claimed) = (left - room, claimed - i128::from(cost));
                outlets[component_of[caller]].push(Outlet {
                    member: member_of[caller],
                    callee: Some(callee),
                    room,
                });
            }
        }
        Flow { components, component_of, outlets, arrivals }
    }

    /// Each distinct stack with its cost.
    pub fn stacks(mut self, writer: &mut TraceWriter) -> BTreeMap<Option<StackId>, i64> {
        let Flow { components, component_of, mut outlets, mut arrivals } = self.balance();
        let grain = (self.functions.iter().map(|function| function.own).sum::<i64>() / MOST_SHARES).max(1);
        let mut costs = BTreeMap::new();
        let mut steps_left = MOST_STEPS_IN_CIRCLES;
        for members in components.iter().rev() {
            let mut outlets = std::mem::take(&mut outlets[component_of[members[0]]]);
            outlets.sort_by_key(|outlet| outlet.member);
            let (mut passages, mut passed_on) = (Vec::new(), Vec::new());
            // What comes in at a member leaves by it as far as it can, so that it is on no more than it cost.
            for (entry, own) in outlets.chunk_by_mut(|a, b| a.member == b.member).enumerate() {
                let mut divider = Divider::new(own.iter_mut(), grain);
                for (stack, cost) in merged(std::mem::take(&mut arrivals[members[entry]])) {
                    passed_on.push((stack, entry, divider.divide(stack, entry, cost, &mut passages)));
                }
            }
            if members.len() > 1 {
                let mut divider = Divider::new(outlets.iter_mut(), grain);
                for (stack, entry, cost) in passed_on {
                    divider.divide(stack, entry, cost, &mut passages);
                }
                let inclusive: Vec<_> =
                    members.iter().map(|&at| self.functions[at].inclusive.unwrap_or(0)).collect();
                circle::fill(&mut passages, &inclusive, &mut steps_left);
            }
            for Passage { stack, entry, between, exit, callee, cost } in passages {
                let last = (entry != exit || !between.is_empty()).then_some(exit);
                let frames = [entry]
                    .into_iter()
                    .chain(between)
                    .chain(last)
                    .map(|at| self.functions[members[at]].frame);
                let stack = writer.stack_of(stack, frames);
                match callee {
                    Some(callee) => arrivals[callee].push((stack, cost)),
                    None => *costs.entry(stack).or_default() += cost,
                }
            }
        }
        if steps_left == 0 {
            writer.diagnose(&diagnostics::TANGLED_CALLS, 1, None);
        }
        costs
    }
}

/// Each stack once, the costliest first.
fn merged(mut pieces: Vec<(Option<StackId>, i64)>) -> Vec<(Option<StackId>, i64)> {
    pieces.sort_unstable();
    let sums =
        pieces.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|piece| piece.1).sum()));
    let mut sums: Vec<_> = sums.collect();
    sums.sort_by_key(|&(_, cost)| Reverse(cost));
    sums
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tracewell_model::Id;
    use tracewell_model::tables::{Sample, SampleKind};

    use super::*;

    /// The own and the inclusive cost of each function.
    fn totals(stacks: &[(Vec<usize>, i64)]) -> Vec<(i64, i64)> {
        let mut totals = vec![(0, 0); 30];
        for (stack, cost) in stacks {
            totals[*stack.last().unwrap()].0 += cost;
            stack.iter().collect::<HashSet<_>>().into_iter().for_each(|&function| totals[function].1 += cost);
        }
        totals
    }

    #[test]
    fn every_function_keeps_its_own_and_inclusive_cost_with_or_without_recursion() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let back = [0, 2, 8][seed as usize % 3];
            let mut real = Vec::new();
            for _ in 0..random.usize(1..60) {
                let mut stack = vec![0];
                for _ in 0..random.usize(..7) {
                    let last: usize = *stack.last().unwrap();
                    stack.push(random.usize((last + 1).saturating_sub(back).max(1)..last + 5));
                }
                real.push((stack, random.i64(1..1 << (seed % 30 + 1))));
            }
            let (mut writer, mut graph) = (TraceWriter::default(), CallGraph::default());
            for (function, (own, inclusive)) in totals(&real).into_iter().enumerate() {
                graph.function(writer.named_frame(&function.to_string()));
                graph.add_own(function, own);
                graph.set_inclusive(function, inclusive);
            }
            for (stack, cost) in &real {
                let calls: HashSet<_> = stack.windows(2).collect();
                calls.into_iter().for_each(|call| graph.add_call(call[0], call[1], *cost));
            }
            let kind = writer.sample_kind(&SampleKind::cpu());
            for (stack, cost) in graph.stacks(&mut writer) {
                writer.push(&Sample { stack, ..Sample::new(0, kind, cost as f64) });
            }
            let trace = writer.seal().unwrap();
            let spelled = |sample: Sample| {
                let mut stack: Vec<_> = trace.names.walk(sample.stack.unwrap()).map(Id::index).collect();
                stack.reverse();
                (stack, sample.weight as i64)
            };
            let estimated: Vec<_> = trace.rows().unwrap().into_iter().map(spelled).collect();
            assert_eq!(totals(&estimated), totals(&real), "seed {seed}");
        }
    }
}
