//! PerfView's pattern language: `*`, `%`, `^`, `|`, `{captures}`, and `@` before a regular expression.

use fancy_regex::{Expr, Regex, RegexBuilder};
use tracewell_base::PatternError;

use crate::budget::{Budget, MAX_COMPILED_BYTES, MAX_NAME_BYTES, compiled_bytes};

const MAX_LIST_BYTES: usize = 64 << 10;
/// Each becomes a regular expression, which takes far more memory than its text.
const MAX_ITEMS: usize = 1000;

/// The items of `part`, which is all or the end of a list.
pub(crate) fn items(part: &str) -> Result<impl Iterator<Item = &str>, PatternError> {
    let too_long = |limit: std::fmt::Arguments<'_>| {
        let list = part.chars().take(40).chain(['…']).collect();
        PatternError { list, offset: 0, problem: format!("the list is over the limit of {limit}") }
    };
    if part.len() > MAX_LIST_BYTES {
        return Err(too_long(format_args!("{MAX_LIST_BYTES} bytes")));
    }
    let items = part.split(';').map(str::trim).filter(|item| !item.is_empty());
    if items.clone().nth(MAX_ITEMS).is_some() {
        return Err(too_long(format_args!("{MAX_ITEMS} items")));
    }
    Ok(items)
}

/// `pattern` is a part of `list`.
pub(crate) fn compile(list: &str, pattern: &str, budget: &Budget) -> Result<Regex, PatternError> {
    let (source, expression) = match pattern.strip_prefix('@') {
        Some(expression) => (expression, expression.to_owned()),
        None => (pattern, translate(list, pattern)?),
    };
    // What cannot be parsed is refused below, with its place.
    if Expr::parse_tree(&expression).is_ok_and(|tree| !budget.spend(compiled_bytes(&tree.expr))) {
        let problem =
            format!("compiled, these patterns are over the limit of {} MiB", MAX_COMPILED_BYTES >> 20);
        return Err(PatternError::at(list, source, problem));
    }
    RegexBuilder::new(&expression).case_insensitive(true).build().map_err(|error| match error {
        fancy_regex::Error::ParseError(offset, problem) if source.is_char_boundary(offset) => {
            PatternError::at(list, &source[offset..], format!("bad regular expression: {problem}"))
        }
        fancy_regex::Error::CompileError(cause)
            if let fancy_regex::CompileError::InnerError(cause) = &*cause
                && let Some(bytes) = cause.size_limit() =>
        {
            PatternError::at(
                list,
                source,
                format!("compiled, this pattern is over the limit of {} MiB", bytes >> 20),
            )
        }
        other => PatternError::at(list, source, format!("bad regular expression: {other}")),
    })
}

fn translate(list: &str, pattern: &str) -> Result<String, PatternError> {
    let mut expression = String::new();
    let mut open = Vec::new();
    for (offset, character) in pattern.char_indices() {
        match character {
            '*' => expression.push_str("(?s:.*)"),
            '%' => expression.push_str(r"[\w.?]*"),
            '^' | '|' => expression.push(character),
            '{' => {
                open.push(offset);
                expression.push('(');
            }
            '}' if open.pop().is_some() => expression.push(')'),
            '}' => return Err(PatternError::at(list, &pattern[offset..], "this `}` closes no `{`")),
            _ => expression.push_str(&fancy_regex::escape(character.encode_utf8(&mut [0; 4]))),
        }
    }
    match open.pop() {
        Some(offset) => Err(PatternError::at(list, &pattern[offset..], "this `{` is never closed")),
        None => Ok(expression),
    }
}

/// An expression that gives up, having backtracked too long, does not match.
pub(crate) fn matches(pattern: &Regex, name: &str) -> bool {
    pattern.is_match(name).unwrap_or(false)
}

/// `PATTERN->NAME`, or `PATTERN=>NAME` for a group that keeps its way in.
#[derive(Clone, Debug)]
pub(crate) struct GroupRule {
    pattern: Regex,
    name: String,
    pub is_entry: bool,
    /// As it was written.
    text: String,
}

impl GroupRule {
    pub fn parse_list(list: &str, budget: &Budget) -> Result<Vec<Self>, PatternError> {
        let after_comment = list.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let rule = |item: &str| {
            let entry = item.split_once("=>");
            let (pattern, name) = entry.or_else(|| item.split_once("->")).unwrap_or((item, "$0"));
            Ok(Self {
                pattern: compile(list, pattern, budget)?,
                name: name.trim().into(),
                is_entry: entry.is_some(),
                text: item.into(),
            })
        };
        items(after_comment.map_or(list, |(_, rules)| rules))?.map(rule).collect()
    }

    pub fn fault(&self, problem: String) -> PatternError {
        PatternError::at(&self.text, &self.text, problem)
    }

    /// The group's name, if the rule matches `text`. Only what it captures of `quotable`, with which `text` begins,
    /// goes into the name.
    pub fn apply(&self, text: &str, quotable: &str) -> Result<Option<String>, PatternError> {
        if !self.name.contains('$') {
            return Ok(matches(&self.pattern, text).then(|| self.name.clone()));
        }
        let Ok(Some(captures)) = self.pattern.captures(text) else { return Ok(None) };
        let mut name = String::new();
        let mut template = self.name.chars().peekable();
        while let Some(character) = template.next() {
            let Some(number) =
                template.next_if(|&next| character == '$' && (next == '&' || next.is_ascii_digit()))
            else {
                name.push(character);
                continue;
            };
            if let Some(part) = captures.get(number.to_digit(10).unwrap_or(0) as usize) {
                name += quotable.get(part.start()..part.end().min(quotable.len())).unwrap_or_default();
            }
            if name.len() > MAX_NAME_BYTES {
                return Err(self
                    .fault(format!("a group's name grows past the limit of {} MiB", MAX_NAME_BYTES >> 20)));
            }
        }
        Ok(Some(name))
    }
}
