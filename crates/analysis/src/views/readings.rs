//! Which of a counter's readings belong to a range of time, and to a process.

use std::sync::{Arc, OnceLock};

use tracewell_base::FastMap;
use tracewell_model::tables::{Counter, Process};
use tracewell_model::{Batch, Column, IdVec, Names, ProcessId, Row, TimeRange, Trace};
use tracewell_query::{Computed, Extended, Field, FieldKind, Relation, Role};

use crate::{Analysis, Result};

/// Rows that may reach any time after their own.
struct Held(Extended);

impl Relation for Held {
    fn fields(&self) -> &[Field] {
        self.0.fields()
    }

    fn row_count(&self) -> usize {
        self.0.row_count()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.0.groups(TimeRange { from_ns: i64::MIN, ..range })
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        self.0.read(group, fields)
    }
}

/// For each group, until when each reading holds: that of a process until its next, or until the process ends.
fn ends(trace: &Trace) -> Result<Vec<Column>> {
    let mut ends_ns = Vec::new();
    let mut latest = FastMap::default();
    trace.for_each(|row: Counter| {
        let Some(process) = row.process else { return ends_ns.push(row.time_ns) };
        if let Some((earlier, time_ns)) = latest.insert((process, row.name), (ends_ns.len(), row.time_ns)) {
            ends_ns[earlier] = row.time_ns.saturating_sub(1).max(time_ns);
        }
        ends_ns.push(
            trace.names.processes[process].end_ns.unwrap_or(trace.manifest.duration_ns).max(row.time_ns),
        );
    })?;
    let mut rest = ends_ns.into_iter();
    let groups = trace.store.groups(Counter::TABLE).iter();
    Ok(groups.map(|group| Column::Int(rest.by_ref().take(group.rows).collect())).collect())
}

/// A recording stores a process's reading only when it changes, so a range has the last one before it too.
pub(super) fn held_in_recordings(analysis: &Analysis, mut counters: Extended) -> Arc<dyn Relation> {
    if !analysis.trace.manifest.comes_from("recording") {
        return Arc::new(counters);
    }
    let (trace, known) = (analysis.trace.clone(), OnceLock::<Vec<Column>>::new());
    let column = Computed::from_batch(Vec::new(), move |group, _| {
        let all = match known.get() {
            Some(all) => all,
            None => {
                let all = ends(&trace)?;
                known.get_or_init(|| all)
            }
        };
        Ok(all[group].clone())
    });
    counters.add(Field::new("held_until", "", FieldKind::Internal).in_role(Role::End), column);
    Arc::new(Held(counters))
}

/// Whether one of perfmon's names, such as `\\HOST\Process(app#2)\Working Set`, is of this process.
fn is_of(name: &str, process: &Process) -> Option<bool> {
    let (owner, _) = name.rsplit_once(")\\")?;
    let (object, instance) = owner.rsplit('\\').next()?.split_once('(')?;
    let object = object.to_lowercase();
    Some(match instance.rsplit_once(':') {
        Some((_, pid)) if object == "process v2" => process.is_called(pid),
        _ => {
            (object == "process" || object.starts_with(".net clr"))
                && process.is_called(instance.split('#').next()?)
        }
    })
}

/// For each text, whether it is the name of a log's counter of one of the chosen processes.
pub(super) fn names_of_chosen<'a>(
    texts: impl Iterator<Item = &'a str>,
    names: &Names,
    chosen: &IdVec<ProcessId, bool>,
) -> Vec<bool> {
    let processes: Vec<&Process> =
        names.processes.entries().filter(|&(id, _)| chosen[id]).map(|(_, row)| row).collect();
    let is_chosen = |name: &str| {
        name.starts_with('\\') && processes.iter().any(|process| is_of(name, process) == Some(true))
    };
    texts.map(is_chosen).collect()
}
