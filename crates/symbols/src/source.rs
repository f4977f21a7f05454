//! Finds the text of a source file: inside a PDB, where it was built, along the source path, or by SourceLink.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use md5::Digest;
use percent_encoding::utf8_percent_encode;

use crate::attempt::{note, try_file};
use crate::paths::{URL_SEGMENT, join_ignoring_case, local_path};
use crate::source_facts::{Algorithm, MAX_SOURCE_BYTES, SourceFacts};
use crate::{Attempt, Binary, Patience, Search};

#[derive(Clone, Debug, Default)]
pub struct SourcePath {
    pub folders: Vec<PathBuf>,
    /// Whether to download from the addresses that a PDB's SourceLink gives.
    pub may_fetch: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub text: String,
    pub origin: String,
    /// Whether it has the checksum of the file that was compiled; `None` if that is not known.
    pub matches: Option<bool>,
}

/// No text has this checksum.
const EDITED_SINCE_BUILT: u32 = 0;

fn checksum_of_text(content: &[u8]) -> u32 {
    let without_returns: Vec<u8> = content.iter().copied().filter(|&byte| byte != b'\r').collect();
    (xxhash_rust::xxh3::xxh3_64(&without_returns) as u32).max(EDITED_SINCE_BUILT + 1)
}

/// What a trace keeps of a source file on this machine, to tell later whether it has changed. `built` is when the
/// binary was written: a file that is newer than that is not what was compiled.
pub fn checksum_of_source(path: &str, built: Option<SystemTime>) -> Option<u32> {
    /// Copying a tree gives its files times in no particular order.
    const SLACK: Duration = Duration::from_secs(2);
    let path = local_path(path)?;
    // The kernel's files that never end claim to be empty.
    let about = path
        .metadata()
        .ok()
        .filter(|about| about.is_file() && (1..=MAX_SOURCE_BYTES).contains(&about.len()))?;
    if built.is_some_and(|built| about.modified().is_ok_and(|edited| edited > built + SLACK)) {
        return Some(EDITED_SINCE_BUILT);
    }
    std::fs::read(path).ok().map(|content| checksum_of_text(&content))
}

impl SourceFacts {
    /// Version control may have changed the line endings, and nothing else.
    fn matches(&self, content: &[u8]) -> Option<bool> {
        let (algorithm, wanted) = self.checksum.as_ref()?;
        let has_sum = |content: &[u8]| match algorithm {
            Algorithm::Md5 => md5::Md5::digest(content)[..] == wanted[..],
            Algorithm::Sha1 => sha1::Sha1::digest(content)[..] == wanted[..],
            Algorithm::Sha256 => sha2::Sha256::digest(content)[..] == wanted[..],
            Algorithm::Recorded => checksum_of_text(content).to_le_bytes() == wanted[..],
        };
        let lines: Vec<&[u8]> = content
            .split(|&byte| byte == b'\n')
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
            .collect();
        Some(has_sum(content) || has_sum(&lines.join(&b'\n')) || has_sum(&lines.join(&b"\r\n"[..])))
    }

    fn read(&self, origin: &str, from: impl Read) -> Result<Source, String> {
        let mut content = Vec::new();
        from.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut content).map_err(|cause| cause.to_string())?;
        let text = tracewell_base::decode_text(&content[..]).map_err(|cause| cause.to_string())?;
        Ok(Source { text, origin: origin.into(), matches: self.matches(&content) })
    }

    /// An exact key wins; else the longest that ends in `*` and starts the path, as in dotnet/sourcelink's
    /// SourceLinkMap. So a submodule's files are asked of its own repository.
    fn url(&self, path: &str) -> Option<String> {
        let parse = |json: &Vec<u8>| {
            serde_json::from_str(String::from_utf8_lossy(json).trim_matches(['\u{feff}', '\0'])).ok()
        };
        let documents: Vec<serde_json::Value> = self.source_links.iter().filter_map(parse).collect();
        let entries = documents.iter().filter_map(|json| json["documents"].as_object()).flatten();
        let links: Vec<(&str, &str)> =
            entries.filter_map(|(key, url)| Some((&**key, url.as_str()?))).collect();
        if let Some(&(_, url)) = links.iter().find(|(key, _)| key.eq_ignore_ascii_case(path)) {
            return Some(url.into());
        }
        let below_prefixes = links.iter().filter_map(|&(key, url)| {
            let prefix = key.strip_suffix('*')?;
            let (start, rest) = path.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then_some((rest, url))
        });
        let (rest, url) = below_prefixes.min_by_key(|(rest, _)| rest.len())?;
        let parts: Vec<String> =
            rest.split(['/', '\\']).map(|part| utf8_percent_encode(part, URL_SEGMENT).to_string()).collect();
        Some(url.replace('*', &parts.join("/")))
    }
}

