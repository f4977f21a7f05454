//! Whose a row is, and what it costs.

use tracewell_model::{Batch, Id, NameId, StackId, ThreadId};
use tracewell_query::{FieldKind, Number, Pick, Picks, Relation, Role, Several, mixed, spread};
use tracewell_stacks::{Cost, TimeAxis};

use crate::views::WaitPart;

/// What was allocated or thrown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Object {
    pub type_name: NameId,
    pub is_large: bool,
}

/// What rows must share to be summed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    pub thread: Option<ThreadId>,
    pub stack: Option<StackId>,
    pub object: Option<Object>,
}

/// The columns that are read.
pub(super) struct Layout {
    pub picks: Picks,
    time: Option<Pick>,
    thread: Option<Pick>,
    stack: Option<Pick>,
    weight: Option<Pick>,
    weight_is_mixed: bool,
    count: Option<Pick>,
    object_type: Option<Pick>,
    is_large: Option<Pick>,
    spread: Option<Pick>,
    ready: Option<(Pick, WaitPart)>,
}

impl Layout {
    pub fn new(
        relation: &dyn Relation,
        stack: Option<usize>,
        weight: Option<usize>,
        part: Option<WaitPart>,
    ) -> Self {
        let mut picks = Picks::default();
        let weighs_as_declared = weight == relation.role(Role::Weight);
        Self {
            time: picks.add_optional(relation.role(Role::Scenario).or(relation.role(Role::Start))),
            thread: picks.add_optional(relation.role(Role::Thread)),
            stack: picks.add_optional(stack),
            weight: picks.add_optional(weight),
            weight_is_mixed: weight
                .is_some_and(|field| matches!(relation.fields()[field].kind, FieldKind::Mixed(_))),
            count: picks.add_optional(relation.role(Role::Count)),
            object_type: picks.add_optional(relation.role(Role::ObjectType)),
            is_large: picks.add_optional(relation.role(Role::LargeObject)),
            spread: picks.add_optional(relation.role(Role::Spread).filter(|_| weighs_as_declared)),
            ready: picks.add_optional(part.and(relation.role(Role::EndOfInterval))).zip(part),
            picks,
        }
    }

    /// The part of a row's cost that the axis selects.
    #[inline]
    pub fn cost(&self, batch: &Batch, row: usize, axis: &TimeAxis) -> Option<Cost> {
        let number = |pick: Pick| batch[pick].number(row);
        let count = self.count.and_then(number).unwrap_or(1.0);
        let metric = match self.weight {
            Some(pick) if self.weight_is_mixed => {
                mixed::number(&batch[pick], row).map_or(0.0, Number::as_f64)
            }
            Some(pick) => number(pick).unwrap_or(0.0),
            None => count,
        };
        let time_ns = self.time.and_then(|pick| batch[pick].int(row)).unwrap_or(0);
        if let Some((ready, part)) = self.ready {
            let ready_ns = number(ready).unwrap_or(0.0).min(metric);
            let blocked_ns = metric - ready_ns;
            return match part {
                WaitPart::Blocked => axis.clip(time_ns, blocked_ns, count),
                WaitPart::Ready if ready_ns == 0.0 => None,
                WaitPart::Ready => axis.clip(time_ns.saturating_add(blocked_ns as i64), ready_ns, count),
            };
        }
        let Some(spread_ns) = self.spread.and_then(number) else { return axis.clip(time_ns, metric, count) };
        let (length_ns, height) = spread::length_and_height(metric, Some(spread_ns));
        axis.clip(time_ns, length_ns, count)
            .map(|cost| Cost { metric: (cost.metric * height).round(), ..cost })
    }

    /// That of a row of totals, all of which the axis selects.
    #[inline]
    pub fn summed_cost(&self, batch: &Batch, row: usize, several: Several, axis: &TimeAxis) -> Option<Cost> {
        let count = batch[self.count?].number(row)?;
        let first_ns = batch[self.time?].int(row)?;
        let reach_ns = if axis.metric_is_time { several.length_ns } else { several.period_ns };
        let metric = self.weight.map_or(Some(count), |pick| batch[pick].number(row))?;
        Some(Cost { metric, count, first_ns, last_ns: first_ns.saturating_add(reach_ns.max(0)) })
    }

    #[inline]
    pub fn owner(&self, batch: &Batch, row: usize) -> Owner {
        let int = |pick: Option<Pick>| batch[pick?].int(row);
        let object =
            |name| Object { type_name: NameId::new(name as usize), is_large: int(self.is_large) == Some(1) };
        Owner {
            thread: int(self.thread).map(|id| ThreadId::new(id as usize)),
            stack: int(self.stack).map(|id| StackId::new(id as usize)),
            object: int(self.object_type).map(object),
        }
    }
}
