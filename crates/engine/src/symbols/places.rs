//! Where symbol files are looked for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tracewell_symbols::{Archived, Patience};

/// Where to look, beyond the binaries' own places and the trace's archive and folder.
#[derive(Clone, Debug, Default)]
pub struct SymbolOptions {
    /// In the form of `_NT_SYMBOL_PATH`.
    pub symbol_path: String,
    pub use_microsoft_server: bool,
    pub debuginfod_servers: Vec<String>,
    /// Those of `DEBUGINFOD_URLS`. Distributions set that, so they are asked nothing until the user agrees.
    pub offered_debuginfod_servers: Vec<String>,
    pub debuginfod_patience: Patience,
    /// Each host with the token that it alone is sent.
    pub tokens: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub retries_missing: bool,
    pub source_folders: Vec<PathBuf>,
    pub fetches_source: bool,
}

impl SymbolOptions {
    /// What the user's environment configures.
    pub fn from_environment() -> Self {
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        // Newer clients take words such as `ima:enforcing` among the servers.
        let servers = |name| {
            let urls = variable(name);
            urls.split_whitespace()
                .filter(|url| url.contains("://"))
                .map(|url| url.trim_end_matches('/').into())
                .collect()
        };
        let tokens = variable("TRACEWELL_TOKENS");
        Self {
            symbol_path: ["_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH"].map(variable).join(";"),
            debuginfod_servers: servers("TRACEWELL_DEBUGINFOD_URLS"),
            offered_debuginfod_servers: servers("DEBUGINFOD_URLS"),
            debuginfod_patience: Patience::of_debuginfod(variable),
            tokens: tokens
                .split_whitespace()
                .filter_map(|pair| pair.split_once('='))
                .map(|(host, token)| (host.into(), token.into()))
                .collect(),
            source_folders: variable("_NT_SOURCE_PATH")
                .split(';')
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
                .collect(),
            ..Self::default()
        }
    }

    pub fn with_offered_servers(mut self) -> Self {
        self.debuginfod_servers.append(&mut self.offered_debuginfod_servers);
        self
    }

    pub fn searching_first(self, symbol_path: &str) -> Self {
        Self { symbol_path: format!("{symbol_path};{}", self.symbol_path), ..self }
    }
}

/// The trace's folder, and those beside it in which PerfView and WPR leave PDBs.
pub(super) fn folders_beside(file: &Path) -> Vec<PathBuf> {
    let folder = tracewell_base::folder_of(file);
    let own = [".NGENPDB", ".NGenPdb", ".ngenpdb", ".EmbeddedPdbs"].map(|suffix| {
        PathBuf::from_iter([[file.as_os_str(), suffix.as_ref()].join(std::ffi::OsStr::new(""))])
    });
    let present = own.into_iter().chain([folder.join("symbols")]).filter(|folder| folder.is_dir());
    [folder.to_owned()].into_iter().chain(present).collect()
}

/// An entry is unpacked to a file with no name, so its own name can lead nowhere.
pub(super) fn archived_pdbs(file: &Path) -> Vec<Archived> {
    let open = |file: &Path| zip::ZipArchive::new(std::io::BufReader::new(std::fs::File::open(file)?));
    // Looking for an index at the end of something else would read all of it.
    let head = tracewell_base::Input::open(file).and_then(|input| input.read_at_most(0, 2));
    let Some(archive) = head.is_ok_and(|head| head == b"PK").then(|| open(file).ok()).flatten() else {
        return Vec::new();
    };
    let names = (0..archive.len())
        .filter_map(|index| Some((index, archive.name_for_index(index)?.ok()?.into_owned())));
    let pdbs = names.filter(|(_, name)| name.to_lowercase().ends_with(".pdb")).map(|(index, name)| {
        let path = file.to_owned();
        let unpack = move || {
            let mut copy = tempfile::tempfile()?;
            let mut allowance = tracewell_base::Allowance::new(path.metadata()?.len());
            std::io::copy(&mut allowance.watch(open(&path)?.by_index(index)?), &mut copy)?;
            std::io::Seek::rewind(&mut copy).map(|()| copy)
        };
        Archived { archive: file.display().to_string(), name, unpack: Box::new(unpack) }
    });
    pdbs.collect()
}
