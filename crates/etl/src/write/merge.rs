//! Merges the logs of one machine into one file, and adds the records without which it is unreadable elsewhere.
//!
//! Every record is copied as it is, raw time included.

use std::io::{self, BufWriter, Seek, Write};

use tracewell_base::{Cursor, FastMap, Guid, Input, Progress};

use super::annotations::SampledSource;
use super::writer::{Clock, EtlWriter, Layout, Options};
use crate::annotator::{Annotator, ImageIdentity};
use crate::container::buffer::{HEADER_SIZE, MAX_SIZE};
use crate::container::clock::{Timebase, filetime_to_unix_ns};
use crate::container::index::{Index, wrap_time};
use crate::container::logfile::{self, LogfileHeader};
use crate::container::merge::{self, Consumer, Item};
use crate::container::record::{Record, Source, item};
use crate::events::volumes::Volumes;
use crate::flaws::Flaws;
use crate::ids::{self, class, hook};

/// Room for the largest record that there can be.
const SMALLEST_BUFFER: usize = 128 << 10;
const MODE_RELOGGED: u32 = 0x1_0000;

/// What the recorder knows, and its logs may not say.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    /// With times in nanoseconds since 1970, in order.
    pub marks: Vec<(i64, String)>,
    /// A log gives its intervals as its session starts and stops, so a ring that is running may hold neither.
    pub sampled: Vec<SampledSource>,
    /// A log's header counts them only once its session has stopped.
    pub events_lost: u32,
    /// The names of the inputs that hold a ring in memory which had filled.
    pub full_rings: Vec<String>,
}

struct Merger<'a, W> {
    etl: EtlWriter<W>,
    annotator: &'a dyn Annotator,
    volumes: Volumes,
    images: FastMap<String, Option<ImageIdentity>>,
    described: FastMap<(Guid, u16, u16), ()>,
    /// Raw times and texts, the latest first.
    marks: Vec<(i64, &'a str)>,
}

impl<W: Write + Seek> Merger<'_, W> {
    fn write_marks_until(&mut self, until_ticks: i64) {
        while let Some((ticks, text)) = self.marks.pop_if(|mark| mark.0 < until_ticks) {
            self.etl.at(ticks).mark(text);
        }
    }

    fn describe_image(&mut self, record: &Record) -> Option<()> {
        let mut fields = Some(record.fields()).filter(|_| record.version >= 2)?;
        let base = fields.pointer()?;
        let bytes = fields.pointer()?;
        let pid = fields.u32()?;
        let link_timestamp = fields.skip(4)?.u32()?;
        let mut path = fields.skip(20 + fields.pointer_size())?.utf16();
        self.volumes.translate(&mut path);
        let known = self.images.entry(path.clone()).or_insert_with(|| self.annotator.image(&path));
        // The file may have been replaced since it was loaded. Rundown can lack the timestamp.
        let image = known.as_ref().filter(|image| match link_timestamp {
            0 => image.bytes.next_multiple_of(4096) == bytes,
            loaded => loaded == image.link_timestamp,
        })?;
        self.etl.image_identity(pid, base, path.rsplit('\\').next().unwrap_or_default(), image);
        Some(())
    }
}

impl<W: Write + Seek + Send> Consumer for Merger<'_, W> {
    type Prepared = ();
    type Early = ();

    fn prepare(_: &Record, _: Timebase) {}

    fn anticipate(&self, (): &()) {}

    fn accept(&mut self, item: Item<()>) {
        let Some(record) = item.record() else { return };
        let bytes = &item.bytes()[..record.size];
        // The new file opens with the first log's, and has no other.
        if record.source == Source::Kernel(hook::LOGFILE_HEADER) {
            return;
        }
        let (pid, tid) = record.writer.unwrap_or((u32::MAX, u32::MAX));
        self.etl.on_cpu(item.cpu).by(pid, tid).with_64_bit_pointers(record.is_64_bit);
        if let Some(ticks) = record.ticks {
            self.write_marks_until(ticks);
            self.etl.at(ticks);
        }
        match ids::canonical(record.source) {
            Source::Kernel(hook::IMAGE_LOAD | hook::IMAGE_UNLOAD..=hook::IMAGE_AT_END) => {
                self.describe_image(&record);
            }
            Source::Event { provider, id, .. }
                if record.item(item::TRACELOGGING_SCHEMA).is_none()
                    && self.described.insert((provider, id, record.version), ()).is_none() =>
            {
                self.etl.describe_event(self.annotator, provider, id, record.version as u8);
            }
            _ => {}
        }
        self.etl.raw_record(bytes, &[]);
    }
}

