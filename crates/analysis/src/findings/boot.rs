//! The step, phase or service that made Windows slow to start.

use tracewell_model::tables::{Sample, Slice};
use tracewell_model::{ProcessId, Row, ThreadId, TimeRange};

use super::finding::{Cost, Finding, FollowUp, Listing};
use super::scope::Scope;
use crate::schedule::{Cover, Stretch};
use crate::views::boot::{BOOT, Boot, Kind, Phase, Step};
use crate::views::services::{self, SERVICE_STARTS, ServiceStart};
use crate::{PROCESS_ID, Result, human};

/// A step or a service is slow from this on, and a phase that no step explains from this.
const SLOW_STEP_NS: f64 = 3e9;
const SLOW_PHASE_NS: f64 = 15e9;
/// A step that takes this share of one that waits for it is the cause of that one's length.
const MAIN_SHARE: f64 = 0.6;
const MOST_STEPS: usize = 3;

fn time_of(step: &Step) -> Stretch {
    Stretch::lasting(step.time_ns, step.duration_ns)
}

fn described(step: &Step) -> String {
    let name = &step.name;
    match step.kind {
        Kind::Driver => format!("the start of the driver {name}"),
        Kind::Device => format!("the start of the device {name}"),
        Kind::Extension => format!("the Group Policy extension {name}"),
        Kind::Script => format!("the script step {name}"),
        kind => format!("the {} step {name}", kind.word()),
    }
}

/// From a step inwards, as long as one step that it waits for takes most of it.
fn path_from<'a>(boot: &'a Boot, outermost: &'a Step) -> Vec<&'a Step> {
    let mut path = vec![outermost];
    // Steps are in the order of their starts, and of their lengths among those of one start.
    for step in &boot.steps {
        let outer = path[path.len() - 1];
        let is_within = step.time_ns >= outer.time_ns && step.end_ns() <= outer.end_ns();
        let is_main = step.duration_ns as f64 >= MAIN_SHARE * outermost.duration_ns as f64;
        if is_within && is_main && outer.kind.waits_for(step.kind) && !std::ptr::eq(step, outer) {
            path.push(step);
        }
    }
    path
}

fn of_step(scope: &Scope<'_>, boot: &Boot, path: &[&Step]) -> Result<Finding> {
    let step = path[path.len() - 1];
    let time = time_of(step);
    let mut evidence = String::new();
    if let Some(phase) = boot.phase_at(step.time_ns) {
        evidence += &format!(
            "It began in {}, which took {}. ",
            phase.name,
            human::duration(phase.duration_ns as f64)
        );
    }
    if let [outermost, _, ..] = path {
        let length = human::duration(outermost.duration_ns as f64);
        evidence += &format!("It lay within {}, which took {length}. ", described(outermost));
    }
    let thread = step.thread.filter(|_| step.is_on_one_thread);
    evidence += &match thread {
        Some(thread) => scope.doing(thread, time)?,
        None => "One thread began it and another ended it, so what it waited for is not known.".into(),
    };
    if step.is_unfinished {
        evidence += " It had not ended when the trace did.";
    }
    let whole = if boot.phases.is_empty() { "Windows" } else { "The boot" };
    let follow_up = scope.chain_or(thread, time, FollowUp::Table(Listing::of(&BOOT)));
    Ok(Finding {
        title: format!("{whole} spent {} in {}", human::duration(step.duration_ns as f64), described(step)),
        evidence,
        next_step:
            "Update, remove or defer it, or mend what it waits for. `tracewell report boot` lists every step."
                .into(),
        ..Finding::new("slow_boot", Cost::Time { ns: scope.selected_ns(time) }, follow_up)
    })
}

