//! What the ids in a column stand for: short texts, and stacks.

/// Distinct texts, by their positions.
pub trait Labels: Send + Sync {
    fn count(&self) -> usize;
    fn text(&self, position: usize) -> &str;
}

impl Labels for Vec<String> {
    fn count(&self) -> usize {
        self.len()
    }

    fn text(&self, position: usize) -> &str {
        &self[position]
    }
}

impl dyn Labels {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).map(|position| self.text(position))
    }
}

pub trait StackNames: Send + Sync {
    /// The names of one stack's frames, outermost first. It needs no tree.
    fn frames(&self, stack: usize) -> Vec<&str>;
    fn tree(&self) -> &StackTree;
}

#[derive(Clone, Copy)]
pub struct StackNode {
    pub parent: u32,
    /// A position in [`StackTree::names`].
    pub name: u32,
}

/// Stacks as people see them: those whose frames have the same names are one node.
pub struct StackTree {
    /// A parent comes before its children.
    pub nodes: Vec<StackNode>,
    pub names: Vec<Box<str>>,
    pub node_of_stack: Vec<u32>,
}

impl StackTree {
    /// The node of the stack with no frames.
    pub const EMPTY: u32 = 0;

    pub fn name(&self, node: u32) -> &str {
        &self.names[self.nodes[node as usize].name as usize]
    }

    /// `node`, then its callers, without the empty stack.
    pub fn walk(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node as usize].parent))
            .take_while(|&node| node != Self::EMPTY)
    }

    /// Outermost first.
    pub fn path(&self, node: u32) -> Vec<&str> {
        let mut path: Vec<&str> = self.walk(node).map(|node| self.name(node)).collect();
        path.reverse();
        path
    }

    /// A value for each node, from that of its parent.
    fn fold_nodes<T: Copy>(&self, empty: T, step: impl Fn(T, u32) -> T) -> Vec<T> {
        let mut values = vec![empty];
        for (node, StackNode { parent, .. }) in self.nodes.iter().enumerate().skip(1) {
            values.push(step(values[*parent as usize], node as u32));
        }
        values
    }

    /// A value for each stack, from that of its callers and its own node.
    pub fn fold<T: Copy>(&self, empty: T, step: impl Fn(T, u32) -> T) -> Vec<T> {
        self.by_stack(&self.fold_nodes(empty, step))
    }

    pub(crate) fn by_stack<T: Copy>(&self, of_nodes: &[T]) -> Vec<T> {
        self.node_of_stack.iter().map(|&node| of_nodes[node as usize]).collect()
    }

    /// For each node, whether `test` holds for its name or a caller's. Each name is tested once.
    pub(crate) fn nodes_with(&self, test: impl Fn(&str) -> bool) -> Vec<bool> {
        let fits: Vec<bool> = self.names.iter().map(|name| test(name)).collect();
        self.fold_nodes(false, |above, node| above || fits[self.nodes[node as usize].name as usize])
    }
}

impl StackNames for StackTree {
    fn frames(&self, stack: usize) -> Vec<&str> {
        self.path(self.node_of_stack[stack])
    }

    fn tree(&self) -> &StackTree {
        self
    }
}
