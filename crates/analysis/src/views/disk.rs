//! What follows from the order of a disk's requests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::tables::DiskIo;
use tracewell_model::{Column, Row};

use crate::relation::{Computed, Extended};
use crate::{Analysis, Field, FieldKind, Relation, Result, Unit};

/// One disk's requests that have been issued and have not completed.
#[derive(Default)]
struct Queue {
    /// The end, the row and the start of each.
    pending: BinaryHeap<Reverse<(i64, usize, i64)>>,
    completed_ns: Option<i64>,
}

impl Queue {
    /// A request is served from the later of its issue and the disk's previous completion, so that service
    /// times never add up to more than the time that passed.
    fn complete_until(&mut self, time_ns: i64, service_ns: &mut [i64]) {
        while let Some(&Reverse((end_ns, row, start_ns))) =
            self.pending.peek().filter(|next| next.0.0 <= time_ns)
        {
            self.pending.pop();
            let previous_ns = self.completed_ns.replace(end_ns).unwrap_or(start_ns);
            service_ns[row] = end_ns.saturating_sub(start_ns.max(previous_ns)).max(0);
        }
    }
}

pub fn with_queues(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let (mut queues, mut service_ns, mut depths) = (FastMap::<_, Queue>::default(), Vec::new(), Vec::new());
    analysis.trace.for_each(|request: DiskIo| {
        let queue = queues.entry(request.disk).or_default();
        queue.complete_until(request.time_ns, &mut service_ns);
        queue.pending.push(Reverse((
            request.time_ns.saturating_add(request.duration_ns),
            service_ns.len(),
            request.time_ns,
        )));
        service_ns.push(0);
        depths.push(queue.pending.len() as i64);
    })?;
    queues.values_mut().for_each(|queue| queue.complete_until(i64::MAX, &mut service_ns));

    let mut relation = Extended::new(analysis.stored(DiskIo::TABLE));
    for (name, description, unit, values) in [
        (
            "service_ns",
            "The last part of the duration, in which the disk had finished with earlier requests.",
            Unit::Duration,
            service_ns,
        ),
        (
            "queue_depth",
            "How many requests the disk had when it was issued, itself included.",
            Unit::Count,
            depths,
        ),
    ] {
        let mut rest = values.into_iter();
        let groups: Vec<Column> = (analysis.trace.store.groups(DiskIo::TABLE).iter())
            .map(|group| Column::Int(rest.by_ref().take(group.rows).collect()))
            .collect();
        relation.add(
            Field::new(name, description, FieldKind::Number(unit)),
            Computed::new(Vec::new(), move |group, _| groups[group].clone()),
        );
    }
    Ok(Arc::new(relation))
}
