//! The machine's CPUs: all of them, not only ours, since a command may widen its affinity.

use super::pace::Pace;
use super::procfs;

fn listed(kind: &str) -> Option<Vec<u16>> {
    parse_list(&procfs::text(format!("/sys/devices/system/cpu/{kind}"))?)
}

pub fn online() -> Vec<u16> {
    listed("online").unwrap_or_else(|| {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
        (0..rustix::thread::CpuSet::MAX_CPU)
            .filter(|&cpu| allowed.is_set(cpu))
            .map(|cpu| cpu as u16)
            .collect()
    })
}

/// With those that are offline.
pub fn present() -> Vec<u16> {
    listed("present").unwrap_or_else(online)
}

/// Notices those that come online.
pub struct Arrivals {
    online: Vec<u16>,
    pace: Pace,
}

impl Arrivals {
    pub fn from_now() -> Self {
        Self { online: online(), pace: Pace::default() }
    }

    /// Those since the last call.
    pub fn take(&mut self) -> Vec<u16> {
        if !self.pace.is_due() {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.online, online());
        self.online.iter().copied().filter(|cpu| before.binary_search(cpu).is_err()).collect()
    }
}

/// Reads a list such as `0-3,8`.
fn parse_list(list: &str) -> Option<Vec<u16>> {
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u16>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_lists_may_have_gaps() {
        assert_eq!(super::parse_list("0-2,5,8-9\n"), Some(vec![0, 1, 2, 5, 8, 9]));
        assert_eq!(super::parse_list(""), None);
    }
}
