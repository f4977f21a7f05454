//! Which waits may be for one lock.

use std::hash::Hash;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{Address, FrameId, NameId, ProcessId, StackId, ThreadId};

use crate::Analysis;
use crate::schedule::signs::{Identity, Signs};
use crate::schedule::tracks::{Facts, MannerId, Need, Pause, Schedule};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Key {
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
    pub fn is_of_one_lock(self) -> bool {
        matches!(self, Self::Address(..) | Self::Named(_))
    }
}

/// The waits that may be for one lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Group {
    pub key: Key,
    /// The kind of lock, if its signs say that it is one.
    pub sure_kind: Option<&'static str>,
    /// Producers and consumers may share a condition variable, and each wait on it in their own code.
    pub role: Option<FrameId>,
}

/// Numbers things in the order in which they are first met.
pub(super) struct Positions<T> {
    pub all: Vec<T>,
    pub known: FastMap<T, usize>,
}

impl<T: Copy + Eq + Hash> Positions<T> {
    fn position(&mut self, item: T) -> usize {
        *self.known.entry(item).or_insert_with(|| {
            self.all.push(item);
            self.all.len() - 1
        })
    }
}

fn object_key(facts: &Facts, process: Option<ProcessId>, whole_bytes: u64) -> Option<Key> {
    let address = facts.address.map(|Address(at)| Key::Address(process, Address(at - at % whole_bytes)));
    address.or(facts.object.map(Key::Named))
}

pub(super) struct Finder<'a> {
    pub analysis: &'a Analysis,
    pub signs: &'a [Signs<'a>],
    /// The futexes that several threads wait on, and those that are ever waited on as no mutex is.
    shared: FastSet<Key>,
    plain: FastSet<Key>,
    /// The threads that take requests from sockets.
    pub servers: Vec<bool>,
}

impl<'a> Finder<'a> {
    pub fn new(schedule: &Schedule, signs: &'a [Signs<'a>], analysis: &'a Analysis) -> Self {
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

    pub fn group_of(&self, schedule: &Schedule, thread: ThreadId, id: MannerId) -> Option<Group> {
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
    pub fn each_member(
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
}
