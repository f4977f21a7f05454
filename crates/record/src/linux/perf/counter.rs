//! The performance counters that can be sampled, by perf's names.

use std::str::FromStr;

use perf_event_open_sys::bindings as abi;

#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub name: &'static str,
    pub(super) kind: u32,
    pub(super) config: u64,
    /// How many counts one sample stands for.
    pub period: u64,
}

const fn hardware(name: &'static str, config: u32, period: u64) -> Counter {
    Counter { name, kind: abi::PERF_TYPE_HARDWARE, config: config as u64, period }
}

const fn software(name: &'static str, config: u32) -> Counter {
    Counter { name, kind: abi::PERF_TYPE_SOFTWARE, config: config as u64, period: 1 }
}

impl Counter {
    pub const FAULTS: Self = software("page-faults", abi::PERF_COUNT_SW_PAGE_FAULTS);
    pub const MAJOR_FAULTS: Self = software("major-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    pub const MINOR_FAULTS: Self = software("minor-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MIN);

    /// The first is the default. The periods give a busy CPU about a thousand samples a second.
    pub const ALL: [Self; 9] = [
        hardware("cycles", abi::PERF_COUNT_HW_CPU_CYCLES, 3_000_000),
        hardware("instructions", abi::PERF_COUNT_HW_INSTRUCTIONS, 3_000_000),
        hardware("branches", abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 500_000),
        hardware("branch-misses", abi::PERF_COUNT_HW_BRANCH_MISSES, 20_000),
        hardware("cache-references", abi::PERF_COUNT_HW_CACHE_REFERENCES, 100_000),
        hardware("cache-misses", abi::PERF_COUNT_HW_CACHE_MISSES, 20_000),
        Self::FAULTS,
        Self::MAJOR_FAULTS,
        Self::MINOR_FAULTS,
    ];
}

impl FromStr for Counter {
    type Err = String;

    /// `NAME` or `NAME:PERIOD`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, period) = text.split_once(':').map_or((text, None), |(name, period)| (name, Some(period)));
        let counter = Self::ALL.into_iter().find(|counter| counter.name.eq_ignore_ascii_case(name));
        let counter = counter
            .ok_or_else(|| format!("choose from {}", Self::ALL.map(|counter| counter.name).join(", ")))?;
        let period =
            period.map_or(Some(counter.period), |period| period.parse().ok().filter(|period| *period > 0));
        Ok(Self { period: period.ok_or("its period must be a whole number above 0")?, ..counter })
    }
}