impl Search {
    /// `path` is the file as the compiler saw it. One with the wrong checksum is given only if no other is found.
    /// The path itself is tried only for a trace of this machine or with a checksum: a trace from elsewhere
    /// could name any file here. `recorded_checksum` is what the trace has for the file.
    pub fn find_source(
        &self,
        binary: &Binary<'_>,
        path: &str,
        recorded_checksum: Option<u32>,
        source_path: &SourcePath,
        log: &mut Vec<Attempt>,
    ) -> Option<Source> {
        let facts = binary
            .pdb
            .and_then(|id| self.with_pdb(binary.path, id, &mut Vec::new(), |pdb| Ok(pdb.source_facts(path))));
        let mut facts = facts.unwrap_or_default();
        let recorded =
            recorded_checksum.map(|checksum| (Algorithm::Recorded, checksum.to_le_bytes().to_vec()));
        facts.checksum = facts.checksum.or(recorded);
        if let Some(content) = &facts.embedded {
            return note(log, "the PDB", facts.read("the PDB", &content[..]));
        }

        let parts: Vec<&str> = path
            .split(['/', '\\'])
            .filter(|part| !matches!(*part, "" | "." | "..") && !part.contains(':'))
            .collect();
        let original = local_path(path).map(Path::to_owned);
        let tails = source_path.folders.iter().flat_map(|folder| {
            (0..parts.len()).map(|first| join_ignoring_case(folder, parts[first..].iter().copied()))
        });
        let mut wrong = None;
        for (candidate, is_given) in
            original.map(|path| (path, false)).into_iter().chain(tails.map(|path| (path, true)))
        {
            let read = |file| match facts.read(&candidate.display().to_string(), file)? {
                source if source.matches == Some(true) => Ok(source),
                _ if !is_given && self.recorded_here.is_none() => {
                    Err("the trace is from another machine".into())
                }
                source if source.matches.is_none() => {
                    let edited = candidate.metadata().and_then(|about| about.modified()).ok();
                    let is_newer = !is_given && edited > self.recorded_here;
                    Ok(Source { matches: is_newer.then_some(false), ..source })
                }
                source => {
                    wrong.get_or_insert(source);
                    Err("its checksum differs".into())
                }
            };
            if let Some(source) = try_file(&candidate, log, read) {
                return Some(source);
            }
        }
        let fetched = facts.url(path).and_then(|url| {
            let fetch = || {
                if !source_path.may_fetch {
                    return Err("not fetched without `--fetch-source`".into());
                }
                let mut file = tempfile::tempfile().map_err(|cause| cause.to_string())?;
                let patience = Patience { most_bytes: MAX_SOURCE_BYTES, ..self.patience };
                match self.http.download(&url, patience, &mut file)? {
                    true => facts.read(&url, file),
                    false => Err("not found (HTTP 404)".into()),
                }
            };
            note(log, &url, fetch())
        });
        fetched.or(wrong)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_of_a_source_link_wins() {
        let json =
            r#"{"documents": {"/src/*": "https://a/*", "/src/sub/*": "https://b/*", "/s*": "https://c/*"}}"#;
        let facts = SourceFacts { source_links: vec![json.into()], ..SourceFacts::default() };
        assert_eq!(facts.url("/src/sub/x y.cs").unwrap(), "https://b/x%20y.cs");
        assert_eq!(facts.url("/src/x.cs").unwrap(), "https://a/x.cs");
    }
}
