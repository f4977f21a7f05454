//! Rows packed one after another, so that any run of them is one range of bytes.

use std::ops::Range;

use crate::column::{Column, NULL};
use crate::kind::Kind;
use crate::table::Table;

/// Marks a null in place of a heap value's length.
const NO_VALUE: u32 = u32::MAX;

/// Rows of one table. A cell has 4 or 8 bytes; text lies in `heap`, in row order, and its cell holds the
/// offset and the length.
#[derive(Clone, Debug)]
pub struct RowBlock {
    pub table: &'static Table,
    pub(super) width: usize,
    pub(super) cells: Vec<u8>,
    pub(super) heap: Vec<u8>,
    /// The offset that the first byte of `heap` has in the cells: not 0 in a slice of a block.
    pub(super) heap_start: usize,
}

fn cell_width(kind: Kind) -> usize {
    match kind {
        Kind::Bool | Kind::Int32 | Kind::Id(_) => 4,
        Kind::Int64 | Kind::Address | Kind::Float | Kind::Text | Kind::Bytes => 8,
    }
}

/// Where a column's cell lies within a row.
pub(super) fn cell_offset(table: &Table, column: usize) -> usize {
    table.columns[..column].iter().map(|column| cell_width(column.kind)).sum()
}

#[inline]
fn array<const N: usize>(row: &[u8], offset: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&row[offset..offset + N]);
    bytes
}

