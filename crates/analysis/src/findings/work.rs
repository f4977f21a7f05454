//! Functions that use the CPU: by themselves, in system calls, in page faults, or in starting processes.

use tracewell_model::{ProcessId, ThreadId};

use super::causes::{Cause, Causes, Code, Sorted, cost_of};
use super::finding::{Finding, FollowUp, Listing};
use super::kernel_work::KernelWork;
use super::ledger::Activity;
use super::scope::Scope;
use super::starvation::Crowding;
use super::storage::calls_on_file;
use super::tally::Tally;
use crate::stacks::Direction;
use crate::views::builds::BUILD_TOOLS;
use crate::views::cpu::SAMPLES;
use crate::{Result, human};

/// Running is what programs are for, so a function must take more than other causes to be a problem.
const HOT_SHARE: f64 = 0.25;
/// Of a function's time, the shares that make it a matter of page faults or of system calls.
const PAGING_SHARE: f64 = 0.35;
const CALLING_SHARE: f64 = 0.5;
/// Calls are short if this share of their time goes to entering and leaving the kernel, or to switching threads.
const OVERHEAD_SHARE: f64 = 0.03;
const TINY_BYTES: f64 = 1024.0;
const MANY_CALLS: f64 = 1000.0;

fn share_of(charges: &[Sorted<'_>], is_counted: impl Fn(KernelWork<'_>) -> bool) -> f64 {
    let counted = charges.iter().filter(|sorted| is_counted(sorted.kernel));
    counted.map(|sorted| sorted.charge.cost_ns).sum::<f64>() / cost_of(charges)
}

/// What kind of work it was.
struct Nature {
    kind: &'static str,
    /// Ends the title.
    how: String,
    evidence: String,
    next_step: &'static str,
}

fn of_calls(scope: &Scope<'_>, charges: &[Sorted<'_>], thread: ThreadId) -> Result<Option<Nature>> {
    let calling = share_of(charges, |work| matches!(work, KernelWork::Call { .. }));
    let overhead = share_of(charges, |work| matches!(work, KernelWork::Call { is_overhead: true, .. }));
    // A short call spends as long in the C library's few instructions around it, at which the kernel's exit is sampled.
    let is_mostly_calls =
        calling >= CALLING_SHARE || calling >= CALLING_SHARE / 2.0 && overhead >= calling / 4.0;
    let named = charges.iter().filter_map(|sorted| match sorted.kernel {
        KernelWork::Call { name, .. } => Some((name?, sorted.charge.cost_ns)),
        _ => None,
    });
    let named: Tally<&str> = named.collect();
    let main: Vec<&str> = named
        .ranked()
        .into_iter()
        .take(3)
        .filter(|&(_, ns)| ns >= named.total() / 10.0)
        .map(|(name, _)| name)
        .collect();
    let Some(first) = main.first().filter(|_| is_mostly_calls) else { return Ok(None) };
    // A few calls on some file are not those that took the time.
    let on_file = calls_on_file(scope, thread, first)?.filter(|calls| calls.count >= MANY_CALLS);
    let is_tiny = on_file.as_ref().is_some_and(|calls| calls.bytes < TINY_BYTES * calls.count);
    if !is_tiny && overhead < OVERHEAD_SHARE * calling {
        return Ok(None);
    }
    let on_file = on_file.map(|calls| format!(" {}", calls.sentence(scope)));
    Ok(Some(Nature {
        kind: "system_calls",
        how: format!(", in very many short system calls: {}", main.join(", ")),
        evidence: format!(
            " The calls, and the switches between threads that they cause, are {:.0}% of that.{}",
            100.0 * calling,
            on_file.unwrap_or_default()
        ),
        next_step: match *first {
            "sched_yield" => "It spins while it waits. Block on a lock or a condition instead.",
            _ => {
                "Make fewer and larger calls: buffer the data, send requests in batches, or keep the result."
            }
        },
    }))
}

