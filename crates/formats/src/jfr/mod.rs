//! Java Flight Recorder's files, as the JVM and async-profiler write them. A file is a run of chunks, each whole in itself,
//! and one is in memory at a time.

mod bytes;
mod chunk;
mod events;
mod fields;
mod metadata;
mod names;
mod settings;

use tracewell_base::{Allowance, FastMap, Input, Progress};
use tracewell_model::tables::Process;
use tracewell_model::{ProcessId, TraceWriter};

use crate::diagnostics;
use crate::error::{Error, Result};
use chunk::{Chunk, HEADER_BYTES, Header, MAGIC, Record};
use events::{Events, Later};
use fields::Speller;
use metadata::Metadata;
use names::{Names, Threads};
use settings::Settings;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

struct Reader {
    settings: Settings,
    /// By pid, since files can be joined.
    processes: FastMap<Option<u32>, ProcessId>,
    /// That of the latest chunk to name one.
    process: Option<ProcessId>,
    threads: Threads,
    later: Later,
    allowance: Allowance,
    end_ns: i64,
}

impl Reader {
    /// Takes a `jdk.JVMInformation`.
    fn describe_process<'a>(&mut self, chunk: &Chunk<'a>, jvm: &Record<'a>, writer: &mut TraceWriter) {
        let pid = jvm.get("pid").number().and_then(|pid| u32::try_from(pid).ok());
        let unnamed = self.process.filter(|_| self.processes.is_empty());
        let make = || unnamed.unwrap_or_else(|| add_process(writer));
        let process = *self.processes.entry(pid).or_insert_with(make);
        let arguments =
            ["jvmArguments", "javaArguments"].into_iter().filter_map(|field| chunk.text(jvm.get(field)));
        let words: Vec<_> =
            ["java".into()].into_iter().chain(arguments.filter(|text| !text.is_empty())).collect();
        let row = &mut writer.names.processes[process];
        (row.pid, row.command_line) = (pid, Some(words.join(" ").into()));
        self.process = Some(process);
    }

    /// Returns whether it was whole.
    fn add_chunk(
        &mut self,
        header: Header,
        metadata: &Metadata,
        bytes: &[u8],
        writer: &mut TraceWriter,
    ) -> Result<bool> {
        let [setting, jvm, cpu, buffer] = [
            "jdk.ActiveSetting",
            "jdk.JVMInformation",
            "jdk.CPUInformation",
            "jdk.ObjectAllocationInNewTLAB",
        ]
        .map(|name| metadata.named(name));
        let (mut about, mut has_buffers) = (Vec::new(), false);
        let (chunk, is_whole) = Chunk::survey(header, metadata, bytes, |class, body| {
            has_buffers |= Some(class) == buffer;
            if [setting, jvm, cpu].contains(&Some(class)) {
                about.push((class, body));
            }
        });
        for (class, mut body) in about {
            let mut record = chunk.empty_record(class);
            chunk.fill(&mut record, class, &mut body);
            if Some(class) == setting {
                self.settings.add(&chunk, &record);
            } else if Some(class) == jvm {
                self.describe_process(&chunk, &record, writer);
            } else {
                writer.manifest.machine.cpus =
                    record.get("hwThreads").number().and_then(|count| count.try_into().ok());
            }
        }
        self.later.extent.include(header.start_ns);
        self.end_ns = self.end_ns.max(header.start_ns + header.duration_ns);
        let process = *self.process.get_or_insert_with(|| add_process(writer));
        let names = Names::new(&chunk, process, &mut self.threads);
        Events {
            chunk: &chunk,
            speller: Speller::new(&chunk),
            names,
            process,
            later: &mut self.later,
            allowance: &mut self.allowance,
            writer,
        }
        .write_all(&self.settings, has_buffers)?;
        Ok(is_whole)
    }
}

fn add_process(writer: &mut TraceWriter) -> ProcessId {
    writer.add_process(Process { name: Some("java".into()), ..Process::default() })
}

pub fn read(input: &Input, writer: &mut TraceWriter, progress: &Progress) -> Result<()> {
    writer.manifest.source = "jfr".into();
    let mut reader = Reader {
        settings: Settings::default(),
        processes: FastMap::default(),
        process: None,
        threads: Threads::default(),
        later: Later::default(),
        allowance: Allowance::new(input.len()),
        end_ns: 0,
    };
    let mut offset = 0;
    while offset < input.len() {
        let damaged = |writer: &mut TraceWriter| {
            writer
                .diagnose_with(&diagnostics::CUT_SHORT, None, || format!("in the chunk at offset {offset}"));
        };
        let Some(header) = Header::parse(&input.read_at_most(offset, HEADER_BYTES)?) else {
            damaged(writer);
            break;
        };
        if offset == 0 && !matches!(header.major, 1 | 2) {
            let version = header.major;
            return Err(Error::Invalid(format!(
                "it is a flight recording of version {version}. Tracewell reads 1 and 2, which Java 9 and OpenJDK 8u262 began"
            )));
        }
        // A chunk that is still being written may not have its size.
        let size = if header.size > HEADER_BYTES as u64 { header.size } else { u64::MAX };
        let bytes = input.read_at_most(offset, size.try_into().unwrap_or(usize::MAX))?;
        let is_whole = match chunk::metadata_of(&header, &bytes) {
            Some(metadata) => reader.add_chunk(header, &metadata, &bytes, writer)?,
            None => false,
        };
        if !is_whole || bytes.len() as u64 != size {
            damaged(writer);
        }
        progress.advance(bytes.len() as u64);
        offset += bytes.len() as u64;
    }
    if reader.process.is_none() {
        return Err(Error::Invalid(
            "this flight recording is damaged or cut short before it describes its events".into(),
        ));
    }
    reader.later.write(writer);
    let origin_ns = reader.later.extent.first_ns();
    writer.manifest.origin_unix_ns = Some(origin_ns);
    writer.manifest.duration_ns = reader.end_ns - origin_ns;
    writer.count_times_from(origin_ns);
    Ok(())
}
