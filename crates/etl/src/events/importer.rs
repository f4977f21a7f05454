//! Takes records in time order, and hands each to its family.
//!
//! Samples, switches and stacks, which are most of a large trace, are read in the parallel stage. Every other
//! record is decoded by its schema, and fills a table of its own or becomes a row of `events`.

use tracewell_fields::Occurrence;
use tracewell_model::TraceWriter;

use super::event::{Event, Outcome};
use super::scheduling::records::{ReadyRecord, SwitchRecord};
use super::sink::Sink;
use super::{families, kinds, samples, session, spans};
use crate::container::clock::Timebase;
use crate::container::index::Index;
use crate::container::merge::{Consumer, Item};
use crate::container::record::{Record, Source};
use crate::diagnostics;
use crate::ids::{self, class, hook};
use crate::options::Decoding;
use crate::schemas::{Description, Schemas};
use crate::stacks::{Addresses, StackRecord, find_kernel_start};

/// What the parallel stage makes of a record.
pub enum Prepared {
    Sample(samples::SampleRecord),
    Stack(StackRecord),
    Switch(SwitchRecord),
    Ready(ReadyRecord),
    Other,
}

pub struct Importer<'w, 'a> {
    sink: Sink<'w>,
    families: families::Families,
    kinds: kinds::Kinds<'a>,
    rows: kinds::KeptEvents,
    spans: spans::Spans<'a>,
    keeps_all_records: bool,
    ends_without_start: u64,
    latest_ns: i64,
}

impl Consumer for Importer<'_, '_> {
    type Prepared = Prepared;
    type Early = Description;

    #[inline]
    fn early(record: &Record) -> Option<Description> {
        Description::of(record)
    }

    fn foresee(&mut self, descriptions: Vec<Description>) {
        self.kinds.schemas.learn(descriptions);
    }

    #[inline]
    fn prepare(record: &Record, timebase: Timebase) -> Prepared {
        let prepared = match ids::canonical(record.source) {
            Source::Kernel(hook::SAMPLE) => samples::SampleRecord::parse(record).map(Prepared::Sample),
            Source::Kernel(hook @ (hook::STACK | hook::STACK_KERNEL_KEY | hook::STACK_USER_KEY)) => {
                StackRecord::parse(hook, record, timebase).map(Prepared::Stack)
            }
            Source::Kernel(hook::SWITCH) => SwitchRecord::parse(record).map(Prepared::Switch),
            Source::Kernel(hook::READY) => ReadyRecord::parse(record).map(Prepared::Ready),
            _ => None,
        };
        prepared.unwrap_or(Prepared::Other)
    }

    #[inline]
    fn anticipate(&self, prepared: &Prepared) {
        if let Prepared::Stack(stack) = prepared {
            self.sink.stacks.anticipate(stack);
        }
    }

    #[inline]
    fn accept(&mut self, item: Item<Prepared>) {
        let Self { sink, families, .. } = self;
        let Item { time_ns, cpu, .. } = item;
        self.latest_ns = time_ns;
        match item.prepared {
            Prepared::Sample(sample) => {
                families.scheduling.witness.note_sample(cpu, time_ns);
                let owner = families.samples.add(sink.writer, sample, time_ns, cpu);
                sink.stacks.expect(sink.writer, owner);
            }
            Prepared::Stack(stack) => {
                let thread = sink.tasks.thread(sink.writer, stack.pid, stack.tid);
                sink.stacks.add(sink.writer, stack, thread, time_ns, || item.record());
            }
            Prepared::Switch(switch) => {
                if let Some(record) = switch.has_counters.then(|| item.record()).flatten() {
                    families.hardware.switch(
                        sink.writer,
                        time_ns,
                        cpu,
                        switch.old_tid,
                        record.counters().collect(),
                    );
                }
                families.scheduling.switch(sink, switch, time_ns, cpu);
            }
            Prepared::Ready(ready) => families.scheduling.ready(sink, ready, time_ns, cpu),
            Prepared::Other => return self.other(&item, false),
        }
        if self.keeps_all_records {
            self.other(&item, true);
        }
    }
}

