//! Delivers the records of all buffers in time order, in bounded memory.
//!
//! ```text
//! index ─► batch n+1: read, expand, split into records, prepare   (every thread)
//!          batch n:   merge by time, hand to the consumer         (one thread, at the same time)
//! ```
//!
//! A buffer joins the merge when time reaches its first record, and leaves with its last. Equal times keep
//! the order of the index, and so of the file within a CPU. The result never depends on the thread count.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rayon::prelude::*;
use tracewell_base::Progress;

use super::buffer::HEADER_SIZE;
use super::clock::Timebase;
use super::index::{BufferEntry, Damage, Index};
use super::record::{ALIGNMENT, Record};
use super::xpress;
use crate::error::Error;

/// Large enough to hide the cost of waking threads, small enough to stay in the processor's cache.
const BATCH_BYTES: usize = 4 << 20;
/// Real traces have about one buffer open per CPU and session. Past this, order gives way to memory.
const MAX_OPEN_BYTES: usize = 512 << 20;
/// What fills a buffer after its last record.
const FILLER: u8 = 0xFF;

/// Receives the records.
pub trait Consumer: Send {
    type Prepared: Send;
    type Early: Send;

    /// What must be known of a record before its turn, if anything. Runs on any thread, in any order.
    fn early(_: &Record) -> Option<Self::Early> {
        None
    }

    /// Called for each batch of buffers, in their order, before any of them joins the merge.
    fn foresee(&mut self, _: Vec<Self::Early>) {}

    /// Does whatever needs only the record itself. Runs on any thread, in any order.
    fn prepare(record: &Record, timebase: Timebase) -> Self::Prepared;

    /// Called for each record of a buffer as it joins the merge: a chance to fetch what `accept` will read.
    fn anticipate(&self, prepared: &Self::Prepared);

    /// Called for each record in time order.
    fn accept(&mut self, item: Item<Self::Prepared>);
}

pub struct Item<'a, P> {
    pub time_ns: i64,
    pub cpu: u16,
    pub prepared: &'a P,
    /// The clock of the record's file, for the raw times in its payload.
    pub timebase: &'a Timebase,
    bytes: &'a [u8],
}

impl<'a, P> Item<'a, P> {
    /// The rest of its buffer, from the record on.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The record. Reading it costs a cache miss, which `prepared` exists to avoid.
    pub fn record(&self) -> Option<Record<'a>> {
        Record::parse(self.bytes)
    }
}

#[derive(Default)]
pub struct Totals {
    pub records: u64,
    /// Buffers of which the end could not be read.
    pub damaged_buffers: Damage,
}

struct Entry<P> {
    time_ns: i64,
    at: u32,
    prepared: P,
}

/// A decoded buffer. Its vectors are reused for later ones.
struct Decoded<C: Consumer> {
    data: Vec<u8>,
    entries: Vec<Entry<C::Prepared>>,
    early: Vec<C::Early>,
    next: usize,
    cpu: u16,
    timebase: Timebase,
    is_damaged: bool,
}

impl<C: Consumer> Decoded<C> {
    fn new() -> Self {
        let timebase = Timebase::new(0, 0, 1);
        let (data, entries, early) = Default::default();
        Self { data, entries, early, next: 0, cpu: 0, timebase, is_damaged: false }
    }

    fn load(&mut self, index: &Index, buffer: &BufferEntry, packed: &mut Vec<u8>) -> Result<(), Error> {
        let file = &index.files[buffer.file];
        let header = buffer.header;
        expand(index, buffer, packed, &mut self.data)?;
        (self.next, self.cpu, self.timebase) = (0, header.cpu, file.timebase);
        self.entries.clear();

        let is_timed = file.is_timed(buffer.offset);
        let mut at = 0;
        let mut time_ns = buffer.first_ns;
        let mut in_order = true;
        while let Some(record) = Record::parse(self.data.get(at..).unwrap_or_default()) {
            // A record with no time of its own takes that of the one before it.
            let next_ns =
                record.ticks.filter(|_| is_timed).map_or(time_ns, |ticks| file.timebase.to_ns(ticks));
            in_order &= time_ns <= next_ns;
            time_ns = next_ns;
            self.entries.push(Entry { time_ns, at: at as u32, prepared: C::prepare(&record, file.timebase) });
            self.early.extend(C::early(&record));
            at += record.size.next_multiple_of(ALIGNMENT);
        }
        if !in_order {
            self.entries.sort_by_key(|entry| entry.time_ns);
        }
        let is_whole =
            self.data.len() == header.data_len() && self.data.iter().skip(at).all(|&byte| byte == FILLER);
        // The index has already counted a buffer that the end of the file cuts.
        self.is_damaged = !is_whole && buffer.offset + u64::from(header.size) <= file.input.len();
        Ok(())
    }
}

/// Reads a buffer's records into `data`, as far as they are there.
pub fn expand(
    index: &Index,
    buffer: &BufferEntry,
    packed: &mut Vec<u8>,
    data: &mut Vec<u8>,
) -> Result<(), Error> {
    let file = &index.files[buffer.file];
    let header = buffer.header;
    let body = buffer.offset + HEADER_SIZE as u64;
    data.resize(header.data_len(), 0);
    let len = if header.is_compressed() {
        packed.resize(header.size as usize - HEADER_SIZE, 0);
        xpress::decompress(file.read(body, packed)?, data)
    } else {
        file.read(body, data)?.len()
    };
    data.truncate(len);
    Ok(())
}

