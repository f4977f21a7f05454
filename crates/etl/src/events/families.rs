//! Routes each record to the family that it belongs to.

use tracewell_base::FastSet;
use tracewell_fields::Decoded;
use tracewell_model::tables::Mark;

use super::event::{Event, Outcome};
use super::io::{disk, drivers, files, network, registry};
use super::sink::Sink;
use super::{
    calls, configuration, counter_log, hardware, images, memory, runtime, samples, scheduling, session,
    volumes,
};
use crate::container::record::Source;
use crate::diagnostics;
use crate::flaws::Flaws;
use crate::ids::{Phase, class, hook, merged};

#[derive(Default)]
pub struct Families {
    pub scheduling: scheduling::Scheduling,
    pub samples: samples::Samples,
    pub hardware: hardware::Hardware,
    pub runtime: runtime::Runtime,
    session: session::Session,
    images: images::Images,
    volumes: volumes::Volumes,
    files: files::Files,
    disks: disk::Disks,
    drivers: drivers::Drivers,
    keys: registry::Keys,
    sockets: network::Sockets,
    syscalls: calls::Syscalls,
    configuration: configuration::Configuration,
    counter_logs: counter_log::CounterLogs,
    /// The topics that the kernel logger has reported on.
    topics: FastSet<u16>,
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

/// One hook for all that are turned on together.
fn topic(id: u16) -> u16 {
    match id {
        hook::PROCESS_START..=hook::PROCESS_AT_END => hook::PROCESS_START,
        hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END => hook::IMAGE_LOAD,
        hook::FILE_OPEN..=hook::FILE_LINK_PATH if id != hook::FILE_END => hook::FILE_OPEN,
        hook::DISK_READ | hook::DISK_WRITE | hook::DISK_FLUSH => hook::DISK_READ,
        hook::TCP_FIRST..=hook::UDP_LAST => hook::TCP_FIRST,
        _ => id,
    }
}

impl Families {
    /// Learns what a record says. Returns `None` if its payload is too short for its kind.
    #[inline]
    pub(super) fn interpret(
        &mut self,
        sink: &mut Sink,
        hook: Option<u16>,
        event: &Event,
        fields: Option<&Decoded>,
    ) -> Option<Outcome> {
        match (event.source, hook.zip(fields)) {
            (Source::Kernel(_), Some((id, fields))) => {
                self.topics.insert(topic(id));
                return self.kernel(sink, id, event, fields);
            }
            // A provider's event fills the same tables, unless the kernel logger does.
            (_, Some((id, fields))) if !self.topics.contains(&topic(id)) => {
                _ = self.kernel(sink, id, event, fields)
            }
            (Source::Classic { class, opcode }, _) => match (class, opcode) {
                (class::IMAGE_ID, merged::IMAGE_ID) => self.images.image_id(event)?,
                (class::IMAGE_ID, merged::PDB) => self.images.pdb(event)?,
                (class::SYSTEM_INFO, merged::VOLUME) => self.volumes.add(event.record.fields())?,
                (class::SYSTEM_INFO, merged::BUILD | merged::SYSTEM_PATHS) => {
                    let category = if opcode == merged::BUILD { "windows" } else { "folders" };
                    self.configuration.add(sink.writer, category, "", fields?)
                }
                (class::FLAWS, _) => {
                    return Flaws::report(sink.writer, event.time_ns, event.record.fields())
                        .map(|()| Outcome::Row);
                }
                (class::COUNTER_LOG, _) => return self.counter_logs.add(sink.writer, opcode, event),
                _ => {}
            },
            _ => {}
        }
        Some(Outcome::Noted)
    }

