//! A hash of the cost of each stack, which is all that an export keeps of a trace.

use tracewell_model::tables::Sample;
use tracewell_model::{BROKEN, FrameNames, Id, Result, Trace};

use super::keys::{mix, of_text};

/// Exports differ in whether they add these, and in how much of a module's path they give.
fn function(long_name: &str) -> Option<&str> {
    let is_task = long_name.starts_with("Process") && long_name.contains(" Args:")
        || long_name == "Thread"
        || long_name.starts_with("Thread (")
        || long_name.starts_with("Thread CPU=");
    let is_added = is_task || long_name == BROKEN || long_name == "(no stack)";
    long_name.rsplit('!').next().filter(|_| !is_added)
}

/// One for each kind of sample that has a cost. Being sums, they do not depend on how the cost is split into rows.
pub fn of(trace: &Trace) -> Result<Vec<u64>> {
    let frame_names = FrameNames::new(&trace.names);
    let mut stacks: Vec<u64> = Vec::with_capacity(trace.names.stacks.len());
    for stack in trace.names.stacks.iter() {
        let parent = stack.parent.map_or(0, |parent| stacks[parent.index()]);
        let functions = frame_names.get(stack.frame).iter().filter_map(|name| function(name));
        stacks.push(functions.map(of_text).fold(parent, mix));
    }
    let mut sums = vec![0_u64; trace.names.sample_kinds.len()];
    trace.for_each(|sample: Sample| {
        if !sample.idle {
            let stack = sample.stack.map_or(0, |stack| stacks[stack.index()]);
            let sum = &mut sums[sample.kind.index()];
            *sum = sum.wrapping_add((stack | 1).wrapping_mul(sample.weight.round() as i64 as u64));
        }
    })?;
    sums.retain(|&sum| sum != 0);
    Ok(sums)
}