impl RowBlock {
    pub fn new(table: &'static Table) -> Self {
        let width = cell_offset(table, table.columns.len());
        Self { table, width, cells: Vec::new(), heap: Vec::new(), heap_start: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len() / self.width
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.cells.len() + self.heap.len()
    }

    #[inline]
    pub(crate) fn put_i32(&mut self, value: i32) {
        self.cells.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub(crate) fn put_i64(&mut self, value: i64) {
        self.cells.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub(crate) fn put_bytes(&mut self, value: &[u8]) {
        self.put_i32(self.heap.len() as i32);
        self.put_i32(value.len() as i32);
        self.heap.extend_from_slice(value);
    }

    #[inline]
    pub(crate) fn put_null(&mut self, kind: Kind) {
        match kind {
            Kind::Bool | Kind::Int32 | Kind::Id(_) => self.put_i32(i32::MIN),
            Kind::Int64 | Kind::Address => self.put_i64(NULL),
            Kind::Float => self.put_i64(f64::NAN.to_bits() as i64),
            Kind::Text | Kind::Bytes => {
                self.put_i32(self.heap.len() as i32);
                self.put_i32(NO_VALUE as i32);
            }
        }
    }

    /// Gives the last row a value in `column`, where that and the texts after it are null.
    #[inline]
    pub(crate) fn fill_last<const N: usize>(&mut self, column: usize, parts: [&[u8]; N]) {
        let start = self.heap.len();
        parts.into_iter().for_each(|part| self.heap.extend_from_slice(part));
        let mut end = self.cells.len();
        for later in self.table.columns[column + 1..].iter().rev() {
            end -= cell_width(later.kind);
            if matches!(later.kind, Kind::Text | Kind::Bytes) {
                self.cells[end..][..4].copy_from_slice(&(self.heap.len() as u32).to_le_bytes());
            }
        }
        self.cells[end - 4..end].copy_from_slice(&((self.heap.len() - start) as u32).to_le_bytes());
    }

    /// Appends one row of `columns`, which holds all of the table's columns.
    pub(crate) fn put_row(&mut self, columns: &[Column], row: usize) {
        for (definition, column) in self.table.columns.iter().zip(columns) {
            let written = match definition.kind {
                Kind::Bool | Kind::Int32 | Kind::Id(_) => {
                    column.int(row).map(|value| self.put_i32(value as i32))
                }
                Kind::Int64 | Kind::Address => column.int(row).map(|value| self.put_i64(value)),
                Kind::Float => column.number(row).map(|value| self.put_i64(value.to_bits() as i64)),
                Kind::Text | Kind::Bytes => column.bytes(row).map(|value| self.put_bytes(value)),
            };
            if written.is_none() {
                self.put_null(definition.kind);
            }
        }
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, u8> {
        self.cells.chunks_exact(self.width)
    }

    #[inline]
    pub(super) fn time(&self, row: usize) -> i64 {
        i64::from_le_bytes(array(&self.cells, row * self.width))
    }

    #[inline]
    fn heap_value(&self, row: &[u8], offset: usize) -> Option<&[u8]> {
        let start = u32::from_le_bytes(array(row, offset)) as usize - self.heap_start;
        let len = u32::from_le_bytes(array(row, offset + 4));
        (len != NO_VALUE).then(|| &self.heap[start..start + len as usize])
    }

    pub fn column(&self, column: usize) -> Column {
        let offset = cell_offset(self.table, column);
        let widen = |value: i32| if value == i32::MIN { NULL } else { i64::from(value) };
        match self.table.columns[column].kind {
            Kind::Bool | Kind::Int32 | Kind::Id(_) => {
                Column::Int(self.rows().map(|row| widen(i32::from_le_bytes(array(row, offset)))).collect())
            }
            Kind::Int64 | Kind::Address => {
                Column::Int(self.rows().map(|row| i64::from_le_bytes(array(row, offset))).collect())
            }
            Kind::Float => {
                Column::Float(self.rows().map(|row| f64::from_le_bytes(array(row, offset))).collect())
            }
            Kind::Text | Kind::Bytes => {
                Column::Bytes(self.rows().map(|row| self.heap_value(row, offset)).collect())
            }
        }
    }

    fn heap_cells(&self) -> Vec<usize> {
        let in_heap = |&column: &usize| matches!(self.table.columns[column].kind, Kind::Text | Kind::Bytes);
        (0..self.table.columns.len()).filter(in_heap).map(|column| cell_offset(self.table, column)).collect()
    }

    /// The part of the whole block's heap that these cells refer to.
    pub(super) fn heap_range(&self) -> Range<usize> {
        let cells = self.heap_cells();
        let (Some(&first), Some(&last), Some(last_row)) =
            (cells.first(), cells.last(), self.rows().next_back())
        else {
            return 0..0;
        };
        let word = |row: &[u8], offset: usize| u32::from_le_bytes(array(row, offset));
        let last_len = Some(word(last_row, last + 4)).filter(|&len| len != NO_VALUE).unwrap_or(0);
        word(&self.cells, first) as usize..word(last_row, last) as usize + last_len as usize
    }

    /// Appends rows of another block of the same table.
    pub(super) fn extend(&mut self, source: &Self, rows: impl Iterator<Item = usize>) {
        let heap_cells = self.heap_cells();
        for row in rows {
            let row = &source.cells[row * self.width..][..self.width];
            let start = self.cells.len();
            self.cells.extend_from_slice(row);
            for &offset in &heap_cells {
                self.cells[start + offset..][..4].copy_from_slice(&(self.heap.len() as u32).to_le_bytes());
                self.heap.extend_from_slice(source.heap_value(row, offset).unwrap_or_default());
            }
        }
    }

    pub(super) fn is_sorted(&self) -> bool {
        (0..self.len()).is_sorted_by_key(|row| self.time(row))
    }

    /// A copy in time order; equal times keep their order.
    pub(super) fn sorted(&self) -> Self {
        let mut order: Vec<(i64, usize)> = (0..self.len()).map(|row| (self.time(row), row)).collect();
        // The stable sort merges the sorted runs that these rows mostly are.
        order.sort();
        let mut sorted = Self::new(self.table);
        sorted.cells.reserve(self.cells.len());
        sorted.extend(self, order.into_iter().map(|(_, row)| row));
        sorted
    }
}
