//! The call tree, from which every other view is derived.

use crate::{Cost, FastMap, Profile, ROOT};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Keeps a function that calls itself as several frames, as exports should. Views show it once.
    pub keep_recursion: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameKey(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeKey(pub u32);

impl NodeKey {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug)]
pub struct Node {
    pub parent: NodeKey,
    pub name: NameKey,
    pub exc: Cost,
    pub inc: Cost,
}

pub struct CallTree {
    pub(crate) names: Vec<Box<str>>,
    /// A parent comes before its children.
    pub(crate) nodes: Vec<Node>,
    children: Vec<Vec<NodeKey>>,
}

impl CallTree {
    pub fn new(profile: &Profile, filter: &Filter) -> Self {
        let mut names: Vec<Box<str>> = vec![ROOT.into()];
        let mut name_keys: FastMap<&str, NameKey> = FastMap::default();
        let frame_names: Vec<NameKey> = profile
            .frames
            .iter()
            .map(|frame| {
                *name_keys.entry(frame.short_name()).or_insert_with(|| {
                    names.push(frame.short_name().into());
                    NameKey(names.len() as u32 - 1)
                })
            })
            .collect();

        let node = |parent, name| Node { parent, name, exc: Cost::NONE, inc: Cost::NONE };
        let mut nodes = vec![node(NodeKey::ROOT, NameKey(0))];
        let mut node_keys: FastMap<(NodeKey, NameKey), NodeKey> = FastMap::default();
        let mut node_of_stack = vec![NodeKey::ROOT];
        for &(caller, frame) in &profile.stacks[1..] {
            let (parent, name) = (node_of_stack[caller.0 as usize], frame_names[frame.0 as usize]);
            let repeats = !filter.keep_recursion && nodes[parent.0 as usize].name == name;
            node_of_stack.push(if repeats {
                parent
            } else {
                *node_keys.entry((parent, name)).or_insert_with(|| {
                    nodes.push(node(parent, name));
                    NodeKey(nodes.len() as u32 - 1)
                })
            });
        }
        for (stack, cost) in &profile.slots {
            nodes[node_of_stack[stack.0 as usize].0 as usize].exc.add(cost);
        }

        let mut children = vec![Vec::new(); nodes.len()];
        for index in (0..nodes.len()).rev() {
            let Node { parent, exc, mut inc, .. } = nodes[index];
            inc.add(&exc);
            nodes[index].inc = inc;
            if index > 0 && !inc.is_none() {
                nodes[parent.0 as usize].inc.add(&inc);
                children[parent.0 as usize].push(NodeKey(index as u32));
            }
        }
        Self { names, nodes, children }
    }

    pub fn node(&self, node: NodeKey) -> &Node {
        &self.nodes[node.0 as usize]
    }

    pub fn name(&self, name: NameKey) -> &str {
        &self.names[name.0 as usize]
    }

    pub fn total(&self) -> &Cost {
        &self.node(NodeKey::ROOT).inc
    }

    /// Visits each node with its depth, a parent first, and of its children the most costly first.
    pub fn walk(&self, mut visit: impl FnMut(NodeKey, usize)) {
        let mut pending = vec![(NodeKey::ROOT, 0)];
        while let Some((node, depth)) = pending.pop() {
            visit(node, depth);
            let first = pending.len();
            pending.extend(self.children[node.0 as usize].iter().map(|&child| (child, depth + 1)));
            pending[first..]
                .sort_by(|a, b| self.node(a.0).inc.metric.abs().total_cmp(&self.node(b.0).inc.metric.abs()));
        }
    }

    /// Calls `visit` with each stack that has samples of its own, outermost frame first.
    pub fn for_each_stack(&self, mut visit: impl FnMut(&[&str], &Node)) {
        let mut path = Vec::new();
        self.walk(|key, depth| {
            let node = self.node(key);
            path.truncate(depth);
            path.push(self.name(node.name));
            if !node.exc.is_none() {
                visit(&path[1..], node);
            }
        });
    }
}