impl<'w, 'a> Importer<'w, 'a> {
    pub fn new(
        writer: &'w mut TraceWriter,
        index: &Index,
        decoding: &'a Decoding,
        schemas: Schemas<'a>,
    ) -> Self {
        session::begin(writer, index);
        for problem in &decoding.regions.unsupported {
            writer.diagnose_with(&diagnostics::UNSUPPORTED_REGIONS, None, || problem.clone());
        }
        let mut sink = Sink::new(writer);
        sink.stacks.kernel_start = find_kernel_start(index);
        Self {
            sink,
            families: Default::default(),
            kinds: kinds::Kinds::new(schemas),
            rows: Default::default(),
            spans: spans::Spans::new(&decoding.regions.regions),
            keeps_all_records: decoding.keeps_all_records,
            ends_without_start: 0,
            latest_ns: 0,
        }
    }

    /// `has_row` is for a record that has filled its table already.
    #[inline(never)]
    fn other(&mut self, item: &Item<Prepared>, has_row: bool) {
        let Some(record) = item.record() else { return };
        let sink = &mut self.sink;
        let source = ids::canonical(record.source);
        // Merging gives its records the time and ids of their neighbours, whose stacks they must not take.
        let is_merged = matches!(source, Source::Classic { class, .. } if class::MERGED.contains(&class));
        let thread = record.writer.and_then(|(pid, tid)| match source {
            Source::Classic { class: class::COUNTER_LOG | class::FLAWS, .. } => None,
            _ if is_merged => sink.writer.find_thread(tid),
            _ => sink.tasks.thread(sink.writer, pid, tid),
        });
        let &Item { time_ns, cpu, .. } = item;
        let running = self.families.scheduling.running_on(cpu);
        let event = Event { record, source, time_ns, cpu, timebase: *item.timebase, thread, running };
        let is_stack =
            !has_row && (define_stack_key(sink, &event) || self.families.runtime.add_stack(sink, &event));
        if is_stack && !self.keeps_all_records {
            return;
        }

        let place = self.kinds.place_of(sink.writer, &mut self.spans, &event);
        let kind = &self.kinds.kinds[place];
        let fields = kind.schema.decode(record.fields());
        let fields = fields.as_ref();
        let has_row = has_row || is_stack;
        let outcome = if has_row {
            Some(Outcome::Row)
        } else {
            self.families.interpret(sink, kind.hook, &event, fields)
        };
        if outcome.is_none() {
            sink.writer.diagnose(&diagnostics::SHORT_PAYLOADS, 1, Some(time_ns));
        }
        self.ends_without_start += u64::from(outcome == Some(Outcome::EndWithoutStart));
        if self.keeps_all_records || matches!(outcome, None | Some(Outcome::Noted)) {
            self.rows.add(sink, (place, kind), &event, fields, outcome.is_none());
        }
        let occurrence = Occurrence { time_ns, thread: event.actor(), activity: record.activity(), fields };
        self.spans.add(sink, &kind.triggers, &occurrence);
        self.families.runtime.add(sink, kind, &event, &occurrence);
        if is_merged || has_row || source == Source::Kernel(hook::COUNTER_SAMPLE) {
            sink.expect_no_stack();
        } else {
            self.families.runtime.expect_stack(kind, &event, sink.expect_stack(&event));
        }
    }

    /// Gives the schemas back.
    pub fn finish(self) -> Schemas<'a> {
        let mut sink = self.sink;
        self.families.finish(&mut sink, self.latest_ns);
        self.spans.finish(&mut sink, self.latest_ns);
        self.rows.finish(sink.writer, &self.kinds.kinds);
        diagnostics::count(sink.writer, &diagnostics::ENDS_WITHOUT_START, self.ends_without_start);
        sink.stacks.finish(sink.writer);
        sink.tasks.finish(sink.writer);
        self.kinds.schemas
    }
}

/// Returns whether the record did define one.
fn define_stack_key(sink: &mut Sink, event: &Event) -> bool {
    let Source::Kernel(hook::STACK_KEY_DELETED | hook::STACK_KEY_RUNDOWN) = event.source else {
        return false;
    };
    let mut fields = event.record.fields();
    fields.pointer().map(|key| sink.stacks.define_key(sink.writer, key, Addresses::rest_of(fields))).is_some()
}
