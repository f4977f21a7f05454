//! What a journal needs from a writer that is still in use. Such a writer must define everything before a row
//! uses it: no deferred stacks, names or fields, no provisional frames, and no stacks set later.

use crate::tables::Stack;
use crate::{Names, RowBlock, TraceWriter};

impl TraceWriter {
    /// A writer that keeps its rows in memory until they are taken.
    pub fn for_journal() -> Self {
        let mut writer = Self::default();
        writer.set_memory_budget(usize::MAX);
        writer
    }

    /// The size in memory of the rows that have not been taken.
    pub fn row_bytes(&self) -> usize {
        self.rows.size_bytes()
    }

    pub fn take_rows(&mut self) -> Vec<RowBlock> {
        self.rows.take()
    }

    /// What sealing would put in `names.stacks`.
    pub fn stack_nodes(&self) -> &[Stack] {
        &self.stacks.nodes
    }

    /// The name tables, with the ids that the writer handed out.
    pub fn into_names(mut self) -> Names {
        self.names.stacks = self.stacks.nodes;
        self.names.sort_symbols();
        self.names
    }
}
