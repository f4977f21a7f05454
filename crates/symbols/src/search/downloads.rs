//! Keeps the downloads in our own cache within a size, by removing those that were used longest ago.
//!
//! A download has a slip in `used/`, which holds its path and bears the time of its last use. Nothing without a
//! slip is removed, so a user's own symbol store is safe even if it is named as the cache.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

pub const MOST_CACHED_BYTES: u64 = 10 << 30;
/// A server's word that it lacks a file is believed for this long.
const MISSING_FOR: Duration = Duration::from_secs(600);
const SLIPS: &str = "used";
const MISSING: &str = "missing";

pub struct Downloads<'a>(pub &'a Path);

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|about| about.modified()).ok()
}

fn is_recent(mark: &Path) -> bool {
    modified(mark).and_then(|time| time.elapsed().ok()).is_some_and(|age| age < MISSING_FOR)
}

impl Downloads<'_> {
    fn mark(&self, folder: &str, text: &str) -> PathBuf {
        self.0.join(folder).join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes())))
    }

    fn marks(&self, folder: &str) -> impl Iterator<Item = PathBuf> {
        let is_mark = |name: &str| name.len() == 16 && name.bytes().all(|digit| digit.is_ascii_hexdigit());
        let entries = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_mark)).map(|entry| entry.path())
    }

    pub fn was_missing(&self, url: &str) -> bool {
        is_recent(&self.mark(MISSING, url))
    }

    pub fn note_missing(&self, url: &str) {
        // About one time in sixteen, so that the work does not grow with the square of their number.
        let mark = self.mark(MISSING, url);
        if mark.as_os_str().as_encoded_bytes().ends_with(b"0") {
            self.marks(MISSING).filter(|mark| !is_recent(mark)).for_each(|mark| _ = fs::remove_file(mark));
        }
        _ = fs::create_dir_all(self.0.join(MISSING)).and_then(|()| fs::File::create(mark));
    }

    /// `None` for a file in a cache that the symbol path names, which other tools share.
    fn slip<'p>(&self, file: &'p Path) -> Option<(PathBuf, &'p str)> {
        let inside = file.strip_prefix(self.0).ok()?.to_str()?;
        Some((self.mark(SLIPS, inside), inside))
    }

    pub fn note_use(&self, file: &Path) {
        if let Some((slip, inside)) = self.slip(file).filter(|(slip, _)| slip.exists()) {
            _ = fs::write(slip, inside);
        }
    }

    /// Makes room for a new download, which itself stays.
    pub fn add(&self, file: &Path, most_bytes: u64) {
        let Some((slip, inside)) = self.slip(file) else { return };
        _ = fs::create_dir_all(self.0.join(SLIPS)).and_then(|()| fs::write(&slip, inside));
        let mut others: Vec<PathBuf> = self.marks(SLIPS).filter(|other| *other != slip).collect();
        others.sort_by_cached_key(|other| std::cmp::Reverse(modified(other)));
        let bytes_of = |file: &Path| file.metadata().map_or(0, |about| about.len());
        let mut total = bytes_of(file);
        for other in others {
            let Some(download) = self.named_by(&other) else { continue };
            total += bytes_of(&download);
            if total > most_bytes {
                _ = fs::remove_file(&download);
                _ = fs::remove_file(other);
                // Only empty folders can be removed.
                let folders = download.ancestors().skip(1).take_while(|folder| *folder != self.0);
                folders.for_each(|folder| _ = fs::remove_dir(folder));
            }
        }
    }

    fn named_by(&self, slip: &Path) -> Option<PathBuf> {
        let inside = fs::read_to_string(slip).ok()?;
        let stays_inside = Path::new(&inside).components().all(|part| matches!(part, Component::Normal(_)));
        (stays_inside && self.mark(SLIPS, &inside) == slip).then(|| self.0.join(inside))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_download_goes_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let downloads = Downloads(folder.path());
        let put = |name: &str| {
            let file = folder.path().join(name).join("key/file");
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, [0; 100]).unwrap();
            file
        };
        let [users, used, unused, new] = ["users", "used", "unused", "new"].map(put);
        for (file, hours) in [(&used, 2), (&unused, 1)] {
            downloads.add(file, 250);
            let slip = fs::File::options().append(true).open(downloads.slip(file).unwrap().0).unwrap();
            slip.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours)).unwrap();
        }
        downloads.note_use(&used);
        downloads.note_use(&users);
        downloads.add(&new, 250);
        assert!(users.exists() && used.exists() && new.exists() && !folder.path().join("unused").exists());
    }
}
