//! Holds on to the perf maps of processes in containers, which have a /tmp and pids of their own.
//!
//! Such a folder can be reached only while the process lives, so it is opened as soon as the process has generated
//! code. The map is copied into the journal's folder once the process has ended, and whenever a file is to be saved.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use tracewell_store::journal::{give_to, no_links};

use super::procfs;
use super::tasks::Tasks;
use crate::capture::Occasion;
use crate::generated_code::Owner;
use crate::{perf_maps, sudo};

struct Watched {
    owner: Owner,
    folder: File,
    inner_pid: u32,
    /// When its process started, if that was during the recording.
    started_unix_ns: Option<i64>,
    latest_copy: Option<PathBuf>,
}

pub struct ContainerMaps {
    journal: PathBuf,
    watched: Vec<Watched>,
    /// Of the processes that have ended.
    last_copies: Vec<PathBuf>,
    copies_made: u32,
}

impl ContainerMaps {
    pub fn new(journal: &Path) -> Self {
        Self { journal: journal.into(), watched: Vec::new(), last_copies: Vec::new(), copies_made: 0 }
    }

    pub fn watch(&mut self, owner: Owner, started_unix_ns: Option<i64>, tasks: &Tasks) -> Option<()> {
        let folder = no_links::open_folder(&procfs::folder_of(owner.pid)?.join("root/tmp")).ok()?;
        let inner_pid = procfs::inner_pid(owner.pid)?;
        let identity =
            |about: io::Result<std::fs::Metadata>| about.ok().map(|about| (about.dev(), about.ino()));
        let is_where_we_look =
            inner_pid == owner.pid && identity(folder.metadata()) == identity(Path::new("/tmp").metadata());
        if !is_where_we_look && tasks.is_current(owner.pid) {
            self.watched.push(Watched { owner, folder, inner_pid, started_unix_ns, latest_copy: None });
        }
        Some(())
    }

    fn copy(&mut self, watched: &mut Watched) -> Option<()> {
        // What is in there is the container's to choose, so no link is followed.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let name = format!("perf-{}.map", watched.inner_pid);
        let mut map = File::from(rustix::fs::openat(&watched.folder, name, flags, Mode::empty()).ok()?);
        perf_maps::was_written_within(&map, watched.started_unix_ns, None).then_some(())?;
        self.copies_made += 1;
        let path = self.journal.join(perf_maps::name_of_copy(watched.owner, self.copies_made));
        let mut copy = no_links::create(&path).ok()?;
        _ = give_to(sudo::caller(), &copy);
        _ = io::copy(&mut map, &mut copy);
        no_links::remove(&watched.latest_copy.replace(path)?).ok()
    }

    /// Takes the last copies of the programs that have ended.
    pub fn advance(&mut self, tasks: &Tasks) {
        let has_ended = |watched: &mut Watched| {
            let process = tasks.get(watched.owner.pid).filter(|process| !process.threads.is_empty());
            process.is_none_or(|process| process.space.owner != watched.owner)
        };
        for mut watched in self.watched.extract_if(.., has_ended).collect::<Vec<_>>() {
            self.copy(&mut watched);
            self.last_copies.extend(watched.latest_copy);
        }
    }

    /// Unless it is for a snapshot, the copies are the caller's to remove.
    pub fn hand_over(&mut self, occasion: Occasion) -> Vec<PathBuf> {
        let mut watched = std::mem::take(&mut self.watched);
        watched.iter_mut().for_each(|watched| _ = self.copy(watched));
        let latest = watched.iter().filter_map(|watched| watched.latest_copy.clone());
        let copies = latest.chain(self.last_copies.iter().cloned()).collect();
        if occasion != Occasion::Snapshot {
            watched.iter_mut().for_each(|watched| watched.latest_copy = None);
            self.last_copies.clear();
        }
        self.watched = watched;
        copies
    }
}
