//! The grammar that xperf, wpr and wpaexporter share: an option, then its arguments up to the next option.

use std::str::FromStr;

use anyhow::Result;

use super::wrong;

/// With those that web pages and word processors put in place of a hyphen.
pub const DASHES: [char; 8] = ['-', '‐', '‑', '‒', '–', '—', '―', '−'];

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// In lower case, with no dash. It is empty for the words before the first option.
    pub name: String,
    pub arguments: Vec<String>,
}

pub fn parse(words: &[String]) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for word in words {
        let name = word.trim_start_matches(DASHES);
        let is_option =
            name.len() < word.len() && name.starts_with(|first: char| first.is_alphabetic() || first == '?');
        match clauses.last_mut() {
            _ if is_option || word == "/?" => {
                clauses.push(Clause { name: name.to_lowercase().replace("/?", "?"), arguments: Vec::new() });
            }
            Some(clause) => clause.arguments.push(word.clone()),
            None => clauses.push(Clause { name: String::new(), arguments: vec![word.clone()] }),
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

    pub fn one(&self) -> Result<&str> {
        self.exactly().map(|[only]| only)
    }

    pub fn optional(&self) -> Result<Option<&str>> {
        if self.arguments.is_empty() { Ok(None) } else { self.one().map(Some) }
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        let text = self.one()?;
        text.parse()
            .map_err(|_| wrong(format!("-{} takes a number, and `{text}` is not one that fits", self.name)))
    }

    /// The two times of `-range`, in nanoseconds. A bare number has `unit`.
    pub fn range(&self, unit: &str) -> Result<[i64; 2]> {
        let time = |text: &str| {
            let unit = if text.ends_with(char::is_alphabetic) { "" } else { unit };
            tracewell_base::parse_time(&format!("{text}{unit}"))
                .map_err(|problem| wrong(format!("-range {text}: {problem}")))
        };
        let [from, to] = self.exactly()?;
        Ok([time(from)?, time(to)?])
    }
}

/// Text as pasted, with the hyphens and the straight quotes that it had.
pub fn plain(text: &str) -> String {
    text.replace(DASHES, "-").replace(['‘', '’'], "'").replace(['“', '”'], "\"")
}
