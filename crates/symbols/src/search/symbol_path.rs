//! `_NT_SYMBOL_PATH`: folders, `srv*cache*store`, `symsrv*symsrv.dll*cache*store` and `cache*folder`.

use std::path::PathBuf;

pub const MICROSOFT_SERVER: &str = "https://msdl.microsoft.com/download/symbols";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Store {
    /// Holds files by their names, or laid out as a server's are.
    Folder(PathBuf),
    /// With no cache of its own, it uses ours.
    Server { url: String, cache: Option<PathBuf> },
}

fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)))
}

/// A folder of another system, such as `C:\symbols` pasted on Linux, must not become a file name here.
fn is_foreign(folder: &str) -> bool {
    !cfg!(windows) && (folder.starts_with(r"\\") || folder.get(1..2) == Some(":"))
}

pub fn parse_symbol_path(text: &str) -> Vec<Store> {
    let mut stores = Vec::new();
    let mut shared_cache = None;
    for element in text.split(';').map(|element| element.trim().trim_matches('"')) {
        let parts: Vec<&str> = element.split('*').map(str::trim).collect();
        let keyword = if parts.len() > 1 { parts[0].to_lowercase() } else { String::new() };
        let chain = match keyword.as_str() {
            "srv" | "cache" => &parts[1..],
            "symsrv" => &parts[2..],
            _ => &parts[..],
        };
        let mut cache = None;
        for &part in chain.iter().filter(|part| !part.is_empty() && !is_foreign(part)) {
            if is_url(part) {
                stores.push(Store::Server {
                    url: part.trim_end_matches('/').into(),
                    cache: cache.clone().or(shared_cache.clone()),
                });
            } else {
                stores.push(Store::Folder(part.into()));
                cache.get_or_insert_with(|| PathBuf::from(part));
            }
        }
        if keyword == "cache" || (shared_cache.is_none() && chain.iter().any(|part| is_url(part))) {
            shared_cache = cache;
        }
        // As in Microsoft's debuggers, a bare `srv*` asks for their server.
        if keyword == "srv" && chain.iter().all(|part| part.is_empty()) {
            stores.push(Store::Server { url: MICROSOFT_SERVER.into(), cache: shared_cache.clone() });
        }
    }
    stores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_its_stores_in_order() {
        let folder = |path: &str| Store::Folder(path.into());
        let server =
            |url: &str, cache: Option<&str>| Store::Server { url: url.into(), cache: cache.map(Into::into) };
        let cases = [
            ("a; \"b\";", vec![folder("a"), folder("b")]),
            ("SRV*https://s/", vec![server("https://s", None)]),
            ("srv**http://s", vec![server("http://s", None)]),
            (
                "srv*c*d*http://s;srv*http://t",
                vec![folder("c"), folder("d"), server("http://s", Some("c")), server("http://t", Some("c"))],
            ),
            ("symsrv*symsrv.dll*c*http://s", vec![folder("c"), server("http://s", Some("c"))]),
            ("Cache*c;srv*http://s", vec![folder("c"), server("http://s", Some("c"))]),
            ("srv*store", vec![folder("store")]),
            ("srv*", vec![server(MICROSOFT_SERVER, None)]),
        ];
        for (text, stores) in cases {
            assert_eq!(parse_symbol_path(text), stores, "{text}");
        }
        #[cfg(not(windows))]
        assert_eq!(parse_symbol_path(r"srv*C:\symbols*http://s"), [server("http://s", None)]);
    }
}
