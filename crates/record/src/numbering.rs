//! The names of a recording's further files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tracewell_base::folder_of;

/// `trace.twl`, then `trace.1.twl`, and so on.
pub fn numbered(first: &Path, number: u32) -> PathBuf {
    match first.extension() {
        _ if number == 0 => first.into(),
        Some(extension) => first.with_extension(number.to_string()).with_added_extension(extension),
        None => first.with_added_extension(number.to_string()),
    }
}

/// `trace-2.twl`, a name that no part of any recording to `trace.twl` has.
pub fn set_apart(path: &Path, number: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}

/// What exists under the names that [`numbered`] gives from 1 on, followed by `ending`. It is in order.
pub fn numbered_beside(first: &Path, ending: &str) -> Vec<(u32, PathBuf)> {
    let stem_bytes = first.file_stem().unwrap_or_default().len();
    let identify = |name: OsString| {
        let after_stem = name.as_encoded_bytes().get(stem_bytes..)?.strip_prefix(b".")?;
        let digits = after_stem.split(|&byte| byte == b'.').next()?;
        let number = str::from_utf8(digits).ok()?.parse().ok().filter(|&number| number > 0)?;
        let path = numbered(first, number).with_added_extension(ending);
        (path.file_name() == Some(&name)).then_some((number, path))
    };
    let entries = folder_of(first).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter_map(|entry| identify(entry.file_name())).collect();
    found.sort();
    found
}
