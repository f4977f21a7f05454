//! Who waited for each lock, and what its holders did meanwhile.

use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::{StackId, ThreadId, TimeRange, flags};
use tracewell_query::graph::Graph;
use tracewell_query::{ColumnValue, Field, FieldKind, Relation, Role, Rows, Unit, distinct_labels};

use super::chunked::Chunked;
use super::needs::{IfEnabled, Needs};
use super::view::{NextStep, Source, View, group};
use crate::schedule::{self, Ending, LockId, Need, Part, Samples, Schedule, State, Stretch, turns_in};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[LOCKS, LOCK_HOLDERS];

pub const LOCKS: View = View {
    name: "locks",
    title: "Lock waits",
    group: group::COMPUTATION,
    question: "Which locks did threads wait for, where, and what did their holders do meanwhile?",
    source: Source::Worked(waits, schedule::TABLES),
    main_columns: &[
        "time_ns",
        "duration_ns",
        "process",
        "tid",
        "thread",
        "lock",
        "holder_tid",
        "held_in",
        "outcome",
        "stack",
    ],
    default_by: &["lock", "kind", "held_in", "stack"],
    tree_by: Some(&["lock", "stack"]),
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    is_pivot: true,
    graph: Some(Graph::busy("threads waiting", "lock")),
    needs: Needs::Other {
        why: "No wait for a lock was recorded.",
        commands: &[
            "tracewell record --preset waits -- CMD",
            "xperf -on PROC_THREAD+LOADER+CSWITCH+DISPATCHER -stackwalk CSwitch+ReadyThread",
        ],
        if_enabled: Some(&IfEnabled {
            flag: flags::DISPATCHER,
            why: "No wait was seen to be for a lock.",
            instead: "See what they did wait for with",
            command: "tracewell report waits FILE --by stack",
        }),
    },
    ..View::PLAIN
};

pub const LOCK_HOLDERS: View = View {
    name: "lock_holders",
    title: "Lock holders",
    question: "What did threads do while others waited for their lock?",
    source: Source::Worked(holds, schedule::TABLES),
    main_columns: &["time_ns", "duration_ns", "process", "tid", "thread", "lock", "state", "stack"],
    default_by: &["lock", "state", "stack"],
    tree_by: Some(&["lock", "state", "stack"]),
    graph: Some(Graph::busy("locks held with waiters", "lock")),
    next_step: NextStep::Nothing,
    ..LOCKS
};

/// A stretch in which a holder did one thing.
#[derive(Clone, Copy)]
struct Hold {
    time: Stretch,
    lock: LockId,
    thread: ThreadId,
    state: &'static &'static str,
    stack: Option<StackId>,
}

const UNKNOWN: &str = "unknown";

/// Running time goes to the nearest sample within it. Where no switch says that it ran, a sample stands only for its own weight.
fn each_hold(
    schedule: &Schedule,
    samples: &Samples,
    lock: LockId,
    part: &Part<'_>,
    mut visit: impl FnMut(Hold),
) {
    let hold = |state, stack| Hold { time: part.time, lock, thread: part.thread, state, stack };
    let taken = samples.of(part.thread, part.time);
    match part.state {
        State::Blocked(pause) => visit(hold(&"blocked", schedule.facts(pause.manner).stack)),
        State::Ready(pause) => visit(hold(&"ready", schedule.facts(pause.manner).stack)),
        State::Running if taken.is_empty() => visit(hold(&"running", None)),
        State::Running | State::NotRecorded => {
            let mut visit_some = |time: Stretch, state, stack| {
                if time.length_ns() > 0 {
                    visit(Hold { time, ..hold(state, stack) });
                }
            };
            let mut from_ns = part.time.from_ns;
            for (position, own) in taken.iter().enumerate() {
                let to_ns = taken
                    .get(position + 1)
                    .map_or(part.time.to_ns, |next| own.time_ns.midpoint(next.time_ns));
                let nearest = Stretch { from_ns, to_ns };
                let ran =
                    if matches!(part.state, State::Running) { nearest } else { own.time().within(nearest) };
                visit_some(Stretch { from_ns, to_ns: ran.from_ns }, &UNKNOWN, None);
                visit_some(ran, &"running", own.stack);
                from_ns = ran.to_ns;
            }
            visit_some(Stretch { from_ns, to_ns: part.time.to_ns }, &UNKNOWN, None);
        }
        State::NotStarted | State::Ended => visit(hold(&UNKNOWN, None)),
    }
}

