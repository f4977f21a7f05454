//! Finds the locks.
//!
//! Where neither the kernel nor a name says that something is a lock, its behaviour does: the threads that wait for it are
//! woken by others of their own kind, which were busy meanwhile. An idle pool is woken by whoever brings its work.

use std::hash::Hash;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{Address, FrameId, Id, NameId, ProcessId, StackId, ThreadId};

use super::signs::{Identity, Signs};
use super::tracks::{Ending, Facts, Lock, LockId, Manner, MannerId, Need, Pause, Schedule, Turn};
use super::{queues, turns};
use crate::Analysis;

/// Where each waiter has a futex of its own, this share of those that are woken must wake another in their turn. A pool
/// whose workers steal from each other also wakes its own kind, but mostly for nothing.
const PASSED_ON_SHARE: f64 = 0.7;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Key {
    /// In the memory of one process.
    Address(Option<ProcessId>, Address),
    /// Any process may have it.
    Named(NameId),
    /// With no process, those of all processes are one.
    Site(Option<ProcessId>, Option<StackId>),
    /// The code that asks for a lock which only its name shows.
    Caller(Option<ProcessId>, FrameId),
}

impl Key {
    fn is_of_one_lock(self) -> bool {
        matches!(self, Self::Address(..) | Self::Named(_))
    }
}

/// The waits that may be for one lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Group {
    key: Key,
    /// The kind of lock, if its signs say that it is one.
    sure_kind: Option<&'static str>,
    /// Producers and consumers may share a condition variable, and each wait on it in their own code.
    role: Option<FrameId>,
}

#[derive(Default)]
struct Members {
    count: usize,
    waited_ns: i64,
    waiters: FastSet<ThreadId>,
    /// The longest of its waits.
    example: Option<(i64, MannerId)>,
    is_mid_request: bool,
    wakers: FastSet<ThreadId>,
    /// Its waits, by thread and then by time; and where it may stand for several locks, their threads.
    waits: Vec<Turn>,
    threads: Vec<ThreadId>,
    /// In that order too. With none, all are in one queue.
    queue_numbers: Vec<u32>,
    queues: Vec<Vec<Turn>>,
}

impl Members {
    fn form_queues(&mut self) {
        let waits = std::mem::take(&mut self.waits);
        if self.threads.is_empty() {
            self.queues = vec![waits];
        } else {
            self.queue_numbers = queues::numbers(&waits, &std::mem::take(&mut self.threads));
            self.queues =
                vec![Vec::new(); self.queue_numbers.iter().max().map_or(0, |&last| last as usize + 1)];
            waits
                .into_iter()
                .zip(&self.queue_numbers)
                .for_each(|(wait, &number)| self.queues[number as usize].push(wait));
        }
        self.queues.iter_mut().for_each(turns::settle);
    }

    fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.queues.iter().flatten()
    }
}

fn object_key(facts: &Facts, process: Option<ProcessId>, whole_bytes: u64) -> Option<Key> {
    let address = facts.address.map(|Address(at)| Key::Address(process, Address(at - at % whole_bytes)));
    address.or(facts.object.map(Key::Named))
}

struct Finder<'a> {
    analysis: &'a Analysis,
    signs: &'a [Signs<'a>],
    /// The futexes that several threads wait on, and those that are ever waited on as no mutex is.
    shared: FastSet<Key>,
    plain: FastSet<Key>,
    /// The threads that take requests from sockets.
    servers: Vec<bool>,
}

