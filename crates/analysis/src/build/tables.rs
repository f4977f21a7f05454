//! A build's answers as rows. All of them have the same columns, so that the overview can hold the first few of each.

use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::TimeRange;
use tracewell_query::{Rows, Unit};

use super::costs::Cost;
use super::parallelism::parts;
use super::steps::{Build, length_ns, overlap_ns};
use crate::share::rounded_percent;
use crate::stored::process_id_field;
use crate::{Analysis, Result, Selection, human};

pub const OVERVIEW_ROWS: usize = 10;
const PERIODS: usize = 12;

/// One kind of row.
pub struct Section {
    /// Its rows' `section`.
    pub name: &'static str,
    pub title: &'static str,
    /// The columns that say something of its rows.
    pub columns: &'static [&'static str],
    lines: fn(&Build, TimeRange) -> Vec<Line>,
}

const TOTAL: Section = Section {
    name: "total",
    title: "The build",
    columns: &["duration_ns", "cpu_ns", "count", "working", "cpus_busy", "detail"],
    lines: total,
};
const PARALLELISM: Section = Section {
    name: "period",
    title: "Parallelism over time",
    columns: &["start_ns", "duration_ns", "working", "cpus_busy"],
    lines: periods,
};
pub(crate) const SERIAL: Section = Section {
    name: "serial",
    title: "Serial stretches",
    columns: &["start_ns", "duration_ns", "percent", "count", "detail", "target", "command_line"],
    lines: serial,
};
pub(crate) const CHAIN: Section = Section {
    name: "chain",
    title: "Critical path: the chain that set the total time",
    columns: &["start_ns", "duration_ns", "percent", "pid", "name", "target", "command_line"],
    lines: chain,
};
pub(crate) const STEPS: Section = Section {
    name: "step",
    title: "Longest steps",
    columns: &[
        "start_ns",
        "duration_ns",
        "cpu_ns",
        "peak_memory_bytes",
        "pid",
        "name",
        "target",
        "command_line",
    ],
    lines: steps,
};
pub(crate) const TOOLS: Section = Section {
    name: "tool",
    title: "Cost per tool",
    columns: &["cpu_ns", "percent", "duration_ns", "count", "peak_memory_bytes", "name"],
    lines: |build, range| costs(build, range, build.tool_costs(range), false),
};
pub(crate) const COMMANDS: Section = Section {
    name: "command",
    title: "Cost per command",
    columns: &["cpu_ns", "percent", "duration_ns", "count", "peak_memory_bytes", "target", "command_line"],
    lines: |build, range| costs(build, range, build.command_costs(range), true),
};

pub const SECTIONS: [&Section; 7] = [&TOTAL, &PARALLELISM, &SERIAL, &CHAIN, &STEPS, &TOOLS, &COMMANDS];

#[derive(Default)]
struct Line {
    /// The step that gives it its name.
    named_by: Option<usize>,
    /// The step that gives it a pid and a command line.
    step: Option<usize>,
    time: Option<TimeRange>,
    duration_ns: i64,
    percent: Option<f64>,
    cost: Option<Cost>,
    count: Option<usize>,
    working: Option<f64>,
    cpus_busy: Option<f64>,
    detail: Option<String>,
}

fn percent(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| rounded_percent(part as f64, whole as f64))
}

impl Line {
    fn of_step(step: usize) -> Self {
        Self { named_by: Some(step), step: Some(step), ..Self::default() }
    }

    fn over(self, build: &Build, time: TimeRange) -> Self {
        let working = Some(build.load.working(time));
        let cpus_busy = build.load.cpus(time);
        Self { time: Some(time), duration_ns: length_ns(time), working, cpus_busy, ..self }
    }
}

fn total(build: &Build, range: TimeRange) -> Vec<Line> {
    let span = build.span(range);
    let cost = build.total_cost(range);
    let serial_ns = build.serial_ns(range);
    let share = percent(serial_ns, length_ns(span));
    let detail = share.map(|share| format!("{} serial ({share:.0}%)", human::duration(serial_ns as f64)));
    vec![
        Line { cost: Some(cost), count: Some(cost.count), percent: share, detail, ..Line::default() }
            .over(build, span),
    ]
}

fn periods(build: &Build, range: TimeRange) -> Vec<Line> {
    parts(build.span(range), PERIODS).map(|time| Line::default().over(build, time)).collect()
}

fn serial(build: &Build, range: TimeRange) -> Vec<Line> {
    let lines = build.serial_stretches(range).into_iter().map(|stretch| {
        let stretch_ns = length_ns(stretch.time);
        let line = Line {
            percent: percent(stretch_ns, length_ns(build.span(range))),
            count: Some(stretch.members.len()),
            detail: Some(stretch.tools_in_words()),
            ..Line::of_step(stretch.leader)
        };
        line.over(build, stretch.time)
    });
    lines.collect()
}

/// A line for each step, however often the chain comes back to it.
fn chain(build: &Build, range: TimeRange) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    let mut line_of = FastMap::default();
    for link in build.chain.iter().filter(|link| overlap_ns(link.time, range) > 0) {
        let position = *line_of.entry(link.step).or_insert(lines.len());
        if position == lines.len() {
            lines.push(Line::of_step(link.step));
        }
        let line = &mut lines[position];
        line.time.get_or_insert(link.time).to_ns = link.time.to_ns;
        line.duration_ns += overlap_ns(link.time, range);
        line.percent = percent(line.duration_ns, length_ns(build.span(range)));
    }
    lines
}

