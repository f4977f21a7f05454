//! Finishes a trace: settles what was provisional, merges what became equal, and sorts the rows.

use std::hash::Hash;

use crate::late_fields::{FIELDS_COLUMN, LateFields};
use crate::late_names::LateNames;
use crate::rows::SortedRows;
use crate::stack_tree::StackMap;
use crate::tables::{Event, Sample, TIMED};
use crate::writer::RowIndex;
use crate::{
    Batch, Column, FrameId, GroupInfo, Id, IdVec, Kind, ModuleId, NULL, Result, Row, RowBlock, RowStore,
    Table, Target, TimedRow, Trace, TraceWriter,
};

impl TraceWriter {
    pub fn seal(self) -> Result<Trace> {
        let Self {
            mut manifest, mut names, spaces, stacks, late_fields, late_names, rows, origin_ns, ..
        } = self;

        names.mappings.extend(spaces.seal(|frame, meaning| names.frames[frame] = meaning));
        let modules = merge_equal(&mut names.modules);
        names.mappings.iter_mut().for_each(|mapping| mapping.module = modules[mapping.module]);
        names.methods.iter_mut().for_each(|method| method.module = modules[method.module]);
        names.frames.iter_mut().for_each(|frame| frame.module = frame.module.map(|module| modules[module]));

        let frames = merge_equal(&mut names.frames);
        names.frame_symbols.iter_mut().for_each(|symbol| symbol.frame = frames[symbol.frame]);
        names.sort_symbols();

        let (nodes, stacks) = stacks.seal(&frames);
        names.stacks = nodes;
        names.diagnostics.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.level()));

        let mut rows = SortedRows::new(rows)?;
        if let Some(origin_ns) = origin_ns {
            for group in rows.groups_mut() {
                group.first_ns = since(origin_ns, group.first_ns);
                group.end_ns = since(origin_ns, group.end_ns);
            }
        }
        let row_ends = (0..TIMED.len()).flat_map(|table| rows.groups(table)).map(|group| group.end_ns);
        manifest.duration_ns = row_ends.fold(manifest.duration_ns, i64::max);
        let interval_ns = manifest.sample_interval_ns;
        Ok(Trace {
            manifest,
            names,
            store: Box::new(SealedRows {
                rows,
                stacks,
                late_fields,
                late_names,
                modules,
                frames,
                interval_ns,
                origin_ns,
            }),
        })
    }
}

fn since(origin_ns: i64, time_ns: i64) -> i64 {
    time_ns.saturating_sub(origin_ns).max(0)
}

/// Keeps each distinct row once, and returns the new id of every old one.
fn merge_equal<I: Id, T: Hash + Eq + Clone>(rows: &mut IdVec<I, T>) -> IdVec<I, I> {
    let mut index = RowIndex::default();
    std::mem::take(rows).iter().map(|row| index.intern_row(rows, row)).collect()
}

/// The rows as they were written, given their final ids as they are read.
struct SealedRows {
    rows: SortedRows,
    stacks: StackMap,
    late_fields: LateFields,
    late_names: LateNames,
    modules: IdVec<ModuleId, ModuleId>,
    frames: IdVec<FrameId, FrameId>,
    interval_ns: Option<i64>,
    origin_ns: Option<i64>,
}

fn position(table: &Table) -> Option<usize> {
    TIMED.iter().position(|candidate| candidate.name == table.name)
}

fn translate<I: Id>(column: &mut Column, final_id: impl Fn(I) -> Option<I>) {
    if let Column::Int(ids) = column {
        for id in ids.iter_mut().filter(|id| **id != NULL) {
            *id = final_id(I::new(*id as usize)).map_or(NULL, |id| id.index() as i64);
        }
    }
}

/// Settles each [`Sample::WEIGH_AT_SEALING`].
fn weigh(weights: &mut Column, samples: &RowBlock, interval_ns: Option<i64>) {
    if let (Column::Float(weights), Some(interval_ns)) = (weights, interval_ns)
        && weights.iter().any(|weight| weight.is_nan())
        && let Some(counts) = Sample::TABLE.position("count").map(|column| samples.column(column))
    {
        for (weight, &count) in weights.iter_mut().zip(counts.ints()).filter(|(weight, _)| weight.is_nan()) {
            *weight = count as f64 * interval_ns as f64;
        }
    }
}

impl RowStore for SealedRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        position(table).map_or(&[], |table| self.rows.groups(table))
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        let Some(position) = position(table) else { return Ok(Batch::default()) };
        let block = self.rows.read(position, group)?;
        let columns = columns.iter().map(|&index| {
            let mut column = block.column(index);
            match table.columns[index].kind {
                Kind::Id(Target::Stack) => translate(&mut column, |stack| self.stacks.get(stack)),
                Kind::Id(Target::Name) => translate(&mut column, |name| self.late_names.get(name)),
                Kind::Id(Target::Module) => translate(&mut column, |module| Some(self.modules[module])),
                Kind::Id(Target::Frame) => translate(&mut column, |frame| Some(self.frames[frame])),
                Kind::Float if position == Sample::INDEX => weigh(&mut column, &block, self.interval_ns),
                _ if (position, index) == (Event::INDEX, FIELDS_COLUMN)
                    && let Column::Bytes(cells) = &mut column =>
                {
                    self.late_fields.spell(cells)
                }
                _ if let (0, Some(origin_ns), Column::Int(times)) = (index, self.origin_ns, &mut column) => {
                    times.iter_mut().for_each(|time_ns| *time_ns = since(origin_ns, *time_ns))
                }
                _ => {}
            }
            column
        });
        Ok(Batch { rows: block.len(), columns: columns.collect() })
    }
}