impl<'a> Finder<'a> {
    fn new(schedule: &Schedule, signs: &'a [Signs<'a>], analysis: &'a Analysis) -> Self {
        let mut finder = Self {
            analysis,
            signs,
            shared: FastSet::default(),
            plain: FastSet::default(),
            servers: Vec::new(),
        };
        let mut first_waiters: FastMap<Key, ThreadId> = FastMap::default();
        for (thread, track) in schedule.tracks.entries() {
            let process = finder.process_of(thread);
            let manners: FastSet<MannerId> = track.pauses.iter().map(|pause| pause.manner).collect();
            let is_serving =
                |&id: &MannerId| schedule.facts(id).is_serving || schedule.signs(signs, id).is_for_arrival;
            finder.servers.push(manners.iter().any(is_serving));
            for id in manners.into_iter().filter(|&id| schedule.signs(signs, id).is_on_futex) {
                finder.plain.extend(object_key(schedule.facts(id), process, 1));
                let key = object_key(schedule.facts(id), process, 8);
                finder
                    .shared
                    .extend(key.filter(|&key| *first_waiters.entry(key).or_insert(thread) != thread));
            }
        }
        finder
    }

    fn process_of(&self, thread: ThreadId) -> Option<ProcessId> {
        self.analysis.trace.names.threads[thread].process
    }

    fn group_of(&self, schedule: &Schedule, thread: ThreadId, id: MannerId) -> Option<Group> {
        let manner = schedule.manner(id);
        if manner.need != Need::Open {
            return None;
        }
        let (facts, own, process) =
            (schedule.facts(id), schedule.signs(self.signs, id), self.process_of(thread));
        let site = own.asker.map_or(Key::Site(process, own.site), |(frame, _)| Key::Caller(process, frame));
        if let Some((kind, identity)) = own.lock {
            // The two futexes of a reader-writer lock or of a condition variable lie side by side.
            let object = object_key(facts, process, if kind == "rwlock" { 8 } else { 1 });
            let key = object.filter(|_| identity == Identity::Object).unwrap_or(site);
            let is_refuted = own.is_only_likely && self.plain.contains(&key);
            return (!is_refuted).then_some(Group { key, sure_kind: Some(kind), role: None });
        }
        own.own_frame?;
        match object_key(facts, process, 8).filter(|key| own.is_on_futex && self.shared.contains(key)) {
            Some(key) => {
                Some(Group { key, sure_kind: None, role: own.own_frame.filter(|_| own.kind == "condition") })
            }
            None if own.is_on_stream && !manner.is_mid_request => None,
            None => Some(Group { key: Key::Site(None, own.site), sure_kind: None, role: None }),
        }
    }

    /// Calls `visit` with each wait that may be for a lock, and the position of its group.
    fn each_member(
        &self,
        schedule: &Schedule,
        groups: &mut Positions<Group>,
        mut visit: impl FnMut(usize, ThreadId, &Pause),
    ) {
        for (thread, track) in schedule.tracks.entries() {
            let mut known: FastMap<MannerId, Option<usize>> = FastMap::default();
            for pause in track.pauses.iter().filter(|pause| schedule.need(pause) == Need::Open) {
                let find =
                    || self.group_of(schedule, thread, pause.manner).map(|group| groups.position(group));
                if let Some(position) = *known.entry(pause.manner).or_insert_with(find) {
                    visit(position, thread, pause);
                }
            }
        }
    }

    /// One that waits there too, or that lets go of it in the code in which the waiter asked for it.
    fn is_peer(&self, schedule: &Schedule, members: &Members, turn: &Turn) -> bool {
        let Some((holder, next)) = turn.holder.zip(turn.next) else { return false };
        let names = &self.analysis.trace.names;
        let program = |thread| names.process_of(thread).map(|process| &process.name);
        if members.waiters.contains(&holder)
            || members.is_mid_request && self.servers[holder.index()] && program(holder) == program(next)
        {
            return true;
        }
        let Some(pause) = schedule.pause_at(next, turn.time.to_ns - 1) else { return false };
        let facts = schedule.facts(pause.manner);
        let [asked, released] = [facts.stack, facts.waker_stack].map(|stack| {
            let place = self.analysis.place(stack);
            let functions = place.function.into_iter().chain(place.callers.into_iter().take(1));
            functions.filter(|name| name.bare() != "main").collect::<Vec<_>>()
        });
        asked.iter().any(|function| released.contains(function))
    }

    /// Whether its turns are mostly those of peers that had something to do.
    fn behaves_as_lock(&self, schedule: &Schedule, group: &Group, members: &Members) -> bool {
        const MOST_TURNS_STUDIED: usize = 2000;
        let is_busy = |turn: &Turn| {
            let middle_ns = turn.time.middle_ns();
            let pause = turn.holder.and_then(|holder| schedule.pause_at(holder, middle_ns));
            pause.is_none_or(|pause| match schedule.need(pause) {
                Need::Open => {
                    let manner = schedule.manner(pause.manner);
                    manner.ending == Ending::Timer || schedule.signs(self.signs, pause.manner).lock.is_some()
                }
                need => need != Need::Work,
            })
        };
        // Turns are picked at even distances in their time, so that a few long ones are not missed.
        let total_ns: i64 = members.turns().map(|turn| turn.time.length_ns()).fold(0, i64::saturating_add);
        let step_ns = (total_ns / MOST_TURNS_STUDIED as i64).max(1);
        let (mut passed_ns, mut balance) = (0_i64, 0);
        for turn in members.turns() {
            let before = passed_ns / step_ns;
            passed_ns = passed_ns.saturating_add(turn.time.length_ns());
            if let picks @ 1.. = passed_ns / step_ns - before {
                let is_held =
                    (members.is_mid_request || is_busy(turn)) && self.is_peer(schedule, members, turn);
                balance += if is_held { picks } else { -picks };
            }
        }
        balance > 0 && (group.key.is_of_one_lock() || members.is_mid_request || is_passed_on(&members.queues))
    }

    fn name_of(&self, schedule: &Schedule, key: Key, example: MannerId) -> String {
        let facts = schedule.facts(example);
        match (key, facts.object) {
            (Key::Site(..) | Key::Caller(..), _) => match schedule.signs(self.signs, example).asker {
                Some((_, function)) => format!("in {function}"),
                None => {
                    format!("in {}", self.analysis.place(facts.stack).name().unwrap_or("an unknown place"))
                }
            },
            (Key::Named(name), _) | (_, Some(name)) => self.analysis.trace.names.text(name).into(),
            (Key::Address(_, Address(address)), None) => format!("{address:#x}"),
        }
    }
}