/// Overwrites fields of a logfile header's record, given by their offsets in its payload.
fn patch(record: &mut [u8], fields: &[(usize, &[u8])]) {
    const SYSTEM_HEADER_BYTES: usize = 32;
    for (offset, bytes) in fields {
        let place =
            record.get_mut(SYSTEM_HEADER_BYTES + offset..).and_then(|rest| rest.get_mut(..bytes.len()));
        place.into_iter().for_each(|place| place.copy_from_slice(bytes));
    }
}

fn ticks_at(header: &LogfileHeader, unix_ns: i64) -> i64 {
    let since_ns = unix_ns.saturating_sub(filetime_to_unix_ns(header.start_filetime).unwrap_or(0)).max(0);
    let ticks = i128::from(since_ns) * i128::from(header.ticks_per_second.unwrap_or(0)) / 1_000_000_000;
    header.start_ticks.saturating_add(ticks as i64)
}

/// What the merged file's header must say of it.
struct Written {
    buffer_size: u32,
    buffers: u32,
    compresses: bool,
    is_64_bit: bool,
    events_lost: u32,
}

impl Written {
    fn describe_in(&self, header: &mut [u8], inputs: &[&LogfileHeader]) {
        // Offsets in Win32's `TRACE_LOGFILE_HEADER`.
        const BUFFER_SIZE: usize = 0;
        const FORMAT_VERSION: usize = 6;
        const END_TIME: usize = 16;
        const MODE: usize = 32;
        const BUFFERS_WRITTEN: usize = 36;
        const EVENTS_LOST: usize = 48;
        const BUFFERS_LOST_32: usize = 268;
        const BUFFERS_LOST_64: usize = 276;
        let sum =
            |count: fn(&LogfileHeader) -> u32| inputs.iter().copied().map(count).fold(0, u32::saturating_add);
        let end_filetime = inputs.iter().map(|input| input.end_filetime).max().unwrap_or(0);
        let compression = if self.compresses { logfile::MODE_COMPRESSED } else { 0 };
        let buffers_lost_at = if self.is_64_bit { BUFFERS_LOST_64 } else { BUFFERS_LOST_32 };
        patch(
            header,
            &[
                (BUFFER_SIZE, &self.buffer_size.to_le_bytes()),
                (FORMAT_VERSION, if self.compresses { &[2, 0] } else { &[1, 5] }),
                (END_TIME, &end_filetime.to_le_bytes()),
                (MODE, &(logfile::MODE_SEQUENTIAL | MODE_RELOGGED | compression).to_le_bytes()),
                (BUFFERS_WRITTEN, &self.buffers.to_le_bytes()),
                (EVENTS_LOST, &sum(|input| input.events_lost).max(self.events_lost).to_le_bytes()),
                (buffers_lost_at, &sum(|input| input.buffers_lost).to_le_bytes()),
            ],
        );
    }
}

/// The time from which the rings in memory that had filled hold the records of every CPU.
fn start_of_full_rings(index: &Index, names: &[String]) -> Option<i64> {
    let is_full = |&file: &usize| names.iter().any(|name| name == index.files[file].input.name());
    let start_of = |file: usize| {
        let with_records = index.buffers.iter().filter(|buffer| buffer.file == file && buffer.offset > 0);
        wrap_time(&with_records.copied().collect::<Vec<_>>(), true)
    };
    (0..index.files.len()).filter(is_full).filter_map(start_of).max()
}

