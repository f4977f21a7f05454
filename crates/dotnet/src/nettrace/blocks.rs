//! The contents of blocks. Each function returns `None` at the first thing that makes no sense.

use tracewell_base::{Cursor, FastMap, Guid};

use super::format::{sized, text};
use super::labels::{Labels, Overrides};
use super::metadata::EventKind;
use super::window::{Entry, Window};

/// Bits of a compressed header's first byte: which of its parts follow.
mod has {
    pub const KIND: u8 = 0x01;
    pub const CAPTURE_THREAD: u8 = 0x02;
    pub const THREAD: u8 = 0x04;
    pub const STACK: u8 = 0x08;
    /// From version 6 on, the labels.
    pub const ACTIVITY: u8 = 0x10;
    pub const RELATED_ACTIVITY: u8 = 0x20;
    /// No bytes follow for it.
    pub const SORTED: u8 = 0x40;
    pub const SIZE: u8 = 0x80;
}

/// The parts of a thread's description.
mod thread_part {
    pub const NAME: u8 = 1;
    pub const PID: u8 = 2;
    pub const TID: u8 = 3;
    pub const NAMED_TEXT: u8 = 4;
}

/// A record's header. A compressed one gives only what differs from the one before.
#[derive(Default)]
struct RecordHeader {
    kind: u32,
    sequence: u32,
    capture_thread: u64,
    thread: u64,
    cpu: u32,
    stack: u32,
    ticks: i64,
    activities: [Guid; 2],
    labels: u32,
    size: u32,
    /// Nothing later in the stream is older.
    is_sorted: bool,
}

impl RecordHeader {
    /// Returns whether its activities may have changed.
    #[inline]
    fn read_compressed(&mut self, fields: &mut Cursor, version: u32) -> Option<bool> {
        let flags = fields.u8()?;
        self.is_sorted = flags & has::SORTED != 0;
        if flags & has::KIND != 0 {
            self.kind = fields.varint()? as u32;
        }
        if flags & has::CAPTURE_THREAD != 0 {
            self.sequence = self.sequence.wrapping_add(fields.varint()? as u32);
            (self.capture_thread, self.cpu) = (fields.varint()?, fields.varint()? as u32);
        }
        self.sequence = self.sequence.wrapping_add((self.kind != 0 || version >= 6).into());
        if flags & has::THREAD != 0 {
            self.thread = fields.varint()?;
        }
        if flags & has::STACK != 0 {
            self.stack = fields.varint()? as u32;
        }
        self.ticks = self.ticks.wrapping_add(fields.varint()? as i64);
        match (flags & has::ACTIVITY != 0, version) {
            (true, 6..) => self.labels = fields.varint()? as u32,
            (true, _) => self.activities[0] = fields.guid()?,
            _ => {}
        }
        if flags & has::RELATED_ACTIVITY != 0 && version < 6 {
            self.activities[1] = fields.guid()?;
        }
        if flags & has::SIZE != 0 {
            self.size = fields.varint()? as u32;
        }
        Some(flags & (has::ACTIVITY | has::RELATED_ACTIVITY) != 0)
    }

    fn read_plain(&mut self, fields: &mut Cursor, version: u32) -> Option<bool> {
        self.kind = fields.skip(4)?.u32()? & 0x7FFF_FFFF;
        if version == 3 {
            (self.thread, self.cpu) = (fields.u32()?.into(), u32::MAX);
        } else {
            (self.sequence, self.thread, self.capture_thread) = (fields.u32()?, fields.u64()?, fields.u64()?);
            (self.cpu, self.stack) = (fields.u32()?, fields.u32()?);
        }
        self.ticks = fields.i64()?;
        match version {
            6.. => self.labels = fields.u32()?,
            _ => self.activities = [fields.guid()?, fields.guid()?],
        }
        self.size = fields.u32()?;
        Some(true)
    }
}

#[derive(Default)]
pub(super) struct Contents {
    pub version: u32,
    pub pid: Option<u32>,
    pub window: Window,
    pub kinds: Vec<EventKind>,
    /// From the stream's numbers to places in `kinds`.
    kind_places: FastMap<u32, u32>,
    /// From a place in `kinds` to that of the same kind as labels change it.
    labelled_places: FastMap<(u32, Overrides), u32>,
    /// The pid and tid of each thread of version 6.
    threads: FastMap<u64, (Option<u32>, u32)>,
    pub thread_names: Vec<(Option<u32>, u32, String)>,
    /// Each capturing thread's latest number. It numbers its events from 1, dropped ones too.
    sequences: FastMap<u64, u32>,
    pub lost_events: u64,
    pub undefined_events: u64,
}

impl Contents {
    fn define(&mut self, (number, kind): (u32, EventKind)) {
        self.kind_places.insert(number, self.kinds.len() as u32);
        self.kinds.push(kind);
    }

    #[inline]
    fn labelled(&mut self, place: u32, overrides: Overrides) -> u32 {
        if overrides == Overrides::default() {
            return place;
        }
        *self.labelled_places.entry((place, overrides)).or_insert_with(|| {
            self.kinds.push(self.kinds[place as usize].with(overrides));
            self.kinds.len() as u32 - 1
        })
    }

    /// Notes that a thread has numbered `expected` more events than were seen of it, ending with `sequence`.
    #[inline]
    fn count_loss(&mut self, thread: u64, sequence: u32, expected: u32) {
        let latest = self.sequences.entry(thread).or_insert(0);
        // A number that goes back is of a new thread with the same id.
        let lost = sequence.wrapping_sub(*latest).wrapping_sub(expected) as i32;
        self.lost_events += lost.max(0) as u64;
        if expected > 0 || lost > 0 {
            *latest = sequence;
        }
    }

