//! The tables of a heap snapshot, with the columns that follow from them.

use std::sync::{Arc, OnceLock};

use tracewell_model::tables::{HeapObject, HeapReference};
use tracewell_model::{Column, Id, Row};
use tracewell_query::{ColumnValue, Computed, Extended, Field, FieldKind, Picks, Relation, Role, Unit};

use super::needs::Needs;
use super::view::{Frames, Source, View, group};
use crate::heap::Objects;
use crate::{Analysis, PROCESS_ID, Result};

pub const VIEWS: &[View] = &[HEAP_OBJECTS, HEAP_RETAINED, HEAP_REFERENCES];

pub const HEAP_OBJECTS: View = View {
    name: "heap_objects",
    title: "Heap objects",
    group: group::MEMORY,
    question: "Which objects does a heap snapshot hold, and which types own them?",
    source: Source::Derived(by_owners),
    main_columns: &["object", "address", "bytes", "retained_bytes", "reachable", "type"],
    default_by: &["type"],
    default_measures: &["sum(weight)", "sum(count)", "max(retained_bytes)"],
    frames: Frames::Types,
    needs: Needs::other(
        "This is not a heap snapshot.",
        &["tracewell heap --pid PID", "node --heapsnapshot-signal=SIGUSR2 APP"],
    ),
    ..View::SECONDARY
};

pub const HEAP_RETAINED: View = View {
    name: "heap_retained",
    title: "Retained size",
    question: "What would be freed with the objects of each type?",
    source: Source::Derived(by_dominators),
    default_by: &["stack"],
    default_measures: &["sum(weight)", "sum(count)"],
    ..HEAP_OBJECTS
};

const HEAP_REFERENCES: View = View {
    name: "heap_references",
    title: "Heap references",
    question: "Which types refer to which, as owners or not?",
    source: Source::Derived(references),
    main_columns: &["source", "target", "primary", "field", "source_type", "target_type"],
    default_by: &["target_type", "primary", "source_type"],
    default_measures: &["count", "min(source_depth)"],
    ..HEAP_OBJECTS
};

fn scaled(analysis: &Analysis) -> Result<Extended> {
    let mut objects = Extended::new(analysis.stored(HeapObject::TABLE));
    let scale = objects.find("scale")?;
    let count_in = |scales: &Column, row| scales.number(row).unwrap_or(1.0);
    let counts = Computed::new([scale], move |[scales]| {
        Column::Float((0..scales.len()).map(|row| count_in(scales, row)).collect())
    });
    let weights = Computed::new([scale, objects.find("bytes")?], move |[scales, bytes]| {
        f64::column((0..scales.len()).map(|row| Some(count_in(scales, row) * bytes.number(row)?)))
    });
    let stands_for = "How many objects it stands for: 1, unless the snapshot is sampled.";
    objects.add(Field::new("count", stands_for, FieldKind::Number(Unit::Count)).in_role(Role::Count), counts);
    objects.add(
        Field::new("weight", "Its size times that count.", FieldKind::Number(Unit::Bytes))
            .in_role(Role::Weight),
        weights,
    );
    Ok(objects)
}

fn by_owners(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut objects = scaled(analysis)?;
    objects.hide(objects.find("dominator_stack")?);
    Ok(Arc::new(objects))
}

fn by_dominators(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut objects = scaled(analysis)?;
    objects.hide(objects.find("stack")?);
    let dominators = objects.field_mut(objects.find("dominator_stack")?);
    dominators.name = "stack".into();
    dominators.role = Some(Role::Stack);
    Ok(Arc::new(objects))
}

/// One reference, in the snapshot with this number.
struct Reference<'a> {
    snapshot: usize,
    objects: &'a Objects,
    source: u32,
    target: u32,
}

/// A column of `value` for each reference. The objects are read only when such a column is.
fn of_references(
    analysis: &Analysis,
    stored: &dyn Relation,
    value: impl Fn(&[Objects], Reference<'_>) -> i64 + Send + Sync + 'static,
) -> Result<Computed> {
    let mut picks = Picks::default();
    let time = picks.add(stored.find("time_ns")?);
    let process = picks.add(stored.find(PROCESS_ID)?);
    let source = picks.add(stored.find("source")?);
    let target = picks.add(stored.find("target")?);
    let snapshots = analysis.snapshot_reader();
    Ok(Computed::from_batch(picks.fields().into(), move |_, batch| {
        let all = snapshots()?;
        let of_row = |row: usize| {
            let snapshot = all
                .iter()
                .position(|objects| objects.key == (batch[time].ints()[row], batch[process].ints()[row]))?;
            let objects = &all[snapshot];
            let source = objects.find(batch[source].int(row)?)?;
            Some(value(
                &all,
                Reference { snapshot, objects, source, target: objects.find(batch[target].int(row)?)? },
            ))
        };
        Ok(i64::column((0..batch.rows).map(of_row)))
    }))
}

fn references(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let stored = analysis.stored(HeapReference::TABLE);
    let mut references = Extended::new(stored.clone());
    references.add(
        Field::new("source_type", "The type of the object that holds it.", analysis.string_kind()),
        of_references(analysis, &*stored, |_, Reference { objects, source, .. }| {
            objects.types[source as usize].index() as i64
        })?,
    );
    references.add(
        Field::new("target_type", "The type of the object that it refers to.", analysis.string_kind()),
        of_references(analysis, &*stored, |_, Reference { objects, target, .. }| {
            objects.types[target as usize].index() as i64
        })?,
    );
    references.add(
        Field::new(
            "primary",
            "Whether its source owns its target. Stack views show only these.",
            FieldKind::Bool,
        ),
        of_references(analysis, &*stored, |_, Reference { objects, source, target, .. }| {
            (objects.owner(target) == Some(source)).into()
        })?,
    );
    let depths = OnceLock::<Vec<Vec<u32>>>::new();
    references.add(
        Field::new("source_depth", "How many owners lie above its source.", FieldKind::Number(Unit::Count)),
        of_references(analysis, &*stored, move |all, Reference { snapshot, source, .. }| {
            depths.get_or_init(|| all.iter().map(Objects::depths).collect())[snapshot][source as usize].into()
        })?,
    );
    Ok(Arc::new(references))
}