pub fn merge(
    inputs: &[Input],
    annotator: &dyn Annotator,
    additions: &Additions,
    compresses: bool,
    output: impl Write + Seek + Send,
    progress: &Progress,
) -> io::Result<()> {
    let index = Index::build(inputs).map_err(io::Error::other)?;
    let first = index.files.first().ok_or_else(|| io::Error::other("there is no log to merge"))?;
    let own = &first.header;
    let headers = || index.files.iter().map(|file| &file.header);
    if headers().any(|other| {
        !own.shares_machine_with(other)
            || (own.clock, own.ticks_per_second) != (other.clock, other.ticks_per_second)
    }) {
        return Err(io::Error::other("only logs of one boot and one clock fit in an ETL; a .twl takes any"));
    }
    let head = first.input.read_at_most(0, SMALLEST_BUFFER)?;
    let record = LogfileHeader::record(&head).filter(|record| HEADER_SIZE + record.size <= head.len());
    let record = record.ok_or_else(|| io::Error::other("the first log's header is cut short"))?;
    let mut header = head[HEADER_SIZE..][..record.size].to_vec();

    let buffer_size =
        headers().map(|header| header.buffer_size as usize).fold(SMALLEST_BUFFER, usize::max).min(MAX_SIZE);
    // With this clock, the times that the writer is given are raw ones.
    let clock = Clock::PerformanceCounter { hz: 1_000_000_000 };
    let layout = if compresses { Layout::Compressed } else { Layout::Sequential };
    let options = Options { buffer_size, clock, layout, uptime_ns: 0, ..Options::default() };
    let mut merger = Merger {
        etl: EtlWriter::without_header(BufWriter::new(output), options),
        annotator,
        volumes: Volumes::default(),
        images: FastMap::default(),
        described: FastMap::default(),
        marks: additions
            .marks
            .iter()
            .rev()
            .map(|(unix_ns, text)| (ticks_at(own, *unix_ns), &**text))
            .collect(),
    };
    merger.etl.write_header_record(&header)?;
    merger.etl.at(own.start_ticks);
    if let Some(installation) = annotator.installation() {
        merger.etl.installation(&installation);
    }
    for source in &additions.sampled {
        merger.etl.sampled_source(source);
    }
    for (nt, dos) in annotator.volumes() {
        merger.volumes.add(Cursor::new(&merger.etl.payload().utf16(&nt).utf16(&dos)));
        merger.etl.volume(&nt, &dos);
    }
    progress.begin("Merging", index.buffers.iter().map(|buffer| u64::from(buffer.header.size)).sum());
    let totals = merge::run(&index, &mut merger, progress).map_err(io::Error::other)?;

    merger.write_marks_until(i64::MAX);

    let mut etl = merger.etl;
    let mut flaws = Flaws::of(&index, &totals);
    flaws.complete_from_ns = flaws.complete_from_ns.max(start_of_full_rings(&index, &additions.full_rings));
    if additions.events_lost > 0 {
        flaws.uncounted_losses = 0;
    }
    if flaws != Flaws::default() {
        let last_ns = first.timebase.to_ns(etl.time_ns);
        etl.classic(class::FLAWS, 0, 0, &flaws.bytes(last_ns));
    }
    let buffers = etl.flush().data_buffers + 1;
    let written = Written {
        buffer_size: buffer_size as u32,
        buffers,
        compresses,
        is_64_bit: record.is_64_bit,
        events_lost: additions.events_lost,
    };
    written.describe_in(&mut header, &headers().collect::<Vec<_>>());
    etl.error.take().map_or(Ok(()), Err)?;
    etl.output.rewind()?;
    etl.write_header_record(&header)?;
    etl.output.flush()
}
