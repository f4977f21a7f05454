//! Why a view has no rows, no stacks or no names, from the trace's own record of what was enabled.

use serde::Serialize;
use tracewell_model::flags;
use tracewell_model::tables::{Sample, SampleKind, Slice, Wait};
use tracewell_model::{Id, NULL, Row, StackId, TimeRange, Trace};
use tracewell_query::{Relation, Role};
use ts_rs::TS;

use super::needs::Needs;
use super::view::{Source, View};
use crate::{Analysis, Result, human};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Advice {
    pub why: String,
    /// A sentence that holds the commands.
    pub remedy: String,
    pub commands: Vec<String>,
}

impl Advice {
    fn new(why: impl Into<String>, lead: &str, commands: Vec<String>) -> Self {
        let quoted: Vec<String> = commands.iter().map(|command| format!("`{command}`")).collect();
        Self { why: why.into(), remedy: format!("{lead} {}.", quoted.join(" or ")), commands }
    }

    fn with_one(why: impl Into<String>, lead: &str, command: impl Into<String>) -> Self {
        Self::new(why, lead, vec![command.into()])
    }
}

impl std::fmt::Display for Advice {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.why, self.remedy)
    }
}

/// By the trace's own record, or where it has none by its first waits.
fn has_wakers(analysis: &Analysis) -> Result<bool> {
    let trace = &analysis.trace;
    if trace.manifest.enabled.is_some() {
        return Ok(trace.manifest.is_enabled(flags::DISPATCHER));
    } else if trace.row_count(Wait::TABLE) == 0 {
        return Ok(true);
    }
    let waits = analysis.stored(Wait::TABLE);
    let first_waits = waits.read(0, &[waits.find("waker_thread_id")?, waits.find("woken_by")?])?;
    Ok(first_waits.columns.iter().flat_map(|column| column.ints()).any(|&id| id != NULL))
}

/// Where idle CPUs are sampled too, the samples end only when their session does. Another may go on, as for a rundown.
fn early_end_of_sampling(trace: &Trace) -> Option<Advice> {
    const NOTED_SHARE: f64 = 0.1;
    let last_ns = trace.store.groups(Sample::TABLE).last()?.end_ns;
    let span = trace.manifest.covered(TimeRange::ALL);
    let is_early =
        span.to_ns.saturating_sub(last_ns) as f64 > NOTED_SHARE * (span.to_ns - span.from_ns) as f64;
    (is_early && trace.manifest.capabilities.samples_idle_cpus).then(|| {
        let why = format!(
            "The last sample is at {} and the trace ends at {}, so shares of its whole time are too low.",
            human::duration(last_ns as f64),
            human::duration(span.to_ns as f64)
        );
        Advice::with_one(
            why,
            "Leave out the rest with",
            format!("tracewell report utilization FILE --to {last_ns}ns"),
        )
    })
}

impl View {
    /// For a view that has no rows.
    pub fn why_empty(&self, analysis: &Analysis) -> Advice {
        if let Source::Query(_) = self.source {
            let why = match self.fault(analysis) {
                Some(fault) => format!("There is a fault in {fault}."),
                None => "Its query gives no rows for this trace.".into(),
            };
            return Advice::with_one(why, "Try parts of it with", "tracewell sql QUERY FILE");
        }
        match self.needs {
            Needs::Other { if_enabled: Some(case), .. } if analysis.trace.manifest.is_enabled(case.flag) => {
                Advice::with_one(case.why, case.instead, case.command)
            }
            Needs::Other { why, .. } => Advice::new(why, "Use", self.needs.commands()),
            Needs::Kernel { .. } => self.why_no_kernel_events(analysis),
        }
    }

    fn why_no_kernel_events(&self, analysis: &Analysis) -> Advice {
        /// What xperf's groups Diag and DiagEasy have, which users expect to include sampling.
        const DIAG_FLAGS: [&str; 4] = [flags::CSWITCH, flags::DPC, flags::INTERRUPT, flags::DISK_IO];
        let manifest = &analysis.trace.manifest;
        let flag = self.needs.main_flag().unwrap_or_default();
        let commands = self.needs.commands();
        if flag == flags::PROFILE && manifest.is_enabled(flag) && manifest.capabilities.samples_idle_cpus {
            let why = "PROFILE was enabled, but no sample arrived: another program, such as an antivirus, may have held the sampling timer.";
            return Advice::new(why, "Stop that program or restart the machine, then record with", commands);
        } else if let Some(doubt) = self.doubt(analysis) {
            return doubt;
        } else if let (Source::Table(table), [_, ..]) = (self.source, self.conditions)
            && analysis.trace.row_count(table) > 0
        {
            let why =
                format!("{flag} was recorded, but gave no row where {}.", self.conditions.join(" and "));
            return Advice::with_one(why, "See what the trace holds with", "tracewell info FILE");
        } else if manifest.is_enabled(flag) {
            return Advice::with_one(
                format!("{flag} was enabled, but nothing that it reports happened."),
                "If it should have, check that its process was recorded, with",
                "tracewell report processes FILE",
            );
        }
        let why = if manifest.requested.iter().any(|name| name == flag) {
            format!("{flag} was asked for, but the system could not give it; the diagnostics say why.")
        } else if flag == flags::PROFILE && DIAG_FLAGS.iter().all(|flag| manifest.is_enabled(flag)) {
            "PROFILE was not enabled; xperf's groups Diag and DiagEasy do not include it.".into()
        } else if manifest.enabled.is_some() {
            format!("{flag} was not enabled when this trace was recorded.")
        } else {
            format!("This trace holds no {flag} events: its source did not enable them, or cannot hold them.")
        };
        Advice::new(why, "Record with", commands)
    }

