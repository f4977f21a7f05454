//! Words as a command line.

/// A command line that this system's shell would split into the same words. Only words that need quotes get them.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> String {
    let quote = if cfg!(windows) { for_windows } else { for_unix };
    let quoted = words.into_iter().map(|word| quote(&String::from_utf8_lossy(word)));
    quoted.collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str, signs: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || signs.contains(letter))
}

fn for_unix(word: &str) -> String {
    if is_plain(word, "_-+=/.,:@%") { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// cmd knows only double quotes, and a program takes backslashes before one of those in pairs.
fn for_windows(word: &str) -> String {
    if is_plain(word, r"_-+=/.:\~") {
        return word.into();
    }
    let in_quotes = word.split('"').map(|part| {
        let backslashes = &part[part.trim_end_matches('\\').len()..];
        format!("\"{part}{backslashes}\"")
    });
    in_quotes.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_gets_double_quotes_and_only_where_it_needs_them() {
        for (word, expected) in [
            (r"C:\x\t.twl", r"C:\x\t.twl"),
            (r"C:\my files\", r#""C:\my files\\""#),
            (r#"a "b" & c"#, r#""a ""b"" & c""#),
            ("", r#""""#),
        ] {
            assert_eq!(for_windows(word), expected);
        }
    }
}
