//! WPA's filter queries, such as `[Process]:<>"Unknown" AND ([Size]:>4096 OR [IO Type]:="Write")`.

use std::sync::LazyLock;

use regex::Regex;

use super::tables::{Column, Form, Table};

static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?i)\[([^\]]+)\]:(<>|<=|>=|~[=!<>]|[=<>*]|)\s*(?:"((?:[^"]|"")*)"|([^\s()]*))|AND\b|OR\b|NOT\b|\S"#).ok()
});

enum Token {
    Term {
        column: Column,
        operator: String,
        value: String,
    },
    /// In upper case: a bracket, `AND`, `OR` or `NOT`.
    Word(String),
}

pub struct Filter {
    tokens: Vec<Token>,
    /// Whether the rows that match are kept, and not dropped.
    keeps: bool,
}

impl Filter {
    /// `None` if it names a column that has no equivalent, or is not understood.
    pub fn parse(text: &str, keeps: bool, table: &Table) -> Option<Self> {
        let (mut tokens, mut depth, mut wants_term) = (Vec::new(), 0u32, true);
        for found in TOKEN.as_ref()?.captures_iter(text) {
            let word = if found.get(1).is_some() { String::new() } else { found[0].to_uppercase() };
            // Two terms in a row must both hold.
            if !wants_term && ["", "(", "NOT"].contains(&&*word) {
                tokens.push(Token::Word("AND".into()));
                wants_term = true;
            }
            (depth, wants_term) = match (&*word, wants_term) {
                ("", _) => (depth, false),
                ("(", _) => (depth + 1, true),
                ("NOT", _) | ("AND" | "OR", false) => (depth, true),
                (")", false) => (depth.checked_sub(1)?, false),
                _ => return None,
            };
            tokens.push(
                match found.get(3).or(found.get(4)).map(|value| value.as_str().replace("\"\"", "\"")) {
                    Some(value) => {
                        let value = if value == "ISR" { "interrupt".into() } else { value };
                        Token::Term { column: table.column(&found[1])?, operator: found[2].into(), value }
                    }
                    None => Token::Word(word),
                },
            );
        }
        (depth == 0 && !wants_term).then_some(Self { tokens, keeps })
    }

    pub fn sql(&self) -> String {
        let write = |token: &Token| match token {
            Token::Word(word) => word.clone(),
            Token::Term { column, operator, value } => {
                let (cell, literal) = (format!("coalesce({}, '')", column.value()), |text: &str| {
                    format!("'{}'", text.replace('\'', "''"))
                });
                let scale = match column.form {
                    Form::Time => 1e9,
                    Form::Duration | Form::InView => 1e6,
                    _ => 1.0,
                };
                match (
                    pattern(operator, value),
                    value.parse::<f64>().ok().filter(|number| (number * scale).is_finite()),
                ) {
                    (Some((pattern, holds)), _) => {
                        format!("(cast({cell} as text) regexp {}) = {}", literal(&pattern), u8::from(holds))
                    }
                    (None, Some(number)) => format!("cast({cell} as real) {operator} {}", number * scale),
                    (None, None) => format!("{cell} {operator} {} collate nocase", literal(value)),
                }
            }
        };
        let query = self.tokens.iter().map(write).collect::<Vec<_>>().join(" ");
        format!("{}({query})", if self.keeps { "" } else { "not " })
    }

    /// As conditions that must all hold, if it can be put so.
    #[cfg(feature = "viewer")]
    pub fn conditions(&self) -> Option<Vec<String>> {
        let (mut conditions, joint) = (Vec::new(), if self.keeps { "AND" } else { "OR" });
        for token in &self.tokens {
            match token {
                Token::Word(word) => ["(", ")", joint].contains(&&**word).then_some(())?,
                Token::Term { column, operator, value } => {
                    let value =
                        value.split(" (").next().filter(|_| column.form == Form::Process).unwrap_or(value);
                    let value = value.trim_end_matches(if column.field()?.ends_with("process") {
                        ".exe"
                    } else {
                        "\0"
                    });
                    let (test, holds) = match (pattern(operator, value), column.form) {
                        (Some((pattern, holds)), _) => (format!("~ \"{pattern}\""), holds),
                        (None, Form::Time) => (format!("{operator} {value}s"), true),
                        (None, Form::Duration | Form::InView) => (format!("{operator} {value}ms"), true),
                        (None, _) => (format!("{operator} \"{value}\""), true),
                    };
                    conditions.push(format!(
                        "{}{} {test}",
                        if holds == self.keeps { "" } else { "not " },
                        column.field()?
                    ));
                }
            }
        }
        Some(conditions)
    }
}

/// The regular expression that an operator on text comes to, and whether it must match.
fn pattern(operator: &str, value: &str) -> Option<(String, bool)> {
    let text = regex::escape(value);
    Some(match operator {
        "" | "~=" => (text, true),
        "~!" => (text, false),
        "~<" => (format!("^{text}"), true),
        "~>" => (format!("{text}$"), true),
        "*" => (value.into(), true),
        _ => return None,
    })
}
