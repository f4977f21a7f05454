//! Finds the locks, and gives each wait for one its lock and its queue.

mod behaviour;
mod groups;
mod members;
mod names;
mod readers;

use tracewell_base::FastMap;
use tracewell_model::{Id, ThreadId};

use groups::{Finder, Group, Positions};
use members::gather;
use names::make_names_unique;

use super::signs::Signs;
use super::tracks::{Lock, LockId, Manner, MannerId, Need, Schedule};
use crate::Analysis;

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
            let kind = group.sure_kind.unwrap_or(schedule.signs(signs, example).kind);
            let mut queues = members.queues;
            if kind == "rwlock" && schedule.names_calls() {
                queues.iter_mut().for_each(|turns| *turns = readers::doubt(schedule, turns));
            }
            locks.push(Lock {
                name: finder.name_of(schedule, group.key, example),
                kind,
                queues,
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
