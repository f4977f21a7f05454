//! The clauses of a query that reads one table, once.

use std::ops::Range;

use super::tokens::{Token, tokens};
use crate::Scan;

/// These bring in other rows, or the places of rows.
const BEYOND_ONE_TABLE: &[&str] =
    &["select", "values", "with", "join", "over", "filter", "window", "rowid", "oid", "_rowid_", "indexed"];
const CLAUSES: &[&str] = &["where", "group", "having", "order", "limit"];

/// A simple query. Its ranges are of tokens.
pub(super) struct Select<'a> {
    pub query: &'a str,
    pub tokens: Vec<Token<'a>>,
    /// The table's name, and any alias.
    pub table: Range<usize>,
    pub condition: Range<usize>,
}

/// Text to put in place of a part of the query.
pub(super) struct Edit {
    pub place: Range<usize>,
    pub text: String,
}

pub(super) fn column_of(scan: &Scan, token: &Token<'_>) -> Option<usize> {
    let name = token.name();
    scan.relation
        .fields()
        .iter()
        .position(|field| field.is_offered() && field.name.eq_ignore_ascii_case(&name))
}

impl<'a> Select<'a> {
    pub fn parse(query: &'a str) -> Option<Self> {
        let tokens = tokens(query);
        let (first, rest) = tokens.split_first()?;
        let names_a_table = |pair: &[Token<'_>]| pair[0].is("in") && !pair[1].is("(");
        let is_beyond =
            |token: &Token<'_>| BEYOND_ONE_TABLE.iter().any(|word| token.name().eq_ignore_ascii_case(word));
        if !first.is("select") || rest.iter().any(is_beyond) || rest.windows(2).any(names_a_table) {
            return None;
        }
        let end_of_clause = |start: usize| {
            let length = tokens[start..].iter().position(|token| token.depth == 0 && token.is_any(CLAUSES));
            length.map_or(tokens.len(), |length| start + length)
        };
        // The word is also part of `is distinct from`.
        let from = tokens.windows(2).position(|pair| pair[1].is("from") && !pair[0].is("distinct"))? + 1;
        let table = from + 1..end_of_clause(from);
        match &tokens[table.clone()] {
            [_] | [_, _] => {}
            [_, word, _] if word.is("as") => {}
            _ => return None,
        }
        let has_condition = tokens.get(table.end).is_some_and(|token| token.is("where"));
        let condition = if has_condition { table.end + 1..end_of_clause(table.end + 1) } else { 0..0 };
        Some(Self { query, tokens, table, condition })
    }

    pub fn has_groups(&self) -> bool {
        self.tokens[1].is("distinct") || self.tokens.iter().any(|token| token.is("group"))
    }

    /// From a function's name to its closing bracket.
    pub fn call_at(&self, position: usize) -> Option<&[Token<'a>]> {
        let rest = &self.tokens[position..];
        rest.get(..=rest.iter().position(|token| token.is(")") && token.depth == rest[0].depth)?)
    }

    pub fn lists_every_column_at(&self, position: usize) -> bool {
        self.tokens[position].is("*") && self.tokens[position - 1].is_any(&["select", "distinct", "all", ","])
    }

    /// Whether a name is being given to a result's column, or is a whole term of `order by` and one such name.
    pub fn is_alias_at(&self, position: usize) -> bool {
        let tokens = &self.tokens;
        let is_given =
            |at: usize| at > 0 && tokens[at - 1].is("as") && tokens[at].depth == 0 && at < self.table.start;
        let is_ordering = tokens[..position].iter().any(|token| token.is("order") && token.depth == 0);
        let is_whole_term = is_ordering
            && tokens[position].depth == 0
            && tokens[position].place.len() == tokens[position].text.len()
            && tokens[position - 1].is_any(&["by", ","])
            && tokens.get(position + 1).is_none_or(|next| next.is_any(&[",", "asc", "desc", "limit"]));
        let has_its_name = |at: usize| tokens[at].name().eq_ignore_ascii_case(&tokens[position].name());
        is_given(position)
            || (is_whole_term && (0..self.table.start).any(|at| is_given(at) && has_its_name(at)))
    }

    pub fn edited(&self, mut edits: Vec<Edit>) -> String {
        let mut query = self.query.to_owned();
        edits.sort_by_key(|edit| std::cmp::Reverse(edit.place.start));
        edits.into_iter().for_each(|edit| query.replace_range(edit.place, &format!(" {} ", edit.text)));
        query
    }
}
