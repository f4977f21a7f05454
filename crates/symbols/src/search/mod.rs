//! Looks for a binary's symbols, and keeps a record of each place and why it did not serve.
//!
//! A file is used only after its identity has been checked. No request is made unless a server was configured.
//!
//! The crates `wholesym` and `symsrv` are not used. They need an async runtime, which every command would start, and
//! they give no account of the places that failed, nor a way to keep a token to one host or a cache to a size.

mod downloads;
mod http;
pub(crate) mod linux;
mod resolve;
mod stored;
mod symbol_path;
mod windows;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downloads::{Downloads, MOST_CACHED_BYTES};
pub use http::{Http, Patience, without_password};
pub use symbol_path::{MICROSOFT_SERVER, Store, parse_symbol_path};

use crate::attempt::{Attempt, NOT_FOUND, note, try_file};

/// A file inside an archive, which is unpacked only if it is wanted.
pub struct Archived {
    pub archive: String,
    pub name: String,
    pub unpack: Box<dyn Fn() -> io::Result<File> + Send + Sync>,
}

/// A binary that a recorder has kept open, whatever has become of its path.
#[derive(Clone)]
pub struct HeldBinary {
    pub build_id: String,
    pub file: Arc<File>,
}

#[derive(Default)]
pub struct Search {
    pub held: Vec<HeldBinary>,
    pub archived: Vec<Archived>,
    /// The trace's own folder, then the symbol path.
    pub stores: Vec<Store>,
    pub debuginfod_servers: Vec<String>,
    /// For downloads that the symbol path gives no cache.
    pub cache: PathBuf,
    pub http: Http,
    /// With symbol and source servers, and with debuginfod servers.
    pub patience: Patience,
    pub debuginfod_patience: Patience,
    /// Whether to ask a server again for what it lacked a moment ago.
    pub retries_missing: bool,
    /// If the trace was made on this machine, when it ended. A file with no identity is believed only if it
    /// has not changed since.
    pub recorded_here: Option<std::time::SystemTime>,
}

impl Search {
    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.stores
            .iter()
            .filter_map(|store| if let Store::Folder(folder) = store { Some(&**folder) } else { None })
    }

    /// Reads an earlier download.
    fn try_cached<T>(
        &self,
        cached: &Path,
        log: &mut Vec<Attempt>,
        read: impl FnOnce(File) -> Result<T, String>,
    ) -> Option<T> {
        if !cached.is_file() {
            return None;
        }
        Downloads(&self.cache).note_use(cached);
        try_file(cached, log, read)
    }

    /// Fetches a file into the cache, where it stays only if `read` accepts it.
    fn try_download<T>(
        &self,
        url: &str,
        patience: Patience,
        cached: &Path,
        log: &mut Vec<Attempt>,
        read: impl FnOnce(File) -> Result<T, String>,
    ) -> Option<T> {
        let downloads = Downloads(&self.cache);
        let folder = cached.parent().unwrap_or(&self.cache);
        let download = || {
            if !self.retries_missing && downloads.was_missing(url) {
                return Err(format!("{NOT_FOUND} a moment ago"));
            }
            // The file's own folder is made only once there is a file.
            let existing =
                folder.ancestors().take_while(|above| *above != self.cache).find(|above| above.is_dir());
            let scratch = existing.unwrap_or(&self.cache);
            let unwritable = |cause: io::Error| format!("cannot write to {}: {cause}", scratch.display());
            let partial = fs::create_dir_all(scratch).and_then(|()| tempfile::NamedTempFile::new_in(scratch));
            let mut partial = partial.map_err(unwritable)?;
            if !self.http.download(url, patience, partial.as_file_mut())? {
                downloads.note_missing(url);
                return Err(format!("{NOT_FOUND} (HTTP 404)"));
            }
            let found = read(partial.reopen().map_err(unwritable)?)?;
            if fs::create_dir_all(folder).is_ok() && partial.persist(cached).is_ok() {
                downloads.add(cached, MOST_CACHED_BYTES);
            }
            Ok(found)
        };
        note(log, without_password(url), download())
    }
}
