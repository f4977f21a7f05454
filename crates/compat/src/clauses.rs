//! The grammar that xperf, wpr and wpaexporter share: an option, then its arguments up to the next option.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use tracewell_model::TimeRange;

use crate::tool::wrong;

/// With those that web pages and word processors put in place of a hyphen.
pub const DASHES: [char; 8] = ['-', '‐', '‑', '‒', '–', '—', '―', '−'];

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// In lower case, with no dash. It is empty for the words before the first option.
    pub name: String,
    pub arguments: Vec<String>,
}

fn option_name(word: &str) -> Option<String> {
    if word == "/?" {
        return Some("?".into());
    }
    let name = word.strip_prefix(DASHES)?.trim_start_matches(DASHES);
    name.starts_with(|first: char| first.is_alphabetic() || first == '?').then(|| name.to_lowercase())
}

pub fn parse(words: &[String]) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for word in words {
        match (option_name(word), clauses.last_mut()) {
            (Some(name), _) => clauses.push(Clause { name, arguments: Vec::new() }),
            (None, Some(clause)) => clause.arguments.push(word.clone()),
            (None, None) => clauses.push(Clause { name: String::new(), arguments: vec![word.clone()] }),
        }
    }
    clauses
}

impl Clause {
    /// Exactly this many arguments.
    pub fn exactly<const N: usize>(&self) -> Result<[&str; N]> {
        let all: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        let wanted = ["no argument", "one argument", "two arguments"].get(N).unwrap_or(&"more arguments");
        all.try_into().map_err(|all: Vec<_>| {
            wrong(format!("-{} takes {wanted}, and has {}: {}", self.name, all.len(), all.join(" ")))
        })
    }

    pub fn none(&self) -> Result<()> {
        self.exactly().map(|[]| ())
    }

    pub fn one(&self) -> Result<&str> {
        self.exactly().map(|[only]| only)
    }

    pub fn optional(&self) -> Result<Option<&str>> {
        if self.arguments.is_empty() { Ok(None) } else { self.one().map(Some) }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.arguments.iter().map(PathBuf::from).collect()
    }

    fn parsed<T: FromStr>(&self, text: &str) -> Result<T> {
        text.parse()
            .map_err(|_| wrong(format!("-{} takes a number, and `{text}` is not one that fits", self.name)))
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        self.parsed(self.one()?)
    }

    pub fn numbers<T: FromStr>(&self) -> Result<Vec<T>> {
        self.arguments.iter().map(|text| self.parsed(text)).collect()
    }

    /// Those of processes or threads, in decimal.
    pub fn ids(&self) -> Result<Vec<String>> {
        Ok(self.numbers()?.iter().map(u32::to_string).collect())
    }

    /// The two times of `-range`. A bare number has `unit`.
    pub fn range(&self, unit: &str) -> Result<TimeRange> {
        let time = |text: &str| {
            let unit = if text.ends_with(char::is_alphabetic) { "" } else { unit };
            tracewell_base::parse_time(&format!("{text}{unit}"))
                .map_err(|problem| wrong(format!("-range {text}: {problem}")))
        };
        let [from, to] = self.exactly()?;
        Ok(between(time(from)?, time(to)?))
    }
}

/// Its ends may come in either order.
pub fn between(one_ns: i64, other_ns: i64) -> TimeRange {
    TimeRange { from_ns: one_ns.min(other_ns), to_ns: one_ns.max(other_ns) }
}

/// Text as pasted, with the hyphens and the straight quotes that it had.
pub fn plain(text: &str) -> String {
    text.replace(DASHES, "-").replace(['‘', '’'], "'").replace(['“', '”'], "\"")
}
