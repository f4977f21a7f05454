//! The waits of each group, in their queues.

use tracewell_base::FastSet;
use tracewell_model::ThreadId;

use super::groups::{Finder, Group, Positions};
use crate::schedule::tracks::{Ending, MannerId, Schedule, Turn};
use crate::schedule::{queues, turns};

#[derive(Default)]
pub(super) struct Members {
    pub count: usize,
    pub waited_ns: i64,
    pub waiters: FastSet<ThreadId>,
    /// The longest of its waits.
    pub example: Option<(i64, MannerId)>,
    pub is_mid_request: bool,
    pub wakers: FastSet<ThreadId>,
    /// Its waits, by thread and then by time; and where it may stand for several locks, their threads.
    pub waits: Vec<Turn>,
    pub threads: Vec<ThreadId>,
    /// In that order too. With none, all are in one queue.
    pub queue_numbers: Vec<u32>,
    pub queues: Vec<Vec<Turn>>,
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
        let settle = if self.wakers.is_empty() { turns::settle_as_named } else { turns::settle };
        self.queues.iter_mut().for_each(settle);
    }

    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.queues.iter().flatten()
    }
}

pub(super) fn gather(
    finder: &Finder<'_>,
    schedule: &Schedule,
    groups: &mut Positions<Group>,
) -> Vec<Members> {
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
