//! Which process started which.

use tracewell_base::FastMap;
use tracewell_model::tables::Process;
use tracewell_model::{IdVec, Names, ProcessId};

pub(crate) struct Member {
    pub process: ProcessId,
    /// The position of its parent, which comes before it.
    pub parent: Option<usize>,
    pub depth: usize,
}

/// Every process: a parent first, then its children in the order in which they started.
pub(crate) fn members(names: &Names) -> Vec<Member> {
    let processes = &names.processes;
    let mut children: IdVec<ProcessId, Vec<ProcessId>> = vec![Vec::new(); processes.len()].into();
    let mut by_start: Vec<ProcessId> = processes.entries().map(|(id, _)| id).collect();
    by_start.sort_by_key(|&id| processes[id].start_ns);
    // Of those that were running at the start, a trace gives only the parent's pid.
    let running: FastMap<_, _> = processes
        .entries()
        .filter(|(_, row)| row.start_ns.is_none())
        .map(|(id, row)| (row.pid, id))
        .collect();
    let parent_of = |row: &Process| row.parent.or_else(|| running.get(&Some(row.parent_pid?)).copied());
    for &id in &by_start {
        parent_of(&processes[id]).into_iter().for_each(|parent| children[parent].push(id));
    }
    // Reused pids can make a circle, which is entered at its earliest process once the true roots are done.
    by_start.sort_by_key(|&id| parent_of(&processes[id]).is_some());
    let mut pending: Vec<Member> =
        by_start.into_iter().rev().map(|process| Member { process, parent: None, depth: 0 }).collect();
    let mut is_listed: IdVec<ProcessId, bool> = vec![false; processes.len()].into();
    let mut all = Vec::with_capacity(processes.len());
    while let Some(member) = pending.pop() {
        if !std::mem::replace(&mut is_listed[member.process], true) {
            let parent = Some(all.len());
            let depth = member.depth + 1;
            pending.extend(children[member.process].iter().rev().map(|&process| Member {
                process,
                parent,
                depth,
            }));
            all.push(member);
        }
    }
    all
}
