//! Views that users declare: a query, under comments that describe it.

use std::sync::{Arc, OnceLock};

use super::catalog::PLAIN;
use super::{Source, View};
use crate::{Analysis, Error, Relation, Result, Selection};

static DECLARED: OnceLock<Vec<View>> = OnceLock::new();

pub struct Query {
    text: &'static str,
}

/// The value of each comment such as `-- title: Slow reads`, with its key.
fn remarks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.split(['\n', '\r']).filter_map(|line| line.trim().strip_prefix("--")?.split_once(':'));
    pairs.map(|(key, value)| (key.trim(), value.trim()))
}

fn view(name: String, text: String) -> View {
    let (name, text): (&'static str, &'static str) = (name.leak(), text.replace('\r', "\n").leak());
    let remark =
        |wanted| remarks(text).find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|(_, value)| value);
    View {
        name,
        title: remark("title").unwrap_or(name),
        group: "Your views",
        question: remark("question").unwrap_or_default(),
        source: Source::Query(Query { text }),
        ..PLAIN
    }
}

/// Takes each view's name and text, once for the process. Returns what is wrong with those that it leaves out.
pub fn declare(files: Vec<(String, String)>) -> Vec<String> {
    let (mut views, mut problems) = (Vec::<View>::new(), Vec::new());
    for (name, text) in files {
        let name = name.to_lowercase().replace(['-', ' '], "_");
        if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            problems
                .push(format!("the view `{name}` is left out: a name holds only letters, digits and `_`"));
        } else if super::built_in().any(|view| view.name == name) {
            // Or a later version's own view would break the scripts that use this one.
            problems.push(format!("the view `{name}` is left out: Tracewell has one of that name"));
        } else if views.iter().all(|view| view.name != name) {
            views.push(view(name, text));
        }
    }
    _ = DECLARED.set(views);
    problems
}

pub(super) fn declared() -> &'static [View] {
    DECLARED.get().map_or(&[], Vec::as_slice)
}

impl Query {
    pub(super) fn run(
        &self,
        name: &'static str,
        analysis: &Analysis,
        selection: &Selection,
    ) -> Result<Arc<dyn Relation>> {
        let run = || -> Result<Arc<dyn Relation>> {
            let mut rows = analysis
                .sql_over(&super::built_in().collect::<Vec<_>>(), self.text, selection)
                .map_err(|error| match error {
                    Error::Request(problem) => Error::Request(format!("the view `{name}`: {problem}")),
                    other => other,
                })?;
            for field in &mut rows.fields {
                let is_its = |key: &str| {
                    key.split_once(' ').is_some_and(|(word, column)| {
                        word.eq_ignore_ascii_case("column") && column.trim().eq_ignore_ascii_case(&field.name)
                    })
                };
                field.description =
                    remarks(self.text).find(|(key, _)| is_its(key)).map_or("", |(_, value)| value).into();
            }
            Ok(Arc::new(rows))
        };
        if *selection == Selection::default() { analysis.listed(name, run) } else { run() }
    }
}