/// The columns that tell a lock.
struct LockColumns {
    names: (FieldKind, Vec<i64>),
    kinds: (FieldKind, Vec<i64>),
}

impl LockColumns {
    fn new(schedule: &Schedule) -> Self {
        Self {
            names: distinct_labels(schedule.locks().map(|(_, lock)| Some(&*lock.name))),
            kinds: distinct_labels(schedule.locks().map(|(_, lock)| Some(lock.kind))),
        }
    }

    /// The rows' times, threads and locks.
    fn begin(
        &self,
        analysis: &Analysis,
        all: impl Iterator<Item = (Stretch, ThreadId, LockId)> + Clone,
        length: &'static str,
    ) -> Rows {
        let times = Rows::default()
            .with_numbers(
                "time_ns",
                Unit::Time,
                "When it began.",
                all.clone().map(|(time, ..)| Some(time.from_ns)),
            )
            .in_role(Role::Start)
            .with_numbers(
                "duration_ns",
                Unit::Duration,
                length,
                all.clone().map(|(time, ..)| Some(time.length_ns())),
            )
            .in_role(Role::Length);
        let mut rows = analysis.with_threads(times, all.clone().map(|(_, thread, _)| Some(thread)));
        let locks = usize::column(all.map(|(.., lock)| Some(lock.index())));
        let name =
            "The lock's variable, file or address; or where it is waited for, if that is all that is known.";
        let kind = "`mutex`, `rwlock`, `semaphore`, `condition`, `barrier`, `monitor`, `flock` or `fcntl`; else `futex` or `lock`.";
        rows.push(Field::new("lock", name, self.names.0.clone()), locks.look_up(&self.names.1));
        rows.push(Field::new("kind", kind, self.kinds.0.clone()), locks.look_up(&self.kinds.1));
        rows
    }
}

fn holds(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let (schedule, samples) = (analysis.schedule()?, analysis.samples()?);
    let mut all = Vec::new();
    for (id, lock) in schedule.locks() {
        for (holder, time) in lock.queues.iter().flatten().filter_map(|turn| Some((turn.holder?, turn.time)))
        {
            schedule
                .parts(holder, time)
                .for_each(|part| each_hold(&schedule, &samples, id, &part, |hold| all.push(hold)));
        }
    }
    all.sort_unstable_by_key(|hold| (hold.time.from_ns, hold.lock));
    let (all, columns, analysis) = (Arc::new(all), LockColumns::new(&schedule), analysis.unkept());
    let listed = all.clone();
    let make = move |range: std::ops::Range<usize>| {
        let holds = || listed[range.clone()].iter();
        let stack = Field::new("stack", "Where it was.", analysis.stack_kind()).in_role(Role::Stack);
        columns
            .begin(
                &analysis,
                holds().map(|hold| (hold.time, hold.thread, hold.lock)),
                "How long it did that while others waited.",
            )
            .with(
                "state",
                "`running`, `ready`, `blocked` or `unknown`.",
                holds().map(|hold| Some(*hold.state)),
            )
            .with_ids(stack, holds().map(|hold| hold.stack))
    };
    Ok(Arc::new(Chunked::new(all.len(), |row| all[row].time.into(), Box::new(make))))
}

/// One wait for a lock.
struct Wait {
    thread: ThreadId,
    /// Among that thread's pauses.
    position: u32,
    holder: Option<ThreadId>,
    holder_stack: Option<StackId>,
}

/// The stack in which a turn's holder spent most of it, unless most of it is unknown.
fn main_stack(
    schedule: &Schedule,
    samples: &Samples,
    lock: LockId,
    holder: ThreadId,
    time: Stretch,
) -> Option<StackId> {
    let mut times: FastMap<StackId, i64> = FastMap::default();
    let mut unknown_ns = 0;
    for part in schedule.parts(holder, time) {
        each_hold(schedule, samples, lock, &part, |hold| match hold.stack {
            Some(stack) => *times.entry(stack).or_default() += hold.time.length_ns(),
            None if *hold.state == UNKNOWN => unknown_ns += hold.time.length_ns(),
            None => {}
        });
    }
    let (stack, _) = times.into_iter().max_by_key(|&(stack, ns)| (ns, stack))?;
    (unknown_ns <= time.length_ns() / 2).then_some(stack)
}

