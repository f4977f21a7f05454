//! What to record, in xperf's words: flags, their groups, and our presets.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const LOADER: &str = "LOADER";
pub const PROFILE: &str = "PROFILE";
pub const PMC_PROFILE: &str = "PMC_PROFILE";
pub const CSWITCH: &str = "CSWITCH";
pub const DISPATCHER: &str = "DISPATCHER";
pub const DISK_IO: &str = "DISK_IO";
pub const FILE_IO: &str = "FILE_IO";
pub const NETWORKTRACE: &str = "NETWORKTRACE";
pub const HARD_FAULTS: &str = "HARD_FAULTS";
pub const ALL_FAULTS: &str = "ALL_FAULTS";
pub const SYSCALL: &str = "SYSCALL";
pub const DPC: &str = "DPC";
pub const INTERRUPT: &str = "INTERRUPT";
pub const VIRT_ALLOC: &str = "VIRT_ALLOC";
pub const HEAP: &str = "HEAP";
pub const MEMINFO: &str = "MEMINFO";
pub const MEMINFO_WS: &str = "MEMINFO_WS";
pub const PERF_COUNTER: &str = "PERF_COUNTER";

/// Always recorded, since nothing has a name without them.
pub const ALWAYS: [&str; 2] = ["PROC_THREAD", LOADER];

/// The flags that Linux can serve, and what each gives there.
pub const ON_LINUX: [(&str, &str); 23] = [
    ("PROC_THREAD", "Processes and threads, with command lines and exit codes; always on"),
    (LOADER, "Binaries as they are mapped; always on, except in an overview"),
    (PROFILE, "CPU samples on a timer"),
    (PMC_PROFILE, "Samples on a performance counter: cycles, or those given with --pmc"),
    (CSWITCH, "Context switches: when each thread ran and waited"),
    ("COMPACT_CSWITCH", "The same as CSWITCH"),
    (DISPATCHER, "Who woke whom, also from interrupts; adds CSWITCH"),
    (DISK_IO, "Disk requests, with latency, issuing thread and file"),
    ("DISK_IO_INIT", "The same as DISK_IO"),
    (FILE_IO, "File operations, with whole paths, sizes, results and durations"),
    ("FILE_IO_INIT", "The same as FILE_IO"),
    ("FILENAME", "Paths, which disk and file rows always have"),
    (NETWORKTRACE, "TCP and UDP transfers and connections, with addresses"),
    (HARD_FAULTS, "Page faults that read from a disk"),
    (ALL_FAULTS, "Every page fault"),
    (SYSCALL, "System calls, with results and durations"),
    (DPC, "Soft interrupts"),
    (INTERRUPT, "Hard interrupts"),
    (VIRT_ALLOC, "Address space taken and given back: mmap, munmap, mremap and brk"),
    (HEAP, "Blocks from malloc and their frees, sampled by bytes, in a command or with --pid"),
    (MEMINFO, "The machine's memory, each second"),
    (MEMINFO_WS, "Each process's memory, each second"),
    (PERF_COUNTER, "CPU use of the machine and of each process, and disk and network rates, each second"),
];

const ONLY_ON_WINDOWS: &str = "VAMAP REGISTRY ALPC SPLIT_IO MEMORY FOOTPRINT DRIVERS REFSET POOL PRIORITY SPINLOCK \
    CONTMEMGEN SESSION KQUEUE INTERRUPT_STEER IDLE_STATES CPU_CONFIG TIMER CLOCKINT KE_CLOCK HAL_CLOCK IPI REG_HIVE \
    OPTICAL_IO OPTICAL_IO_INIT POWER CC FLT_IO_INIT FLT_IO FLT_FASTIO FLT_IO_FAILURE WDF_DPC WDF_INTERRUPT OB_HANDLE \
    OB_OBJECT HIBERRUNDOWN";

pub const GROUPS: [(&str, &str); 11] = [
    ("Base", "DISK_IO+HARD_FAULTS+PROFILE+MEMINFO+MEMINFO_WS"),
    ("Diag", "DISK_IO+HARD_FAULTS+DPC+INTERRUPT+CSWITCH+PERF_COUNTER+COMPACT_CSWITCH"),
    ("DiagEasy", "DISK_IO+HARD_FAULTS+DPC+INTERRUPT+CSWITCH+PERF_COUNTER"),
    ("Latency", "DISK_IO+HARD_FAULTS+DPC+INTERRUPT+CSWITCH+PROFILE"),
    ("FileIO", "DISK_IO+HARD_FAULTS+FILE_IO+FILE_IO_INIT"),
    ("IOTrace", "DISK_IO+HARD_FAULTS+CSWITCH"),
    ("ResumeTrace", "DISK_IO+HARD_FAULTS+PROFILE+POWER"),
    ("SysProf", "PROFILE"),
    ("Network", "NETWORKTRACE"),
    ("ResidentSet", "DISK_IO+HARD_FAULTS+MEMORY+MEMINFO+VAMAP+SESSION+VIRT_ALLOC"),
    ("ReferenceSet", "HARD_FAULTS+MEMORY+FOOTPRINT+VIRT_ALLOC+MEMINFO+VAMAP+SESSION+REFSET+MEMINFO_WS"),
];

