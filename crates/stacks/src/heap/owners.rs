//! PerfView's spanning tree: of the objects that refer to one, that of the highest priority owns it.

use std::collections::{BTreeMap, VecDeque};

use fancy_regex::Regex;
use tracewell_base::PatternError;

use super::{Graph, NO_OBJECT, Tree};
use crate::budget::{Budget, MAX_COMPILED_BYTES};
use crate::pattern::{compile, items, matches};

/// PerfView's own: static fields before local variables, and handles last.
pub const DEFAULT_PRIORITIES: &str = r"v4.0.30319\%!->-1;v2.0.50727\%!->-1;[*local vars]->-1000;mscorlib!Runtime.CompilerServices.ConditionalWeakTable->-10000;[COM/WinRT Objects]->-1000000;[*handles]->-2000000;[other roots]->-2000000";

/// A list of `PATTERN->NUMBER`.
pub struct Priorities(Vec<(Regex, f32)>);

impl Priorities {
    pub fn parse(list: &str) -> Result<Self, PatternError> {
        let budget = Budget::new(MAX_COMPILED_BYTES);
        let rule = |item: &str| {
            let (pattern, number) = item
                .rsplit_once("->")
                .ok_or_else(|| PatternError::at(list, item, "a priority is written PATTERN->NUMBER"))?;
            let priority = number.trim().parse().ok().filter(|priority: &f32| priority.is_finite());
            let priority = priority.ok_or_else(|| PatternError::at(list, number, "this is not a number"))?;
            Ok((compile(list, pattern.trim_end(), &budget)?, priority))
        };
        items(list)?.map(rule).collect::<Result<_, _>>().map(Self)
    }

    /// Of a type called `module!Type`. A `^` may stand before either part.
    pub fn of(&self, long_name: &str) -> f32 {
        let bare = long_name.split_once('!').map(|(_, name)| name);
        let is_match =
            |pattern| matches(pattern, long_name) || bare.is_some_and(|name| matches(pattern, name));
        self.0.iter().find(|(pattern, _)| is_match(pattern)).map_or(0.0, |&(_, priority)| priority)
    }
}

/// Objects by priority, and within one in their order of arrival. Priorities are few, and objects many.
#[derive(Default)]
struct Queue(BTreeMap<i32, (f32, VecDeque<u32>)>);

impl Queue {
    #[inline]
    fn push(&mut self, object: u32, priority: f32) {
        // Integers in the order of the floats; adding zero makes the two zeros one.
        let bits = (priority + 0.0).to_bits() as i32;
        let key = if bits < 0 { bits ^ i32::MAX } else { bits };
        self.0.entry(key).or_insert_with(|| (priority, VecDeque::new())).1.push_back(object);
    }

    #[inline]
    fn pop(&mut self) -> Option<(u32, f32)> {
        loop {
            let mut highest = self.0.last_entry()?;
            match highest.get_mut().1.pop_front() {
                Some(object) => return Some((object, highest.get().0)),
                None => highest.remove(),
            };
        }
    }
}

impl Graph {
    /// `priority` is that of an object's type.
    pub fn owners(&self, priority: impl Fn(u32) -> f32) -> Tree {
        let count = self.object_count();
        let mut tree =
            Tree { parents: vec![NO_OBJECT; count], order: Vec::with_capacity(count), reachable_count: 0 };
        let mut placed = vec![false; count];
        self.claim(&[self.root], &priority, &mut placed, &mut tree);
        tree.reachable_count = tree.order.len();
        self.claim(&self.tops_of_the_rest(&placed), &priority, &mut placed, &mut tree);
        tree
    }

    fn claim(&self, tops: &[u32], priority: impl Fn(u32) -> f32, placed: &mut [bool], tree: &mut Tree) {
        let mut queue = Queue::default();
        for &top in tops {
            placed[top as usize] = true;
            queue.push(top, 0.0);
        }
        while let Some((owner, inherited)) = queue.pop() {
            tree.order.push(owner);
            for &target in self.targets(owner) {
                if !std::mem::replace(&mut placed[target as usize], true) {
                    tree.parents[target as usize] = owner;
                    queue.push(target, priority(target) + inherited / 10.0);
                }
            }
        }
    }

    /// The objects not yet placed that no other such object reaches, and one of each such cycle.
    fn tops_of_the_rest(&self, placed: &[bool]) -> Vec<u32> {
        let starts_of_walks = |candidates: &mut dyn Iterator<Item = u32>| {
            let mut seen = placed.to_vec();
            let mut pending = Vec::new();
            let mut starts = Vec::new();
            for candidate in candidates {
                if !std::mem::replace(&mut seen[candidate as usize], true) {
                    starts.push(candidate);
                    pending.push(candidate);
                }
                while let Some(object) = pending.pop() {
                    let targets = self.targets(object).iter().copied();
                    pending.extend(
                        targets.filter(|&target| !std::mem::replace(&mut seen[target as usize], true)),
                    );
                }
            }
            starts
        };
        // No start is reached from an earlier one, so walking them backwards leaves those that nothing reaches.
        let candidates = starts_of_walks(&mut (0..self.object_count() as u32));
        let mut tops = starts_of_walks(&mut candidates.into_iter().rev());
        tops.reverse();
        tops
    }
}
