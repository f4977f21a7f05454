//! Works out which processes a recording covers when it starts.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{os, procfs};
use crate::{Error, Scope};

/// `PROC_PID_INIT_INO` in the kernel's `proc_ns.h`.
const FIRST_PID_NAMESPACE: u32 = 0xEFFF_FFFC;
const CGROUP2_SUPER_MAGIC: u64 = 0x6367_7270;

/// In the order of `enum scope` in `bpf/scope.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Command,
    Processes,
    Cgroup,
    Namespace,
    Machine,
}

pub struct Bounds {
    pub kind: Kind,
    pub pid_namespace: u32,
    /// The pids that were named and their descendants.
    pub members: Vec<u32>,
    /// When those had been listed. A later process with one of their pids is none of them.
    pub listed_ns: u64,
    pub cgroup: Option<(PathBuf, File)>,
    pub cgroup_id: u64,
}

impl Kind {
    pub fn is_tree(self) -> bool {
        matches!(self, Self::Command | Self::Processes)
    }
}

impl Bounds {
    pub fn of(scope: &Scope) -> Result<Self, Error> {
        let pid_namespace =
            std::fs::metadata("/proc/self/ns/pid").map_or(FIRST_PID_NAMESPACE, |about| about.ino() as u32);
        let of_kind = |kind| Self {
            kind,
            pid_namespace,
            members: Vec::new(),
            listed_ns: os::monotonic_ns(),
            cgroup: None,
            cgroup_id: 0,
        };
        Ok(match scope {
            Scope::Command => of_kind(Kind::Command),
            _ if !procfs::is_our_own() => {
                let problem = "/proc is that of another pid namespace; mount this one's, as `unshare --mount-proc` does";
                return Err(Error::Unavailable { what: "running processes".into(), problem: problem.into() });
            }
            Scope::All if pid_namespace == FIRST_PID_NAMESPACE => of_kind(Kind::Machine),
            Scope::All => of_kind(Kind::Namespace),
            Scope::Processes(pids) => {
                check_processes(pids)?;
                Self { members: with_descendants(pids), ..of_kind(Kind::Processes) }
            }
            Scope::Cgroup(path) => {
                let (path, folder) = open_cgroup(path)?;
                Self {
                    cgroup_id: folder.metadata()?.ino(),
                    cgroup: Some((path, folder)),
                    ..of_kind(Kind::Cgroup)
                }
            }
        })
    }

    /// With a time by which they had all started.
    pub fn running_processes(&self) -> (Vec<u32>, u64) {
        match (self.kind, &self.cgroup) {
            (Kind::Namespace | Kind::Machine, _) => (procfs::pids(), os::monotonic_ns()),
            (_, Some((folder, _))) => (pids_in_cgroup(folder), os::monotonic_ns()),
            (Kind::Processes, _) => {
                // They may have started more while the recorder was getting ready.
                let is_still_there = |pid: &u32| procfs::was_born_by(*pid, self.listed_ns);
                let members: Vec<u32> = self.members.iter().copied().filter(is_still_there).collect();
                (with_descendants(&members), os::monotonic_ns())
            }
            _ => (Vec::new(), self.listed_ns),
        }
    }
}

fn check_processes(pids: &[u32]) -> Result<(), Error> {
    for &pid in pids {
        let status = procfs::text(format!("/proc/{pid}/status")).filter(|_| pid != std::process::id());
        let problem = match status.and_then(|status| procfs::field(&status, "Tgid")) {
            Some(process) if process == u64::from(pid) => continue,
            Some(process) => format!("it is a thread of the process {process}"),
            None => "there is no such process".into(),
        };
        return Err(Error::Unavailable { what: format!("pid {pid}"), problem });
    }
    Ok(())
}

/// Parents come before their children.
fn with_descendants(pids: &[u32]) -> Vec<u32> {
    let stats: HashMap<u32, procfs::Stat> =
        procfs::pids().into_iter().filter_map(|pid| Some((pid, procfs::stat(pid, pid)?))).collect();
    let mut children: HashMap<u32, Vec<u32>> = HashMap::default();
    for (&pid, stat) in stats.iter().filter(|(pid, _)| !pids.contains(pid)) {
        // Or the parent ended while the list was being read, and its pid is another's.
        if stats.get(&stat.parent_pid).is_some_and(|parent| parent.start_ticks <= stat.start_ticks) {
            children.entry(stat.parent_pid).or_default().push(pid);
        }
    }
    children.values_mut().for_each(|pids| pids.sort_unstable());
    let mut members = pids.to_vec();
    members.sort_unstable_by_key(|pid| (stats.get(pid).map(|stat| stat.start_ticks), *pid));
    members.dedup();
    let mut next = 0;
    while let Some(&pid) = members.get(next) {
        members.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    members
}

/// `path` is a folder, or a name as /proc/PID/cgroup gives it.
fn open_cgroup(path: &Path) -> Result<(PathBuf, File), Error> {
    let roots = procfs::mounts().into_iter().filter(|mount| mount.kind == "cgroup2");
    let below_roots = roots.map(|mount| Path::new(&mount.place).join(path.strip_prefix("/").unwrap_or(path)));
    let open = |path: PathBuf| {
        let folder = File::open(&path).ok().filter(|_| path.is_dir())?;
        (rustix::fs::fstatfs(&folder).ok()?.f_type as u64 == CGROUP2_SUPER_MAGIC).then_some((path, folder))
    };
    std::iter::once(path.to_owned()).chain(below_roots).find_map(open).ok_or_else(|| Error::Unavailable {
        what: path.display().to_string(),
        problem: "it is not a cgroup of version 2, such as /system.slice/NAME.service".into(),
    })
}

fn pids_in_cgroup(folder: &Path) -> Vec<u32> {
    let own = procfs::text(folder.join("cgroup.procs")).unwrap_or_default();
    let own =
        own.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| ![0, std::process::id()].contains(pid));
    let below = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir());
    own.chain(below.flat_map(|folder| pids_in_cgroup(&folder))).collect()
}