    /// Whether its rows were recorded with stacks. A sample's own address is not one.
    pub fn has_stacks(&self, analysis: &Analysis) -> Result<bool> {
        const GROUPS_READ: usize = 8;
        if !self.shows_frames() || self.fault(analysis).is_some() {
            return Ok(false);
        }
        let relation = self.whole(analysis)?.relation;
        let Some(field) = relation.role(Role::Stack) else { return Ok(false) };
        let trace = &analysis.trace;
        let is_real = |&id: &i64| {
            id != NULL
                && (!trace.manifest.capabilities.gives_lone_frames
                    || trace.names.stacks[StackId::new(id as usize)].parent.is_some())
        };
        let groups = relation.groups(TimeRange::ALL);
        for &group in groups.iter().step_by(groups.len().div_ceil(GROUPS_READ).max(1)) {
            if relation.read(group, &[field])?.columns.iter().flat_map(|column| column.ints()).any(is_real) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Why its figures may not be what they seem, whatever is asked of it.
    pub fn doubt(&self, analysis: &Analysis) -> Option<Advice> {
        let kinds = &analysis.trace.names.sample_kinds;
        let is_total = matches!(self.source, Source::Totals(..));
        let is_of_switches = is_total && analysis.trace.row_count(Slice::TABLE) > 0;
        if self.needs.main_flag() != Some(flags::PROFILE) || kinds.is_empty() || is_of_switches {
            None
        } else if kinds.first().is_some_and(|kind| kind.name == SampleKind::THREAD_TIME)
            && !analysis.trace.manifest.comes_from("nettrace")
        {
            let why = "These samples are of every thread, running or waiting, so they are not CPU time.";
            Some(Advice::with_one(why, "For that, record with", "tracewell record -- CMD"))
        } else if kinds.iter().any(|kind| kind.name == SampleKind::THREAD_TIME)
            && analysis.trace.manifest.comes_from("nettrace")
        {
            let why =
                "These samples are of every managed thread, running or waiting, so they are not CPU time.";
            Some(Advice::with_one(why, "For that, record with", "tracewell record --preset dotnet -- CMD"))
        } else if is_total && !kinds.iter().any(SampleKind::is_time) {
            let why = "These samples count events such as cycles, and not time, so CPU time is not known.";
            Some(Advice::with_one(why, "See them with", "tracewell report cpu_sampled FILE"))
        } else if !matches!(self.source, Source::Table(_))
            && kinds.iter().any(SampleKind::is_time)
            && !kinds.iter().any(|kind| analysis.trace.is_cpu_time(kind))
        {
            let why = "These times include waiting, so they are not CPU time.";
            Some(Advice::with_one(why, "See them with", "tracewell stacks FILE"))
        } else if is_total || matches!(self.source, Source::Table(_)) {
            early_end_of_sampling(&analysis.trace)
        } else {
            None
        }
    }

    /// What a view that has rows lacks.
    pub fn caveats(&self, analysis: &Analysis) -> Result<Vec<Advice>> {
        let mut caveats = Vec::from_iter(self.doubt(analysis));
        if !self.needs.can_have_stacks() || matches!(self.source, Source::Totals(..)) {
            return Ok(caveats);
        }
        let mut add = |why: &str| caveats.push(Advice::new(why, "Record with", self.needs.commands()));
        let names = &analysis.trace.names;
        let flag = self.needs.main_flag().unwrap_or_default();
        let has_stacks = self.has_stacks(analysis)?;
        if !has_stacks {
            if flag == flags::PROFILE
                && names.sample_kinds.iter().any(|kind| kind.name == SampleKind::MEASURED)
            {
                add("CPU time was measured for each process, and not sampled, so it has no stacks.");
            } else if analysis.trace.manifest.is_enabled(flag) {
                add(&format!("{flag} was enabled without stacks."));
            } else {
                add("These rows have no stacks.");
            }
        }
        if self.needs.flags().contains(&flags::DISPATCHER) && !has_wakers(analysis)? {
            add(
                "No wake-ups were recorded (DISPATCHER), so a wait names no waker and a chain ends at its first thread.",
            );
        }
        let has_addresses = names.frames.iter().any(|frame| frame.name.is_none());
        if (has_stacks || flag == flags::PROFILE) && has_addresses && names.modules.is_empty() {
            add(
                "The trace has no process or image events (PROC_THREAD+LOADER), so no symbols can be found for its addresses.",
            );
        }
        Ok(caveats)
    }
}
