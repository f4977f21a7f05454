//! What a schedule is made of. A trace can have many millions of waits, so what they share is kept once.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{Address, IdVec, NameId, StackId, ThreadId, TimeRange};

use super::search::count_before;

/// It includes its start, and not its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub from_ns: i64,
    pub to_ns: i64,
}

impl Stretch {
    pub fn lasting(from_ns: i64, duration_ns: i64) -> Self {
        Self { from_ns, to_ns: from_ns.saturating_add(duration_ns) }
    }

    pub fn length_ns(self) -> i64 {
        self.to_ns.saturating_sub(self.from_ns).max(0)
    }

    pub fn middle_ns(self) -> i64 {
        self.from_ns.midpoint(self.to_ns)
    }

    pub fn within(self, other: Self) -> Self {
        let from_ns = self.from_ns.max(other.from_ns);
        Self { from_ns, to_ns: self.to_ns.min(other.to_ns).max(from_ns) }
    }
}

impl From<TimeRange> for Stretch {
    fn from(TimeRange { from_ns, to_ns }: TimeRange) -> Self {
        Self { from_ns, to_ns }
    }
}

impl From<Stretch> for TimeRange {
    fn from(Stretch { from_ns, to_ns }: Stretch) -> Self {
        Self { from_ns, to_ns }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct LockId(pub(super) u32);

impl LockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct MannerId(pub(super) u32);

/// What a thread needed before it could go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    /// It was preempted.
    Cpu,
    Lock(LockId),
    /// Something that it had asked another for: an answer, or room for its output.
    Reply,
    /// The end of a thread or of a process.
    End,
    Storage,
    /// Only that time pass.
    Sleep,
    /// Something to do. It was idle.
    Work,
    /// No evidence has decided yet. A finished schedule has none.
    Open,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    /// By what it waited for.
    #[default]
    Woken,
    Timer,
    Signal,
    Killed,
    /// No wake-up was seen.
    Unseen,
}

/// What the trace says of a wait, but for its time, its thread and its waker.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    pub stack: Option<StackId>,
    pub waker_stack: Option<StackId>,
    pub reason: Option<NameId>,
    pub woken_by: Option<NameId>,
    pub call: Option<NameId>,
    pub awaited: Option<NameId>,
    pub address: Option<Address>,
    pub object: Option<NameId>,
    pub holder: Option<ThreadId>,
    pub signal: Option<i32>,
    pub is_preempted: bool,
    pub is_serving: bool,
    pub was_woken: bool,
    /// The kind of lock that a runtime said it waited for.
    pub runtime_lock: Option<&'static str>,
}

/// A way of waiting.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Manner {
    pub(super) facts: u32,
    pub need: Need,
    pub ending: Ending,
    /// A client was waiting for this thread's answer meanwhile.
    pub is_mid_request: bool,
    /// For a lock, which of its queues it was in.
    pub(super) queue: u32,
    /// It waited where clients' requests arrive.
    pub is_for_arrival: bool,
}

/// A thread that is killed has ended within this.
pub(super) const DYING_NS: i64 = 20_000_000;

/// A stretch off the CPU: blocked until it was woken, and ready from then on.
#[derive(Clone, Copy)]
pub(crate) struct Pause {
    pub from_ns: i64,
    pub woken_ns: i64,
    pub to_ns: i64,
    /// For a wait that ended for nothing and was taken up again, the thread that ended it at last. For a child that never
    /// ended, that child.
    pub waker: Option<ThreadId>,
    pub manner: MannerId,
}

impl Pause {
    pub fn blocked(&self) -> Stretch {
        Stretch { from_ns: self.from_ns, to_ns: self.woken_ns }
    }
}

/// One thread. Within its life it runs, unless it is in a pause or else a gap. Each list is in order, and has no overlaps.
#[derive(Default)]
pub(crate) struct Track {
    pub life: Stretch,
    pub pauses: Vec<Pause>,
    /// The times of which no switch tells.
    pub gaps: Vec<Stretch>,
    /// The same task before it ran another program.
    pub predecessor: Option<ThreadId>,
    pub creator: Option<ThreadId>,
    /// Whether it is only known as another thread's waker, or as CPU time.
    pub is_outside: bool,
}

/// A stretch in which one thread kept others from a lock.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub time: Stretch,
    pub holder: Option<ThreadId>,
    /// The thread that it handed the lock on to, if it did.
    pub next: Option<ThreadId>,
}

pub(crate) struct Lock {
    /// No other lock of the trace has it.
    pub name: String,
    pub kind: &'static str,
    /// Several if it stands for all the locks that are waited for in one place. The turns of each are in order, and cover
    /// the times at which it had waiters.
    pub queues: Vec<Vec<Turn>>,
    pub waiters: FastSet<ThreadId>,
    pub waited_ns: i64,
    pub keeps_clients_waiting: bool,
}

