//! Which modules matter most, so that their symbols come first.

use tracewell_model::tables::Sample;
use tracewell_model::{Id, IdVec, ModuleId, Row, StackId, Trace};

/// For each module, the samples that pass through it. A long trace is judged by a spread of its row groups.
pub(super) fn heat(trace: &Trace) -> tracewell_model::Result<IdVec<ModuleId, u64>> {
    const GROUPS_READ: usize = 16;
    const CALLERS_SEARCHED: usize = 256;
    let names = &trace.names;
    let mut samples: IdVec<StackId, u64> = vec![0; names.stacks.len()].into();
    let groups = trace.store.groups(Sample::TABLE).len();
    let step = groups.div_ceil(GROUPS_READ).max(1);
    for group in (0..groups).step_by(step) {
        let batch = trace.store.read(Sample::TABLE, group, Sample::TABLE.position("stack").as_slice())?;
        (0..batch.rows)
            .filter_map(|row| batch.columns[0].int(row))
            .for_each(|stack| samples[StackId::new(stack as usize)] += step as u64);
    }
    let mut heat: IdVec<ModuleId, u64> = vec![0; names.modules.len()].into();
    let module_of = |stack: StackId| names.frames[names.stacks[stack].frame].module;
    let callers = |id: StackId| std::iter::successors(names.stacks[id].parent, |&id| names.stacks[id].parent);
    // A bit for each module among a stack's callers, which modules share. A clear one spares the search.
    let bit_of = |module: Option<ModuleId>| module.map_or(0, |module| 1_u64 << (module.index() % 64));
    let mut above: IdVec<StackId, u64> = Vec::with_capacity(names.stacks.len()).into();
    for stack in names.stacks.iter() {
        above.push(stack.parent.map_or(0, |parent| above[parent] | bit_of(module_of(parent))));
    }
    for (id, stack) in names.stacks.entries().rev() {
        let count = samples[id];
        let is_first = |&module: &_| {
            above[id] & bit_of(Some(module)) == 0
                || callers(id).take(CALLERS_SEARCHED).all(|caller| module_of(caller) != Some(module))
        };
        if let Some(module) = module_of(id).filter(|module| count > 0 && is_first(module)) {
            heat[module] += count;
        }
        stack.parent.into_iter().for_each(|parent| samples[parent] += count);
    }
    Ok(heat)
}
