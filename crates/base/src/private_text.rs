//! Takes from a name the parts that are a run's own values, for what is made for sending.

use std::borrow::Cow;
use std::ops::Range;

const SCRIPT_ENDINGS: [&str; 12] =
    [".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".sh", ".ps1", ".jar", ".exe"];

/// Scripts' functions and requests are named after a URL, whose account, query and fragment often hold a key.
pub fn without_url_secrets(text: &str) -> Cow<'_, str> {
    let may_hold_secret = |word: &str| has_query(word) || database_account(word).is_some();
    if !text.contains("://") && !text.split_whitespace().any(may_hold_secret) {
        return text.into();
    }
    let mut kept = String::new();
    let mut rest = text;
    while let Some(word) = rest.split_inclusive(char::is_whitespace).next() {
        let place = match (database_account(word), word.split_once("://")) {
            (Some(account), _) => {
                kept += &word[..account.start];
                &word[account.end..]
            }
            (_, Some((scheme, url))) if !has_query(scheme) => {
                kept += scheme;
                kept += "://";
                without_account(url)
            }
            _ if has_query(word) => word,
            _ => {
                kept += word;
                rest = &rest[word.len()..];
                continue;
            }
        };
        let query_start = place.find(['?', '#', ';']).unwrap_or(place.len());
        kept += &place[..query_start];
        rest = &rest[word.len() - place.len() + query_start..];
        if query_start < place.len() {
            rest = after_query(rest);
        }
    }
    kept.into()
}

/// Whether it is a URL without a host, such as `/login?abc` or `app.js?key=abc`. Names of code have these signs too.
fn has_query(word: &str) -> bool {
    word.match_indices(['?', '#']).any(|(position, sign)| {
        let query = &word[position + sign.len()..];
        let is_in_key = |letter: char| letter.is_alphanumeric() || "_-.%[]".contains(letter);
        let has_key = query.split_once('=').is_some_and(|(key, value)| {
            !key.is_empty() && key.chars().all(is_in_key) && value.starts_with(is_in_key)
        });
        let follows_path = sign == "?" && word[..position].contains('/') && !word[..position].ends_with('!');
        has_key || follows_path && query.starts_with(char::is_alphanumeric)
    })
}

/// Two drivers take an account with no `://` before it: `jdbc:oracle:thin:NAME/KEY@host` and `NAME:KEY@tcp(host)`.
fn database_account(word: &str) -> Option<Range<usize>> {
    const ORACLE: &str = "jdbc:oracle:";
    if let Some(scheme) = word.find(ORACLE) {
        let driver = scheme + ORACLE.len();
        let start = driver + word[driver..].find(':')? + ":".len();
        return Some(start..start + word[start..].rfind('@')?);
    }
    Some(0..word.rfind("@tcp(").or_else(|| word.rfind("@unix("))?)
}

/// `url` is without its scheme. A password may hold any sign, where no one has escaped it.
fn without_account(url: &str) -> &str {
    let mut host_end = url.find(['/', '?', '#']).unwrap_or(url.len());
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let has_password = url[..host_end].split_once(':').is_some_and(|(_, after)| !is_port(after));
    if has_password && !url.starts_with('[') && !url[..host_end].contains('@') {
        host_end = url.len();
    }
    &url[url[..host_end].rfind('@').map_or(0, |sign| sign + 1)..]
}

/// What follows the query that `text` begins with. Spaces may be part of it, so only a word that ends in a line's
/// number or a closing bracket ends it.
fn after_query(text: &str) -> &str {
    let last_key = text.rfind('&');
    let mut position = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let mut secret = word.trim_end().trim_end_matches([')', ']', '\'', '"']);
        for _line_and_column in 0..2 {
            if let Some((before, _)) =
                secret.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())
            {
                secret = before;
            }
        }
        let has_more_keys = last_key.is_some_and(|last| last >= position + word.len());
        if secret.len() < word.trim_end().len() && !has_more_keys {
            return &text[position + secret.len()..];
        }
        position += word.len();
    }
    ""
}

fn is_argument(word: &str) -> bool {
    let is_option =
        word.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c: char| c == '-' || c.is_alphabetic()));
    let is_path = word.len() > 1 && ["/", "./", "../", "~/"].iter().any(|start| word.starts_with(start));
    is_option
        || is_path
        || word.contains('=')
        || word.contains(":\\")
        || word.contains("://")
        || has_query(word)
        || database_account(word).is_some()
}

/// A program may give itself or a thread its command line for a name.
pub fn without_options(name: &str) -> &str {
    let begins_arguments = |&space: &usize| {
        let next_word = name[space + 1..].split(' ').next().unwrap_or_default();
        let follows_script = SCRIPT_ENDINGS.iter().any(|ending| name[..space].ends_with(ending));
        is_argument(next_word) || follows_script && !name[..space].ends_with("Node.js")
    };
    let first = name.match_indices(' ').map(|(space, _)| space).find(begins_arguments);
    first.map_or(name, |space| &name[..space])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_go_and_names_of_code_stay() {
        for (text, public) in [
            ("GET /login?token=abc", "GET /login"),
            ("GET https://shop.example/s?q=red (big) shoes&key=abc", "GET https://shop.example/s"),
            ("f (https://shop.example/a.js?abc:3) is hot", "f (https://shop.example/a.js:3) is hot"),
            ("open postgres://ann:a/b#c@db/x", "open postgres://db/x"),
            ("jdbc:sqlserver://db:1433;password=abc", "jdbc:sqlserver://db:1433"),
            ("open jdbc:oracle:thin:ann/a@bc@//db:1521/x", "open jdbc:oracle:thin:@//db:1521/x"),
            ("open ann:abc@tcp(db:3306)/x?tls=abc", "open @tcp(db:3306)/x"),
            ("http://shop.example:80/@scope/a.js", "http://shop.example:80/@scope/a.js"),
            ("load (app.js?key=abc:3:7)", "load (app.js:3:7)"),
            ("/go?to=https://shop.example/abc", "/go"),
            ("/share?abc", "/share"),
            ("https://ann:abc@shop.example/#abc", "https://shop.example/"),
        ] {
            assert_eq!(without_url_secrets(text), public);
        }
        for code in
            ["lib/a.rb:Array#empty?", "Point#x=", "Hash#[]=", "/bin/app!?run@@YAXXZ", "main::{closure#0}"]
        {
            assert_eq!(without_url_secrets(code), code);
        }
    }

    #[test]
    fn a_title_ends_where_arguments_begin() {
        for (title, public) in [
            ("python app.py abc", "python app.py"),
            ("node /srv/app abc", "node"),
            ("worker token=abc", "worker"),
            ("Node.js worker", "Node.js worker"),
            ("C2 Compiler - 1 / 2", "C2 Compiler - 1 / 2"),
            (r"C:\Program Files\tool.exe", r"C:\Program Files\tool.exe"),
        ] {
            assert_eq!(without_options(title), public);
        }
    }
}