/// A long phase, less the time that it waited for a person, in which no step or service was slow.
fn of_phase(scope: &Scope<'_>, boot: &Boot, phase: &Step) -> Result<Option<Finding>> {
    let time = time_of(phase);
    let mut explained = Cover::default();
    let explains = |step: &&Step| step.kind == Kind::User || step.duration_ns as f64 >= SLOW_STEP_NS;
    boot.steps.iter().filter(explains).for_each(|step| explained.add(time_of(step).within(time)));
    let cost_ns = scope.selected_ns(time) - explained.length_ns();
    // Without Winlogon's events, its phase may be all a wait for a password.
    let may_await_person = phase.name == Phase::Winlogon.name()
        && !boot.steps.iter().any(|step| matches!(step.kind, Kind::User | Kind::Logon));
    if cost_ns < SLOW_PHASE_NS {
        return Ok(None);
    }
    let has_slices = scope.analysis.trace.row_count(Slice::TABLE) > 0;
    let (table, measure) = if has_slices { (Slice::TABLE, "duration_ns") } else { (Sample::TABLE, "weight") };
    let used = scope.analysis.rows_in(table, TimeRange::from(time)).sum_up(&[PROCESS_ID], &[measure])?;
    let names = &scope.analysis.trace.names;
    let mut programs = used.iter().filter_map(|row| Some((row.id(PROCESS_ID)?, row.number(measure)?)));
    let busiest = programs.find(|&(process, _): &(ProcessId, f64)| names.processes[process].pid != Some(0));
    let mut evidence = format!("{} of it lies in no slow step.", human::duration(cost_ns));
    if let Some((process, ns)) = busiest {
        let process = scope.analysis.describe_process(Some(process));
        evidence += &format!(" {process} used the most CPU time in it: {}.", human::duration(ns));
    }
    if may_await_person {
        evidence +=
            " That may be a wait for a password, which Microsoft-Windows-Winlogon's events would tell.";
    }
    let took = if phase.is_unfinished { "had not ended after" } else { "took" };
    let finding = Finding {
        title: format!(
            "The boot's phase {} {took} {}",
            phase.name,
            human::duration(phase.duration_ns as f64)
        ),
        evidence,
        next_step: "Look at the CPU and the disks in that time, and start less with Windows.".into(),
        ..Finding::new("slow_boot", Cost::Time { ns: cost_ns }, FollowUp::Table(Listing::of(&BOOT)))
    };
    // Nobody may have logged on.
    Ok(Some(finding.note_unless(!phase.is_unfinished && !may_await_person)))
}

pub(super) fn slow_steps(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let boot = Boot::of(scope.analysis)?;
    let is_slow = |step: &&Step| {
        !matches!(step.kind, Kind::User | Kind::Service)
            && step.thread.is_none_or(|thread| scope.has(thread))
            && scope.selected_ns(time_of(step)) >= SLOW_STEP_NS
    };
    let mut slow: Vec<&Step> = boot.steps.iter().filter(is_slow).collect();
    slow.sort_by_key(|step| std::cmp::Reverse(step.duration_ns));
    let mut told: Vec<&Step> = Vec::new();
    let mut findings = Vec::new();
    for step in slow {
        if findings.len() < MOST_STEPS && !told.iter().any(|&other| std::ptr::eq(other, step)) {
            let path = path_from(&boot, step);
            if !told.iter().any(|&other| std::ptr::eq(other, path[path.len() - 1])) {
                findings.push(of_step(scope, &boot, &path)?);
            }
            told.extend(path);
        }
    }
    for phase in boot.phases.iter().filter(|_| scope.chosen.is_none()) {
        findings.extend(of_phase(scope, &boot, phase)?);
    }
    Ok(findings)
}

/// The service's own thread is the one that woke the service manager to say that it had started.
fn thread_of(scope: &Scope<'_>, start: &ServiceStart) -> Option<ThreadId> {
    let pauses = scope.schedule.pauses(start.told?, Stretch::lasting(start.time_ns, start.duration_ns));
    let mut wakers = pauses.iter().rev().filter_map(|pause| pause.waker);
    wakers.next().filter(|&waker| start.process.is_some() && scope.process_of(waker) == start.process)
}

pub(super) fn slow_service(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let starts = services::starts(scope.analysis)?;
    let time_of = |start: &ServiceStart| Stretch::lasting(start.time_ns, start.duration_ns);
    let is_chosen =
        |start: &&ServiceStart| start.process.map_or(scope.chosen.is_none(), |id| scope.has_process(id));
    let slow: Vec<_> = starts
        .iter()
        .filter(is_chosen)
        .filter(|start| scope.selected_ns(time_of(start)) >= SLOW_STEP_NS)
        .collect();
    let Some(&start) = slow.iter().max_by_key(|start| start.duration_ns) else { return Ok(Vec::new()) };
    let time = time_of(start);
    let length = human::duration(start.duration_ns as f64);
    let title = match start.outcome {
        "running" => format!("The service {} took {length} to start", start.service),
        "failed" => format!("The service {} took {length} and failed to start", start.service),
        _ => format!("The service {} had not started after {length}", start.service),
    };
    let mut evidence = format!("It runs in {}.", scope.analysis.describe_process(start.process));
    if slow.len() > 1 {
        evidence += &format!(" It is the slowest of {} that took 3 s or more.", slow.len());
    }
    let thread = thread_of(scope, start);
    if let Some(thread) = thread {
        evidence += &format!(" {}", scope.doing(thread, time)?);
    }
    let follow_up = scope.chain_or(thread, time, FollowUp::Table(Listing::of(&SERVICE_STARTS)));
    Ok(vec![Finding {
        title,
        evidence,
        next_step: "Services that depend on it wait for it. Have it report that it runs before its slow work, or delay its start.".into(),
        ..Finding::new("slow_service", Cost::Time { ns: scope.selected_ns(time) }, follow_up)
    }])
}
