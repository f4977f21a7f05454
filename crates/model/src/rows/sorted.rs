//! Serves collected rows as row groups in time order, without ever holding a whole table.
//!
//! Sampled times choose where the groups are cut. Each block is sorted and split at those cuts, so a group
//! is a few pieces of blocks, and groups can be built in parallel. Rows that came in order need no sorting:
//! each block is a group.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use rayon::prelude::*;

use super::RowBlock;
use super::buffer::{BLOCK_BYTES, BLOCK_ROWS, Chunk, RowBuffer, SAMPLE_STEP};
use super::spill::Spill;
use crate::{GroupInfo, Result};

/// A time and a chunk's position. Ordering by both keeps equal times in the order written.
type Key = (i64, usize);

struct Piece {
    group: usize,
    chunk: usize,
    rows: Range<usize>,
    first_ns: i64,
    end_ns: i64,
}

struct SortedTable {
    chunks: Vec<Chunk>,
    groups: Vec<GroupInfo>,
    pieces: Vec<Vec<Piece>>,
}

pub(crate) struct SortedRows {
    tables: Vec<SortedTable>,
    spill: Spill,
}

impl SortedRows {
    pub fn new(mut buffer: RowBuffer) -> Result<Self> {
        (0..buffer.tables.len()).for_each(|table| buffer.close_block(table));
        let spill = buffer.spill;
        let tables = match buffer.failure {
            Some(cause) => Err(cause),
            None => buffer.tables.into_iter().map(|table| SortedTable::new(table.chunks, &spill)).collect(),
        };
        Ok(Self { tables: tables.map_err(|cause| spill.error(cause))?, spill })
    }

    pub fn groups(&self, table: usize) -> &[GroupInfo] {
        &self.tables[table].groups
    }

    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut GroupInfo> {
        self.tables.iter_mut().flat_map(|table| &mut table.groups)
    }

    pub fn read(&self, table: usize, group: usize) -> Result<Cow<'_, RowBlock>> {
        let table = &self.tables[table];
        let load = |piece: &Piece| {
            let stored = &table.chunks[piece.chunk].stored;
            self.spill.load(stored, piece.rows.clone()).map_err(|cause| self.spill.error(cause))
        };
        let pieces = &table.pieces[group];
        if let [only] = &pieces[..] {
            return load(only);
        }
        let mut joined = RowBlock::new(table.chunks[0].stored.block.table);
        for piece in pieces {
            joined.extend(&*load(piece)?, 0..piece.rows.len());
        }
        Ok(Cow::Owned(if joined.is_sorted() { joined } else { joined.sorted() }))
    }
}

impl SortedTable {
    fn new(mut chunks: Vec<Chunk>, spill: &Spill) -> io::Result<Self> {
        let cuts = choose_cuts(&chunks);
        let split =
            chunks.par_iter_mut().enumerate().map(|(position, chunk)| split(chunk, position, &cuts, spill));
        let mut pieces: Vec<Vec<Piece>> = (0..=cuts.len()).map(|_| Vec::new()).collect();
        for piece in split.collect::<io::Result<Vec<_>>>()?.into_iter().flatten() {
            pieces[piece.group].push(piece);
        }
        pieces.retain(|group| !group.is_empty());
        let groups = pieces.iter().map(|group| GroupInfo {
            rows: group.iter().map(|piece| piece.rows.len()).sum(),
            first_ns: group.iter().map(|piece| piece.first_ns).min().unwrap_or(0),
            end_ns: group.iter().map(|piece| piece.end_ns).max().unwrap_or(0),
        });
        Ok(Self { chunks, groups: groups.collect(), pieces })
    }
}

/// The key of the first row of each group but the first.
fn choose_cuts(chunks: &[Chunk]) -> Vec<Key> {
    if chunks.windows(2).all(|pair| pair[0].last_ns <= pair[1].first_ns) {
        return chunks
            .iter()
            .enumerate()
            .skip(1)
            .map(|(position, chunk)| (chunk.first_ns, position))
            .collect();
    }
    let mut keys: Vec<Key> = chunks
        .iter()
        .enumerate()
        .flat_map(|(position, chunk)| chunk.sampled_times.iter().map(move |&time| (time, position)))
        .collect();
    keys.sort_unstable();
    let mut cuts = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    for key in keys {
        if rows >= BLOCK_ROWS || bytes >= BLOCK_BYTES {
            cuts.push(key);
            (rows, bytes) = (0, 0);
        }
        let chunk = &chunks[key.1];
        rows += SAMPLE_STEP;
        bytes += chunk.bytes / chunk.sampled_times.len();
    }
    cuts
}

/// Sorts a chunk, and says which of its rows go to which group.
fn split(chunk: &mut Chunk, position: usize, cuts: &[Key], spill: &Spill) -> io::Result<Vec<Piece>> {
    let group_of = |time: i64| cuts.partition_point(|&cut| cut <= (time, position));
    let end_ns = chunk.end_ns;
    let piece = |rows, first_ns| Piece { group: group_of(first_ns), chunk: position, rows, first_ns, end_ns };
    if chunk.is_sorted && group_of(chunk.first_ns) == group_of(chunk.last_ns) {
        return Ok(vec![piece(0..chunk.rows, chunk.first_ns)]);
    }

    let block = spill.load(&chunk.stored, 0..chunk.rows)?.sorted();
    let times = block.column(0);
    let times = times.ints();
    let mut pieces = Vec::new();
    let mut start = 0;
    while let Some(&first_ns) = times.get(start) {
        let group = group_of(first_ns);
        let end = start + times[start..].partition_point(|&time| group_of(time) == group);
        pieces.push(piece(start..end, first_ns));
        start = end;
    }
    if !chunk.is_sorted {
        spill.replace(&mut chunk.stored, block)?;
    }
    Ok(pieces)
}
