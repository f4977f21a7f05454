//! Takes from a name the parts that are a run's own values, for what is made for sending.

use std::borrow::Cow;

/// A script's functions are named after its URL, whose account, query and fragment often hold a key.
pub fn without_url_secrets(text: &str) -> Cow<'_, str> {
    if !text.contains("://") {
        return text.into();
    }
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        let url_end = after.find(char::is_whitespace).unwrap_or(after.len());
        kept += before;
        kept += "://";
        kept += &public_url(&after[..url_end]);
        rest = &after[url_end..];
    }
    (kept + rest).into()
}

/// `url` is without its scheme, and may end in a line, a column and a closing bracket or quote.
fn public_url(url: &str) -> String {
    let host_end = url.find(['/', '?', '#']).unwrap_or(url.len());
    let url = &url[url[..host_end].rfind('@').map_or(0, |sign| sign + 1)..];
    let Some((place, query)) = url.split_once(['?', '#']) else { return url.into() };
    let mut secret = query.trim_end_matches([')', ']', '\'', '"']);
    for _line_and_column in 0..2 {
        if let Some((before, _)) = secret.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())
        {
            secret = before;
        }
    }
    format!("{place}{}", &query[secret.len()..])
}

/// A program may give itself or a thread its command line for a name.
pub fn without_options(name: &str) -> &str {
    let is_option = |rest: &str| rest.starts_with(|letter: char| letter == '-' || letter.is_alphabetic());
    let first = name.match_indices(" -").find(|(start, dash)| is_option(&name[start + dash.len()..]));
    first.map_or(name, |(start, _)| &name[..start])
}