#[derive(Default)]
pub(crate) struct Schedule {
    pub tracks: IdVec<ThreadId, Track>,
    pub(super) locks: Vec<Lock>,
    pub(super) facts: Vec<Facts>,
    pub(super) manners: Manners,
}

#[derive(Default)]
pub(super) struct Manners {
    all: Vec<Manner>,
    known: FastMap<Manner, MannerId>,
}

impl Manners {
    pub fn id_of(&mut self, manner: Manner) -> MannerId {
        *self.known.entry(manner).or_insert_with(|| {
            self.all.push(manner);
            MannerId(self.all.len() as u32 - 1)
        })
    }

    pub fn get(&self, id: MannerId) -> Manner {
        self.all[id.0 as usize]
    }

    pub fn set_need(&mut self, pause: &mut Pause, need: Need) {
        pause.manner = self.id_of(Manner { need, ..self.get(pause.manner) });
    }
}

impl Schedule {
    pub fn manner(&self, id: MannerId) -> Manner {
        self.manners.get(id)
    }

    pub fn need(&self, pause: &Pause) -> Need {
        self.manner(pause.manner).need
    }

    pub fn facts(&self, id: MannerId) -> &Facts {
        &self.facts[self.manner(id).facts as usize]
    }

    /// Whether the trace says in which system calls threads waited, and on what.
    pub fn names_calls(&self) -> bool {
        self.facts.iter().any(|facts| facts.call.is_some())
    }

    pub fn lock(&self, id: LockId) -> &Lock {
        &self.locks[id.0 as usize]
    }

    pub fn locks(&self) -> impl Iterator<Item = (LockId, &Lock)> {
        (0..).map(LockId).zip(&self.locks)
    }

    /// Those that overlap a stretch.
    pub fn pauses(&self, thread: ThreadId, time: Stretch) -> &[Pause] {
        let pauses = &self.tracks[thread].pauses;
        let later = &pauses[count_before(pauses, |pause| pause.to_ns <= time.from_ns)..];
        &later[..later.partition_point(|pause| pause.from_ns < time.to_ns)]
    }

    pub fn pause_at(&self, thread: ThreadId, time_ns: i64) -> Option<&Pause> {
        self.pauses(thread, Stretch { from_ns: time_ns, to_ns: time_ns.saturating_add(1) }).first()
    }

    /// The turns of the queue that it was in; none if it was for no lock.
    pub fn queue_of(&self, pause: &Pause) -> &[Turn] {
        let manner = self.manner(pause.manner);
        if let Need::Lock(lock) = manner.need { &self.lock(lock).queues[manner.queue as usize] } else { &[] }
    }

    /// Whether the trace or the thread's life ended before it did.
    pub fn never_ends(&self, thread: ThreadId, pause: &Pause) -> bool {
        match self.manner(pause.manner).ending {
            Ending::Killed => true,
            Ending::Unseen => pause.to_ns >= self.tracks[thread].life.to_ns,
            Ending::Woken | Ending::Timer | Ending::Signal => false,
        }
    }

    /// Where no wake-up is recorded, that is how a wait looks whose thread was killed.
    pub fn ends_just_before_its_thread(&self, thread: ThreadId, pause: &Pause) -> bool {
        matches!(self.manner(pause.manner).ending, Ending::Unseen)
            && self.tracks[thread].life.to_ns.saturating_sub(pause.to_ns) < DYING_NS
    }
}

/// Those that overlap a stretch, of items whose own times are in order and apart.
pub(super) fn overlapping<T>(items: &[T], time: Stretch, time_of: impl Fn(&T) -> Stretch) -> &[T] {
    let later = &items[count_before(items, |item| time_of(item).to_ns <= time.from_ns)..];
    &later[..later.iter().take_while(|item| time_of(item).from_ns < time.to_ns).count()]
}

/// Those of one queue that overlap a stretch.
pub(crate) fn turns_in(queue: &[Turn], time: Stretch) -> &[Turn] {
    overlapping(queue, time, |turn| turn.time)
}

impl Track {
    /// Cuts off what would overlap an earlier one, as only in a damaged or a merged trace.
    pub(super) fn add(&mut self, pause: Pause) {
        let earliest_ns = self.pauses.last().map_or(0, |last| last.to_ns);
        let [from_ns, woken_ns, to_ns] =
            [pause.from_ns, pause.woken_ns, pause.to_ns].map(|ns| ns.max(earliest_ns));
        self.pauses.push(Pause { from_ns, woken_ns, to_ns, ..pause });
    }
}