fn steps(build: &Build, range: TimeRange) -> Vec<Line> {
    let is_step = |&step: &usize| !build.steps[step].is_background || !build.work_times(step).is_empty();
    let mut own: Vec<(i64, usize)> =
        build.steps_in(range).filter(is_step).map(|step| (build.taken_ns(step, range), step)).collect();
    own.sort_unstable_by_key(|&(own_ns, step)| (-own_ns, step));
    let lines = own.into_iter().map(|(duration_ns, step)| Line {
        time: Some(build.steps[step].life),
        duration_ns,
        percent: percent(duration_ns, length_ns(build.span(range))),
        cost: Some(build.cost(step, range)),
        ..Line::of_step(step)
    });
    lines.collect()
}

fn costs(build: &Build, range: TimeRange, costs: Vec<Cost>, with_example: bool) -> Vec<Line> {
    let total = build.total_cost(range);
    let lines = costs.into_iter().map(|cost| Line {
        named_by: Some(cost.example),
        step: with_example.then_some(cost.example),
        duration_ns: cost.own_ns,
        percent: total
            .cpu_ns
            .map_or(percent(cost.own_ns, total.own_ns), |total_ns| percent(cost.cpu_ns?, total_ns)),
        cost: Some(cost),
        count: Some(cost.count),
        ..Line::default()
    });
    lines.collect()
}

impl Section {
    fn lines(&self, build: &Build, range: TimeRange) -> Vec<(&'static str, Line)> {
        (self.lines)(build, range).into_iter().map(|line| (self.name, line)).collect()
    }
}

/// With no section, the overview.
pub(crate) fn rows_of(analysis: &Analysis, section: Option<&Section>, selection: &Selection) -> Result<Rows> {
    let range = selection.range();
    // An empty range asks for the columns alone.
    let build = if range.from_ns == range.to_ns {
        Arc::new(Build::empty(analysis))
    } else {
        analysis.build(selection)?
    };
    // The overview's headline alone spares working out the rest.
    let section =
        section.or(selection.conditions.contains(&format!("section = {}", TOTAL.name)).then_some(&TOTAL));
    Ok(match section {
        Some(section) if build.steps_in(range).next().is_some() => {
            rows(&build, &section.lines(&build, range))
        }
        _ => overview(&build, range, OVERVIEW_ROWS),
    })
}

/// The `most` largest rows of each section, in the section's own order.
pub(crate) fn overview(build: &Build, range: TimeRange, most: usize) -> Rows {
    let has_steps = build.steps_in(range).next().is_some();
    let sections = SECTIONS.iter().filter(|_| has_steps).flat_map(|section| {
        let mut lines = section.lines(build, range);
        if section.name == CHAIN.name {
            lines.sort_by_key(|(_, line)| -line.duration_ns);
            lines.truncate(most);
            lines.sort_by_key(|(_, line)| line.time.map(|time| time.from_ns));
        } else if section.name != PARALLELISM.name {
            lines.truncate(most);
        }
        lines
    });
    rows(build, &sections.collect::<Vec<_>>())
}

fn rows(build: &Build, all: &[(&'static str, Line)]) -> Rows {
    let lines = || all.iter().map(|(_, line)| line);
    Rows::default()
        .with(
            "section",
            "The kind of row: `total`, `period`, `serial`, `chain`, `step`, `tool` or `command`.",
            all.iter().map(|(section, _)| Some(*section)),
        )
        .with(
            "name",
            "The program; for a serial stretch, the one that ran longest in it.",
            lines().map(|line| Some(build.name(line.named_by?))),
        )
        .with("target", "The source file that it worked on, or else what it made.", lines().map(|line| build.target(line.step.filter(|&step| step > 0)?)))
        .with_numbers("pid", Unit::Identifier,
            "The process; where the row stands for several, the longest of them.",
            lines().map(|line| build.process(line.step?)?.pid),
        )
        .with_numbers("start_ns", Unit::Time, "When it began.", lines().map(|line| Some(line.time?.from_ns)))
        .with_numbers("end_ns", Unit::Time, "When it ended.", lines().map(|line| Some(line.time?.to_ns)))
        .with_numbers("duration_ns", Unit::Duration,
            "How long it took. Of processes, only the time in which they worked, or kept the whole build waiting.",
            lines().map(|line| Some(line.duration_ns)),
        )
        .with_numbers("cpu_ns", Unit::Duration, "CPU time, without that of children.", lines().map(|line| line.cost?.cpu_ns))
        .with_numbers("percent", Unit::Percent,
            "Its share of the build's time; for a tool or a command, of the CPU time if that is known; for the whole build, the serial share.",
            lines().map(|line| line.percent),
        )
        .with_numbers("count", Unit::Count, "How many processes it stands for.", lines().map(|line| line.count))
        .with_numbers("peak_memory_bytes", Unit::Bytes,
            "The most memory that one of its processes held.",
            lines().map(|line| line.cost?.peak_memory_bytes),
        )
        .with_numbers("working", Unit::Count,
            "How many processes were working at once, on average.",
            lines().map(|line| line.working),
        )
        .with_numbers("cpus_busy", Unit::Count,
            "How many CPUs the build kept busy, on average.",
            lines().map(|line| line.cpus_busy),
        )
        .with(
            "detail",
            "What ran in a serial stretch; for the whole build, how much of it was serial.",
            lines().map(|line| line.detail.as_deref()),
        )
        .with_ids(process_id_field(), lines().map(|line| build.steps[line.step?].process))
}
