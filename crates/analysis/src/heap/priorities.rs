//! The same snapshots, with their objects' owners chosen by other priorities.

use tracewell_base::FastMap;
use tracewell_model::tables::{Frame, HeapObject, Name, Stack};
use tracewell_model::{Batch, Column, FrameId, GroupInfo, Id, NULL, Row, RowStore, StackId, Table};
use tracewell_stacks::heap::{Chains, Graph, NO_OBJECT, UNREACHABLE};

use super::Priorities;
use super::objects::each_row;
use crate::{Analysis, Result};

/// The rows as they were, but for two columns of `heap_objects`.
struct Reowned {
    rows: Box<dyn RowStore>,
    owners: Vec<u32>,
    stacks: Vec<u32>,
}

impl RowStore for Reowned {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.rows.groups(table)
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> tracewell_model::Result<Batch> {
        let mut batch = self.rows.read(table, group, columns)?;
        for (column, &position) in batch.columns.iter_mut().zip(columns) {
            let values = match table.columns[position].name {
                _ if table.name != HeapObject::TABLE.name => break,
                "owner" => &self.owners,
                "stack" => &self.stacks,
                _ => continue,
            };
            let start: usize = self.groups(table)[..group].iter().map(|earlier| earlier.rows).sum();
            let cell = |&value: &u32| if value == NO_OBJECT { NULL } else { value.into() };
            *column = Column::Int(values[start..][..batch.rows].iter().map(cell).collect());
        }
        Ok(batch)
    }
}

impl Analysis {
    pub fn with_priorities(&self, rules: &Priorities) -> Result<Self> {
        // An object's stack ends in the frame of its own type. The frame after the last one stands for garbage.
        let names = &self.trace.names;
        let unreachable = names.frames.len() as u32;
        let mut frames = Vec::new();
        let mut roots = Vec::new();
        each_row(
            &self.trace,
            HeapObject::TABLE,
            ["stack", "owner", "reachable"],
            |_, [stack, owner, reachable]| {
                if owner == NULL && reachable == 1 {
                    roots.push(frames.len());
                }
                frames.push(
                    names.stacks.get(stack as usize).map_or(unreachable, |stack| stack.frame.index() as u32),
                );
            },
        )?;
        let of_frames =
            names.frames.entries().map(|(frame, _)| rules.of(self.frame_names().outermost(frame).long()));
        let priorities: Vec<f32> = of_frames.chain([0.0]).collect();

        let mut owners = Vec::new();
        let mut all_chains = Vec::new();
        for objects in self.snapshots()?.iter() {
            let mut references = Vec::new();
            let rows = objects.first_row..objects.first_row + objects.types.len();
            objects.each_reference(&self.trace, |source, target, _| references.push((source, target)))?;
            let root = roots.iter().find(|row| rows.contains(row)).map_or(0, |row| row - rows.start);
            let graph = Graph::from_references(root as u32, rows.len(), references.iter().copied());
            let frames = &frames[rows];
            let tree = graph.owners(|object| priorities[frames[object as usize] as usize]);
            all_chains.push(Chains::new(&tree, frames, unreachable));
            owners.extend(tree.parents);
        }

        let (analysis, ()) = self.changed(|trace| {
            let names = &mut trace.names;
            let name = Some(names.strings.push(Name { text: UNREACHABLE.into() }));
            names.frames.push(Frame { name, ..Frame::default() });
            let mut known: FastMap<Stack, StackId> =
                names.stacks.entries().map(|(id, &node)| (node, id)).collect();
            let mut stacks = Vec::new();
            for chains in all_chains {
                let made = chains.translate(|parent, frame| {
                    let node = Stack { parent, frame: FrameId::new(frame as usize) };
                    *known.entry(node).or_insert_with(|| names.stacks.push(node))
                });
                let stack =
                    |&chain: &u32| made[chain as usize].map_or(NO_OBJECT, |stack| stack.index() as u32);
                stacks.extend(chains.of_objects.iter().map(stack));
            }
            let rows = Box::new(crate::column_cache::SharedRows(self.trace.clone()));
            trace.store = Box::new(Reowned { rows, owners, stacks });
        });
        Ok(analysis)
    }
}
