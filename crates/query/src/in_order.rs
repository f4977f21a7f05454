//! Works on groups in parallel and delivers them in order, with a few in memory at a time.

use std::ops::ControlFlow;

use rayon::prelude::*;

use crate::{Result, check_cancelled};

/// How many groups each thread reads before any of them is delivered.
const GROUPS_PER_THREAD: usize = 4;

/// Gives what `map` makes of each group to `visit`, until that breaks.
pub(crate) fn each_in_order<G: Copy + Sync, T: Send, B>(
    groups: &[G],
    map: impl Fn(G) -> Result<T> + Sync,
    mut visit: impl FnMut(T) -> ControlFlow<B>,
) -> Result<Option<B>> {
    let read = |groups: &[G]| -> Result<Vec<T>> {
        groups.par_iter().with_max_len(1).map(|&group| map(group)).collect()
    };
    // Most breaks come in the first groups, so those are few.
    let (first, later) = groups.split_at(groups.len().min(rayon::current_num_threads()));
    check_cancelled()?;
    let mut flow = read(first)?.into_iter().try_for_each(&mut visit);

    // Each later window is read while the one before it is visited.
    let windows = later.chunks(rayon::current_num_threads() * GROUPS_PER_THREAD);
    let mut ready = Ok(Vec::new());
    for window in windows.chain([&[][..]]) {
        if flow.is_break() {
            break;
        }
        check_cancelled()?;
        let before = std::mem::replace(&mut ready, Ok(Vec::new()))?;
        flow = rayon::in_place_scope(|scope| {
            if !window.is_empty() {
                scope.spawn(|_| ready = read(window));
            }
            before.into_iter().try_for_each(&mut visit)
        });
    }
    Ok(flow.break_value())
}

/// [`each_in_order`] to the end.
pub fn all_in_order<G: Copy + Sync, T: Send>(
    groups: &[G],
    map: impl Fn(G) -> Result<T> + Sync,
    mut visit: impl FnMut(T),
) -> Result<()> {
    let visit_all = |result| {
        visit(result);
        ControlFlow::<()>::Continue(())
    };
    each_in_order(groups, map, visit_all).map(drop)
}
