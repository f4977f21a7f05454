//! The parts of a tree that fit on a screen: its open rows, and the frames of a flame graph that are a pixel wide.

use std::collections::BTreeSet;

use regex::{Regex, RegexBuilder};
use serde::Serialize;
use tracewell_query::{Page, Rows, Unit};
use tracewell_stacks::{CallTree, FrameKind, NameKey, Node, NodeKey, ROOT};
use ts_rs::TS;

use super::StackView;
use crate::{Error, Result};

#[derive(Debug, Serialize, TS)]
pub struct Flame {
    /// The callers of the node that fills the graph, that node, and what is wide enough of its subtree.
    pub frames: Vec<FlameFrame>,
    /// The cost under that node that matches the search.
    pub matched: f64,
}

#[derive(Debug, Serialize, TS)]
pub struct FlameFrame {
    pub node: u32,
    pub depth: u32,
    /// Its left edge and its width, as shares of the node that fills the graph.
    pub x: f64,
    pub width: f64,
    pub name: String,
    /// Whether it says where the code ran: the root, a process, a thread or `BROKEN`.
    pub is_context: bool,
    pub inc: f64,
    pub exc: f64,
    pub matches: bool,
    /// In a diff, by how much `inc` grew.
    pub change: Option<f64>,
}

/// Names are full of brackets, so the text counts as it is, and also as a regular expression if it is one.
pub fn search_pattern(text: &str) -> Result<Regex> {
    let build = |text: &str| RegexBuilder::new(text).case_insensitive(true).build();
    let literal = regex::escape(text);
    build(text)
        .and_then(|_| build(&format!("{literal}|(?:{text})")))
        .or_else(|_| build(&literal))
        .map_err(|_| Error::Request("this search is too long".into()))
}

fn with_callers(tree: &CallTree, node: NodeKey) -> impl Iterator<Item = NodeKey> {
    std::iter::successors(Some(node), |&node| (node != NodeKey::ROOT).then(|| tree.node(node).parent))
}

impl StackView {
    /// The node with this number, which came from a front end.
    pub fn node(&self, number: u32) -> Option<NodeKey> {
        ((number as usize) < self.tree.entries().len()).then_some(NodeKey(number))
    }

    /// The nodes to open: `from` and the most costly child of each, until one costs more itself than that child does.
    pub fn hottest_path(&self, from: NodeKey) -> impl Iterator<Item = NodeKey> {
        let tree = &self.tree;
        std::iter::successors(Some(from), |&node| tree.children(node).next()).take_while(move |&node| {
            let own = tree.exc_and_fold(tree.node(node)).0.metric.abs();
            node == from
                || tree.children(node).next().is_some_and(|child| tree.node(child).inc.metric.abs() >= own)
        })
    }

    /// The next node after `after` whose name matches, going round, and then its callers.
    pub fn find(&self, pattern: &str, after: Option<NodeKey>) -> Result<Vec<NodeKey>> {
        let pattern = search_pattern(pattern)?;
        let matches = self.tree.matching(|name| pattern.is_match(name));
        let first = after.map_or(0, |after| after.0 as usize + 1);
        let found = self
            .tree
            .entries()
            .skip(first)
            .chain(self.tree.entries().take(first))
            .find(|(_, node)| matches(node.name));
        Ok(found.into_iter().flat_map(|(key, _)| with_callers(&self.tree, key)).collect())
    }

    /// The nodes that show when these are open, in order.
    pub fn visible(&self, open: &BTreeSet<NodeKey>) -> Vec<NodeKey> {
        let mut visible = Vec::new();
        let mut pending = vec![NodeKey::ROOT];
        while let Some(node) = pending.pop() {
            visible.push(node);
            if open.contains(&node) {
                let first = pending.len();
                pending.extend(self.tree.children(node));
                pending[first..].reverse();
            }
        }
        visible
    }

    pub fn page_of(&self, visible: &[NodeKey], page: &Page) -> Rows {
        let keys = || visible.iter().skip(page.offset).take(page.limit);
        let nodes: Vec<&Node> = keys().map(|&key| self.tree.node(key)).collect();
        self.node_table(&nodes)
            .with_numbers("node", Unit::Identifier, "Its number in this tree.", keys().map(|key| Some(key.0)))
            .with(
                "expandable",
                "Whether it has children.",
                keys().map(|&key| Some(self.tree.children(key).next().is_some())),
            )
    }

