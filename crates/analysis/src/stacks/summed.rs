//! A view's stacks with their costs, and how far those can be trusted.

use tracewell_base::FastMap;
use tracewell_model::BROKEN;
use tracewell_model::tables::SampleKind;
use tracewell_stacks::{Cost, Profile, ProfileBuilder, TimeAxis};

use super::translate::SourceLine;
use super::{Arrangement, StackView};
use crate::{Result, Unit};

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
        builder.add_profile(&self.profile, 1.0, super::compare::without_ids);
        builder.finish().for_each_stack(|frames, cost| {
            visit(
                &frames.iter().map(|name| tracewell_stacks::short_name(name)).collect::<Vec<_>>(),
                cost.metric,
                cost.count,
            )
        });
    }

    /// How whole the stacks are, in words.
    pub fn quality(&self) -> String {
        let share = if self.count == 0.0 { 0.0 } else { 100.0 * self.broken_count / self.count };
        format!("{share:.1}% of stacks are {BROKEN}")
    }
}
