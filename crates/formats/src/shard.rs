//! The stacks of one part of a file, interned on any core. The writer then meets each name and each call only once.

use tracewell_base::FastMap;
use tracewell_model::{FrameId, StackId, TraceWriter};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShardStack(u32);

/// A caller, and the position of its callee's name.
type Call = (Option<ShardStack>, u32);

#[derive(Default)]
pub struct Shard<'a> {
    names: Vec<&'a str>,
    name_positions: FastMap<&'a str, u32>,
    calls: Vec<Call>,
    stacks: FastMap<Call, ShardStack>,
    /// The latest stack, outermost first. In a sorted file the next one begins the same way.
    latest: Vec<(&'a str, ShardStack)>,
}

/// What a shard's stacks are in the trace.
pub struct MergedShard(Vec<StackId>);

impl<'a> Shard<'a> {
    /// `names` come outermost first.
    pub fn stack_of(&mut self, names: impl Iterator<Item = &'a str>) -> Option<ShardStack> {
        let mut stack = None;
        for (depth, name) in names.enumerate() {
            if self.latest.get(depth).is_none_or(|&(known, _)| known != name) {
                let callee = self.call(stack, name);
                self.latest.truncate(depth);
                self.latest.push((name, callee));
            }
            stack = Some(self.latest[depth].1);
        }
        stack
    }

    fn call(&mut self, caller: Option<ShardStack>, name: &'a str) -> ShardStack {
        let name = *self.name_positions.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() as u32 - 1
        });
        *self.stacks.entry((caller, name)).or_insert_with(|| {
            self.calls.push((caller, name));
            ShardStack(self.calls.len() as u32 - 1)
        })
    }

    /// Shards that are merged in the file's order give the same ids however it was cut.
    pub fn merge_into(self, writer: &mut TraceWriter) -> MergedShard {
        let frames: Vec<FrameId> = self.names.iter().map(|name| writer.named_frame(name)).collect();
        let mut merged = MergedShard(Vec::with_capacity(self.calls.len()));
        for (caller, name) in self.calls {
            let stack = writer.stack(merged.get(caller), frames[name as usize]);
            merged.0.push(stack);
        }
        merged
    }
}

impl MergedShard {
    pub fn get(&self, stack: Option<ShardStack>) -> Option<StackId> {
        stack.map(|ShardStack(position)| self.0[position as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_get_the_same_ids_however_they_are_divided() {
        let mut random = fastrand::Rng::with_seed(1);
        let stacks: Vec<Vec<&str>> = (0..500)
            .map(|_| (0..random.usize(..6)).map(|_| ["a", "b", "c"][random.usize(..3)]).collect())
            .collect();
        let mut writer = TraceWriter::default();
        let mut one_by_one = |names: &Vec<&str>| {
            let frames: Vec<_> = names.iter().map(|name| writer.named_frame(name)).collect();
            writer.stack_of(None, frames)
        };
        let expected: Vec<_> = stacks.iter().map(&mut one_by_one).collect();

        for size in [1, 7, 500] {
            let mut writer = TraceWriter::default();
            let mut found = Vec::new();
            for part in stacks.chunks(size) {
                let mut shard = Shard::default();
                let own: Vec<_> = part.iter().map(|names| shard.stack_of(names.iter().copied())).collect();
                let merged = shard.merge_into(&mut writer);
                found.extend(own.into_iter().map(|stack| merged.get(stack)));
            }
            assert_eq!(found, expected);
        }
    }
}
