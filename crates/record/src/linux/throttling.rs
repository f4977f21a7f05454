//! How long the cgroups of the recorded processes were stopped for having used up their CPU limit.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use tracewell_model::ProcessId;
use tracewell_model::tables::Counter;

use super::counters::Reading;
use super::procfs::{self, Mount};

const FIRST_INTERVAL_NS: i64 = 100_000_000;
const INTERVAL_NS: i64 = 1_000_000_000;
/// A process is mostly put into its cgroup as it starts. Later it is asked only at every this many readings.
const READINGS_APART: u32 = 10;
const EARLY_READINGS: u32 = 4;

/// What a cgroup with a limit says of itself.
#[derive(Clone, Copy)]
struct Statistics {
    quota_ns: f64,
    period_ns: f64,
    throttled_periods: f64,
    /// Summed over the CPUs.
    throttled_ns: f64,
}

impl Statistics {
    /// `None` if it has no limit. Versions 1 and 2 of cgroups spell it differently.
    fn read(group: &Path) -> Option<Self> {
        let text = |name| procfs::text(group.join(name));
        let limit =
            text("cpu.max").or_else(|| Some(text("cpu.cfs_quota_us")? + &text("cpu.cfs_period_us")?))?;
        let mut microseconds = limit.split_whitespace().map(|word| word.parse::<u64>().ok());
        let (quota_us, period_us) = (microseconds.next()??, microseconds.next()??);
        let counts = text("cpu.stat")?.replace(' ', ":");
        let count = |name| procfs::field(&counts, name).map(|count| count as f64);
        Some(Self {
            quota_ns: quota_us as f64 * 1e3,
            period_ns: period_us as f64 * 1e3,
            throttled_periods: count("nr_throttled")?,
            throttled_ns: count("throttled_usec").map(|us| us * 1e3).or_else(|| count("throttled_time"))?,
        })
    }

    /// In each such period it ran for its quota and was then stopped, on the same CPUs.
    fn stopped_ns_since(&self, earlier: &Self) -> f64 {
        let periods = self.throttled_periods - earlier.throttled_periods;
        let throttled_ns = self.throttled_ns - earlier.throttled_ns;
        if periods <= 0.0 || throttled_ns <= 0.0 {
            return 0.0;
        }
        periods * self.period_ns * throttled_ns / (throttled_ns + periods * self.quota_ns)
    }
}

#[derive(Default)]
struct Member {
    readings: u32,
    /// Its cgroup and those above it that have a limit.
    limited: Vec<PathBuf>,
}

pub struct Throttling {
    pub due_ns: i64,
    read_ns: i64,
    /// The root of each mount that has the CPU controller, and its place.
    hierarchies: Vec<(String, PathBuf)>,
    members: HashMap<ProcessId, Member>,
    latest: HashMap<PathBuf, Statistics>,
}

impl Throttling {
    pub fn new(mounts: &[Mount]) -> Self {
        let has_cpu = |mount: &&Mount| match &*mount.kind {
            "cgroup" => Path::new(&mount.place).join("cpu.cfs_quota_us").exists(),
            "cgroup2" => procfs::text(Path::new(&mount.place).join("cgroup.controllers"))
                .is_some_and(|names| names.split_whitespace().any(|name| name == "cpu")),
            _ => false,
        };
        let hierarchies: Vec<_> = mounts
            .iter()
            .filter(has_cpu)
            .map(|mount| (mount.root.clone(), mount.place.clone().into()))
            .collect();
        let due_ns = if hierarchies.is_empty() { i64::MAX } else { FIRST_INTERVAL_NS };
        Self { due_ns, read_ns: 0, hierarchies, members: HashMap::default(), latest: HashMap::default() }
    }

    /// The folder of the cgroup that controls a process's CPU time, and the top of its hierarchy.
    fn group_of(&self, pid: u32) -> Option<(PathBuf, &Path)> {
        let text = procfs::text(procfs::folder_of(pid)?.join("cgroup"))?;
        let path_for = |wanted: &str| {
            let mut lines = text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines
                .find(|(names, _)| names.split(',').any(|name| name == wanted))
                .map(|(_, path)| Path::new(path))
        };
        let path = path_for("cpu").or_else(|| path_for(""))?;
        self.hierarchies
            .iter()
            .find_map(|(root, place)| Some((place.join(path.strip_prefix(root).ok()?), &**place)))
    }

    /// Only processes under a limit have readings.
    pub fn read(&mut self, now_ns: i64, processes: &[(u32, ProcessId)]) -> Vec<Reading> {
        self.due_ns = now_ns + (now_ns / 2).clamp(FIRST_INTERVAL_NS, INTERVAL_NS);
        let elapsed_ns = (now_ns - std::mem::replace(&mut self.read_ns, now_ns)).max(1) as f64;
        let mut earlier_members = std::mem::take(&mut self.members);
        let mut groups: HashMap<PathBuf, Option<Statistics>> = HashMap::default();
        let mut read = |group: &Path| *groups.entry(group.into()).or_insert_with(|| Statistics::read(group));
        let mut readings = Vec::new();
        for &(pid, row) in processes {
            let mut member = earlier_members.remove(&row).unwrap_or_default();
            if (member.readings < EARLY_READINGS || member.readings.is_multiple_of(READINGS_APART))
                && let Some((group, top)) = self.group_of(pid)
            {
                let above = group.ancestors().take_while(|group| group.starts_with(top));
                member.limited = above.filter(|group| read(group).is_some()).map(Into::into).collect();
            }
            member.readings += 1;
            let stopped = member.limited.iter().filter_map(|group| {
                let now = read(group)?;
                Some((now.stopped_ns_since(self.latest.get(group)?), now))
            });
            if let Some((stopped_ns, limit)) = stopped.max_by(|a, b| a.0.total_cmp(&b.0)) {
                readings.push((Counter::CPU_LIMIT, Some(row), 100.0 * limit.quota_ns / limit.period_ns));
                readings.push((
                    Counter::CPU_THROTTLED,
                    Some(row),
                    (100.0 * stopped_ns / elapsed_ns).min(100.0).round(),
                ));
            }
            self.members.insert(row, member);
        }
        self.latest =
            groups.into_iter().filter_map(|(group, statistics)| Some((group, statistics?))).collect();
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_give_the_time_for_which_the_whole_group_stood_still() {
        let read = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
            Statistics::read(folder.path())
        };
        let stopped_ms = |files: &[(&str, &str)]| {
            let now = read(files).unwrap();
            now.stopped_ns_since(&Statistics { throttled_periods: 0.0, throttled_ns: 0.0, ..now }) / 1e6
        };
        // Two threads that may have one CPU stand still for half of each period, both at once.
        let counts = "nr_periods 10\nnr_throttled 10\nthrottled_usec 1000000\n";
        assert_eq!(stopped_ms(&[("cpu.max", "100000 100000\n"), ("cpu.stat", counts)]), 500.0);
        let counts = "nr_periods 10\nnr_throttled 10\nthrottled_time 800000000\n";
        let period = ("cpu.cfs_period_us", "100000\n");
        assert_eq!(stopped_ms(&[("cpu.cfs_quota_us", "20000\n"), period, ("cpu.stat", counts)]), 800.0);
        assert!(read(&[("cpu.cfs_quota_us", "-1\n"), period, ("cpu.stat", counts)]).is_none());
        assert!(read(&[("cpu.max", "max 100000\n"), ("cpu.stat", counts)]).is_none());
    }
}
