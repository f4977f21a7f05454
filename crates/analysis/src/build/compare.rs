//! What changed from one build to another.

use std::hash::Hash;

use tracewell_base::FastMap;
use tracewell_model::TimeRange;
use tracewell_query::{Rows, Unit};

use super::costs::Cost;
use super::steps::{Build, length_ns};

/// Of thousands of commands, nearly all change a little.
const COMMANDS_KEPT: usize = 1000;

struct Change<'a> {
    section: &'static str,
    name: &'a str,
    command_line: Option<&'a str>,
    target: Option<&'a str>,
    /// Before and after.
    sides: [Cost; 2],
}

impl Change<'_> {
    /// A side that has no such process used no CPU.
    fn cpu_change_ns(&self) -> Option<i64> {
        let [base, test] = self.sides.map(|side| if side.count == 0 { Some(0) } else { side.cpu_ns });
        self.sides.iter().any(|side| side.cpu_ns.is_some()).then_some(test?.saturating_sub(base?))
    }

    fn change_ns(&self) -> i64 {
        let [base, test] = self.sides;
        test.own_ns.saturating_sub(base.own_ns)
    }
}

/// The largest change first.
fn paired<'a, K: Hash + Eq>(
    section: &'static str,
    builds: [&'a Build; 2],
    costs: impl Fn(&'a Build) -> Vec<Cost>,
    key: impl Fn(&'a Build, usize) -> K,
) -> Vec<Change<'a>> {
    let mut changes = FastMap::<K, Change<'a>>::default();
    for (side, build) in builds.into_iter().enumerate() {
        for cost in costs(build) {
            let process = build.process(cost.example).filter(|_| section == "command");
            let command_line = process.and_then(|process| process.command_line.as_deref());
            let target = process.and_then(|_| build.target(cost.example));
            let new = Change {
                section,
                name: build.name(cost.example),
                command_line,
                target,
                sides: Default::default(),
            };
            changes.entry(key(build, cost.example)).or_insert(new).sides[side] = cost;
        }
    }
    let mut changes: Vec<Change<'a>> = changes.into_values().collect();
    changes.sort_unstable_by_key(|change| {
        (std::cmp::Reverse(change.change_ns().unsigned_abs()), change.name, change.command_line)
    });
    changes
}

/// The totals, every tool, and the commands that changed most.
pub fn compare(base: &Build, test: &Build, range: TimeRange) -> Rows {
    let builds = [base, test];
    let total = |name, cost: &dyn Fn(&Build) -> Cost| Change {
        section: "total",
        name,
        command_line: None,
        target: None,
        sides: builds.map(cost),
    };
    let mut all = vec![
        total("whole build", &|build| Cost {
            own_ns: length_ns(build.span(range)),
            ..build.total_cost(range)
        }),
        total("serial stretches", &|build| Cost {
            own_ns: build.serial_ns(range),
            count: build.serial_stretches(range).iter().map(|stretch| stretch.members.len()).sum(),
            ..Cost::default()
        }),
    ];
    all.extend(paired("tool", builds, |build| build.tool_costs(range), Build::name));
    let commands =
        paired("command", builds, |build| build.command_costs(range), |build, step| build.commands()[step]);
    all.extend(commands.into_iter().take(COMMANDS_KEPT));

    let before = || all.iter().map(|Change { sides: [base, _], .. }| base);
    let after = || all.iter().map(|Change { sides: [_, test], .. }| test);
    Rows::default()
        .with(
            "section",
            "The kind of row: `total`, `tool` or `command`.",
            all.iter().map(|change| Some(change.section)),
        )
        .with("name", "The program, or what is totalled.", all.iter().map(|change| Some(change.name)))
        .with_numbers(
            "change_ns",
            Unit::Duration,
            "How much longer it took in the second build.",
            all.iter().map(|change| Some(change.change_ns())),
        )
        .with_numbers(
            "base_ns",
            Unit::Duration,
            "How long it took in the first build, without waiting for other steps.",
            before().map(|cost| Some(cost.own_ns)),
        )
        .with_numbers(
            "test_ns",
            Unit::Duration,
            "The same in the second build.",
            after().map(|cost| Some(cost.own_ns)),
        )
        .with_numbers(
            "cpu_change_ns",
            Unit::Duration,
            "How much more CPU time it used in the second build.",
            all.iter().map(Change::cpu_change_ns),
        )
        .with_numbers(
            "base_cpu_ns",
            Unit::Duration,
            "Its CPU time in the first build.",
            before().map(|cost| cost.cpu_ns),
        )
        .with_numbers(
            "test_cpu_ns",
            Unit::Duration,
            "The same in the second build.",
            after().map(|cost| cost.cpu_ns),
        )
        .with_numbers(
            "base_count",
            Unit::Count,
            "Its processes in the first build.",
            before().map(|cost| Some(cost.count)),
        )
        .with_numbers(
            "test_count",
            Unit::Count,
            "The same in the second build.",
            after().map(|cost| Some(cost.count)),
        )
        .with("command_line", "One run of the command.", all.iter().map(|change| change.command_line))
        .with(
            "target",
            "The source file that it worked on, or else what it made.",
            all.iter().map(|change| change.target),
        )
}
