//! Windows' start, from the kernel's to an idle desktop: its phases, and the steps within them.

mod phases;
mod step;
mod steps;

use std::cmp::Reverse;

use tracewell_query::Rows;
use tracewell_query::graph::{Graph, LaneStyle};

use super::needs::Needs;
use super::seen::EventColumns;
use super::services;
use super::view::{Source, View};
use crate::{Analysis, Result};
pub use phases::{IDLE_TO_FINISH_NS, Phase};
pub(crate) use step::{Kind, Step};

pub const VIEWS: &[View] = &[BOOT];

pub const BOOT: View = View {
    name: "boot",
    title: "Boot and logon",
    question: "Which phases, drivers, services and policies took the time as Windows started?",
    source: Source::Derived(|analysis| rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "phase", "kind", "name", "process", "unfinished"],
    default_by: &["phase", "kind", "name"],
    default_measures: &["max(duration_ns)", "count"],
    unlike: &["kind"],
    graph: Some(Graph::Lanes(LaneStyle { label: "name", keeps_apart: true, ..LaneStyle::by("kind") })),
    needs: Needs::other(
        "The trace does not begin with Windows' start, and has no events of a logon, of Group Policy or of a driver's start.",
        &["wpr -boottrace -addboot GeneralProfile -filemode"],
    ),
    ..View::PLAIN
};

/// Both are in the order of their starts. A trace of only a logon has no phases.
pub(crate) struct Boot {
    pub phases: Vec<Step>,
    pub steps: Vec<Step>,
}

impl Boot {
    pub fn of(analysis: &Analysis) -> Result<Self> {
        let (mut unfinished, mut steps): (Vec<Step>, Vec<Step>) =
            steps::read(analysis)?.into_iter().partition(|step| step.is_unfinished);
        let phases = phases::find(analysis, &steps)?;
        // A boot that went on has given such steps up. In one that waits for a person, nothing else is awaited.
        let stalled = phases.last().filter(|last| last.is_unfinished && last.name != Phase::PostBoot.name());
        unfinished.retain(|step| stalled.is_some_and(|phase| step.time_ns >= phase.time_ns));
        let awaits_person = unfinished.iter().any(|step| step.kind == Kind::User);
        steps.extend(unfinished.into_iter().filter(|step| !awaits_person || step.kind == Kind::User));
        if let Some(last) = phases.last() {
            let starts =
                services::starts(analysis)?.into_iter().filter(|start| start.time_ns < last.end_ns());
            steps.extend(starts.map(|start| Step {
                is_unfinished: start.outcome == "starting",
                ..Step::new(Kind::Service, start.service, start.time_ns, start.duration_ns)
            }));
        }
        steps.sort_by_key(|step| (step.time_ns, Reverse(step.duration_ns)));
        Ok(Self { phases, steps })
    }

    pub fn phase_at(&self, time_ns: i64) -> Option<&Step> {
        self.phases.iter().rfind(|phase| (phase.time_ns..phase.end_ns()).contains(&time_ns))
    }
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let boot = Boot::of(analysis)?;
    let mut all: Vec<&Step> = boot.phases.iter().chain(&boot.steps).collect();
    all.sort_by_key(|step| step.time_ns);
    let each = || all.iter();
    let phase = |step: &&Step| match step.kind {
        Kind::Phase => boot.phases.iter().find(|phase| phase.name == step.name),
        _ => boot.phase_at(step.time_ns),
    };
    let kinds = Kind::WORDS.map(|word| format!("`{word}`")).join(", ");
    let rows = Rows::default()
        .with_starts("When it began.", each().map(|step| step.time_ns))
        .with_lengths(
            "How long it took. Steps overlap, and lie within phases.",
            each().map(|step| Some(step.duration_ns)),
        )
        .with("phase", "The phase in which it began.", each().map(|step| Some(&*phase(step)?.name)))
        .with("kind", format!("One of {kinds}."), each().map(|step| Some(step.kind.word())))
        .with(
            "name",
            "The phase, driver, device, service, extension or script.",
            each().map(|step| Some(&*step.name)),
        )
        .with("unfinished", "Whether the trace ended first.", each().map(|step| Some(step.is_unfinished)));
    Ok(analysis
        .with_threads(rows, each().map(|step| step.thread))
        .with_stacks(analysis, each().map(|step| step.stack)))
}
