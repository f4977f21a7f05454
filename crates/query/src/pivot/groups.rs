//! Finds the group of each row.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tracewell_base::FastMap;
use tracewell_model::{Column, NULL};

use crate::{ColumnValue, FieldKind};

/// An array of all possible keys may have this many entries for each row.
const DENSE_ENTRIES_PER_ROW: usize = 4;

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

    fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    fn float(&self) -> Option<f64> {
        if let Self::Float(bits) = self { Some(f64::from_bits(*bits)) } else { None }
    }

    fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// Splits each group of rows further by `values`, and returns the first row of each new group.
fn refine<K: Hash + Eq>(group_of_row: &mut [u32], values: impl Iterator<Item = K>) -> Vec<usize> {
    let mut groups = FastMap::default();
    let mut first_rows = Vec::new();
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
    const UNSEEN: u32 = u32::MAX;
    let known = values.iter().copied().filter(|&value| value != NULL);
    let (least, most) =
        known.fold((i64::MAX, NULL), |(least, most), value| (least.min(value), most.max(value)));
    // The last place is for nulls.
    let width =
        if least > most { 1 } else { usize::try_from(most.checked_sub(least)?).ok()?.checked_add(2)? };
    let size = width.checked_mul(groups).filter(|&size| size <= DENSE_ENTRIES_PER_ROW * values.len())?;
    let mut new_groups = vec![UNSEEN; size];
    let mut first_rows = Vec::new();
    for (row, (group, &value)) in group_of_row.iter_mut().zip(values).enumerate() {
        let place = if value == NULL { width - 1 } else { (value - least) as usize };
        let new = &mut new_groups[*group as usize * width + place];
        if *new == UNSEEN {
            *new = first_rows.len() as u32;
            first_rows.push(row);
        }
        *group = *new;
    }
    Some(first_rows)
}

/// The cells of several groups' keys, end to end.
#[derive(Default)]
pub(crate) struct Keys {
    cells: Vec<KeyCell>,
    count: usize,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    fn get(&self, group: usize, width: usize) -> &[KeyCell] {
        &self.cells[group * width..][..width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[KeyCell]> {
        let width = self.cells.len() / self.count.max(1);
        (0..self.count).map(move |group| self.get(group, width))
    }
}

/// The groups of one batch.
pub(crate) struct Split {
    pub keys: Keys,
    /// A position in `keys` for each row.
    pub group_of_row: Vec<u32>,
}

impl Split {
    pub fn new(columns: &[impl Borrow<Column>], rows: usize) -> Self {
        let mut group_of_row = vec![0; rows];
        let mut first_rows = if rows == 0 { Vec::new() } else { vec![0] };
        for column in columns {
            first_rows = match column.borrow() {
                Column::Int(values) => refine_densely(&mut group_of_row, first_rows.len(), values)
                    .unwrap_or_else(|| refine(&mut group_of_row, values.iter())),
                Column::Float(values) => {
                    refine(&mut group_of_row, values.iter().map(|value| value.to_bits()))
                }
                Column::Bytes(values) => refine(&mut group_of_row, (0..rows).map(|row| values.get(row))),
            };
        }
        let key_of = |&row: &usize| columns.iter().map(move |column| KeyCell::of(column.borrow(), row));
        let keys = Keys { cells: first_rows.iter().flat_map(key_of).collect(), count: first_rows.len() };
        Self { keys, group_of_row }
    }
}

/// The groups of all batches so far.
#[derive(Default)]
pub(crate) struct Groups {
    positions: HashTable<u32>,
    hasher: RandomState,
    keys: Keys,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn position(&mut self, cells: &[KeyCell]) -> usize {
        let Self { positions, hasher, keys } = self;
        let known = |&group: &u32| keys.get(group as usize, cells.len());
        let entry = positions.entry(
            hasher.hash_one(cells),
            |group| known(group) == cells,
            |group| hasher.hash_one(known(group)),
        );
        let position = *entry.or_insert(keys.count as u32).get() as usize;
        if position == keys.count {
            keys.cells.extend_from_slice(cells);
            keys.count += 1;
        }
        position
    }

    /// One of the key columns, with a row for each group.
    pub fn column(&self, key: usize, kind: &FieldKind) -> Column {
        let cells = || self.keys.iter().map(|cells| &cells[key]);
        if kind.holds_bytes() {
            Column::Bytes(cells().map(KeyCell::bytes).collect())
        } else if cells().any(|cell| cell.float().is_some()) {
            f64::column(cells().map(KeyCell::float))
        } else {
            i64::column(cells().map(KeyCell::int))
        }
    }
}
