//! Words as a command line.

/// A command line that a shell would split into the same words. Only words that need quotes get them.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> String {
    let quoted = words.into_iter().map(String::from_utf8_lossy).map(|word| {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-+=/.,:@%".contains(letter);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
