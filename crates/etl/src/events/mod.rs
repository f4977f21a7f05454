//! Turns records into rows. Each family of events has a module, and `Importer::interpret` routes to them.
//!
//! Samples and stack records, which are most of a large trace, are read in the parallel stage and fill only
//! their own tables. Every other record is also kept in `events`, with its payload and its stack.

mod images;
mod raw;
mod runtime;
mod samples;
mod session;
pub(crate) mod tasks;
mod volumes;

use tracewell_model::{ThreadId, TraceWriter};

use crate::container::clock::Timebase;
use crate::container::index::Index;
use crate::container::merge::{Consumer, Item};
use crate::container::record::{Record, Source};
use crate::diagnostics;
use crate::ids::{self, Phase, class, hook, merged};
use crate::stacks::{Addresses, Owner, StackRecord, Stacks};

/// What the parallel stage makes of a record.
pub enum Prepared {
    Sample(samples::SampleRecord),
    Stack(StackRecord),
    Other,
}

/// A record, with when and where it was written.
struct Event<'a> {
    record: Record<'a>,
    /// The record's source, with classic kernel records under their hook ids.
    source: Source,
    time_ns: i64,
    cpu: u16,
}

pub struct Importer<'w> {
    writer: &'w mut TraceWriter,
    session: session::Session,
    tasks: tasks::Tasks,
    images: images::Images,
    volumes: volumes::Volumes,
    samples: samples::Samples,
    runtime: runtime::Runtime,
    raw: raw::RawEvents,
    stacks: Stacks,
}

impl Consumer for Importer<'_> {
    type Prepared = Prepared;

    #[inline]
    fn prepare(record: &Record, timebase: Timebase) -> Prepared {
        let prepared = match ids::canonical(record.source) {
            Source::Kernel(hook::SAMPLE) => samples::SampleRecord::parse(record).map(Prepared::Sample),
            Source::Kernel(hook @ (hook::STACK | hook::STACK_KERNEL_KEY | hook::STACK_USER_KEY)) => {
                StackRecord::parse(hook, record, timebase).map(Prepared::Stack)
            }
            _ => None,
        };
        prepared.unwrap_or(Prepared::Other)
    }

    #[inline]
    fn anticipate(&self, prepared: &Prepared) {
        if let Prepared::Stack(stack) = prepared {
            self.stacks.anticipate(stack);
        }
    }

    #[inline]
    fn accept(&mut self, item: Item<Prepared>) {
        match item.prepared {
            Prepared::Sample(sample) => {
                let owner = self.samples.add(self.writer, sample, item.time_ns, item.cpu);
                self.stacks.expect(self.writer, owner);
            }
            Prepared::Stack(stack) => {
                let thread = self.tasks.thread(self.writer, stack.pid, stack.tid);
                self.stacks.add(self.writer, stack, thread, item.time_ns, || item.record());
            }
            Prepared::Other => {
                if let Some(record) = item.record() {
                    let source = ids::canonical(record.source);
                    self.other(&Event { record, source, time_ns: item.time_ns, cpu: item.cpu });
                }
            }
        }
    }
}

impl<'w> Importer<'w> {
    pub fn new(writer: &'w mut TraceWriter, index: &Index) -> Self {
        Self {
            session: session::Session::new(writer, index),
            writer,
            tasks: Default::default(),
            images: Default::default(),
            volumes: Default::default(),
            samples: Default::default(),
            runtime: Default::default(),
            raw: Default::default(),
            stacks: Default::default(),
        }
    }

    fn other(&mut self, event: &Event) {
        if let Source::Kernel(hook::STACK_KEY_DELETED | hook::STACK_KEY_RUNDOWN) = event.source {
            let mut fields = event.record.fields();
            if let Some(key) = fields.pointer() {
                return self.stacks.define_key(self.writer, key, Addresses::rest_of(fields));
            }
        }
        if self.interpret(event).is_none() {
            self.writer.diagnose(&diagnostics::SHORT_PAYLOADS, 1, Some(event.time_ns));
        }
        // Merging gives its records the time and ids of their neighbours, whose stacks they must not take.
        let is_merged =
            matches!(event.source, Source::Classic { class, .. } if class::MERGED.contains(&class));
        let thread = self.thread_of(event, is_merged);
        let row = self.raw.add(self.writer, event, thread);
        if !is_merged {
            let owner = Owner::new(row, event.time_ns, thread);
            self.stacks.expect(self.writer, owner);
            self.stacks.add_inline(self.writer, owner, &event.record);
            self.runtime.add(self.writer, &mut self.stacks, event, owner);
        }
    }

    fn thread_of(&mut self, event: &Event, is_merged: bool) -> Option<ThreadId> {
        let (pid, tid) = event.record.writer?;
        if is_merged { self.writer.find_thread(tid) } else { self.tasks.thread(self.writer, pid, tid) }
    }

    /// Learns what a record says. Returns `None` if its payload is too short for its kind.
    fn interpret(&mut self, event: &Event) -> Option<()> {
        let (writer, fields) = (&mut *self.writer, event.record.fields());
        match event.source {
            Source::Kernel(id) => match id {
                hook::PROCESS_START..=hook::PROCESS_AT_END => self.tasks.process(writer, event, phase(id)),
                hook::THREAD_START..=hook::THREAD_AT_END => {
                    self.tasks.describe_thread(writer, event, phase(id))
                }
                hook::THREAD_NAME => self.tasks.name_thread(writer, fields),
                hook::IMAGE_LOAD | hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END => {
                    self.images.image(writer, event, phase(id))
                }
                hook::INTERVAL_CHANGED..=hook::INTERVAL_AT_END => self.samples.interval(id, fields),
                hook::GROUP_MASKS | hook::GROUP_MASKS_END => self.session.group_masks(fields),
                hook::CONFIG_CPU => session::machine(writer, event),
                // Whole ones never come this far.
                hook::SAMPLE | hook::STACK | hook::STACK_KEY_DELETED..=hook::STACK_USER_KEY => None,
                _ => Some(()),
            },
            Source::Classic { class: class::IMAGE_ID, opcode: merged::IMAGE_ID } => {
                self.images.image_id(event)
            }
            Source::Classic { class: class::IMAGE_ID, opcode: merged::PDB } => self.images.pdb(event),
            Source::Classic { class: class::SYSTEM_INFO, opcode: merged::VOLUME } => self.volumes.add(fields),
            _ => Some(()),
        }
    }

    pub fn finish(self) {
        self.stacks.finish(self.writer);
        self.tasks.finish(self.writer);
        self.samples.finish(self.writer);
        self.session.finish(self.writer);
        for module in self.writer.names.modules.iter_mut() {
            self.volumes.translate(&mut module.path);
        }
    }
}

/// Processes, threads and images share their opcodes, but for an image's load.
fn phase(hook: u16) -> Phase {
    match hook & 0xFF {
        2 => Phase::End,
        3 => Phase::AtStart,
        4 => Phase::AtEnd,
        _ => Phase::Start,
    }
}
