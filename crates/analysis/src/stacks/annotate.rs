//! A function's lines with their costs, among the lines around them.

use serde::Serialize;

use super::SourceLine;
use crate::{Relation, Result, Rows};

/// The costs of a function's lines in one file.
pub struct FileCosts<'a> {
    /// The first of them, for the function, the module and the file.
    pub place: &'a SourceLine,
    /// Each line's number, exclusive cost and inclusive cost, in order.
    costs: Vec<(u32, Option<f64>, Option<f64>)>,
}

#[derive(Debug, Serialize)]
pub struct AnnotatedLine<'a> {
    pub line: u32,
    pub text: Option<&'a str>,
    pub exc: Option<f64>,
    pub inc: Option<f64>,
}

impl<'a> FileCosts<'a> {
    /// From what [`super::StackView::by_line`] gives for a focus.
    pub fn split((rows, lines): &(Rows, Vec<Option<&'a SourceLine>>)) -> Result<Vec<Self>> {
        let [exc, inc] = [rows.find("exc")?, rows.find("inc")?].map(|field| &rows.batch.columns[field]);
        let known: Vec<(usize, &SourceLine)> =
            lines.iter().enumerate().filter_map(|(row, line)| Some((row, (*line)?))).collect();
        let files = known.chunk_by(|a, b| a.1.file == b.1.file).map(|file| Self {
            place: file[0].1,
            costs: file.iter().map(|&(row, at)| (at.line, exc.number(row), inc.number(row))).collect(),
        });
        Ok(files.collect())
    }

    /// The lines that have costs, and those of the file's `text` that lie within `context` lines of one.
    pub fn annotate<'t>(&self, text: Option<&'t str>, context: u32) -> Vec<AnnotatedLine<'t>> {
        let text: Vec<&str> = text.into_iter().flat_map(str::lines).collect();
        let near = self
            .costs
            .iter()
            .flat_map(|cost| cost.0.saturating_sub(context)..=cost.0.saturating_add(context));
        let lines = near.collect::<std::collections::BTreeSet<u32>>().into_iter().map(|line| {
            let (_, exc, inc) = self.costs.iter().copied().find(|cost| cost.0 == line).unwrap_or_default();
            AnnotatedLine {
                line,
                text: line.checked_sub(1).and_then(|index| text.get(index as usize).copied()),
                exc,
                inc,
            }
        });
        lines.filter(|line| line.text.is_some() || line.inc.is_some()).collect()
    }
}
