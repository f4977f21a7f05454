//! A view's stacks with their costs, and how far those can be trusted.

use tracewell_base::FastMap;
use tracewell_frames::Translator;
use tracewell_model::tables::SampleKind;
use tracewell_model::{BROKEN, ModuleId, Severity};
use tracewell_query::Unit;
use tracewell_stacks::{Cost, FrameName, Profile, ProfileBuilder, TimeAxis};

use super::{Arrangement, StackView};
use crate::{Analysis, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub function: FrameName,
    pub module: Option<ModuleId>,
    pub file: String,
    pub line: u32,
}

#[derive(Clone)]
pub struct Stacks {
    pub profile: Profile,
    pub unit: Unit,
    /// How many rows went in.
    pub count: f64,
    /// Those whose stack does not reach the start of its thread.
    pub broken_count: f64,
    /// The sampling event that was used, then any others that the trace has.
    pub events: Vec<String>,
    /// Whether that event weighs time which may have been spent waiting.
    pub includes_waits: bool,
    /// The conditions that it took to leave only rows that add up.
    pub narrowed_to: Vec<String>,
    /// What the trace lost, if anything.
    pub loss: Option<String>,
    /// That of the command that was recorded, if it ended.
    pub exit_code: Option<i64>,
    /// With `by_line`, what each frame that has a line stands for, by its short name.
    pub lines: FastMap<String, SourceLine>,
}

pub(crate) fn sampling_variance(event: Option<&str>, metric: f64, count: f64) -> f64 {
    match event {
        None | Some(SampleKind::MEASURED) => 0.0,
        Some(SampleKind::COUNTED) => metric.abs(),
        Some(_) => metric.powi(2) / count.abs().max(1.0),
    }
}

impl Stacks {
    pub fn arranged(&self, arrangement: &Arrangement) -> Result<StackView> {
        StackView::new(&self.profile, self.unit, arrangement)
    }

    /// How much a cost would vary from one recording of the same work to the next, through sampling alone.
    pub(super) fn sampling_variance(&self, cost: &Cost) -> f64 {
        sampling_variance(self.events.first().map(String::as_str), cost.metric, cost.count)
    }

    /// Each stack's short names, cost and count, without what differs from run to run.
    pub fn for_each_without_ids(&self, mut visit: impl FnMut(&[&str], f64, f64)) {
        let mut builder = ProfileBuilder::new(TimeAxis::NONE);
        builder.add_profile(&self.profile, 1.0, FrameName::without_ids);
        builder.finish().for_each_stack(|frames, cost| {
            visit(&frames.iter().map(|name| name.short()).collect::<Vec<_>>(), cost.metric, cost.count)
        });
    }

    pub fn broken_percent(&self) -> f64 {
        if self.count == 0.0 { 0.0 } else { 100.0 * self.broken_count / self.count }
    }

    /// How whole the stacks are, in words.
    pub fn quality(&self) -> String {
        format!("{:.1}% of stacks are {BROKEN}", self.broken_percent())
    }
}

impl Analysis {
    pub(super) fn source_lines(
        &self,
        builder: &ProfileBuilder,
        translator: &Translator<'_>,
    ) -> FastMap<String, SourceLine> {
        let lines = builder.frames().filter_map(|(key, name)| {
            let origin = translator.origins.get(&key)?;
            let (file, line) = origin.file_and_line?;
            let file = self.trace.names.text(file).into();
            Some((
                name.short().into(),
                SourceLine { function: origin.function.clone(), module: origin.module, file, line },
            ))
        });
        lines.collect()
    }

    fn exit_code_of_command(&self) -> Option<i64> {
        let command = self.trace.manifest.command.as_deref()?;
        // Each program that it goes on to execute has a row of its own.
        let mut processes = self.trace.names.processes.iter();
        let pid = processes.clone().find(|row| row.command_line.as_deref() == Some(command))?.pid;
        processes.find_map(|row| row.exit_code.filter(|_| row.pid == pid))
    }

    pub(super) fn finish_stacks(&self, builder: ProfileBuilder, unit: Unit, count: f64) -> Stacks {
        let lost = self.trace.names.diagnostics.iter().find(|problem| problem.level() == Severity::Loss);
        let lost_events = Some(self.trace.manifest.lost_events).filter(|&count| count > 0);
        let loss = lost
            .map(|problem| problem.message.clone())
            .or(lost_events.map(|count| format!("{count} events")));
        Stacks {
            profile: builder.finish(),
            unit,
            count,
            broken_count: 0.0,
            events: Vec::new(),
            includes_waits: false,
            narrowed_to: Vec::new(),
            loss,
            exit_code: self.exit_code_of_command(),
            lines: FastMap::default(),
        }
    }
}
