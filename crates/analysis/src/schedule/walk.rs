//! Divides a thread's time by what it did, and goes on into the threads that it waited for.

use tracewell_base::FastSet;
use tracewell_model::ThreadId;

use super::search::count_before;
use super::tracks::{Ending, Need, Pause, Schedule, Stretch, turns_in};

#[derive(Clone, Copy)]
pub(crate) enum State<'a> {
    Running,
    Ready(&'a Pause),
    Blocked(&'a Pause),
    NotRecorded,
    NotStarted,
    Ended,
}

/// A stretch in which one thread did one thing.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub thread: ThreadId,
    pub time: Stretch,
    pub state: State<'a>,
    /// The thread that it waited for. Only a descent finds that.
    pub blamed: Option<ThreadId>,
    /// Whether that thread was itself waiting for this one, at some remove.
    pub closes_circle: bool,
}

/// What is left to divide of a thread's time.
struct Cursor {
    thread: ThreadId,
    rest: Stretch,
    /// No earlier pause reaches into the rest.
    pause: usize,
}

impl Schedule {
    fn cursor(&self, thread: ThreadId, time: Stretch) -> Cursor {
        let pause = count_before(&self.tracks[thread].pauses, |pause| pause.to_ns <= time.from_ns);
        Cursor { thread, rest: time, pause }
    }

    /// The state at the start of the cursor's rest, and until when that lasts at most.
    fn state(&self, cursor: &mut Cursor) -> (State<'_>, i64) {
        let (track, now_ns) = (&self.tracks[cursor.thread], cursor.rest.from_ns);
        while track.pauses.get(cursor.pause).is_some_and(|pause| pause.to_ns <= now_ns) {
            cursor.pause += 1;
        }
        let next_pause_ns = match track.pauses.get(cursor.pause) {
            Some(pause) if pause.woken_ns <= now_ns => return (State::Ready(pause), pause.to_ns),
            Some(pause) if pause.from_ns <= now_ns => return (State::Blocked(pause), pause.woken_ns),
            later => later.map_or(i64::MAX, |pause| pause.from_ns),
        };
        let (state, until_ns) = match track.gaps.get(track.gaps.partition_point(|gap| gap.to_ns <= now_ns)) {
            _ if now_ns < track.life.from_ns => (State::NotStarted, track.life.from_ns),
            _ if now_ns >= track.life.to_ns => (State::Ended, i64::MAX),
            Some(gap) if gap.from_ns <= now_ns => (State::NotRecorded, gap.to_ns),
            later => (State::Running, later.map_or(track.life.to_ns, |gap| gap.from_ns)),
        };
        (state, until_ns.min(next_pause_ns))
    }

    /// The first part of the cursor's rest, which stays as it is.
    fn first_part(&self, cursor: &mut Cursor) -> Option<Part<'_>> {
        if cursor.rest.length_ns() == 0 {
            return None;
        }
        let mut thread = cursor.thread;
        let (mut state, mut until_ns) = self.state(cursor);
        while let (State::NotStarted, Some(earlier)) = (state, self.tracks[thread].predecessor) {
            let (earlier_state, earlier_until_ns) = self.state(&mut self.cursor(earlier, cursor.rest));
            (thread, state, until_ns) = (earlier, earlier_state, until_ns.min(earlier_until_ns));
        }
        let time = Stretch { from_ns: cursor.rest.from_ns, to_ns: until_ns.min(cursor.rest.to_ns) };
        Some(Part { thread, time, state, blamed: None, closes_circle: false })
    }

    /// They follow each other, and cover the time exactly.
    pub fn parts(&self, thread: ThreadId, time: Stretch) -> impl Iterator<Item = Part<'_>> {
        let mut cursor = self.cursor(thread, time);
        std::iter::from_fn(move || {
            self.first_part(&mut cursor).inspect(|part| cursor.rest.from_ns = part.time.to_ns)
        })
    }

    /// The thread that a wait was for at one moment, and until when it was that one.
    pub fn blame(&self, waiter: ThreadId, pause: &Pause, now_ns: i64) -> (Option<ThreadId>, i64) {
        let manner = self.manner(pause.manner);
        let named = self.facts(pause.manner).holder;
        let blamed = match (manner.need, manner.ending) {
            (Need::Lock(_), _) => {
                let now = Stretch { from_ns: now_ns, to_ns: now_ns.saturating_add(1) };
                let [turn, ..] = turns_in(self.queue_of(pause), now) else { return (None, pause.woken_ns) };
                // Only the lock's own word shows that a thread waits for itself.
                return (
                    turn.holder.filter(|&holder| holder != waiter || named == Some(waiter)),
                    turn.time.to_ns,
                );
            }
            (Need::Storage | Need::Sleep, _) => None,
            (Need::End, _) | (_, Ending::Woken | Ending::Timer) => pause.waker.or(named),
            (_, Ending::Signal | Ending::Killed | Ending::Unseen) => named,
        };
        (blamed, pause.woken_ns)
    }

    /// Calls `meet` with each part of a thread's time, in order. Where that gives a context for a part in which another
    /// thread is blamed, it is first called with that context for the parts of the other's time in that stretch.
    pub fn descend<'a, C: Copy>(
        &'a self,
        thread: ThreadId,
        time: Stretch,
        context: C,
        mut meet: impl FnMut(C, &Part<'a>) -> Option<C>,
    ) {
        // Most walks never leave the first thread, and so allocate nothing.
        let mut top = (self.cursor(thread, time), context);
        let mut path = Vec::new();
        let mut on_path = FastSet::default();
        loop {
            let (cursor, context) = path.last_mut().unwrap_or(&mut top);
            let Some(mut part) = self.first_part(cursor) else {
                let Some((done, _)) = path.pop() else { return };
                on_path.remove(&done.thread);
                continue;
            };
            match part.state {
                State::Blocked(pause) => {
                    let (blamed, until_ns) = self.blame(part.thread, pause, part.time.from_ns);
                    part.blamed = blamed;
                    part.time.to_ns = part.time.to_ns.min(until_ns);
                }
                State::NotStarted => part.blamed = self.tracks[part.thread].creator,
                _ => {}
            }
            part.closes_circle =
                part.blamed.is_some_and(|blamed| blamed == thread || on_path.contains(&blamed));
            cursor.rest.from_ns = part.time.to_ns;
            if let Some((below, blamed)) = meet(*context, &part).zip(part.blamed)
                && blamed != thread
                && on_path.insert(blamed)
            {
                path.push((self.cursor(blamed, part.time), below));
            }
        }
    }
}
