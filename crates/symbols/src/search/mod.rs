//! Looks for a binary's symbols, and keeps a record of each place and why it did not serve.
//!
//! A file is used only after its identity has been checked. No request is made unless a server was configured.
//!
//! The crates `wholesym` and `symsrv` are not used. They need an async runtime, which every command would start, and
//! they give no account of the places that failed, nor a way to keep a token to one host or a cache to a size.

mod downloads;
mod http;
mod linux;
mod symbol_path;
mod windows;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downloads::{Downloads, MOST_CACHED_BYTES};
pub use http::{Http, Patience, without_password};
pub use linux::perfs_copies;
pub use symbol_path::{MICROSOFT_SERVER, Store, parse_symbol_path};

pub(crate) use windows::URL_SEGMENT;

use crate::Symbol;

/// What a trace says of a binary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Binary<'a> {
    pub path: &'a str,
    pub build_id: Option<&'a str>,
    pub pdb: Option<PdbId<'a>>,
    /// For the Linux kernel or one of its modules: where it lay, and where the kernel itself did.
    pub kernel: Option<KernelPlace>,
}

#[derive(Clone, Copy, Debug)]
pub struct PdbId<'a> {
    pub path: &'a str,
    /// 32 hex digits.
    pub guid: &'a str,
    pub age: u32,
    /// The size in memory of the image that it describes.
    pub image_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct KernelPlace {
    pub address: u64,
    pub kernel_address: u64,
}

/// A place in a binary.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// As the `frames` table has it.
    Address(u64),
    /// In a managed method, whose name is known already.
    Managed { token: u32, il_offset: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub place: String,
    /// Why it did not serve; `None` if it did.
    pub problem: Option<String>,
}

impl std::fmt::Display for Attempt {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", self.place, self.problem.as_deref().unwrap_or("used"))
    }
}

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
    /// The functions at each place, or `None` if no symbols were found.
    pub fn resolve(
        &self,
        binary: &Binary<'_>,
        places: &[Place],
        log: &mut Vec<Attempt>,
    ) -> Option<Vec<Vec<Symbol>>> {
        match binary.pdb {
            Some(id) => self.with_pdb(binary.path, id, log, |pdb| pdb.lookup(places, id.image_bytes)),
            None => {
                let address =
                    |place: &Place| if let Place::Address(address) = *place { address } else { u64::MAX };
                self.resolve_linux(binary, &places.iter().map(address).collect::<Vec<_>>(), log)
            }
        }
    }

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
                return Err("not found a moment ago".into());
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
                return Err("not found (HTTP 404)".into());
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

pub(crate) fn note<T>(log: &mut Vec<Attempt>, place: impl ToString, outcome: Result<T, String>) -> Option<T> {
    log.push(Attempt { place: place.to_string(), problem: outcome.as_ref().err().cloned() });
    outcome.ok()
}

pub(crate) fn try_file<T>(
    path: &Path,
    log: &mut Vec<Attempt>,
    read: impl FnOnce(File) -> Result<T, String>,
) -> Option<T> {
    let place = path.display().to_string();
    if log.iter().any(|attempt| attempt.place == place) {
        return None;
    }
    // Opening anything but a regular file could block for ever.
    let file = if path.is_file() {
        File::open(path).map_err(|cause| cause.to_string())
    } else {
        Err("not found".into())
    };
    note(log, place, file.and_then(read))
}

/// The last part of a path from any system, if it is safe to put under a folder of ours.
pub(crate) fn file_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\'])
        .next()
        .filter(|name| !matches!(*name, "" | "." | "..") && !name.contains([':', '\0']))
}

/// A path from a trace, if it is on this machine. Opening a share would send credentials to whoever it names.
pub(crate) fn local_path(path: &str) -> Option<&Path> {
    Some(Path::new(path)).filter(|local| local.is_absolute() && !path.replace('\\', "/").starts_with("//"))
}

/// Joins parts that were written on Windows, whose letter case need not be that of the files here.
pub(crate) fn join_ignoring_case<'a>(folder: &Path, parts: impl IntoIterator<Item = &'a str>) -> PathBuf {
    parts.into_iter().fold(folder.to_owned(), |folder, part| {
        let exact = folder.join(part);
        if exact.exists() {
            return exact;
        }
        let mut entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let part = part.to_lowercase();
        entries
            .find(|entry| entry.file_name().to_string_lossy().to_lowercase() == part)
            .map_or(exact, |entry| entry.path())
    })
}
