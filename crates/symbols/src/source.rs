//! Finds the text of a source file: inside a PDB, where it was built, along the source path, or by SourceLink.

use std::io::Read;
use std::path::{Path, PathBuf};

use md5::Digest;
use percent_encoding::utf8_percent_encode;

use crate::search::{URL_SEGMENT, join_ignoring_case, local_path, note, try_file};
use crate::{Attempt, Binary, Search};

pub(crate) const MAX_SOURCE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Algorithm {
    Md5,
    Sha1,
    Sha256,
}

/// What a PDB says of one source file.
#[derive(Default)]
pub(crate) struct SourceFacts {
    pub checksum: Option<(Algorithm, Vec<u8>)>,
    pub embedded: Option<Vec<u8>>,
    /// JSON documents.
    pub source_links: Vec<Vec<u8>>,
}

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

impl SourceFacts {
    /// Version control may have changed the line endings, and nothing else.
    fn matches(&self, content: &[u8]) -> Option<bool> {
        let (algorithm, wanted) = self.checksum.as_ref()?;
        let has_sum = |content: &[u8]| match algorithm {
            Algorithm::Md5 => md5::Md5::digest(content)[..] == wanted[..],
            Algorithm::Sha1 => sha1::Sha1::digest(content)[..] == wanted[..],
            Algorithm::Sha256 => sha2::Sha256::digest(content)[..] == wanted[..],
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

    /// An exact key wins; else the first that ends in `*` and starts the path.
    fn url(&self, path: &str) -> Option<String> {
        let documents: Vec<serde_json::Value> = self
            .source_links
            .iter()
            .filter_map(|json| {
                serde_json::from_str(String::from_utf8_lossy(json).trim_matches(['\u{feff}', '\0'])).ok()
            })
            .collect();
        let links = || documents.iter().filter_map(|json| json["documents"].as_object()).flatten();
        let exact = links().find(|(key, _)| key.eq_ignore_ascii_case(path)).and_then(|(_, url)| url.as_str());
        exact.map(Into::into).or_else(|| {
            links().find_map(|(key, url)| {
                let prefix = key.strip_suffix('*')?;
                let (_, rest) = path
                    .split_at_checked(prefix.len())
                    .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))?;
                let parts: Vec<String> = rest
                    .split(['/', '\\'])
                    .map(|part| utf8_percent_encode(part, URL_SEGMENT).to_string())
                    .collect();
                Some(url.as_str()?.replace('*', &parts.join("/")))
            })
        })
    }
}

impl Search {
    /// `path` is the file as the compiler saw it. One with the wrong checksum is given only if no other is found.
    /// The path itself is tried only for a trace of this machine or with a checksum: a trace from elsewhere
    /// could name any file here.
    pub fn find_source(
        &self,
        binary: &Binary<'_>,
        path: &str,
        source_path: &SourcePath,
        log: &mut Vec<Attempt>,
    ) -> Option<Source> {
        let facts = binary
            .pdb
            .and_then(|id| self.with_pdb(binary.path, id, &mut Vec::new(), |pdb| Ok(pdb.source_facts(path))));
        let facts = facts.unwrap_or_default();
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
                source if source.matches.is_none() => Ok(source),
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
                facts.read(&url, self.http.get(&url)?.ok_or("not found (HTTP 404)")?)
            };
            note(log, &url, fetch())
        });
        fetched.or(wrong)
    }
}
