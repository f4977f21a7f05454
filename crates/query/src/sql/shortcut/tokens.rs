//! The words of a query that SQLite has accepted.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Only ASCII has a meaning of its own: any other letter is part of a name.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"--[^\n]*|(?s:/\*.*?(?:\*/|\z))";
    let quoted = r#"[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"#;
    let number = r"0[xX][0-9a-fA-F_]+|(?:[0-9][0-9_]*\.?|\.[0-9])[0-9_]*(?:[eE][-+]?[0-9_]+)?";
    let word = r"[a-zA-Z0-9_$[^\x00-\x7F]]+";
    Regex::new(&format!(r"{comment}|{quoted}|{number}|{word}|<=|>=|==|!=|<>|<<|>>|->>|->|[!-~]"))
        .expect("it is a constant")
});

#[derive(Clone)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    /// Its place in the query, with that of a table's name before it.
    pub place: Range<usize>,
    /// How many brackets lie around it. A bracket's own do not count.
    pub depth: usize,
}

impl Token<'_> {
    /// Whether it is this keyword or sign.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_number(&self) -> bool {
        self.text.trim_start_matches('.').starts_with(|letter: char| letter.is_ascii_digit())
    }

    fn within(&self, opening: char, closing: char) -> Option<String> {
        let inner = self.text.strip_prefix(opening)?.strip_suffix(closing)?;
        Some(inner.replace(&format!("{closing}{closing}"), &closing.to_string()))
    }

    pub fn string(&self) -> Option<String> {
        self.within('\'', '\'')
    }

    /// What it names, if it is a name.
    pub fn name(&self) -> String {
        let quoted =
            self.within('"', '"').or_else(|| self.within('`', '`')).or_else(|| self.within('[', ']'));
        quoted.unwrap_or_else(|| self.text.into())
    }
}

/// A name such as `table.column` is one token, with the text of its last part.
pub(super) fn tokens(query: &str) -> Vec<Token<'_>> {
    let mut all: Vec<Token<'_>> = Vec::new();
    let mut depth = 0_usize;
    for found in TOKEN.find_iter(query) {
        let (text, mut place) = (found.as_str(), found.range());
        if text.starts_with("--") || text.starts_with("/*") || text == ";" {
            continue;
        }
        if let [.., table, dot] = &all[..]
            && dot.is(".")
        {
            place.start = table.place.start;
            all.truncate(all.len() - 2);
        }
        depth = depth.saturating_sub(usize::from(text == ")"));
        all.push(Token { text, place, depth });
        depth += usize::from(text == "(");
    }
    all
}

/// From the start of the first to the end of the last.
pub(super) fn place_of(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.place.start..last.place.end)
}
