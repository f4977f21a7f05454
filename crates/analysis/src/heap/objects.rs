//! The objects of each snapshot, and who owns whom.

use std::sync::{Arc, OnceLock};

use tracewell_model::tables::{HeapObject, HeapReference};
use tracewell_model::{Batch, Id, NameId, Row, Table, Trace};
use tracewell_stacks::heap::NO_OBJECT;

use crate::{Analysis, Result, Selection};

/// The time and the process that the rows of one snapshot share.
type SnapshotKey = (i64, i64);

/// What is looked up about the objects of one snapshot, by their numbers.
#[derive(Default)]
pub(crate) struct Objects {
    pub key: SnapshotKey,
    /// The row of its first object.
    pub(super) first_row: usize,
    pub types: Vec<NameId>,
    owners: Vec<u32>,
}

/// Calls `visit` with each row's snapshot and the named columns, all of which hold integers.
pub(super) fn each_row<const N: usize>(
    trace: &Trace,
    table: &Table,
    names: [&str; N],
    mut visit: impl FnMut(SnapshotKey, [i64; N]),
) -> Result<()> {
    let columns: Vec<usize> =
        ["time_ns", "process"].iter().chain(&names).filter_map(|name| table.position(name)).collect();
    for group in 0..trace.store.groups(table).len() {
        tracewell_query::check_cancelled()?;
        let batch: Batch = trace.store.read(table, group, &columns)?;
        let cells: Vec<&[i64]> = batch.columns.iter().map(|column| column.ints()).collect();
        (0..batch.rows).for_each(|row| {
            visit((cells[0][row], cells[1][row]), std::array::from_fn(|at| cells[2 + at][row]))
        });
    }
    Ok(())
}

impl Objects {
    fn read_all(trace: &Trace) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        let mut row = 0;
        each_row(trace, HeapObject::TABLE, ["object", "type", "owner"], |key, [object, name, owner]| {
            if object == 0 || all.is_empty() {
                all.push(Self { key, first_row: row, ..Self::default() });
            }
            if let Some(objects) = all.last_mut() {
                objects.types.push(NameId::new(usize::try_from(name).unwrap_or(0)));
                objects.owners.push(u32::try_from(owner).unwrap_or(NO_OBJECT));
            }
            row += 1;
        })?;
        Ok(all)
    }

    pub fn find(&self, number: i64) -> Option<u32> {
        u32::try_from(number).ok().filter(|&object| (object as usize) < self.types.len())
    }

    pub fn owner(&self, object: u32) -> Option<u32> {
        self.find(self.owners[object as usize].into())
    }

    /// Calls `visit` with the source, the target and the field's name of each of its references.
    pub(super) fn each_reference(
        &self,
        trace: &Trace,
        mut visit: impl FnMut(u32, u32, Option<NameId>),
    ) -> Result<()> {
        each_row(
            trace,
            HeapReference::TABLE,
            ["source", "target", "field"],
            |key, [source, target, field]| {
                if let Some((source, target)) =
                    self.find(source).zip(self.find(target)).filter(|_| key == self.key)
                {
                    visit(source, target, usize::try_from(field).ok().map(NameId::new));
                }
            },
        )
    }

    /// How many owners lie above each object. A damaged file's circle of owners ends somewhere.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths = vec![NO_OBJECT; self.types.len()];
        let mut path = Vec::new();
        for object in 0..self.types.len() as u32 {
            let mut next = Some(object);
            while let Some(unknown) = next.filter(|&object| depths[object as usize] == NO_OBJECT) {
                depths[unknown as usize] = 0;
                path.push(unknown);
                next = self.owner(unknown);
            }
            let first = next.map_or(0, |known| depths[known as usize] + 1);
            path.drain(..).rev().zip(first..).for_each(|(object, depth)| depths[object as usize] = depth);
        }
        depths
    }
}

impl Analysis {
    pub(super) fn latest<'a>(
        &self,
        all: &'a [Objects],
        selection: &Selection,
    ) -> Result<Option<&'a Objects>> {
        let chosen = selection.chosen_processes(&self.trace.names)?;
        Ok(all.iter().rfind(|&&Objects { key: (time_ns, process), .. }| {
            selection.range().overlaps(time_ns, time_ns)
                && chosen.as_ref().is_none_or(|chosen| chosen.get(process as usize) == Some(&true))
        }))
    }

    /// Reads the snapshots when it is first called. It holds no [`Analysis`], which may keep it.
    pub(crate) fn snapshot_reader(&self) -> impl Fn() -> Result<Arc<Vec<Objects>>> + Send + Sync + use<> {
        let trace = self.trace.clone();
        let known = self.known.get::<OnceLock<Arc<Vec<Objects>>>>();
        move || {
            if let Some(all) = known.get() {
                return Ok(all.clone());
            }
            let all = Arc::new(Objects::read_all(&trace)?);
            Ok(known.get_or_init(|| all).clone())
        }
    }

    pub(super) fn snapshots(&self) -> Result<Arc<Vec<Objects>>> {
        self.snapshot_reader()()
    }
}
