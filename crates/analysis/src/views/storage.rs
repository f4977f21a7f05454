//! Disks, files and the registry.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::tables::{DiskIo, FileIo, Registry};
use tracewell_model::{Row, flags};
use tracewell_query::graph::Graph;
use tracewell_query::{Extended, Field, FieldKind, Relation, Role, Unit};

use super::needs::Needs;
use super::view::{Source, View, group};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[DISK_IO, FILE_IO, REGISTRY];

pub const DISK_IO: View = View {
    name: "disk_io",
    title: "Disk I/O",
    group: group::STORAGE,
    question: "What did the disks read and write, and how fast?",
    source: Source::Derived(with_queues),
    main_columns: &[
        "time_ns",
        "duration_ns",
        "service_ns",
        "queue_depth",
        "process",
        "operation",
        "disk",
        "bytes",
        "path",
    ],
    default_by: &["process", "operation", "path"],
    default_measures: &["sum(bytes)", "count", "sum(duration_ns)", "sum(service_ns)", "max(queue_depth)"],
    graph: Some(Graph::rate("bytes", "process")),
    needs: Needs::kernel(
        &[flags::DISK_IO, flags::DISK_IO_INIT],
        &["DiskReadInit", "DiskWriteInit", "DiskFlushInit"],
        "--preset io",
    ),
    ..View::PLAIN
};

pub const FILE_IO: View = View {
    name: "file_io",
    title: "File I/O",
    group: group::STORAGE,
    question: "What was done to which files?",
    source: Source::Table(FileIo::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "pid", "operation", "bytes", "result", "path"],
    default_by: &["process", "operation", "path"],
    default_measures: &["count", "sum(bytes)", "sum(duration_ns)"],
    graph: Some(Graph::rows_per_second("process")),
    needs: Needs::kernel(
        &[flags::FILE_IO_INIT, flags::FILE_IO, flags::FILENAME],
        &["FileCreate", "FileRead", "FileWrite"],
        "--preset io",
    ),
    ..View::PLAIN
};

pub const REGISTRY: View = View {
    name: "registry",
    title: "Registry",
    group: group::STORAGE,
    question: "Which registry keys were read and written?",
    source: Source::Table(Registry::TABLE),
    main_columns: &["time_ns", "process", "pid", "operation", "result", "value", "key"],
    default_by: &["process", "operation", "key"],
    default_measures: &["count", "sum(duration_ns)"],
    graph: Some(Graph::rows_per_second("process")),
    needs: Needs::Kernel {
        flags: &[flags::REGISTRY],
        stack_flags: &["RegOpenKey", "RegQueryValue", "RegSetValue"],
        options: None,
    },
    ..View::PLAIN
};

/// Requests complete in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pending {
    end_ns: i64,
    row: usize,
    start_ns: i64,
}

/// One disk's requests that have been issued and have not completed.
#[derive(Default)]
struct Queue {
    pending: BinaryHeap<Reverse<Pending>>,
    completed_ns: Option<i64>,
}

impl Queue {
    /// A request is served from the later of its issue and the disk's previous completion, so that service
    /// times never add up to more than the time that passed.
    fn complete_until(&mut self, time_ns: i64, service_ns: &mut [i64]) {
        while let Some(&Reverse(Pending { end_ns, row, start_ns })) = self.pending.peek()
            && end_ns <= time_ns
        {
            self.pending.pop();
            let previous_ns = self.completed_ns.replace(end_ns).unwrap_or(start_ns);
            service_ns[row] = end_ns.saturating_sub(start_ns.max(previous_ns)).max(0);
        }
    }
}

fn with_queues(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut queues = FastMap::<_, Queue>::default();
    let mut service_ns = Vec::new();
    let mut depths = Vec::new();
    analysis.trace.for_each(|request: DiskIo| {
        let queue = queues.entry(request.disk).or_default();
        queue.complete_until(request.time_ns, &mut service_ns);
        let end_ns = request.time_ns.saturating_add(request.duration_ns);
        queue.pending.push(Reverse(Pending { end_ns, row: service_ns.len(), start_ns: request.time_ns }));
        service_ns.push(0);
        depths.push(queue.pending.len() as i64);
    })?;
    queues.values_mut().for_each(|queue| queue.complete_until(i64::MAX, &mut service_ns));

    let in_groups = |values| analysis.column_for(DiskIo::TABLE, values);
    let mut requests = Extended::new(analysis.stored(DiskIo::TABLE));
    let served = "The last part of the duration, in which the disk had finished with earlier requests.";
    requests.add(
        Field::new("service_ns", served, FieldKind::Number(Unit::Duration)).in_role(Role::EndOfInterval),
        in_groups(service_ns),
    );
    let queued = "How many requests the disk had when it was issued, itself included.";
    requests.add(Field::new("queue_depth", queued, FieldKind::Number(Unit::Count)), in_groups(depths));
    Ok(Arc::new(requests))
}
