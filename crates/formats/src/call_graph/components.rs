//! The sets of functions that call each other in a circle, by Tarjan's algorithm.

const UNSEEN: usize = usize::MAX;

/// Callees come before their callers. The members of each are in the order of a walk along its calls.
pub fn of(callees: &[Vec<(usize, i64)>], starts: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut components = Vec::new();
    let (mut order, mut lowest) = (vec![UNSEEN; callees.len()], vec![0; callees.len()]);
    let mut is_done = vec![false; callees.len()];
    let (mut seen, mut unfinished) = (0, Vec::new());
    for start in starts {
        let mut path = vec![(start, 0)];
        while let Some((function, next)) = path.pop().filter(|&(function, _)| !is_done[function]) {
            if next == 0 {
                (order[function], lowest[function]) = (seen, seen);
                seen += 1;
                unfinished.push(function);
            }
            if let Some(&(callee, _)) = callees[function].get(next) {
                path.push((function, next + 1));
                if order[callee] == UNSEEN {
                    path.push((callee, 0));
                } else if !is_done[callee] {
                    lowest[function] = lowest[function].min(order[callee]);
                }
            } else if lowest[function] == order[function] {
                let members =
                    unfinished.split_off(unfinished.partition_point(|&own| order[own] < order[function]));
                members.iter().for_each(|&member| is_done[member] = true);
                components.push(members);
            } else if let Some(&(caller, _)) = path.last() {
                lowest[caller] = lowest[caller].min(lowest[function]);
            }
        }
    }
    components
}
