//! How a view's rows are grouped unless a question says, and which of them do not add up.

use tracewell_query::{Condition, FieldKind, Role, Scan};

use super::view::View;
use crate::{Analysis, Result};

fn has_several_values(scan: &Scan, column: &str) -> Result<bool> {
    let kind = &scan.field(scan.relation.find(column)?).kind;
    Ok(!matches!(kind, FieldKind::Label(labels) if labels.count() < 2)
        && scan.sum_up(&[column], &[])?.len() > 1)
}

impl View {
    /// The columns, other than `known`, whose different values in `scan` mark rows that do not add up.
    pub fn mixed(&self, scan: &Scan, known: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let mut mixed = Vec::new();
        for name in self.unlike_columns(scan) {
            if !known.iter().any(|known| known.as_ref().eq_ignore_ascii_case(&name))
                && has_several_values(scan, &name)?
            {
                mixed.push(name);
            }
        }
        Ok(mixed)
    }

    fn unlike_columns(&self, scan: &Scan) -> Vec<String> {
        let inherited =
            scan.relation.fields().iter().filter(|field| field.marks_unlike_rows).map(|field| &*field.name);
        self.unlike.iter().copied().chain(inherited).map(String::from).collect()
    }

    /// Narrows `scan` to rows that add up, and returns the conditions that this took.
    pub(crate) fn narrow_to_like_rows(&self, scan: &mut Scan) -> Result<Vec<String>> {
        let mut conditions = Vec::new();
        for name in self.unlike_columns(scan).iter().map(String::as_str) {
            if !has_several_values(scan, name)? {
                continue;
            }
            let most_rows = scan.sum_up(&[name], &["count"])?;
            let commonest = most_rows.first().map(|row| Condition::equal_to(name, &row.value(name)));
            let preferred = self
                .preferred
                .iter()
                .filter(|text| Condition::parse(text).is_ok_and(|parsed| parsed.column == name));
            for condition in preferred.map(|&text| String::from(text)).chain(commonest) {
                let narrowed = scan.clone().matching(&[&condition])?;
                if !narrowed.is_empty()? {
                    *scan = narrowed;
                    conditions.push(condition);
                    break;
                }
            }
        }
        Ok(conditions)
    }

    fn stack_column(&self, analysis: &Analysis) -> Result<Option<String>> {
        let stack = self.columns(analysis)?.into_iter().find(|field| field.role == Some(Role::Stack));
        Ok(stack.map(|field| field.name.into()))
    }

    /// For a flat list of groups. Whole stacks would give it a row for nearly every sample, so they need a depth.
    pub fn flat_grouping(&self, analysis: &Analysis, has_depth: bool) -> Result<Vec<String>> {
        let left_out = if has_depth { None } else { self.stack_column(analysis)? };
        let kept = self.default_by.iter().filter(|&&name| Some(name) != left_out.as_deref());
        Ok(kept.map(|&name| name.into()).collect())
    }

    /// For a tree of groups. Unlike rows are told apart first, and it ends in the stack if there are stacks: what
    /// might follow that only repeats its last frame.
    pub fn tree_grouping(&self, analysis: &Analysis) -> Result<Vec<String>> {
        let usual = self.tree_by.unwrap_or(self.default_by);
        let Some(first) = usual.first() else { return Ok(Vec::new()) };
        let mut by = Vec::new();
        if !self.unlike.is_empty() || self.columns(analysis)?.iter().any(|field| field.marks_unlike_rows) {
            by = self.mixed(&self.whole(analysis)?, &[first])?;
        }
        let others: Vec<String> =
            usual.iter().map(|&name| name.into()).filter(|name| !by.contains(name)).collect();
        by.extend(others);
        if let Some(stack) = self.stack_column(analysis)? {
            if self.has_stacks(analysis)? {
                by.truncate(by.iter().position(|name| *name == stack).unwrap_or(by.len()));
                by.push(stack);
            } else {
                by.retain(|name| *name != stack);
            }
        }
        Ok(by)
    }
}
