//! Where neither the kernel nor a name says that something is a lock, its behaviour does: the threads that wait for it are
//! woken by others of their own kind, which were busy meanwhile. An idle pool is woken by whoever brings its work.

use tracewell_model::Id;

use super::groups::{Finder, Group};
use super::members::Members;
use crate::schedule::tracks::{Ending, Need, Schedule, Turn};

/// Where each waiter has a futex of its own, this share of those that are woken must wake another in their turn. A pool
/// whose workers steal from each other also wakes its own kind, but mostly for nothing.
const PASSED_ON_SHARE: f64 = 0.7;

fn is_passed_on(queues: &[Vec<Turn>]) -> bool {
    let pairs = || queues.iter().flat_map(|turns| turns.windows(2)).filter(|pair| pair[0].next.is_some());
    let passed = pairs().filter(|pair| pair[1].holder == pair[0].next).count();
    passed >= 2 && passed as f64 >= PASSED_ON_SHARE * pairs().count() as f64
}

impl Finder<'_> {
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
    pub fn behaves_as_lock(&self, schedule: &Schedule, group: &Group, members: &Members) -> bool {
        const MOST_TURNS_STUDIED: usize = 2000;
        const MOST_TIME_OUTS: usize = 1000;
        let is_barrier =
            members.example.is_some_and(|(_, id)| schedule.signs(self.signs, id).kind == "barrier");
        let is_busy = |turn: &Turn| {
            let middle_ns = turn.time.middle_ns();
            let pause = turn.holder.and_then(|holder| schedule.pause_at(holder, middle_ns));
            pause.is_none_or(|pause| match schedule.need(pause) {
                // A barrier guards nothing, so those who wait there while another sleeps are idle.
                Need::Sleep if is_barrier => false,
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
        let with_later =
            members.queues.iter().flat_map(|turns| (0..turns.len()).map(|first| &turns[first..]));
        for turns in with_later {
            let turn = &turns[0];
            let before = passed_ns / step_ns;
            passed_ns = passed_ns.saturating_add(turn.time.length_ns());
            if let picks @ 1.. = passed_ns / step_ns - before {
                // A turn that a time-out ended goes on until its holder lets go.
                let mut of_holder =
                    turns.iter().take(MOST_TIME_OUTS).take_while(|later| later.holder == turn.holder);
                let release = of_holder.find(|later| later.next.is_some()).unwrap_or(turn);
                let is_held =
                    (members.is_mid_request || is_busy(turn)) && self.is_peer(schedule, members, release);
                balance += if is_held { picks } else { -picks };
            }
        }
        balance > 0 && (group.key.is_of_one_lock() || members.is_mid_request || is_passed_on(&members.queues))
    }
}