/// What `choose` makes of a few records, in the order of their buffers. It is for [`run`] to report errors.
pub fn pick<T: Send>(index: &Index, choose: impl Fn(&Record) -> Option<T> + Sync) -> Vec<T> {
    let buffers =
        index.buffers.par_iter().map_init(<(Vec<u8>, Vec<u8>)>::default, |(packed, data), buffer| {
            let mut chosen = Vec::new();
            let mut at = 0;
            if expand(index, buffer, packed, data).is_ok() {
                while let Some(record) = Record::parse(data.get(at..).unwrap_or_default()) {
                    chosen.extend(choose(&record));
                    at += record.size.next_multiple_of(ALIGNMENT);
                }
            }
            chosen
        });
    buffers.flatten_iter().collect()
}

struct Merger<'c, C: Consumer> {
    consumer: &'c mut C,
    /// For each open buffer: the time of its next record, then its rank in the index and its slot.
    heap: BinaryHeap<Reverse<(i64, u32, u32)>>,
    slots: Vec<Decoded<C>>,
    free_slots: Vec<u32>,
    spare: Vec<Decoded<C>>,
    open_bytes: usize,
    opened: u32,
    totals: Totals,
}

impl<C: Consumer> Merger<'_, C> {
    fn open(&mut self, buffer: Decoded<C>, entry: &BufferEntry) {
        self.totals.records += buffer.entries.len() as u64;
        self.totals.damaged_buffers.add(buffer.is_damaged.into(), entry.offset);
        let Some(first) = buffer.entries.first() else { return self.spare.push(buffer) };
        self.deliver_through(entry.first_ns);
        buffer.entries.iter().for_each(|entry| self.consumer.anticipate(&entry.prepared));
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(Decoded::new());
            self.slots.len() as u32 - 1
        });
        self.heap.push(Reverse((first.time_ns, self.opened, slot)));
        self.opened = self.opened.wrapping_add(1);
        self.open_bytes += buffer.data.capacity();
        self.slots[slot as usize] = buffer;
    }

    fn deliver_through(&mut self, limit_ns: i64) {
        while let Some(mut top) = self.heap.peek_mut() {
            let Reverse((time_ns, _, slot)) = *top;
            if time_ns > limit_ns && self.open_bytes <= MAX_OPEN_BYTES {
                return;
            }
            let buffer = &mut self.slots[slot as usize];
            let entry = &buffer.entries[buffer.next];
            let bytes = &buffer.data[entry.at as usize..];
            let cpu = buffer.cpu;
            let timebase = &buffer.timebase;
            self.consumer.accept(Item { time_ns, cpu, prepared: &entry.prepared, timebase, bytes });
            buffer.next += 1;
            if let Some(next) = buffer.entries.get(buffer.next) {
                top.0.0 = next.time_ns;
            } else {
                PeekMut::pop(top);
                self.open_bytes -= buffer.data.capacity();
                self.spare.push(std::mem::replace(buffer, Decoded::new()));
                self.free_slots.push(slot);
            }
        }
    }
}

/// Splits off about `BATCH_BYTES` of buffers.
fn next_batch<'a>(buffers: &mut &'a [BufferEntry]) -> &'a [BufferEntry] {
    let mut bytes = 0;
    let fits = buffers.iter().take_while(|buffer| {
        let has_room = bytes < BATCH_BYTES;
        // A reused vector may be far larger than a nearly empty buffer needs.
        bytes += buffer.header.data_len().max(4096);
        has_room
    });
    let (batch, rest) = buffers.split_at(fits.count());
    *buffers = rest;
    batch
}

pub fn run<C: Consumer>(index: &Index, consumer: &mut C, progress: &Progress) -> Result<Totals, Error> {
    let mut merger = Merger {
        consumer,
        heap: BinaryHeap::new(),
        slots: Vec::new(),
        free_slots: Vec::new(),
        spare: Vec::new(),
        open_bytes: 0,
        opened: 0,
        totals: Totals::default(),
    };
    let mut waiting = &index.buffers[..];
    let mut ready: Vec<(&BufferEntry, Decoded<C>)> = Vec::new();
    while !(waiting.is_empty() && ready.is_empty()) {
        let batch = next_batch(&mut waiting);
        let mut next: Vec<_> =
            batch.iter().map(|buffer| (buffer, merger.spare.pop().unwrap_or_else(Decoded::new))).collect();
        let merge = || {
            merger
                .consumer
                .foresee(ready.iter_mut().flat_map(|(_, decoded)| decoded.early.drain(..)).collect());
            ready.drain(..).for_each(|(buffer, decoded)| merger.open(decoded, buffer));
        };
        let decode = || {
            let buffers = next.par_iter_mut().with_max_len(1);
            buffers.try_for_each_init(Vec::new, |packed, (buffer, into)| into.load(index, buffer, packed))
        };
        rayon::join(merge, decode).1?;
        progress.advance(batch.iter().map(|buffer| u64::from(buffer.header.size)).sum());
        ready = next;
    }
    merger.deliver_through(i64::MAX);
    Ok(merger.totals)
}
