//! The page's files, built into the program.

use std::borrow::Cow;

pub const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/web/dist/app.js"));
pub const STYLE: &str = include_str!(concat!(env!("OUT_DIR"), "/web/dist/app.css"));
const PAGE: &str = include_str!(concat!(env!("OUT_DIR"), "/web/dist/index.html"));

/// A file's media type and content. A debug build reads it from `TRACEWELL_VIEWER_DIR`, if that is set, so that
/// work on the page needs no Rust build.
pub fn find(name: &str) -> Option<(&'static str, Cow<'static, str>)> {
    let (name, media_type, content) = match name {
        "" | "index.html" => ("index.html", "text/html; charset=utf-8", PAGE),
        "app.js" => (name, "text/javascript; charset=utf-8", SCRIPT),
        "app.css" => (name, "text/css; charset=utf-8", STYLE),
        _ => return None,
    };
    let folder = std::env::var_os("TRACEWELL_VIEWER_DIR").filter(|_| cfg!(debug_assertions));
    let from_disk =
        folder.and_then(|folder| std::fs::read_to_string(std::path::Path::new(&folder).join(name)).ok());
    Some((media_type, from_disk.map_or(content.into(), Into::into)))
}
