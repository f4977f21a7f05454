//! Sets of flags: xperf's groups, our presets, and what each flag brings along.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tracewell_model::flags::*;

/// Always recorded, since nothing has a name without them.
pub const ALWAYS: [&str; 2] = [PROC_THREAD, LOADER];

/// The flags that Linux can serve, and what each gives there.
pub const ON_LINUX: [(&str, &str); 23] = [
    (PROC_THREAD, "Processes and threads, with command lines and exit codes; always on"),
    (LOADER, "Binaries as they are mapped; always on, except in an overview"),
    (PROFILE, "CPU samples on a timer"),
    (PMC_PROFILE, "Samples on a performance counter: cycles, or those given with --pmc"),
    (CSWITCH, "Context switches: when each thread ran and waited"),
    (COMPACT_CSWITCH, "The same as CSWITCH"),
    (DISPATCHER, "Who woke whom, also from interrupts; adds CSWITCH"),
    (DISK_IO, "Disk requests, with latency, issuing thread and file"),
    (DISK_IO_INIT, "The same as DISK_IO"),
    (FILE_IO, "File operations, with whole paths, sizes, results and durations"),
    (FILE_IO_INIT, "The same as FILE_IO"),
    (FILENAME, "Paths, which disk and file rows always have"),
    (NETWORKTRACE, "TCP and UDP transfers and connections, with addresses"),
    (HARD_FAULTS, "Page faults that read from a disk"),
    (ALL_FAULTS, "Every page fault"),
    (SYSCALL, "System calls, with results and durations"),
    (DPC, "Soft interrupts"),
    (INTERRUPT, "Hard interrupts"),
    (VIRT_ALLOC, "Address space taken and given back: mmap, munmap, mremap, mprotect and brk"),
    (HEAP, "Blocks from malloc and their frees, sampled by bytes, in a command or with --pid"),
    (MEMINFO, "The machine's memory, each second"),
    (MEMINFO_WS, "Each process's memory, each second"),
    (PERF_COUNTER, "CPU use of the machine and of each process, and disk and network rates, each second"),
];

#[rustfmt::skip]
const ONLY_ON_WINDOWS: &[&str] = &[
    VAMAP, REGISTRY, ALPC, SPLIT_IO, MEMORY, FOOTPRINT, DRIVERS,
    REFSET, POOL, PRIORITY, SPINLOCK, CONTMEMGEN, SESSION, KQUEUE,
    INTERRUPT_STEER, IDLE_STATES, CPU_CONFIG, TIMER, CLOCKINT, KE_CLOCK, HAL_CLOCK,
    IPI, REG_HIVE, OPTICAL_IO, OPTICAL_IO_INIT, POWER, CC, FLT_IO_INIT,
    FLT_IO, FLT_FASTIO, FLT_IO_FAILURE, WDF_DPC, WDF_INTERRUPT, OB_HANDLE, OB_OBJECT,
    HIBERRUNDOWN,
];

pub const GROUPS: [(&str, &[&str]); 11] = [
    ("Base", &[DISK_IO, HARD_FAULTS, PROFILE, MEMINFO, MEMINFO_WS]),
    ("Diag", &[DISK_IO, HARD_FAULTS, DPC, INTERRUPT, CSWITCH, PERF_COUNTER, COMPACT_CSWITCH]),
    ("DiagEasy", &[DISK_IO, HARD_FAULTS, DPC, INTERRUPT, CSWITCH, PERF_COUNTER]),
    ("Latency", &[DISK_IO, HARD_FAULTS, DPC, INTERRUPT, CSWITCH, PROFILE]),
    ("FileIO", &[DISK_IO, HARD_FAULTS, FILE_IO, FILE_IO_INIT]),
    ("IOTrace", &[DISK_IO, HARD_FAULTS, CSWITCH]),
    ("ResumeTrace", &[DISK_IO, HARD_FAULTS, PROFILE, POWER]),
    ("SysProf", &[PROFILE]),
    ("Network", &[NETWORKTRACE]),
    ("ResidentSet", &[DISK_IO, HARD_FAULTS, MEMORY, MEMINFO, VAMAP, SESSION, VIRT_ALLOC]),
    (
        "ReferenceSet",
        &[HARD_FAULTS, MEMORY, FOOTPRINT, VIRT_ALLOC, MEMINFO, VAMAP, SESSION, REFSET, MEMINFO_WS],
    ),
];

/// Flags that xperf tells apart, and that are one source here. Each also brings the other.
const TWINS: [(&str, &str); 2] = [(DISK_IO_INIT, DISK_IO), (FILE_IO_INIT, FILE_IO)];
const NEEDS: [(&str, &str); 5] = [
    (COMPACT_CSWITCH, CSWITCH),
    (DISPATCHER, CSWITCH),
    (ALL_FAULTS, HARD_FAULTS),
    (DISK_IO, FILENAME),
    (FILE_IO, FILENAME),
];

