//! Finds the group of each row.

use tracewell_base::FastMap;
use tracewell_model::{Column, NULL};

use crate::FieldKind;

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum KeyCell {
    Null,
    Int(i64),
    /// Its bits.
    Float(u64),
    Bytes(Vec<u8>),
}

impl KeyCell {
    pub fn of(column: &Column, row: usize) -> Self {
        let cell = match column {
            Column::Int(_) => column.int(row).map(Self::Int),
            Column::Float(_) => column.number(row).map(|value| Self::Float(value.to_bits())),
            Column::Bytes(_) => column.bytes(row).map(|bytes| Self::Bytes(bytes.into())),
        };
        cell.unwrap_or(Self::Null)
    }

    #[inline]
    pub fn is_in(&self, column: &Column, row: usize) -> bool {
        match self {
            Self::Bytes(bytes) => column.bytes(row) == Some(bytes),
            Self::Int(value) => column.int(row) == Some(*value),
            _ => *self == Self::of(column, row),
        }
    }
}

/// Splits each group of rows further by `values`, and returns the first row of each new group.
fn refine<K: std::hash::Hash + Eq>(group_of_row: &mut [u32], values: impl Iterator<Item = K>) -> Vec<usize> {
    let (mut groups, mut first_rows) = (FastMap::default(), Vec::new());
    for (row, (group, value)) in group_of_row.iter_mut().zip(values).enumerate() {
        *group = *groups.entry((*group, value)).or_insert_with(|| {
            first_rows.push(row);
            first_rows.len() as u32 - 1
        });
    }
    first_rows
}

/// [`refine`] through an array, where the values lie close together, as ids and labels do.
fn refine_densely(group_of_row: &mut [u32], groups: usize, values: &[i64]) -> Option<Vec<usize>> {
    let known = values.iter().copied().filter(|&value| value != NULL);
    let (least, most) =
        known.fold((i64::MAX, NULL), |(least, most), value| (least.min(value), most.max(value)));
    let width =
        if least > most { 1 } else { usize::try_from(most.checked_sub(least)?).ok()?.checked_add(2)? };
    let mut new_groups = vec![u32::MAX; width.checked_mul(groups).filter(|&size| size <= 4 * values.len())?];
    let mut first_rows = Vec::new();
    for (row, (group, &value)) in group_of_row.iter_mut().zip(values).enumerate() {
        let new = &mut new_groups
            [*group as usize * width + if value == NULL { width - 1 } else { (value - least) as usize }];
        if *new == u32::MAX {
            *new = first_rows.len() as u32;
            first_rows.push(row);
        }
        *group = *new;
    }
    Some(first_rows)
}

/// The distinct keys of some rows, and the position among them of each row's.
pub(crate) fn split(keys: &[Column], rows: usize) -> (Vec<Vec<KeyCell>>, Vec<u32>) {
    let (mut group_of_row, mut first_rows) = (vec![0; rows], Vec::from_iter((rows > 0).then_some(0)));
    for column in keys {
        first_rows = match column {
            Column::Int(values) => refine_densely(&mut group_of_row, first_rows.len(), values)
                .unwrap_or_else(|| refine(&mut group_of_row, values.iter())),
            Column::Float(values) => refine(&mut group_of_row, values.iter().map(|value| value.to_bits())),
            Column::Bytes(values) => refine(&mut group_of_row, (0..rows).map(|row| values.get(row))),
        };
    }
    (
        first_rows
            .into_iter()
            .map(|row| keys.iter().map(|column| KeyCell::of(column, row)).collect())
            .collect(),
        group_of_row,
    )
}

/// The groups of all batches so far.
#[derive(Default)]
pub(crate) struct Groups {
    positions: FastMap<Vec<KeyCell>, usize>,
    pub keys: Vec<Vec<KeyCell>>,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn position(&mut self, cells: &[KeyCell]) -> usize {
        *self.positions.entry_ref(cells).or_insert_with(|| {
            self.keys.push(cells.into());
            self.keys.len() - 1
        })
    }

    /// One of the key columns, with a row for each group.
    pub fn column(&self, key: usize, kind: &FieldKind) -> Column {
        let cells = || self.keys.iter().map(|cells| &cells[key]);
        if matches!(kind.nulls(0), Column::Bytes(_)) {
            Column::Bytes(
                cells()
                    .map(|cell| if let KeyCell::Bytes(bytes) = cell { Some(&bytes[..]) } else { None })
                    .collect(),
            )
        } else if cells().any(|cell| matches!(cell, KeyCell::Float(_))) {
            Column::Float(
                cells()
                    .map(
                        |cell| if let KeyCell::Float(bits) = cell { f64::from_bits(*bits) } else { f64::NAN },
                    )
                    .collect(),
            )
        } else {
            Column::Int(
                cells().map(|cell| if let KeyCell::Int(value) = cell { *value } else { NULL }).collect(),
            )
        }
    }
}
