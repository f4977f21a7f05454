//! Puts each charge down to the one cause whose fix would save it.

use std::collections::BTreeMap;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{ProcessId, StackId, ThreadId};

use super::kernel_work::KernelWork;
use super::ledger::{Activity, Charge, Via};
use super::scope::Scope;
use super::tally::Tally;
use crate::schedule::{FLUSHING_CALLS, LockId, MannerId, Need, Stretch};

/// A process that lives for less than this spends most of that in starting and ending.
const SHORT_LIFE_NS: i64 = 20_000_000;
const FEWEST_SHORT_LIVES: usize = 50;
/// Replies that come quicker than this, on average, cost by their number.
const QUICK_REPLY_NS: i64 = 300_000;

/// A function of the user's own; or where there is none, a program and its call into a library.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Code<'a> {
    Function { name: &'a str, whole_name: &'a str },
    Unnamed { program: &'a str, call: Option<&'a str> },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause<'a> {
    Lock(LockId),
    Work(Code<'a>),
    /// The process that started them.
    ShortProcesses(ProcessId),
    NoCpu,
    Storage(Code<'a>),
    /// Somebody waited, and at the end of the chain nothing ran.
    Delay(Code<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Sorted<'a> {
    pub charge: Charge,
    /// What it would be put down to if no lock were involved.
    pub own_cause: Option<Cause<'a>>,
    pub kernel: KernelWork<'a>,
}

pub(super) type Causes<'a> = BTreeMap<Cause<'a>, Vec<Sorted<'a>>>;

pub(super) fn cost_of(charges: &[Sorted<'_>]) -> f64 {
    charges.iter().map(|sorted| sorted.charge.cost_ns).sum()
}

#[derive(Clone, Copy)]
struct Studied<'a> {
    function: Option<Code<'a>>,
    caller: Option<&'a str>,
    call: Option<&'a str>,
    kernel: KernelWork<'a>,
}

/// What is known of stacks and threads, which many charges share.
pub(super) struct Sorter<'a, 'b> {
    scope: &'b Scope<'a>,
    stacks: FastMap<StackId, Studied<'a>>,
    spawners: FastMap<ProcessId, ProcessId>,
    quick_replies: FastMap<(ThreadId, MannerId), bool>,
}

/// For each of many short-lived processes, the long-lived one that they descend from.
fn spawners(scope: &Scope<'_>) -> FastMap<ProcessId, ProcessId> {
    let processes = &scope.analysis.trace.names.processes;
    let is_short = |id: ProcessId| {
        processes[id]
            .start_ns
            .zip(processes[id].end_ns)
            .is_some_and(|(from, to)| to.saturating_sub(from) < SHORT_LIFE_NS)
    };
    let spawner_of =
        |id| std::iter::successors(Some(id), |&id| processes[id].parent).take(16).find(|&id| !is_short(id));
    let mut all: FastMap<ProcessId, ProcessId> = processes
        .entries()
        .filter(|&(id, _)| is_short(id))
        .filter_map(|(id, _)| Some((id, spawner_of(id)?)))
        .collect();
    let counts: Tally<ProcessId> = all.values().map(|&spawner| (spawner, 1.0)).collect();
    all.retain(|_, spawner| counts.get(spawner) >= FEWEST_SHORT_LIVES as f64);
    all
}

impl<'a, 'b> Sorter<'a, 'b> {
    pub fn new(scope: &'b Scope<'a>) -> Self {
        Self {
            scope,
            stacks: FastMap::default(),
            spawners: spawners(scope),
            quick_replies: FastMap::default(),
        }
    }

    pub fn code_of(&mut self, thread: ThreadId, stack: Option<StackId>) -> (Code<'a>, KernelWork<'a>) {
        let scope = self.scope;
        let study = |stack: StackId| {
            let place = scope.analysis.place(Some(stack));
            let call = place.call.map(|call| call.without_parameters());
            // Such a function stands only for where the names give out.
            let function = place.function.filter(|name| !(place.is_above_unnamed && name.bare() == "main"));
            let function = function
                .map(|name| Code::Function { name: name.without_parameters(), whole_name: name.short() });
            let caller = place.callers.first().map(|caller| caller.short());
            Studied { function, caller, call, kernel: KernelWork::of(scope.analysis, stack) }
        };
        let known = stack.map(|stack| *self.stacks.entry(stack).or_insert_with(|| study(stack)));
        let Studied { function, call, kernel, .. } =
            known.unwrap_or(Studied { function: None, caller: None, call: None, kernel: KernelWork::None });
        (function.unwrap_or(Code::Unnamed { program: scope.program_of(thread), call }), kernel)
    }

    fn is_quick_reply(&mut self, asker: ThreadId, manner: MannerId) -> bool {
        let scope = self.scope;
        *self.quick_replies.entry((asker, manner)).or_insert_with(|| {
            const MOST_STUDIED: usize = 5000;
            let pauses = scope.schedule.pauses(asker, Stretch::from(scope.span));
            let stack = scope.schedule.facts(manner).stack;
            let alike = pauses
                .iter()
                .filter(|pause| scope.schedule.facts(pause.manner).stack == stack)
                .take(MOST_STUDIED);
            let lengths: Vec<i64> = alike.map(|pause| pause.blocked().length_ns()).collect();
            lengths.iter().sum::<i64>() < QUICK_REPLY_NS * lengths.len() as i64
        })
    }

    fn sort(&mut self, charge: Charge) -> Sorted<'a> {
        let schedule = self.scope.schedule;
        let (mut code, mut kernel) = self.code_of(charge.thread, self.scope.stack_of(charge.activity));
        let switching = KernelWork::Call { name: None, is_overhead: true };
        if let Activity::HandOver(_) = charge.activity {
            kernel = switching;
        }
        // Of many quick exchanges, what the other side spends in passing messages is the asker's doing.
        if let (Via::Reply { asker, manner }, KernelWork::Call { .. }) = (charge.via, kernel)
            && matches!(charge.activity, Activity::Running(_) | Activity::HandOver(_))
            && self.is_quick_reply(asker, manner)
        {
            (code, kernel) = (self.code_of(asker, schedule.facts(manner).stack).0, switching);
        }
        let spawner = self.scope.process_of(charge.thread).and_then(|process| self.spawners.get(&process));
        let is_flushing =
            matches!(kernel, KernelWork::Call { name: Some(name), .. } if FLUSHING_CALLS.contains(&name));
        let own_cause = match charge.activity {
            Activity::Running(None) | Activity::Unheld | Activity::NotRecorded => None,
            Activity::Ready(_) => Some(Cause::NoCpu),
            Activity::Running(_) if is_flushing => Some(Cause::Storage(code)),
            Activity::Blocked(manner) | Activity::HandOver(manner) => match schedule.manner(manner).need {
                Need::Storage => Some(Cause::Storage(code)),
                Need::Lock(lock) => Some(Cause::Lock(lock)),
                _ if charge.activity == Activity::Blocked(manner) => Some(Cause::Delay(code)),
                _ => Some(spawner.map_or(Cause::Work(code), |&process| Cause::ShortProcesses(process))),
            },
            Activity::Running(_) => {
                Some(spawner.map_or(Cause::Work(code), |&process| Cause::ShortProcesses(process)))
            }
        };
        Sorted { charge, own_cause, kernel }
    }

    pub fn causes(&mut self, charges: &[Charge]) -> Causes<'a> {
        let mut causes = Causes::new();
        for &charge in charges {
            let sorted = self.sort(charge);
            let cause = if let Via::Lock { lock, .. } = charge.via {
                Some(Cause::Lock(lock))
            } else {
                sorted.own_cause
            };
            cause.into_iter().for_each(|cause| causes.entry(cause).or_default().push(sorted));
        }
        self.add_lock_calls(&mut causes);
        self.add_own_turns(&mut causes);
        causes
    }

    /// The time that threads spend in the kernel to sleep on a lock, and to wake each other, is that lock's.
    fn add_lock_calls(&self, causes: &mut Causes<'a>) {
        let locks = causes.iter().filter_map(|(cause, charges)| match cause {
            Cause::Lock(lock) => Some((*lock, cost_of(charges))),
            _ => None,
        });
        let Some((id, _)) = locks.collect::<Tally<LockId>>().largest() else { return };
        let is_for_it = |sorted: &mut Sorted<'_>| {
            let call = self.stacks.get(&self.scope.stack_of(sorted.charge.activity)?)?.call?.to_lowercase();
            let is_locking = ["lock", "sem_"].iter().any(|part| call.replace("clock", "").contains(part));
            Some(is_locking && self.scope.schedule.lock(id).waiters.contains(&sorted.charge.thread))
        };
        let work = causes.iter_mut().filter(|(cause, _)| matches!(cause, Cause::Work(_)));
        let moved: Vec<Sorted<'a>> = work
            .flat_map(|(_, charges)| {
                charges.extract_if(.., |sorted| is_for_it(sorted) == Some(true)).collect::<Vec<_>>()
            })
            .collect();
        causes
            .entry(Cause::Lock(id))
            .or_default()
            .extend(moved.into_iter().map(|sorted| Sorted { own_cause: None, ..sorted }));
    }

    fn caller_of(&self, sorted: &Sorted<'_>) -> Option<&'a str> {
        self.stacks.get(&self.scope.stack_of(sorted.charge.activity)?)?.caller
    }

    /// In a convoy each thread also has its own turn, in which it does what it waited for the others to do. The same
    /// function, called from where no holder called it or by a thread that never takes the lock, is not under the lock.
    fn add_own_turns(&self, causes: &mut Causes<'a>) {
        /// The lock must have cost this share of what the same code cost without it.
        const LEAST_SHARE: f64 = 1.0 / 3.0;
        for lock in Vec::from_iter(causes.keys().copied()) {
            let Cause::Lock(id) = lock else { continue };
            let held_in =
                causes[&lock].iter().filter_map(|sorted| Some((sorted.own_cause?, sorted.charge.cost_ns)));
            let Some((own, _)) = held_in.collect::<Tally<Cause<'_>>>().largest() else { continue };
            let is_mergeable = !matches!(own, Cause::Lock(_) | Cause::NoCpu);
            if is_mergeable
                && causes
                    .get(&own)
                    .is_some_and(|other| cost_of(&causes[&lock]) >= LEAST_SHARE * cost_of(other))
            {
                let held = causes[&lock].iter().filter(|sorted| sorted.own_cause == Some(own));
                let callers: FastSet<_> = held.map(|sorted| self.caller_of(sorted)).collect();
                let holders = causes[&lock].iter().map(|sorted| sorted.charge.thread);
                let takers: FastSet<_> =
                    holders.chain(self.scope.schedule.lock(id).waiters.iter().copied()).collect();
                let all = causes.remove(&own).unwrap_or_default().into_iter();
                let (turns, others): (Vec<_>, Vec<_>) = all.partition(|sorted| {
                    takers.contains(&sorted.charge.thread) && callers.contains(&self.caller_of(sorted))
                });
                causes.entry(lock).or_default().extend(turns);
                if !others.is_empty() {
                    causes.insert(own, others);
                }
            }
        }
    }
}

impl<'a> Code<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Function { name, .. } | Self::Unnamed { program: name, .. } => name,
        }
    }
}
