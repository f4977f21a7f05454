//! From a question about stacks to their profile.

use rayon::prelude::*;
use tracewell_model::flags;
use tracewell_query::Unit;
use tracewell_stacks::{ProfileBuilder, StackKey, StackPath, TimeAxis};

use super::feed::{Keying, Sum, Sums};
use super::tasks::task_stacks;
use super::{StackSource, Stacks};
use crate::views::{Feed, StackFeed};
use crate::{Analysis, Error, Result};

impl Analysis {
    pub fn stacks(&self, source: &StackSource) -> Result<Stacks> {
        if matches!(source.view.stacks, StackFeed::Tasks)
            && source.weight.is_none()
            && source.selection.conditions.is_empty()
        {
            if !source.threads.is_empty() {
                let name = source.view.name;
                return Err(Error::Request(format!(
                    "`{name}` follows tasks from thread to thread, so none can be chosen"
                )));
            }
            return task_stacks(self, source);
        }
        Ok(self.name_sums(self.sums(source, Keying::Apart)?, source).0)
    }

    pub(super) fn sums(&self, source: &StackSource, keying: Keying<'_>) -> Result<Sums> {
        let mut sums = Sums::default();
        match source.view.stacks {
            StackFeed::Feeds(_) if source.weight.is_some() => {
                return Err(Error::Request(format!(
                    "the stacks of `{}` weigh their time, and nothing else",
                    source.view.name
                )));
            }
            StackFeed::Feeds(feeds) => {
                feeds.iter().try_for_each(|feed| self.add_feed(&mut sums, source, feed, None, keying))?
            }
            StackFeed::Rows | StackFeed::Repeats | StackFeed::Tasks => {
                let feed = Feed { view: source.view, condition: None, part: None, leaf: None };
                self.add_feed(&mut sums, source, &feed, source.weight.as_deref(), keying)?;
            }
        }
        if source.event.is_some() && sums.events.is_empty() {
            return Err(Error::Request(format!(
                "`{}` has no sampling events to choose among",
                source.view.name
            )));
        }
        Ok(sums)
    }

    /// Gives each sum its stack.
    pub(super) fn name_sums(&self, mut sums: Sums, source: &StackSource) -> (Stacks, Vec<Sum>) {
        let mut builder = sums.builder.unwrap_or_else(|| ProfileBuilder::new(TimeAxis::NONE));
        // Where there are switches, measured time counts only while a thread ran.
        let includes_waits = sums.events.first().is_some_and(|event| self.trace.may_include_waits(event))
            && !self.trace.manifest.is_enabled(flags::CSWITCH);
        let mut translator = self.translator(source);
        for sum in sums.all.iter().filter(|sum| sum.is_cpu_time) {
            translator.add_cpu(sum.owner.thread, builder.cost(sum.slot).metric);
        }
        sums.all.par_sort_by_key(|sum| sum.owner.thread);
        let mut count = 0.0;
        let mut broken_count = 0.0;
        for &Sum { owner, slot, leaf, .. } in &sums.all {
            let context = translator.context(&mut builder, owner.thread);
            let translated =
                translator.translate_below(&mut builder, StackKey::EMPTY, owner.thread, owner.stack);
            let type_name =
                owner.object.map(|object| format!("Type {}", self.trace.names.text(object.type_name)));
            let large = owner.object.is_some_and(|object| object.is_large).then_some("LargeObject");
            let stack = [type_name.as_deref(), large, leaf].into_iter().flatten().fold(
                translated.stack,
                |caller, leaf| {
                    let frame = builder.marker(leaf);
                    builder.stack(caller, frame)
                },
            );
            builder.set_stack(slot, StackPath { context, stack });
            count += builder.cost(slot).count;
            if translated.is_broken {
                broken_count += builder.cost(slot).count;
            }
        }
        let lines = self.source_lines(&builder, &translator);
        let stacks = self.finish_stacks(builder, sums.unit.unwrap_or(Unit::Count), count);
        (
            Stacks {
                broken_count,
                includes_waits,
                events: sums.events,
                narrowed_to: sums.narrowed_to,
                lines,
                ..stacks
            },
            sums.all,
        )
    }
}
