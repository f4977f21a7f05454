//! Gives the ids of one trace their meaning in another. A name is copied when it is first asked for, so the
//! other trace holds nothing that it does not use.

use crate::tables::{Frame, FrameSymbol};
use crate::{
    Batch, Column, EventTypeId, FrameId, Id, IdVec, Kind, ModuleId, NULL, NameId, Names, ProcessId,
    SampleKindId, StackId, Target, ThreadId, TraceWriter, tables,
};

pub struct IdTranslator<'a> {
    names: &'a Names,
    /// Which rows are the same process is for the caller to say. One that it leaves out becomes null.
    pub processes: IdVec<ProcessId, Option<ProcessId>>,
    pub threads: IdVec<ThreadId, Option<ThreadId>>,
    strings: IdVec<NameId, Option<NameId>>,
    frames: IdVec<FrameId, Option<FrameId>>,
    stacks: IdVec<StackId, Option<StackId>>,
    event_types: IdVec<EventTypeId, Option<EventTypeId>>,
    sample_kinds: IdVec<SampleKindId, SampleKindId>,
}

impl<'a> IdTranslator<'a> {
    pub fn new(names: &'a Names, writer: &mut TraceWriter) -> Self {
        Self {
            names,
            processes: vec![None; names.processes.len()].into(),
            threads: vec![None; names.threads.len()].into(),
            strings: vec![None; names.strings.len()].into(),
            frames: vec![None; names.frames.len()].into(),
            stacks: vec![None; names.stacks.len()].into(),
            event_types: vec![None; names.event_types.len()].into(),
            // All at once, since their order says which sampling event is the main one.
            sample_kinds: names.sample_kinds.iter().map(|kind| writer.sample_kind(kind)).collect(),
        }
    }

    pub fn name(&mut self, name: NameId, writer: &mut TraceWriter) -> NameId {
        *self.strings[name].get_or_insert_with(|| writer.name(self.names.text(name)))
    }

    /// The copy of a name, if anything has asked for it.
    pub fn copied_name(&self, name: NameId) -> Option<NameId> {
        self.strings[name]
    }

    pub fn module(&self, module: ModuleId, writer: &mut TraceWriter) -> ModuleId {
        writer.module(&self.names.modules[module])
    }

    fn frame(&mut self, id: FrameId, writer: &mut TraceWriter) -> FrameId {
        if let Some(copy) = self.frames[id] {
            return copy;
        }
        let names = self.names;
        let frame = names.frames[id];
        let frame = Frame {
            module: frame.module.map(|id| self.module(id, writer)),
            name: frame.name.map(|id| self.name(id, writer)),
            ..frame
        };
        let copy = writer.frame(frame);
        for symbol in names.symbols(id) {
            let name = self.name(symbol.name, writer);
            let file = symbol.file.map(|id| self.name(id, writer));
            writer.names.frame_symbols.push(FrameSymbol { frame: copy, name, file, ..*symbol });
        }
        *self.frames[id].insert(copy)
    }

    pub fn stack(&mut self, id: StackId, writer: &mut TraceWriter) -> Option<StackId> {
        let nodes = &self.names.stacks;
        let callers = std::iter::successors(Some(id), |&stack| nodes[stack].parent);
        let unseen: Vec<StackId> = callers.take_while(|&stack| self.stacks[stack].is_none()).collect();
        for &stack in unseen.iter().rev() {
            let frame = self.frame(nodes[stack].frame, writer);
            self.stacks[stack] =
                Some(writer.stack(nodes[stack].parent.and_then(|parent| self.stacks[parent]), frame));
        }
        self.stacks[id]
    }

    fn id(&mut self, target: Target, id: usize, writer: &mut TraceWriter) -> Option<usize> {
        Some(match target {
            Target::Name => self.name(NameId::new(id), writer).index(),
            Target::Process => self.processes[ProcessId::new(id)]?.index(),
            Target::Thread => self.threads[ThreadId::new(id)]?.index(),
            Target::Module => self.module(ModuleId::new(id), writer).index(),
            Target::Frame => self.frame(FrameId::new(id), writer).index(),
            Target::Stack => self.stack(StackId::new(id), writer)?.index(),
            Target::EventType => {
                let id = EventTypeId::new(id);
                self.event_types[id]
                    .get_or_insert_with(|| writer.event_type(&self.names.event_types[id]))
                    .index()
            }
            Target::SampleKind => self.sample_kinds[SampleKindId::new(id)].index(),
        })
    }

    /// Writes `rows`, which has all columns of the table at this position in [`tables::TIMED`], `shift_ns` later.
    pub fn copy_rows(&mut self, table: usize, mut rows: Batch, shift_ns: i64, writer: &mut TraceWriter) {
        for (definition, column) in tables::TIMED[table].columns.iter().zip(&mut rows.columns) {
            let Column::Int(cells) = column else { continue };
            let cells = cells.iter_mut().filter(|cell| **cell != NULL);
            match definition.kind {
                Kind::Id(target) => cells.for_each(|cell| {
                    *cell = self.id(target, *cell as usize, writer).map_or(NULL, |id| id as i64)
                }),
                _ if definition.name == "time_ns" => {
                    cells.for_each(|cell| *cell = cell.saturating_add(shift_ns))
                }
                _ => {}
            }
        }
        (0..rows.rows).for_each(|row| _ = writer.push_from(table, &rows.columns, row));
    }
}