    /// A block of events, or before version 6 of their definitions. `offset` is its place in the window's bytes.
    pub fn records(&mut self, block: &[u8], offset: usize) -> Option<()> {
        let mut fields = Cursor::new(block);
        let mut header = RecordHeader::default();
        let version = self.version;
        let mut is_compressed = false;
        let mut activities = 0;
        let mut overrides = Overrides::default();
        if version > 3 {
            let size = usize::from(fields.u16()?);
            is_compressed = fields.u16()? & 1 != 0;
            fields.skip(size.checked_sub(4)?)?;
        }
        while !fields.rest().is_empty() {
            let has_new_activities = match is_compressed {
                true => header.read_compressed(&mut fields, version)?,
                false => header.read_plain(&mut fields, version)?,
            };
            let start = (offset + block.len() - fields.rest().len()) as u32;
            let payload = fields.bytes(header.size as usize)?;
            let stack = match (version, header.stack) {
                (3, _) => fields
                    .u32()
                    .and_then(|size| fields.bytes(size as usize))
                    .map(|stack| self.window.add_stack(stack))?,
                (_, 0) => 0,
                (_, id) => self.window.stack_ids.get(&id).copied().unwrap_or(0),
            };
            if !is_compressed && version < 6 {
                let read = block.len() - fields.rest().len();
                fields.skip((read.next_multiple_of(4) - read).min(fields.rest().len()))?;
            }
            if header.kind == 0 && version < 6 {
                self.define(EventKind::parse(Cursor::new(payload))?);
                continue;
            }
            if has_new_activities {
                let labelled = self.window.label_ids.get(&header.labels).copied();
                (activities, overrides) = labelled
                    .unwrap_or_else(|| (self.window.add_activities(header.activities), Overrides::default()));
            }
            if version > 3 {
                self.count_loss(header.capture_thread, header.sequence, 1);
            }
            let Some(&kind) = self.kind_places.get(&header.kind) else {
                self.undefined_events += 1;
                continue;
            };
            let kind = self.labelled(kind, overrides);
            let named = self.threads.get(&header.thread).copied();
            let (pid, tid) = named.unwrap_or((self.pid, header.thread as u32));
            let RecordHeader { ticks, cpu, size, .. } = header;
            let payload = start..start + size;
            self.window
                .add(Entry { ticks, kind, pid, tid, cpu, activities, stack, payload }, header.is_sorted);
        }
        Some(())
    }

    pub fn stacks(&mut self, mut fields: Cursor) -> Option<()> {
        let first = fields.u32()?;
        let count = fields.u32()?;
        for id in (0..count).map(|place| first.wrapping_add(place)) {
            let size = fields.u32()?;
            let place = self.window.add_stack(fields.bytes(size as usize)?);
            self.window.stack_ids.insert(id, place);
        }
        Some(())
    }

    pub fn sequence_point(&mut self, mut fields: Cursor) -> Option<()> {
        const ENDS_THREADS: u32 = 1;
        self.window.forget_ids();
        fields.skip(8)?;
        let flags = if self.version >= 6 { fields.u32()? } else { 0 };
        for _ in 0..fields.u32()? {
            let (thread, sequence) = match self.version {
                6.. => (fields.varint()?, fields.varint()? as u32),
                _ => (fields.u64()?, fields.u32()?),
            };
            self.count_loss(thread, sequence, 0);
        }
        if flags & ENDS_THREADS != 0 {
            self.threads.clear();
            self.sequences.clear();
        }
        Some(())
    }

    pub fn definitions(&mut self, mut fields: Cursor) -> Option<()> {
        sized(&mut fields)?;
        while !fields.rest().is_empty() {
            self.define(EventKind::parse_version_6(sized(&mut fields)?)?);
        }
        Some(())
    }

    pub fn threads(&mut self, mut fields: Cursor) -> Option<()> {
        while !fields.rest().is_empty() {
            let mut row = sized(&mut fields)?;
            let index = row.varint()?;
            let mut name = None;
            let mut pid = self.pid;
            let mut tid = 0;
            loop {
                match row.u8() {
                    Some(thread_part::NAME) => name = text(&mut row),
                    Some(thread_part::PID) => pid = Some(row.varint()? as u32),
                    Some(thread_part::TID) => tid = row.varint()? as u32,
                    Some(thread_part::NAMED_TEXT) => _ = (text(&mut row), text(&mut row)),
                    _ => break,
                }
            }
            self.threads.insert(index, (pid, tid));
            self.thread_names.extend(name.filter(|name| !name.is_empty()).map(|name| (pid, tid, name)));
        }
        Some(())
    }

    pub fn removed_threads(&mut self, mut fields: Cursor) -> Option<()> {
        while !fields.rest().is_empty() {
            let index = fields.varint()?;
            let sequence = fields.varint()?;
            self.count_loss(index, sequence as u32, 0);
            self.sequences.remove(&index);
            self.threads.remove(&index);
        }
        Some(())
    }

    pub fn labels(&mut self, mut fields: Cursor) -> Option<()> {
        let first = fields.u32()?;
        for id in (0..fields.u32()?).map(|place| first.wrapping_add(place)) {
            let Labels { activities, overrides } = Labels::parse(&mut fields)?;
            let place = self.window.add_activities(activities);
            self.window.label_ids.insert(id, (place, overrides));
        }
        Some(())
    }
}