fn is_passed_on(queues: &[Vec<Turn>]) -> bool {
    let pairs = || queues.iter().flat_map(|turns| turns.windows(2)).filter(|pair| pair[0].next.is_some());
    let passed = pairs().filter(|pair| pair[1].holder == pair[0].next).count();
    passed >= 2 && passed as f64 >= PASSED_ON_SHARE * pairs().count() as f64
}

/// Numbers things in the order in which they are first met.
struct Positions<T> {
    all: Vec<T>,
    known: FastMap<T, usize>,
}

impl<T: Copy + Eq + Hash> Positions<T> {
    fn position(&mut self, item: T) -> usize {
        *self.known.entry(item).or_insert_with(|| {
            self.all.push(item);
            self.all.len() - 1
        })
    }
}

fn gather(finder: &Finder<'_>, schedule: &Schedule, groups: &mut Positions<Group>) -> Vec<Members> {
    let mut all: Vec<Members> = Vec::new();
    finder.each_member(schedule, groups, |position, thread, pause| {
        all.resize_with(all.len().max(position + 1), Members::default);
        let (members, manner) = (&mut all[position], schedule.manner(pause.manner));
        let waited_ns = pause.blocked().length_ns();
        members.count += 1;
        members.waited_ns = members.waited_ns.saturating_add(waited_ns);
        members.waiters.insert(thread);
        members.wakers.extend(pause.waker.filter(|_| manner.ending == Ending::Woken));
        members.example = members.example.max(Some((waited_ns, pause.manner)));
        members.is_mid_request |= manner.is_mid_request;
    });
    let may_be_lock = |group: &Group, members: &Members| {
        group.sure_kind.is_some() || members.is_mid_request || !members.wakers.is_disjoint(&members.waiters)
    };
    for (group, members) in groups.all.iter().zip(&mut all) {
        members.waits.reserve_exact(if may_be_lock(group, members) { members.count } else { 0 });
    }
    let is_of_one_lock: Vec<bool> = groups.all.iter().map(|group| group.key.is_of_one_lock()).collect();
    finder.each_member(schedule, groups, |position, thread, pause| {
        let members = &mut all[position];
        if members.waits.capacity() > 0 {
            let holder = schedule.facts(pause.manner).holder;
            members.waits.push(Turn::of_wait(thread, pause, schedule.manner(pause.manner).ending, holder));
            members.threads.extend((!is_of_one_lock[position]).then_some(thread));
        }
    });
    all.iter_mut().for_each(Members::form_queues);
    all
}

/// Tells apart the locks that would have one name.
fn make_names_unique(locks: &mut [Lock], analysis: &Analysis) {
    let mut counts: FastMap<String, usize> = FastMap::default();
    locks.iter().for_each(|lock| *counts.entry(lock.name.clone()).or_default() += 1);
    let mut taken: FastMap<String, usize> = FastMap::default();
    for lock in locks.iter_mut().filter(|lock| counts[&lock.name] > 1) {
        let pid = lock.waiters.iter().min().and_then(|&thread| analysis.trace.names.process_of(thread)?.pid);
        let name = format!("{}, pid {}", lock.name, pid.unwrap_or(0));
        lock.name = match *taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            number => format!("{name}, number {number}"),
        };
    }
}

pub(super) fn find(schedule: &mut Schedule, signs: &[Signs<'_>], analysis: &Analysis) {
    let finder = Finder::new(schedule, signs, analysis);
    let mut groups = Positions { all: Vec::new(), known: FastMap::default() };
    let all = gather(&finder, schedule, &mut groups);

    let mut locks = Vec::new();
    let mut queue_numbers = Vec::new();
    let mut ids: FastMap<Group, LockId> = FastMap::default();
    for (group, members) in groups.all.into_iter().zip(all) {
        let Some((_, example)) = members.example else { continue };
        if group.sure_kind.is_some() || finder.behaves_as_lock(schedule, &group, &members) {
            ids.insert(group, LockId(locks.len() as u32));
            queue_numbers.push(members.queue_numbers.into_iter());
            locks.push(Lock {
                name: finder.name_of(schedule, group.key, example),
                kind: group.sure_kind.unwrap_or(schedule.signs(signs, example).kind),
                queues: members.queues,
                waiters: members.waiters,
                waited_ns: members.waited_ns,
                keeps_clients_waiting: members.is_mid_request,
            });
        }
    }
    make_names_unique(&mut locks, analysis);

    for thread in (0..schedule.tracks.len()).map(ThreadId::new) {
        let mut pauses = std::mem::take(&mut schedule.tracks[thread].pauses);
        let mut lock_of: FastMap<MannerId, Option<LockId>> = FastMap::default();
        for pause in &mut pauses {
            let find = || ids.get(&finder.group_of(schedule, thread, pause.manner)?).copied();
            if let Some(id) = *lock_of.entry(pause.manner).or_insert_with(find) {
                let queue = queue_numbers[id.index()].next().unwrap_or(0);
                pause.manner = schedule.manners.id_of(Manner {
                    need: Need::Lock(id),
                    queue,
                    ..schedule.manner(pause.manner)
                });
            }
        }
        schedule.tracks[thread].pauses = pauses;
    }
    schedule.locks = locks;
}
