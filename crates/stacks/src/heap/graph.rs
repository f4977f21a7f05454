//! A heap's references, and a tree that is chosen from them.

/// In place of an object's number.
pub const NO_OBJECT: u32 = u32::MAX;
/// The frame above the objects that no root keeps alive.
pub const UNREACHABLE: &str = "[not reachable from roots]";

/// Which objects each one refers to. Every target must be an object by the time that it is used.
pub struct Graph {
    pub root: u32,
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    pub fn new(root: u32) -> Self {
        Self { root, starts: vec![0], targets: Vec::new() }
    }

    /// From references in any order. Those of one source keep theirs.
    pub fn from_references(
        root: u32,
        objects: usize,
        references: impl Iterator<Item = (u32, u32)> + Clone,
    ) -> Self {
        let mut starts = vec![0u32; objects + 2];
        references.clone().for_each(|(source, _)| starts[source as usize + 2] += 1);
        (1..starts.len()).for_each(|object| starts[object] += starts[object - 1]);
        let mut targets = vec![0; starts.pop().unwrap_or(0) as usize];
        references.for_each(|(source, target)| {
            let next = &mut starts[source as usize + 1];
            targets[*next as usize] = target;
            *next += 1;
        });
        Self { root, starts, targets }
    }

    /// Adds a reference from the object that [`Self::end_object`] adds next.
    #[inline]
    pub fn refer_to(&mut self, target: u32) {
        self.targets.push(target);
    }

    #[inline]
    pub fn end_object(&mut self) {
        self.starts.push(self.targets.len() as u32);
    }

    pub fn object_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn reference_count(&self) -> usize {
        self.targets.len()
    }

    #[inline]
    pub fn targets(&self, object: u32) -> &[u32] {
        &self.targets[self.starts[object as usize] as usize..self.starts[object as usize + 1] as usize]
    }

    /// Each source and target, by source.
    pub fn references(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.object_count() as u32)
            .flat_map(|source| self.targets(source).iter().map(move |&target| (source, target)))
    }
}

/// Every object under one parent, or none: the root has none, nor has the top of each unreachable part.
pub struct Tree {
    pub parents: Vec<u32>,
    /// Parents before their children, and the reachable objects first.
    pub order: Vec<u32>,
    pub reachable_count: usize,
}

impl Tree {
    /// For each object, its own value and those of all below it.
    pub fn sum_up(&self, mut values: Vec<i64>) -> Vec<i64> {
        for &object in self.order.iter().rev() {
            let own = values[object as usize];
            if let Some(sum) = values.get_mut(self.parents[object as usize] as usize) {
                *sum = sum.saturating_add(own);
            }
        }
        values
    }

    pub fn reachable(&self) -> Vec<bool> {
        let mut reachable = vec![true; self.parents.len()];
        self.order[self.reachable_count..].iter().for_each(|&object| reachable[object as usize] = false);
        reachable
    }
}
