//! A pivot as a tree that is opened a node at a time. A stack column takes a level for each frame.

use serde::{Deserialize, Serialize};
use tracewell_model::NULL;

use super::{Key, KeyCell, Measure, Tallies, aggregate_with_totals};
use crate::relation::{Condition, Page, Scan, first_rows};
use crate::{Analysis, Error, Field, FieldKind, Result, Rows, Value};

/// One step down the tree. To a front end it is opaque text.
#[derive(Serialize, Deserialize)]
enum Step {
    Value(KeyCell),
    /// The stacks that pass through a node.
    Through(u32),
    /// Those that end in it, after which the next column follows.
    EndingIn(u32),
}

/// What the children of a node are grouped by.
pub struct Level {
    /// A position in the pivot's columns; past their end for a node that has only plain rows.
    column: usize,
    /// For a stack column, how far it has been followed.
    stack_node: u32,
}

#[derive(Serialize)]
pub struct Branch {
    pub key: String,
    pub label: serde_json::Value,
    pub column: String,
    /// For filtering to it, or with `not` out of it.
    pub condition: String,
    pub expandable: bool,
    pub values: Vec<Option<f64>>,
}

pub struct Branches {
    pub measures: Vec<Field>,
    pub total: usize,
    pub totals: Vec<Option<f64>>,
    pub rows: Vec<Branch>,
}

impl Analysis {
    /// Restricts a scan to the node at `path`.
    pub fn descend<'a>(&'a self, scan: &mut Scan<'a>, by: &[&str], path: &[String]) -> Result<Level> {
        let stale = || Error::Request("this row is not in the table any more".into());
        let mut level = Level { column: 0, stack_node: 0 };
        for (position, step) in path.iter().enumerate() {
            let field = scan.relation.find(by.get(level.column).ok_or_else(stale)?)?;
            match serde_json::from_str(step).map_err(|_| stale())? {
                Step::Value(KeyCell::Int(wanted)) => scan.keep_ints(field, move |cell| cell == wanted),
                Step::Value(cell) => scan.keep(vec![field], move |columns, row| cell.is_in(&columns[0], row)),
                Step::EndingIn(node) => {
                    let nodes = &self.named_stacks().of_stack;
                    scan.keep_ints(field, move |stack| {
                        nodes.get(stack as usize).copied().unwrap_or(0) == node
                    });
                }
                Step::Through(node) => {
                    // The next step, if there is one, says more.
                    if position + 1 == path.len() {
                        let is_below =
                            self.named_stacks().fold(false, |is_below, own| is_below || own == node);
                        scan.keep_ints(field, move |stack| is_below.get(stack as usize) == Some(&true));
                    }
                    level.stack_node = node;
                    continue;
                }
            }
            level = Level { column: level.column + 1, stack_node: 0 };
        }
        Ok(level)
    }

    /// The children of the node to which `scan` was restricted. `page.sort` names one of `measures`, or `name`.
    pub fn branches(
        &self,
        scan: &Scan<'_>,
        by: &[&str],
        level: &Level,
        measures: &[String],
        page: &Page,
        tallies: Option<&Tallies>,
    ) -> Result<Branches> {
        let parsed = Measure::parse_all(measures)?;
        let Some(&name) = by.get(level.column) else {
            let (whole, totals) = aggregate_with_totals(scan, &[], &parsed, tallies)?;
            return Ok(Branches { measures: whole.fields, total: 0, totals, rows: Vec::new() });
        };
        let field = scan.relation.find(name)?;
        let nodes = matches!(scan.relation.fields()[field].kind, FieldKind::Stack).then(|| {
            let (stacks, parent) = (self.named_stacks(), level.stack_node);
            stacks.fold(
                NULL,
                |above, node| if stacks.nodes[node as usize].0 == parent { node.into() } else { above },
            )
        });
        let (groups, totals) = aggregate_with_totals(scan, &[Key { field, nodes }], &parsed, tallies)?;

        let sorted_by = |sort: &crate::relation::Sort| {
            (measures.iter().position(|text| *text == sort.column).map_or(0, |at| at + 1), sort.descending)
        };
        let (sorted_by, descending) = page.sort.as_ref().map_or((measures.len().min(1), true), sorted_by);
        let order = first_rows(
            self,
            &groups.fields[sorted_by],
            &groups.batch.columns[sorted_by],
            descending,
            page.offset.saturating_add(page.limit),
        );
        let is_last = level.column + 1 == by.len();
        let rows = order
            .into_iter()
            .skip(page.offset)
            .map(|row| self.branch(&groups, row, level, is_last))
            .collect();
        Ok(Branches { measures: groups.fields[1..].to_vec(), total: groups.batch.rows, totals, rows })
    }

    fn branch(&self, groups: &Rows, row: usize, level: &Level, is_last: bool) -> Branch {
        let (field, column) = (&groups.fields[0], &groups.batch.columns[0]);
        let (step, value) = match (&field.kind, column.int(row)) {
            (FieldKind::NamedStack, Some(node)) => {
                (Step::Through(node as u32), Value::Text(self.named_stacks().name(node as u32).into()))
            }
            (FieldKind::NamedStack, None) => (Step::EndingIn(level.stack_node), Value::Null),
            _ => (Step::Value(KeyCell::of(column, row)), field.value(self, column, row)),
        };
        let (label, condition) = match step {
            Step::EndingIn(0) => ("(no stack)".into(), Condition::equal_to(&field.name, &value)),
            Step::EndingIn(node) if (node as usize) < self.named_stacks().nodes.len() => (
                "(itself)".into(),
                Condition::equal_to(&field.name, &Value::Text(self.named_stacks().name(node).into())),
            ),
            _ => (serde_json::to_value(&value).unwrap_or_default(), Condition::equal_to(&field.name, &value)),
        };
        Branch {
            key: serde_json::to_string(&step).unwrap_or_default(),
            label,
            column: field.name.to_string(),
            condition,
            expandable: !is_last || matches!(step, Step::Through(_)),
            values: groups.batch.columns[1..].iter().map(|column| column.number(row)).collect(),
        }
    }
}