/// Flags that xperf tells apart, and that are one source here. Each also brings the other.
const TWINS: [(&str, &str); 2] = [("DISK_IO_INIT", DISK_IO), ("FILE_IO_INIT", FILE_IO)];
const NEEDS: [(&str, &str); 5] = [
    ("COMPACT_CSWITCH", CSWITCH),
    (DISPATCHER, CSWITCH),
    (ALL_FAULTS, HARD_FAULTS),
    (DISK_IO, "FILENAME"),
    (FILE_IO, "FILENAME"),
];

/// The flags whose rows can have stacks.
const WITH_STACKS: &str = "PROFILE+PMC_PROFILE+CSWITCH+DISPATCHER+DISK_IO+FILE_IO+NETWORKTRACE+HARD_FAULTS+ALL_FAULTS+SYSCALL+DPC+INTERRUPT+VIRT_ALLOC+HEAP";

/// Every flag of xperf's, those that Linux can serve first.
pub fn names() -> impl Iterator<Item = &'static str> {
    ON_LINUX.iter().map(|(flag, _)| *flag).chain(ONLY_ON_WINDOWS.split(' '))
}

pub struct Preset {
    pub name: &'static str,
    pub purpose: &'static str,
    with_stacks: &'static str,
    without_stacks: &'static str,
}

const fn preset(
    name: &'static str,
    purpose: &'static str,
    with_stacks: &'static str,
    without_stacks: &'static str,
) -> Preset {
    Preset { name, purpose, with_stacks, without_stacks }
}

pub const DOTNET: &str = "dotnet";
pub const OVERVIEW: &str = "overview";

/// The first is the default.
pub const PRESETS: [Preset; 8] = [
    preset("cpu", "Where CPU time goes", "PROFILE", ""),
    preset("waits", "Where threads wait, and who wakes them", "PROFILE+CSWITCH+DISPATCHER", ""),
    preset("io", "Files and disks", "PROFILE+DISK_IO+FILE_IO+HARD_FAULTS", ""),
    preset("network", "TCP and UDP", "PROFILE+NETWORKTRACE", ""),
    preset(
        "memory",
        "Who takes and touches memory",
        "PROFILE+HEAP+VIRT_ALLOC+ALL_FAULTS+HARD_FAULTS",
        "MEMINFO+MEMINFO_WS",
    ),
    preset(
        DOTNET,
        "CPU time, collections, allocations, exceptions, locks and tasks of a .NET program",
        "PROFILE",
        "MEMINFO_WS+PERF_COUNTER",
    ),
    preset(
        "general",
        "A first look at any slowness",
        "PROFILE+CSWITCH+DISPATCHER+DISK_IO+NETWORKTRACE+HARD_FAULTS",
        "FILE_IO+MEMINFO+MEMINFO_WS+PERF_COUNTER",
    ),
    preset(OVERVIEW, "Processes and counters, for hours", "", "MEMINFO+MEMINFO_WS+PERF_COUNTER"),
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    pub fn stacks(&self) -> Flags {
        Flags::of(self.with_stacks.split('+'))
    }

    pub fn flags(&self) -> Flags {
        Flags::of(self.with_stacks.split('+').chain(self.without_stacks.split('+')))
    }
}

/// A set of flags, by their upper-case names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(BTreeSet<String>);

impl Flags {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().filter(|name| !name.is_empty()).map(String::from).collect())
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
        let can = Self::of(WITH_STACKS.split('+'));
        let is_asked = |flag: &str| {
            asked.iter().any(|asked| source_of(asked) == flag) || flag == HARD_FAULTS && asked.has(ALL_FAULTS)
        };
        // A sample without its stack would say nothing.
        self.filtered(|flag| flag.ends_with(PROFILE) || can.has(source_of(flag)) && is_asked(source_of(flag)))
    }

    pub fn apply(&mut self, change: &FlagChange) {
        self.0.extend(change.added.0.iter().cloned());
        self.0.retain(|flag| !change.removed.iter().any(|removed| source_of(removed) == source_of(flag)));
    }
}

