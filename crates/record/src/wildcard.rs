//! Names with `*` and `?`, as tracepoints and probes are chosen.

/// Whether `pattern`, with `*` for any text and `?` for any letter, matches all of `text`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut at_pattern, mut at_text, mut retry) = (0, 0, None);
    while at_text < text.len() {
        (at_pattern, at_text) = match (pattern.get(at_pattern), &mut retry) {
            (Some(b'*'), _) => *retry.insert((at_pattern + 1, at_text)),
            (Some(&letter), _) if letter == b'?' || letter == text[at_text] => (at_pattern + 1, at_text + 1),
            (_, Some((after_star, from))) => {
                *from += 1;
                (*after_star, *from)
            }
            _ => return false,
        };
    }
    pattern[at_pattern..].iter().all(|&letter| letter == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_names() {
        assert!(
            matches("s*_?ork", "sched_process_fork") && matches("*", "") && !matches("s*k", "sched_forks")
        );
    }
}