fn nature(scope: &Scope<'_>, charges: &[Sorted<'_>], thread: ThreadId) -> Result<Nature> {
    let paging = share_of(charges, |work| work == KernelWork::Paging);
    if paging >= PAGING_SHARE {
        return Ok(Nature {
            kind: "page_faults",
            how: ", in a storm of page faults".into(),
            evidence: format!(
                " Faults, and mapping and unmapping memory, are {:.0}% of that.",
                100.0 * paging
            ),
            next_step: "Keep and reuse that memory instead of getting it afresh, or touch less of it.",
        });
    }
    Ok(of_calls(scope, charges, thread)?.unwrap_or(Nature {
        kind: "hot_path",
        how: ", on a CPU".into(),
        evidence: String::new(),
        next_step: "Call it less often, or make it cheaper. `tracewell stacks --view line` shows its dearest lines.",
    }))
}

fn hot<'a>(
    scope: &Scope<'a>,
    code: Code<'a>,
    charges: &[Sorted<'a>],
    queued_ns: f64,
) -> Result<Option<Finding>> {
    let cost_ns = cost_of(charges) + queued_ns;
    let is_sampled = |sorted: &&Sorted<'a>| {
        matches!(sorted.charge.activity, Activity::Running(_))
            && !matches!(sorted.kernel, KernelWork::Call { name: None, .. })
    };
    let sampled: Vec<Sorted<'a>> = charges.iter().filter(is_sampled).copied().collect();
    let Some(typical) = scope.typical(&sampled) else { return Ok(None) };
    let (place, process) = (scope.place_of(&typical), scope.process_of(typical.thread));
    let nature = nature(scope, charges, typical.thread)?;
    let follow_up = match code {
        Code::Function { whole_name, .. } => {
            FollowUp::Around { frame: whole_name.into(), direction: Direction::Callers }
        }
        Code::Unnamed { .. } => FollowUp::CallTree {
            view: &SAMPLES,
            pid: process.and_then(|id| scope.analysis.trace.names.processes[id].pid),
        },
    };
    let queued = if queued_ns >= cost_ns / 10.0 {
        format!(
            " For {} of it, more threads wanted to run than there were CPUs, and waited for a CPU.",
            human::duration(queued_ns)
        )
    } else {
        String::new()
    };
    let is_unnamed = matches!(code, Code::Unnamed { call: None, .. })
        && place.name().is_none_or(|name| name.ends_with('?'));
    let below = match (is_unnamed, place.is_above_unnamed) {
        (true, _) => ", in code that has no names,",
        (false, true) => ", with the code below it that has no names,",
        (false, false) => "",
    };
    let next_step = if is_unnamed {
        "Give that program less to do, or get its symbols to see where the time goes."
    } else {
        nature.next_step
    };
    let asker = scope.asker_of(charges).filter(|&(_, manner)| {
        scope.analysis.place(scope.schedule.facts(manner).stack).name() != Some(code.name())
    });
    let finding = Finding {
        title: format!("{}{below} takes {}{}", code.name(), scope.share_in_words(cost_ns), nature.how),
        evidence: format!(
            "Most of it is in {},{}.{}{queued}{}",
            scope.analysis.describe_process(process),
            place.in_full(),
            nature.evidence,
            asker.map_or(String::new(), |_| scope.kept_waiting(charges))
        ),
        next_step: next_step.into(),
        ..scope.finding(nature.kind, cost_ns, follow_up)
    };
    Ok(Some(finding.note_unless(cost_ns >= HOT_SHARE * scope.span_ns())))
}