    /// The node of `base` that has the path of `key`, given that of its parent.
    fn twin_in(&self, base: Option<&Self>, parent: Option<NodeKey>, key: NodeKey) -> Option<NodeKey> {
        let base = &base?.tree;
        if key == NodeKey::ROOT {
            return Some(key);
        }
        let name = self.tree.name(self.tree.node(key).name);
        base.children(parent?).find(|&child| base.name(base.node(child).name) == name)
    }

    fn cost_of_matches(&self, top: NodeKey, matches: impl Fn(NameKey) -> bool) -> f64 {
        let mut matched = 0.0;
        let mut pending = vec![top];
        while let Some(key) = pending.pop() {
            match self.tree.node(key) {
                node if matches(node.name) => matched += node.inc.metric,
                _ => pending.extend(self.tree.children(key)),
            }
        }
        matched
    }

    /// For each node under `top`, what was taken below it and what was given back, together. Drawn by their sum, the two
    /// would hide each other.
    fn turnovers(&self, top: NodeKey) -> Vec<f64> {
        let tree = &self.tree;
        let mut keys = vec![top];
        let mut next = 0;
        while let Some(&key) = keys.get(next) {
            keys.extend(tree.children(key));
            next += 1;
        }
        let mut sizes = vec![0.0; keys.iter().map(|key| key.0 as usize + 1).max().unwrap_or(0)];
        for &key in keys.iter().rev() {
            let below: f64 = tree.children(key).map(|child| tree.node(child).inc.metric).sum();
            let children: f64 = tree.children(key).map(|child| sizes[child.0 as usize]).sum();
            sizes[key.0 as usize] = (tree.node(key).inc.metric - below).abs() + children;
        }
        sizes
    }

    /// The graph that `top` fills, `pixels` wide.
    pub fn flame(
        &self,
        top: NodeKey,
        pixels: usize,
        search: Option<&str>,
        base: Option<&Self>,
    ) -> Result<Flame> {
        let tree = &self.tree;
        let pattern = search.filter(|text| !text.is_empty()).map(search_pattern).transpose()?;
        let matches = tree.matching(|name| pattern.as_ref().is_some_and(|pattern| pattern.is_match(name)));
        let frame = |key: NodeKey, twin: Option<NodeKey>, x, width| {
            let node = tree.node(key);
            let (exc, _) = tree.exc_and_fold(node);
            let name = tree.frame(node.name);
            let is_task = matches!(name.kind(), FrameKind::Process | FrameKind::Thread);
            FlameFrame {
                node: key.0,
                depth: node.depth,
                x,
                width,
                name: name.short().into(),
                is_context: is_task || name.is_broken() || name.long() == ROOT,
                inc: node.inc.metric,
                exc: exc.metric,
                matches: matches(node.name),
                change: base
                    .map(|base| node.inc.metric - twin.map_or(0.0, |twin| base.tree.node(twin).inc.metric)),
            }
        };

        let mut frames = Vec::new();
        let mut twin = None;
        for key in with_callers(tree, top).collect::<Vec<_>>().into_iter().rev() {
            twin = self.twin_in(base, twin, key);
            frames.push(frame(key, twin, 0.0, 1.0));
        }
        // Only amounts that can be given back have two signs.
        let turnovers = (self.unit != Unit::Duration).then(|| self.turnovers(top));
        let size =
            |key| turnovers.as_ref().map_or(tree.node(key).inc.metric.abs(), |sizes| sizes[key.0 as usize]);
        let whole = size(top);
        let mut pending = vec![(top, twin, 0.0)];
        while let Some((parent, twin, mut x)) = pending.pop() {
            let widths = tree.children(parent).map(|child| (child, size(child) / whole));
            for (child, width) in widths.filter(|(_, width)| width * pixels as f64 >= 1.0) {
                let twin = self.twin_in(base, twin, child);
                frames.push(frame(child, twin, x, width));
                pending.push((child, twin, x));
                x += width;
            }
        }
        let matched = if pattern.is_some() { self.cost_of_matches(top, &matches) } else { 0.0 };
        Ok(Flame { frames, matched })
    }
}
