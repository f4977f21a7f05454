//! A list by name, without a tree for each thread.
//!
//! Threads that run the same code multiply the call tree, and a list by name needs none of those copies. So its tree has
//! one thread standing in for all those of a process. The threads' own rows come from a second, small tree, in which
//! each stack is replaced by an example that the patterns treat alike. That holds while no pattern touches a thread.

use std::sync::{Arc, Mutex, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::{IdVec, ThreadId};
use tracewell_stacks::{CallTree, FrameKind};

use super::feed::{Examples, Keying, Leaf, Sum};
use super::rows::Owner;
use super::{Arrangement, StackSource, StackView, Stacks};
use crate::views::StackFeed;
use crate::{Analysis, Result};

pub struct MergedStacks {
    /// Right in all but the frames of its threads.
    pub stacks: Arc<Stacks>,
    source: StackSource,
    stand_ins: IdVec<ThreadId, ThreadId>,
    sums: Vec<Sum>,
    /// Most changes of the patterns leave the examples as they were.
    latest_by_thread: Mutex<Option<(Examples, Arc<Stacks>)>>,
}

/// What the patterns do with a stack, as far as its thread's row shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Dropped,
    EndsInThread { is_folded: bool },
    EndsBelow,
}

impl Arrangement {
    /// Whether it looks only at each frame's name, and not at the tree around it.
    pub fn is_by_patterns_alone(&self) -> bool {
        self.tags.is_empty() && self.drills.is_empty() && !self.flatten && self.patterns.fold_percent <= 0.0
    }
}

impl MergedStacks {
    fn examples(&self, tree: &CallTree) -> Examples {
        let mut fates = vec![Fate::Dropped; self.sums.len()];
        for (slot, node, is_folded) in tree.ends() {
            let is_thread = tree.frame(tree.node(node).name).kind() == FrameKind::Thread;
            fates[slot] = if is_thread { Fate::EndsInThread { is_folded } } else { Fate::EndsBelow };
        }
        let mut firsts: FastMap<(Option<ThreadId>, Leaf, Fate), Owner> = FastMap::default();
        let mut examples = Examples::default();
        for &Sum { owner, slot, leaf, .. } in &self.sums {
            let first = *firsts.entry((owner.thread, leaf, fates[slot.index()])).or_insert(owner);
            if *examples.usual.entry((owner.thread, leaf)).or_insert(first) != first {
                examples.others.insert((owner, leaf), first);
            }
        }
        examples
    }

    fn by_thread(&self, analysis: &Analysis, examples: Examples) -> Result<Arc<Stacks>> {
        let latest = || self.latest_by_thread.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, stacks)) = latest().as_ref().filter(|(known, _)| *known == examples) {
            return Ok(stacks.clone());
        }
        let sums = analysis.sums(&self.source, Keying::Examples(&self.stand_ins, &examples))?;
        let stacks = Arc::new(analysis.name_sums(sums, &self.source).0);
        *latest() = Some((examples, stacks.clone()));
        Ok(stacks)
    }

    /// A view whose [`StackView::by_name`] is that of the whole stacks. `None` if this arrangement needs those.
    pub fn arranged(&self, analysis: &Analysis, arrangement: &Arrangement) -> Result<Option<StackView>> {
        let filter = arrangement.filter()?;
        if !arrangement.is_by_patterns_alone() || filter.touches_threads(&self.stacks.profile)? {
            return Ok(None);
        }
        let view = self.stacks.arranged(arrangement)?;
        let by_thread = self.by_thread(analysis, self.examples(&view.tree))?;
        if filter.touches_threads(&by_thread.profile)? {
            return Ok(None);
        }
        Ok(Some(view.with_threads_of(by_thread.arranged(arrangement)?)))
    }
}

impl Analysis {
    /// `None` where there are no threads to merge.
    pub fn merged_stacks(&self, source: &StackSource) -> Result<Option<MergedStacks>> {
        let stand_ins = self.trace.names.stand_in_threads();
        let is_each_alone = stand_ins.entries().all(|(thread, &stand_in)| thread == stand_in);
        // Another tool's export has its threads among its frames.
        if is_each_alone || matches!(source.view.stacks, StackFeed::Tasks) || self.frame_names().has_threads()
        {
            return Ok(None);
        }
        let (stacks, sums) = self.name_sums(self.sums(source, Keying::ThreadsMerged(&stand_ins))?, source);
        let latest_by_thread = Mutex::default();
        Ok(Some(MergedStacks {
            stacks: stacks.into(),
            source: source.clone(),
            stand_ins,
            sums,
            latest_by_thread,
        }))
    }
}
