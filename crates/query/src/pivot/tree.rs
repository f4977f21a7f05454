//! A pivot as a tree that is opened a node at a time. A stack column takes a level for each frame.

use serde::{Deserialize, Serialize};
use tracewell_base::FastMap;
use tracewell_model::{Column, NULL};

use super::aggregate::{Question, aggregate};
use super::groups::KeyCell;
use super::key::Key;
use super::measure::Measure;
use super::tallies::Tallies;
use crate::{Condition, Error, Field, FieldKind, Number, Page, Result, Role, Scan, StackTree, Value};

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
    /// Columns in which its rows differ, and whose different values mark rows that do not add up.
    pub unlike: Vec<String>,
}

pub struct Branch {
    /// The step that leads to it.
    pub key: String,
    pub label: Value<'static>,
    pub column: String,
    /// What tells its rows from the others of its parent.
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
        Ok(Self { scan, below: below.into(), stack_node, unlike: Vec::new() })
    }

    /// The key by which its rows go to its children.
    fn key(&self, column: &str) -> Result<Key> {
        Key::with_nodes(&self.scan, column, |tree| {
            let is_child = |node: u32| tree.nodes[node as usize].parent == self.stack_node;
            tree.fold(NULL, |above, node| if is_child(node) { node.into() } else { above })
        })
    }

    /// For each child, how many kinds of rows it has, where that may be more than one.
    fn kinds_of_children(&self, column: &str) -> Result<FastMap<KeyCell, usize>> {
        let mut keys = vec![self.key(column)?];
        for name in self.unlike.iter().filter(|name| !name.eq_ignore_ascii_case(column)) {
            keys.push(Key::new(&self.scan, name, 1)?);
        }
        let mut kinds = FastMap::default();
        if keys.len() > 1 {
            let rows = aggregate(&self.scan, &Question::new(&keys, &[]), None)?.rows;
            (0..rows.len())
                .for_each(|row| *kinds.entry(KeyCell::of(&rows.batch.columns[0], row)).or_default() += 1);
        }
        Ok(kinds)
    }

    /// Takes out the figures that mean nothing for unlike rows together.
    fn of_unlike_rows(&self, measures: &[Measure], values: &mut [Option<Number>]) -> Result<()> {
        for (measure, value) in measures.iter().zip(values) {
            let role = measure.field(&*self.scan.relation)?.and_then(|field| self.scan.field(field).role);
            if role == Some(Role::Reading) || measure.is_sum() && role != Some(Role::Count) {
                *value = None;
            }
        }
        Ok(())
    }

    /// Its children. `page.sort` names one of `measures`; any other name sorts by the children's labels.
    pub fn branches(&self, measures: &[String], page: &Page, tallies: Option<&Tallies>) -> Result<Branches> {
        let parsed = Measure::parse_all(measures)?;
        let key = self.below.first().map(|column| self.key(column)).transpose()?;
        let groups = aggregate(&self.scan, &Question::new(key.as_slice(), &parsed), tallies)?;
        let (rows, mut totals) = (groups.rows, groups.totals);
        if !self.unlike.is_empty() {
            self.of_unlike_rows(&parsed, &mut totals)?;
        }
        let Some(column) = self.below.first() else {
            return Ok(Branches { measures: rows.fields, count: 0, totals, shown: Vec::new() });
        };

        // The key is the first column, and the measures follow it.
        let order = match &page.sort {
            Some(sort) => {
                let measure = measures.iter().position(|text| *text == sort.column);
                rows.order_by(measure.map_or(0, |measure| measure + 1), sort.descending, page.end())
            }
            None => rows.order_by(measures.len().min(1), true, page.end()),
        };
        let kinds = self.kinds_of_children(column)?;
        let mut columns = rows.fields.iter().zip(&rows.batch.columns);
        let (key_field, keys) = columns.next().ok_or_else(stale)?;
        let mut shown = Vec::new();
        for row in order.into_iter().skip(page.offset) {
            let mut values: Vec<_> =
                columns.clone().map(|(field, column)| field.number(column, row)).collect();
            if kinds.get(&KeyCell::of(keys, row)) > Some(&1) {
                self.of_unlike_rows(&parsed, &mut values)?;
            }
            shown.push(Branch { values, ..self.branch(key_field, keys, row) });
        }
        Ok(Branches {
            shown,
            measures: columns.map(|(field, _)| field.clone()).collect(),
            count: rows.len(),
            totals,
        })
    }

    fn branch(&self, field: &Field, keys: &Column, row: usize) -> Branch {
        let text = |text: &str| Value::Text(text.to_owned().into());
        let (step, label, condition) = match (&field.kind, keys.int(row)) {
            (FieldKind::StackNode(stacks), Some(node)) => {
                let (tree, node) = (stacks.tree(), node as u32);
                (
                    Step::Through(node),
                    text(tree.name(node)),
                    Condition::of_path(&field.name, &tree.path(node), false),
                )
            }
            (FieldKind::StackNode(_), None) if self.stack_node == StackTree::EMPTY => (
                Step::EndingIn(self.stack_node),
                text("(no stack)"),
                Condition::equal_to(&field.name, &Value::Null),
            ),
            (FieldKind::StackNode(stacks), None) => {
                let path = stacks.tree().path(self.stack_node);
                (
                    Step::EndingIn(self.stack_node),
                    text("(itself)"),
                    Condition::of_path(&field.name, &path, true),
                )
            }
            _ => {
                let value = field.value(keys, row).into_owned();
                let condition = Condition::equal_to(&field.name, &value);
                (Step::Value(KeyCell::of(keys, row)), value, condition)
            }
        };
        Branch {
            key: serde_json::to_string(&step).unwrap_or_default(),
            column: field.name.to_string(),
            condition,
            label,
            is_expandable: self.below.len() > 1 || matches!(step, Step::Through(_)),
            values: Vec::new(),
        }
    }
}