/// The flags whose rows can have stacks.
const WITH_STACKS: &[&str] = &[
    PROFILE,
    PMC_PROFILE,
    CSWITCH,
    DISPATCHER,
    DISK_IO,
    FILE_IO,
    NETWORKTRACE,
    HARD_FAULTS,
    ALL_FAULTS,
    SYSCALL,
    DPC,
    INTERRUPT,
    VIRT_ALLOC,
    HEAP,
];

/// Every flag of xperf's, those that Linux can serve first.
pub fn names() -> impl Iterator<Item = &'static str> {
    ON_LINUX.iter().map(|(flag, _)| *flag).chain(ONLY_ON_WINDOWS.iter().copied())
}

pub struct Preset {
    pub name: &'static str,
    pub purpose: &'static str,
    with_stacks: &'static [&'static str],
    without_stacks: &'static [&'static str],
}

pub const DOTNET: &str = "dotnet";
pub const OVERVIEW: &str = "overview";

/// The first is the default.
pub const PRESETS: [Preset; 8] = [
    Preset { name: "cpu", purpose: "Where CPU time goes", with_stacks: &[PROFILE], without_stacks: &[] },
    Preset {
        name: "waits",
        purpose: "Where threads wait, and who wakes them",
        with_stacks: &[PROFILE, CSWITCH, DISPATCHER],
        without_stacks: &[],
    },
    Preset {
        name: "io",
        purpose: "Files and disks",
        with_stacks: &[PROFILE, DISK_IO, FILE_IO, HARD_FAULTS],
        without_stacks: &[],
    },
    Preset {
        name: "network",
        purpose: "TCP and UDP",
        with_stacks: &[PROFILE, NETWORKTRACE],
        without_stacks: &[],
    },
    Preset {
        name: "memory",
        purpose: "Who takes and touches memory",
        with_stacks: &[PROFILE, HEAP, VIRT_ALLOC, ALL_FAULTS, HARD_FAULTS],
        without_stacks: &[MEMINFO, MEMINFO_WS],
    },
    Preset {
        name: DOTNET,
        purpose: "CPU time, collections, allocations, exceptions, locks and tasks of a .NET program",
        with_stacks: &[PROFILE],
        without_stacks: &[MEMINFO_WS, PERF_COUNTER],
    },
    Preset {
        name: "general",
        purpose: "A first look at any slowness",
        with_stacks: &[PROFILE, CSWITCH, DISPATCHER, DISK_IO, NETWORKTRACE, HARD_FAULTS],
        without_stacks: &[FILE_IO, MEMINFO, MEMINFO_WS, PERF_COUNTER],
    },
    Preset {
        name: OVERVIEW,
        purpose: "Processes and counters, for hours",
        with_stacks: &[],
        without_stacks: &[MEMINFO, MEMINFO_WS, PERF_COUNTER],
    },
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    pub fn stacks(&self) -> Flags {
        Flags::of(self.with_stacks.iter().copied())
    }

    pub fn flags(&self) -> Flags {
        Flags::of(self.with_stacks.iter().chain(self.without_stacks).copied())
    }
}

/// A set of flags, by their upper-case names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(BTreeSet<String>);

impl Flags {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(String::from).collect())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(flag)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn add(&mut self, flag: &str) {
        self.0.insert(flag.into());
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }

    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self::of(self.iter().filter(|flag| keep(flag)))
    }

    /// With the flags that these bring along.
    pub fn completed(&self) -> Self {
        let mut all = Self::of(self.iter().chain(ALWAYS));
        for (flag, brought) in TWINS.into_iter().chain(NEEDS).chain(TWINS.map(|(one, other)| (other, one))) {
            if all.has(flag) {
                all.add(brought);
            }
        }
        all
    }

    /// Of these flags, those that have stacks if stacks were `asked` for these.
    pub fn with_stacks(&self, asked: &Flags) -> Self {
        let is_asked = |flag: &str| {
            asked.iter().any(|asked| source_of(asked) == flag) || flag == HARD_FAULTS && asked.has(ALL_FAULTS)
        };
        // A sample without its stack would say nothing.
        self.filtered(|flag| {
            [PROFILE, PMC_PROFILE].contains(&flag)
                || WITH_STACKS.contains(&source_of(flag)) && is_asked(source_of(flag))
        })
    }
}

/// The flag that stands for a flag's source.
pub fn source_of(flag: &str) -> &str {
    TWINS
        .into_iter()
        .chain([(COMPACT_CSWITCH, CSWITCH)])
        .find(|(twin, _)| *twin == flag)
        .map_or(flag, |(_, main)| main)
}