    fn kernel(&mut self, sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
        match id {
            hook::FILE_END => self.files.end(sink, event, fields),
            hook::FILE_OPEN..=hook::FILE_LINK_PATH => self.files.start(sink, id, event, fields),
            hook::FILE_NAME | hook::FILE_NAME_CREATED | hook::FILE_NAME_DELETED | hook::FILE_NAME_AT_END => {
                self.files.name(id, fields)
            }
            hook::DISK_READ | hook::DISK_WRITE | hook::DISK_FLUSH => {
                self.disks.complete(sink, (&mut self.files.paths, &mut self.scheduling), id, event, fields)
            }
            hook::DISK_READ_ISSUED | hook::DISK_WRITE_ISSUED | hook::DISK_FLUSH_ISSUED => {
                self.disks.issue(sink, event, fields)
            }
            hook::FILTER_PRE_BEGINS..=hook::FILTER_POST_ENDS => {
                self.drivers.filter(sink, &mut self.files, id, event, fields)
            }
            // Windows Vista's are laid out otherwise.
            hook::DRIVER_CALL | hook::DRIVER_RETURN if event.record.version < 2 => Some(Outcome::Noted),
            hook::DRIVER_CALL => self.drivers.call(sink, &mut self.files, event, fields),
            hook::DRIVER_RETURN => self.drivers.back(sink, event, fields),
            hook::POOL_ALLOC | hook::POOL_FREE => memory::pool(sink, id, event, fields),
            hook::REGISTRY_FIRST..=hook::REGISTRY_LAST => self.keys.add(sink, id, event, fields),
            hook::TCP_FIRST..=hook::TCP_LAST | hook::UDP_FIRST..=hook::UDP_LAST => {
                self.sockets.add(sink, id, event, fields)
            }
            hook::HARD_FAULT => memory::hard_fault(sink, &mut self.files.paths, event, fields),
            // The record above has told of the same fault, and more.
            hook::FAULT_HARD if self.topics.contains(&hook::HARD_FAULT) => Some(Outcome::Noted),
            hook::FAULT_FIRST..=hook::FAULT_LAST => memory::fault(sink, id, event, fields),
            hook::VIRTUAL_ALLOC
            | hook::VIRTUAL_FREE
            | hook::HEAP_ALLOC
            | hook::HEAP_REALLOC
            | hook::HEAP_FREE => memory::allocation(sink, id, event, fields),
            hook::SYSTEM_MEMORY => memory::system_counters(sink, event, fields),
            hook::WORKING_SETS => memory::working_sets(sink, event, fields),
            hook::PROCESS_COUNTERS | hook::PROCESS_COUNTERS_AT_END => {
                memory::process_counters(sink, event, fields)
            }
            hook::ISR_MESSAGE | hook::DPC_THREADED..=hook::DPC_TIMER => {
                calls::interrupt(sink, id, event, fields)
            }
            hook::SYSCALL_ENTER => self.syscalls.enter(sink, event, fields),
            hook::SYSCALL_EXIT => self.syscalls.leave(sink, event, fields),
            hook::COUNTER_SAMPLE => self.hardware.sample(sink, event, fields),
            hook::COUNTER_NAMES => self.hardware.name_counters(fields),
            hook::COMPACT_SWITCHES => self.scheduling.compact_batch(sink, event).map(|()| Outcome::Row),
            hook::MARK => {
                sink.writer.push(&Mark { time_ns: event.time_ns, text: mark_text(event.record.payload) });
                Some(Outcome::Row)
            }
            hook::STACK_KEY_DELETED | hook::STACK_KEY_RUNDOWN => None,
            // Whole ones are read in the parallel stage.
            hook::SAMPLE
            | hook::SWITCH
            | hook::READY
            | hook::STACK
            | hook::STACK_KERNEL_KEY
            | hook::STACK_USER_KEY => None,
            _ => self.describe(sink, id, event, fields).map(|()| Outcome::Noted),
        }
    }

    /// Takes the records that describe tasks, code, the session and the machine.
    fn describe(&mut self, sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<()> {
        let writer = &mut *sink.writer;
        let payload = event.record.fields();
        match id {
            hook::PROCESS_START..=hook::PROCESS_AT_END => {
                sink.tasks.process(writer, event, fields, phase(id))?
            }
            hook::THREAD_START..=hook::THREAD_AT_END => {
                self.scheduling.note_rundown(phase(id), event.time_ns);
                sink.tasks.describe_thread(writer, event, fields, phase(id))?
            }
            hook::THREAD_NAME => sink.tasks.name_thread(writer, payload)?,
            hook::IMAGE_LOAD | hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END => {
                self.images.image(writer, event, fields, phase(id))?
            }
            hook::INTERVAL_CHANGED..=hook::INTERVAL_AT_END => {
                self.hardware.describe_source(fields)?;
                self.samples.interval(id, payload)?
            }
            hook::GROUP_MASKS | hook::GROUP_MASKS_END => self.session.group_masks(payload)?,
            hook::CONFIG_CPU..=hook::CONFIG_LAST => {
                self.configuration.add_kernel(writer, id, fields);
                if id == hook::CONFIG_CPU {
                    session::machine(writer, event, fields)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Writes the rows that still wait for their ends.
    pub(super) fn finish(mut self, sink: &mut Sink, end_ns: i64) {
        self.samples.finish(sink.writer);
        self.scheduling.finish(sink, end_ns);
        self.syscalls.finish(sink);
        self.runtime.tables.finish(sink, end_ns);
        self.files.write_unended(sink);
        self.drivers.write_unended(sink);
        diagnostics::count(sink.writer, &diagnostics::UNFINISHED_REQUESTS, self.disks.unfinished());
        self.files.paths.finish(sink.writer, |path| self.volumes.translate(path));
        self.keys.finish(sink.writer);
        self.hardware.finish(sink.writer);
        self.session.finish(sink.writer);
        sink.writer.names.modules.iter_mut().for_each(|module| self.volumes.translate(&mut module.path));
    }
}

/// Marks are 8-bit text, except those of tools that pass on a wide string.
fn mark_text(payload: &[u8]) -> String {
    let mut text = tracewell_base::Cursor::new(payload);
    if matches!(payload, [_, 0, 1..=255, ..]) { text.utf16() } else { text.utf8() }
}
