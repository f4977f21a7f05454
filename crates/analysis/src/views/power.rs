//! Each CPU's clock and idle state, from Linux's `power` tracepoints or from Windows' power events.

use std::collections::BTreeMap;

use tracewell_query::graph::{Graph, LaneStyle};
use tracewell_query::{Rows, Unit};

use super::needs::Needs;
use super::seen::{EventColumns, KERNEL, Seen, Wanted};
use super::view::{Source, View, group};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[CPU_FREQUENCY, CPU_IDLE];

pub const CPU_FREQUENCY: View = View {
    name: "cpu_frequency",
    title: "CPU frequency",
    group: group::COMPUTATION,
    question: "How fast was each CPU's clock, and how deeply did it sleep?",
    source: Source::Derived(|analysis| analysis.kept("CPU states", || rows(analysis).map(Rows::shared))),
    main_columns: &["time_ns", "duration_ns", "cpu", "frequency_mhz", "state"],
    default_by: &["cpu", "state", "frequency_mhz"],
    default_measures: &["sum(duration_ns)", "count"],
    graph: Some(Graph::line("frequency_mhz", "cpu")),
    needs: Needs::other(
        "The trace has no changes of a CPU's frequency or idle state. Virtual machines, and CPUs that set their own clocks, may report none.",
        &[
            "tracewell record --all --provider power:cpu_frequency --provider power:cpu_idle",
            "wpr -start Power",
        ],
    ),
    ..View::PLAIN
};

pub const CPU_IDLE: View = View {
    name: "cpu_idle",
    title: "CPU idle states",
    question: "How long was each CPU in each idle state?",
    conditions: &["state != null"],
    default_by: &["cpu", "state"],
    graph: Some(Graph::Lanes(LaneStyle { label: "state", ..LaneStyle::by("cpu") })),
    next_step: View::SECONDARY.next_step,
    ..CPU_FREQUENCY
};

const EVENTS: Wanted = Wanted {
    providers: &["power", KERNEL, "Microsoft-Windows-Kernel-Processor-Power"],
    names: &["cpu_frequency", "cpu_idle", "Power/IdleEnter", "Power/IdleExit", "ProcessorPerfStateChange"],
    fields: &["state", "cpu_id", "State", "Speed", "Group", "Number"],
};
/// The state with which Linux leaves the others.
const NOT_IDLE: u32 = u32::MAX;
/// A speed of up to this is no number of MHz.
const FULL_PERCENT: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Running,
    Idle(u32),
}

/// A stretch in which neither changed. Each is unknown until its first event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stretch {
    pub time_ns: i64,
    pub duration_ns: i64,
    pub cpu: i64,
    pub frequency_mhz: Option<i64>,
    pub state: Option<State>,
}

enum Change {
    Frequency(u64),
    State(State),
}

/// A processor group, and a number within it. The kernel's own records and Linux number all CPUs as group 0.
type Cpu = (u64, u64);

fn change(event: &Seen<'_>) -> Option<(Cpu, Change)> {
    let own_cpu = || Some((0, event.cpu? as u64));
    let named_cpu = || Some((0, event.int("cpu_id")?));
    Some(match event.name {
        "cpu_frequency" => (named_cpu()?, Change::Frequency(event.int("state")? / 1000)),
        "cpu_idle" => match event.int("state")? as u32 {
            NOT_IDLE => (named_cpu()?, Change::State(State::Running)),
            state => (named_cpu()?, Change::State(State::Idle(state))),
        },
        "Power/IdleEnter" => (own_cpu()?, Change::State(State::Idle(event.int("State")? as u32))),
        "Power/IdleExit" => (own_cpu()?, Change::State(State::Running)),
        _ => {
            let speed = event.int("Speed").filter(|&speed| speed > FULL_PERCENT)?;
            ((event.int("Group")?, event.int("Number")?), Change::Frequency(speed))
        }
    })
}

/// In the order of their starts.
pub(crate) fn stretches(analysis: &Analysis) -> Result<Vec<Stretch>> {
    let mut changes = Vec::new();
    EVENTS.each(analysis, |event| changes.extend(change(event).map(|change| (event.time_ns, change))))?;
    // Windows makes its groups of one size.
    let groups = changes.iter().map(|(_, ((group, _), _))| group.saturating_add(1)).max().unwrap_or(1);
    let group_size = u64::from(analysis.trace.manifest.machine.cpus.map_or(1, u32::from)).div_ceil(groups);

    let mut stretches: Vec<Stretch> = Vec::new();
    let mut latest: BTreeMap<i64, usize> = BTreeMap::new();
    for (time_ns, ((group, number), change)) in changes {
        let cpu = group.wrapping_mul(group_size).wrapping_add(number) as i64;
        let before = latest.get(&cpu).map(|&place| &mut stretches[place]);
        let old = before.as_deref().copied().unwrap_or_default();
        let duration_ns = (analysis.trace.manifest.duration_ns - time_ns).max(0);
        let mut new = Stretch { time_ns, duration_ns, cpu, ..old };
        match change {
            Change::Frequency(mhz) => new.frequency_mhz = Some(mhz as i64),
            Change::State(state) => new.state = Some(state),
        }
        match before {
            Some(_) if (new.frequency_mhz, new.state) == (old.frequency_mhz, old.state) => continue,
            Some(before) => before.duration_ns = time_ns - before.time_ns,
            None => {}
        }
        latest.insert(cpu, stretches.len());
        stretches.push(new);
    }
    stretches.retain(|stretch| stretch.duration_ns > 0);
    Ok(stretches)
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let stretches = stretches(analysis)?;
    let each = || stretches.iter();
    let word = |state| match state {
        State::Running => "running".to_owned(),
        State::Idle(depth) => format!("idle {depth}"),
    };
    Ok(Rows::default()
        .with_starts("When the frequency or the state changed.", each().map(|stretch| stretch.time_ns))
        .with_lengths("How long both then stayed.", each().map(|stretch| Some(stretch.duration_ns)))
        .with_numbers("cpu", Unit::Identifier, "The CPU.", each().map(|stretch| Some(stretch.cpu)))
        .with_numbers(
            "frequency_mhz",
            Unit::Identifier,
            "The frequency that the system last set; null before its first change.",
            each().map(|stretch| stretch.frequency_mhz),
        )
        .with(
            "state",
            "`running`, or `idle` and the system's number for the state, which is higher for deeper ones.",
            each().map(|stretch| stretch.state.map(word)),
        ))
}
