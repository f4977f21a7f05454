//! Reads WPA's filter queries, such as `[Process]:<>"Unknown" AND ([Size]:>4096 OR [IO Type]:="Write")`.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::columns::{Column, Form};
use super::tables::Table;

const MAX_DEPTH: usize = 50;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?: \[ (?<column> [^\]]+ ) \] | (?<bare_column> \w+ ) ) :
        (?<operator> <> | <= | >= | ~[=!<>] | [=<>*] | ) \s*
        (?: " (?<quoted> (?:[^"]|"")* ) " | (?<value> [^\s()]* ) )
        | \w+ | \S"#;
    Regex::new(pattern).expect("a fixed pattern")
});

pub enum Test {
    /// The cell's text matches this regular expression, in any letter case.
    Pattern(String),
    Text {
        operator: String,
        value: String,
    },
    /// `number` is in the unit in which the column is stored.
    Number {
        operator: String,
        value: String,
        number: f64,
    },
}

pub enum Filter {
    Term(Column, Test),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

enum Token {
    Term(Filter),
    And,
    Or,
    Not,
    Open,
    Close,
}

fn comparison(name: &str, column: Column, operator: &str, value: &str) -> Result<Test, String> {
    let scale = match column.form {
        Form::Share => return Err(format!("[{name}] cannot be filtered on")),
        Form::Time => 1e9,
        Form::Duration | Form::InView => 1e6,
        Form::Value | Form::Stack | Form::Bytes | Form::Count => 1.0,
    };
    let number = value.parse::<f64>().ok().map(|number| number * scale).filter(|number| number.is_finite());
    let may_be_text = matches!(column.form, Form::Value | Form::Stack) || value.is_empty();
    match number {
        Some(number) => Ok(Test::Number { operator: operator.into(), value: value.into(), number }),
        None if may_be_text => Ok(Test::Text { operator: operator.into(), value: value.into() }),
        None => Err(format!("[{name}] holds numbers, and `{value}` is not a plain one")),
    }
}

fn term(name: &str, found: &Captures<'_>, table: &Table) -> Result<Filter, String> {
    let column = table.column(name).ok_or_else(|| format!("there is no equivalent of [{name}]"))?;
    let typed = found.name("quoted").or(found.name("value")).map_or("", |value| value.as_str());
    let typed = typed.replace("\"\"", "\"");
    let value = column.in_our_words(&typed);
    let text = regex::escape(value);
    let matching = |pattern| Filter::Term(column, Test::Pattern(pattern));
    Ok(match &found["operator"] {
        // Where we have no value for WPA's word, any text would hold it.
        "" | "~=" | "~<" | "~>" if value.is_empty() && !typed.is_empty() => matching("^$".into()),
        "~!" if value.is_empty() && !typed.is_empty() => matching(".".into()),
        "" | "~=" => matching(text),
        "~!" => Filter::Not(matching(text).into()),
        "~<" => matching(format!("^{text}")),
        "~>" => matching(format!("{text}$")),
        "*" => matching(value.into()),
        operator => Filter::Term(column, comparison(name, column, operator, value)?),
    })
}

fn token(found: &Captures<'_>, table: &Table) -> Result<Token, String> {
    if let Some(name) = found.name("column").or(found.name("bare_column")) {
        return term(name.as_str(), found, table).map(Token::Term);
    }
    Ok(match &*found[0].to_uppercase() {
        "AND" => Token::And,
        "OR" => Token::Or,
        "NOT" => Token::Not,
        "(" => Token::Open,
        ")" => Token::Close,
        _ => return Err(format!("`{}` is not understood", &found[0])),
    })
}

/// `NOT` binds most tightly, then `AND`, then `OR`.
struct Parser(Peekable<std::vec::IntoIter<Token>>);

fn joined(parts: Vec<Filter>, join: fn(Vec<Filter>) -> Filter) -> Filter {
    <[Filter; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

impl Parser {
    fn any(&mut self, depth: usize) -> Result<Filter, String> {
        let mut parts = vec![self.all(depth)?];
        while self.0.next_if(|token| matches!(token, Token::Or)).is_some() {
            parts.push(self.all(depth)?);
        }
        Ok(joined(parts, Filter::Any))
    }

    /// Two terms in a row must both hold.
    fn all(&mut self, depth: usize) -> Result<Filter, String> {
        let mut parts = vec![self.one(depth)?];
        while !matches!(self.0.peek(), None | Some(Token::Or | Token::Close)) {
            self.0.next_if(|token| matches!(token, Token::And));
            parts.push(self.one(depth)?);
        }
        Ok(joined(parts, Filter::All))
    }

    fn one(&mut self, depth: usize) -> Result<Filter, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests past the limit of {MAX_DEPTH}"));
        }
        match self.0.next() {
            Some(Token::Term(term)) => Ok(term),
            Some(Token::Not) => Ok(Filter::Not(self.one(depth + 1)?.into())),
            Some(Token::Open) => {
                let inner = self.any(depth + 1)?;
                self.0.next().map(|_close| inner).ok_or_else(|| "a `)` is missing".into())
            }
            _ => Err("a term is missing".into()),
        }
    }
}

impl Filter {
    /// The error says why it cannot be applied.
    pub fn parse(text: &str, table: &Table) -> Result<Self, String> {
        let tokens: Vec<Token> =
            TOKEN.captures_iter(text).map(|found| token(&found, table)).collect::<Result<_, _>>()?;
        let mut parser = Parser(tokens.into_iter().peekable());
        let filter = parser.any(0)?;
        if parser.0.peek().is_some() { Err("a `(` is missing".into()) } else { Ok(filter) }
    }

    pub fn columns(&self) -> Vec<Column> {
        match self {
            Self::Term(column, _) => vec![*column],
            Self::Not(inner) => inner.columns(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::columns).collect(),
        }
    }
}
