//! The one way into a trace. Rows may come in any order and name things that are defined later.

mod code;
mod late;
mod stacks;
mod tasks;

use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;

use hashbrown::HashTable;

use tracewell_base::FastMap;

use crate::code::AddressSpaces;
use crate::late_fields::LateFields;
use crate::late_names::LateNames;
use crate::rows::RowBuffer;
use crate::stack_tree::StackTree;
use crate::tables::*;
use crate::{
    Column, DiagnosticKind, EventTypeId, FrameId, Id, IdVec, Manifest, ModuleId, NameId, Names, ProcessId,
    RowRef, SampleKindId, StackId, ThreadId, TimedRow,
};

/// The name of the outermost frame of a stack whose walk did not reach the start of its thread.
pub const BROKEN: &str = "BROKEN";

/// Finds a row by its content, without a second copy of the row.
#[derive(Default)]
pub(crate) struct RowIndex {
    rows: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
}

impl RowIndex {
    /// The id of the row that `key` stands for, which `make` creates if there is none.
    #[inline]
    pub fn intern<I: Id, T, K: Hash + ?Sized>(
        &mut self,
        rows: &mut IdVec<I, T>,
        key: &K,
        matches: impl Fn(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> I {
        // Keeping 32 bits of the hash spares reading the rows again when the table grows.
        let spread = |short: u32| u64::from(short).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let short = self.hasher.hash_one(key) as u32;
        let same = |&(hash, row): &(u32, u32)| hash == short && matches(&rows[I::new(row as usize)]);
        let entry = self.rows.entry(spread(short), same, |&(hash, _)| spread(hash));
        I::new(entry.or_insert_with(|| (short, rows.push(make()).index() as u32)).get().1 as usize)
    }

    #[inline]
    pub fn intern_row<I: Id, T: Hash + Eq + Clone>(&mut self, rows: &mut IdVec<I, T>, row: &T) -> I {
        self.intern(rows, row, |known| known == row, || row.clone())
    }
}

pub struct TraceWriter {
    pub manifest: Manifest,
    /// Processes, threads and modules may be completed here as more is learned. Sealing fills `stacks`,
    /// and adds to `mappings` the images that were loaded.
    pub names: Names,
    pub(crate) tasks: Tasks,
    pub(crate) spaces: AddressSpaces,
    pub(crate) stacks: StackTree,
    pub(crate) late_fields: LateFields,
    pub(crate) late_names: LateNames,
    pub(crate) rows: RowBuffer,
    pub(crate) origin_ns: Option<i64>,
    pub(crate) frame_index: RowIndex,
    string_index: RowIndex,
    module_index: RowIndex,
    event_type_index: RowIndex,
    sample_kind_index: RowIndex,
}

impl Default for TraceWriter {
    fn default() -> Self {
        Self::new(std::env::temp_dir())
    }
}

/// The latest holder of each pid and tid.
#[derive(Default)]
pub(crate) struct Tasks {
    processes: FastMap<u32, ProcessId>,
    threads: FastMap<u32, ThreadId>,
}

impl TraceWriter {
    /// Rows that outgrow the memory budget go to an unnamed file in `spill_folder`.
    pub fn new(spill_folder: PathBuf) -> Self {
        Self {
            manifest: Manifest::default(),
            names: Names::default(),
            tasks: Tasks::default(),
            spaces: AddressSpaces::default(),
            stacks: StackTree::default(),
            late_fields: LateFields::default(),
            late_names: LateNames::default(),
            rows: RowBuffer::new(spill_folder),
            origin_ns: None,
            frame_index: RowIndex::default(),
            string_index: RowIndex::default(),
            module_index: RowIndex::default(),
            event_type_index: RowIndex::default(),
            sample_kind_index: RowIndex::default(),
        }
    }

    /// Forgets all that was written.
    pub fn start_again(&mut self) {
        *self = Self { rows: self.rows.without_rows(), ..Self::default() };
    }

    pub fn set_memory_budget(&mut self, bytes: usize) {
        self.rows.budget_bytes = bytes;
    }

    /// Adds a row. A failure to spill it is reported by [`Self::seal`].
    #[inline]
    pub fn push<R: TimedRow>(&mut self, row: &R) -> RowRef {
        self.rows.push(R::INDEX, |block| row.encode(block))
    }

    /// Adds one row of `columns`, which holds all columns of the table at this position in [`TIMED`].
    pub fn push_from(&mut self, table: usize, columns: &[Column], row: usize) -> RowRef {
        self.rows.push(table, |block| block.put_row(columns, row))
    }

    /// Gives a row its stack, however long ago it was written.
    #[inline]
    pub fn set_stack(&mut self, row: RowRef, stack: StackId) {
        self.rows.set_stack(row, stack.index() as i32);
    }

    pub fn name(&mut self, text: &str) -> NameId {
        self.string_index.intern(
            &mut self.names.strings,
            text,
            |known| known.text == text,
            || Name { text: text.into() },
        )
    }

    /// A module whose path comes later can be pushed onto `names.modules` instead: sealing merges equal rows.
    pub fn module(&mut self, module: &Module) -> ModuleId {
        self.module_index.intern_row(&mut self.names.modules, module)
    }

    #[inline]
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        self.frame_index.intern_row(&mut self.names.frames, &frame)
    }

    /// A frame that is only a name.
    pub fn named_frame(&mut self, name: &str) -> FrameId {
        let name = Some(self.name(name));
        self.frame(Frame { name, ..Frame::default() })
    }

    /// The parent to give the outermost known frame of a stack whose walk stopped short.
    pub fn broken_root(&mut self) -> StackId {
        let frame = self.named_frame(BROKEN);
        self.stack(None, frame)
    }

    pub fn event_type(&mut self, event_type: &EventType) -> EventTypeId {
        self.event_type_index.intern_row(&mut self.names.event_types, event_type)
    }

    pub fn sample_kind(&mut self, kind: &SampleKind) -> SampleKindId {
        self.sample_kind_index.intern_row(&mut self.names.sample_kinds, kind)
    }

    /// Counts occurrences of a problem.
    pub fn diagnose(&mut self, kind: &DiagnosticKind, count: u64, time_ns: Option<i64>) {
        self.diagnostic(kind, || None).add(i64::try_from(count).unwrap_or(i64::MAX), time_ns);
    }

    /// Counts one occurrence of a problem. The first one's `detail`, such as a file offset, joins the message.
    pub fn diagnose_with(
        &mut self,
        kind: &DiagnosticKind,
        time_ns: Option<i64>,
        detail: impl FnOnce() -> String,
    ) {
        self.diagnostic(kind, || Some(detail())).add(1, time_ns);
    }

    fn diagnostic(
        &mut self,
        kind: &DiagnosticKind,
        detail: impl FnOnce() -> Option<String>,
    ) -> &mut Diagnostic {
        let rows = &mut self.names.diagnostics;
        let position = rows.iter().position(|row| row.name == kind.name).unwrap_or_else(|| {
            rows.push(kind.row(detail()));
            rows.len() - 1
        });
        &mut rows[position]
    }
}