fn short_processes<'a>(
    scope: &Scope<'a>,
    spawner: ProcessId,
    charges: &[Sorted<'a>],
    causes: &Causes<'a>,
) -> Option<Finding> {
    let programs: Tally<&str> = charges
        .iter()
        .map(|sorted| (scope.program_of(sorted.charge.thread), sorted.charge.cost_ns))
        .collect();
    let names: Vec<&str> = programs.ranked().into_iter().take(3).map(|(name, _)| name).collect();
    let processes = &scope.analysis.trace.names.processes;
    let children = processes.iter().filter(|process| process.parent == Some(spawner)).count();
    let is_spawners = |sorted: &&Sorted<'a>| scope.process_of(sorted.charge.thread) == Some(spawner);
    let own: Vec<Sorted<'a>> = causes.values().flatten().filter(is_spawners).copied().collect();
    let place =
        scope.typical(&own).map(|typical| scope.place_of(&typical)).filter(|place| place.function.is_some());
    let cost_ns = cost_of(charges);
    let finding = Finding {
        title: format!(
            "{} spends {} on very many short processes: {}",
            scope.analysis.describe_process(Some(spawner)),
            human::duration(cost_ns),
            names.join(", ")
        ),
        evidence: format!(
            "It started {}, and most ended within 20 ms.{}",
            human::count(children as f64),
            place.map_or(String::new(), |place| format!(" Its own time was mostly{}.", place.in_full()))
        ),
        next_step: "Do that work within the process, or give each program that it starts many items at once."
            .into(),
        ..scope.finding("short_processes", cost_ns, FollowUp::Table(Listing::of(&BUILD_TOOLS)))
    };
    Some(finding.note_unless(cost_ns >= 2.0 * HOT_SHARE * scope.span_ns()))
}

/// Where no function stands out by itself, the innermost one that does with all that it calls.
fn spread<'a>(scope: &Scope<'a>, causes: &Causes<'a>) -> Option<Finding> {
    /// The outermost functions of a thread hold all of its time, and say nothing.
    const OUTERMOST: usize = 2;
    let work =
        causes.iter().filter(|(cause, _)| matches!(cause, Cause::Work(_))).flat_map(|(_, charges)| charges);
    let mut inclusive = Tally::default();
    let mut depths = Tally::default();
    let by_stack: Tally<_> =
        work.map(|sorted| (scope.stack_of(sorted.charge.activity), sorted.charge.cost_ns)).collect();
    for (stack, cost_ns) in by_stack.ranked() {
        let place = scope.analysis.place(stack);
        let outermost_first =
            place.callers.iter().rev().copied().chain(place.function).enumerate().skip(OUTERMOST - 1);
        let functions: std::collections::BTreeMap<_, usize> =
            outermost_first.map(|(depth, name)| ((name.without_parameters(), name.short()), depth)).collect();
        for (name, depth) in functions {
            inclusive.add(name, cost_ns);
            depths.add(name, depth as f64 * cost_ns);
        }
    }
    let large = inclusive.ranked().into_iter().take_while(|&(_, ns)| ns >= 2.0 * HOT_SHARE * scope.span_ns());
    let ((name, whole_name), cost_ns) =
        large.max_by(|a, b| (depths.get(&a.0) / a.1).total_cmp(&(depths.get(&b.0) / b.1)))?;
    let finding = Finding {
        title: format!("{name}, with all that it calls, takes {}, on a CPU", scope.share_in_words(cost_ns)),
        evidence: "No one function below it stands out.".into(),
        next_step: "See whether it is called more often, or on more data, than it need be.".into(),
        ..scope.finding(
            "hot_path",
            cost_ns,
            FollowUp::Around { frame: whole_name.into(), direction: Direction::Callees },
        )
    };
    Some(finding.note_unless(false))
}

pub(super) fn functions<'a>(
    scope: &Scope<'a>,
    causes: &Causes<'a>,
    crowding: &Crowding<'a>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut dearest_ns: f64 = 0.0;
    for (&cause, charges) in causes {
        match cause {
            Cause::Work(code) if scope.is_worth_noting(cost_of(charges) + crowding.own.get(&code)) => {
                dearest_ns = dearest_ns.max(cost_of(charges));
                findings.extend(hot(scope, code, charges, crowding.own.get(&code))?);
            }
            Cause::ShortProcesses(spawner) if scope.is_worth_noting(cost_of(charges)) => {
                findings.extend(short_processes(scope, spawner, charges, causes))
            }
            _ => {}
        }
    }
    if dearest_ns < HOT_SHARE * scope.span_ns() {
        findings.extend(spread(scope, causes));
    }
    Ok(findings)
}
