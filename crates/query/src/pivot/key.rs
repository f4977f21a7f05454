//! A column to group by.

use std::borrow::Cow;

use tracewell_model::{Column, NULL};

use crate::{Field, FieldKind, Result, Scan, StackTree};

pub(crate) struct Key {
    pub position: usize,
    /// The field that it has in the result.
    pub field: Field,
    /// For a stack, the node under which each counts.
    nodes: Option<Vec<i64>>,
}

impl Key {
    /// A stack is cut to its outermost `depth` frames.
    pub fn new(scan: &Scan, name: &str, depth: usize) -> Result<Self> {
        Self::with_nodes(scan, name, |tree| {
            let cut = |(above, frames), node: u32| {
                if frames < depth { (i64::from(node), frames + 1) } else { (above, frames) }
            };
            tree.fold((NULL, 0), cut).into_iter().map(|(node, _)| node).collect()
        })
    }

    /// If the column holds stacks, `nodes` says under which node each counts.
    pub fn with_nodes(scan: &Scan, name: &str, nodes: impl FnOnce(&StackTree) -> Vec<i64>) -> Result<Self> {
        let position = scan.relation.find(name)?;
        let field = scan.field(position).clone();
        Ok(match &field.kind {
            FieldKind::Stack(stacks) => Self {
                position,
                nodes: Some(nodes(stacks.tree())),
                field: Field { kind: FieldKind::StackNode(stacks.clone()), ..field },
            },
            _ => Self { position, field, nodes: None },
        })
    }

    /// A stack is told by its id, so two that have the same names may be kept apart.
    pub fn as_stored(scan: &Scan, position: usize) -> Self {
        Self { position, field: scan.field(position).clone(), nodes: None }
    }

    pub fn values<'a>(&self, column: &'a Column) -> Cow<'a, Column> {
        match &self.nodes {
            Some(nodes) => Cow::Owned(column.look_up(nodes)),
            None => Cow::Borrowed(column),
        }
    }
}
