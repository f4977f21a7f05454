//! Collects the rows of all timed tables within a fixed memory budget.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::block::{RowBlock, cell_offset};
use super::spill::{Spill, Stored};
use crate::Table;
use crate::column::NULL;
use crate::tables::TIMED;

pub(super) const BLOCK_ROWS: usize = 1 << 16;
pub(super) const BLOCK_BYTES: usize = 8 << 20;
/// Rows are sampled at this step, to choose the times at which row groups are cut.
pub(super) const SAMPLE_STEP: usize = 256;
const DEFAULT_BUDGET_BYTES: usize = 96 << 20;

/// A row that was written, so that its stack can be set later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowRef {
    block: u32,
    row: u16,
    table: u8,
    /// Which of its stacks, as the offset of the cell; 0 if it has none.
    stack_offset: u8,
}

impl RowRef {
    /// The same row, standing for another of its stack columns, such as `waker_stack`.
    pub fn stack_column(self, name: &str) -> Self {
        Self { stack_offset: stack_offset(TIMED[usize::from(self.table)], name), ..self }
    }
}

fn stack_offset(table: &Table, name: &str) -> u8 {
    table.position(name).map_or(0, |column| cell_offset(table, column) as u8)
}

pub(super) struct Chunk {
    pub stored: Stored,
    pub rows: usize,
    pub bytes: usize,
    pub first_ns: i64,
    pub last_ns: i64,
    pub end_ns: i64,
    pub is_sorted: bool,
    pub sampled_times: Vec<i64>,
}

impl Chunk {
    fn new(block: RowBlock) -> Self {
        let times = block.column(0);
        let times = times.ints();
        let last_ns = times.iter().copied().max().unwrap_or(0);
        let end_ns = block.table.length_column().and_then(|column| {
            let durations = block.column(column);
            let known = times.iter().zip(durations.ints()).filter(|(_, duration)| **duration != NULL);
            known.map(|(time, duration)| time.saturating_add(*duration)).max()
        });
        Self {
            rows: times.len(),
            bytes: block.size_bytes(),
            first_ns: times.iter().copied().min().unwrap_or(0),
            last_ns,
            end_ns: end_ns.map_or(last_ns, |end_ns| end_ns.max(last_ns)),
            is_sorted: times.is_sorted(),
            sampled_times: times.iter().copied().step_by(SAMPLE_STEP).collect(),
            stored: Stored { block, on_disk: None },
        }
    }
}

pub(super) struct TableRows {
    open: RowBlock,
    open_rows: usize,
    stack_offset: u8,
    pub chunks: Vec<Chunk>,
}

pub(crate) struct RowBuffer {
    pub(super) tables: Vec<TableRows>,
    pub(super) spill: Spill,
    /// The table and position of each chunk in memory, oldest first.
    resident: VecDeque<(usize, usize)>,
    resident_bytes: usize,
    pub budget_bytes: usize,
    /// Kept until sealing, so that writing a row need not return a result.
    pub(super) failure: Option<io::Error>,
}

impl RowBuffer {
    pub fn new(spill_folder: PathBuf) -> Self {
        let tables = TIMED.iter().map(|table| TableRows {
            open: RowBlock::new(table),
            open_rows: 0,
            stack_offset: stack_offset(table, "stack"),
            chunks: Vec::new(),
        });
        Self {
            tables: tables.collect(),
            spill: Spill::new(spill_folder),
            resident: VecDeque::new(),
            resident_bytes: 0,
            budget_bytes: DEFAULT_BUDGET_BYTES,
            failure: None,
        }
    }

    /// Another with the same folder and budget.
    pub fn without_rows(&self) -> Self {
        Self { budget_bytes: self.budget_bytes, ..Self::new(self.spill.folder.clone()) }
    }

    /// Adds the one row that `encode` writes.
    #[inline]
    pub fn push(&mut self, table: usize, encode: impl FnOnce(&mut RowBlock)) -> RowRef {
        let rows = &mut self.tables[table];
        let written = RowRef {
            block: rows.chunks.len() as u32,
            row: rows.open_rows as u16,
            table: table as u8,
            stack_offset: rows.stack_offset,
        };
        encode(&mut rows.open);
        rows.open_rows += 1;
        if rows.open_rows == BLOCK_ROWS || rows.open.size_bytes() >= BLOCK_BYTES {
            self.close_block(table);
        }
        written
    }

    #[inline]
    pub fn set_stack(&mut self, at: RowRef, cell: i32) {
        let rows = &mut self.tables[usize::from(at.table)];
        if at.stack_offset == 0 {
            return;
        }
        let offset = usize::from(at.row) * rows.open.width + usize::from(at.stack_offset);
        match rows.chunks.get_mut(at.block as usize) {
            None => rows.open.cells[offset..offset + 4].copy_from_slice(&cell.to_le_bytes()),
            Some(chunk) => {
                if let Err(cause) = self.spill.patch(&mut chunk.stored, offset, &cell.to_le_bytes()) {
                    self.failure.get_or_insert(cause);
                }
            }
        }
    }

    pub fn size_bytes(&self) -> usize {
        self.resident_bytes + self.tables.iter().map(|rows| rows.open.size_bytes()).sum::<usize>()
    }

    /// Removes all rows, none of which may have been spilled.
    pub fn take(&mut self) -> Vec<RowBlock> {
        (0..self.tables.len()).for_each(|table| self.close_block(table));
        self.resident.clear();
        self.resident_bytes = 0;
        self.tables
            .iter_mut()
            .flat_map(|rows| rows.chunks.drain(..))
            .map(|chunk| chunk.stored.block)
            .collect()
    }

    #[cold]
    pub(super) fn close_block(&mut self, table: usize) {
        let rows = &mut self.tables[table];
        if std::mem::take(&mut rows.open_rows) == 0 {
            return;
        }
        let chunk = Chunk::new(std::mem::replace(&mut rows.open, RowBlock::new(TIMED[table])));
        self.resident_bytes += chunk.bytes;
        self.resident.push_back((table, rows.chunks.len()));
        rows.chunks.push(chunk);

        while self.resident_bytes > self.budget_bytes
            && let Some((oldest_table, position)) = self.resident.pop_front()
        {
            let chunk = &mut self.tables[oldest_table].chunks[position];
            self.resident_bytes -= chunk.bytes;
            match self.spill.evict(&mut chunk.stored) {
                Ok(freed) if oldest_table == table => self.tables[table].open = freed,
                Ok(_) => {}
                Err(cause) => _ = self.failure.get_or_insert(cause),
            }
        }
    }
}