fn listed_waits(schedule: &Schedule, samples: &Samples) -> Vec<Wait> {
    let mut stacks: FastMap<(Option<ThreadId>, i64, i64), Option<StackId>> = FastMap::default();
    let mut all = Vec::new();
    for (thread, track) in schedule.tracks.entries() {
        for (position, pause) in (0..).zip(&track.pauses) {
            let Need::Lock(id) = schedule.need(pause) else { continue };
            let turns = turns_in(schedule.queue_of(pause), pause.blocked()).iter();
            let longest = turns.max_by_key(|turn| turn.time.within(pause.blocked()).length_ns());
            let holder_stack = longest.and_then(|turn| {
                let find = || main_stack(schedule, samples, id, turn.holder?, turn.time);
                // Only a long turn is worth remembering for its other waiters.
                if turn.time.length_ns() < 1_000_000 {
                    find()
                } else {
                    *stacks.entry((turn.holder, turn.time.from_ns, turn.time.to_ns)).or_insert_with(find)
                }
            });
            all.push(Wait { thread, position, holder: longest.and_then(|turn| turn.holder), holder_stack });
        }
    }
    all.sort_by_cached_key(|wait| schedule.tracks[wait.thread].pauses[wait.position as usize].from_ns);
    all
}

fn waits(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let schedule = analysis.schedule()?;
    let all = Arc::new(listed_waits(&schedule, &*analysis.samples()?));
    let mut stacks: Vec<StackId> = all.iter().filter_map(|wait| wait.holder_stack).collect();
    stacks.sort_unstable();
    stacks.dedup();
    let (functions, function_ids) =
        distinct_labels(stacks.iter().map(|&stack| analysis.place(Some(stack)).name()));
    let (listed, shared, columns, analysis) =
        (all.clone(), schedule.clone(), LockColumns::new(&schedule), analysis.unkept());

    let make = move |range: std::ops::Range<usize>| {
        let names = &analysis.trace.names;
        let waits = || listed[range.clone()].iter();
        let pauses =
            || waits().map(|wait| (wait.thread, &shared.tracks[wait.thread].pauses[wait.position as usize]));
        let locks = pauses().filter_map(|(thread, pause)| match shared.need(pause) {
            Need::Lock(lock) => Some((pause.blocked(), thread, lock)),
            _ => None,
        });
        let outcomes = pauses().map(|(thread, pause)| match shared.manner(pause.manner).ending {
            _ if shared.never_ends(thread, pause) => Some("never"),
            Ending::Woken => Some("woken"),
            Ending::Timer => Some("timed_out"),
            Ending::Signal | Ending::Killed => Some("interrupted"),
            Ending::Unseen => None,
        });
        let holders = || waits().map(|wait| wait.holder);
        let mut rows = columns
            .begin(&analysis, locks, "How long it was blocked.")
            .with(
                "address",
                "Where the lock lies, if in the memory of one process.",
                pauses().map(|(_, pause)| shared.facts(pause.manner).address),
            )
            .with(
                "outcome",
                "`woken`, `timed_out`, `interrupted`, or `never` if it lasted to the end.",
                outcomes,
            )
            .with(
                "holder_process",
                "The process that held the lock for longest meanwhile.",
                holders().map(|id| names.process_of(id?)?.name.as_deref()),
            )
            .with_numbers(
                "holder_tid",
                Unit::Identifier,
                "That holder's thread.",
                holders().map(|id| names.threads[id?].tid),
            )
            .with("holder_thread", "Its name.", holders().map(|id| names.threads[id?].name.as_deref()));
        let held_in = waits().map(|wait| Some(function_ids[stacks.binary_search(&wait.holder_stack?).ok()?]));
        rows.push(
            Field::new(
                "held_in",
                "The function of the program's own in which it spent most of that turn.",
                functions.clone(),
            ),
            i64::column(held_in),
        );
        let stack = Field::new("stack", "Where it waited.", analysis.stack_kind()).in_role(Role::Stack);
        rows.with_ids(stack, pauses().map(|(_, pause)| shared.facts(pause.manner).stack)).with_ids(
            Field::new("holder_stack", "The holder's whole stack.", analysis.stack_kind()),
            waits().map(|wait| wait.holder_stack),
        )
    };
    let time_of = |row: usize| {
        TimeRange::from(schedule.tracks[all[row].thread].pauses[all[row].position as usize].blocked())
    };
    Ok(Arc::new(Chunked::new(all.len(), time_of, Box::new(make))))
}
