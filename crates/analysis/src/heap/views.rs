//! The tables of a heap snapshot, with the columns that follow from them.

use std::sync::{Arc, OnceLock};

use tracewell_model::tables::{HeapObject, HeapReference};
use tracewell_model::{Batch, Column, Id, NULL, Row, TimeRange};

use super::Objects;
use crate::relation::{Computed, Extended, PROCESS_ID};
use crate::{Analysis, Field, FieldKind, Relation, Result, Unit};

fn scaled(analysis: &Analysis) -> Result<Extended> {
    let mut objects = Extended::new(analysis.stored(HeapObject::TABLE));
    let (scale, bytes) = (objects.find("scale")?, objects.find("bytes")?);
    for (name, description, unit, inputs) in [
        (
            "count",
            "How many objects it stands for: 1, unless the snapshot is sampled.",
            Unit::Count,
            vec![scale],
        ),
        ("weight", "Its size times that count.", Unit::Bytes, vec![scale, bytes]),
    ] {
        let product = Computed::new(inputs, |_, batch| {
            let of_row = |row| batch.columns.iter().map(|column| column.number(row).unwrap_or(1.0)).product();
            Column::Float((0..batch.rows).map(of_row).collect())
        });
        objects.add(Field::new(name, description, FieldKind::Number(unit)), product);
    }
    Ok(objects)
}

pub fn by_owners(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut objects = scaled(analysis)?;
    objects.hide(objects.find("dominator_stack")?);
    Ok(Arc::new(objects))
}

pub fn by_dominators(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut objects = scaled(analysis)?;
    let (stack, dominators) = (objects.find("stack")?, objects.find("dominator_stack")?);
    objects.hide(stack);
    objects.rename(dominators, "stack");
    Ok(Arc::new(objects))
}

/// From a snapshot, its objects' depths, and the two ends of a reference.
type LookUp = fn(&Objects, &dyn Fn(u32) -> u32, u32, u32) -> i64;

const LOOKED_UP: [(&str, &str, FieldKind, LookUp); 4] = [
    ("source_type", "The type of the object that holds it.", FieldKind::Name, |objects, _, source, _| {
        objects.types[source as usize].index() as i64
    }),
    ("target_type", "The type of the object that it refers to.", FieldKind::Name, |objects, _, _, target| {
        objects.types[target as usize].index() as i64
    }),
    (
        "primary",
        "Whether its source owns its target. Stack views show only these.",
        FieldKind::Bool,
        |objects, _, source, target| (objects.owner(target) == Some(source)).into(),
    ),
    (
        "source_depth",
        "How many owners lie above its source.",
        FieldKind::Number(Unit::Count),
        |_, depth, source, _| depth(source).into(),
    ),
];

/// The objects are read only when a column needs them.
struct References {
    analysis: Analysis,
    stored: Arc<dyn Relation>,
    fields: Vec<Field>,
    depths: OnceLock<Vec<Vec<u32>>>,
}

pub fn references(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let stored = analysis.stored(HeapReference::TABLE);
    let added = LOOKED_UP.map(|(name, description, kind, _)| Field::new(name, description, kind));
    let fields = [stored.fields(), &added].concat();
    Ok(Arc::new(References { analysis: analysis.clone(), stored, fields, depths: OnceLock::new() }))
}

impl References {
    fn look_up(&self, group: usize, value: LookUp) -> Result<Column> {
        let inputs = ["time_ns", PROCESS_ID, "source", "target"].map(|name| self.stored.find(name));
        let batch = self.stored.read(group, &Result::<Vec<_>>::from_iter(inputs)?)?;
        let (all, [times, processes, sources, targets]) =
            (self.analysis.snapshots()?, [0, 1, 2, 3].map(|at| batch.columns[at].ints()));
        let of_row = |row: usize| {
            let snapshot = all.iter().position(|objects| objects.key == (times[row], processes[row]))?;
            let depth = |object| {
                self.depths.get_or_init(|| all.iter().map(Objects::depths).collect())[snapshot]
                    [object as usize]
            };
            let objects = &all[snapshot];
            Some(value(objects, &depth, objects.find(sources[row])?, objects.find(targets[row])?))
        };
        Ok(Column::Int((0..batch.rows).map(|row| of_row(row).unwrap_or(NULL)).collect()))
    }
}

impl Relation for References {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.stored.row_count()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.stored.groups(range)
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let own = self.stored.fields().len();
        let mut batch = self
            .stored
            .read(group, &fields.iter().copied().filter(|&field| field < own).collect::<Vec<_>>())?;
        for (position, &field) in fields.iter().enumerate().filter(|&(_, &field)| field >= own) {
            batch.columns.insert(position, self.look_up(group, LOOKED_UP[field - own].3)?);
        }
        Ok(batch)
    }
}
