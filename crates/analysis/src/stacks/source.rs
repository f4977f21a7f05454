//! From a question about stacks to their profile.

use tracewell_base::FastMap;
use tracewell_model::tables::{self, HeapObject, Sample};
use tracewell_model::{Row, Severity};
use tracewell_stacks::{ProfileBuilder, TimeAxis};

use super::Stacks;
use super::feed::{Sums, feeds};
use super::translate::Translator;
use crate::{Analysis, Error, Result, Selection, Unit, views};

/// Which stacks, and what each weighs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StackSource {
    pub view: String,
    /// A numeric column. By default a sample's weight, an interval's length or a transfer's bytes; `count` is 1 for each row.
    pub weight: Option<String>,
    /// Which of several sampling events. By default the first.
    pub event: Option<String>,
    pub selection: Selection,
    /// Whether each source line is a frame of its own.
    pub by_line: bool,
    /// Whether to keep what the When column needs, which about doubles the work.
    pub with_when: bool,
}

impl Default for StackSource {
    fn default() -> Self {
        Self {
            view: "samples".into(),
            weight: None,
            event: None,
            selection: Selection::default(),
            by_line: false,
            with_when: false,
        }
    }
}

impl Analysis {
    /// The view whose stacks are shown unless another is asked for.
    pub fn main_stack_source(&self) -> &'static str {
        let tables = [Sample::TABLE, HeapObject::TABLE, tables::Cost::TABLE];
        tables.into_iter().find(|table| self.trace.row_count(table) > 0).unwrap_or(Sample::TABLE).name
    }

    pub fn stacks(&self, source: &StackSource) -> Result<Stacks> {
        if views::find(&source.view)?.name == "tasks"
            && source.weight.is_none()
            && source.selection.conditions.is_empty()
        {
            return self.task_stacks(source);
        }
        let mut sums = Sums::default();
        for feed in feeds(source)? {
            self.add_feed(&mut sums, source, &feed)?;
        }
        if source.event.is_some() && sums.events.is_empty() {
            return Err(Error::Request(format!("`{}` has no sampling events to choose among", source.view)));
        }
        let mut builder = sums.builder.unwrap_or_else(|| ProfileBuilder::new(TimeAxis::NONE));
        let mut translator = Translator::new(self, source.by_line);
        for &((thread, ..), slot, _) in &sums.owners[..sums.timed_slots] {
            translator.add_cpu(thread, builder.cost(slot).metric);
        }
        sums.owners.sort_by_key(|&((thread, ..), ..)| thread);
        let (mut count, mut broken_count) = (0.0, 0.0);
        for ((thread, stack, object), slot, leaf) in sums.owners {
            let (mut stack, is_broken) = translator.translate(&mut builder, thread, stack);
            let r#type = object.map(|(name, _)| format!("Type {}", self.trace.names.text(name)));
            let large = object.filter(|object| object.1).map(|_| "LargeObject");
            for leaf in [r#type.as_deref(), large, leaf].into_iter().flatten() {
                let leaf = builder.label(leaf);
                stack = builder.stack(stack, leaf);
            }
            builder.set_stack(slot, stack);
            count += builder.cost(slot).count;
            broken_count += if is_broken { builder.cost(slot).count } else { 0.0 };
        }
        let stacks = self.finish_stacks(builder, sums.unit.unwrap_or(Unit::Count), count);
        Ok(Stacks { broken_count, events: sums.events, lines: translator.lines, ..stacks })
    }

    fn exit_code_of_command(&self) -> Option<i64> {
        self.trace.manifest.command.as_ref()?;
        // Each program that it goes on to execute has a row of its own.
        let mut processes = self.trace.names.processes.iter();
        let pid = processes.clone().find(|row| row.command_line == self.trace.manifest.command)?.pid;
        processes.find_map(|row| row.exit_code.filter(|_| row.pid == pid))
    }

    pub(super) fn finish_stacks(&self, builder: ProfileBuilder, unit: Unit, count: f64) -> Stacks {
        let lost = self.trace.names.diagnostics.iter().find(|problem| problem.level() == Severity::Loss);
        let lost_events = Some(self.trace.manifest.lost_events).filter(|&count| count > 0);
        let loss = lost
            .map(|problem| problem.message.clone())
            .or(lost_events.map(|count| format!("{count} events")));
        Stacks {
            profile: builder.finish(),
            unit,
            count,
            broken_count: 0.0,
            events: Vec::new(),
            loss,
            exit_code: self.exit_code_of_command(),
            lines: FastMap::default(),
        }
    }
}
