//! Cuts a text to a width so that the part stays which tells it from others.

use console::{measure_text_width, truncate_str};

const GAP: &str = "…";
/// Of a text that is cut in its middle, one part in this many is from its start.
const PARTS_OF_START: usize = 4;

pub fn keeping_start(text: &str, width: usize) -> String {
    truncate_str(text, width, GAP).into()
}

fn keeping_end(text: &str, width: usize) -> String {
    let indent = text.len() - text.trim_start_matches(' ').len();
    let start = truncate_str(text, (indent + width / PARTS_OF_START).min(width / 2), "");
    let mut room = width.saturating_sub(measure_text_width(&start) + 1);
    let fits = |&(_, letter): &(usize, char)| {
        let left = room.checked_sub(measure_text_width(letter.encode_utf8(&mut [0; 4])));
        left.map(|left| room = left).is_some()
    };
    let end = text.char_indices().rev().take_while(fits).last().map_or(text.len(), |(position, _)| position);
    format!("{start}{GAP}{}", &text[end..])
}

/// With what lies within each outermost pair of these brackets left out, unless they never close.
fn without_within(text: &str, [open, close]: [char; 2]) -> String {
    let mut kept = String::new();
    let mut depth = 0_usize;
    for letter in text.chars() {
        depth -= usize::from(letter == close && depth > 0);
        match depth {
            0 => kept.push(letter),
            _ if kept.ends_with(open) => kept.push_str(GAP),
            _ => {}
        }
        depth += usize::from(letter == open);
    }
    if depth == 0 { kept } else { text.into() }
}

/// A function loses its parameters, then its types' arguments, then its middle. A path or a command loses its middle,
/// and anything else its end.
pub fn shortened(text: &str, width: usize) -> String {
    let is_function = text.contains('!') && !text.ends_with('!') || text.contains("::");
    let mut text = text.to_owned();
    for brackets in [['(', ')'], ['<', '>']] {
        if is_function && measure_text_width(&text) > width {
            text = without_within(&text, brackets);
        }
    }
    if measure_text_width(&text) <= width {
        text
    } else if is_function || text.contains(['/', '\\']) {
        keeping_end(&text, width)
    } else {
        keeping_start(&text, width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_that_tells_most_stays() {
        for (text, cut) in [
            ("app!parse", "app!parse"),
            ("app!Shop.Cart.Add(class System.String)", "app!Shop.Cart.Add(…)"),
            ("app!std::vector<std::pair<int, int>>::push_back()", "app!st…r<…>::push_back()"),
            (r"C:\Windows\System32\drivers\ntfs.sys", r"C:\Win…\drivers\ntfs.sys"),
            ("/home/表表表表表表表表表表/a.c", "/home/…表表表表表表/a.c"),
            ("waiting for a reply on a socket", "waiting for a reply on …"),
        ] {
            assert_eq!(shortened(text, 24), cut);
        }
    }
}
