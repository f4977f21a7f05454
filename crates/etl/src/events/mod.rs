//! Turns records into rows. Each family of events has a module, and `Importer::interpret` routes to them.
//!
//! Samples, switches and stacks, which are most of a large trace, are read in the parallel stage and fill only
//! their own tables. Every other record is also kept in `events`, with its payload and its stack.

mod images;
mod raw;
mod runtime;
mod samples;
pub(crate) mod scheduling;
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
use crate::stacks::{Addresses, Owner, StackRecord, Stacks, Target};
use scheduling::records::{ReadyRecord, SwitchRecord};

/// What the parallel stage makes of a record.
pub enum Prepared {
    Sample(samples::SampleRecord),
    Stack(StackRecord),
    Switch(SwitchRecord),
    Ready(ReadyRecord),
    Other,
}

/// A record, with when and where it was written.
struct Event<'a> {
    record: Record<'a>,
    /// The record's source, with classic kernel records under their hook ids.
    source: Source,
    time_ns: i64,
    cpu: u16,
    timebase: Timebase,
}

/// What every family of events writes to.
struct Sink<'w> {
    writer: &'w mut TraceWriter,
    tasks: tasks::Tasks,
    stacks: Stacks,
}

/// The item at `index`, after adding default ones up to it.
#[inline]
pub fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

pub struct Importer<'w> {
    sink: Sink<'w>,
    latest_ns: i64,
    session: session::Session,
    scheduling: scheduling::Scheduling,
    images: images::Images,
    volumes: volumes::Volumes,
    samples: samples::Samples,
    runtime: runtime::Runtime,
    raw: raw::RawEvents,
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
        self.latest_ns = item.time_ns;
        match item.prepared {
            Prepared::Switch(switch) => {
                self.scheduling.switch(&mut self.sink, switch, item.time_ns, item.cpu)
            }
            Prepared::Ready(ready) => self.scheduling.ready(&mut self.sink, ready, item.time_ns, item.cpu),
            Prepared::Sample(sample) => {
                let owner = self.samples.add(self.sink.writer, sample, item.time_ns, item.cpu);
                self.sink.stacks.expect(self.sink.writer, owner);
            }
            Prepared::Stack(stack) => {
                let thread = self.sink.tasks.thread(self.sink.writer, stack.pid, stack.tid);
                self.sink.stacks.add(self.sink.writer, stack, thread, item.time_ns, || item.record());
            }
            Prepared::Other => {
                if let Some(record) = item.record() {
                    let source = ids::canonical(record.source);
                    self.other(&Event {
                        record,
                        source,
                        time_ns: item.time_ns,
                        cpu: item.cpu,
                        timebase: *item.timebase,
                    });
                }
            }
        }
    }
}

impl<'w> Importer<'w> {
    pub fn new(writer: &'w mut TraceWriter, index: &Index) -> Self {
        Self {
            session: session::Session::new(writer, index),
            sink: Sink { writer, tasks: Default::default(), stacks: Default::default() },
            latest_ns: 0,
            scheduling: Default::default(),
            images: Default::default(),
            volumes: Default::default(),
            samples: Default::default(),
            runtime: Default::default(),
            raw: Default::default(),
        }
    }

    fn other(&mut self, event: &Event) {
        if let Source::Kernel(hook::STACK_KEY_DELETED | hook::STACK_KEY_RUNDOWN) = event.source {
            let mut fields = event.record.fields();
            if let Some(key) = fields.pointer() {
                return self.sink.stacks.define_key(self.sink.writer, key, Addresses::rest_of(fields));
            }
        }
        if event.source == Source::Kernel(hook::COMPACT_SWITCHES)
            && self.scheduling.compact_batch(&mut self.sink, event).is_some()
        {
            return;
        }
        if self.interpret(event).is_none() {
            self.sink.writer.diagnose(&diagnostics::SHORT_PAYLOADS, 1, Some(event.time_ns));
        }
        // Merging gives its records the time and ids of their neighbours, whose stacks they must not take.
        let is_merged =
            matches!(event.source, Source::Classic { class, .. } if class::MERGED.contains(&class));
        let thread = self.thread_of(event, is_merged);
        let row = self.raw.add(self.sink.writer, event, thread);
        if !is_merged {
            let owner = Owner::new(Target::Row(row), event.time_ns, thread);
            self.sink.stacks.expect(self.sink.writer, owner);
            self.sink.stacks.add_inline(self.sink.writer, owner, &event.record);
            self.runtime.add(self.sink.writer, &mut self.sink.stacks, event, row, thread);
        }
    }

    fn thread_of(&mut self, event: &Event, is_merged: bool) -> Option<ThreadId> {
        let (pid, tid) = event.record.writer?;
        if is_merged {
            self.sink.writer.find_thread(tid)
        } else {
            self.sink.tasks.thread(self.sink.writer, pid, tid)
        }
    }

    /// Learns what a record says. Returns `None` if its payload is too short for its kind.
    fn interpret(&mut self, event: &Event) -> Option<()> {
        let (writer, fields) = (&mut *self.sink.writer, event.record.fields());
        match event.source {
            Source::Kernel(id) => match id {
                hook::PROCESS_START..=hook::PROCESS_AT_END => {
                    self.sink.tasks.process(writer, event, phase(id))
                }
                hook::THREAD_START..=hook::THREAD_AT_END => {
                    self.scheduling.note_rundown(phase(id), event.time_ns);
                    self.sink.tasks.describe_thread(writer, event, phase(id))
                }
                hook::THREAD_NAME => self.sink.tasks.name_thread(writer, fields),
                hook::IMAGE_LOAD | hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END => {
                    self.images.image(writer, event, phase(id))
                }
                hook::INTERVAL_CHANGED..=hook::INTERVAL_AT_END => self.samples.interval(id, fields),
                hook::GROUP_MASKS | hook::GROUP_MASKS_END => self.session.group_masks(fields),
                hook::CONFIG_CPU => session::machine(writer, event),
                // Whole ones never come this far.
                hook::SWITCH
                | hook::COMPACT_SWITCHES
                | hook::READY
                | hook::SAMPLE
                | hook::STACK
                | hook::STACK_KEY_DELETED..=hook::STACK_USER_KEY => None,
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

    pub fn finish(mut self) {
        self.samples.finish(self.sink.writer);
        self.scheduling.finish(&mut self.sink, self.latest_ns);
        self.sink.stacks.finish(self.sink.writer);
        self.sink.tasks.finish(self.sink.writer);
        self.session.finish(self.sink.writer);
        for module in self.sink.writer.names.modules.iter_mut() {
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
