//! Hashes that stand for rows. They depend on no id, so a row has the same in every copy of a trace, and on no
//! symbols, so it has the same before and after its frames are named.

use tracewell_model::tables::Frame;
use tracewell_model::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub fn mix(seed: u64, value: u64) -> u64 {
    xxh3_64_with_seed(&value.to_le_bytes(), seed)
}

pub fn of_text(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    pub time_ns: i64,
    /// Of all its other cells.
    pub whole: u64,
    /// For a row with a known thread, of only what happened and on which thread. A snapshot and the final file agree
    /// on that, though not on how a row ended or on the names in its stack.
    pub occurrence: Option<u64>,
}

impl RowKey {
    /// The same in two copies, of which one may have lost a thread that it refers to.
    pub fn identity(&self) -> u64 {
        self.occurrence.unwrap_or(self.whole)
    }
}

pub struct RowKeys<'a> {
    names: &'a Names,
    frames: Vec<u64>,
    stacks: Vec<u64>,
}

impl<'a> RowKeys<'a> {
    pub fn new(names: &'a Names) -> Self {
        let of_frame = |frame: &Frame| {
            let module = frame.module.map_or(0, |module| of_text(names.modules[module].short_name()));
            let name = frame.name.map_or(0, |name| of_text(names.text(name)));
            mix(mix(module, name), frame.address.unwrap_or_default().0)
        };
        let frames: Vec<u64> = names.frames.iter().map(of_frame).collect();
        let mut stacks = Vec::with_capacity(names.stacks.len());
        for stack in names.stacks.iter() {
            let parent = stack.parent.map_or(0, |parent| stacks[parent.index()]);
            stacks.push(mix(parent, frames[stack.frame.index()]));
        }
        Self { names, frames, stacks }
    }

    pub fn stack(&self, stack: StackId) -> u64 {
        self.stacks[stack.index()]
    }

    fn id(&self, target: Target, index: usize) -> u64 {
        let names = self.names;
        let of_task =
            |id: Option<u32>, name: Option<&str>| id.map_or_else(|| name.map_or(0, of_text), u64::from);
        match target {
            Target::Name => of_text(names.text(NameId::new(index))),
            Target::Process => {
                let process = &names.processes[ProcessId::new(index)];
                of_task(process.pid, process.name.as_deref())
            }
            Target::Thread => {
                let thread = &names.threads[ThreadId::new(index)];
                let pid = thread.process.and_then(|process| names.processes[process].pid);
                mix(pid.unwrap_or(0).into(), of_task(thread.tid, thread.name.as_deref()))
            }
            Target::Module => of_text(names.modules[ModuleId::new(index)].short_name()),
            Target::Frame => self.frames[index],
            Target::Stack => self.stacks[index],
            Target::EventType => {
                let kind = &names.event_types[EventTypeId::new(index)];
                mix(of_text(&kind.provider), of_text(&kind.name))
            }
            Target::SampleKind => of_text(&names.sample_kinds[SampleKindId::new(index)].name),
        }
    }

    /// `rows` has all of the table's columns.
    pub fn row(&self, table: &Table, rows: &Batch, row: usize) -> RowKey {
        let mut whole = of_text(table.name);
        let mut occurrence = whole;
        // The first column of threads is the row's own; a later one is its waker or a lock's owner.
        let mut own_thread = None;
        for (definition, column) in table.columns.iter().zip(&rows.columns).skip(1) {
            let cell = match definition.kind {
                Kind::Id(target) => column.int(row).map(|id| self.id(target, id as usize)),
                Kind::Text | Kind::Bytes => column.bytes(row).map(xxh3_64),
                Kind::Float => column.number(row).map(f64::to_bits),
                _ => column.int(row).map(|number| number as u64),
            };
            // So that a column which a later release adds changes no key.
            let Some(cell) = cell else { continue };
            whole = mix(mix(whole, of_text(definition.name)), cell);
            match definition.kind {
                Kind::Id(Target::Thread) if own_thread.is_none() => {
                    own_thread = column.int(row).map(|id| ThreadId::new(id as usize));
                    occurrence = mix(occurrence, cell);
                }
                Kind::Id(Target::EventType | Target::SampleKind) | Kind::Text => {
                    occurrence = mix(occurrence, cell)
                }
                _ => {}
            }
        }
        let has_thread = own_thread.is_some_and(|thread| self.names.threads[thread].tid.is_some());
        let time_ns = rows.columns[0].int(row).unwrap_or(0);
        RowKey { time_ns, whole, occurrence: has_thread.then_some(occurrence) }
    }
}
