//! Our own commands, as a user would type them.

use std::fmt;
use std::path::PathBuf;

use tracewell_analysis::Selection;
use tracewell_analysis::stacks::Patterns;
use tracewell_base::shell_words;
use tracewell_query::Sort;

use crate::stacks::{Shape, StackQuery, spelled_drill};
use crate::tables::TableQuery;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Command(Vec<String>);

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&shell_words(self.0.iter().map(String::as_bytes)))
    }
}

fn list(names: &[impl AsRef<str>]) -> Option<String> {
    (!names.is_empty()).then(|| names.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(","))
}

impl Command {
    pub fn new(words: &[&str], files: &[PathBuf]) -> Self {
        let words = ["tracewell"].iter().chain(words).map(|&word| word.into());
        Self(words.chain(files.iter().map(|file| file.display().to_string())).collect())
    }

    pub fn with_words(mut self, words: &[impl AsRef<str>]) -> Self {
        self.0.extend(words.iter().map(|word| word.as_ref().into()));
        self
    }

    pub fn with_flag(self, flag: &str, is_on: bool) -> Self {
        self.with_words(is_on.then_some(flag).as_slice())
    }

    pub fn with(self, option: &str, value: impl ToString) -> Self {
        match value.to_string() {
            // Apart from its option, it would be read as another one.
            value if value.starts_with('-') => self.with_words(&[format!("{option}={value}")]),
            value => self.with_words(&[option, &value]),
        }
    }

    /// The option once for each value.
    pub fn with_each(self, option: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        values.into_iter().fold(self, |command, value| command.with(option, value))
    }

    /// The option once, with commas between the values, if there are any.
    pub fn with_list(self, option: &str, values: &[impl AsRef<str>]) -> Self {
        self.with_each(option, list(values))
    }

    pub fn within(self, from_ns: Option<i64>, to_ns: Option<i64>) -> Self {
        // A negative time would count from the end.
        let spelled = |time_ns: i64| format!("{}ns", time_ns.max(0));
        self.with_each("--from", from_ns.map(spelled)).with_each("--to", to_ns.map(spelled))
    }

    pub fn selecting(self, Selection { from_ns, to_ns, processes, conditions }: &Selection) -> Self {
        self.with_each("--where", conditions).with_each("--process", processes).within(*from_ns, *to_ns)
    }

    pub fn sorted(self, sort: Option<&Sort>) -> Self {
        let spelled =
            |Sort { column, descending }: &Sort| format!("{}{column}", if *descending { "-" } else { "" });
        self.with_each("--sort", sort.map(spelled))
    }

    pub fn of_table(query: &TableQuery, files: &[PathBuf]) -> Self {
        let command = Self::new(&["report", query.view.name], files);
        let command = match &query.grouping {
            Some(grouping) => command
                .with_list("--by", &grouping.by)
                .with_list("--measure", &grouping.measures)
                .with_each("--depth", grouping.depth),
            None => command.with_flag("--rows", query.view.is_pivot),
        };
        command.with_list("--columns", &query.columns).sorted(query.sort.as_ref()).selecting(&query.selection)
    }

    fn with_patterns(self, Patterns { group, fold, include, exclude, fold_percent }: &Patterns) -> Self {
        let given = |list: &String| Some(list.clone()).filter(|list| !list.trim().is_empty());
        self.with_each("--group", group.iter().filter_map(given))
            .with_each("--fold", given(fold))
            .with_each("--fold-percent", Some(fold_percent).filter(|&&percent| percent > 0.0))
            .with_each("--include", given(include))
            .with_each("--exclude", given(exclude))
    }

    /// `self` is `stacks` or `diff`, with its files.
    pub fn asking(self, query: &StackQuery) -> Result<Self> {
        let view = match query.shape {
            Shape::ByName => None,
            Shape::Tree => Some("tree"),
            Shape::Callers => Some("callers"),
            Shape::Callees => Some("callees"),
            Shape::CallerCallee => Some("caller-callee"),
            Shape::Module => Some("module"),
            Shape::Line => Some("line"),
            Shape::Overweight => Some("overweight"),
            Shape::Inverted => {
                return Err(Error::Request("no command shows the tree from its leaves".into()));
            }
        };
        Ok(self
            .with_each("--view", view)
            .with_each("--focus", &query.focus)
            .with_flag("--whole-name", query.is_focus_whole && query.focus.is_some())
            .with_each("--source", query.source.map(|view| view.name))
            .with_each("--weight", &query.weight)
            .with_each("--event", &query.event)
            .with_each("--thread", &query.threads)
            .with_flag("--interpreter", query.with_interpreter)
            .with_each("--within", query.arrangement.drills.iter().map(spelled_drill))
            .with_patterns(&query.arrangement.patterns)
            .with_flag("--flatten", query.arrangement.flatten)
            .selecting(&query.selection))
    }
}
