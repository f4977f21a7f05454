//! A build that spends long doing one thing at a time.

use tracewell_model::ProcessId;

use super::causes::{Cause, Causes, Code, Sorter};
use super::finding::{Finding, FollowUp};
use super::scope::Scope;
use super::tally::Tally;
use crate::{Result, human};

/// Fewer processes than this that came and went are no build. It takes many to tell one with no known tool, unless the
/// trace is an overview, which is made for builds.
const FEWEST_PROCESSES: usize = 4;
const FEWEST_WITHOUT_TOOL: usize = 100;
const SHORTEST_NS: f64 = 0.5e9;
/// A build that is serial for more than this never was parallel, which only a build tool could have made it.
const NEVER_PARALLEL_SHARE: f64 = 0.9;
/// Where one step takes this share of that, the tool was only a way to run it.
const LONE_STEP_SHARE: f64 = 0.8;
const TOOLS: &[&str] =
    &["make", "gmake", "ninja", "cargo", "msbuild", "nmake", "bazel", "scons", "gradle", "mvn"];

/// The function in which a process spent most of its CPU time.
fn main_function<'a>(
    scope: &Scope<'a>,
    process: Option<ProcessId>,
    sorter: &mut Sorter<'a, '_>,
) -> Result<Option<&'a str>> {
    let samples = scope.analysis.samples()?;
    let threads = scope.analysis.trace.names.threads.entries().filter(|(_, row)| row.process == process);
    let taken = threads.flat_map(|(thread, _)| {
        samples.of(thread, scope.span.into()).iter().map(move |taken| (thread, taken.stack))
    });
    let by_code: Tally<Code<'a>> =
        taken.map(|(thread, stack)| (sorter.code_of(thread, stack).0, 1.0)).collect();
    Ok(match by_code.largest() {
        Some((Code::Function { name, .. }, count)) if count >= by_code.total() / 4.0 => Some(name),
        _ => None,
    })
}

/// What ran in a build's serial stretches is taken out of `causes`, since running it beside
/// the rest would save its time.
pub(super) fn serial_stretches<'a>(
    scope: &Scope<'a>,
    causes: &mut Causes<'a>,
    sorter: &mut Sorter<'a, '_>,
) -> Result<Vec<Finding>> {
    let trace = &scope.analysis.trace;
    let processes = || trace.names.processes.iter();
    let has_tool = processes().any(|process| TOOLS.iter().any(|tool| process.is_called(tool)));
    let passing =
        processes().filter(|process| process.start_ns.is_some() && process.end_ns.is_some()).count();
    let is_overview = trace.names.frames.is_empty() && !scope.has_waits();
    let fewest = if has_tool || is_overview { FEWEST_PROCESSES } else { FEWEST_WITHOUT_TOOL };
    if passing < fewest || trace.manifest.machine.cpus == Some(1) {
        return Ok(Vec::new());
    }
    let build = scope.analysis.build(scope.selection)?;
    let Some(serial) = build.serial_summary(scope.span) else { return Ok(Vec::new()) };
    let (serial_ns, share) = (serial.total_ns as f64, serial.share);
    let was_parallel = share < NEVER_PARALLEL_SHARE;
    let is_build = if was_parallel {
        has_tool || serial.is_work
    } else {
        has_tool && serial.largest_step_share < LONE_STEP_SHARE
    };
    if serial_ns < SHORTEST_NS || !is_build || !scope.is_worth_noting(serial_ns) {
        return Ok(Vec::new());
    }
    if has_tool && scope.is_substantial(serial_ns) {
        let is_serial = |process: ProcessId| serial.processes.contains(&process);
        let work =
            causes.iter_mut().filter(|(cause, _)| matches!(cause, Cause::Work(_) | Cause::ShortProcesses(_)));
        work.for_each(|(_, charges)| {
            charges.retain(|sorted| !scope.process_of(sorted.charge.thread).is_some_and(is_serial))
        });
    }
    let function =
        main_function(scope, serial.leader, sorter)?.map(|name| format!(" That step was mostly in {name}."));
    let next_step = if was_parallel {
        "Start that step sooner, split it, or take it out of what the other steps depend on."
    } else {
        "Run several jobs at once, as with `make -j`, and look for a rule or a dependency that forbids it."
    };
    Ok(vec![Finding {
        title: format!(
            "The build did one thing at a time for {}, mostly running {}",
            human::duration(serial_ns),
            serial.tool
        ),
        evidence: format!(
            "The longest such stretch took {} from {} s on: {}.{}",
            human::duration((serial.longest.to_ns - serial.longest.from_ns) as f64),
            human::count(serial.longest.from_ns as f64 / 1e9),
            serial.tools,
            function.unwrap_or_default()
        ),
        private_evidence: serial
            .target
            .map(|target| format!("Its longest step was {} on {target}.", serial.tool)),
        next_step: next_step.into(),
        ..scope.finding("serial_build", serial_ns, FollowUp::SerialStretches)
    }])
}
