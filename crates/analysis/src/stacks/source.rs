//! A question about stacks.

use tracewell_frames::{Detail, Translator};
use tracewell_model::Row;
use tracewell_model::tables::{Cost, HeapObject, Sample};

use crate::views::{View, cpu, heap, sets};
use crate::{Analysis, Selection};

/// Which stacks, and what each weighs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackSource {
    pub view: &'static View,
    /// A numeric column. By default a sample's weight, an interval's length or a transfer's bytes; `count` is 1 for each row.
    pub weight: Option<String>,
    /// Which of several sampling events. By default the first.
    pub event: Option<String>,
    pub selection: Selection,
    /// Tids or names. Empty means every thread.
    pub threads: Vec<String>,
    /// Whether each source line is a frame of its own.
    pub by_line: bool,
    /// Whether an interpreter's own frames stay among those of its scripts.
    pub with_interpreter: bool,
    /// Whether to keep what the When column needs, which about doubles the work.
    pub with_when: bool,
}

impl Default for StackSource {
    fn default() -> Self {
        Self {
            view: &cpu::SAMPLES,
            weight: None,
            event: None,
            selection: Selection::default(),
            threads: Vec::new(),
            by_line: false,
            with_interpreter: false,
            with_when: false,
        }
    }
}

impl Analysis {
    /// The view whose stacks are shown unless another is asked for.
    pub fn main_stack_source(&self) -> &'static View {
        let has_rows = |table| self.trace.row_count(table) > 0;
        if has_rows(Sample::TABLE) {
            &cpu::SAMPLES
        } else if has_rows(HeapObject::TABLE) {
            &heap::HEAP_OBJECTS
        } else if has_rows(Cost::TABLE) {
            &sets::COSTS
        } else {
            &cpu::SAMPLES
        }
    }

    pub(super) fn translator(&self, source: &StackSource) -> Translator<'_> {
        let detail = Detail {
            has_task_frames: true,
            has_lines: source.by_line,
            has_interpreter: source.with_interpreter,
            ..Detail::default()
        };
        Translator::new(&self.trace, self.frame_names(), detail)
    }
}
