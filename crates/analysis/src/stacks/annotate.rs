//! A function's lines with their costs, among the lines around them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use ts_rs::TS;

use super::{Lines, SourceLine};

#[derive(Clone, Copy, Default)]
struct LineCost {
    exc: Option<f64>,
    inc: Option<f64>,
}

/// The costs of a function's lines in one file.
pub struct FileCosts<'a> {
    /// The first of them, for the function, the module and the file.
    pub place: &'a SourceLine,
    by_line: BTreeMap<u32, LineCost>,
}

#[derive(Debug, Serialize, TS)]
pub struct AnnotatedLine {
    pub line: u32,
    pub text: Option<String>,
    pub exc: Option<f64>,
    pub inc: Option<f64>,
}

impl<'a> Lines<'a> {
    /// For the lines of one function.
    pub fn by_file(&self) -> Vec<FileCosts<'a>> {
        let mut files: Vec<FileCosts<'a>> = Vec::new();
        for (row, &source) in self.rows.iter().zip(&self.sources) {
            let Some(place) = source else { continue };
            let cost = LineCost { exc: row.number("exc"), inc: row.number("inc") };
            match files.last_mut().filter(|file| file.place.file == place.file) {
                Some(file) => _ = file.by_line.insert(place.line, cost),
                None => files.push(FileCosts { place, by_line: [(place.line, cost)].into() }),
            }
        }
        files
    }
}

impl FileCosts<'_> {
    /// The lines that have costs, and those of the file's `text` that lie within `context` lines of one.
    pub fn annotate(&self, text: Option<&str>, context: u32) -> Vec<AnnotatedLine> {
        let text: Vec<&str> = text.into_iter().flat_map(str::lines).collect();
        let last_line = u32::try_from(text.len()).unwrap_or(u32::MAX);
        let near =
            |&line: &u32| line.saturating_sub(context).max(1)..=line.saturating_add(context).min(last_line);
        let shown: BTreeSet<u32> =
            self.by_line.keys().flat_map(near).chain(self.by_line.keys().copied()).collect();
        let annotated = |line: u32| {
            let LineCost { exc, inc } = self.by_line.get(&line).copied().unwrap_or_default();
            let text = line.checked_sub(1).and_then(|index| text.get(index as usize));
            AnnotatedLine { line, text: text.map(|&text| text.into()), exc, inc }
        };
        shown.into_iter().map(annotated).collect()
    }
}