/// The flag that stands for a flag's source.
pub fn source_of(flag: &str) -> &str {
    TWINS.into_iter().chain([NEEDS[0]]).find(|(twin, _)| *twin == flag).map_or(flag, |(_, main)| main)
}

/// Flags and groups as typed: joined by `+` or a comma, in any letter case; one after `-` is taken away.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlagChange {
    pub added: Flags,
    pub removed: Flags,
    /// `all` was among them, which for stacks means every flag that is on.
    pub has_all: bool,
}

impl FromStr for FlagChange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut change = Self::default();
        let text = text.replace('-', "+-");
        for word in text.split(['+', ',']).map(str::trim).filter(|word| !word.is_empty()) {
            match word.strip_prefix('-') {
                Some(name) => change.removed.0.extend(flags_named(name.trim())?.0),
                None if word.eq_ignore_ascii_case("all") => change.has_all = true,
                None => change.added.0.extend(flags_named(word)?.0),
            }
        }
        if change == Self::default() {
            return Err("name at least one flag, as in PROFILE+CSWITCH".into());
        }
        Ok(change)
    }
}

fn flags_named(name: &str) -> Result<Flags, String> {
    let is_it = |known: &str| known.eq_ignore_ascii_case(name);
    let flag = names().find(|flag| is_it(flag));
    let walked =
        crate::stack_events::find(name).and_then(|event| event.flag).filter(|flag| !ALWAYS.contains(flag));
    let group = GROUPS.iter().find(|(group, _)| is_it(group)).map(|(_, flags)| *flags);
    let flags = flag.or(group).or(walked).ok_or_else(|| match Preset::named(name) {
        Some(preset) => format!("`{name}` is a preset and not a flag: use --preset {}", preset.name),
        None => format!("`{name}` is not a flag or a group; `tracewell providers` lists them"),
    })?;
    Ok(Flags::of(flags.split('+')))
}

/// The flags and the stacks that a preset, `--on` and `--stacks` come to. Asking for a flag's stacks turns it on.
pub fn choose(preset: Option<&Preset>, on: &[FlagChange], stacks: &[FlagChange]) -> (Flags, Flags) {
    let names_any = on.iter().any(|change| change.has_all || change.added != Flags::default());
    let preset = preset.or((!names_any).then_some(&PRESETS[0]));
    let (mut flags, mut with_stacks) =
        preset.map(|preset| (preset.flags(), preset.stacks())).unwrap_or_default();
    for change in on {
        if change.has_all {
            flags.0.extend(ON_LINUX.iter().map(|(flag, _)| flag.to_string()));
        }
        flags.apply(change);
    }
    for change in stacks {
        flags.0.extend(change.added.0.iter().cloned());
        if change.has_all {
            with_stacks = flags.completed();
        }
        with_stacks.apply(change);
    }
    (flags, with_stacks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(preset: &str, on: &[&str], stacks: &[&str]) -> (String, String) {
        let parse = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| text.parse().unwrap()));
        let (flags, stacks) = choose(Preset::named(preset), &parse(on), &parse(stacks));
        (flags.to_vec().join("+"), flags.completed().with_stacks(&stacks).to_vec().join("+"))
    }

    #[test]
    fn flags_add_to_a_preset_and_replace_the_default() {
        for (preset, on, stacks, expected) in [
            ("", &[][..], &[][..], ("PROFILE", "PROFILE")),
            ("", &["network, syscall"], &[], ("NETWORKTRACE+SYSCALL", "")),
            ("", &["iotrace-Hard_Faults"], &["all-CSwitch"], ("CSWITCH+DISK_IO", "DISK_IO+DISK_IO_INIT")),
            ("", &[], &["ReadyThread"], ("DISPATCHER+PROFILE", "DISPATCHER+PROFILE")),
            ("waits", &["-profile+registry"], &["-dispatcher"], ("CSWITCH+DISPATCHER+REGISTRY", "CSWITCH")),
        ] {
            assert_eq!(chosen(preset, on, stacks), (expected.0.into(), expected.1.into()));
        }
    }

    #[test]
    fn every_group_and_preset_names_real_flags_and_nothing_else_is_one() {
        let presets = PRESETS.iter().flat_map(|preset| preset.flags().to_vec());
        for flags in GROUPS.iter().map(|(_, flags)| flags.to_string()).chain(presets) {
            assert!(flags.parse::<FlagChange>().is_ok(), "{flags}");
        }
        for (text, expected) in
            [("PROFIEL", "not a flag"), ("waits", "--preset waits"), ("+", "at least one")]
        {
            assert!(text.parse::<FlagChange>().unwrap_err().contains(expected));
        }
    }
}
