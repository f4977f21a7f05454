//! Why a view has no rows, no stacks or no names, from the trace's own record of what was enabled.

use serde::Serialize;
use tracewell_model::tables::{Sample, SampleKind, Slice, Wait};
use tracewell_model::{Id, NULL, Row, StackId, TimeRange, Trace};

use super::{Source, View};
use crate::{Analysis, Result, Selection, human};

/// What must be recorded for a view to have rows.
pub struct Needs {
    /// xperf's kernel flags, the one that matters most first; none for what is not a kernel source.
    flags: &'static str,
    /// xperf's `-stackwalk` flags for it.
    stack_flags: &'static str,
    /// Our own options for it; empty if only Windows has it.
    options: &'static str,
    /// Without flags: what was not there, and the commands that would put it there.
    otherwise: (&'static str, &'static [&'static str]),
}

const fn kernel(flags: &'static str, stack_flags: &'static str, options: &'static str) -> Needs {
    Needs { flags, stack_flags, options, otherwise: ("", &[]) }
}

const fn other(why: &'static str, commands: &'static [&'static str]) -> Needs {
    Needs { otherwise: (why, commands), ..kernel("", "", "") }
}

const PROVIDER_COMMANDS: &[&str] =
    &["tracewell record --provider PROVIDER -- CMD", "xperf -start User -on PROVIDER:::'stack'"];

impl Needs {
    pub const PROCESSES: Self = kernel("PROC_THREAD", "", "--preset cpu");
    pub const IMAGES: Self = kernel("LOADER", "", "--preset cpu");
    pub const SAMPLES: Self = kernel("PROFILE", "Profile", "--preset cpu");
    pub const SLICES: Self = kernel("CSWITCH", "", "--preset waits");
    pub const SWITCHES: Self = kernel("CSWITCH+DISPATCHER", "CSwitch+ReadyThread", "--preset waits");
    pub const INTERRUPTS: Self = kernel("INTERRUPT+DPC", "", "--on INTERRUPT+DPC");
    pub const SYSCALLS: Self = kernel("SYSCALL", "SyscallEnter", "--on SYSCALL --stacks SYSCALL");
    pub const DISK: Self =
        kernel("DISK_IO+DISK_IO_INIT", "DiskReadInit+DiskWriteInit+DiskFlushInit", "--preset io");
    pub const FILES: Self =
        kernel("FILE_IO_INIT+FILE_IO+FILENAME", "FileCreate+FileRead+FileWrite", "--preset io");
    pub const REGISTRY: Self = kernel("REGISTRY", "RegOpenKey+RegQueryValue+RegSetValue", "");
    /// xperf has no name for the stacks of network events.
    pub const NETWORK_TRAFFIC: Self =
        kernel("NETWORKTRACE", "0x060A+0x061A+0x080A+0x081A", "--preset network");
    pub const FAULTS: Self = kernel("HARD_FAULTS", "HardFault", "--on HARD_FAULTS --stacks HARD_FAULTS");
    pub const ALLOCATIONS: Self = kernel("VIRT_ALLOC", "VirtualAlloc", "--preset memory");
    pub const MEMORY_COUNTERS: Self = kernel("MEMINFO+MEMINFO_WS", "", "--preset memory");
    pub const PROVIDER: Self = other("No provider was enabled, or none wrote an event.", PROVIDER_COMMANDS);
    pub const SPANS: Self = other("No provider wrote a start event and its stop.", PROVIDER_COMMANDS);
    pub const HEAP_BLOCKS: Self = other(
        "No heap's allocations were recorded.",
        &[
            "tracewell record --preset memory -- CMD",
            "xperf -start Heap -heap -pids PID -stackwalk HeapAlloc+HeapRealloc",
        ],
    );
    pub const SNAPSHOT: Self = other(
        "This is not a heap snapshot.",
        &["tracewell heap --pid PID", "node --heapsnapshot-signal=SIGUSR2 APP"],
    );
    pub const RUNTIME: Self = other(
        "No .NET runtime reported any.",
        &[
            "tracewell record --preset dotnet -- CMD",
            "xperf -start User -on Microsoft-Windows-DotNETRuntime:0xC019:5:'stack'",
        ],
    );
    pub const SET: Self = other("This is not a set of traces.", &["tracewell fleet import PATH… -o SET"]);
    pub const MARKS: Self = other("No mark was set.", &["tracewell mark TEXT", "xperf -m TEXT"]);
    pub const CONFIGURATION_RUNDOWN: Self =
        other("Only a Windows kernel session that was stopped cleanly lists these.", &["xperf -d trace.etl"]);

    fn flag(&self) -> &'static str {
        self.flags.split('+').next().unwrap_or_default()
    }

    fn commands(&self) -> Vec<String> {
        if self.flags.is_empty() {
            return self.otherwise.1.iter().map(|&command| command.into()).collect();
        }
        let own = Some(self.flags)
            .filter(|flags| !["PROC_THREAD", "LOADER"].contains(flags))
            .map_or(String::new(), |flags| format!("+{flags}"));
        let stacks = if self.stack_flags.is_empty() {
            String::new()
        } else {
            format!(" -stackwalk {}", self.stack_flags)
        };
        let ours = (!self.options.is_empty()).then(|| format!("tracewell record {} -- CMD", self.options));
        ours.into_iter().chain([format!("xperf -on PROC_THREAD+LOADER{own}{stacks}")]).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub why: String,
    /// A sentence that holds the commands.
    pub remedy: String,
    pub commands: Vec<String>,
}

impl Advice {
    fn new(why: impl Into<String>, first: &str, commands: Vec<String>) -> Self {
        let quoted: Vec<String> = commands.iter().map(|command| format!("`{command}`")).collect();
        Self { why: why.into(), remedy: format!("{first} {}.", quoted.join(" or ")), commands }
    }
}

/// By the trace's own record, or where it has none by its first waits.
fn has_wakers(analysis: &Analysis) -> Result<bool> {
    let trace = &analysis.trace;
    if trace.manifest.enabled.is_some() {
        return Ok(trace.manifest.is_enabled("DISPATCHER"));
    } else if trace.row_count(Wait::TABLE) == 0 {
        return Ok(true);
    }
    let columns: Vec<usize> =
        ["waker", "woken_by"].into_iter().filter_map(|name| Wait::TABLE.position(name)).collect();
    Ok(trace
        .store
        .read(Wait::TABLE, 0, &columns)?
        .columns
        .iter()
        .flat_map(|column| column.ints())
        .any(|&id| id != NULL))
}

/// Windows samples idle CPUs too, so the samples end only when their session does. Another may go on, as for a rundown.
fn early_end_of_sampling(trace: &Trace) -> Option<Advice> {
    const NOTED_SHARE: f64 = 0.1;
    let last_ns = trace.store.groups(Sample::TABLE).last()?.end_ns;
    let span = trace.manifest.covered(TimeRange::ALL);
    let is_early =
        (span.to_ns.saturating_sub(last_ns)) as f64 > NOTED_SHARE * (span.to_ns - span.from_ns) as f64;
    (is_early && trace.manifest.has_windows_events()).then(|| {
        let [last, end] = [last_ns, span.to_ns].map(|time_ns| human::duration(time_ns as f64));
        let why = format!("The last sample is at {last} and the trace ends at {end}, so shares of its whole time are too low.");
        Advice::new(why, "Leave out the rest with", vec![format!("tracewell report utilization FILE --to {last_ns}ns")])
    })
}

impl View {
    /// For a view that has no rows.
    pub fn why_empty(&self, analysis: &Analysis) -> Advice {
        if let Source::Query(_) = self.source {
            let why =
                self.fault(analysis).map_or("Its query gives no rows for this trace.".into(), |fault| {
                    format!("There is a fault in {fault}.")
                });
            return Advice::new(why, "Try parts of it with", vec!["tracewell sql QUERY FILE".into()]);
        }
        let (flag, commands) = (self.needs.flag(), self.needs.commands());
        let has = |flag: &str| analysis.trace.manifest.is_enabled(flag);
        let why = match flag {
            "" if self.needs.otherwise == Needs::HEAP_BLOCKS.otherwise && has("HEAP") => {
                let why = "HEAP was enabled, but no allocation was seen: the program may be linked statically, or have its own `malloc`.";
                return Advice::new(
                    why,
                    "See its pages with",
                    vec!["tracewell stacks FILE --source net_virtual".into()],
                );
            }
            "" => return Advice::new(self.needs.otherwise.0, "Use", commands),
            "PROFILE" if has(flag) && analysis.trace.manifest.has_windows_events() => {
                let why = "PROFILE was enabled, but no sample arrived: another program, such as an antivirus, may have held the sampling timer.";
                return Advice::new(
                    why,
                    "Stop that program or restart the machine, then record with",
                    commands,
                );
            }
            "PROFILE" if let Some(doubt) = self.doubt(analysis) => return doubt,
            _ if has(flag) => {
                let why = format!("{flag} was enabled, but nothing that it reports happened.");
                return Advice::new(
                    why,
                    "If it should have, check that its process was recorded, with",
                    vec!["tracewell report processes FILE".into()],
                );
            }
            _ if analysis.trace.manifest.requested.iter().any(|name| name == flag) => {
                format!("{flag} was asked for, but the system could not give it; the diagnostics say why.")
            }
            "PROFILE" if ["CSWITCH", "DPC", "INTERRUPT", "DISK_IO"].into_iter().all(has) => {
                "PROFILE was not enabled; xperf's groups Diag and DiagEasy do not include it.".into()
            }
            _ if analysis.trace.manifest.enabled.is_some() => {
                format!("{flag} was not enabled when this trace was recorded.")
            }
            _ => format!(
                "This trace holds no {flag} events: its source did not enable them, or cannot hold them."
            ),
        };
        Advice::new(why, "Record with", commands)
    }

    /// Whether its rows were recorded with stacks. A sample always has its own address, which is not one.
    pub fn has_stacks(&self, analysis: &Analysis) -> Result<bool> {
        const GROUPS_READ: usize = 8;
        if self.source.is_summary() {
            return Ok(false);
        }
        let relation = self.open(analysis, &Selection::default(), &[])?.relation;
        let Some(field) = relation.position("stack") else { return Ok(false) };
        let (stacks, is_windows) =
            (&analysis.trace.names.stacks, analysis.trace.manifest.has_windows_events());
        let groups = relation.groups(TimeRange::ALL);
        for &group in groups.iter().step_by(groups.len().div_ceil(GROUPS_READ).max(1)) {
            let batch = relation.read(group, &[field])?;
            if (0..batch.rows)
                .filter_map(|row| batch.columns[0].int(row))
                .any(|id| !is_windows || stacks[StackId::new(id as usize)].parent.is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Why its figures may not be what they seem, whatever is asked of it.
    pub fn doubt(&self, analysis: &Analysis) -> Option<Advice> {
        let (kinds, is_total) =
            (&analysis.trace.names.sample_kinds, matches!(self.source, Source::Totals(..)));
        if self.needs.flag() != "PROFILE"
            || kinds.is_empty()
            || (is_total && analysis.trace.row_count(Slice::TABLE) > 0)
        {
            None
        } else if kinds.iter().any(|kind| kind.name == SampleKind::THREAD_TIME) {
            let why =
                "These samples are of every managed thread, running or waiting, so they are not CPU time.";
            Some(Advice::new(
                why,
                "For that, record with",
                vec!["tracewell record --preset dotnet -- CMD".into()],
            ))
        } else if is_total && kinds.iter().all(|kind| kind.unit != "ns") {
            let why = "These samples count events such as cycles, and not time, so CPU time is not known.";
            Some(Advice::new(why, "See them with", vec!["tracewell report cpu_sampled FILE".into()]))
        } else {
            early_end_of_sampling(&analysis.trace).filter(|_| is_total || self.name == "samples")
        }
    }

    /// What a view that has rows lacks.
    pub fn caveats(&self, analysis: &Analysis) -> Result<Vec<Advice>> {
        let (needs, names) = (&self.needs, &analysis.trace.names);
        let mut caveats = Vec::from_iter(self.doubt(analysis));
        if needs.stack_flags.is_empty() || matches!(self.source, Source::Totals(..)) {
            return Ok(caveats);
        }
        let has_stacks = self.has_stacks(analysis)?;
        let is_measured = names.sample_kinds.iter().any(|kind| kind.name == SampleKind::MEASURED);
        if !has_stacks && is_measured && needs.flag() == "PROFILE" {
            let why = "CPU time was measured for each process, and not sampled, so it has no stacks.";
            caveats.push(Advice::new(why, "Record with", needs.commands()));
        } else if !has_stacks {
            let why = if analysis.trace.manifest.is_enabled(needs.flag()) {
                format!("{} was enabled without stacks.", needs.flag())
            } else {
                "These rows have no stacks.".into()
            };
            caveats.push(Advice::new(why, "Record with", needs.commands()));
        }
        if needs.flags.contains("DISPATCHER") && !has_wakers(analysis)? {
            let why = "No wake-ups were recorded (DISPATCHER), so a wait names no waker and a chain ends at its first thread.";
            caveats.push(Advice::new(why, "Record with", needs.commands()));
        }
        let has_addresses = names.frames.iter().any(|frame| frame.name.is_none());
        if (has_stacks || needs.flag() == "PROFILE") && has_addresses && names.modules.is_empty() {
            let why = "The trace has no process or image events (PROC_THREAD+LOADER), so no symbols can be found for its addresses.";
            caveats.push(Advice::new(why, "Record with", needs.commands()));
        }
        Ok(caveats)
    }
}
