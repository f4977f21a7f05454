//! A trace's stacks as a set stores them.

use tracewell_analysis::stacks::Stacks;
use tracewell_base::FastMap;
use tracewell_model::tables::SetStack;
use xxhash_rust::xxh3::xxh3_64_with_seed;

struct StackRows {
    trace: i64,
    rows: Vec<SetStack>,
    positions: FastMap<i64, usize>,
}

impl StackRows {
    /// A stack's id is the hash of its innermost name, seeded with its caller's id. With no frame, it is the empty one.
    fn row(&mut self, parent: Option<i64>, frame: Option<&str>) -> &mut SetStack {
        let stack =
            frame.map_or(0, |name| xxh3_64_with_seed(name.as_bytes(), parent.unwrap_or(0) as u64) as i64);
        let position = *self.positions.entry(stack).or_insert_with(|| {
            let frame = frame.map(Into::into);
            self.rows.push(SetStack { trace: self.trace, stack, parent, frame, weight: 0.0, count: 0.0 });
            self.rows.len() - 1
        });
        &mut self.rows[position]
    }
}

pub(super) fn stack_rows(trace: i64, stacks: &Stacks) -> Vec<SetStack> {
    let mut all = StackRows { trace, rows: Vec::new(), positions: FastMap::default() };
    stacks.for_each_without_ids(|frames, weight, count| {
        let callers = &frames[..frames.len().saturating_sub(1)];
        let parent = callers.iter().fold(None, |parent, name| Some(all.row(parent, Some(name)).stack));
        let leaf = all.row(parent, frames.last().copied());
        leaf.weight += weight;
        leaf.count += count;
    });
    all.rows
}
