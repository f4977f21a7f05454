//! A pivot as a tree that is opened a node at a time. A stack column takes a level for each frame.

use serde::{Deserialize, Serialize};
use tracewell_model::{Column, NULL};

use super::aggregate::{Question, aggregate};
use super::groups::KeyCell;
use super::key::Key;
use super::measure::Measure;
use super::tallies::Tallies;
use crate::{Condition, Error, Field, FieldKind, Number, Page, Result, Scan, StackTree, Value};

/// One step down the tree. To a front end it is opaque text.
#[derive(Serialize, Deserialize)]
enum Step {
    Value(KeyCell),
    /// The stacks that pass through a node.
    Through(u32),
    /// Those that end in it, after which the next column follows.
    EndingIn(u32),
}

/// One node of the tree.
pub struct Node {
    /// Its rows.
    pub scan: Scan,
    /// The columns that its children, and theirs, are grouped by; none if it has only plain rows.
    below: Vec<String>,
    /// If the first of those holds stacks, how far they have been followed.
    stack_node: u32,
}

pub struct Branch {
    /// The step that leads to it.
    pub key: String,
    pub label: Value<'static>,
    pub column: String,
    /// For filtering to it, or with `not` out of it.
    pub condition: String,
    pub is_expandable: bool,
    pub values: Vec<Option<Number>>,
}

pub struct Branches {
    pub measures: Vec<Field>,
    /// How many children there are in all.
    pub count: usize,
    pub totals: Vec<Option<Number>>,
    pub shown: Vec<Branch>,
}

fn stale() -> Error {
    Error::Request("this row is not in the table any more".into())
}

impl Node {
    /// The node that `path` leads to, in the pivot of `scan` by the columns `by`.
    pub fn at(mut scan: Scan, by: &[String], path: &[String]) -> Result<Self> {
        let mut below = by;
        let mut stack_node = StackTree::EMPTY;
        for (number, step) in path.iter().enumerate() {
            let (column, rest) = below.split_first().ok_or_else(stale)?;
            let field = scan.relation.find(column)?;
            match (serde_json::from_str(step).map_err(|_| stale())?, scan.field(field).kind.clone()) {
                (Step::Value(KeyCell::Int(wanted)), _) => scan.keep_ints(field, move |cell| cell == wanted),
                (Step::Value(cell), _) => scan.keep(field, move |column, row| cell.is_in(column, row)),
                (Step::EndingIn(node), FieldKind::Stack(stacks)) => scan.keep_ints(field, move |stack| {
                    stacks.tree().node_of_stack.get(stack as usize).copied().unwrap_or(StackTree::EMPTY)
                        == node
                }),
                (Step::Through(node), FieldKind::Stack(stacks))
                    if (node as usize) < stacks.tree().nodes.len() =>
                {
                    // The next step, if there is one, says more.
                    if number + 1 == path.len() {
                        scan.keep_marked(
                            field,
                            stacks.tree().fold(false, |is_below, own| is_below || own == node),
                        );
                    }
                    stack_node = node;
                    continue;
                }
                _ => return Err(stale()),
            }
            below = rest;
            stack_node = StackTree::EMPTY;
        }
        Ok(Self { scan, below: below.into(), stack_node })
    }

    /// Its children. `page.sort` names one of `measures`; any other name sorts by the children's labels.
    pub fn branches(&self, measures: &[String], page: &Page, tallies: Option<&Tallies>) -> Result<Branches> {
        let parsed = Measure::parse_all(measures)?;
        let Some(column) = self.below.first() else {
            let whole = aggregate(&self.scan, &Question::new(&[], &parsed), tallies)?;
            return Ok(Branches {
                measures: whole.rows.fields,
                count: 0,
                totals: whole.totals,
                shown: Vec::new(),
            });
        };
        let key = Key::with_nodes(&self.scan, column, |tree| {
            let is_child = |node: u32| tree.nodes[node as usize].parent == self.stack_node;
            tree.fold(NULL, |above, node| if is_child(node) { node.into() } else { above })
        })?;
        let groups = aggregate(&self.scan, &Question::new(&[key], &parsed), tallies)?;
        let rows = &groups.rows;

        // The key is the first column, and the measures follow it.
        let order = match &page.sort {
            Some(sort) => {
                let measure = measures.iter().position(|text| *text == sort.column);
                rows.order_by(measure.map_or(0, |measure| measure + 1), sort.descending, page.end())
            }
            None => rows.order_by(measures.len().min(1), true, page.end()),
        };
        let mut columns = rows.fields.iter().zip(&rows.batch.columns);
        let (key_field, keys) = columns.next().ok_or_else(stale)?;
        let shown = order.into_iter().skip(page.offset).map(|row| Branch {
            values: columns.clone().map(|(field, column)| field.number(column, row)).collect(),
            ..self.branch(key_field, keys, row)
        });
        Ok(Branches {
            shown: shown.collect(),
            measures: columns.map(|(field, _)| field.clone()).collect(),
            count: rows.len(),
            totals: groups.totals,
        })
    }

    fn branch(&self, field: &Field, keys: &Column, row: usize) -> Branch {
        let text = |text: &str| Value::Text(text.to_owned().into());
        let (step, value, label) = match (&field.kind, keys.int(row)) {
            (FieldKind::StackNode(stacks), Some(node)) => {
                (Step::Through(node as u32), text(stacks.tree().name(node as u32)), None)
            }
            (FieldKind::StackNode(_), None) if self.stack_node == StackTree::EMPTY => {
                (Step::EndingIn(self.stack_node), Value::Null, Some("(no stack)"))
            }
            (FieldKind::StackNode(stacks), None) => {
                (Step::EndingIn(self.stack_node), text(stacks.tree().name(self.stack_node)), Some("(itself)"))
            }
            _ => (Step::Value(KeyCell::of(keys, row)), field.value(keys, row).into_owned(), None),
        };
        Branch {
            key: serde_json::to_string(&step).unwrap_or_default(),
            column: field.name.to_string(),
            condition: Condition::equal_to(&field.name, &value),
            label: label.map_or(value, text),
            is_expandable: self.below.len() > 1 || matches!(step, Step::Through(_)),
            values: Vec::new(),
        }
    }
}
