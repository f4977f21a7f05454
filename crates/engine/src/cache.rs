//! Large foreign files are imported once, and kept as `.twl` files in a folder of bounded size.
//!
//! The cache only saves time: a copy that does not open is made again, and one whose rows prove damaged is removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use tracewell_base::{Input, Progress, file_stamp};
use tracewell_model::{Batch, GroupInfo, RowStore, Table, Trace};
use xxhash_rust::xxh3::Xxh3;

/// Smaller inputs import about as fast as their cached copies open.
const MIN_SOURCE_BYTES: u64 = 32 << 20;
const MAX_CACHE_BYTES: u64 = 10 << 30;
/// A trace that stays open, as the viewer's does, is saved after this long.
const SAVED_AFTER: Duration = Duration::from_secs(5);
/// A partial file this old was left by an import that was interrupted.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The user's cache folder for Tracewell.
pub fn default_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("TRACEWELL_CACHE").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tracewell")))
}

pub struct Entry {
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// The place for these files as read with these options, if they are worth keeping and the folder can be made.
    /// Call it before they are opened, so that a file that then changes is not kept under its new key.
    pub fn of(cache: &Path, paths: &[PathBuf], options_key: &str) -> Option<Self> {
        let sizes = paths.iter().map(|path| Some(path.metadata().ok()?.len()));
        if sizes.sum::<Option<u64>>()? < MIN_SOURCE_BYTES {
            return None;
        }
        let mut key = Xxh3::new();
        key.update(options_key.as_bytes());
        // Our own file is part of the key, so that an upgrade's corrections take effect.
        for path in paths.iter().chain(&std::env::current_exe().ok()) {
            key.update(path.canonicalize().ok()?.as_os_str().as_encoded_bytes());
            key.update(&file_stamp(path).ok()?.to_le_bytes());
        }
        let folder = cache.join("imports");
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok()?;
        Some(Self { path: folder.join(format!("{:032x}.twl", key.digest128())), folder })
    }

    /// On disk, where the system's temporary folder may be memory.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn load(&self) -> Option<Trace> {
        let trace = tracewell_store::open(&Input::open(&self.path).ok()?).ok()?;
        _ = File::options()
            .append(true)
            .open(&self.path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(Trace { store: Box::new(CachedRows { rows: trace.store, path: self.path.clone() }), ..trace })
    }

    /// Saves a copy once the trace is dropped, or after a while if it is not, so that no answer waits for that.
    pub fn store_later(self, trace: Trace) -> Trace {
        let Trace { manifest, names, store } = trace;
        let rows: Arc<dyn RowStore> = store.into();
        let store = Box::new(RowsToSave { rows: rows.clone(), _saving: None });
        // Finding symbols will add to the names.
        let copy = Trace { manifest: manifest.clone(), names: names.clone(), store };
        let (hurry, dropped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            _ = dropped.recv_timeout(SAVED_AFTER);
            // Threads of its own, since all the usual ones may be waiting for it.
            if let Ok(threads) = rayon::ThreadPoolBuilder::new().build() {
                _ = threads.install(|| tracewell_store::save_trace(&copy, &self.path, &Progress::default()));
                self.trim(MAX_CACHE_BYTES);
            }
        });
        let _saving = Some(Saving { hurry, thread: thread.ok() });
        Trace { manifest, names, store: Box::new(RowsToSave { rows, _saving }) }
    }

    /// Removes the files that were used longest ago, but never this entry's.
    fn trim(&self, max_bytes: u64) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(|file| {
            let about = file.metadata().ok()?;
            Some((about.modified().ok()?.elapsed().unwrap_or_default(), about.len(), file.path()))
        });
        let mut files: Vec<_> = files.collect();
        files.sort();
        let mut total = 0;
        for (age, bytes, path) in files {
            total += bytes;
            let is_unwanted = match path.extension().and_then(|extension| extension.to_str()) {
                Some("twl") => total > max_bytes && path != self.path,
                Some("partial") => age > ABANDONED_AFTER,
                _ => false,
            };
            if is_unwanted {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// Dropping it has the copy saved at once, and waits for that.
struct Saving {
    hurry: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Saving {
    fn drop(&mut self) {
        _ = self.hurry.send(());
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The rows of a fresh import, which its cached copy is saved from too.
struct RowsToSave {
    rows: Arc<dyn RowStore>,
    _saving: Option<Saving>,
}

impl RowStore for RowsToSave {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.rows.groups(table)
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> tracewell_model::Result<Batch> {
        self.rows.read(table, group, columns)
    }
}

/// Rows are checked only as they are read, when it is too late to answer from the source.
struct CachedRows {
    rows: Box<dyn RowStore>,
    path: PathBuf,
}

impl RowStore for CachedRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.rows.groups(table)
    }

    fn totals(&self) -> &[tracewell_model::tables::TotalsRun] {
        self.rows.totals()
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> tracewell_model::Result<Batch> {
        self.rows.read(table, group, columns).map_err(|_| {
            _ = fs::remove_file(&self.path);
            let problem =
                "the cached copy of this trace was damaged, and has been removed; run the command again";
            std::io::Error::other(problem).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_is_of_the_trace_as_it_was_imported_and_is_there_once_that_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let entry = || Entry { folder: folder.path().into(), path: folder.path().join("a.twl") };
        let mut writer = tracewell_model::TraceWriter::default();
        writer.name("imported");
        let mut trace = entry().store_later(writer.seal().unwrap());
        let imported = std::mem::take(&mut trace.names);
        drop(trace);
        assert_eq!(entry().load().unwrap().names.strings, imported.strings);
    }

    #[test]
    fn trimming_removes_the_least_recently_used_and_only_our_own_files() {
        let folder = tempfile::tempdir().unwrap();
        for (hours, name) in
            ["new.twl", "used.twl", "old.twl", "left.partial", "notes.txt"].into_iter().enumerate()
        {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours as u64)).unwrap();
        }
        Entry { folder: folder.path().into(), path: folder.path().join("new.twl") }.trim(250);
        let mut left: Vec<_> =
            fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["new.twl", "notes.txt", "used.twl"]);
    }
}
