//! A hash of the cost of each stack, which is all that an export keeps of a trace.

use tracewell_frames::{FrameKind, FrameName, FrameNames};
use tracewell_model::tables::Sample;
use tracewell_model::{Id, Result, Trace};

use super::keys::{mix, of_text};

/// Exports differ in which frames they add to the code's, and in how much of a module's path they give.
fn function(name: &FrameName) -> Option<&str> {
    let is_added = name.kind() != FrameKind::Code || ["Thread", "(no stack)"].contains(&name.long());
    (!is_added).then(|| name.function().unwrap_or("?"))
}

/// One for each kind of sample that has a cost. Being sums, they do not depend on how the cost is split into rows.
pub fn of(trace: &Trace) -> Result<Vec<u64>> {
    let frame_names = FrameNames::new(&trace.names);
    let mut stacks: Vec<u64> = Vec::with_capacity(trace.names.stacks.len());
    for stack in trace.names.stacks.iter() {
        let parent = stack.parent.map_or(0, |parent| stacks[parent.index()]);
        let functions = frame_names.get(stack.frame).iter().filter_map(function);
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
